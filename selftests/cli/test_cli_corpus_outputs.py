# SPDX-License-Identifier: MIT
"""The table of documents, the shuffle, short llm.c files and outputs with no ids."""

import csv
import gzip
import json
import os
import resource
import struct
from itertools import accumulate, pairwise

import numpy as np
import pytest
from corpus_kit import TINY_BYTES, TINY_EOD, jsonl, texts

FORMATS = ["megatron", "llmc", "raw", "npy"]


def order(seed, nr):
    """As Documentation/outputs.rst defines it."""

    def key(n):
        z = (seed + (n + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    return sorted(range(nr), key=key)


def spell(ids):
    return b"".join(TINY_BYTES[n] for n in ids.tolist() if n != TINY_EOD).decode()


def llmc_files(corpus, prefix="out"):
    files = [corpus.read(name) for name in corpus.names(f"{prefix}_*.bin")]
    arrays = [np.frombuffer(data, "<u2", offset=1024) for data in files]
    assert [struct.unpack_from("<I", data, 8)[0] for data in files] == list(map(len, arrays))
    return arrays


def all_ids(corpus, prefix):
    if corpus.names(f"{prefix}_*.bin"):
        return np.concatenate(llmc_files(corpus, prefix))
    if corpus.names(f"{prefix}.npy"):
        return np.load(corpus.folder / f"{prefix}.npy")
    return np.fromfile(corpus.folder / f"{prefix}.bin", "<u2")


def listed(corpus, prefix="out"):
    """The file, row and text of each document, by the table, which must cover all ids."""
    ids = all_ids(corpus, prefix)
    path = corpus.folder / f"{prefix}.documents.csv"
    with path.open(newline="", errors="surrogateescape") as table:
        rows = list(csv.DictReader(table, strict=True))
    bounds = [0, *accumulate(int(row["length"]) for row in rows)]
    assert bounds == [*(int(row["position"]) for row in rows), len(ids)]
    spans = zip(rows, pairwise(bounds), strict=True)
    return [(row["file"], int(row["row"]), spell(ids[a:b])) for row, (a, b) in spans]


def sequences(corpus):
    """The texts of each document's sequences, by Megatron's index."""
    index, ids = corpus.read("out.idx"), all_ids(corpus, "out")
    nr, nr_starts = struct.unpack_from("<QQ", index, 18)
    numbers = struct.unpack(f"<34x{nr}i{nr}q{nr_starts}q", index)
    spans = zip(numbers[:nr], numbers[nr : 2 * nr], strict=True)
    found = [spell(ids[offset // 2 :][:length]) for length, offset in spans]
    return [found[a:b] for a, b in pairwise(numbers[2 * nr :])]


def format_args(form):
    return [f"--format={form}", *(["--file-tokens=30000"] if form == "llmc" else [])]


@pytest.mark.parametrize("form", FORMATS)
def test_the_table_finds_each_document_before_and_after_a_shuffle(corpus, form):
    documents = [*texts(200), "long " * 60_000]
    corpus.write("in/a.jsonl", b"\n{\n" + jsonl(documents))
    corpus.write("in/b.jsonl.gz", gzip.compress(jsonl(["x", "y"])))
    corpus.write("notes.txt", b"prose")
    want = [("in/a.jsonl", row, text) for row, text in enumerate(documents, 2)]
    want += [("in/b.jsonl.gz", 0, "x"), ("in/b.jsonl.gz", 1, "y"), ("notes.txt", 0, "prose")]
    args = *format_args(form), "--documents", "--skip-bad", "--force", "in", "notes.txt"

    summary = corpus.summary(*args)
    assert listed(corpus) == want
    assert sorted(summary["files"]) == corpus.names()
    for seed, threads in (0, 1), (2**64 - 1, 3):
        shuffled = corpus.summary(f"--shuffle={seed}", f"-j{threads}", *args)
        assert listed(corpus) == [want[n] for n in order(seed, len(want))]
        assert [shuffled[key] for key in ("documents", "tokens", "files")] == [
            summary[key] for key in ("documents", "tokens", "files")
        ]


def test_the_table_takes_any_file_name(corpus):
    names = ['"a",b', "line\nend\r", " é\\", os.fsdecode(b"\xff"), '""']
    corpus.run("--documents", *(corpus.write(name, b"text") for name in names), "-", data=b"piped")
    assert listed(corpus) == [*((name, 0, "text") for name in names), ("-", 0, "piped")]


@pytest.mark.parametrize("args", [["--input=jsonl"], ["--separator=\\n"]])
def test_rows_count_from_the_start_of_the_file_in_every_shard(corpus, args):
    corpus.write("in", b"\xef\xbb\xbf" + jsonl(texts(20)).replace(b"}\n", b"}\n\n", 7))
    corpus.run("--documents", "-o", "whole", "in", *args)
    found = []
    for shard in range(3):
        corpus.run("--documents", f"--shard={shard}/3", "in", *args)
        found += listed(corpus, f"out-0000{shard}-of-00003")
    assert found == listed(corpus, "whole")
    assert found[-1][1] == 26


def test_the_table_belongs_to_the_output(corpus):
    corpus.write("data/in.jsonl", jsonl(["a"]))
    args = "-o", "data/out", "data"
    corpus.run("--documents", *args)
    corpus.write("data/out.loss_mask", b"\1\1")
    assert corpus.summary("--documents", "--force", *args)["documents"] == 1
    assert "also an output" in corpus.error("--force", *args, "data/out.documents.csv")
    (corpus.folder / "data/out.bin").unlink()
    assert "out.documents.csv exists" in corpus.error(*args)
    corpus.run("--force", *args)
    assert corpus.names("data/out*") == ["out.bin"]


def test_a_shuffle_keeps_the_sequences_of_each_document(corpus):
    values = ["", "one", ["a", "", "b"], [], ["c"] * 20_000, "two", ""]
    want = [[], ["one"], ["a", "b"], [], ["c"] * 20_000, ["two"], []]
    corpus.write("in.jsonl", "".join(f"{json.dumps({'text': v})}\n" for v in values).encode())
    args = "--format=megatron", "--append-eod", "--documents", "--force", "in.jsonl"
    corpus.run(*args)
    assert sequences(corpus) == want
    corpus.run("--shuffle=5", *args)
    assert sequences(corpus) == [want[n] for n in order(5, 7)]
    assert listed(corpus) == [("in.jsonl", n, "".join(want[n])) for n in order(5, 7)]


def test_a_shuffle_that_fails_resumes_without_tokenizing(corpus):
    args = "--format=npy", "--shuffle=1", "--documents", corpus.write("in.jsonl", jsonl(texts(99)))
    corpus.run("-o", "whole", *args)
    # The ids fit in a file only until they get NumPy's header.
    limit = len(corpus.read("whole.npy")) - 1

    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "too large" in corpus.error(*args, preexec_fn=set_limit)
    assert corpus.names() == ["out.partial"]
    assert "other inputs, options" in corpus.error("--resume", *args, "--shuffle=2")
    assert corpus.summary("--resume", *args)["host_bytes"] == 0
    assert corpus.outputs() == corpus.outputs("whole")


@pytest.mark.parametrize(
    "nr_ids, sizes",
    [(4, [4]), (13, [13]), (20, [10, 10]), (21, [10, 11]), (23, [10, 13]), (24, [10, 10, 4])],
)
def test_a_short_last_llmc_file_joins_the_one_before_it(corpus, nr_ids, sizes):
    text = "#$%&()*+,-./:;<=>?@[]^_"[: nr_ids - 1]
    args = "--format=llmc", "--file-tokens=10", "--min-file-tokens=4"
    summary = corpus.summary(*args, corpus.write("in.txt", text.encode()))
    assert list(map(len, llmc_files(corpus))) == sizes
    assert spell(all_ids(corpus, "out")) == text
    assert summary["files"] == corpus.names()


def test_an_output_that_is_too_short_can_still_be_finished(corpus):
    args = "--format=llmc", corpus.write("in.txt", b"#$%&*")
    assert "only 6 ids, but --min-file-tokens is 7" in corpus.error("--min-file-tokens=7", *args)
    assert corpus.names() == ["out.partial"]
    assert corpus.summary("--resume", "--min-file-tokens=6", *args)["host_bytes"] == 0
    assert spell(all_ids(corpus, "out")) == "#$%&*"
    assert "raise --file-tokens" in corpus.error("--file-tokens=5", "--min-file-tokens=6", *args)


@pytest.mark.parametrize(
    "data, args, message",
    [
        (b"", ["--shard=0/2"], "has no document"),
        (b"\n\n", ["--shuffle=1"], "has no document"),
        (b"{\n", ["--skip-bad"], "no document but bad ones"),
        (jsonl(["", ""]), ["--format=megatron"], "every document of the input is empty"),
    ],
)
def test_a_run_with_no_ids_fails_and_keeps_the_old_output(corpus, data, args, message):
    corpus.write("out.bin", b"old")
    assert message in corpus.error("--force", *args, corpus.write("in.jsonl", data), "in.jsonl")
    assert corpus.outputs() == {".bin": b"old"}


@pytest.mark.parametrize("form", FORMATS)
def test_a_shard_with_no_ids_has_no_files(corpus, form):
    args = f"--format={form}", "--shard=1/2", "--documents", "--shuffle=1", "in.jsonl"
    corpus.write("in.jsonl", jsonl(["a", "b", "c"]))
    corpus.run(*args)
    old = corpus.outputs()

    corpus.write("in.jsonl", jsonl(["one document, which the first shard takes"]))
    assert "exists" in corpus.error(*args)
    assert "exists" in corpus.error("--resume", *args)
    assert corpus.outputs() == old
    for option in "--overwrite", "--resume", "--threads=1":
        summary = corpus.summary(option, *args)
        assert (summary["documents"], summary["files"], corpus.names()) == (0, [], [])
    assert "no files" in corpus.run(*args)[1]
