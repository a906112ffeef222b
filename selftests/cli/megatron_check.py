# SPDX-License-Identifier: MIT
"""Megatron's own reader and writer beside ours.  Only `make check-readers` runs this."""

from typing import Any

import numpy as np
import pytest
from corpus_kit import Corpus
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
