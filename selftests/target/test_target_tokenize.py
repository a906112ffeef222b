# SPDX-License-Identifier: MIT
"""Both forms of 0xD5, against Hugging Face's ids."""

import os
import random
import re
import signal
import struct
import time
from itertools import accumulate, pairwise
from pathlib import Path

import nvme_tcp as nvme
import pytest
from staged import OLD, OUT, prepared
from tokenizers import Tokenizer

SOURCE, SINK = [(0, 2048)], [(32768, 2048)]


def result(ids):
    return struct.pack(f"<{1 + len(ids)}I", len(ids), *ids)


def until_idle(host):
    for _ in range(3000):
        if not host.counters()["active"]:
            return
        time.sleep(0.01)
    pytest.fail("a command never ended")


@pytest.mark.parametrize("lba", [512, 4096])
def test_base_form_with_full_scattered_lists(start, gpt2, sample, lba):
    target = start("--lba", str(lba))
    text = sample * 8 + b"<|endoftext|>"
    blocks = random.Random(1).sample(range(8192), 8192)
    stored = text + b"\0not text"
    for i, block in enumerate(blocks[: len(stored) // lba + 1]):
        target.put(block * lba, stored[i * lba : (i + 1) * lba])
    target.put(blocks[-1] * lba, OLD[:lba])
    extents = [(block, 1) for block in blocks]
    assert target.host().io.ok(nvme.base_form(extents[:4096], extents[4096:])).result == 0
    written = b"".join(target.get(block * lba, lba) for block in blocks[4096:])
    assert written == result(gpt2(text)).ljust(4096 * lba, b"\0")


def test_extended_form_owns_only_its_bytes(start, gpt2, sample):
    text = sample + b"\0" + sample
    target, host = prepared(start, b"abc" + text + b"def")
    ids = gpt2(text)
    for flags, want in (
        (0, result(ids)),
        (nvme.U16, struct.pack(f"<I{len(ids)}H", len(ids), *ids)),
        (nvme.NO_HEADER, result(ids)[4:]),
    ):
        target.put(OUT, OLD)
        fields = {"text_offset": 3, "text_len": len(text), "out_offset": 510, "flags": flags}
        reply = host.io.run(host.extended(SOURCE, SINK, out_len=len(want) - 1, **fields))
        assert reply[:2] == (nvme.TOO_SMALL, len(want))
        assert target.get(OUT, len(OLD)) == OLD
        reply = host.io.ok(host.extended(SOURCE, SINK, out_len=len(want), **fields))
        assert reply.result == len(ids) | nvme.VALID
        assert target.get(OUT, len(OLD)) == OLD[:510] + want + OLD[510 + len(want) :]
    counters = host.counters()
    assert (counters["errors"], counters["tokens"], counters["read_bytes"]) == (0, 3 * len(ids), 0)


def test_parts_join_to_one_pass_in_shared_blocks(start, sample):
    path = os.environ["BPE_VOCAB_LLAMA3"]
    text = sample * 6 + b"x" * 9000 + b" <|eot_id|> " + sample * 6
    target, host = prepared(start, text, "--vocab", path, "--workers", "4")
    vocab = host.log(0xD5, 256).data[128:144]
    want = Tokenizer.from_file(path).encode(text.decode()).ids
    bounds = sorted([0, 0, len(text), len(text), *random.Random(2).sample(range(len(text)), 100)])

    def part(begin, end, flags, **fields):
        low, high = max(begin - 1024, 0), min(end + 12000, len(text))
        flags |= nvme.SPECIAL | nvme.TEXT_BEFORE * (low > 0) | nvme.TEXT_AFTER * (high < len(text))
        fields |= {"text_offset": low, "text_len": high - low, "flags": flags}
        fields |= {"part_offset": begin - low, "part_len": end - begin}
        return host.extended(SOURCE, SINK, vocab, **fields)

    parts = list(pairwise(bounds))
    counts = [host.io.ok(part(*span, nvme.COUNT_ONLY)).result ^ nvme.VALID for span in parts]
    commands = [
        part(*span, nvme.NO_HEADER, out_offset=4 * (total - count), out_len=4 * count)
        for span, count, total in zip(parts, counts, accumulate(counts), strict=True)
    ]
    assert not any(host.io.wait(cid).status for cid in list(map(host.io.submit, commands)))
    assert target.get(OUT, 4 * len(want) + 4) == result(want)[4:] + OLD[:4]

    for flags, ids in (0, want[:1]), (nvme.NO_BOS, []):
        host.io.ok(host.extended([], SINK, vocab, out_len=8, flags=flags))
        assert target.get(OUT, 4 + 4 * len(ids)) == result(ids)
    assert host.io.run(host.extended([], [], vocab, flags=nvme.U16)).status == nvme.ID_TOO_WIDE


def test_report(start, gpt2, sample):
    target, host = prepared(start, sample)
    fields = {"text_len": len(sample), "part_offset": 100, "part_len": 200, "report_offset": 500}
    host.io.ok(host.extended(SOURCE, SINK, flags=nvme.COUNT_ONLY, report_len=32, **fields))
    count, begin, end, records = struct.unpack("<4Q", target.get(OUT + 500, 32))
    assert 100 <= begin < 300 <= end
    assert (count, records) == (len(gpt2(sample[begin:end])), 0)


def test_refusals_write_nothing(start):
    target, host = prepared(start, b"x" * 9000)
    base, good = nvme.base_form(SOURCE, SINK), host.extended(SOURCE, SINK, out_len=64)

    def extended(**fields):
        return host.extended(SOURCE, SINK, **{"text_len": 9000, "out_len": 65536, **fields})

    def with_dword(index, value):
        return base._replace(dwords=[*base.dwords[:index], value, *base.dwords[index + 1 :]])

    cases = {
        nvme.LBA_RANGE: [
            nvme.base_form(SOURCE, [extent]) for extent in [(131071, 2), (2**64 - 1, 2)]
        ],
        nvme.INVALID_FIELD: [
            *(with_dword(i, value) for i in range(6) for value in (7, 2**32 - 1)),
            nvme.base_form([(0, 0)], SINK),
            nvme.base_form([(0, 1)] * 4097, SINK),
            nvme.base_form(SOURCE, [(2047, 2)]),
            nvme.base_form(SOURCE, [(32770, 1), (40000, 1), (32768, 3)]),
            base._replace(data=base.data[:-1]),
            base._replace(cdw2=1),
            good._replace(cdw3=68),
            good._replace(data=good.data[:-1] + b"\1"),
            good._replace(data=good.data[:64] + b"\x71" + good.data[65:] + b"\1"),
            good._replace(data=good.data[:64] + b"\x89" + good.data[65:] + bytes(24) + b"\1"),
            good._replace(data=good.data[:64] + b"\x6f" + good.data[65:]),
            extended(flags=nvme.SEQUENCES),
            extended(flags=1 << 14),
            extended(flags=nvme.COUNT_ONLY),
            extended(flags=nvme.TEXT_BEFORE),
            extended(flags=nvme.TEXT_AFTER),
            extended(text_offset=2**64 - 1),
            extended(part_offset=1),
            extended(out_offset=2**64 - 1),
            extended(report_offset=65535, report_len=32),
        ],
        nvme.TOO_SMALL: [nvme.base_form(SOURCE, [(32768, 1)])],
        nvme.NO_VOCAB: [extended(vocab=b"unknown")],
        nvme.NO_CUT: [extended(flags=nvme.TEXT_AFTER, part_len=100)],
        nvme.REPORT_TOO_SMALL: [extended(report_offset=65536, report_len=31)],
        nvme.DEADLINE: [
            nvme.extended_form(SOURCE, SINK, host.clock() + ahead, out_len=64)
            for ahead in (0, 10**9)
        ],
    }
    for status, commands in cases.items():
        assert [host.io.run(cmd).status for cmd in commands] == [status] * len(commands)
    assert target.get(OUT, len(OLD)) == OLD
    host.io.ok(good._replace(data=good.data[:64] + b"\x71" + good.data[65:] + b"\0"))
    host.io.ok(good._replace(data=good.data[:64] + b"\x89" + good.data[65:] + bytes(25)))


def test_deadline_passes_while_the_target_is_stopped(start, sample):
    target, host = prepared(start, sample, "--delay-ms", "700")
    deadline = host.clock() + 1000
    cid = host.io.submit(nvme.extended_form(SOURCE, SINK, deadline, text_len=99, out_len=999))
    host.clock()
    target.process.send_signal(signal.SIGSTOP)
    time.sleep(1.1)
    target.process.send_signal(signal.SIGCONT)
    reply = host.io.wait(cid)
    assert reply.status == nvme.DEADLINE and reply.result >= deadline
    assert target.get(OUT, len(OLD)) == OLD


@pytest.mark.parametrize("lost", ["io", "admin"])
def test_delayed_command_holds_up_nothing_and_dies_with_its_host(start, sample, lost):
    target, host = prepared(start, sample, "--delay-ms", "600000", "--workers", "1")
    for _ in range(100):
        host.io.submit(nvme.base_form(SOURCE, SINK))
    assert host.io.ok(nvme.Command(nvme.READ, [0, 0, 0], read=512)).data == sample[:512]
    other = target.host()
    assert other.counters()["active"] == 100
    getattr(host, lost).sock.close()
    until_idle(other)
    assert target.get(OUT, len(OLD)) == OLD


def test_memory_does_not_grow_with_the_text(start, argv, gpt2, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")
    os.truncate(argv[-1], 128 << 20)
    target = start("--workers", "1")
    host, unit, memory = target.host(), b"a1b,", []
    # The target keeps the ids of the first.  The others have too many, and are encoded twice.
    for repeats in 1100000, 4200000, 5200000:
        blocks = len(unit) * repeats // 512 + 1
        target.put(0, (unit * repeats).ljust(blocks * 512, b"\0") + OLD)
        if repeats == 4200000:
            reply = host.io.run(nvme.base_form([(0, blocks)], [(blocks, 4 * blocks - 8)]))
            assert reply[:2] == (nvme.TOO_SMALL, 4 + 16 * repeats)
            assert target.get(blocks * 512, len(OLD)) == OLD
        host.io.ok(nvme.base_form([(0, blocks)], [(blocks, 4 * blocks)]))
        want = struct.pack("<I", 4 * repeats) + result(gpt2(unit))[4:] * repeats
        assert target.get(blocks * 512, len(want)) == want
        status = Path(f"/proc/{target.process.pid}/status").read_text()
        memory.append({name: int(kib) for name, kib in re.findall(r"Vm(\w+):\s*(\d+)", status)})
    assert memory[2]["HWM"] - memory[1]["HWM"] < 8192
    assert memory[2]["HWM"] - memory[2]["RSS"] > 49152


def test_base_only(start, gpt2, sample):
    target, host = prepared(start, sample, "--base-only")
    assert not any(host.identify(1)[3072:])
    assert host.log(0xD5, 128).status == 0x109
    assert struct.unpack_from("<I", host.log(5, 4096).data, 1024 + 4 * 0xD5) == (0,)
    host.io.ok(nvme.base_form(SOURCE, [(32768, 1)]))
    assert target.get(OUT, len(OLD)) == OLD
    assert host.io.run(nvme.base_form([(131072, 1)], SINK)).status == nvme.LBA_RANGE
    assert host.io.ok(nvme.extended_form(SOURCE, SINK, 0)).result == 0
    assert target.get(OUT, len(OLD)) == result(gpt2(sample)).ljust(len(OLD), b"\0")
    assert host.counters()["errors"] == 2


def test_asking_for_a_size_is_no_error(start):
    target = start()
    target.put(0, b"one two three\nfour")
    host = target.host()
    assert host.io.run(host.extended([(0, 1)], [], text_len=18)).status == nvme.TOO_SMALL
    no_room = host.extended([(0, 1)], [(1, 1)], text_len=18, flags=nvme.COUNT_ONLY, report_len=4)
    assert host.io.run(no_room).status == nvme.REPORT_TOO_SMALL
    assert host.counters()["errors"] == 0
    assert host.io.run(host.extended([(0, 1)], [], b"other", text_len=18)).status == nvme.NO_VOCAB
    assert host.counters()["errors"] == 1
