# SPDX-License-Identifier: MIT
"""The record modes of 0xD5, against Python's JSON and Hugging Face's ids."""

import json
import os
import random
import struct
from itertools import accumulate, pairwise

import nvme_tcp as nvme
import pytest
from tokenizers import Tokenizer

OUT = 32768 * 512
TABLE = (4 << 20) + 3
SOURCE, SINK = [(0, 32768)], [(32768, 16384)]
OLD = b"\xa5" * (8 << 20)
EOD = 50256
BLANK = 0xFFFFFF00
JSONL = {"record_mode": nvme.JSONL, "key": b"text"}
# In the order of their entries, which follow BLANK.
BAD_LINES = [
    b'{"text" "a"}',
    b'{"text": "a',
    b'{"text": "a"} x',
    b'[{"text": "a"}]',
    b'"a"',
    b'{"a": ' + b"[" * 1100 + b"]" * 1100 + b', "text": "a"}',
    b'{"meta": {"text": "a"}}',
    b'{"text": null}',
    b'{"text": "\xff"}',
    b'{"text": "\\ud800"}',
]


def pack(values, width="I"):
    return struct.pack(f"<{len(values)}{width}", *values)


def image(result, table):
    """The output extents, with a result at 0 and a table at TABLE."""
    return result + OLD[len(result) : TABLE] + table + OLD[TABLE + len(table) :]


def success(ids, table):
    return 0, nvme.VALID | len(table) << 32 | len(ids)


class Device:
    def __init__(self, target):
        self.target, self.host, self.size = target, target.host(), 0

    def load(self, text):
        self.size = len(text)
        self.target.put(0, text)
        self.target.put(OUT, OLD)

    def command(self, **fields):
        return self.host.extended(SOURCE, SINK, **{"text_len": self.size, **JSONL, **fields})

    def run(self, flags=0, **fields):
        room = {"report_offset": TABLE, "report_len": len(OLD) - TABLE}
        room["out_len"] = 0 if flags & nvme.COUNT_ONLY else TABLE
        return self.host.io.run(self.command(flags=flags, **room | fields))[:2]

    def holds(self, result=b"", table=b""):
        return self.target.get(OUT, len(OLD)) == image(result, table)


@pytest.fixture
def device(start):
    return Device(start("--workers", "4"))


def test_result_and_table_need_room_and_take_no_more(device, gpt2):
    lines = '\ufeff{"text": "a\\nb \\ud83d\\ude00"}\r\n \n{"text": ""}\n{"text": "<|endoftext|>"}'
    device.load(lines.encode())
    first, last = gpt2("a\nb \U0001f600".encode()), gpt2(b"<|") + gpt2(b"endoftext|>")
    ids = [*first, EOD, EOD, *last, EOD]
    table = [len(first) + 1, BLANK, 1, len(last) + 1]
    result = pack([len(ids)]) + pack(ids, "H")

    def run(flags=0, **fields):
        return device.run(flags | nvme.U16 | nvme.EOD_AFTER, eod=EOD, **fields)

    assert run(out_len=len(result) - 1) == (nvme.TOO_SMALL, len(result))
    assert run(report_len=15) == (nvme.REPORT_TOO_SMALL, 16)
    assert run(nvme.COUNT_ONLY, report_len=1) == (nvme.REPORT_TOO_SMALL, 16)
    assert run(nvme.COUNT_ONLY, report_len=0) == success(ids, table)
    assert device.holds()
    assert run(nvme.COUNT_ONLY) == success(ids, table)
    assert device.holds(table=pack(table))
    device.load(lines.encode())
    assert run(report_len=0) == success(ids, table)
    assert device.holds(result)
    assert run(out_len=len(result), report_len=16) == success(ids, table)
    assert device.holds(result, pack(table))


def test_bos_and_eod_go_with_each_document(start):
    path = os.environ["BPE_VOCAB_LLAMA3"]
    device = Device(start("--vocab", path))
    vocab, reference = device.host.log(0xD5, 256).data[128:144], Tokenizer.from_file(path)
    one, two = (reference.encode(text).ids for text in ("one", "two<|eot_id|>"))
    for text, flags, documents in (
        (b"", nvme.EOD_AFTER, []),
        (b"one\0two<|eot_id|>\0", nvme.EOD_BEFORE, [[7, *one], [7, *two]]),
        (b"one", nvme.EOD_BEFORE | nvme.EOD_AFTER | nvme.NO_BOS, [[7, *one[1:], 7]]),
    ):
        device.load(text)
        ids, table = [id_ for each in documents for id_ in each], list(map(len, documents))
        fields = {"vocab": vocab, "record_mode": nvme.SEPARATOR, "key": b"\0", "eod": 7}
        assert device.run(flags | nvme.SPECIAL | nvme.NO_HEADER, **fields) == success(ids, table)
        assert device.holds(pack(ids), pack(table))


def test_bad_records(device, gpt2):
    good = b'{"text": "good"}\n'
    for line in BAD_LINES:
        device.load(b"abc" + good + line + b"\n" + good)
        reply = device.run(text_offset=3, text_len=device.size - 3)
        assert reply == (nvme.BAD_RECORD, len(good)), line
        assert device.holds()
    device.load(good + b"\n".join([b"", *BAD_LINES, good]))
    ids, table = gpt2(b"good") * 2, [1, *range(BLANK, BLANK + 1 + len(BAD_LINES)), 1]
    assert device.run(nvme.SKIP_BAD | nvme.NO_HEADER) == success(ids, table)
    assert device.holds(pack(ids), pack(table))


@pytest.mark.parametrize("separator", [None, b"\n\n"])
def test_parts_join_to_one_pass_in_shared_blocks(device, gpt2, sample, separator):
    rng = random.Random(5)
    words = sample.decode().split() * 4
    documents = [" ".join(rng.choices(words, k=rng.choice([0, 1, 9, 400]))) for _ in range(200)]
    if separator:
        mode = {"record_mode": nvme.SEPARATOR, "key": separator}
        text = b"".join(each.encode() + separator for each in documents)
    else:
        mode = JSONL
        text = "".join(each and json.dumps({"text": each}) + "\n" or "\n" for each in documents)
        text = text.encode()
    device.load(text)
    encoded = [gpt2(each.encode()) for each in documents]
    bounds = sorted([0, 0, len(text), len(text), *rng.sample(range(len(text)), 150)])
    parts = list(pairwise(bounds))

    def part(begin, end, flags, **fields):
        low, high = max(begin - 1024, 0), min(end + 30000, len(text))
        flags |= nvme.TEXT_BEFORE * (low > 0) | nvme.TEXT_AFTER * (high < len(text))
        fields |= {"text_offset": low, "text_len": high - low, "flags": flags | nvme.SPECIAL}
        return device.command(part_offset=begin - low, part_len=end - begin, **mode, **fields)

    io = device.host.io
    counts = [io.ok(part(*span, nvme.COUNT_ONLY)).result ^ nvme.VALID for span in parts]
    commands = []
    for span, count, before in zip(parts, counts, accumulate([0, *counts]), strict=False):
        room = {"out_offset": 4 * (before % 2**32), "out_len": 4 * (count % 2**32)}
        room |= {"report_offset": TABLE + 4 * (before >> 32), "report_len": 4 * (count >> 32)}
        commands.append(part(*span, nvme.NO_HEADER, **room))
    for batch in commands[:100], commands[100:]:
        assert not any(io.wait(cid).status for cid in list(map(io.submit, batch)))
    ids = [id_ for each in encoded for id_ in each]
    assert device.holds(pack(ids), pack([len(each) or BLANK for each in encoded]))


def test_more_records_than_a_worker_keeps(device, gpt2):
    repeats = 150000
    device.load(b"a,," * repeats)
    ids, table = gpt2(b"a") * repeats, [1, BLANK] * repeats
    mode = {"record_mode": nvme.SEPARATOR, "key": b","}
    assert device.run(nvme.COUNT_ONLY, **mode) == success(ids, table)
    assert device.holds(table=pack(table))
    device.load(b"a,," * repeats)
    assert device.run(report_len=0, **mode) == success(ids, table)
    assert device.holds(pack([len(ids), *ids]))
    assert device.run(**mode) == success(ids, table)
    assert device.holds(pack([len(ids), *ids]), pack(table))


def test_only_blank_records_need_no_room_for_ids(device):
    device.load(b"\n\r\n")
    assert device.run(nvme.NO_HEADER, out_len=0) == success([], [BLANK] * 2)
    assert device.holds(table=pack([BLANK] * 2))


def test_a_line_may_be_longer_than_max_text(device, gpt2):
    """Input extents may repeat, so a little storage makes a long line."""
    device.load(b'{"text": "end"}\n'.ljust(512, b"\n") + b" " * (1 << 20))
    source = [(1, 2048)] * 33 + [(0, 1)] + [(1, 2048)] * 224

    def run(**fields):
        fields = {"text_len": 256 << 20, "part_len": 1, "out_len": 8, **JSONL, **fields}
        return device.host.io.run(device.host.extended(source, SINK, **fields))[:2]

    assert run(text_len=(256 << 20) + 1)[0] == nvme.INVALID_FIELD
    assert run(part_len=(32 << 20) + 1)[0] == nvme.INVALID_FIELD
    assert run() == success([1], [1])
    assert device.holds(pack([1, *gpt2(b"end")]))


def test_refusals_write_nothing(device):
    device.load(b"bad\n" + b" " * 9000)
    plain = {"record_mode": 0, "key": b""}
    data_len = len(device.command().data)
    for fields in (
        {"record_mode": 3},
        {"record_mode": 0},
        {"key": b""},
        {"key": b"k" * 129},
        {"key_len": 5},
        {"key_offset": data_len - 3},
        {"key_offset": 2**32 - 1},
        {"eod": 1},
        {"flags": nvme.EOD_BEFORE, "eod": EOD + 1},
        {"flags": nvme.EOD_AFTER, "eod": 2**32 - 1},
        {"report_offset": TABLE - 1},
        *({**plain, name: 1} for name in ("key_offset", "key_len", "eod")),
        *({**plain, "flags": flag} for flag in (nvme.EOD_BEFORE, nvme.EOD_AFTER, nvme.SKIP_BAD)),
    ):
        assert device.run(**fields)[0] == nvme.INVALID_FIELD, fields
    assert device.run(key=b"k" * 128) == (nvme.BAD_RECORD, 0)
    # Before the bad record is met.
    assert device.run(nvme.TEXT_AFTER, part_len=100)[0] == nvme.NO_CUT
    # No record starts in this part, so its end does not matter.
    empty = {"part_offset": 5, "part_len": 100}
    assert device.run(nvme.TEXT_AFTER | nvme.NO_HEADER, **empty) == success([], [])
    assert device.holds()
