# SPDX-License-Identifier: MIT
"""Write the tables that corpus_decode_test.c reads, each also as JSON lines, into a folder."""

import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

NR_ROWS = 600


def _text(row: int) -> str | None:
    return {400: None, 7: ""}.get(row, f"Row {row}: it's naïve, 日本語 <|endoftext|>\n" * (row % 4))


def _write(stem: Path, values: list[object]) -> None:
    table = pa.table({"id": range(len(values)), "text": values})
    pq.write_table(table, stem.with_suffix(".parquet"), row_group_size=100)
    lines = (json.dumps(row) + "\n" for row in table.to_pylist())
    stem.with_suffix(".jsonl").write_text("".join(lines))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / "strings", [_text(row) for row in range(NR_ROWS)])
    _write(folder / "lists", [[_text(row + i) for i in range(row % 4)] for row in range(100)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
