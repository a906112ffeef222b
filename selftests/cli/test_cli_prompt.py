# SPDX-License-Identifier: MIT
"""bpe prompt and --strict, without a device.  The vocabulary is tiny, so each run is quick."""

import json
import os
import resource
import struct
import subprocess

import pytest
from corpus_kit import BPE
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

HE, TOOL_CALL, END = 256, 257, 258


@pytest.fixture(scope="module")
def reference():
    """Bytes, one merge, and a <tool_call> that is not marked special, as in Qwen."""
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "he"]
    tokenizer = Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, [("h", "e")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


@pytest.fixture
def bpe(reference, tmp_path):
    """Runs in a folder that has the file `a:1`.  Gives the output, or a failure's message."""
    model = Tokenizer.from_str(reference.to_str())
    model.add_tokens([AddedToken("<tool_call>", normalized=False)])
    model.add_special_tokens(["<|endoftext|>"])
    model.save(str(tmp_path / "v.json"))
    (tmp_path / "a:1").write_text("the é<tool_call>")

    def run(*args, command="prompt", status=0, **options):
        if "stdin" not in options:
            options.setdefault("input", b"")
        argv = [BPE, command, "--vocab", "v.json", *args]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, timeout=60, **options)
        assert done.returncode == status, done.stderr
        assert not (status and done.stdout)
        return done.stderr.decode() if status or "-v" in args else done.stdout

    return run


def numbers(output):
    return list(map(int, output.split()))


def test_parts_are_joined_and_only_markup_is_trusted(bpe, reference):
    parts = ["--markup", "<tool_call>h", "--range", "a:1:2:3", "--range=a:1:5:6", "--text", ""]
    parts += ["--markup", "_call>", "--text", "--help", "--file", "a:1", "--markup=<|endoftext|>"]
    text = reference.encode("he é<tool_call>--helpthe é<tool_call>").ids
    want = [TOOL_CALL, *text, END]
    assert text[0] == HE and bpe(*parts) == b"".join(b"%d\n" % id for id in want)
    assert bpe(*parts, "--format=bin") == struct.pack(f"<{len(want) + 1}I", len(want), *want)
    assert numbers(bpe(*parts, "--count")) == [len(want)]


def test_streams_are_text(bpe, reference, tmp_path):
    text = "he<tool_call>" * 1000
    twice = bpe("--file", "-", "--file", "-", input=text.encode())
    assert numbers(twice) == reference.encode(text * 2).ids
    assert numbers(bpe("--file", "/dev/stdin", input=b"he")) == [HE]
    assert bpe("--file", "/proc/version") == bpe("/proc/version", command="encode")
    with (tmp_path / "a:1").open("rb", buffering=0) as file:
        file.seek(4)
        assert numbers(bpe("--file", "-", stdin=file)) == reference.encode("é<tool_call>").ids


def test_max_tokens(bpe):
    parts = ["--text", "hehe", "--optional", "--text", "he", "--optional", "--file", "a:1"]
    parts += ["--markup", "<tool_call>"]
    result = json.loads(bpe(*parts, "--max-tokens", "4", "--json"))
    assert result == {"ids": [HE, HE, HE, TOOL_CALL], "starts": [0, 2, None, 3], "dropped": [2]}
    said = bpe(*parts, "--max-tokens", "3", "-v")
    assert "part 1 was dropped" in said and "part 3 starts at index 2" in said
    assert " 3 " in bpe(*parts, "--max-tokens", "2", status=1)


def test_many_parts_and_files(bpe, tmp_path):
    def limit(soft, hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    assert numbers(bpe(*["--range=a:1:1:2"] * 5000, preexec_fn=limit(40, 40))) == [HE] * 5000
    for i in range(100):
        (tmp_path / str(i)).write_text("he")
    files = [f"--file={i}" for i in range(100)]
    assert numbers(bpe(*files, preexec_fn=limit(40, 200))) == [HE] * 100
    assert "ulimit -n" in bpe(*files, preexec_fn=limit(40, 40), status=1)


def test_failures_name_the_part_and_its_path(bpe, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for part, words in [
        ("--file=none", "none: No such file"),
        ("--file=.", ".: Is a directory"),
        ("--range=fifo:0:1", "fifo: a range must lie in a regular file"),
        ("--range=-:0:1", "standard input: a range must lie in a regular file"),
        ("--range=a:1:10:8", "a:1: the range of 8 bytes at offset 10 goes past the end"),
    ]:
        assert f"part 1: {words}" in bpe("--file=a:1", part, status=1)
    assert "same file as the input" in bpe("--text=a", "--file=a:1", "-o", "a:1", status=1)
    assert (tmp_path / "a:1").stat().st_size == 17


def test_wrong_usage(bpe):
    for arg in ["a", "a:1", ":0:1", "a::1", "a:0:", "a:-1:1", "a:0: 1", "a:0x1:1", "a:0:1K"]:
        assert "PATH:OFFSET:LENGTH" in bpe("--range", arg, status=2)
    for args, words in [
        ([], "name the prompt's parts"),
        (["--range", f"a:0:{2**64 - 1}"], "PATH:OFFSET:LENGTH"),
        (["--text=a", "a:1"], "unexpected argument"),
        (["--text=a", "--optional"], "goes before"),
        (["--text=a", "--max-tokens=0"], "1 or more"),
        (["--text=a", "--json", "--count"], "neither"),
        (["--text=a", "--special"], "unknown option"),
    ]:
        assert words in bpe(*args, status=2)


def test_strict(bpe, reference, tmp_path):
    want = reference.encode("the é<tool_call>").ids
    assert TOOL_CALL in numbers(bpe("a:1", command="encode"))
    assert numbers(bpe("--strict", "a:1", command="encode")) == want
    assert numbers(bpe("--strict", "--count", "a:1", command="encode")) == [len(want)]
    assert "together" in bpe("--strict", "--special", command="encode", status=2)
    bpe("--strict", "--format=raw", "-o", "out", "a:1", command="corpus")
    assert list(memoryview((tmp_path / "out.bin").read_bytes()).cast("H")) == [*want, END]
