# SPDX-License-Identifier: MIT
"""What the tests of bpe corpus share."""

import os
from types import SimpleNamespace

import pytest
from corpus_kit import TINY, Corpus, jsonl, texts
from tokenizers import Tokenizer

from deps import vocab_files

AWKWARD = ["a<|endoftext|>b<|begin_of_text|><|end_of_text|>", '\0"\\\r\n\t', "\U0001f600\u2028 "]


@pytest.fixture(scope="session")
def tiny_vocab(tmp_path_factory):
    path = tmp_path_factory.mktemp("vocab") / "tiny.gguf"
    path.write_bytes(vocab_files.gguf(TINY))
    return path


@pytest.fixture
def corpus(tmp_path, tiny_vocab):
    return Corpus(tmp_path, tiny_vocab)


@pytest.fixture(scope="session", params=["gpt2", "llama3"])
def model(request, tmp_path_factory):
    """A real vocabulary, an input, and Hugging Face's ids for each of its documents."""
    variable, eod, wide = {
        "gpt2": ("BPE_VOCAB", 50256, False),
        "llama3": ("BPE_VOCAB_LLAMA3", 128001, True),
    }[request.param]
    if not (vocab := os.environ.get(variable)):
        pytest.skip(f"{variable} is not set")
    reference = Tokenizer.from_file(vocab)
    reference.encode_special_tokens = True
    documents = [*texts(40), *AWKWARD]
    path = tmp_path_factory.mktemp("input") / "in.jsonl"
    path.write_bytes(jsonl(documents))
    ids = [encoding.ids for encoding in reference.encode_batch(documents)]
    return SimpleNamespace(args=("--vocab", vocab, path), ids=ids, eod=eod, wide=wide)
