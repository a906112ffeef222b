# SPDX-License-Identifier: MIT
"""The rows of the tokenizer's benchmark, as text."""

from dataclasses import dataclass, field

from bench.race import PEERS, REFERENCES, US

COLUMNS = [US, *PEERS, *REFERENCES]
LABEL_WIDTH = 20


@dataclass(frozen=True)
class Row:
    label: str
    target: str
    verdict: str
    cells: dict[str, str] = field(default_factory=dict)
    ratio: float | None = None
    # The least ratio that meets the target.
    least: float = 1
    # The ratio without the set-up that each tokenizer does in its first call.
    primed: float | None = None


@dataclass
class Table:
    """Prints each line as it comes, and keeps it."""

    groups: dict[str, list[Row]] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def say(self, line: str) -> None:
        self.lines.append(line.rstrip())
        print(self.lines[-1], flush=True)

    def _line(self, label: str, cells: list[str], ratios: list[str], verdict: str) -> None:
        figures = "".join(f"{c:>{max(len(n), 9) + 1}}" for n, c in zip(COLUMNS, cells, strict=True))
        self.say(f"{label:{LABEL_WIDTH}}{figures}{''.join(f'{r:>7}' for r in ratios)} {verdict}")

    def head(self) -> None:
        self._line("", COLUMNS, ["primed", "ratio", "target"], "")

    def group(self, title: str) -> None:
        self.groups[title] = []
        self.say(title)

    def add(self, row: Row) -> None:
        next(reversed(self.groups.values())).append(row)
        cells = [row.cells.get(name, "") for name in COLUMNS]
        ratios = ["" if ratio is None else f"{ratio:.2f}" for ratio in (row.primed, row.ratio)]
        self._line(f"  {row.label}", cells, [*ratios, row.target], row.verdict)
