# SPDX-License-Identifier: MIT
"""Strings that remember where each of their characters came from.

A plain str is untrusted.  Trust is kept beside the text and never in it, so no text can forge it,
and an operation that is not followed here can only lose it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import groupby, takewhile
from typing import Any, NamedTuple, NoReturn

from .._parts import Range
from ._ranges import raw, read

# How many bytes are read at a time from the end of a range.
_EDGE = 256

# Says whether a text holds a control token of the vocabulary that is being rendered for.
has_control: ContextVar[Callable[[str], bool]] = ContextVar("has_control")


class Piece(NamedTuple):
    text: str | Range
    trusted: bool = False
    # The index of the caller's part that it came from.
    part: int | None = None


class MustReadError(Exception):
    """The template needs the whole text of a range."""


def _is_plain(value: object) -> bool:
    """The result of Jinja's `safe` is a str too, but it escapes whatever is added to it."""
    return isinstance(value, str | Stored) and not hasattr(value, "__html__")


def check_losing_trust(name: str, found: Iterable[Piece]) -> None:
    """Refuse an operation that would turn one of the template's control tokens into text."""
    if has_control.get()("".join(str(piece.text) for piece in found if piece.trusted)):
        raise ValueError(
            f"the chat template passes a control token and untrusted text through `{name}` "
            "together, so they cannot be told apart"
        )


def _leave_to(other: object, value: "Traced") -> Any:
    """Let the other operand do an addition, which does not keep the trace."""
    if hasattr(other, "__html__"):
        check_losing_trust("safe", pieces(value))
    return NotImplemented


class Traced(str):
    """A str made of pieces.  None of them is a range."""

    # Templates cannot reach attributes that begin with an underscore.
    _pieces: tuple[Piece, ...] | None = None

    def __str__(self) -> str:
        return self

    def __add__(self, other: Any) -> Any:
        return concat((self, other)) if _is_plain(other) else _leave_to(other, self)

    def __radd__(self, other: Any) -> Any:
        return concat((other, self)) if _is_plain(other) else _leave_to(other, self)

    def __mul__(self, count: Any) -> Any:
        return concat([self] * count)

    __rmul__ = __mul__

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return cut(self, chosen, chosen + 1)
        if chosen.step == 1:
            return cut(self, chosen.start, chosen.stop)
        return concat(cut(self, at, at + 1) for at in chosen)


def _must_read(*_: object) -> NoReturn:
    raise MustReadError


class Stored:
    """A string with ranges in it, none of them empty.

    It is not a str, so nothing can look at its text unnoticed.
    """

    def __init__(self, pieces: tuple[Piece, ...]) -> None:
        self._pieces = pieces

    def __bool__(self) -> bool:
        return True

    def __add__(self, other: Any) -> Any:
        return concat((self, other)) if _is_plain(other) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return concat((other, self)) if _is_plain(other) else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str | Stored):
            return False
        if isinstance(other, str) and len(raw(other)) != sum(map(_size, self._pieces)):
            return False
        raise MustReadError

    __str__ = __repr__ = __format__ = __hash__ = __len__ = _must_read
    __iter__ = __contains__ = __getitem__ = __int__ = __float__ = _must_read


String = str | Stored


def _size(piece: Piece) -> int:
    return len(raw(piece.text)) if isinstance(piece.text, str) else piece.text.length or 0


def pieces(value: String) -> tuple[Piece, ...]:
    found: tuple[Piece, ...] | None = getattr(value, "_pieces", None)
    return (Piece(str.__str__(value)),) if found is None else found


def build(items: Iterable[Piece]) -> Any:
    items = tuple(items)
    texts = [piece.text for piece in items if isinstance(piece.text, str)]
    if len(texts) < len(items):
        return Stored(items)
    value = Traced("".join(texts))
    value._pieces = items
    return value


def trusted(text: str) -> Any:
    return build([Piece(str.__str__(text), True)])


def concat(values: Iterable[String]) -> Any:
    return build(piece for value in values for piece in pieces(value))


def cut(value: str, start: int, stop: int) -> Any:
    kept, at = [], 0
    for text, is_trusted, part in pieces(value):
        assert isinstance(text, str)
        inside = text[max(start - at, 0) : max(stop - at, 0)]
        if inside or (not text and start <= at <= stop):
            kept.append(Piece(inside, is_trusted, part))
        at += len(text)
    return build(kept)


def join(separator: String, values: Iterable[String]) -> Any:
    return concat([item for value in values for item in (separator, value)][1:])


def locate(value: str, found: Iterable[str]) -> Iterator[Any]:
    """Trace the results of a split, given in order with the separators between them."""
    at = 0
    for text in found:
        at = value.index(text, at)
        yield cut(value, at, at + len(text))
        at += len(text)


def replace(value: str, old: str, new: String, count: int = -1) -> Any:
    edges = [0]
    for match in re.finditer(re.escape(old), value):
        if len(edges) // 2 == count:
            break
        edges += match.span()
    edges.append(len(value))
    return join(new, (cut(value, *edges[at : at + 2]) for at in range(0, len(edges), 2)))


def merge(items: Iterable[Piece]) -> Iterator[Piece]:
    """Join neighbours that have the same origin."""
    for (is_text, *origin), run in groupby(items, lambda it: (isinstance(it.text, str), *it[1:])):
        if is_text:
            yield Piece("".join([str(piece.text) for piece in run]), *origin)
        else:
            yield from run


def read_all(items: Iterable[Piece]) -> Any:
    """A Traced with the text of every piece.  A character that two pieces share is made whole."""
    out: list[Piece] = []
    for piece in items:
        text = piece.text if isinstance(piece.text, str) else read(piece.text)
        rest = "".join(takewhile(_is_byte, text[:3]))
        before = rest and next((at for at in reversed(range(len(out))) if out[at].text), None)
        if isinstance(before, int) and not out[before].trusted:
            whole = raw(str(out[before].text) + rest).decode(errors="surrogateescape")
            out[before], text = out[before]._replace(text=whole), text[len(rest) :]
        out.append(piece._replace(text=text))
    return build(out)


def _is_byte(character: str) -> bool:
    return "\udc80" <= character <= "\udcff"


def _strip_piece(piece: Piece, chars: str | None, left: bool) -> Piece | None:
    part = piece.text
    edge = part if isinstance(part, str) else read(part, _EDGE, left=left)
    rest = edge.lstrip(chars) if left else edge.rstrip(chars)
    if not rest and (isinstance(part, str) or len(raw(edge)) == part.length):
        return None
    # The next character may continue in another piece, or beyond the bytes that were read.
    if not rest or _is_byte(rest[0 if left else -1]):
        raise MustReadError
    if isinstance(part, str):
        return piece._replace(text=rest)
    gone = len(raw(edge)) - len(raw(rest))
    offset = part.offset + (gone if left else 0)
    return piece._replace(text=Range(part.path, offset, (part.length or 0) - gone))


def strip(value: String, chars: str | None = None, *, left: bool, right: bool) -> Any:
    if isinstance(value, str):
        start = len(value) - len(str.lstrip(value, chars)) if left else 0
        return cut(value, start, len(str.rstrip(value, chars)) if right else len(value))
    items = list(pieces(value))
    for end in [0] * left + [-1] * right:
        while items and (piece := _strip_piece(items[end], chars, end == 0)) is None:
            del items[end]
        if items and piece:
            items[end] = piece
    return build(items)


def has_edge(value: Stored, edge: str, *, left: bool) -> bool:
    """startswith() or endswith(), reading no more than it must."""
    wanted, found = edge.encode(), b""
    for text, _, _ in pieces(value)[:: 1 if left else -1]:
        if len(found) >= len(wanted):
            break
        more = raw(text if isinstance(text, str) else read(text, len(wanted), left=left))
        found = found + more if left else more + found
    return found.startswith(wanted) if left else found.endswith(wanted)
