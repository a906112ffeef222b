# SPDX-License-Identifier: MIT
"""Install Debian packages, or unpack them without installing."""

import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from . import cache

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

BUILD = """ca-certificates curl debhelper dh-dkms dpkg-dev g++ gcc libc6-dev make pkgconf
           python3-pip libnvme-dev libpcre2-dev libseccomp-dev libssl-dev libxxhash-dev libzstd-dev
           zlib1g-dev""".split()
KERNEL = "binutils gcc-12 kmod libelf1 libssl3 make pahole xz-utils zstd".split()
# The guest runs the host's /usr, so its tools are installed here too.
VM = """e2fsprogs kmod mount nvme-cli qemu-system-x86 util-linux util-linux-extra
        xfsprogs""".split()
TEST = """bash-completion dmsetup fdisk fio libasan8 libtsan2 libubsan1 systemd
          git iproute2 python3-dev python3-prometheus-client xfslibs-dev""".split()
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


def _repositories(label: str) -> list[str]:
    update()
    query = ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Label: {label}"]
    return cache.run("apt-get", *query).split()


def mirror() -> str:
    if mirrors := _repositories("Debian"):
        return mirrors[0].rstrip("/")
    raise cache.Error("none of apt's sources is a mirror of Debian")


def private_apt(state: Path, suites: list[str], *settings: str) -> list[str]:
    """Return options that make apt keep its state in STATE and see no package as installed.

    Each of SUITES is a mirror and a suite.  If it is empty, apt uses the machine's sources.
    """
    for folder in "lists/partial", "archives/partial", "none":
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    paths = {"Cache": "", "Cache::archives": "archives", "State": "", "State::status": "status"}
    if suites:
        lines = (f"deb [arch=amd64 signed-by={KEYRING}] {suite} main\n" for suite in suites)
        (state / "sources.list").write_text("".join(lines))
        paths |= {"Etc::SourceList": "sources.list", "Etc::Preferences": "none/preferences"}
        paths |= {"Etc::SourceParts": "none", "Etc::PreferencesParts": "none"}
    options = [f"-oDir::{name}={state / path}" for name, path in paths.items()]
    options += [f"-o{setting}" for setting in ("Debug::NoLocking=true", *settings)]
    cache.run("apt-get", *options, "-q", *(["--error-on=any"] if suites else []), "update")
    return options


@functools.cache
def _with_security() -> list[str]:
    """Return apt options that add bookworm-security, if the machine's sources lack it.

    Linux 6.12 is only in that suite, and a plain debootstrap does not enable it.
    """
    if _repositories("Debian-Security"):
        return []
    suites = [f"{mirror()} bookworm", f"{mirror()}-security bookworm-security"]
    with cache.locked(cache.root() / "locks/apt-security"):
        return private_apt(cache.root() / "apt-security", suites)


def dependency(package: str, pattern: str, apt: list[str] | None = None) -> str:
    """Name the package that matches PATTERN among those that PACKAGE depends on."""
    depends = cache.run("apt-cache", *(apt or _with_security()), "depends", package)
    if match := re.search(rf"Depends: ({pattern})$", depends, re.M):
        return match[1]
    raise cache.Error(f"{package} depends on no {pattern}")


def unpack(packages: list[str], folder: Path) -> None:
    """Unpack the packages under FOLDER, without running their scripts."""
    with tempfile.TemporaryDirectory(dir=folder) as debs:
        cache.run("apt-get", *_with_security(), "-q", "download", *packages, cwd=Path(debs))
        for deb in sorted(Path(debs).glob("*.deb")):
            cache.run("dpkg-deb", "-x", deb, folder)


def busybox() -> Path:
    """Unpack busybox-static, since installing it would remove the host's own busybox."""
    folder = cache.entry("busybox", "1", lambda path: unpack(["busybox-static"], path))
    return folder / "bin/busybox"


def dkms() -> Path:
    """Unpack dkms, since installing it would add hooks to the host's kernel packages."""
    return cache.entry("dkms", "1", lambda path: unpack(["dkms"], path)) / "usr/sbin/dkms"
