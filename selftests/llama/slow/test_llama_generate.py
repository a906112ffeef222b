# SPDX-License-Identifier: MIT
"""The llama.cpp example, with the real libllama and a real model."""

import os
import subprocess
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from conformance import texts
from deps import cache, llama

EXAMPLE = Path(os.environ["BPE_BUILD"]) / "examples/llama_generate"
SAMPLE = cache.CHECKOUT / "selftests/data/sample.txt"
MODEL = llama.model()
VOCAB = llama.folder() / "tokenizer.json"


def run(*args, **options):
    return subprocess.run([EXAMPLE, *args], capture_output=True, encoding="utf-8", **options)


def assert_same_ids(done, text):
    reference = Tokenizer.from_file(str(VOCAB))
    assert done.returncode == 0, done.stderr
    assert f" {len(reference.encode(text).ids)} ids from the host, the same as" in done.stderr


def test_it_answers_and_stops_at_the_end_of_its_turn():
    prompt = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    done = run("-n", "40", MODEL, prompt)
    assert_same_ids(done, prompt)
    assert done.stdout.startswith("The capital of France is Paris.")
    assert "<|im_end|>" not in done.stdout


def test_characters_of_several_tokens_come_out_whole():
    done = run("-n", "12", MODEL, "語🦙 " * 8 + "語🦙")
    assert done.stdout.startswith(" 語🦙"), done.stderr


def test_a_file_gives_equal_ids():
    assert_same_ids(run("-n", "0", "-f", SAMPLE, MODEL), SAMPLE.read_bytes().decode())


def test_a_long_text_from_a_pipe_gives_equal_ids():
    text = texts.corpus("English")[:300_000]
    assert_same_ids(run("-n", "0", "-f", "/dev/stdin", MODEL, input=text), text)


def test_a_difference_is_a_failure():
    """llama.cpp replaces a byte that is not UTF-8."""
    done = run(MODEL, b"caf\xe9 au lait")
    assert (done.returncode, done.stdout) == (1, "")
    assert "from llama_tokenize()" in done.stderr


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ([MODEL], 2, "usage"),
        (["-n", "-1", MODEL, "a"], 2, "usage"),
        ([MODEL, ""], 1, "the prompt is empty"),
        (["-n", "9000", MODEL, "a"], 1, "the model only 8192"),
        (["-f", "/nonexistent", MODEL], 1, "No such file"),
        ([VOCAB, "a"], 1, "llama.cpp cannot load"),
    ],
)
def test_bad_input_is_explained(args, status, message):
    done = run(*args)
    assert done.returncode == status
    assert message in done.stderr
