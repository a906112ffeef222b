# SPDX-License-Identifier: MIT
"""Check that includes point one way, as Documentation/architecture.rst lays the parts out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from deps import cache

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.M)
SEARCH_PATH = ["uapi", "userspace", "userspace/lib/include"]

# Each layer may use those before it.  The files at the top of the tokenizer are its interface, so
# they come first; those of the target start the program, so they come last.
LAYERS = {
    "userspace/tokenizer": ["", "base", "model", "split", "vocab", "formats", "encode", "records"],
    "userspace/target": [
        "base",
        "decoder",
        "tokenize",
        "stream",
        "store",
        "nvme",
        "nvmet",
        "tcp",
        "",
    ],
    "userspace/lib": ["include", "", "window", "queue", "corpus"],
}

# What a part may use of the others.  A folder stands for the files directly in it.
SHARED = [Path("userspace/macros.h"), Path("userspace/tokenizer/arrow_abi.h")]
PUBLIC = ["userspace/lib/include/bpe", "uapi/linux"]
USES = {
    "uapi": [],
    "kmod": ["uapi/linux"],
    "userspace/tokenizer": [],
    "userspace/arrow": ["userspace/tokenizer"],
    "userspace/target": ["uapi/linux", "userspace/tokenizer"],
    "userspace/lib": ["uapi/linux", "userspace/tokenizer"],
    "userspace/cli": PUBLIC,
    "userspace/python": PUBLIC,
    "userspace/examples": PUBLIC,
}


def _part(path: Path) -> str | None:
    return next((part for part in USES if path.is_relative_to(part)), None)


def _layer(part: str, path: Path) -> int:
    folders = path.relative_to(part).parts[:-1]
    name = folders[0] if folders else ""
    if name not in LAYERS[part]:
        raise cache.Error(f"{path} lies in no layer; add {name}/ to {__file__}")
    return LAYERS[part].index(name)


def may_include(source: Path, header: Path) -> bool:
    part = _part(source)
    if part is None or header in SHARED:
        return True
    if part != _part(header):
        return str(header.parent) in USES[part]
    return part not in LAYERS or _layer(part, header) <= _layer(part, source)


def _headers(source: Path) -> Iterator[Path]:
    """The project's own headers that SOURCE includes."""
    for name in INCLUDE.findall(source.read_text()):
        places = (Path(folder, name) for folder in [str(source.parent), *SEARCH_PATH])
        if header := next(filter(Path.is_file, places), None):
            yield Path(os.path.normpath(header))


def check(sources: list[Path]) -> None:
    wrong = [
        f"{source} may not include {header}"
        for source in sources
        for header in _headers(source)
        if not may_include(source, header)
    ]
    if wrong:
        raise cache.Error("\n".join(wrong))
