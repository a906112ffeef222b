# SPDX-License-Identifier: MIT
"""A later Debian's packages, unpacked in a folder and run from there.

apt gets a state of its own, in which nothing is installed, so it fetches all
that a package needs, down to libc, and the machine's own state is not touched.
"""

import re
import shlex
from pathlib import Path

from . import cache, debian

RELEASE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def _mirror() -> str:
    debian.update()
    query = ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    if mirrors := cache.run("apt-get", *query).split():
        return mirrors[0]
    raise cache.Error("none of apt's sources is a mirror of Debian")


class Apt:
    def __init__(self, state: Path) -> None:
        self.debs = state / "archives"
        for folder in state / "lists/partial", state / "none", self.debs / "partial":
            folder.mkdir(parents=True)
        (state / "status").touch()
        source = f"deb [arch=amd64 signed-by={KEYRING}] {_mirror()} {RELEASE}"
        (state / "sources.list").write_text(f"{source} main\n{source}-backports main\n")
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "none",
            "Dir::Etc::Preferences": state / "none/preferences",
            "Dir::Etc::PreferencesParts": state / "none",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::archives": self.debs,
            "APT::Default-Release": f"{RELEASE}-backports",
            "Debug::NoLocking": "true",
        }
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        cache.run("apt-get", *self.options, "-q", "--error-on=any", "update")

    def dependency(self, package: str, pattern: str) -> str:
        depends = cache.run("apt-cache", *self.options, "depends", package)
        if match := re.search(rf"Depends: ({pattern})$", depends, re.M):
            return match[1]
        raise cache.Error(f"in {RELEASE}-backports, {package} depends on no {pattern}")

    def unpack(self, packages: list[str], root: Path) -> None:
        """Put the packages, and all that they need, under ROOT.  None of their scripts runs."""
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
    # Some libraries, libc among them, can also be run.
    paths = [path for path in root.glob("usr/**/*") if ".so" not in path.suffixes]
    for path in filter(_is_program, paths):
        program = path.rename(f"{path}.elf")
        # gcc finds its other parts from its own name.
        command = shlex.join([*loader, "--argv0", str(path), str(program)])
        path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        path.chmod(0o755)
