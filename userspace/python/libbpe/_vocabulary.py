# SPDX-License-Identifier: MIT
"""Loaded vocabularies, kept so that a worker does not load one again for each task."""

import os
from collections import deque
from contextlib import suppress
from weakref import WeakValueDictionary

from . import _native


class Vocabulary:
    """`source` is a path as a str, or a file's contents as bytes."""

    def __init__(self, source: str | bytes, scratch_dir: str | None) -> None:
        key = _key(source, scratch_dir)
        self.source = source
        self.context = _native.Context(
            os.fsencode(source), os.fsencode(scratch_dir or ""), isinstance(source, bytes)
        )
        fingerprint, self.size, bos, eos, declared_eos, stop_ids = self.context.info()
        self.fingerprint = fingerprint.hex()
        self.bos = optional_id(bos)
        self.eos = optional_id(eos)
        self.declared_eos = optional_id(declared_eos)
        self.stop_ids = tuple(stop_ids)
        _live[key] = self


# There is no lock, since a fork could leave it held.  At worst, two threads load the same file.
_live: WeakValueDictionary[object, Vocabulary] = WeakValueDictionary()
# A task's tokenizer is freed when the task ends, so the last few vocabularies are kept alive here.
_kept: deque[Vocabulary] = deque(maxlen=4)


def optional_id(id: int) -> int | None:
    return None if id == _native.NO_ID else id


def _key(source: str | bytes, scratch_dir: str | None) -> object:
    """A cache key that changes when the file does, or any file in a model's folder."""
    if isinstance(source, bytes):
        return source, scratch_dir
    stats = [os.stat(source)]
    with suppress(OSError), os.scandir(source) as entries:
        stats += [entry.stat() for entry in entries if entry.is_file()]
    return source, scratch_dir, frozenset((s.st_ino, s.st_size, s.st_ctime_ns) for s in stats)


def restore(source: str | bytes, scratch_dir: str | None, fingerprint: str) -> Vocabulary:
    found = _live.get(_key(source, scratch_dir))
    if found is None or found.fingerprint != fingerprint:
        found = Vocabulary(source, scratch_dir)
    if found.fingerprint != fingerprint:
        name = source if isinstance(source, str) else "the vocabulary"
        raise ValueError(
            f"{name} has changed since the tokenizer was pickled: "
            f"its fingerprint is {found.fingerprint}, not {fingerprint}"
        )
    if found not in _kept:
        _kept.append(found)
    return found
