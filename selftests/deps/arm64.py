# SPDX-License-Identifier: MIT
"""The arm64 cross compiler and emulator, and a sysroot of Debian's arm64 libraries."""

import os
import tempfile
from pathlib import Path

from . import cache, debian

TRIPLET = "aarch64-linux-gnu"
TOOLS = f"gcc-{TRIPLET} libc6-dev-arm64-cross qemu-user".split()
LIBRARIES = """libnvme-dev libpcre2-dev libseccomp-dev libssl-dev libxxhash-dev libzstd-dev
               zlib1g-dev""".split()
# The cross compiler's C library.  The programs also run with it.
LIBC = Path("/usr") / TRIPLET


def _download(state: Path) -> list[Path]:
    """Use a private apt state, so that arm64 is not added to the machine's architectures."""
    apt = debian.private_apt(state, [], "APT::Architecture=arm64", "APT::Architectures=arm64")
    fetch = ["-qy", "--download-only", "--no-install-recommends", "install"]
    cache.run("apt-get", *apt, *fetch, *LIBRARIES)
    return sorted(state.glob("archives/*.deb"))


def _fill(root: Path) -> None:
    with tempfile.TemporaryDirectory(dir=root) as state:
        for deb in _download(Path(state)):
            # Skip the C library, whose revision may differ from the cross compiler's.
            if not deb.name.startswith(("libc6", "libc-", "linux-libc-")):
                cache.run("dpkg-deb", "-x", deb, root)
    for link in filter(Path.is_symlink, list(root.rglob("*"))):
        if (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(f"{root}{target}")


def sysroot() -> Path:
    debian.install(TOOLS)
    return cache.entry("sysroot-arm64", " ".join(LIBRARIES), _fill)
