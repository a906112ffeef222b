# SPDX-License-Identifier: MIT
"""What Tokenizer.corpus() takes and reports."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from . import _native
from ._options import number
from ._vocabulary import optional_id

Format: TypeAlias = Literal["megatron", "llmc", "raw", "npy"]
Input: TypeAlias = Literal["auto", "jsonl", "text", "parquet", "arrow", "csv"]

FORMATS = {
    "megatron": _native.CORPUS_MEGATRON,
    "llmc": _native.CORPUS_LLMC,
    "raw": _native.CORPUS_RAW,
    "npy": _native.CORPUS_NPY,
}
INPUTS = {
    "auto": _native.INPUT_AUTO,
    "jsonl": _native.INPUT_JSONL,
    "text": _native.INPUT_TEXT,
    "parquet": _native.INPUT_PARQUET,
    "arrow": _native.INPUT_ARROW,
    "csv": _native.INPUT_CSV,
}
MAX_SHARDS = 99999
MAX_FILE_TOKENS = 2**31 - 1
UNKNOWN = 2**64 - 1


@dataclass(frozen=True)
class CorpusStatus:
    """How far a run has come: struct bpe_corpus_status, and the files once they are finished."""

    files: tuple[str, ...]
    documents: int
    tokens: int
    skipped: int
    text_bytes: int
    input_done: int
    input_total: int
    input_resumed: int
    device_bytes: int
    host_bytes: int
    link_bytes: int | None
    id_size: int
    eod: int | None
    reason: int
    why: str
    declared_eos: int | None = None
    notes: int = 0


def status(fields: dict[str, Any], files: Iterable[str] = ()) -> CorpusStatus:
    fields["eod"] = optional_id(fields["eod"])
    fields["declared_eos"] = optional_id(fields["declared_eos"])
    fields["why"] = os.fsdecode(fields["why"])
    if fields["link_bytes"] == UNKNOWN:
        fields["link_bytes"] = None
    return CorpusStatus(tuple(files), **fields)


def flags(**chosen: bool) -> int:
    return sum(getattr(_native, f"CORPUS_{name.upper()}") for name in chosen if chosen[name])


def refuse_unused(format: Format, append_eod: bool, **given: bool) -> None:
    """Reject options that the format does not use. libbpe would ignore them and hide a mistake."""
    for name in "file_tokens", "min_file_tokens":
        if given[name] and format != "llmc":
            raise ValueError(f"{name} is for format='llmc'")
    if append_eod and format == "llmc":
        raise ValueError("llmc takes no append_eod: end-of-text goes before each document")
    if given["eod"] and given["eos_as_eod"]:
        raise ValueError("eod and eos_as_eod=True do not go together")
    for name in "eod", "eos_as_eod":
        if given[name] and format == "megatron" and not append_eod:
            raise ValueError(f"with format='megatron', {name} needs append_eod=True")


def file_tokens(name: str, tokens: int | None) -> int:
    return 0 if tokens is None else number(name, tokens, 1, MAX_FILE_TOKENS)


def seed(shuffle: int | None) -> int:
    # False would otherwise be the seed 0, and shuffle.
    if isinstance(shuffle, bool):
        raise TypeError(f"shuffle is a seed, such as 42, or None; not {shuffle}")
    return 0 if shuffle is None else number("shuffle", shuffle, 0, 2**64 - 1)


def max_uncut(size: int | None) -> int:
    return 0 if size is None else number("max_uncut", size, 2**20, 2**63)


def shard(part: tuple[int, int] | None) -> tuple[int, int]:
    if part is None:
        return 0, 0
    index, total = part
    total = number("the number of shards", total, 1, MAX_SHARDS)
    return number("the shard", index, 0, total - 1), total
