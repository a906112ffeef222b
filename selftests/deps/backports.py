# SPDX-License-Identifier: MIT
"""A later Debian's packages, unpacked in a folder and run from there.

apt runs with a private state in which nothing is installed.  It therefore fetches
every dependency, including libc, and leaves the machine's own state alone.
"""

import shlex
from pathlib import Path

from . import cache, debian

RELEASE = "trixie"
BACKPORTS = f"{RELEASE}-backports"
LIBRARIES = "usr/lib/x86_64-linux-gnu"


class Apt:
    def __init__(self, state: Path) -> None:
        self.debs = state / "archives"
        suites = [f"{debian.mirror()} {suite}" for suite in (RELEASE, BACKPORTS)]
        self.options = debian.private_apt(state, suites, f"APT::Default-Release={BACKPORTS}")

    def dependency(self, package: str, pattern: str) -> str:
        return debian.dependency(package, pattern, self.options)

    def unpack(self, packages: list[str], root: Path) -> None:
        """Unpack the packages and their dependencies under ROOT, without running their scripts."""
        fetch = ["-qy", "--download-only", "--no-install-recommends", "install"]
        cache.run("apt-get", *self.options, *fetch, *packages)
        for deb in sorted(self.debs.glob("*.deb")):
            cache.run("dpkg-deb", "-x", deb, root)


def _is_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not path.stat().st_mode & 0o100:
        return False
    with path.open("rb") as file:
        head = file.read(4096)
    return head.startswith(b"\x7fELF") and b"/ld-linux-x86-64.so.2\0" in head


def wrap_programs(root: Path) -> None:
    """Make each program under ROOT a script that runs it with ROOT's loader and libraries."""
    libraries = root / LIBRARIES
    loader = [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries)]
    # Skip libraries: some, such as libc, are executable and would be taken for programs.
    paths = [path for path in root.glob("usr/**/*") if ".so" not in path.suffixes]
    for path in filter(_is_program, paths):
        program = path.rename(f"{path}.elf")
        # Keep argv[0], which gcc uses to find its other programs.
        command = shlex.join([*loader, "--argv0", str(path), str(program)])
        path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        path.chmod(0o755)
