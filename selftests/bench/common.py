# SPDX-License-Identifier: MIT
"""What the sections of the benchmark share."""

from deps import cache

FOLDER = cache.root() / "bench"


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:24}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_target(what: str, value: float, limit: float, unit: str) -> None:
    result = verdict(value <= limit)
    print(f"{what}: {value:.2f}{unit}; at most {limit:g}{unit}: {result}", flush=True)
