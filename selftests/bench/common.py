# SPDX-License-Identifier: MIT
"""What the sections of the benchmark share."""

import sys

from deps import cache, debian
from vm import build

FOLDER = cache.root() / "bench"


def build_package() -> None:
    debian.install([*debian.PYTHON, "python3-dev"])
    build.make(build.folder(), "python", f"PYTHON={sys.executable}")


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:24}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def judged(figure: float, met: bool) -> str:
    return f"{figure:.2f}: {verdict(met)}"


def print_target(what: str, value: float, limit: float, unit: str) -> None:
    result = verdict(value <= limit)
    print(f"{what}: {value:.2f}{unit}; at most {limit:g}{unit}: {result}", flush=True)


def format_table(rows: list[list[str]]) -> str:
    """Make a table of reStructuredText.  The first row has the headings."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["=" * width for width in widths]
    lines = rule, rows[0], rule, *rows[1:], rule
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def print_table(rows: list[list[str]]) -> None:
    print(format_table(rows), flush=True)
