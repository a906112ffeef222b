# SPDX-License-Identifier: MIT
"""A piece of `make test` that can run beside any other."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from deps import cache

from .results import Case, Outcome, count


@dataclass
class Report:
    cases: list[Case] = field(default_factory=list)
    text: str = ""

    def add(self, cases: list[Case], log: str) -> None:
        """The user sees LOG only if it explains a failure."""
        self.cases += cases
        if count(cases, Outcome.FAILED):
            self.text += log


@dataclass(frozen=True)
class Job:
    name: str
    # Its argument is an empty folder, which is kept for its logs.
    run: Callable[[Path], Report]
    # The number of guests that it has running at once, if that is more than one.
    slots: int = 1


def logged(argv: list[str | Path], log: Path, env: dict[str, str]) -> tuple[int, str]:
    """Return the command's status and output."""
    with log.open("wb") as file:
        status = subprocess.call(
            argv, cwd=cache.CHECKOUT, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    return status, log.read_text(errors="replace")


def programs(part: Path, out: Path) -> list[Path]:
    """List tests by their sources, so that one that was not built fails instead of vanishing."""
    built = [out / "selftests" / part.name / source.stem for source in part.glob("*_test.c")]
    return sorted(built) + sorted(part.glob("*_test.sh"))
