# SPDX-License-Identifier: MIT
"""Draw ratios as panels of bars.  All panels have the same scale, which is logarithmic."""

import math
from collections.abc import Iterator
from html import escape

from bench.table import Row

TITLE = "bpe's speed over that of the quickest peer in each row"
SUBTITLE = "One primed thread, unseen text, equal answers.  The peers are fastokens, gigatoken and "
SUBTITLE += "Hugging Face tokenizers."

COLUMNS, MARGIN, TOP, LINE = 3, 16, 80, 20
# The widths of a panel and of its parts.
PANEL, LABELS, BARS = 300, 122, 122
AHEAD, BEHIND, GREY = "#3b7dbf", "#e08a2e", "#666"


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _panel(title: str, rows: list[Row], powers: range) -> Iterator[str]:
    def x(ratio: float) -> float:
        return LABELS + BARS * (math.log2(ratio) - powers[0]) / (len(powers) - 1)

    bottom = 8 + LINE * len(rows)
    yield _text(0, 0, title, 'font-weight="bold"')
    for power in powers:
        yield _box(x(2**power), 8, 1, bottom - 8, "#ddd" if power else GREY)
        style = f'text-anchor="middle" font-size="10" fill="{GREY}"'
        yield _text(x(2**power), bottom + 12, f"{2**power:g}", style)
    for number, row in enumerate(rows):
        assert row.ratio
        y = 22 + LINE * number
        start, end = sorted((x(1), x(row.ratio)))
        yield _text(0, y, row.label)
        yield _box(start, y - 11, end - start, 14, AHEAD if row.ratio >= 1 else BEHIND)
        yield _text(end + 4, y, f"{row.ratio:.1f}\N{MULTIPLICATION SIGN}")


def svg(panels: dict[str, list[Row]]) -> str:
    logs = [math.log2(row.ratio) for rows in panels.values() for row in rows if row.ratio]
    powers = range(math.floor(min(0, *logs)), math.ceil(max(1, *logs)) + 1)
    panel_height = LINE * max(map(len, panels.values())) + 52
    width = MARGIN + COLUMNS * PANEL
    height = TOP + panel_height * math.ceil(len(panels) / COLUMNS) - LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        ' font-family="Helvetica, Arial, sans-serif" font-size="12">',
        _box(0, 0, width, height, "white"),
        _text(MARGIN, 28, TITLE, 'font-size="16" font-weight="bold"'),
        _text(MARGIN, 48, SUBTITLE, f'fill="{GREY}"'),
    ]
    for number, (title, rows) in enumerate(panels.items()):
        line, column = divmod(number, COLUMNS)
        corner = f"{MARGIN + PANEL * column} {TOP + panel_height * line}"
        parts += [f'<g transform="translate({corner})">', *_panel(title, rows, powers), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
