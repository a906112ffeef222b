# SPDX-License-Identifier: MIT
"""Debian packages: installed, or only unpacked."""

import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from . import cache

BUILD = """ca-certificates curl dpkg-dev gcc libc6-dev make pkgconf libnvme-dev libpcre2-dev
           libssl-dev libxxhash-dev libzstd-dev zlib1g-dev""".split()
KERNEL = "binutils gcc-12 kmod libelf1 libssl3 make pahole xz-utils zstd".split()
# The guest runs the host's /usr, so its tools are installed here too.
VM = """e2fsprogs kmod mount nvme-cli qemu-system-x86 util-linux util-linux-extra
        xfsprogs""".split()
TEST = """bash-completion dmsetup fdisk fio g++ libasan8 libtsan2 libubsan1 systemd
          git iproute2 python3-dev xfslibs-dev""".split()
FUZZ = "clang-14 libclang-rt-14-dev llvm-14".split()
LINT = "clang-tidy perl shellcheck sparse".split()
PYTHON = "ca-certificates python3-venv".split()


def _as_root(*argv: str) -> None:
    sudo = ["sudo"] if os.geteuid() else []
    cache.run(*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *argv)


@functools.cache
def update() -> None:
    with cache.locked(cache.root() / "locks/apt-update"):
        _as_root("apt-get", "-q", "update")


def _missing(packages: list[str]) -> list[str]:
    query = ["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n", *packages]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    except FileNotFoundError as error:
        raise cache.Error("the tests and the demo need Debian 12") from error
    return sorted(set(packages) - set(re.findall(r"^installed (\S+)$", lines, re.M)))


def install(packages: list[str]) -> None:
    if not _missing(packages):
        return
    with cache.locked(cache.root() / "locks/apt"), tempfile.TemporaryDirectory() as shims:
        if not (missing := _missing(packages)):
            return
        print("setup: installing", *missing, file=sys.stderr)
        update()
        # xfsprogs, kmod and others would rebuild the initramfs in /boot.
        Path(shims, "update-initramfs").symlink_to("/bin/true")
        _as_root(
            "apt-get",
            "-qy",
            "--no-install-recommends",
            f"-oDPkg::Path={shims}:/usr/sbin:/usr/bin:/sbin:/bin",
            "-oDPkg::Lock::Timeout=600",
            "install",
            *missing,
        )


def dependency(package: str, pattern: str) -> str:
    """Name the package that matches PATTERN among those that PACKAGE depends on."""
    update()
    depends = cache.run("apt-cache", "depends", package)
    if match := re.search(rf"Depends: ({pattern})$", depends, re.M):
        return match[1]
    raise cache.Error(f"{package} is not to be had: is bookworm-security among apt's sources?")


def unpack(packages: list[str], folder: Path) -> None:
    """Put the packages' files under FOLDER.  None of their scripts runs."""
    update()
    with tempfile.TemporaryDirectory(dir=folder) as debs:
        cache.run("apt-get", "-q", "download", *packages, cwd=Path(debs))
        for deb in sorted(Path(debs).glob("*.deb")):
            cache.run("dpkg-deb", "-x", deb, folder)


def busybox() -> Path:
    """Unpacked, since installing it would remove the host's own busybox."""
    folder = cache.entry("busybox", "1", lambda path: unpack(["busybox-static"], path))
    return folder / "bin/busybox"
