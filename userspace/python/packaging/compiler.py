# SPDX-License-Identifier: MIT
"""The C compiler, as CC, CPPFLAGS, CFLAGS and LDFLAGS describe it."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

FLAGS = "-std=gnu11 -O2 -fPIC -pthread -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64".split()
SHARED = ["-shared", *shlex.split(os.environ.get("LDFLAGS", ""))]


def _command(*args: str | Path) -> list[str]:
    users = shlex.split(f"{os.environ.get('CPPFLAGS', '')} {os.environ.get('CFLAGS', '')}")
    return [*shlex.split(os.environ.get("CC") or "cc"), *FLAGS, *users, *map(str, args)]


def run(*args: str | Path) -> None:
    if subprocess.run(_command(*args), check=False).returncode:
        sys.exit(f"libbpe: this failed: {shlex.join(_command(*args))}")


def accepts(scratch: Path, source: str, *flags: str) -> bool:
    """Whether SOURCE makes a shared object with nothing left undefined."""
    probe = scratch / "probe.c"
    probe.write_text(source)
    command = _command(*SHARED, "-Wl,-z,defs", "-o", scratch / "probe.so", probe, *flags)
    try:
        return not subprocess.run(command, capture_output=True, check=False).returncode
    except FileNotFoundError:
        return False
