# SPDX-License-Identifier: MIT
"""Tells an iterable of paths from one of texts.  Documentation/python.rst gives the rules.

In doubt the strings are paths.  A text that is taken for a path fails as a missing file, but a
mistyped path that is taken for a text would give a corpus of names without any error.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

HINT = "if these strings are texts and not paths, pass libbpe.Texts(...)"

HEAD_ITEMS = 1000
_HEAD_CHARACTERS = 1 << 20
# Texts may have one string that looks like a path, such as a URL, for each so many that do not.
_PROSE_FOR_A_PATH = 10
_NAME_MAX = 255
_PATH_MAX = 4096
_WORD = re.compile(r"[\w.+=*?-]*", re.ASCII)
_PATH = re.compile(
    r"(\.{0,2}|~)/\w.*|\S*[/.][\w*?-]+/?|\S+/"
    r"|.*\.(jsonl?|ndjson|txt|md|parquet|arrow|csv|tsv|gz|zstd?)",
    re.ASCII,
)


@dataclass(frozen=True)
class Texts:
    """Tells Tokenizer.corpus() that the strings of an iterable are documents, and never paths."""

    items: Iterable[Any]

    def __post_init__(self) -> None:
        if isinstance(self.items, str | bytes | dict):
            raise TypeError(f"Texts takes many texts, not one {type(self.items).__name__}")


def read_head(items: Iterator[Any]) -> list[Any]:
    """Take the first items, by which the whole is judged."""
    head, characters = [], 0
    for item in items:
        head.append(item)
        if not isinstance(item, str | None):
            break
        characters += len(item or "")
        if len(head) == HEAD_ITEMS or characters >= _HEAD_CHARACTERS:
            break
    return head


def exists(path: Any) -> bool:
    return os.fspath(path) in ("-", b"-") or os.path.lexists(path)


def _lines(text: str) -> list[str]:
    return text.strip().split("\n")


def _looks_like_paths(text: str) -> bool:
    """Names that were read from a list may still have their line ends."""
    names = map(str.strip, _lines(text))
    return all(len(name) < _PATH_MAX and (_PATH.fullmatch(name) or exists(name)) for name in names)


def _cannot_be_a_path(text: str) -> bool:
    if len(text) >= _PATH_MAX or len(_lines(text)) > 1:
        return True
    return max(map(len, text.encode(errors="replace").split(b"/"))) > _NAME_MAX


def are_paths(source: object, head: list[Any]) -> bool:
    if any(isinstance(item, bytes | os.PathLike) for item in head):
        return True
    strings = [item for item in head if isinstance(item, str)]
    if not strings:
        return not head
    if all(map(exists, strings)):
        return True
    others = [text for text in strings if not _looks_like_paths(text)]
    prose = [text for text in others if not _WORD.fullmatch(text.strip()) or len(text) > _NAME_MAX]
    if (len(strings) - len(others)) * _PROSE_FOR_A_PATH > len(prose):
        return True
    if isinstance(source, list | tuple | set | frozenset | dict):
        return not any(map(_cannot_be_a_path, prose))
    return not prose
