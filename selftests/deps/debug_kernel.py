# SPDX-License-Identifier: MIT
"""A small 6.12 kernel with KASAN, lockdep and kmemleak, built from Debian's source."""

import os
import shutil
from pathlib import Path

from . import cache, debian
from .kernel import Kernel

NAME = "debug"
SOURCE = "linux-source-6.12"
CONFIG = Path(__file__).with_name("debug.config")
TOOLS = "bc bison flex gcc kmod libelf-dev libssl-dev make xz-utils".split()


def _configure(tree: Path) -> None:
    cache.run("make", "tinyconfig", cwd=tree)
    with (tree / ".config").open("a") as config:
        config.write(CONFIG.read_text())
    cache.run("make", "olddefconfig", cwd=tree)

    wanted = {line for line in CONFIG.read_text().split() if line.startswith("CONFIG_")}
    lost = wanted - set((tree / ".config").read_text().split())
    if lost := {line for line in lost if not line.endswith("=n")}:
        raise cache.Error(f"{SOURCE} does not accept {', '.join(sorted(lost))}")


def _build(root: Path) -> None:
    debian.install(TOOLS)
    debian.unpack([SOURCE], root)
    cache.run("tar", "-xf", root / f"usr/src/{SOURCE}.tar.xz", cwd=root)
    shutil.rmtree(root / "usr")
    tree = root / SOURCE
    _configure(tree)

    cache.run("make", f"-j{len(os.sched_getaffinity(0))}", "bzImage", "modules", cwd=tree)
    cache.run("make", f"INSTALL_MOD_PATH={root}", "modules_install", cwd=tree)
    kernel = _found_in(root)
    for link in kernel.kdir, kernel.image:
        link.parent.mkdir(parents=True)
    tree.rename(kernel.kdir)
    # With KASAN, QEMU cannot boot the ELF file directly, so it gets the bzImage.
    kernel.image.symlink_to(kernel.kdir / "arch/x86/boot/bzImage")


def _found_in(root: Path) -> Kernel:
    return Kernel(NAME, next(root.glob("lib/modules/*")).name, root)


def get() -> Kernel:
    return _found_in(cache.entry(f"linux-{NAME}", CONFIG.read_text(), _build))
