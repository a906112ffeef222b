# SPDX-License-Identifier: MIT
"""Run the Makefile's install rules into a folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def run(*argv: str | Path, cwd: Path = CHECKOUT) -> str:
    """Return a command's output, or exit after its own message."""
    # The calling make's variables are passed on, but not its job server, whose pipe is closed.
    flags = re.sub(r"(^| )(-j\d*|--jobserver-\S+)", "", os.environ.get("MAKEFLAGS", ""))
    env = {**os.environ, "MAKEFLAGS": flags}
    done = subprocess.run(argv, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{argv[0]} failed")
    return done.stdout


def stage(folder: Path, *make_args: str) -> None:
    os.umask(0o022)
    folder.mkdir(parents=True, exist_ok=True)
    run("make", "-s", f"DESTDIR={folder}", *make_args)


def files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
