# SPDX-License-Identifier: MIT
"""Arguments that several calls share, checked and converted for the extension module."""

import operator
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, TypeAlias

from . import _native

if TYPE_CHECKING:
    from typing_extensions import Buffer as Buffer
else:
    Buffer = bytes | bytearray | memoryview

Backend: TypeAlias = Literal["auto", "device", "host"]
AnyText: TypeAlias = str | Buffer
PathName: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Options: TypeAlias = tuple[int, int, int]

MAX_THREADS = 1024
BACKENDS = {
    "auto": _native.BACKEND_AUTO,
    "device": _native.BACKEND_DEVICE,
    "host": _native.BACKEND_HOST,
}


def choice(name: str, value: str, choices: Mapping[str, int]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices[value]


def number(name: str, value: int, least: int, most: int) -> int:
    if not least <= operator.index(value) <= most:
        raise ValueError(f"{name} is from {least} to {most}, not {value}")
    return operator.index(value)


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0))
    return number("threads", threads, 1, MAX_THREADS)


class Defaults:
    """A tokenizer's defaults for the options that a call leaves out."""

    def __init__(self, backend: Backend, has_bos: bool) -> None:
        self._backend = choice("backend", backend, BACKENDS)
        self._has_bos = has_bos

    def options(
        self,
        bos: bool | None,
        special: bool,
        strict: bool,
        backend: Backend | None,
        threads: int | None = 1,
    ) -> Options:
        flags = 0 if special is False and strict is False else self._match_flag(special, strict)
        if bos is not None:
            flags |= self._bos_flag(bos)
        return (
            flags,
            self._backend if backend is None else choice("backend", backend, BACKENDS),
            1 if threads == 1 else thread_count(threads),
        )

    @staticmethod
    def _match_flag(special: bool, strict: bool) -> int:
        # tiktoken takes a set of allowed tokens here.  Such a set must not count as True.
        if special not in (False, True):
            raise TypeError(f"special is True or False, not {special!r}")
        if strict not in (False, True):
            raise TypeError(f"strict is True or False, not {strict!r}")
        if special and strict:
            raise ValueError("special=True and strict=True do not go together")
        return _native.SPECIAL if special else _native.STRICT if strict else 0

    def _bos_flag(self, bos: bool) -> int:
        if bos not in (False, True):
            raise TypeError(f"bos is None, True or False, not {bos!r}")
        if bos and not self._has_bos:
            raise ValueError("bos=True, but this model puts no BOS before a text; use bos=None")
        return 0 if bos else _native.NO_BOS


@contextmanager
def opened(file: PathName | int, flags: int = 0) -> Iterator[int]:
    """Yield an fd for a path or an fd.  An fd that the caller passed is not closed."""
    if isinstance(file, int):
        yield file
        return
    fd = os.open(file, os.O_RDONLY | flags)
    try:
        yield fd
    finally:
        os.close(fd)
