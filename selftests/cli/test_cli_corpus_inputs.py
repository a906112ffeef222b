# SPDX-License-Identifier: MIT
"""What bpe corpus finds in files as people save them, and what it says of bad ones."""

import bz2
import gzip
import io
import lzma
import pickle
import re
import subprocess
import tarfile

import pyarrow
import pyarrow.orc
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


def tarred():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("in.jsonl"))
    return out.getvalue()


def orc():
    out = io.BytesIO()
    pyarrow.orc.write_table(pyarrow.table({"text": ["x"]}), out)
    return out.getvalue()


TEXT_RECORDS = [
    (b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: 1\r\n\r\nx\r\n\r\n", "WARC"),
    (b'id,body\n1,"Rain, then snow"\n', "CSV"),
    (b"Export\n\nid, text\n1, x\n", "CSV"),
    (b"1;Rain fell.\n2;Snow fell, too.\n3;It ended.\n", "CSV"),
    (b"1\tRain fell.\n2\tSnow fell, too.\n3\tIt ended.\n", "TSV"),
    (b'<mediawiki xml:lang="en">\n  <page>', "MediaWiki"),
    (b'[\n  {"text": "x"}\n]\n', "JSON array"),
    (b'["x", "y"]', "JSON array"),
    (b'{\n  "text": "x"\n}\n', "JSON"),
    (b"{'text': 'x'}\n{'text': 'y'}\n", "JSON"),
]
BINARY_RECORDS = [
    (b"Obj\x01\x04\x14avro.codec", "Avro"),
    (orc(), "ORC"),
    (b"SQLite format 3\0\x10\0", "SQLite"),
    (b"\x18\0\0\0\0\0\0\0\xa3\x7f\x4b\x22" + b"x" * 28, "TFRecord"),
    (pickle.dumps(["x", "y"], 4), "pickle"),
    (tarred(), "tar"),
    (lzma.compress(X), "xz"),
    (bz2.compress(X), "bzip2"),
    (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
]


@pytest.mark.parametrize(
    "data, cause",
    TEXT_RECORDS + BINARY_RECORDS,
    ids=[cause for _, cause in TEXT_RECORDS + BINARY_RECORDS],
)
def test_records_are_not_taken_for_prose(corpus, data, cause):
    assert cause in corpus.error(corpus.write("in.txt", data))
    assert cause in corpus.error("-", data=gzip.compress(data))
    assert not corpus.names("out.bin")
    if (data, cause) in TEXT_RECORDS:
        assert corpus.documents("--input=text", "in.txt") == [data.decode()]


def test_an_unknown_binary_file(corpus):
    data = bytes(range(128))
    assert "binary" in corpus.error(corpus.write("in.mds", data))
    assert corpus.documents("--input=text", "in.mds") == [data.decode()]


@pytest.mark.parametrize("name", ["in.txt", "in.md", "in.csv", "in"])
def test_json_lines_under_any_name(corpus, name):
    documents = ["x" * 5000, "y"]
    assert corpus.documents(corpus.write(name, BOM + jsonl(documents))) == documents
    assert corpus.documents("--skip-bad", corpus.write(name, X + b"\nno\n" + Y)) == ["x", "y"]


def test_prose_is_not_taken_for_records(corpus):
    documents = [
        "Roses are red,\nViolets are blue,\nSugar is sweet,\n",
        "One, two\nthree, four\nfive, six\n",
        "text, and more of it\nfollows, here\n",
        "\tFirst.\n\tSecond.\n\tThird.\n",
        "int a;\nint b;\nint c;\n",
        "| id | text |\n|---|---|\n| 1 | x |\n",
        "|id|text|\n|:--|---|\n|1|x|\n",
        '["Hello," she said.]\n',
        '{\n  "title": "Rain"\n}\nIt fell.\n',
        '{"title": "Rain"}\nIt fell.\n',
        "ORC hunters met at dawn.",
        "WARC/1.0 is a format.",
        "text\nis one word.\n",
    ]
    for n, document in enumerate(documents):
        corpus.write(f"in/{n:02}.txt", document.encode())
    assert corpus.documents("in") == documents


def test_the_hint_for_a_table_works(corpus):
    name = corpus.write("in.txt", b"id\tbody\n1\tx\n")
    assert "--input csv --field COLUMN" in corpus.error(name)
    assert corpus.documents("--input=csv", "--field=body", name) == ["x"]


@pytest.mark.parametrize("data", [b"", BOM, b"\n\n", gzip.compress(b"", mtime=0), b"{}"])
def test_a_run_without_a_document_fails(corpus, data):
    assert "no document" in corpus.error("--skip-bad", corpus.write("in.jsonl", data))
    assert not corpus.names()
