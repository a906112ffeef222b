# SPDX-License-Identifier: MIT
"""Streams of gzip, zstd and Parquet, against Hugging Face's ids."""

import gzip
import io
import json
import random
import struct
from itertools import accumulate, chain

import nvme_tcp as nvme
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from staged import OUT, commit, new_handle, prepared, until
from streams import GZIP, PARQUET, ZSTD, Stream, decoders, progress

BLANK, SYNTAX, NOT_STRING, MORE = 0xFFFFFF00, 0xFFFFFF01, 0xFFFFFF08, 1 << 31
EOD = 50256
PACK = {
    GZIP: lambda text: gzip.compress(text, 1),
    ZSTD: lambda text: pa.compress(text, "zstd", asbytes=True),
}
SMALL = PACK[GZIP](b'{"text": "a"}\n' * 100)


def lines_of(texts):
    return [json.dumps({"text": text}).encode() + b"\n" for text in texts]


def parquet(column, **options):
    file = io.BytesIO()
    other = [random.Random(row).randbytes(64) for row in range(len(column))]
    pq.write_table(pa.table({"other": other, "text": column}), file, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def corpus(sample, gpt2):
    """Texts that fill a few of the decoder's chunks, and the ids of each."""
    rng, text = random.Random(1), sample.decode().replace("<|", "")
    starts = rng.choices(range(len(text)), k=40)
    texts = [text[at : at + rng.randrange(1, 3000)] for at in starts]
    known = {text: gpt2(text.encode()) for text in texts}
    texts = rng.choices(texts, k=500)
    return texts, [known[text] for text in texts]


def holds(stream, documents):
    return (stream.entries, stream.ids) == ([*map(len, documents)], [*chain(*documents)])


@pytest.mark.parametrize("codec", PACK)
def test_any_windows_and_steps_give_the_ids_of_one_pass(start, corpus, codec):
    texts, documents = corpus
    lines = lines_of(texts)
    text, ends = b"".join(lines), [0, *accumulate(map(len, lines))]
    file = PACK[codec](text[:100001]) + PACK[codec](text[100001:])
    target, host = prepared(start, bytes(77) + file)
    rng, stream = random.Random(2), Stream(host, codec, len(file), at=77)
    while not stream.ended:
        stream.window, wanted = rng.choice([0, 1, 999, 70000]), rng.choice([1, 5000, 300000])
        before = stream.position
        assert stream.step(part_len=wanted) == 0
        assert stream.position == ends[len(stream.entries)] == stream.text_bytes
        assert ends[max(len(stream.entries) - 1, 0)] < before + wanted
    assert holds(stream, documents)
    counters = host.counters()
    assert (counters["text"], counters["tokens"]) == (len(text), len(stream.ids))
    assert counters["errors"] == counters["staged"] == 0
    assert host.io.run(progress(stream.handle)).status == nvme.NO_HANDLE

    resumed = Stream(host, codec, len(file), at=77, start=ends[450])
    assert resumed.step(text_len=0) == 0
    assert (resumed.position, resumed.offset) == (ends[450], 0)
    assert resumed.run() == 0 and holds(resumed, documents[450:])
    assert host.counters()["text"] == 2 * len(text) - ends[450]
    assert Stream(host, codec, len(file), at=77, start=len(text)).run() == 0
    assert Stream(host, codec, len(file), at=77, start=len(text) + 1).run() == nvme.BAD_FILE
    until(lambda: not decoders(target.process.pid))


def test_separators_long_records_and_text_without_a_cut(start, gpt2):
    texts = [b"one\n", b"two words " * 120000, b"a" * (3 << 19), b"three"]
    file = PACK[ZSTD](b"\n\n".join([*texts[1:], b"", texts[0]]))
    stream = Stream(prepared(start, file)[1], ZSTD, len(file), record_mode=1, key=b"\n\n")
    assert stream.run() == 0
    prose = gpt2(b"two words") + gpt2(b" two words") * 119999 + gpt2(b" ")
    documents = [prose, gpt2(b"aaaa") * (3 << 17), gpt2(texts[3]), gpt2(texts[0])]
    assert stream.entries.pop(3) == BLANK and holds(stream, documents)


def test_commit_writes_a_step_after_later_ones(start, gpt2):
    file = PACK[GZIP](b'{"text": "a b"}\n\n{"text" 1}\n{"text": "c"}')
    target, host = prepared(start, file)
    stream = Stream(host, GZIP, len(file), flags=nvme.EOD_AFTER, eod=EOD)
    host.io.ok(stream.command(part_len=18))
    first = stream.handle = stream.sent
    assert stream.run() == 0 and holds(stream, [[*gpt2(b"c"), EOD]])
    host.io.ok(commit(host, first, out_len=16, report_offset=16, report_len=12))
    assert struct.unpack("<7I", target.get(OUT, 28)) == (3, *gpt2(b"a b"), EOD, 3, BLANK, SYNTAX)


def test_parquet_gives_a_range_of_rows(start, corpus):
    texts, documents = corpus
    file = parquet(texts, compression="zstd", row_group_size=90)
    host = prepared(start, file)[1]
    for first, stop in (0, 2**64 - 1), (100, 271), (500, 501):
        stream = Stream(host, PARQUET, len(file), 20000, start=first, stop=stop, part_len=99999)
        before = host.counters()["text"]
        assert stream.run() == 0 and holds(stream, documents[first:stop])
        assert stream.position == min(stop, 500)
        strings = len("".join(texts[first:stop]).encode())
        assert stream.text_bytes == host.counters()["text"] - before == strings
    assert Stream(host, PARQUET, len(file), start=501, stop=502).run() == nvme.BAD_FILE
    assert Stream(host, PARQUET, len(file), stop=9, key=b"body").run() == nvme.BAD_FILE
    assert Stream(host, PARQUET, len(file) - 1, stop=9).run() == nvme.BAD_FILE


def test_sequences_in_streams_and_in_plain_files(start, gpt2):
    rows = [["a b", "", "c"], [], None, ["d"]]
    ids = [*gpt2(b"a b"), *gpt2(b"c"), EOD, *gpt2(b"d"), EOD]
    entries = [MORE | 2, 2, 0, NOT_STRING, 2]
    target = start()
    host, text = target.host(), b"".join(lines_of(rows))
    flags = nvme.SEQUENCES | nvme.EOD_AFTER
    for codec, file in (GZIP, PACK[GZIP](text)), (PARQUET, parquet(rows)):
        target.put(0, file)
        stream = Stream(host, codec, len(file), flags=flags, eod=EOD, stop=9 * (codec == PARQUET))
        assert stream.run() == 0 and (stream.ids, stream.entries) == (ids, entries)
    assert (stream.position, stream.text_bytes) == (4, 5)

    # So many entries are written in a second pass.
    for times in 1, 60000:
        target.put(0, text * times)
        size = 4 * len(ids) * times
        fields = {"text_len": len(text) * times, "record_mode": nvme.JSONL, "eod": EOD}
        fields |= {"out_len": size, "report_offset": size, "report_len": 20 * times}
        flags |= nvme.SKIP_BAD | nvme.NO_HEADER
        cmd = host.extended([(0, 16384)], [(32768, 16384)], key=b"text", flags=flags, **fields)
        assert host.io.ok(cmd).result == nvme.VALID | 5 * times << 32 | len(ids) * times
        words = ids * times + entries * times
        assert target.get(OUT, 4 * len(words)) == struct.pack(f"<{len(words)}I", *words)


def test_damaged_files(start):
    target = start()
    host = target.host()
    for codec, pack in PACK.items():
        whole = pack(b'{"text": "a"}\n' * 100)
        for file in whole[:-3], whole + b"more", b"plain text":
            target.put(0, file)
            stream = Stream(host, codec, len(file))
            assert stream.run() == nvme.BAD_FILE
            assert host.io.run(progress(stream.sent)).status == nvme.NO_HANDLE


def test_invalid_steps(start):
    host = prepared(start, SMALL)[1]
    stream = Stream(host, GZIP, len(SMALL))
    for changes in (
        {"codec": 4},
        {"codec": 0, "part_len": 1},
        {"codec": PARQUET, "record_mode": nvme.SEPARATOR},
        {"stop": 1},
        {"flags": nvme.SKIP_BAD},
        {"flags": nvme.COUNT_ONLY},
        {"flags": nvme.TEXT_AFTER},
        {"record_mode": 0, "key": b""},
        {"record_mode": 3},
        {"part_len": 0},
        {"part_len": (32 << 20) + 1},
        {"part_offset": 1},
        {"file_offset": 1},
        {"file_offset": 2**64 - 1},
        {"text_offset": 8 << 20},
    ):
        assert stream.step(**changes) == nvme.INVALID_FIELD, changes
    for changes in {"codec": ZSTD}, {"start": 1}, {"key": b"body"}, {"file_size": 1 << 20}:
        stream = Stream(host, GZIP, len(SMALL), part_len=1)
        assert [stream.step(), stream.step(**changes)] == [0, nvme.INVALID_FIELD], changes
        assert stream.step() == nvme.NO_HANDLE
    stream = Stream(host, GZIP, len(SMALL))
    assert stream.step(text_len=0) == 0
    assert stream.step(handle=stream.handle) == nvme.INVALID_FIELD
    for size, offset, flags in (28, 0, 0), (32, 4, 0), (32, 0, nvme.WAIT):
        cmd = nvme.fetch(stream.handle, size, offset, nvme.STREAM | flags)
        assert host.io.run(cmd).status == nvme.INVALID_FIELD


def test_a_stream_has_one_name_and_one_host(start):
    target, host = prepared(start, SMALL)
    stream = Stream(host, GZIP, len(SMALL), part_len=1)
    assert stream.step() == 0
    first, stranger = stream.handle, target.host(name="nqn.other")
    assert stranger.io.run(progress(first, nvme.RELEASE)).status == nvme.NO_HANDLE
    assert stranger.io.run(stream.command()).status == nvme.NO_HANDLE
    assert stream.step(previous=new_handle()) == nvme.NO_HANDLE
    assert stream.finish(target.host().io.run(stream.command())) == 0
    assert stream.step(previous=first) == nvme.NO_HANDLE
    assert stream.step() == 0 and stream.position == 3 * 14
    host.io.ok(progress(stream.handle, nvme.RELEASE))
    assert stream.step() == nvme.NO_HANDLE

    assert Stream(stranger, GZIP, len(SMALL)).step(text_len=0) == 0
    stranger.admin.sock.close()
    until(lambda: not decoders(target.process.pid))


def test_an_idle_stream_expires(start):
    target, host = prepared(start, SMALL, "--stage-expiry-ms", "1")
    stream = Stream(host, GZIP, len(SMALL))
    host.io.ok(stream.command(text_len=0))
    until(lambda: not decoders(target.process.pid))
    assert stream.step(previous=stream.sent) == nvme.NO_HANDLE


def test_users_and_hosts_share_the_places(start):
    target, host = prepared(start, SMALL, "--max-streams", "4")

    def opened(host, user, count):
        streams = [Stream(host, GZIP, len(SMALL), user=user, part_len=1) for _ in range(count)]
        return streams, [stream.step() for stream in streams]

    def alive(streams):
        return [stream.step() == 0 for stream in streams]

    greedy, statuses = opened(host, 1, 5)
    assert statuses == [0, 0, 0, 0, nvme.BUSY]
    modest, statuses = opened(host, 2, 3)
    assert statuses == [0, 0, nvme.BUSY]
    assert alive(greedy[:4] + modest[:2]) == [True, True, False, False, True, True]
    other = target.host(name="nqn.other")
    assert [opened(other, user, 1)[1] for user in range(3)] == [[0], [0], [nvme.BUSY]]
    assert alive(greedy[:2] + modest[:2]) == [True, False, True, False]
    assert len(decoders(target.process.pid)) <= 4
