# SPDX-License-Identifier: MIT
"""The parts of a prompt."""

import os
from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias, TypeVar

from . import _native
from ._options import AnyText, Buffer, PathName, number

MAX_OFFSET = 2**63 - 1

Self = TypeVar("Self")


class OpenFile(Protocol):
    def fileno(self) -> int: ...


def _flag(optional: bool) -> bool:
    if optional not in (False, True):
        raise TypeError(f"optional is True or False, not {optional!r}")
    return bool(optional)


def _file(path: PathName | int | OpenFile) -> str | bytes | int | OpenFile:
    if isinstance(path, (bytes, os.PathLike, str)):
        return os.fspath(path)
    if isinstance(path, int) and not isinstance(path, bool):
        return number("an fd", path, 0, 2**31 - 1)
    if not hasattr(path, "fileno"):
        raise TypeError(f"a Range needs a path, an fd or an open file, not {type(path)!r}")
    return path


class _Part:
    """A value with read-only properties, which is compared, shown and pickled by its arguments.

    A service makes dozens for each prompt, so the constructors call nothing for the usual types.
    """

    # What native/prompt.c reads: the kind, `optional`, the text or file, the offset and the length.
    __slots__ = ("_bpe_part",)
    _bpe_part: tuple[int, bool, Any, int, int | None]

    def _arguments(self) -> tuple[object, ...]:
        return (self._bpe_part[2],)

    @property
    def optional(self) -> bool:
        """Whether the part may be dropped to meet max_tokens."""
        return self._bpe_part[1]

    def __eq__(self, other: object) -> bool:
        return self._bpe_part == other._bpe_part if isinstance(other, _Part) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._bpe_part)

    def __repr__(self) -> str:
        optional = ", optional=True" if self.optional else ""
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments()))}{optional})"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (*self._arguments(), self.optional)

    def __copy__(self: Self) -> Self:
        return self

    def __deepcopy__(self: Self, memo: object) -> Self:
        return self


class _Literal(_Part):
    __slots__ = ()
    _kind: int

    def __init__(self, text: AnyText, optional: bool = False) -> None:
        if not isinstance(text, (str, bytes)):
            text = _native.text_bytes(text)
        self._bpe_part = self._kind, optional is not False and _flag(optional), text, 0, None

    @property
    def text(self) -> str | bytes:
        """The text.  A mutable buffer was copied."""
        text: str | bytes = self._bpe_part[2]
        return text


class Text(_Literal):
    """Untrusted text, as a plain str or bytes is.  The class lets it be optional."""

    __slots__ = ()
    _kind = _native.PART_TEXT


class Markup(_Literal):
    """Trusted text, the only part in which control tokens match.

    It is not a str, so that `+`, `%` and format() cannot carry its trust over to other text.
    Give untrusted text as a part of its own, and never build a Markup from it.
    """

    __slots__ = ()
    _kind = _native.PART_MARKUP


class Range(_Part):
    """`length` untrusted bytes at byte `offset` of a regular file, or with None all the rest.

    `path` may also be an fd or an open file, whose position is neither used nor moved.  A path is
    opened by each call that is given the range.
    """

    __slots__ = ()

    def __init__(
        self,
        path: PathName | int | OpenFile,
        offset: int = 0,
        length: int | None = None,
        optional: bool = False,
    ) -> None:
        if type(offset) is not int or not 0 <= offset <= MAX_OFFSET:
            offset = number("offset", offset, 0, MAX_OFFSET)
        if length is not None and (type(length) is not int or not 0 <= length <= MAX_OFFSET):
            length = number("length", length, 0, MAX_OFFSET)
        file = path if type(path) is str else _file(path)
        optional = optional is not False and _flag(optional)
        self._bpe_part = _native.PART_RANGE, optional, file, offset, length

    def _arguments(self) -> tuple[object, ...]:
        return self._bpe_part[2:]

    @property
    def path(self) -> str | bytes | int | OpenFile:
        """The path, fd or open file."""
        path: str | bytes | int | OpenFile = self._bpe_part[2]
        return path

    @property
    def offset(self) -> int:
        """Where the range starts, in bytes."""
        return self._bpe_part[3]

    @property
    def length(self) -> int | None:
        """Its length in bytes, or None for the rest of the file."""
        return self._bpe_part[4]

    def __reduce__(self) -> tuple[object, ...]:
        # In another process the same fd would be another file.
        if not isinstance(self.path, str | bytes):
            raise TypeError("a Range of an fd or an open file cannot be pickled; give it a path")
        return super().__reduce__()


Part: TypeAlias = Markup | Text | Range | str | Buffer


def snapshot(parts: Iterable[Part]) -> tuple[Part, ...]:
    """The parts as they are at this moment, whatever becomes of the caller's list."""
    if isinstance(parts, (str, bytes, bytearray, memoryview, _Part)):
        raise TypeError(f"parts is a list of parts, not one {type(parts).__name__}")
    if isinstance(parts, (set, frozenset, dict)):
        raise TypeError(f"parts is a list of parts in order, not a {type(parts).__name__}")
    return tuple(parts)


def token_limit(max_tokens: int | None) -> int:
    return 0 if max_tokens is None else number("max_tokens", max_tokens, 1, MAX_OFFSET)
