# SPDX-License-Identifier: MIT
"""Read a GGUF's metadata and tokens, without reading its weights."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

MAGIC = b"GGUF"
STRING, ARRAY = 8, 9
SCALARS = dict(zip([*range(8), 10, 11, 12], "BbHhIif?Qqd", strict=True))
MAX_STRING = 1 << 26
ADDED_TYPES = (2, 3, 4)


def _scalar(file: BinaryIO, code: str) -> Any:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]


def _value(file: BinaryIO, kind: int) -> Any:
    if kind == STRING:
        return file.read(min(_scalar(file, "Q"), MAX_STRING))
    if kind == ARRAY:
        kind = _scalar(file, "I")
        return [_value(file, kind) for _ in range(_scalar(file, "Q"))]
    return _scalar(file, SCALARS[kind])


def _metadata(file: BinaryIO) -> Iterator[tuple[bytes, Any]]:
    """Yield the keys and values.  Stop silently at damage, so that bpe itself reports it."""
    with suppress(struct.error, KeyError, RecursionError):
        _magic, _version, _nr_tensors, nr_keys = struct.unpack("<4sIQQ", file.read(24))
        for _ in range(nr_keys):
            yield _value(file, STRING), _value(file, _scalar(file, "I"))


def is_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def tokens(path: Path) -> list[bytes]:
    with path.open("rb") as file:
        return list(dict(_metadata(file)).get(b"tokenizer.ggml.tokens", []))


def added_tokens(path: Path) -> dict[bytes, int]:
    """The ids of the unknown, control and user-defined tokens."""
    with path.open("rb") as file:
        found = dict(_metadata(file))
    pairs = zip(found[b"tokenizer.ggml.tokens"], found[b"tokenizer.ggml.token_type"], strict=True)
    return {token: number for number, (token, kind) in enumerate(pairs) if kind in ADDED_TYPES}


def copy_metadata(source: Path, copy: Path) -> None:
    """The copy is as long as the source, with a hole for the weights."""
    with source.open("rb") as file:
        list(_metadata(file))
        copy.write_bytes(os.pread(file.fileno(), file.tell(), 0))
    os.truncate(copy, source.stat().st_size)
