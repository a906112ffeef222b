# SPDX-License-Identifier: MIT
"""Writes GGUFs and tiktoken rank files, for the readers' tests and the fuzzer's seeds."""

import base64
import itertools
import struct
from collections.abc import Iterable, Mapping
from typing import Any

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_STAND_INS = map(chr, itertools.count(0x100))
SPELLING = [chr(byte) if byte in _PRINTABLE else next(_STAND_INS) for byte in range(256)]

_SCALARS: dict[type, tuple[int, str]] = {bool: (7, "?"), int: (5, "<i"), float: (6, "<f")}


def _typed(value: Any, in_list: bool = False) -> tuple[int, bytes]:
    """Return the GGUF type and bytes.  As in llama.cpp, an integer is signed only in a list."""
    if type(value) is int and not in_list:
        return 4, struct.pack("<I", value)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        items = [_typed(item, True) for item in value]
        head = struct.pack("<IQ", items[0][0] if items else 8, len(items))
        return 9, head + b"".join(data for _, data in items)
    kind, layout = _SCALARS[type(value)]
    return kind, struct.pack(layout, value)


def gguf(keys: Mapping[str, Any], version: int = 3) -> bytes:
    """A key without a dot gets the prefix tokenizer.ggml.  Keys set to None are left out."""
    pairs = []
    for key, value in keys.items():
        if value is not None:
            kind, data = _typed(value)
            name = key if "." in key else f"tokenizer.ggml.{key}"
            pairs.append(_typed(name)[1] + struct.pack("<I", kind) + data)
    return struct.pack("<4sIQQ", b"GGUF", version, 0, len(pairs)) + b"".join(pairs)


def byte_level_keys() -> dict[str, Any]:
    """A byte's id is its value.  No merge makes "cab"."""
    return {
        "model": "gpt2",
        "pre": "gpt-2",
        "tokens": [*SPELLING, "ab", "bc", "cab", "12", "<s>", "</s>", "  ", "[PAD]"],
        "token_type": [*[NORMAL] * 260, CONTROL, CONTROL, USER_DEFINED, UNUSED],
        "merges": ["b c", "a b", "1 2"],
        "bos_token_id": 260,
        "eos_token_id": 261,
    }


def scored_keys(scores: Mapping[str, float]) -> dict[str, Any]:
    """Byte b has id b + 3, and the words follow from 259."""
    return {
        "model": "llama",
        "tokens": ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *scores],
        "token_type": [UNKNOWN, CONTROL, CONTROL, *[BYTE] * 256, *[NORMAL] * len(scores)],
        "scores": [*[0.0] * 259, *map(float, scores.values())],
    }


def rank_file(tokens: Iterable[bytes]) -> bytes:
    return b"".join(b"%s %d\n" % (base64.b64encode(token), id) for id, token in enumerate(tokens))
