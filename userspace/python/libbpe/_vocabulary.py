# SPDX-License-Identifier: MIT
"""Loaded vocabularies, kept so that a worker does not load one again for each task."""

import os
from collections import deque
from contextlib import suppress
from weakref import WeakValueDictionary

from . import _native


class Vocabulary:
    def __init__(self, path: str, scratch_dir: str | None) -> None:
        key = _key(path, scratch_dir)
        self.context = _native.Context(os.fsencode(path), os.fsencode(scratch_dir or ""))
        fingerprint, self.size, bos, eos = self.context.info()
        self.fingerprint = fingerprint.hex()
        self.bos = optional_id(bos)
        self.eos = optional_id(eos)
        _live[key] = self


# There is no lock, since a fork could leave it held.  At worst, two threads load the same file.
_live: WeakValueDictionary[object, Vocabulary] = WeakValueDictionary()
# A task's tokenizer is freed when the task ends, so the last few vocabularies are kept alive here.
_kept: deque[Vocabulary] = deque(maxlen=4)


def optional_id(id: int) -> int | None:
    return None if id == _native.NO_ID else id


def _key(path: str, scratch_dir: str | None) -> object:
    """A cache key that changes when the file does, or any file in a model's folder."""
    stats = [os.stat(path)]
    with suppress(OSError), os.scandir(path) as entries:
        stats += [entry.stat() for entry in entries if entry.is_file()]
    return path, scratch_dir, frozenset((s.st_ino, s.st_size, s.st_ctime_ns) for s in stats)


def restore(path: str, scratch_dir: str | None, fingerprint: str) -> Vocabulary:
    found = _live.get(_key(path, scratch_dir))
    if found is None or found.fingerprint != fingerprint:
        found = Vocabulary(path, scratch_dir)
    if found.fingerprint != fingerprint:
        raise ValueError(
            f"{path} has changed since the tokenizer was pickled: "
            f"its fingerprint is {found.fingerprint}, not {fingerprint}"
        )
    if found not in _kept:
        _kept.append(found)
    return found
