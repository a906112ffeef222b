# SPDX-License-Identifier: MIT
"""What Tokenizer.corpus() reads: paths, which libbpe opens itself, or else a stream of rows."""

import errno
import io
import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, Protocol, TypeAlias, TypeVar

from . import _arrow, _chat_files, _corpus, _paths, _tables
from ._native import Context, Ids
from ._options import Buffer, PathName
from ._paths import Texts


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


_T = TypeVar("_T")
Inputs: TypeAlias = PathName | Texts | ArrowTable | Iterable[Any]
# From a conversation's messages and tools to its ids and their mask.
Encode: TypeAlias = Callable[[Any, Any], tuple[Ids, Buffer]]
# Where a row came from, as a message begins, and the row.
Placed: TypeAlias = tuple[str, Any]

_PLUGIN_HINT = "if pip installed libbpe, install g++, and then libbpe again with its extra [arrow]"
_TOOLS = "tools"
# libbpe's name for a stream.
_TABLE = "the table"


class BadRowError(ValueError):
    """A row that is no document.  The message says why, but not where."""


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or len(getattr(value, "shape", ())) == 1


def _member(row: Any, field: str) -> Any:
    """A row is a dict that has the value, or else the value itself."""
    if not isinstance(row, Mapping):
        return row
    if field not in row:
        raise BadRowError(f"there is no field {field!r}; set `field` to one of {[*row]}")
    return row[field]


def _string(value: Any) -> bytes:
    # libbpe refuses what is not UTF-8, which half a surrogate pair then is.
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if isinstance(value, bytes):
        return value
    if isinstance(value, Mapping) and "role" in value:
        raise BadRowError("it is a conversation, which needs chat=True")
    if _is_list(value):
        raise BadRowError("it is a list, but the first document was a string")
    raise BadRowError(f"it is {'None' if value is None else type(value).__name__}, not a string")


def _strings(value: Any) -> list[bytes | None]:
    return [*map(_string, value if _is_list(value) else [value])]


def _parse(line: bytes) -> Any:
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadRowError(f"the line is not JSON: {error}") from None
    if not isinstance(row, dict):
        raise BadRowError("the line is not a JSON object")
    return row


def _numbered(rows: Iterable[Any]) -> Iterator[Placed]:
    return ((f"{_TABLE}: row {number}", row) for number, row in enumerate(rows))


class Source:
    """Call read_texts() or read_conversations(), and then pass arguments() to libbpe."""

    def __init__(
        self,
        inputs: Any,
        field: str | None,
        input: str,
        skip_bad: bool,
        on_skip: Callable[[str], object] | None,
    ) -> None:
        self._inputs = inputs
        self._field = field
        self._input = input
        self._skip_bad = skip_bad
        self._on_skip = on_skip
        self._paths: tuple[bytes, ...] = ()
        self._may_be_texts = False
        self._stream: object = None
        self._mask_field: str | None = None
        # The rows that were passed on as nulls and that libbpe has yet to report, and their causes.
        self._bad: deque[tuple[int, str]] = deque()

    def _open(self) -> tuple[Any, Iterator[Any] | None]:
        """Return a table or an iterator, or neither if the inputs are paths, which this keeps."""
        are_texts = isinstance(self._inputs, Texts)
        inputs = self._inputs.items if are_texts else self._inputs
        if isinstance(inputs, str | bytes | os.PathLike):
            self._paths = (os.fsencode(inputs),)
            return None, None
        if _tables.is_table(inputs):
            return inputs, None
        if _tables.is_a(inputs, "datasets", "DatasetDict", "IterableDatasetDict"):
            raise TypeError(f"choose one of the data set's splits: {', '.join(map(repr, inputs))}")
        # Iterating a frame gives the names of its columns.
        if hasattr(type(inputs), "columns"):
            raise TypeError(f"this {type(inputs).__name__} has no __arrow_c_stream__() to read")
        items = iter(inputs)
        if are_texts:
            return None, items
        head = _paths.read_head(items)
        if head and _paths.are_paths(inputs, head):
            self._may_be_texts = isinstance(head[0], str | bytes)
            # If the first is missing the run fails, and texts may never end.
            rest = items if _paths.exists(head[0]) else ()
            self._paths = tuple(map(os.fsencode, chain(head, rest)))
            return None, None
        if isinstance(inputs, io.IOBase) and head and re.match(r'\ufeff?\s*\{\s*"', head[0]):
            raise ValueError("the open file holds JSON lines, not texts; pass its path")
        return None, chain(head, items) if head else None

    def _converted(
        self, rows: Iterable[Placed], convert: Callable[[Any], _T]
    ) -> Iterator[_T | None]:
        """A skipped row becomes a null, so libbpe counts it and the others keep their numbers."""
        for index, (place, row) in enumerate(rows):
            try:
                value = convert(row)
            except BadRowError as error:
                message = f"{place}: {error}"
                if not self._skip_bad:
                    raise ValueError(message) from error.__cause__
                self._bad.append((index, message))
                value = None
            yield value

    def _skipped(self, message: str) -> None:
        row = re.match(rf"{_TABLE}: row (\d+):", message)
        if row and self._bad and self._bad[0][0] == int(row[1]):
            message = self._bad.popleft()[1]
        if self._on_skip:
            self._on_skip(message)

    def _stream_of_texts(self, items: Iterator[Any], field: str) -> _arrow.Batches:
        # The first document decides on the column's type.  The rows before it are all bad.
        head, first = [], None
        for item in items:
            head.append(item)
            first = item.get(field) if isinstance(item, Mapping) else item
            if first is not None or not self._skip_bad or len(head) == _paths.HEAD_ITEMS:
                break
        items = chain(head, items)
        if head and _tables.is_batch(head[0]):
            schema = head[0].select(_tables.choose(head[0].schema.names, field)).schema
            return _arrow.of_pyarrow(schema, _tables.batches_of(items, field))
        if head and _tables.is_table(head[0]):
            return self._stream_of_texts(_tables.flattened(items, field), field)
        rows = _numbered(items)
        if _is_list(first):
            lists = self._converted(rows, lambda row: _strings(_member(row, field)))
            return _arrow.of_string_lists(field, lists)
        return _arrow.of_strings(
            field, self._converted(rows, lambda row: _string(_member(row, field)))
        )

    def read_texts(self) -> None:
        table, items = self._open()
        field = "text" if self._field is None else self._field
        if table is not None:
            items = _tables.pyarrow_batches(table, field)
            if items is None and (stream := _tables.stream(table, field)):
                self._stream = stream
                return
            items = items or _tables.rows(table, field)
        if items is not None:
            self._stream = self._stream_of_texts(items, field)

    def _conversations(self, field: str, context: Context, prefix: bytes) -> Iterator[Placed]:
        table, items = self._open()
        if table is not None:
            return _numbered(_tables.rows(table, field, [_TOOLS]))
        if items is not None:
            return _numbered(_tables.flattened(items, field, [_TOOLS]))
        kind, self._input = self._input, "auto"
        if kind in ("text", "csv"):
            raise ValueError(f"conversations are in Parquet, Arrow or JSON lines, not in {kind}")
        files: list[str] = []
        context.corpus_list(self._paths, prefix, field, files.append)
        self._paths = ()
        return (row for file in files for row in _chat_files.rows(file, kind, field, [_TOOLS]))

    def read_conversations(self, encode: Encode, context: Context, prefix: bytes) -> None:
        field = "messages" if self._field is None else self._field

        def convert(row: Any) -> tuple[Ids, Buffer]:
            row = _parse(row) if isinstance(row, _chat_files.Line) else row
            tools = row.get(_TOOLS) if isinstance(row, Mapping) else None
            return encode(_member(row, field), tools)

        rows = self._conversations(field, context, prefix)
        self._stream = _arrow.of_masked_ids(self._converted(rows, convert))
        self._field, self._mask_field = _arrow.IDS, _arrow.MASK

    def arguments(self) -> dict[str, Any]:
        return {
            "inputs": self._paths,
            "input": _corpus.INPUTS[self._input],
            "field": self._field,
            "stream": self._stream,
            "mask_field": self._mask_field,
            "skipped": self._skipped if self._stream or self._on_skip else None,
        }

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add to libbpe's messages what only a user of Python can do about them."""
        try:
            yield
        except OSError as error:
            # Only libbpe's errors have a reason.  Those of the caller's code stay as they are.
            if not hasattr(error, "reason"):
                raise
            missing = error.errno in (errno.ENOENT, errno.ENAMETOOLONG, errno.ENOTDIR)
            if missing and self._may_be_texts and not all(map(_paths.exists, self._paths)):
                error.strerror = f"{error.strerror}; {_paths.HINT}"
            elif error.errno == errno.ENOPKG:
                error.strerror = f"{error.strerror}; {_PLUGIN_HINT}"
            error.args = error.errno, error.strerror
            raise
