# SPDX-License-Identifier: MIT
"""Windows that are made of segments, and strict mode, against Hugging Face's ids."""

import os
import random
import struct
from bisect import bisect_right
from itertools import accumulate, pairwise

import nvme_tcp as nvme
import pytest
from staged import NO_START, keep, new_handle, stage, take
from tokenizers import Tokenizer

END = b"<|endoftext|>"
END_ID = 50256


def scatter(target, text, count, rng):
    """Makes segments of TEXT.  Most are stored, in another order, with other text between them."""
    bounds = [0, *sorted(rng.sample(range(1, len(text)), count - 1)), len(text)]
    pieces = [text[begin:end] for begin, end in pairwise(bounds)]
    segments, disk = {}, bytearray()
    for i in rng.sample(range(count), count):
        disk += b" secret" * rng.randrange(1, 100)
        literal = len(pieces[i]) < 200 and rng.random() < 0.3
        segments[i] = (pieces[i] if literal else len(disk), len(pieces[i]), rng.choice([0, 2]))
        disk += b"" if literal else pieces[i]
    target.put(0, disk + b" secret" * 1000)
    return [segments[i] for i in range(count)], bounds[:-1]


def starts_of(path, ids, positions, bos=0):
    """A token of a byte-level vocabulary is spelled with one character for each byte."""
    tokenizer = Tokenizer.from_file(path)
    ends = list(accumulate(len(tokenizer.id_to_token(token)) for token in ids[bos:]))
    return [bos + bisect_right(ends, position) for position in positions]


@pytest.mark.parametrize(
    ("options", "count", "repeat"),
    [((), 40, 1), (("--lba", "4096"), 300, 2), (("--buffered",), 4096, 0)],
)
def test_ids_and_starts_are_those_of_the_joined_text(start, gpt2, sample, options, count, repeat):
    target = start(*options)
    # Without REPEAT the text is long enough to be encoded in several chunks.
    text = sample * (repeat or 600000 // len(sample) + 1)
    segments, positions = scatter(target, text, count, random.Random(count))
    host, source = target.host(), [(0, 1), (1, 7), (8, 8000)]
    ids = gpt2(text)
    starts = starts_of(os.environ["BPE_VOCAB"], ids, positions)
    assert take(host, keep(host, segments, source=source)) == (ids, starts, 16)


def test_parts_join_to_one_pass(start, sample):
    path = os.environ["BPE_VOCAB_LLAMA3"]
    target, rng = start("--vocab", path), random.Random(3)
    text = sample * 3 + b"x" * 5000 + sample * 3
    segments, positions = scatter(target, text, 200, rng)
    host = target.host()
    vocab = host.log(0xD5, 256).data[128:144]
    ids, starts = [], {}
    bounds = [0, *sorted(rng.sample(range(1024, len(text)), 40)), len(text)]
    for begin, end in pairwise(bounds):
        first = bisect_right(positions, max(begin - 1024, 0)) - 1
        last = bisect_right(positions, end + 8000)
        fields = {"part_offset": begin - positions[first], "part_len": end - begin, "vocab": vocab}
        flags = nvme.COUNT_ONLY | nvme.TEXT_AFTER * (last < len(segments))
        part = take(host, keep(host, segments[first:last], flags=flags, **fields))
        assert (part.id_bits, len(part.entries)) == (17, last - first)
        for i, entry in enumerate(part.entries, first):
            if entry != NO_START:
                assert i not in starts
                starts[i] = len(ids) + entry
        ids += part.ids
    assert ids == Tokenizer.from_file(path).encode(text.decode()).ids
    assert starts == dict(enumerate(starts_of(path, ids, positions, bos=1)))
    assert take(host, keep(host, segments, part_len=0)) == ([], [NO_START] * 200, 16)


def test_a_long_stretch_without_a_cut(start):
    target = start()
    target.put(0, b"a" * 400000)
    host, segments = target.host(), [(0, 400000, 0)] * 4
    assert take(host, keep(host, segments)) == ([24794] * 400000, [0, 100000, 200000, 300000], 16)
    cmd = stage(host, new_handle(), segments[:1], nvme.COUNT_ONLY | nvme.TEXT_AFTER, part_len=9)
    assert host.io.run(cmd).status == nvme.NO_CUT


def test_only_markup_gives_a_control_token(start, gpt2):
    target = start()
    target.put(0, END)
    host, plain = target.host(), gpt2(b"<|") + gpt2(b"endoftext|>")
    for segments, want in (
        ([(END, 13, nvme.MARKUP)], [END_ID]),
        ([(0, 5, nvme.MARKUP), (END[5:], 8, nvme.MARKUP)], [END_ID]),
        ([(END, 13, 0)], plain),
        ([(0, 13, 0)], plain),
        ([(END, 12, nvme.MARKUP), (12, 1, 0)], plain),
        ([(0, 1, 0), (1, 12, nvme.MARKUP)], plain),
    ):
        assert take(host, keep(host, segments)).ids == want


def test_strict_mode_matches_no_added_token(start, gpt2, tmp_path):
    tokenizer = Tokenizer.from_file(os.environ["BPE_VOCAB"])
    tokenizer.add_tokens(["<tool_call>"])
    tokenizer.save(str(tmp_path / "tools.json"))
    target, text = start("--vocab", tmp_path / "tools.json"), b"a<tool_call>b"
    target.put(0, text)
    host = target.host()
    fields = {"vocab": host.log(0xD5, 256).data[128:144], "text_len": len(text)}
    assert take(host, keep(host, **fields)).ids == tokenizer.encode(text.decode()).ids != gpt2(text)
    for records in ({}, {"record_mode": nvme.SEPARATOR, "key": b"\n"}):
        cmd = host.extended([(0, 1)], [(8, 1)], flags=nvme.STRICT, out_len=512, **fields, **records)
        count = host.io.ok(cmd).result & 0xFFFFFFFF
        assert list(struct.unpack(f"<{count}I", target.get(4100, 4 * count))) == gpt2(text)


@pytest.mark.parametrize("how", ["direct", "buffered", "no_aio"])
def test_every_range_is_asked_for_before_any_is_awaited(stalled, start, gpt2, tmp_path, how):
    assert stalled
    target = start(*["--buffered"] * (how == "buffered"))
    for i in range(32):
        target.put(i * 65536 + 100, b" passage %2d" % i)
    host = target.host()
    (tmp_path / how).touch()
    (tmp_path / "trace").touch()
    handle = keep(host, [(i * 65536 + 100, 11, 0) for i in range(32)])
    assert take(host, handle).ids == gpt2(b"".join(b" passage %2d" % i for i in range(32)))
    calls = (tmp_path / "trace").read_text().splitlines()
    if how == "buffered" or "through the page cache" in target.log:
        assert calls == ["fadvise 1"] * 32 + ["pread 1"] * 32
    elif how == "direct":
        assert calls == ["io_submit 32"]
    else:
        assert calls == ["pread 1"] * 32
        target.expect("one range at a time")
