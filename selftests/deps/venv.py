# SPDX-License-Identifier: MIT
"""The Python environment of the tests and the linters."""

from pathlib import Path

from . import cache, debian

REQUIREMENTS = cache.CHECKOUT / "selftests/requirements.txt"


def get() -> Path:
    def fill(path: Path) -> None:
        debian.install(debian.PYTHON)
        cache.run("/usr/bin/python3", "-m", "venv", path)
        cache.run(path / "bin/pip", "install", "--only-binary=:all:", "-r", REQUIREMENTS)

    return cache.entry("venv", REQUIREMENTS.read_text(), fill)


def python() -> Path:
    return get() / "bin/python"
