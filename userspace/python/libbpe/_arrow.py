# SPDX-License-Identifier: MIT
"""Rows from Python as batches of Arrow's C interface, which libbpe reads as it reads a table."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

from . import _native
from ._native import Ids
from ._options import Buffer

# A batch ends when it has this many bytes, of which each row counts for a few more than its own.
BATCH_BYTES = 1 << 20
ROW_BYTES = 256

_T = TypeVar("_T")
# A name, a format and the children.
Field: TypeAlias = tuple[str, str, tuple["Field", ...]]
# A length, the number of nulls, the buffers and the children.
Array: TypeAlias = tuple[int, int, tuple[Buffer | None, ...], tuple["Array", ...]]

IDS, MASK = "ids", "mask"


class Batches(NamedTuple):
    """`schema` makes a capsule of an ArrowSchema, and `arrays` has capsules of ArrowArrays."""

    schema: Callable[[], object]
    arrays: Iterator[object]


def _groups(rows: Iterable[_T | None], size: Callable[[_T], int]) -> Iterator[list[_T | None]]:
    group: list[_T | None] = []
    total = 0
    for row in rows:
        group.append(row)
        total += ROW_BYTES if row is None else ROW_BYTES + size(row)
        if total >= BATCH_BYTES:
            yield group
            group, total = [], 0
    if group:
        yield group


def _varying(rows: Sequence[Any], buffers: tuple[bytes, ...], children: tuple[Array, ...]) -> Array:
    """An array whose rows have lengths of their own, or are None."""
    bits = "".join(["0" if row is None else "1" for row in reversed(rows)])
    valid = int(bits, 2).to_bytes((len(bits) + 7) // 8, "little") if "0" in bits else None
    offsets = array("q", accumulate([len(row or "") for row in rows], initial=0))
    return len(rows), bits.count("0"), (valid, offsets, *buffers), children


def _strings(rows: Sequence[bytes | None]) -> Array:
    return _varying(rows, (b"".join(filter(None, rows)),), ())


def _string_lists(rows: Sequence[list[bytes | None] | None]) -> Array:
    return _varying(rows, (), (_strings([*chain.from_iterable(filter(None, rows))]),))


def _number_lists(rows: Sequence[Any]) -> Array:
    kept = [*filter(None, rows)]
    return _varying(rows, (), ((sum(map(len, kept)), 0, (None, b"".join(kept)), ()),))


def _list_field(name: str, item: str) -> Field:
    return name, "+L", (("item", item, ()),)


def _batches(fields: tuple[Field, ...], columns: Iterable[tuple[Array, ...]]) -> Batches:
    arrays = (_native.arrow_array((batch[0][0], 0, (None,), batch)) for batch in columns)
    return Batches(lambda: _native.arrow_schema(("", "+s", fields)), arrays)


def of_strings(name: str, rows: Iterable[bytes | None]) -> Batches:
    return _batches(((name, "U", ()),), ((_strings(group),) for group in _groups(rows, len)))


def of_string_lists(name: str, rows: Iterable[list[bytes | None] | None]) -> Batches:
    groups = _groups(rows, lambda row: sum(8 + len(item or b"") for item in row))
    return _batches((_list_field(name, "U"),), ((_string_lists(group),) for group in groups))


def of_masked_ids(rows: Iterable[tuple[Ids, Buffer] | None]) -> Batches:
    columns = (
        tuple(_number_lists([row and row[at] for row in group]) for at in (0, 1))
        for group in _groups(rows, lambda row: 5 * len(row[0]))
    )
    return _batches((_list_field(IDS, "I"), _list_field(MASK, "C")), columns)


def of_pyarrow(schema: Any, batches: Iterable[Any]) -> Batches:
    """Python drives the batches, so an exception from their source keeps its class."""

    def export(batch: Any) -> object:
        # libbpe would misread the buffers of another type.
        if not batch.schema.equals(schema):
            raise TypeError(f"the batches differ: one has {schema}, and another {batch.schema}")
        return batch.__arrow_c_array__()[1]

    return Batches(schema.__arrow_c_schema__, map(export, batches))
