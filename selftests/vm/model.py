# SPDX-License-Identifier: MIT
"""The guest's copy of --vocab: readable by every user, free of links, and without weights."""

import shutil
from pathlib import Path

from deps import gguf

# The files to copy from a model's folder.
WANTED = (".json", ".gguf", ".tiktoken", ".model")


def _copy_file(source: Path, copy: Path) -> None:
    if gguf.is_gguf(source):
        gguf.copy_metadata(source, copy)
    else:
        shutil.copyfile(source, copy)
    copy.chmod(0o644)


def copy(source: Path, to: Path) -> None:
    if not source.is_dir():
        _copy_file(source, to)
        return
    to.mkdir()
    to.chmod(0o755)
    for path in source.iterdir():
        if path.suffix.lower() in WANTED and path.is_file():
            _copy_file(path, to / path.name)
