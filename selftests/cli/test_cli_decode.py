# SPDX-License-Identifier: MIT
"""bpe decode on training files and on ids as Python prints them."""

import io
import json
import os
import struct
import subprocess

import numpy as np
import pytest
from corpus_kit import BPE, TINY_EOD, jsonl

GPT2, LLAMA3 = os.environ.get("BPE_VOCAB"), os.environ.get("BPE_VOCAB_LLAMA3")
FILES = {"megatron": "out.bin", "npy": "out.npy", "llmc": "out_000000.bin", "raw": "out.bin"}

pytestmark = pytest.mark.skipif(not GPT2 or not LLAMA3, reason="needs both real vocabularies")


def decode(vocab, *args, data=b"", status=0):
    """Returns the text, or the message after a failure."""
    argv = [BPE, "decode", "--vocab", vocab, *args]
    done = subprocess.run(argv, input=data, capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).decode()


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("vocab", "format", "want"),
    [
        (GPT2, "megatron", "RainSnow"),
        (GPT2, "npy", "Rain<|endoftext|>Snow<|endoftext|>"),
        (GPT2, "llmc", "<|endoftext|>Rain<|endoftext|>Snow"),
        (GPT2, "raw", "Rain<|endoftext|>Snow<|endoftext|>"),
        *((LLAMA3, format, None) for format in FILES),
    ],
)
def test_training_files_of_both_widths(corpus, vocab, format, want):
    corpus.run(
        "--vocab", vocab, "--format", format, corpus.write("in.jsonl", jsonl(["Rain", "Snow"]))
    )
    args = [corpus.folder / FILES[format], *(["--format=raw"] if format == "raw" else [])]
    if want:
        assert decode(vocab, *args) == want
    assert decode(vocab, "--skip-special", *args) == "RainSnow"


@pytest.mark.parametrize("format", FILES)
def test_a_long_file_is_read_whole_and_a_damaged_one_is_named(corpus, format):
    text = "".join(f"Line {n}. " for n in range(20000))
    corpus.run("--format", format, corpus.write("in.jsonl", jsonl([text, "", "end"])))
    path, whole = corpus.folder / FILES[format], corpus.read(FILES[format])
    args = [corpus.vocab, "--skip-special", f"--format={format}"]
    assert decode(*args, path) == text + "end"
    if format != "megatron":
        assert decode(*args, data=whole) == text + "end"
        assert "cut short" in decode(*args, data=whole[:-1], status=1)
    if format == "raw":
        assert "--format raw" in decode(corpus.vocab, path, status=1)
        return
    for data, cause in (
        (whole[:-2], "cut short"),
        (whole[:20], "cut short"),
        (whole * 2, "more data"),
    ):
        path.write_bytes(data)
        assert cause in decode(corpus.vocab, path, status=1)


def test_a_megatron_file_and_its_index(corpus):
    corpus.run("--format=megatron", corpus.write("in.jsonl", jsonl(["Raining"])))
    data, index = corpus.folder / "out.bin", corpus.folder / "out.idx"
    whole, size = index.read_bytes(), data.stat().st_size
    assert "the ids are in the .bin" in decode(corpus.vocab, index, status=1)
    for length in 0, 20, len(whole) - 1:
        index.write_bytes(whole[:length])
        assert "out.idx, is cut short" in decode(corpus.vocab, data, status=1)
    index.unlink()
    assert "without its .idx" in decode(corpus.vocab, data, status=1)
    assert decode(corpus.vocab, "--format=raw", data) == "Raining"

    # An index that is left over does not hide what bpe encode has written since.
    index.write_bytes(whole)
    assert size == 14
    for other in struct.pack("<3I", 2, *b"hi"), b"104 105\n":
        data.write_bytes(other)
        assert decode(corpus.vocab, data) == "hi"
    data.write_bytes(b"104 105".ljust(size))
    assert "text or the Megatron format" in decode(corpus.vocab, data, status=1)
    assert decode(corpus.vocab, "--format=text", data) == "hi"


@pytest.mark.parametrize(
    ("args", "data"),
    [
        ([], npy(np.array([[104], [105]]))),
        ([], npy(np.array([104, 105], "i4"), version=(2, 0))),
        ([], npy(np.array([104, 105], "u1"))),
        (["--format=raw32"], struct.pack("<2I", 104, 105)),
        (["--format=raw16"], struct.pack("<2H", 104, 105)),
        ([], b"[[104], [105]]"),
        ([], b"[[104\n 105]]"),
        ([], b"(104, 105)"),
        ([], b"Ids([104, 105])"),
        ([], b"tensor([[104,\n   105]], device='cuda:0', dtype=torch.int32)\n"),
        ([], b"array([104, 105], shape=(2,), dtype=uint16)"),
        ([], b"np.array([104, 105])"),
        ([], b"[np.int64(104), tensor(105)]"),
        ([], "tensor([104, 105])\r\n".encode("utf-16")),
    ],
    ids=range(14),
)
def test_arrays_from_other_programs(tiny_vocab, args, data):
    assert decode(tiny_vocab, *args, data=data) == "hi"


@pytest.mark.parametrize(
    ("args", "data", "cause"),
    [
        ([], npy(np.array([1.0])), "the type '<f8'"),
        ([], npy(np.array([1], ">u2")), "the type '>u2'"),
        ([], npy(np.ones((2, 2), "u2", order="F")), "Fortran order"),
        ([], npy(np.array([1, -100])), "byte 136: a negative number"),
        ([], npy(np.array([2**32 + 1])), "id 4294967297 is not in"),
        (["--format=raw"], npy(np.array([1])), "has a header"),
        (["--format=raw"], struct.pack("<2I", 104, TINY_EOD), "seems to hold 32-bit ids"),
        (["--format=llmc"], b"1 2", "has no llm.c header"),
        (["--format=megatron"], b"a\0", "with a Megatron .idx beside it"),
        ([], b"tensor([1, 2, ..., 3])", ':1:15: "..." stands for ids'),
        ([], b"tensor([1., 2.])", ":1:10: unexpected '.'"),
        ([], b"tensor([1, 2]", "unexpected end of input"),
        ([], b"array([1], [2])", ":1:12: unexpected '['"),
        ([], b"torch.Size([1, 3])", ":1:1: unexpected 't'"),
        ([], b"{'input_ids': [1], 'attention_mask': [1]}", "unexpected '{'"),
        ([], b"[" * 99999, "nested too deeply"),
    ],
    ids=range(16),
)
def test_what_is_not_ids_is_named(tiny_vocab, args, data, cause):
    assert cause in decode(tiny_vocab, *args, data=data, status=1)


def test_a_batch_of_one():
    assert decode(GPT2, data=b"[[15496, 11, 995]]") == "Hello, world"


def test_an_id_in_the_padded_range_gives_no_text(tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(GPT2)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2", "vocab_size": 50304}))
    assert decode(tmp_path, data=b"15496 50300 11 995") == "Hello, world"
    assert "id 50304 is not in" in decode(tmp_path, data=b"50304", status=1)


def test_encode_prints_offsets():
    argv = [BPE, "encode", "--vocab", GPT2, "--offsets"]
    printed = subprocess.check_output(argv, input="Hello, é".encode())
    assert printed == b"15496\t0\t5\n11\t5\t6\n38251\t6\t9\n"
