# SPDX-License-Identifier: MIT
"""What a folder of vocabularies holds, and which of its files go together."""

import hashlib
import os
from pathlib import Path

from deps import cache, gguf

from .reference import HuggingFace, digest, remember


def folder(source: Path) -> Path:
    """SOURCE, or the cache's copy of its contents if it is an archive."""
    if source.is_dir():
        return source
    if not source.is_file():
        raise cache.Error(f"{source} is neither a folder nor a tar archive")

    def unpack(path: Path) -> None:
        cache.run("tar", "--no-same-owner", "-C", path, "-xf", source.absolute())

    with source.open("rb") as file:
        return cache.entry("vocabs", hashlib.file_digest(file, "sha256").hexdigest(), unpack)


def files(root: Path) -> list[Path]:
    walk = os.walk(root, followlinks=True)
    return sorted(Path(parent, name) for parent, _, names in walk for name in names)


def is_vocabulary(path: Path) -> bool:
    return path.name == "tokenizer.json" or path.suffix in (".tiktoken", ".gguf")


def vectors(vocab: Path, others: list[Path]) -> Path | None:
    """The .inp of a GGUF: its own, or for ANY-vocab-X.gguf llama.cpp's ggml-vocab-X.gguf.inp."""
    _, marker, rest = vocab.name.partition("-vocab-")
    names = [f"{vocab.name}.inp", f"ggml{marker}{rest}.inp"]
    return next(filter(others.__contains__, map(vocab.with_name, names)), None)


def origin(vocab: Path, others: list[Path]) -> HuggingFace | None:
    """The tokenizer.json with the same tokens as a GGUF, minus NFC, which GGUF cannot state."""
    stat = vocab.stat()
    key = ["GGUF tokens", str(vocab.resolve()), str(stat.st_size), str(stat.st_ctime_ns)]
    tokens = remember(key, lambda: digest(gguf.tokens(vocab)))
    for path in others:
        if path.name == "tokenizer.json" and (found := HuggingFace(path)).tokens() == tokens:
            return HuggingFace(path, nfc=False) if found.has_nfc() else found
    return None
