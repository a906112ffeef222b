# SPDX-License-Identifier: MIT
"""What bpe corpus finds in files as people save them, and what it says of bad ones."""

import gzip
import re
import subprocess

import pytest
from corpus_kit import jsonl, texts

BOM = b"\xef\xbb\xbf"
X, Y = b'{"text": "x"}', b'{"text": "y"}'
BAD_LINES = [
    (b'{"text": x}', "JSON"),
    (b'{"text": "x', "ends"),
    (b'{"text": "x"} {"text": "y"}', "follow|after"),
    (b'["x"]', "array"),
    (b"17", "object"),
    (b'{"body": "x", "meta": {"text": "y"}}', "text"),
    (b'{"text": 17}', "string"),
    (b'{"text": null}', "string"),
    (b'{"text": "caf\xe9"}', "UTF-8"),
    (b'{"text": "\\ud83d"}', "surrogate"),
]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def test_every_route_gives_the_same_bytes(corpus):
    documents = texts(1500)
    data = jsonl(documents)
    cut = data.index(b"\n", len(data) // 3) + 1
    head, tail = data[:cut], data[cut:]
    assert corpus.documents("-j1", corpus.write("in.jsonl", data)) == documents
    expected = corpus.read("out.bin")

    corpus.write("tree/a/z.jsonl.gz", gzip.compress(head, 1))
    corpus.write("tree/b.jsonl", tail)
    corpus.write("tree/.hidden.jsonl", X)
    for args in [
        ["-j7", "in.jsonl"],
        [corpus.write("two.jsonl.gz", gzip.compress(head, 1) + gzip.compress(tail, 1))],
        [corpus.write("two.jsonl.zst", zstd(head) + zstd(tail))],
        [corpus.write("z.jsonl", head), corpus.write("a.jsonl", tail)],
        ["tree"],
    ]:
        corpus.run("--force", *args)
        assert corpus.read("out.bin") == expected, args
    for args, piped in [([], data), (["-"], zstd(data)), (["z.jsonl", "-"], tail)]:
        corpus.run("--force", *args, data=piped)
        assert corpus.read("out.bin") == expected, args


@pytest.mark.parametrize(
    "data, documents",
    [
        (BOM + X + b"\r\n" + Y + b"\r\n", ["x", "y"]),
        (b"\n" + X + b"\n\r\n \t\n" + Y, ["x", "y"]),
        (rb'{"text": "\ud83d\uDE00\u00e9\/\b\u0000"}', ["\U0001f600\xe9/\b\0"]),
        (b'{"a": {"text": "no"}, "b": [{"text": 1}], "text": "x", "c": {"text": "no"}}', ["x"]),
        (rb'{"a": "\"text\": \"no\\", "b": "text", "text": "x", "texts": "no"}', ["x"]),
        (rb' { "te\u0078t" : "x" } ', ["x"]),
        (b'{"text": "x</s>y"}', ["x</s>y"]),
    ],
)
def test_json_lines(corpus, data, documents):
    assert corpus.documents(corpus.write("in.jsonl", data)) == documents


@pytest.mark.parametrize(
    "args, data, documents",
    [
        ([], BOM + b"x\r\n\ny", ["x\r\n\ny"]),
        (["--input=text"], X, [X.decode()]),
        (["--input=jsonl"], X, ["x"]),
        (["--field=body"], b'{"text": "no", "body": "x"}', ["x"]),
        ([r"--separator=\n\n"], b"x\ny\n\nz\n\n", ["x\ny", "z"]),
        ([r"--separator=\0\t\r\\\x41\xff"], b"x\0\t\r\\A\xffy", ["x", "y"]),
        (["--separator=</s>"], b"x</s>y", ["x", "y"]),
    ],
)
def test_options_for_a_text_file(corpus, args, data, documents):
    assert corpus.documents(*args, corpus.write("in.txt", data)) == documents


def test_a_folder_does_not_read_its_own_output(corpus):
    corpus.write("b.txt", b"y")
    corpus.write("a.txt", b"x")
    assert corpus.documents(".") == corpus.documents(".") == ["x", "y"]


@pytest.mark.parametrize("line, cause", BAD_LINES)
def test_bad_line(corpus, line, cause):
    corpus.write("good.jsonl", X + b"\n")
    message = corpus.error("good.jsonl", corpus.write("in.jsonl", b"\n".join([X, b"", line, Y])))
    assert re.search(rf"in\.jsonl:3: .*({cause})", message)
    assert "--skip-bad" in message
    assert not corpus.names("out.bin")


@pytest.mark.parametrize(
    "name, data, cause",
    [
        ("in.jsonl", X.decode().encode("utf-16"), "UTF-16"),
        ("in.jsonl", X.decode().encode("utf-16-be"), "UTF-16"),
        ("in.txt", "hello".encode("utf-16"), "UTF-16"),
        ("in.json", b"[\n  " + X + b"\n]\n", "array"),
        ("in.jsonl.gz", gzip.compress(X, mtime=0)[:-12], "gzip"),
        ("Thumbs.db", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "not text"),
        ("cover.png", b"\x89PNG\r\n\x1a\n", "an image"),
    ],
)
def test_bad_file(corpus, name, data, cause):
    assert re.search(f"{name}.*{cause}", corpus.error(corpus.write(name, data)))
    assert not corpus.names("out.bin")


def test_missing_file(corpus):
    assert "gone.jsonl: No such file" in corpus.error(corpus.write("in.jsonl", X), "gone.jsonl")
    assert not corpus.names()


def test_skip_bad(corpus):
    lines = [X, *(line for line, _ in BAD_LINES * 2), Y]
    corpus.write("in.jsonl", b"\n".join(lines))
    corpus.write("wide.jsonl", X.decode().encode("utf-16"))
    args = ("--skip-bad", "in.jsonl", "wide.jsonl")
    message = corpus.run(*args)[1]
    assert re.findall(r"skipped in\.jsonl:(\d+): ", message) == list(map(str, range(2, 12)))
    assert "skipped 21 bad" in message
    assert corpus.summary("--force", *args)["skipped"] == 21
    assert corpus.documents(*args) == ["x", "y"]


def test_a_first_line_in_brackets_is_only_a_bad_line(corpus):
    corpus.write("in.jsonl", b"\n".join([b"[INFO] start", X, Y]))
    assert corpus.documents("--skip-bad", "in.jsonl") == ["x", "y"]


def test_line_numbers_in_a_later_shard(corpus):
    args = ("--shard=1/2", corpus.write("in.jsonl", b"\n".join([X] * 9 + [b'{"text": 123}\n'])))
    assert "in.jsonl:10: " in corpus.error(*args)
    message = corpus.run("--force", "--skip-bad", *args)[1]
    assert re.search(r"in\.jsonl:5: .*from the start of this shard", message)


def test_standard_input_is_not_replaced(corpus):
    with (corpus.folder / corpus.write("out.bin", X)).open() as own:
        assert "also an output" in corpus.error("--force", "-", stdin=own)
    assert corpus.outputs() == {".bin": X}
