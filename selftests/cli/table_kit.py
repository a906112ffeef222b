# SPDX-License-Identifier: MIT
"""Makes Parquet and Arrow files whose column "text" has the given documents."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


def _table(documents: Sequence[str | None]) -> Any:
    return pa.table({"id": range(len(documents)), "text": pa.array(documents, pa.string())})


def parquet(documents: Sequence[str | None], **options: Any) -> bytes:
    out = io.BytesIO()
    pq.write_table(_table(documents), out, **options)
    return out.getvalue()


def arrow(
    documents: Sequence[str | None], new: Callable[..., Any] = pa.ipc.new_stream, batch: int = 500
) -> bytes:
    out, table = io.BytesIO(), _table(documents)
    with new(out, table.schema) as writer:
        writer.write_table(table, batch)
    return out.getvalue()
