# SPDX-License-Identifier: MIT
"""Release 0.1.0, built from the checkout's own history."""

import os
from pathlib import Path

from . import cache
from .kernel import Kernel

VERSION = "0.1.0"
COMMIT = "edd4891b51545764ffe4ead6398c2585063a871f"


def in_history() -> bool:
    try:
        cache.run("git", "cat-file", "-e", f"{COMMIT}^{{commit}}", cwd=cache.CHECKOUT)
    except cache.Error:
        return False
    return True


def get(linux: Kernel) -> Path:
    """Return a folder with bin/bpe, bin/bpe-target, and module/bpe.ko for that kernel."""

    def fill(root: Path) -> None:
        cache.run("git", "archive", "-o", root / "source.tar", COMMIT, cwd=cache.CHECKOUT)
        cache.run("tar", "-xf", "source.tar", cwd=root)
        fresh = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "SANITIZE"]
        make = [*fresh, "make", "-s", f"-j{len(os.sched_getaffinity(0))}", "O=build"]
        cache.run(*make, "build/bin/bpe", "build/bin/bpe-target", cwd=root)
        cache.run(*make, "module", f"KDIR={linux.kdir}", f"KMOD_DIR={root}/build/module", cwd=root)

    return cache.entry(f"bpe-{VERSION}", f"{COMMIT} {linux.release}", fill) / "build"
