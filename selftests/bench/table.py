# SPDX-License-Identifier: MIT
"""The tables of the tokenizer's benchmark."""

import math
from dataclasses import dataclass, field

from bench.common import format_table, verdict


@dataclass(frozen=True)
class Row:
    label: str
    # The figures, by their headings.
    cells: dict[str, str]
    ratio: float | None = None
    # The least ratio that meets the target.
    target: float = 1
    # The rows of a group share a panel of the chart.
    group: str = ""

    def columns(self) -> dict[str, str]:
        if self.ratio is None:
            return self.cells
        judged = f"{self.target:g}: {verdict(self.ratio >= self.target)}"
        # Rounding up could make a ratio that misses its target look equal to it.
        return self.cells | {"Ratio": f"{math.floor(100 * self.ratio) / 100:.2f}", "Target": judged}


@dataclass(frozen=True)
class Table:
    title: str
    # The heading of the labels.
    unit: str
    rows: list[Row] = field(default_factory=list)

    def __str__(self) -> str:
        """The title and the table, in reStructuredText."""
        lines = [[self.unit, *self.rows[0].columns()]]
        for row in self.rows:
            lines.append([", ".join(filter(None, [row.group, row.label])), *row.columns().values()])
        return f"{self.title}:\n\n{format_table(lines)}\n"
