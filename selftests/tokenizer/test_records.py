# SPDX-License-Identifier: MIT
"""The record scanner against Python's json and re."""

import errno
import json
import random
import re
import struct
import subprocess
from enum import IntEnum

import pytest
from test_tokenizer_ids import NO_BOS, SPECIAL, STRICT, encode, program
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SEPARATOR, JSONL, NO_ID = 1, 2, 2**32 - 1
BUFFER = 256 << 10
BOM = b"\xef\xbb\xbf"
Kind = IntEnum(
    "Kind",
    "DOCUMENT BLANK SYNTAX TRUNCATED TRAILING ARRAY NOT_OBJECT TOO_DEEP NO_FIELD NOT_STRING "
    "NOT_UTF8 SURROGATE",
    start=0,
)
ATOMS = [*'  ab"\\/\n\r\t\b\f\0\x1f\x7f{}[]:,é語\u2028\ufeff\uffff😀\U0010ffff', "text", "x" * 11]
JUNK = [
    *(bytes([byte]) for byte in b' \t\r\n\0\x0b"\\{}[]:,-+.019eEuxN\x80\xc3\xed\xf4\xff'),
    *rb'\ud83d \uDE00 \u00e9 \u12 \/ null NaN -Infinity "text": ,"te\u0078t":"z"'.split(),
    *[BOM, b"\xed\xa0\x80", b"\xc0\x80"],
]


@pytest.fixture(scope="module")
def vocab(tmp_path_factory):
    """Quick to load, and no two texts have the same ids.  It adds a BOS and an EOS."""
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "aa", "aaaa", "a" * 8, "a" * 16, "ab"]
    merges = [(token[: len(token) // 2], token[len(token) // 2 :]) for token in tokens[256:]]
    model = Tokenizer(models.BPE({token: id for id, token in enumerate(tokens)}, merges))
    model.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    model.add_special_tokens(["<s>", "</s>"])
    model.post_processor = processors.RobertaProcessing(("</s>", 262), ("<s>", 261))
    path = tmp_path_factory.mktemp("records") / "tokenizer.json"
    model.save(str(path))
    return path


def request(text, key=b"text", mode=JSONL, flags=0, before=NO_ID, after=NO_ID, **how):
    more = [how.pop(name, 0) for name in ("max_span", "part", "fail_at", "change_to")]
    more.append(how.pop("sequences", False))
    assert not how
    return struct.pack("11I", mode, flags, before, after, *more, len(key), len(text)) + key + text


def answers(vocab, requests):
    argv = [program().with_name("records_filter"), vocab]
    result = subprocess.run(argv, input=b"".join(requests), capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode().splitlines()


def errors(vocab, requests):
    return [int(answer.rpartition("=")[2]) for answer in answers(vocab, requests)]


def scan(vocab, requests):
    """For each request, the position, kind and ids of each record."""
    for answer in answers(vocab, requests):
        *records, rest = answer.replace("|", "").split(";")
        assert rest == "=0"
        found = []
        for record in records:
            words, _, tail = record.partition("@")
            ids, (pos, kind, count) = [*map(int, words.split())], map(int, tail.split(","))
            assert count == len(ids)
            found.append((pos, Kind(kind), ids))
        yield found


def judge(line, key):
    """The document, or the kinds that the line may be."""
    line = line.removeprefix(BOM).strip(b" \t\r")
    if not line:
        return {Kind.BLANK}
    if line.startswith(b"["):
        return {Kind.ARRAY}
    try:
        value = json.loads(line.decode(errors="surrogateescape"))
    except json.JSONDecodeError as error:
        if not line.startswith(b"{"):
            return {Kind.SYNTAX}
        return {Kind.TRAILING} if error.msg == "Extra data" else {Kind.SYNTAX, Kind.TRUNCATED}
    if not isinstance(value, dict):
        return {Kind.NOT_OBJECT}
    if key.decode() not in value:
        return {Kind.NO_FIELD}
    if not isinstance(field := value[key.decode()], str):
        return {Kind.NOT_STRING}
    try:
        return field.encode()
    except UnicodeEncodeError:
        return {Kind.NOT_UTF8, Kind.SURROGATE}


def reference(text, key, mode):
    crlf = re.sub(rb"(?<!\r)\n", b"\r\n", key)
    pattern = b"(\n)" if mode == JSONL else b"(%s|%s)" % (re.escape(crlf), re.escape(key))
    pieces, pos = [*re.split(pattern, text), b""], 0
    for piece, end in zip(pieces[::2], pieces[1::2], strict=True):
        if piece or end:
            yield pos, judge(piece, key) if mode == JSONL else piece or {Kind.BLANK}
        pos += len(piece) + len(end)


def check(vocab, cases, mode=JSONL, parts=(0,)):
    """Each case is a text and a key.  Returns the kinds that it saw."""
    wanted = [list(reference(text, key, mode)) for text, key in cases]
    docs = list({doc for records in wanted for _, doc in records if isinstance(doc, bytes)})
    ids = dict(zip(docs, encode(vocab, docs, 0), strict=True))
    seen = set()
    for part in parts:
        found = scan(vocab, [request(text, key, mode, part=part) for text, key in cases])
        for (text, key), want, got in zip(cases, wanted, found, strict=True):
            assert [record[0] for record in got] == [pos for pos, _ in want], (part, key)
            for (pos, doc), (_, kind, have) in zip(want, got, strict=True):
                kinds, right = ({Kind.DOCUMENT}, ids[doc]) if isinstance(doc, bytes) else (doc, [])
                same = kind in kinds and have == right
                assert same, (part, key, kind, pos, text[pos : pos + 300])
                seen.add(kind)
    return seen


def random_value(rng, depth):
    match rng.randrange(3 if depth > 2 else 5):
        case 0:
            return rng.choice([None, True, False, 0, -12, 1.5e-30, float("nan"), float("inf")])
        case 1 | 2:
            return "".join(rng.choices(ATOMS, k=rng.choice([0, 3, 20])))
        case 3:
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return random_object(rng, depth + 1)


def random_object(rng, depth):
    names = rng.sample(["text", "text", "tex", "texts", "", "é😀"], rng.randrange(5))
    return {name: random_value(rng, depth) for name in names}


def random_line(rng):
    value = random_object(rng, 0) if rng.random() < 0.95 else random_value(rng, 0)
    separators = rng.choice([(",", ":"), (" ,\t", "\r: ")])
    line = json.dumps(value, ensure_ascii=rng.random() < 0.5, separators=separators).encode()
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        at = rng.randrange(len(line) + 1)
        line = line[:at] + rng.choice([b"", *JUNK]) + line[at + rng.randrange(2) :]
    return rng.choice([b"", b"", BOM, b" "]) + line + rng.choice([b"\n", b"\r\n", b"\n\n"])


def test_mutated_lines(vocab):
    rng = random.Random(1)
    text = b"".join(random_line(rng) for _ in range(8000))
    cases = [(text, b"text"), (text[:50000], "é😀".encode())]
    assert check(vocab, cases, parts=(0, 97)) == set(Kind) - {Kind.TOO_DEEP}


def test_each_kind(vocab):
    def nested(depth):
        return b'{"text":"a","b":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    whole = rb'{"a": [-1.5e+3, true, NaN, -Infinity, {}], "text": "\n\ud83d\ude00' + 'é"}'.encode()
    lines = {
        Kind.DOCUMENT: [
            *[whole, nested(1024), b'{"text":""}', rb'{"text":"\ud800","\u0074ext":"a"}'],
            b'{"\xff\\udc00":"\xff\\udc00","text":"a"}',
        ],
        Kind.BLANK: [BOM, b" \t"],
        Kind.SYNTAX: [
            *[b"some words", b'{"text":"a\tb"}', b'{"text":"a",}', b'{"a":01}', b'{"a":-NaN}'],
            *[rb'{"text":"\ud800\u12"}', b'{"a":[1}}', '{"text":"a"}'.encode("utf-16"), BOM * 2],
        ],
        Kind.TRUNCATED: [whole[:end] for end in range(1, len(whole))],
        Kind.TRAILING: [b'{"text":"a"}{"text":"b"}', b'{"text":"a"},', b"{}\0"],
        Kind.ARRAY: [b"[", b'[{"text":"a"}]'],
        Kind.NOT_OBJECT: [b'"text"', b"null", b"12 "],
        Kind.TOO_DEEP: [nested(1025), b'{"a":' * 100000],
        Kind.NO_FIELD: [b"{}", b'{"a":{"text":"a"}}', rb'{"text\ud800":"a"}', b'{"a":"text"}'],
        Kind.NOT_STRING: [b'{"text":"a","text":null}', b'{"text":["a"]}', b'{"text":{"text":""}}'],
        Kind.NOT_UTF8: [b'{"text":"%s"}' % bad for bad in (b"\xe9", b"\xed\xa0\x80", b"\xc0\x80")],
        Kind.SURROGATE: [rb'{"text":"\ud83d"}', rb'{"text":"\ude00\ud83d\ude00"}'],
    }
    ends = (b"", b"\n", b"\r\n")
    cases = [(line + end, kind) for kind in Kind for line in lines[kind] for end in ends]
    found = scan(vocab, [request(line) for line, _ in cases])
    for (line, kind), records in zip(cases, found, strict=True):
        assert [record[1] for record in records] == [kind], line[:200]


def test_line_at_each_place_across_the_buffers_end(vocab):
    line = BOM + r'{"n":-1.5e3,"te\u0078t":"a\n\ud83d\ude00é😀 plain words","b":[null]}'.encode()
    lines = line + b'\r\n{"text":"cut\\u00\r\n'
    check(vocab, [(b"[" * (BUFFER - at) + b"\n" + lines, b"text") for at in range(len(lines) + 2)])


def test_long_lines(vocab):
    rng = random.Random(2)
    mixed = "".join(rng.choices([*ATOMS, "a" * 64], k=BUFFER // 2))
    plain = ("a" * 64 + " ") * (BUFFER // 60)
    rows = [
        {"text": mixed, "after": plain},
        {"before": mixed, plain: 1, "text": "short"},
        {"text": plain + "\ud800"},
        *({"text": plain[: BUFFER + more]} for more in (-1, 0, 1, 9)),
    ]
    lines = [json.dumps(row).encode() for row in rows]
    lines += [lines[0][:-1], lines[0][:-1] + b',"text":"last"}', lines[-1]]
    seen = check(vocab, [(b"\n".join(lines), b"text")], parts=(0, 100000))
    assert seen == {Kind.DOCUMENT, Kind.SURROGATE, Kind.TRUNCATED}


def test_separators(vocab):
    rng = random.Random(3)
    keys = [b"\n", b"\n\n", b"\r\n\n", b"\n\r", b"\r", b"aba", b"a\na", b"\n-\n", b"\n" * 128]
    keys += [bytes(rng.choices(b"\n\n\rab", k=rng.randint(1, 5))) for _ in range(30)]
    cases = [(b"", b"\n")]
    for key in keys:
        crlf = key.replace(b"\n", b"\r\n")
        atoms = [key, crlf, key[:-1], crlf[1:], b"\n", b"\r", b"a", b"b", b"\xff"]
        counts = (3, 6, 400 // len(key))
        cases += [(b"".join(rng.choices(atoms, k=count)), key) for count in counts]
    check(vocab, cases, SEPARATOR, parts=(0, 1, 7))


def test_separator_at_each_place_across_the_buffers_end(vocab):
    padding = (b"a" * 64 + b" ") * (BUFFER // 32)
    rest = b"\r\n\r\n\n\n\nshort\n\nend"
    sizes = [BUFFER, BUFFER + 1, *range(2 * BUFFER - 13, 2 * BUFFER + 1)]
    check(vocab, [(padding[:size] + rest, b"\n\n") for size in sizes], SEPARATOR)
    check(vocab, [((padding[:200000] + rest) * 4, b"\n\n")], SEPARATOR, parts=(0, 150000))


def test_a_run_of_separators_has_a_cut_after_its_first(vocab):
    [answer] = answers(vocab, [request(b"a\n\n\nb\n\n\n\nc", b"\n\n", SEPARATOR, part=1)])
    assert re.findall(r"\|[\d ]*@(\d+)", answer) == ["0", "3", "7"]


def test_ids_are_hugging_faces_between_the_marks(vocab):
    model = Tokenizer.from_file(str(vocab))
    docs = ["", "Stop </s> here\0 語😀\r\n", ("a" * 64 + " <s>") * (BUFFER // 60)]
    text = "\n".join(json.dumps({"text": doc}) for doc in docs).encode()
    modes = (0, SPECIAL | NO_BOS)
    found = scan(vocab, [request(text, flags=flags, before=7, after=9) for flags in modes])
    for flags, records in zip(modes, found, strict=True):
        model.encode_special_tokens = not flags & SPECIAL
        want = model.encode_batch_fast(docs, add_special_tokens=not flags & NO_BOS)
        assert [ids for _, _, ids in records] == [[7, *doc.ids, 9] for doc in want]


def test_strict_mode_reaches_short_and_long_documents(vocab, tmp_path):
    model = Tokenizer.from_file(str(vocab))
    docs = ["a<n>b", "a<n>b " * (BUFFER // 4)]
    want = [doc.ids for doc in model.encode_batch_fast(docs)]
    model.add_tokens(["<n>"])
    model.save(str(path := tmp_path / "tokenizer.json"))
    text = "".join(json.dumps({"text": doc}) + "\n" for doc in docs).encode()
    strict, plain = scan(path, [request(text, flags=flags) for flags in (STRICT, 0)])
    assert [ids for _, _, ids in strict] == want
    assert all(model.token_to_id("<n>") in ids for _, _, ids in plain)


def test_failures(vocab):
    doc = (b"a" * 64 + b" ") * (BUFFER // 60)
    line = b'{"text":"%s"}\n' % doc
    cases = [
        *((request(b'{"text":"a"}\n' + line, fail_at=n), errno.ENOLINK) for n in range(1, 9)),
        *((request(b"a\n" + doc, b"\n", SEPARATOR, fail_at=n), errno.ENOLINK) for n in range(1, 8)),
        *((request(line, change_to=byte), errno.EIO) for byte in b"a\n\\\xff"),
        (request(line, max_span=8), errno.E2BIG),
        (request(line, key=b""), errno.EINVAL),
        (request(line, key=b"k" * 129), errno.EINVAL),
        (request(line, mode=4), errno.EINVAL),
    ]
    assert errors(vocab, [case for case, _ in cases]) == [error for _, error in cases]
