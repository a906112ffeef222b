# SPDX-License-Identifier: MIT
"""Draw the table's ratios as bars on a scale of powers of two, each with a mark at its target."""

import math
from collections.abc import Iterator
from html import escape

from bench.table import Row

WIDTH, LEFT, RIGHT, TOP, LINE = 860, 190, 720, 62, 19
COLOURS = {"met": "#3b7dbf", "MISSED": "#e08a2e"}
TITLE = "How many times as fast as the quickest peer; the black mark is the target"


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _x(ratio: float, powers: range) -> float:
    return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - powers[0]) / (len(powers) - 1)


def _bar(row: Row, y: int, powers: range) -> Iterator[str]:
    yield _text(24, y, row.label)
    if row.ratio is None:
        yield _text(RIGHT + 16, y, row.verdict)
        return
    start, end = sorted((_x(1, powers), _x(row.ratio, powers)))
    yield _box(start, y - 11, end - start, 13, COLOURS[row.verdict])
    yield _box(_x(row.least, powers) - 1, y - 13, 2, 17, "black")
    yield _text(RIGHT + 16, y, f"{row.ratio:.2f} {row.verdict}")


def svg(groups: dict[str, list[Row]]) -> str:
    drawn = {title: rows for title, rows in groups.items() if any(row.ratio for row in rows)}
    logs = [math.log2(x) for rows in drawn.values() for r in rows for x in (r.ratio or 1, r.least)]
    powers = range(math.floor(min([-1, *logs])), math.ceil(max([2, *logs])) + 1)
    parts, y = [_text(10, 22, TITLE, 'font-size="15"')], TOP
    parts += [_text(_x(2**p, powers), 46, f"{2**p:g}", 'text-anchor="middle"') for p in powers]
    for title, rows in drawn.items():
        parts.append(_text(10, y + 4, title, 'font-weight="bold"'))
        for power in powers:
            colour = "#ddd" if power else "#888"
            parts.append(_box(_x(2**power, powers), y + 9, 1, LINE * len(rows), colour))
        for row in rows:
            y += LINE
            parts += _bar(row, y + 4, powers)
        y += LINE + 6
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"',
            ' font-family="sans-serif" font-size="12">',
            _box(0, 0, WIDTH, y, "white"),
            *parts,
            "</svg>\n",
        ]
    )
