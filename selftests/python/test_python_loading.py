# SPDX-License-Identifier: MIT
"""Loading from bytes, from a folder and from Hugging Face's cache."""

import json
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import libbpe
import pytest
from huggingface_hub.utils import filter_repo_objects
from libbpe import Tokenizer, _hub

from deps import vocab_files

COMMIT = "0123456789" * 4


@pytest.fixture
def cache_dir(gpt2, tmp_path):
    """A cache that holds the revision v1 of org/model, as huggingface_hub lays it out."""
    model = tmp_path / "models--org--model"
    (model / "refs").mkdir(parents=True)
    (model / "refs/v1").write_text(COMMIT)
    folder = model / "snapshots" / COMMIT / "text"
    folder.mkdir(parents=True)
    (folder / "tokenizer.json").symlink_to(gpt2.vocab_path)
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|endoftext|>"}))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [50256, 198]}))
    return tmp_path


def test_from_bytes_keeps_its_own_copy(gpt2):
    data = bytearray(Path(gpt2.vocab_path).read_bytes())
    tokenizer = Tokenizer.from_bytes(data, backend="host")
    data.clear()
    copy = pickle.loads(pickle.dumps(tokenizer))
    assert (copy.fingerprint, copy.vocab_path, copy.backend) == (gpt2.fingerprint, None, "host")
    assert copy.encode("Hello world") == [15496, 995]
    assert copy._context is tokenizer._context
    assert len(repr(copy)) < 80


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_from_bytes_in_another_process(method):
    tokenizer = Tokenizer.from_bytes(vocab_files.gguf(vocab_files.byte_level_keys()))
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(tokenizer.encode, "xyz").result() == list(b"xyz")


def test_from_bytes_refuses(gpt2):
    for data in b"", b"{", gpt2.vocab_path.encode():
        with pytest.raises(ValueError):
            Tokenizer.from_bytes(data)
    for data in gpt2.vocab_path, 5:
        with pytest.raises(TypeError):
            Tokenizer.from_bytes(data)


def test_from_pretrained_and_the_stop_ids(gpt2, cache_dir):
    options = {"cache_dir": cache_dir, "local_files_only": True, "revision": "v1"}
    tokenizer = Tokenizer.from_pretrained("org/model", subfolder="text", **options)
    assert tokenizer.encode("Hello world") == [15496, 995]
    assert (tokenizer.declared_eos_id, tokenizer.eos_id) == (50256, None)
    assert sorted(tokenizer.stop_ids) == [198, 50256]
    assert (gpt2.declared_eos_id, gpt2.stop_ids) == (None, ())
    with pytest.raises(FileNotFoundError, match="org/model/image has no tokenizer files"):
        Tokenizer.from_pretrained("org/model", subfolder="image", **options)
    with pytest.raises(FileNotFoundError):
        Tokenizer.from_pretrained(cache_dir / "missing")


def test_no_weights_are_downloaded():
    wanted = ["config.json", "merges.txt", "qwen.tiktoken", "tokenizer.json", "tokenizer.model"]
    others = ["model.safetensors", "pytorch_model.bin", "q4.gguf", "onnx/tokenizer.json"]
    found = filter_repo_objects(wanted + others, allow_patterns=_hub.patterns(None))
    assert list(found) == wanted


def test_only_a_download_needs_huggingface_hub(gpt2):
    """With -S, Python finds no installed package."""
    code = "import libbpe, sys; print(libbpe.Tokenizer.from_pretrained(sys.argv[1]).vocab_size)"
    env = os.environ | {"PYTHONPATH": str(Path(libbpe.__file__).parents[1])}

    def run(name):
        argv = [sys.executable, "-S", "-c", code, name]
        return subprocess.run(argv, env=env, capture_output=True, text=True, check=False)

    assert run(os.path.dirname(gpt2.vocab_path)).stdout == "50257\n"
    assert "pip install huggingface_hub" in run("org/model").stderr
