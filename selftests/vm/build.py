# SPDX-License-Identifier: MIT
"""Bring the build folder up to date, one process at a time."""

import os
from pathlib import Path

from deps import cache, debug_kernel
from deps import kernel as stock_kernel
from deps.kernel import Kernel


def folder() -> Path:
    name = os.environ.get("BPE_BUILD") or os.environ.get("O")
    return Path(name or cache.CHECKOUT / "build").resolve()


def make_name(path: Path) -> Path:
    """Name PATH as a plain `make` does, or its dependency files would not apply."""
    return path.relative_to(cache.CHECKOUT) if path.is_relative_to(cache.CHECKOUT) else path


def make(out: Path, *args: str) -> str:
    fresh = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "SANITIZE"]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    with cache.locked(out / ".lock"):
        return cache.run(
            *fresh, "make", "-s", jobs, f"O={make_name(out)}", *args, cwd=cache.CHECKOUT
        )


def userspace(out: Path, command: list[str]) -> None:
    """Build the product, the runner's own library, and the test programs that COMMAND names."""
    paths = (Path(os.path.abspath(word)) for word in command if word.endswith("_test"))
    tests = [str(make_name(path)) for path in paths if path.is_relative_to(out / "selftests")]
    make(out, "all", str(make_name(out / "selftests/vm/record.so")), *tests)


def kernel(name: str) -> Kernel:
    return debug_kernel.get() if name == debug_kernel.NAME else stock_kernel.get(name)


def module(out: Path, linux: Kernel) -> bytes:
    kmod_dir = out / "guest-kmod" / linux.kdir.name
    with cache.locked(kmod_dir / ".lock"):
        make(out, "module", f"KDIR={linux.kdir}", f"KMOD_DIR={kmod_dir}")
        return next(kmod_dir.rglob("bpe.ko")).read_bytes()
