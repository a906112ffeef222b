# SPDX-License-Identifier: MIT
"""The tables of other packages, none of which libbpe depends on.

Each is asked for the wanted columns alone, and a little at a time.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

_BATCH_ROWS = 1000
# Rows that become Python objects take far more memory than those that stay in Arrow's buffers.
_OBJECT_ROWS = 64
_NO_READAHEAD = {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}


def is_a(value: object, module: str, *classes: str) -> bool:
    """A package that was never imported can have made no value."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in classes)


def choose(present: Sequence[Any], field: str, optional: Sequence[str] = ()) -> list[str]:
    if field not in present:
        names = ", ".join(map(repr, present)) or "none"
        raise ValueError(f"there is no column {field!r}; set `field` to one of these: {names}")
    return [field, *(name for name in optional if name in present and name != field)]


def _is_series(value: object) -> bool:
    """A Series has Arrow's interface too, but is an iterable that may hold paths."""
    return hasattr(type(value), "dtype")


def is_table(value: object) -> bool:
    return (
        (hasattr(value, "__arrow_c_stream__") and not _is_series(value))
        or is_a(value, "pyarrow", "Array")
        or is_a(value, "pyarrow.dataset", "Dataset", "Scanner")
        or is_a(value, "polars", "LazyFrame")
        or is_a(value, "pandas", "DataFrame")
        or is_a(value, "datasets", "Dataset")
    )


def is_batch(value: object) -> bool:
    return is_a(value, "pyarrow", "RecordBatch", "Table")


def batches_of(tables: Iterable[Any], field: str, optional: Sequence[str] = ()) -> Iterator[Any]:
    for table in tables:
        if not is_batch(table):
            raise TypeError(f"a {type(table).__name__} is among the record batches")
        chosen = table.select(choose(table.schema.names, field, optional))
        yield from chosen.to_batches() if hasattr(chosen, "to_batches") else [chosen]


def pyarrow_batches(table: Any, field: str, optional: Sequence[str] = ()) -> Iterator[Any] | None:
    """The record batches of a table that is built on pyarrow, or else None."""
    if is_a(table, "datasets", "Dataset"):
        # The rows of with_transform() exist only as Python objects.
        if table.format["type"] == "custom":
            return None
        # Its own Arrow table would lack the effects of select(), filter() and shuffle().
        names = choose(table.column_names, field, optional)
        table = table.select_columns(names).with_format("arrow").iter(_BATCH_ROWS)
    elif is_a(table, "pyarrow", "Array", "ChunkedArray"):
        table = [sys.modules["pyarrow"].table({field: table})]
    elif is_a(table, "pyarrow.dataset", "Dataset"):
        names = choose(table.schema.names, field, optional)
        table = table.to_batches(columns=names, batch_size=_BATCH_ROWS, **_NO_READAHEAD)
    elif is_a(table, "pyarrow.dataset", "Scanner"):
        table = table.to_batches()
    elif is_batch(table):
        table = [table]
    elif not is_a(table, "pyarrow", "RecordBatchReader"):
        return None
    return batches_of(table, field, optional)


def _narrow(table: Any, field: str, optional: Sequence[str]) -> Any:
    """A table of Polars or DuckDB with just the wanted columns.  Any other stays as it is."""
    if is_a(table, "polars", "DataFrame", "LazyFrame"):
        return table.select(choose(table.collect_schema().names(), field, optional))
    if is_a(table, "duckdb", "DuckDBPyRelation"):
        names = choose(table.columns, field, optional)
        return table.select(", ".join('"' + name.replace('"', '""') + '"' for name in names))
    return table


def stream(table: Any, field: str) -> object | None:
    """A capsule of an ArrowArrayStream, or None if the table is better read by rows."""
    # pandas would convert the whole frame at once, and needs pyarrow for that.
    if is_a(table, "pandas", "DataFrame") or is_a(table, "datasets", "Dataset"):
        return None
    table = _narrow(table, field, ())
    if is_a(table, "polars", "LazyFrame"):
        table = table.collect_batches(chunk_size=_BATCH_ROWS)
    export = getattr(table, "__arrow_c_stream__", None)
    return export and export()


def rows_of(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        for start in range(0, len(batch), _OBJECT_ROWS):
            yield from batch.slice(start, _OBJECT_ROWS).to_pylist()


def rows(table: Any, field: str, optional: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    table = _narrow(table, field, optional)
    if is_a(table, "datasets", "Dataset"):
        # Only the data set itself decodes its features, such as Json.
        if table.format["type"] != "custom":
            table = table.select_columns(choose(table.column_names, field, optional))
            table = table.with_format(None)
        yield from table
    elif is_a(table, "pandas", "DataFrame"):
        names = choose([*table.columns], field, optional)
        missing = sys.modules["pandas"].isna
        for row in zip(*(table[name] for name in names), strict=True):
            values = [None if missing(value) is True else value for value in row]
            yield dict(zip(names, values, strict=True))
    elif is_a(table, "polars", "LazyFrame"):
        for frame in table.collect_batches(chunk_size=_BATCH_ROWS):
            yield from frame.iter_rows(named=True, buffer_size=_OBJECT_ROWS)
    elif is_a(table, "polars", "DataFrame"):
        yield from table.iter_rows(named=True, buffer_size=_OBJECT_ROWS)
    elif (batches := pyarrow_batches(table, field, optional)) is not None:
        yield from rows_of(batches)
    else:
        reader = pyarrow("this table").RecordBatchReader.from_stream(table)
        yield from rows(reader, field, optional)


def flattened(items: Iterable[Any], field: str, optional: Sequence[str] = ()) -> Iterator[Any]:
    """The rows of an iterable whose items are rows, or else tables, as its first item shows."""
    items = iter(items)
    for first in items:
        items = chain([first], items)
        if not is_table(first):
            return items
        return (row for table in items for row in rows(table, field, optional))
    return items


def plain(value: Any) -> Any:
    """A list in place of an array of NumPy or a Series, in which frames keep their lists."""
    for name in "tolist", "to_list":
        if hasattr(value, name):
            return getattr(value, name)()
    return value


def pyarrow(what: str) -> Any:
    """Conversations are rendered in Python, so there they need a reader of Arrow's data."""
    try:
        import pyarrow
    except ImportError as error:
        message = f"reading conversations from {what} needs pyarrow: pip install pyarrow"
        raise ImportError(message, name="pyarrow") from error
    return pyarrow
