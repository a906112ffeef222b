# SPDX-License-Identifier: MIT
"""The rows of files of conversations.  libbpe reads only texts, and a template needs whole rows."""

import gzip
import io
import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from . import _tables

_BATCH_ROWS = 64
_BUFFER = 1 << 20
_TABLES = {b"PAR1": "parquet", b"ARRO": "arrow", b"\xff\xff\xff\xff": "arrow"}


class Line(bytes):
    """A line of JSON that has not been parsed."""


def _batches(file: Any, kind: str, field: str, optional: Sequence[str]) -> Iterator[Any]:
    pyarrow = _tables.pyarrow(f"{kind.title()} files")
    if kind == "parquet":
        from pyarrow import parquet

        table = parquet.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False)
        names = _tables.choose(table.schema_arrow.names, field, optional)
        yield from table.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
    elif file.peek().startswith(b"ARROW1"):
        table = pyarrow.ipc.open_file(file)
        yield from map(table.get_batch, range(table.num_record_batches))
    else:
        yield from pyarrow.ipc.open_stream(file)


@contextmanager
def _unpacked(path: str) -> Iterator[Any]:
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if file.peek().startswith(b"\x1f\x8b"):
            file = io.BufferedReader(gzip.GzipFile(fileobj=file))
        elif file.peek().startswith(b"\x28\xb5\x2f\xfd"):
            unpacked = _tables.pyarrow("zstd files").CompressedInputStream(file, "zstd")
            file = io.BufferedReader(unpacked)
        yield file


def rows(path: str, kind: str, field: str, optional: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Each row or line that is not blank, after its place.  A failure names the file."""
    try:
        with _unpacked(path) as file:
            head = file.peek()
            kind = _TABLES.get(head[:4], "jsonl") if kind == "auto" else kind
            if kind != "jsonl":
                batches = _tables.batches_of(_batches(file, kind, field, optional), field, optional)
                for number, row in enumerate(_tables.rows_of(batches)):
                    yield f"{path}: row {number}", row
            elif head.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise ValueError("the file is UTF-16; convert it to UTF-8")
            elif re.match(rb"(\xef\xbb\xbf)?\s*\[", head):
                raise ValueError("the file is a JSON array; make it JSON lines with jq -c '.[]'")
            else:
                for number, line in enumerate(file, 1):
                    if line.removeprefix(BOM_UTF8).strip():
                        yield f"{path}:{number}", Line(line)
    except (EOFError, OSError, ValueError, zlib.error) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"{path}: {error}") from error
