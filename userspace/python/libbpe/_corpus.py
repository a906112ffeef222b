# SPDX-License-Identifier: MIT
"""What Tokenizer.corpus() takes and reports."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from . import _native
from ._options import PathName, number
from ._vocabulary import optional_id

Format: TypeAlias = Literal["megatron", "llmc", "raw", "npy"]
Input: TypeAlias = Literal["auto", "jsonl", "text"]

FORMATS = {
    "megatron": _native.CORPUS_MEGATRON,
    "llmc": _native.CORPUS_LLMC,
    "raw": _native.CORPUS_RAW,
    "npy": _native.CORPUS_NPY,
}
INPUTS = {"auto": _native.INPUT_AUTO, "jsonl": _native.INPUT_JSONL, "text": _native.INPUT_TEXT}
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


def status(fields: dict[str, Any], files: Iterable[str] = ()) -> CorpusStatus:
    fields["eod"] = optional_id(fields["eod"])
    fields["why"] = os.fsdecode(fields["why"])
    if fields["link_bytes"] == UNKNOWN:
        fields["link_bytes"] = None
    return CorpusStatus(tuple(files), **fields)


def paths(inputs: PathName | Iterable[PathName]) -> tuple[bytes, ...]:
    if isinstance(inputs, str | bytes | os.PathLike):
        return (os.fsencode(inputs),)
    return tuple(map(os.fsencode, inputs))


def flags(append_eod: bool, skip_bad: bool, resume: bool, overwrite: bool) -> int:
    return (
        (_native.CORPUS_APPEND_EOD if append_eod else 0)
        | (_native.CORPUS_SKIP_BAD if skip_bad else 0)
        | (_native.CORPUS_RESUME if resume else 0)
        | (_native.CORPUS_OVERWRITE if overwrite else 0)
    )


def refuse_unused(format: Format, append_eod: bool, has_eod: bool, has_file_tokens: bool) -> None:
    """Reject options that the format does not use. libbpe would ignore them and hide a mistake."""
    if has_file_tokens and format != "llmc":
        raise ValueError("file_tokens is for format='llmc'")
    if append_eod and format == "llmc":
        raise ValueError("llmc takes no append_eod: end-of-text goes before each document")
    if has_eod and format == "megatron" and not append_eod:
        raise ValueError("with format='megatron', eod needs append_eod=True")


def file_tokens(tokens: int | None) -> int:
    return 0 if tokens is None else number("file_tokens", tokens, 1, MAX_FILE_TOKENS)


def max_uncut(size: int | None) -> int:
    return 0 if size is None else number("max_uncut", size, 2**20, 2**63)


def shard(part: tuple[int, int] | None) -> tuple[int, int]:
    if part is None:
        return 0, 0
    index, total = part
    total = number("the number of shards", total, 1, MAX_SHARDS)
    return number("the shard", index, 0, total - 1), total
