# SPDX-License-Identifier: MIT
"""The files of bpe corpus hold Hugging Face's ids, where their readers look for them."""

import struct
from itertools import accumulate

import numpy as np
import pytest
from corpus_kit import TINY_EOD


def test_raw_and_npy(corpus, model):
    dtype = np.dtype("<u4" if model.wide else "<u2")
    expected = [token for ids in model.ids for token in [*ids, model.eod]]
    summary = corpus.summary(*model.args)
    assert np.fromfile(corpus.folder / "out.bin", dtype).tolist() == expected
    assert (summary["id_type"], summary["eod"]) == (dtype.name, model.eod)
    assert (summary["documents"], summary["tokens"]) == (len(model.ids), len(expected))

    corpus.run("--format=npy", *model.args)
    array = np.load(corpus.folder / "out.npy", mmap_mode="r")
    assert (array.dtype, array.tolist()) == (dtype, expected)


def test_llmc(corpus, model):
    files = corpus.summary("--format=llmc", "--file-tokens=3000", *model.args)["files"]
    assert files == corpus.names() == [f"out_{i:06}.bin" for i in range(len(files))]
    magic, dtype = ([20240801, 7], "<u4") if model.wide else ([20240520, 1], "<u2")
    found = []
    for name in files:
        ids = np.frombuffer(corpus.read(name), dtype, offset=1024).tolist()
        header = np.frombuffer(corpus.read(name), "<i4", 256).tolist()
        assert header == [*magic, len(ids), *[0] * 253]
        assert len(ids) == 3000 or (name == files[-1] and 0 < len(ids) < 3000)
        found += ids
    delimiter = [] if model.wide else [model.eod]  # Llama 3's is its BOS alone.
    assert found == [token for ids in model.ids for token in [*delimiter, *ids]]


def test_megatron(corpus, model):
    """With one vocabulary each, this covers --no-bos and --append-eod."""
    if model.wide:
        assert {ids[0] for ids in model.ids} == {128000}
        option, code, dtype, documents = "--no-bos", 4, "<i4", [ids[1:] for ids in model.ids]
    else:
        option, code, dtype = "--append-eod", 8, "<u2"
        documents = [[*ids, model.eod] for ids in model.ids]
    summary = corpus.summary("--format=megatron", option, *model.args)
    assert sorted(summary["files"]) == corpus.names() == ["out.bin", "out.idx"]
    assert summary["id_type"] == np.dtype(dtype).name
    assert summary["eod"] == (None if model.wide else model.eod)

    assert corpus.read("out.bin") == np.concatenate(documents).astype(dtype).tobytes()
    nr, lengths = len(documents), list(map(len, documents))
    offsets = accumulate((n * np.dtype(dtype).itemsize for n in lengths[:-1]), initial=0)
    fields = [b"MMIDIDX", 1, code, nr, nr + 1, *lengths, *offsets, *range(nr + 1)]
    assert corpus.read("out.idx") == struct.pack(f"<9sQBQQ{nr}i{nr}q{nr + 1}q", *fields)


@pytest.mark.parametrize("args, eod", [([], TINY_EOD), (["--eod=<s>"], 260), (["--eod=10"], 10)])
def test_eod(corpus, args, eod):
    corpus.run(*args, data=b'{"text": "x"}')
    assert corpus.read("out.bin") == struct.pack("<2H", ord("x"), eod)


@pytest.mark.parametrize("eod", ["<nothing>", "264"])
def test_unknown_eod(corpus, eod):
    assert eod in corpus.error("--eod", eod, data=b'{"text": "x"}')
    assert not corpus.names()
