# SPDX-License-Identifier: MIT
"""make deb VERSION FOLDER: each part's packaging/NAME.control and its siblings make a package."""

import email.utils
import gzip
import hashlib
import os
import shutil
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from stage import CHECKOUT, files, run, stage

MAINTAINER = "The bpe project <bpe@example.invalid>"
# A package's part, and the rule that installs its files.
PACKAGES = {
    "bpe-dkms": ("kmod", "install-dkms"),
    "libbpe0": ("userspace/lib", "install-lib-shared"),
    "libbpe-dev": ("userspace/lib", "install-lib-dev"),
    "bpe": ("userspace/cli", "install-cli"),
    "bpe-target": ("userspace/target", "install-target"),
}
TOOLS = ("dpkg-architecture", "dpkg-deb", "dpkg-shlibdeps", "strip")
SCRIPTS = ("postinst", "prerm", "postrm")
COPYRIGHT = """\
Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/
Upstream-Name: bpe

Files: *
Copyright: {holder}
License: Expat
{mit}

Files: Kbuild kmod/*
Copyright: {holder}
License: GPL-2
 See /usr/share/common-licenses/GPL-2.

Files: uapi/*
Copyright: {holder}
License: GPL-2 with Linux-syscall-note exception
 See /usr/share/common-licenses/GPL-2. A program does not become a derived work
 by using these headers: https://spdx.org/licenses/Linux-syscall-note.html
"""


@dataclass(frozen=True)
class Release:
    version: str
    arch: str
    multiarch: str
    date: int


def write(path: Path, data: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(mode)


def compress(path: Path) -> None:
    packed = path.with_name(f"{path.name}.gz")
    if path.is_symlink():
        packed.symlink_to(f"{path.readlink()}.gz")
    else:
        write(packed, gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()


def add_documents(root: Path, name: str, release: Release) -> None:
    notice = (CHECKOUT / "LICENSE").read_text().partition("Copyright (c) ")[2]
    holder, _, mit = notice.strip().partition("\n\n")
    mit = textwrap.indent(mit.replace("\n\n", "\n.\n"), " ")
    changelog = (
        f"bpe ({release.version}) unstable; urgency=medium\n\n"
        f"  * Build version {release.version} from its source tree.\n\n"
        f" -- {MAINTAINER}  {email.utils.formatdate(release.date).replace('-0000', '+0000')}\n"
    )
    folder = root / "usr/share/doc" / name
    write(folder / "copyright", COPYRIGHT.format(holder=holder, mit=mit).encode())
    write(folder / "changelog", changelog.encode())
    for path in [folder / "changelog", *files(root / "usr/share/man")]:
        compress(path)


def strip(root: Path) -> list[Path]:
    """Return the programs and shared libraries."""
    linked = []
    for path in files(root):
        if path.suffix == ".a":
            run("strip", "--strip-debug", "-D", "-R", ".comment", path)
        elif not path.is_symlink() and path.read_bytes().startswith(b"\x7fELF"):
            run("strip", "--strip-unneeded", "-R", ".comment", "-R", ".note", path)
            linked.append(path)
    return linked


def shared_libraries(linked: list[Path], work: Path) -> str:
    if not linked:
        return ""
    # dpkg-shlibdeps insists on a source package around it.
    write(work / "debian/control", b"")
    found = run("dpkg-shlibdeps", "-O", "--warnings=0", *linked, cwd=work)
    return found.strip().removeprefix("shlibs:Depends=")


def add_control(root: Path, name: str, release: Release, shlibs: str) -> None:
    shipped = {p.relative_to(root): p.read_bytes() for p in files(root) if not p.is_symlink()}
    settings = [path for path in shipped if path.parts[0] == "etc"]
    members = {
        path.suffix[1:]: path.read_text()
        for path in (CHECKOUT / PACKAGES[name][0] / "packaging").glob(f"{name}.*")
        if path.suffix[1:] in ("control", "shlibs", "triggers", *SCRIPTS)
    }
    arch = "" if "Architecture:" in members["control"] else f"Architecture: {release.arch}\n"
    members["control"] = (
        f"Package: {name}\nSource: bpe\nVersion: {release.version}\n{arch}"
        f"Maintainer: {MAINTAINER}\nPriority: optional\n"
        f"Installed-Size: {sum(len(data) // 1024 + 1 for data in shipped.values())}\n"
        f"{members['control']}"
    )
    members["conffiles"] = "".join(f"/{path}\n" for path in settings)
    members["md5sums"] = "".join(
        f"{hashlib.md5(data, usedforsecurity=False).hexdigest()}  {path}\n"
        for path, data in shipped.items()
        if path not in settings
    )
    for member, text in members.items():
        if filled := text.replace("@VERSION@", release.version).replace("@SHLIBS@", shlibs):
            write(root / "DEBIAN" / member, filled.encode(), 0o755 if member in SCRIPTS else 0o644)


def build(name: str, release: Release, out: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        root = Path(work, "debian", name)
        layout = f"PREFIX=/usr LIBDIR=/usr/lib/{release.multiarch} MANDIR=/usr/share/man"
        stage(root, *layout.split(), "SYSCONFDIR=/etc", PACKAGES[name][1])
        add_documents(root, name, release)
        (root / "DEBIAN").mkdir()
        add_control(root, name, release, shared_libraries(strip(root), Path(work)))
        run("dpkg-deb", "--root-owner-group", "--build", root, out)


def main() -> None:
    version, out = sys.argv[1], Path(sys.argv[2]).absolute()
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"make deb needs {', '.join(missing)}: run `selftests/setup build-packages`")
    host = dict(line.split("=", 1) for line in run("dpkg-architecture").splitlines())
    date = int(os.environ.get("SOURCE_DATE_EPOCH") or time.time())
    release = Release(version, host["DEB_HOST_ARCH"], host["DEB_HOST_MULTIARCH"], date)

    out.mkdir(parents=True, exist_ok=True)
    for name in PACKAGES:
        for old in out.glob(f"{name}_*.deb"):
            old.unlink()
        build(name, release, out)
    print(*sorted(out.glob("*.deb")), sep="\n")


if __name__ == "__main__":
    main()
