# SPDX-License-Identifier: MIT
"""The cache folder.  Each entry is made once, even if several processes ask for it at once."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class Error(Exception):
    """A failure whose message is enough for the user, so it is shown without a traceback."""


def root() -> Path:
    path = Path(os.environ.get("BPE_CACHE") or Path.home() / ".cache/bpe").absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    """Run a command and return its output.  The user sees the output only if it fails."""
    words = [str(word) for word in argv]
    path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, "PATH": path, "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError as error:
        raise Error(f"{words[0]} is not installed") from error
    if done.returncode:
        raise Error(f"`{shlex.join(words)}` failed:\n{done.stdout}{done.stderr}".rstrip())
    return done.stdout


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def entry(name: str, recipe: str, fill: Callable[[Path], None]) -> Path:
    """Return the folder NAME.  If it is missing or has another RECIPE, FILL makes it first.

    Venvs and kernel headers contain their own paths, so an entry is made in place
    and not renamed.  The stamp file is written last, and marks the entry as complete.
    """
    path = root() / name
    stamp = path / ".recipe"
    recipe = f"{path}\n{recipe}\n"
    with locked(root() / "locks" / name):
        if not stamp.exists() or stamp.read_text() != recipe:
            print(f"setup: preparing {path}", file=sys.stderr)
            if path.exists():
                shutil.rmtree(path)
            path.mkdir()
            fill(path)
            stamp.write_text(recipe)
    return path
