# SPDX-License-Identifier: MIT
"""Stage, Fetch and Commit, one command at a time."""

import json
import os
import struct
import subprocess

import nvme_tcp as nvme
import pytest
from staged import (
    OLD,
    OUT,
    SINK,
    SOURCE,
    commit,
    is_kept,
    keep,
    new_handle,
    prepared,
    stage,
    take,
    unpack,
)

BLANK, SYNTAX = 0xFFFFFF00, 0xFFFFFF01


def words(values, code="I"):
    return struct.pack(f"<{len(values)}{code}", *values)


def test_discovery(start):
    host = start("--max-staged", "3M").host()
    size, features, max_staged = struct.unpack_from("<8xII32xQ", host.identify(1), 3072)
    assert (size, features, max_staged) == (224, 0b11111111, 3 << 20)
    assert struct.unpack_from("<I", host.log(5, 4096).data, 1024 + 4 * nvme.FETCH) == (1,)


def test_base_only_offers_nothing(start):
    host = start("--base-only").host()
    assert not any(host.identify(1)[3072:])
    assert struct.unpack_from("<I", host.log(5, 4096).data, 1024 + 4 * nvme.FETCH) == (0,)
    assert host.io.run(nvme.fetch(new_handle(), 16, 0, nvme.WAIT)).status == nvme.INVALID_OPCODE


def test_fetch_reads_any_range_and_forgets_at_the_end(start, gpt2, sample):
    _, host = prepared(start, sample)
    ids, handle = gpt2(sample), new_handle()
    assert host.io.ok(stage(host, handle, text_len=len(sample))).result == nvme.VALID | len(ids)
    want = words([len(ids), 0, 16, 0]) + words(ids, "H") + bytes(len(ids) % 2 * 2)
    assert host.counters()["staged"] == len(want) + 256
    for offset, size in ((0, 4), (12, 8), (100, 400), (0, len(want) - 4), (len(want) - 4, 4)):
        assert host.io.ok(nvme.fetch(handle, size, offset)).data == want[offset : offset + size]
    assert not is_kept(host, handle)

    for size, offset, flags in ((256 << 10, 0, 0), (8, 0, nvme.RELEASE), (64, 2**32 - 4, 0)):
        handle = keep(host, text_len=len(sample))
        data = host.io.ok(nvme.fetch(handle, size, offset, flags)).data
        assert data == want[offset : offset + size].ljust(size, b"\0")
        assert not is_kept(host, handle)
    counters = host.counters()
    assert [counters[name] for name in ("staged", "fetches", "errors")] == [0, 12, 0]
    assert (counters["text"], counters["tokens"]) == (4 * len(sample), 4 * len(ids))
    assert take(host, keep(host)) == ([], [], 16)


def test_a_new_output_is_tokenized_once(start, gpt2, sample):
    text = sample * (400000 // len(sample))
    target, host = prepared(start, text)
    ids = gpt2(text)
    forms = {
        0: words([len(ids), *ids]),
        nvme.U16: words([len(ids)]) + words(ids, "H"),
        nvme.NO_HEADER: words(ids),
    }
    for flags, want in forms.items():
        handle = new_handle()
        target.put(0, text)
        target.put(OUT, OLD)
        reply = host.io.run(stage(host, handle, flags=0, text_len=len(text)))
        assert reply[:2] == (nvme.TOO_SMALL, 4 + 4 * len(ids))
        target.put(0, b"The text is not read again.")
        reply = host.io.run(commit(host, handle, flags, out_len=len(want) - 1))
        assert reply[:2] == (nvme.TOO_SMALL, len(want))
        assert target.get(OUT, len(OLD)) == OLD
        # The writer's buffer can end with a block only if no id spans two blocks.
        at = 508 if flags == nvme.NO_HEADER else 510
        reply = host.io.ok(commit(host, handle, flags, out_offset=at, out_len=len(want)))
        assert reply.result == nvme.VALID | len(ids)
        assert target.get(OUT, len(OLD)) == OLD[:at] + want + OLD[at + len(want) :]
        assert host.io.run(commit(host, handle)).status == nvme.NO_HANDLE
    counters = host.counters()
    assert (counters["text"], counters["tokens"]) == (3 * len(text), 3 * len(ids))
    assert counters["errors"] == counters["staged"] == counters["active"] == 0


def test_a_stage_that_fits_writes_and_keeps_nothing(start, gpt2):
    target, host = prepared(start, b"some text")
    assert not is_kept(host, keep(host, flags=0, text_len=9, out_len=12))
    assert target.get(OUT, 13) == words([2, *gpt2(b"some text")]) + OLD[:1]


def test_records_are_staged_with_their_table(start, gpt2, sample):
    documents = [sample, b"", b"two words"]
    lines = [json.dumps({"text": document.decode()}).encode() for document in documents]
    text = b"\n".join([*lines, b" ", b"{]"])
    target, host = prepared(start, text)
    ids = [token for document in documents for token in [*gpt2(document), 7]]
    table = [*(len(gpt2(document)) + 1 for document in documents), BLANK, SYNTAX]
    flags = nvme.COUNT_ONLY | nvme.NO_HEADER | nvme.EOD_AFTER | nvme.SKIP_BAD
    fields = {"record_mode": nvme.JSONL, "key": b"text", "eod": 7, "text_len": len(text)}
    assert take(host, keep(host, flags=flags, **fields)) == (ids, table, 16)

    handle = keep(host, flags=flags, **fields)
    place = {"flags": nvme.NO_HEADER, "out_offset": 23, "report_offset": 3}
    reply = host.io.run(commit(host, handle, report_len=19, **place))
    assert reply[:2] == (nvme.REPORT_TOO_SMALL, 20)
    assert target.get(OUT, len(OLD)) == OLD
    reply = host.io.ok(commit(host, handle, report_len=20, **place))
    assert reply.result == nvme.VALID | 5 << 32 | len(ids)
    assert target.get(OUT, len(OLD)) == (OLD[:3] + words(table + ids)).ljust(len(OLD), OLD[:1])


def test_a_refused_commit_writes_nothing_and_keeps_the_result(start):
    target, host = prepared(start, b"some text", "--vocab", os.environ["BPE_VOCAB_LLAMA3"])
    handle = keep(host, [(0, 9, 0)], vocab=host.log(0xD5, 256).data[128:144])
    late = nvme.extended_form([], SINK, host.clock(), flags=nvme.COMMIT, out_len=512)
    for cmd, status in (
        (commit(host, handle, nvme.U16), nvme.ID_TOO_WIDE),
        (commit(host, handle, report_offset=2 << 20, report_len=32), nvme.INVALID_FIELD),
        (nvme.with_handle(late, handle), nvme.DEADLINE),
    ):
        assert host.io.run(cmd).status == status
    assert target.get(OUT, len(OLD)) == OLD
    assert host.io.ok(commit(host, handle)).result == nvme.VALID | 3
    assert target.get(OUT, 17) == words([3, 128000, 15031, 1495]) + OLD[:1]


def test_a_handle_belongs_to_its_host(start, gpt2):
    target, host = prepared(start, b"some text")
    other, handle = target.host(name="nqn.other"), keep(host, text_len=9)
    assert other.io.run(nvme.fetch(handle, 64, 0, nvme.RELEASE)).status == nvme.NO_HANDLE
    assert other.io.run(commit(other, handle)).status == nvme.NO_HANDLE
    assert target.get(OUT, len(OLD)) == OLD
    other.io.ok(stage(other, handle, text_len=4))
    assert take(target.host(), handle).ids == gpt2(b"some text")
    assert take(other, handle).ids == gpt2(b"some")


def test_two_hosts_on_a_read_only_namespace(start, gpt2):
    target, first = prepared(start, b"some text", "--read-only")
    handle, sent = new_handle(), {}
    for host, size in ((first, 9), (target.host(name="nqn.other"), 4)):
        host.io.submit(stage(host, handle, [(0, size, 0)]))
        sent[host] = host.io.submit(nvme.fetch(handle, 64, 0, nvme.WAIT))
    results = [unpack(host.io.wait(cid).data).ids for host, cid in sent.items()]
    assert results == [gpt2(b"some text"), gpt2(b"some")]
    for cmd in (commit(first, keep(first, text_len=9)), stage(first, new_handle(), flags=0)):
        assert first.io.run(cmd).status == nvme.WRITE_PROTECTED


def test_invalid_fields(start, gpt2):
    target, host = prepared(start, b"some text")
    kept, new, one = keep(host, text_len=9), new_handle(), [(0, 9, 0)]
    counting, staging = nvme.COUNT_ONLY, nvme.COUNT_ONLY | nvme.STAGE
    records = {"record_mode": nvme.SEPARATOR, "key": b"\n"}

    def raw(flags, handle=new, segments=(), place=None, **fields):
        cmd = host.extended(SOURCE, SINK, flags=flags, text_len=9, **fields)
        return nvme.with_handle(cmd, handle, segments, **place or {})

    host.io.ok(raw(staging, new_handle(), one))
    array = len(raw(staging).data)
    cases = {
        "strict and special": raw(counting | nvme.STRICT | nvme.SPECIAL, b""),
        "an unknown flag": raw(staging | 1 << 14),
        "a handle alone": raw(counting),
        "stage without a handle": stage(host, b""),
        "stage in the first size": host.extended([], [], flags=staging),
        "a handle in use": stage(host, kept),
        "stage with a report": raw(staging, report_len=32),
        "stage with a table": raw(staging, report_len=32, **records),
        "segments without stage": raw(counting, b"", one),
        "segments with output": stage(host, new, one, 0),
        "segments and special": stage(host, new, one, counting | nvme.SPECIAL),
        "segments and strict": stage(host, new, one, counting | nvme.STRICT),
        "segments and records": stage(host, new, one, **records),
        "segments and a text offset": stage(host, new, one, text_offset=1),
        "a sum that is too low": stage(host, new, one, text_len=10),
        "a sum that is too high": stage(host, new, one, text_len=8),
        "a part outside the window": stage(host, new, one, part_offset=1),
        "too little text after": stage(host, new, one, counting | nvme.TEXT_AFTER),
        "too much text": stage(host, new, [(0, 8 << 20, 0)] * 4 + one, part_len=9),
        "too many segments": stage(host, new, one * 4097),
        "an empty segment": stage(host, new, [*one, (0, 0, 0)]),
        "a segment's unknown flag": stage(host, new, [(0, 9, 4)]),
        "a range past the extents": stage(host, new, [((8 << 20) - 8, 9, 0)]),
        "a range that wraps": stage(host, new, [(2**64 - 1, 9, 0)]),
        "a literal past the data": stage(host, new, [(b"abc", 4, 0)]),
        "an array that is not aligned": raw(staging, new, one * 2, {"segments_offset": array + 4}),
        "an array past the data": raw(staging, new, one, {"nr_segments": 2}),
        "an offset without an array": raw(staging, new, (), {"segments_offset": 8}),
        "commit without a handle": commit(host, b""),
        "commit with input": nvme.with_handle(host.extended(SOURCE, SINK, flags=nvme.COMMIT), kept),
        "commit with a vocabulary": commit(host, kept, vocab=host.log(0xD5, 128).data[:16]),
        "commit with records": commit(host, kept, **records),
        "commit with segments": nvme.with_handle(
            host.extended([], SINK, flags=nvme.COMMIT, text_len=1), kept, [(b"a", 1, 0)]
        ),
        "commit past the extents": commit(host, kept, out_offset=8 << 20),
        "fetch without a handle": nvme.fetch(bytes(16), 16),
        "fetch of nothing": nvme.fetch(kept, 0),
        "fetch of an odd length": nvme.fetch(kept, 18),
        "fetch at an odd offset": nvme.fetch(kept, 16, 2),
        "fetch with an unknown flag": nvme.fetch(kept, 16, 0, 4),
        "fetch with the reserved dword": nvme.fetch(kept, 16)._replace(cdw3=1),
        "fetch of more than the transfer": nvme.fetch(kept, 32)._replace(read=16),
        "fetch of less than the transfer": nvme.fetch(kept, 16)._replace(read=32),
        "fetch of too much": nvme.fetch(kept, (256 << 10) + 4),
    }
    for bit in (0, 1, 2, 5, 6, 7, 8, 9, 10, 11):
        cases[f"commit with flag {bit}"] = commit(host, kept, 1 << bit, out_len=0)
    for field in ("text_offset", "text_len", "part_offset", "part_len", "key_len", "eod"):
        cases[f"commit with {field}"] = commit(host, kept, **{field: 1})
    statuses = {name: host.io.run(cmd).status for name, cmd in cases.items()}
    assert statuses == dict.fromkeys(cases, nvme.INVALID_FIELD)
    assert host.io.run(nvme.fetch(kept, 16)._replace(nsid=2)).status == nvme.INVALID_NS
    assert host.admin.run(nvme.fetch(kept, 16)).status == nvme.INVALID_OPCODE
    assert target.get(OUT, len(OLD)) == OLD
    assert take(host, kept).ids == gpt2(b"some text")


@pytest.mark.parametrize("size", ["0", "-1", "M", "1MB", "1T", "1025G", "99999999999999999999"])
def test_a_bad_size_is_refused(argv, size):
    done = subprocess.run([*argv, "--max-staged", size], capture_output=True, check=False)
    assert (done.returncode, b"--max-staged takes a size" in done.stderr) == (2, True)
