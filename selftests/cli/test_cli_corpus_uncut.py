# SPDX-License-Identifier: MIT
"""Text with no place to cut it: bpe corpus refuses or skips it, and can be stopped in it."""

import gzip
import json
import signal
import subprocess
import time

import pytest
from corpus_kit import SAMPLE, jsonl

MIB = 1 << 20
LIMIT = "--max-uncut=1M"
# Longer than a part, so that ids of the bad document are in the output before it is found bad.
LEAD = SAMPLE * (2 * MIB // len(SAMPLE.encode())) + "\n"
BAD = f"{LEAD}{'a' * 3 * MIB} and more\n{LEAD}"
LEAD_LINES = LEAD.count("\n")
FORMATS = [["--format=megatron"], ["--format=llmc", "--file-tokens=300000"], ["--format=npy"]]


def pack(corpus, name, data, packed):
    if packed:
        return corpus.write(f"{name}.gz", gzip.compress(data, 1))
    return corpus.write(name, data)


def inputs(corpus, kind, packed, documents):
    """The arguments that give these documents, and where the second one is reported."""
    if kind == "jsonl":
        name = pack(corpus, "in.jsonl", jsonl(documents), packed)
        return [name], f"{name}:2:"
    if kind == "separator":
        name = pack(corpus, "in.txt", "<sep>".join(documents).encode(), packed)
        return ["--separator=<sep>", name], f"{name}:{documents[0].count(chr(10)) + 1}:"
    names = [pack(corpus, f"{i}.txt", text.encode(), packed) for i, text in enumerate(documents)]
    return names, f"{names[1]}:{LEAD_LINES + 1}:"


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("kind", ["jsonl", "separator", "files"])
@pytest.mark.parametrize("form", FORMATS, ids=lambda form: form[0])
def test_refused_by_line_and_skipped_whole(corpus, kind, packed, form):
    corpus.run(*form, "-o", "want", *inputs(corpus, kind, packed, [LEAD, SAMPLE])[0])
    args, place = inputs(corpus, kind, packed, [LEAD, BAD, SAMPLE])

    message = corpus.error(LIMIT, *form, *args)
    assert f"{place} the text runs for over 1 MiB with no place to cut it" in message
    assert "--max-uncut" in message and "--skip-bad" in message
    assert corpus.names() in ([], ["out.partial"])

    for way, threads in ("--resume", "-j1"), ("--overwrite", "-j5"):
        out, err = corpus.run(LIMIT, "--skip-bad", "--json", way, threads, *form, *args)
        assert f"skipped {place}" in err
        assert (json.loads(out)["skipped"], json.loads(out)["documents"]) == (1, 2)
        assert corpus.outputs() == corpus.outputs("want")


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("kind", ["jsonl", "separator", "files"])
def test_the_limit_is_exact_and_can_be_raised(corpus, kind, packed):
    def run(letters, *options):
        documents = ["x", f"{LEAD}one {'a' * (letters - 1)} two", "y"]
        args = inputs(corpus, kind, packed, documents)[0]
        return documents, corpus.documents("--skip-bad", *options, *args)

    documents, found = run(MIB, LIMIT)
    assert found == documents
    assert run(MIB + 1, LIMIT)[1] == ["x", "y"]
    documents, found = run(MIB + 1, "--max-uncut=2MiB")
    assert found == documents


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
def test_a_checkpoint_inside_a_skipped_file_moves_back(corpus, packed):
    """The run's first checkpoint lies in the bad file, and the run fails after it."""
    bad = pack(corpus, "bad.txt", BAD.encode(), packed)
    good = corpus.write("good.txt", SAMPLE.encode())
    corpus.run("-o", "want", *FORMATS[1], good)
    args = [LIMIT, *FORMATS[1], "--resume", bad, good, "-"]
    corpus.error(*args)
    corpus.error("--skip-bad", *args, data=gzip.compress(b"a broken pipe" * 99)[:-9])
    assert corpus.summary("--skip-bad", *args)["skipped"] == 1
    assert corpus.outputs() == corpus.outputs("want")


def test_the_default_limit(corpus):
    line = b'{"text": "%s"}\n' % (b"a" * (64 * MIB + 1))
    name = pack(corpus, "in.jsonl", jsonl(["x"]) + line, packed=True)
    assert f"{name}:2: the text runs for over 64 MiB" in corpus.error(name)


def test_an_endless_file_is_refused(corpus):
    with subprocess.Popen(["sh", "-c", "yes a | tr -d '\\n'"], stdout=subprocess.PIPE) as letters:
        assert "standard input:1: the text runs" in corpus.error(LIMIT, stdin=letters.stdout)


def test_a_skipped_pipe_is_read_to_its_end(corpus):
    path = corpus.folder / corpus.write("bad.txt", BAD.encode())
    good = corpus.write("good.txt", b"x")
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as writer:
        assert corpus.summary(LIMIT, "--skip-bad", "-", good, stdin=writer.stdout)["skipped"] == 1
    assert writer.returncode == 0


@pytest.mark.parametrize("value", ["1", "1023K", "1.5G", "64X", "", "99999999999G"])
def test_wrong_limits(corpus, value):
    assert "at least 1M" in corpus.run(f"--max-uncut={value}", "in", status=2)[1]


def test_a_signal_stops_the_search_for_a_cut(corpus):
    """Searching all of this sparse terabyte would take hours."""
    with (corpus.folder / "in.txt").open("wb") as file:
        file.write(b"a" * 8192)
        file.truncate(1 << 40)
    process = corpus.start("--input=text", "--max-uncut=2048G", "in.txt")
    try:
        while not corpus.names("out.partial"):
            time.sleep(0.01)
        time.sleep(0.3)
        process.terminate()
        assert b"interrupted" in process.communicate(timeout=60)[1]
    finally:
        process.send_signal(signal.SIGKILL)
