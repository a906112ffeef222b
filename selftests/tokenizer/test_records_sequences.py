# SPDX-License-Identifier: MIT
"""Frames, and Megatron's rules for lists and empty texts, against a model of those rules."""

import errno
import json
import random
import struct

import pytest
from test_records import ATOMS, BUFFER, JSONL, Kind, answers, errors, random_line, request
from test_records import vocab as vocab
from test_tokenizer_ids import NO_BOS, encode

FRAMED, EOD = 3, 9
STRING, LIST, NULL, OTHER = 1, 2, 3, 4
LONG = ("a" * 62 + "é 😀") * (BUFFER // 30)


def header(kind, length):
    return struct.pack("<Q", length << 8 | kind)


def frame(value):
    if isinstance(value, str):
        kind, body = STRING, value.encode(errors="surrogateescape")
    elif isinstance(value, list):
        kind, body = LIST, b"".join(map(frame, value))
    else:
        kind, body = NULL if value is None else OTHER, b""
    return header(kind, len(body)) + body


def line(value):
    text = json.dumps({"a": ["x"], "text": value, "b": [1]}, ensure_ascii=False)
    return text.encode(errors="surrogateescape") + b"\n"


def scan(vocab, text, **how):
    """Each record's sequences, or its kind if it is no document."""
    [answer] = answers(vocab, [request(text, after=EOD, **how)])
    *records, rest = answer.replace("|", "").split(";")
    assert rest == "=0"
    for record in records:
        body, _, tail = record.partition("@")
        _, kind, last = map(int, tail.split(","))
        pieces = [piece.split("+") for piece in f"{body}+{last}".split("/")]
        assert all(len(ids.split()) == int(count) for ids, count in pieces)
        assert all(ids for ids, _ in pieces) or not body
        assert not (kind and body)
        yield Kind(kind) if kind else [[*map(int, ids.split())] for ids, _ in pieces if ids]


def expected(vocab, values, flags, sequences):
    def items(value):
        return value if sequences and isinstance(value, list) else [value]

    texts = {item for value in values for item in items(value) if isinstance(item, str)}
    texts = [text for text in texts if "\udcff" not in text]
    ids = dict(zip(texts, encode(vocab, [text.encode() for text in texts], flags), strict=True))
    for value in values:
        if bad := [item for item in items(value) if not isinstance(item, str) or item not in ids]:
            yield Kind.NOT_UTF8 if isinstance(bad[0], str) else Kind.NOT_STRING
            continue
        found = [ids[item] for item in items(value) if ids[item] or not sequences]
        yield found and [*found[:-1], [*found[-1], EOD]]


def random_value(rng, depth=0):
    if rng.random() < 0.08:
        return rng.choice([None, 1, {"text": ["a"]}, "a\udcff", [["a"]]])
    if depth or rng.random() < 0.4:
        return "".join(rng.choices(ATOMS, k=rng.choice([0, 0, 2, 30])))
    return [random_value(rng, 1) for _ in range(rng.randrange(5))]


@pytest.mark.parametrize("mode, spell", [(JSONL, line), (FRAMED, frame)])
@pytest.mark.parametrize("flags, sequences", [(0, True), (NO_BOS, True), (NO_BOS, False)])
def test_values(vocab, mode, spell, flags, sequences):
    rng = random.Random(1)
    values = [random_value(rng) for _ in range(600)]
    values[300:300] = [LONG, ["", "a", LONG, "b", ""], LONG + "\udcff", [LONG, None]]
    want = list(expected(vocab, values, flags, sequences))
    for part in 0, 5000:
        how = {"mode": mode, "flags": flags, "sequences": sequences, "part": part}
        assert list(scan(vocab, b"".join(map(spell, values)), **how)) == want


@pytest.mark.parametrize("mode, spell, size", [(JSONL, line, BUFFER), (FRAMED, frame, 2 * BUFFER)])
def test_list_at_each_place_across_the_buffers_end(vocab, mode, spell, size):
    value = ["é😀", "", "a\n"]
    [want] = expected(vocab, [value], 0, True)
    for at in range(0, len(spell(value)) + 2, 2):
        filler = b"[" * (size - at - 1) + b"\n"
        if mode == FRAMED:
            filler = header(OTHER, size - at - 8) + bytes(size - at - 8)
        assert list(scan(vocab, filler + spell(value), mode=mode, sequences=True))[1:] == [want]


def test_the_last_member_counts(vocab):
    lines = [b'{"text":[1],"text":[ "x" , "y" ]}', b'{"text":["x"],"text":"y"}']
    lines += [b'{"text":"x","text":[]}', b'{"text":["x"],"text":1}', rb'{"text":["\ud800"]}']
    want = [*expected(vocab, [["x", "y"], "y", [], 1], 0, True), Kind.SURROGATE]
    assert list(scan(vocab, b"\n".join(lines), sequences=True)) == want


def test_sequences_change_only_the_verdict_on_lists(vocab):
    rng = random.Random(2)
    text = b"".join(random_line(rng) for _ in range(3000))
    pairs = zip(scan(vocab, text), scan(vocab, text, sequences=True), strict=True)
    changed = [plain for plain, listed in pairs if plain != listed]
    assert changed and all(plain == Kind.NOT_STRING for plain in changed)


def test_frames_are_checked_for_utf8_as_python_checks_it(vocab):
    rng = random.Random(4)
    good = [b"a" * 15, *map(str.encode, "a\x80\u07ff\u0800\ud7ff\ue000\U00010000\U0010ffff")]
    edges = b"\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5\xff"
    texts = [bytearray(b"".join(rng.choices(good, k=rng.randint(1, 16)))) for _ in range(6000)]
    for text in texts:
        text[rng.randrange(len(text))] = rng.choice(edges)
    found = scan(vocab, b"".join(header(STRING, len(text)) + text for text in texts), mode=FRAMED)
    want = [text.decode(errors="ignore").encode() != text for text in texts]
    assert [record == Kind.NOT_UTF8 for record in found] == want


def test_damaged_frames(vocab):
    good = frame(["ab", "c"])
    damaged = [good[:end] for end in range(1, len(good))]
    damaged += [header(kind, 0) for kind in (0, 5, 255)]
    damaged += [header(STRING, 2**56 - 1), header(LIST, 3) + b"abc" + good]
    damaged += [header(LIST, 9) + header(STRING, 2) + b"a" + good]
    requests = [request(good + text, b"", FRAMED, sequences=True) for text in damaged]
    assert set(errors(vocab, requests)) == {errno.EPROTO}

    rng = random.Random(3)
    requests = []
    for _ in range(2000):
        text = bytearray(b"".join(frame(random_value(rng)) for _ in range(3)))
        text[rng.randrange(len(text))] = rng.choice([0, 1, 2, 8, 255])
        requests.append(request(bytes(text), b"", FRAMED, sequences=True, part=16))
    assert set(errors(vocab, requests)) == {0, errno.EPROTO}


@pytest.mark.parametrize("mode, spell", [(JSONL, line), (FRAMED, frame)])
def test_each_callback_can_stop_a_list(vocab, mode, spell):
    """There are one read, three writes, one sequence and one record."""
    how = {"mode": mode, "after": EOD, "sequences": True}
    requests = [request(spell(["a", "b"]), fail_at=n, **how) for n in range(1, 8)]
    assert errors(vocab, requests) == [*[errno.ENOLINK] * 6, 0]
