# SPDX-License-Identifier: MIT
"""A run of bpe corpus from the outside: usage, output, interruptions, resuming and shards."""

import json
import os
import pty
import re
import resource
import signal
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

import pytest
from corpus_kit import BPE, TINY_EOD, Corpus, jsonl, texts

X = b'{"text": "x"}\n'


@pytest.fixture(scope="module")
def long_run(tmp_path_factory, tiny_vocab):
    """The arguments of a run that lasts long enough to interrupt, and what it writes."""
    corpus = Corpus(tmp_path_factory.mktemp("long"), tiny_vocab)
    corpus.write("in.jsonl", jsonl(texts(500)) * 25)
    args = ("--format=megatron", corpus.folder / "in.jsonl")
    corpus.run(*args)
    return args, corpus.outputs()


def has_written(corpus):
    with suppress(FileNotFoundError):
        return any(path.stat().st_size > 100_000 for path in corpus.folder.glob("out.partial/*"))


@contextmanager
def paused(corpus, process):
    """Stop a run that has begun writing, until its next report of progress is due."""
    while not has_written(corpus):
        assert process.poll() is None
        time.sleep(0.001)
    process.send_signal(signal.SIGSTOP)
    time.sleep(0.2)
    yield
    process.send_signal(signal.SIGCONT)


def restore_sigint():
    """A shell ignores SIGINT in its background jobs, and the tests may run as one."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize(
    "args, message",
    [
        ("--format=csv in", "megatron, llmc, raw or npy"),
        ("--input=warc in", "parquet, arrow, csv, jsonl or text"),
        ("--separator=x --input=csv in", "--separator"),
        ("--special --strict in", "do not go together"),
        ("--eod=1 --eos-as-eod in", "do not go together"),
        ("--format=megatron --eos-as-eod in", "--eos-as-eod needs --append-eod"),
        ("--min-file-tokens=5 in", "llmc"),
        ("--format=llmc --min-file-tokens=0 in", "--min-file-tokens takes a number"),
        ("--shuffle in", "takes a seed"),
        ("--shuffle=-1 in", "takes a seed"),
        ("--backend=gpu in", "auto, device or host"),
        ("--shard=8/8 in", "count from 0, so the last is 7/8"),
        ("--shard=1 in", "K/N"),
        ("--shard=0/0 in", "K/N"),
        ("--shard=-1/2 in", "K/N"),
        ("-j0 in", "threads"),
        (r"--separator=\q in", r"'\q'"),
        (r"--separator=\x4 in", r"'\x4'"),
        ("--separator=\\ in", "'\\'"),
        ("--separator= in", "1 to 128"),
        (f"--separator={'x' * 129} in", "1 to 128"),
        ("--separator=x --field=y in", "--field"),
        ("--separator=x --input=jsonl in", "--separator"),
        ("--file-tokens=5 in", "llmc"),
        ("--format=llmc --file-tokens=1e8 in", "number"),
        ("--format=llmc --append-eod in", "before"),
        ("--format=megatron --eod=1 in", "--append-eod"),
        ("-o out/ in", "out/train"),
        ("-o - in", "standard output"),
        ("", "name the files"),
    ],
)
def test_wrong_usage(corpus, args, message):
    out, err = corpus.run(*args.split(), stdin=subprocess.DEVNULL, status=2)
    assert message in err and "bpe corpus --help" in err
    assert not out and not corpus.names("*")


@pytest.mark.parametrize("missing", ["--vocab", "--format", "-o"])
def test_required_options(missing):
    given = [f"{option}=raw" for option in ["--vocab", "--format", "-o"] if option != missing]
    done = subprocess.run([BPE, "corpus", *given, "in"], capture_output=True, text=True)
    assert done.returncode == 2 and missing in done.stderr


def test_summary(corpus):
    out, err = corpus.run(data=X * 1000)
    assert not out and "\r" not in err
    for line in ["output +out.bin", "documents +1,000", "tokens +2,000 as uint16", "end +host: ."]:
        assert re.search(line, err)
    assert corpus.run("--force", "--quiet", data=X) == ("", "")


def test_hints_help_when_followed(corpus):
    wide = "Some text".encode("utf-16")
    good, bad = corpus.write("a.jsonl", X), corpus.write("b.txt", wide)
    assert "--skip-bad" in corpus.error(bad, good)
    assert "--skip-bad" not in corpus.error(bad) + corpus.error(data=wide)
    assert "--field" in corpus.error(data=b'{"body": "x"}')
    assert "--field" not in corpus.error(data=X + b'{"body": "x"}')


def test_json_with_odd_names(corpus):
    prefix = os.fsdecode(b'o"\\\n\x01\xc3\xa9\xf0\x9f\x98\x80\xff\xed\xa0\x80\xc0\x80\xe2\x82')
    summary = corpus.summary("-o", prefix, corpus.write("in.jsonl", X * 2))
    assert summary.pop("why") and summary.pop("seconds") >= 0
    assert isinstance(summary.pop("link_bytes"), int | None)
    assert summary == {
        "documents": 2,
        "tokens": 4,
        "skipped": 0,
        "notes": 0,
        "text_bytes": 2 * len(X),
        "device_bytes": 0,
        "host_bytes": 2 * len(X),
        "backend": "host",
        "files": [f"{prefix}.bin"],
        "id_type": "uint16",
        "eod": TINY_EOD,
        "declared_eos": TINY_EOD,
        "error": None,
    }
    assert prefix in corpus.summary(prefix, status=1)["error"]


def test_the_device_is_not_replaced_by_the_host(corpus):
    assert corpus.error("--backend=device", corpus.write("in.jsonl", X))
    assert not corpus.names()


def test_no_overwrite(corpus):
    corpus.write("out.idx", b"precious")
    assert "--overwrite" in corpus.error("--format=megatron", data=X)
    assert corpus.outputs() == {".idx": b"precious"}
    corpus.error("--format=megatron", "--force", data=X + b"{")
    assert corpus.read("out.idx") == b"precious"
    corpus.run("--format=megatron", "--overwrite", data=X)
    assert corpus.names() == ["out.bin", "out.idx"]
    assert corpus.read("out.idx").startswith(b"MMIDIDX")


def test_the_input_is_never_replaced(corpus):
    corpus.error("--force", corpus.write("out.bin", X))
    assert corpus.outputs() == {".bin": X}


@pytest.mark.parametrize("sig", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_resume_after_a_signal(corpus, long_run, sig):
    args, expected = long_run
    process = corpus.start("-j1", "--json", *args, preexec_fn=restore_sigint)
    with paused(corpus, process):
        process.send_signal(sig)
    out, err = process.communicate()
    assert corpus.names() == ["out.partial"]
    if sig != signal.SIGKILL:
        assert process.returncode == 1 and b"--resume" in err
        assert json.loads(out)["error"] == "interrupted"
        assert "--resume" in corpus.error(*args)
        assert "other inputs" in corpus.error("--resume", "--append-eod", *args)
    summary = corpus.summary("--resume", *args)
    assert corpus.outputs() == expected
    assert sig == signal.SIGKILL or summary["host_bytes"] < summary["text_bytes"]


def test_an_interrupted_pipeline_publishes_nothing(corpus):
    """The writer dies of the same signal, which looks like the end of the input."""
    process = corpus.start("-", preexec_fn=restore_sigint)
    # More than a pipe holds, so the command is reading by the time this returns.
    process.stdin.write((X + b"\n") * 20000)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 1
    assert not corpus.names("out.bin")


def test_resume_after_a_full_disk(corpus, long_run):
    args, expected = long_run
    limit = [len(expected[".bin"]) // 3] * 2
    message = corpus.error(
        *args, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert "File too large" in message and "--resume" in message
    assert not corpus.names("out.[bi]*")
    corpus.run("--resume", *args)
    assert corpus.outputs() == expected


def test_a_second_signal_kills(corpus):
    """Both are pending when the process continues, so it cannot stop between them."""
    with corpus.start(preexec_fn=restore_sigint) as process:
        process.stdin.write(X * 10_000)
        process.stdin.flush()
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        for sig in signal.SIGINT, signal.SIGTERM, signal.SIGCONT:
            process.send_signal(sig)
        assert -process.wait(60) in (signal.SIGINT, signal.SIGTERM)


@pytest.mark.parametrize("nr", [1, 3, 8])
def test_shards_join_to_one_run(corpus, nr):
    corpus.write("in/a.jsonl", jsonl(texts(200)))
    corpus.write("in/b.txt", "".join(texts(100)).encode())
    corpus.write("in/c.jsonl", jsonl(texts(50, seed=2)))
    corpus.run("-o", "whole", "in")
    for shard in range(nr):
        corpus.run(f"--shard={shard}/{nr}", "in")
    assert corpus.names() == [f"out-{shard:05}-of-{nr:05}.bin" for shard in range(nr)]
    assert b"".join(corpus.outputs().values()) == corpus.read("whole.bin")


def on_terminal(corpus, columns, *args, feed=None):
    """Each state of the bar, and what is printed after it."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    shown = b""
    with corpus.start(*args, stderr=theirs) as process, open(ours, "rb", 0) as terminal:
        os.close(theirs)
        if feed:
            process.stdin.write(feed)
            process.stdin.flush()
            shown = terminal.read(4096)
        else:
            with paused(corpus, process):
                pass
        process.stdin.close()
        with suppress(OSError):
            while data := terminal.read(4096):
                shown += data
    assert process.returncode == 0, shown
    *bars, rest = shown.decode().replace("\r\n", "\n").split("\r")
    assert all(len(bar) < columns for bar in bars)
    return bars, rest


@pytest.mark.parametrize("columns, gauge", [(100, r".*\[[#-]+\]"), (34, "")])
def test_progress_bar(corpus, long_run, columns, gauge):
    bars, rest = on_terminal(corpus, columns, "-j1", *long_run[0])
    assert any(re.search(rf"\d+%  [\d.]+ .?B/s  .* left{gauge}", bar) for bar in bars), bars
    assert bars[-1].isspace() and rest.startswith("output")


def test_progress_without_a_total(corpus):
    bars, _ = on_terminal(corpus, 80, feed=X * 10_000)
    assert any("B/s" in bar for bar in bars)
    assert not any("%" in bar or "left" in bar for bar in bars)
