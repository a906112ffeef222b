# SPDX-License-Identifier: MIT
"""Megatron's own reader and writer beside ours.  Only `make check-readers` runs this."""

from typing import Any

import numpy as np
import pytest
from corpus_kit import TINY_EOD, Corpus, jsonl
from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder


@pytest.mark.parametrize("mmap", [True, False])
def test_megatron_finds_the_ids(corpus: Corpus, model: Any, mmap: bool) -> None:
    corpus.run("--format=megatron", "--append-eod", *model.args)
    dataset = IndexedDataset(str(corpus.folder / "out"), mmap=mmap)
    assert dataset[0].dtype == (np.int32 if model.wide else np.uint16)
    found = [dataset[i].tolist() for i in range(len(dataset))]
    assert found == [[*ids, model.eod] for ids in model.ids]
    assert dataset.document_indices.tolist() == list(range(len(model.ids) + 1))


def test_megatron_writes_the_same_bytes(corpus: Corpus, model: Any) -> None:
    corpus.run("--format=megatron", *model.args)
    dtype = np.int32 if model.wide else np.uint16
    builder = IndexedDatasetBuilder(str(corpus.folder / "theirs.bin"), dtype)
    for ids in model.ids:
        builder.add_document(ids, [len(ids)])
    builder.finalize(str(corpus.folder / "theirs.idx"))
    assert corpus.outputs() == corpus.outputs("theirs")


def test_megatron_agrees_on_lists_and_empty_texts(corpus: Corpus) -> None:
    values = ["", "x", ["yz", "", "w", ""], [], [""], "v", ""]
    eod = TINY_EOD
    documents = [[], [[120, eod]], [[121, 122], [119, eod]], [], [], [[118, eod]], []]
    corpus.run("--format=megatron", "--append-eod", data=jsonl(values))
    builder = IndexedDatasetBuilder(str(corpus.folder / "theirs.bin"), np.uint16)
    for sequences in documents:
        builder.add_document([id for ids in sequences for id in ids], list(map(len, sequences)))
    builder.finalize(str(corpus.folder / "theirs.idx"))
    assert corpus.outputs() == corpus.outputs("theirs")

    dataset = IndexedDataset(str(corpus.folder / "out"))
    assert [dataset[i].tolist() for i in range(len(dataset))] == sum(documents, [])
    assert dataset.document_indices.tolist() == [0, 0, 1, 3, 3, 3, 4, 4]
