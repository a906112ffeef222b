# SPDX-License-Identifier: MIT
"""Debian's kernels and headers, unpacked in the cache and never installed."""

import lzma
import shutil
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import backports, cache, debian

# These name meta-packages, because exact versions are removed from the archive.
FLAVOURS = {"6.1": "amd64", "6.12": "6.12-amd64"}
# The newest kernel in the next Debian release's backports at the time the cache was filled.
LATEST = "latest"
SERIES = [*FLAVOURS, LATEST]


@dataclass(frozen=True)
class Kernel:
    series: str
    release: str
    root: Path

    @property
    def kdir(self) -> Path:
        return self.root / f"usr/src/linux-headers-{self.release}"

    @property
    def modules(self) -> Path:
        return self.root / "lib/modules" / self.release

    @property
    def image(self) -> Path:
        return self.root / "boot/vmlinux"


def _found_in(series: str, root: Path) -> Kernel:
    return Kernel(series, next(root.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-"), root)


def _packages(series: str) -> list[str]:
    image = debian.dependency(f"linux-image-{FLAVOURS[series]}", r"linux-image-\S+")
    headers = debian.dependency(f"linux-headers-{FLAVOURS[series]}", r"linux-headers-\S+")
    common = debian.dependency(headers, r"linux-headers-\S+-common")
    return [image, headers, common, debian.dependency(headers, r"linux-kbuild-\S+")]


def _relocate_headers(kernel: Kernel) -> None:
    makefile = kernel.kdir / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{kernel.root}/usr/src/"))


def _use_own_tools(kernel: Kernel) -> None:
    """Have kbuild run the compiler and the tools that were unpacked with the headers."""
    programs = kernel.root / "usr/bin"
    backports.wrap_programs(kernel.root)
    with (kernel.kdir / ".kernelvariables").open("a") as variables:
        variables.write(f"override CROSS_COMPILE = {programs}/x86_64-linux-gnu-\n")
        variables.write(f"override PAHOLE = {programs}/pahole\n")
        variables.write(f"export PATH := {programs}:$(PATH)\n")


def _unpack_latest(root: Path) -> None:
    with tempfile.TemporaryDirectory(dir=root) as state:
        apt = backports.Apt(Path(state))
        # The image's own package has no files, and would bring an initramfs generator.
        image = apt.dependency("linux-image-amd64", r"linux-image-\S+")
        parts = [apt.dependency(image, rf"linux-{part}-\S+") for part in ("binary", "modules")]
        apt.unpack([*parts, "linux-headers-amd64"], root)

    # Arrange the files as Debian 12's kernel packages do.
    (root / "lib").symlink_to("usr/lib")
    (root / "boot").mkdir(exist_ok=True)
    vmlinuz = next(root.glob("lib/modules/*/vmlinuz"))
    vmlinuz.rename(root / f"boot/vmlinuz-{vmlinuz.parent.name}")
    _use_own_tools(_found_in(LATEST, root))


def _decompress_image(kernel: Kernel) -> None:
    """Extract the ELF file for QEMU, since an emulated CPU takes seconds to decompress it."""
    image = (kernel.root / f"boot/vmlinuz-{kernel.release}").read_bytes()
    # The x86 boot protocol: setup_sects, then payload_offset and payload_length.
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1F1] + 1) * 512 + offset
    payload = image[start : start + length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        elf = lzma.decompress(payload)
    else:
        elf = subprocess.run(["zstd", "-d"], input=payload, capture_output=True, check=True).stdout
    kernel.image.write_bytes(elf)


def get(series: str) -> Kernel:
    def fill(root: Path) -> None:
        if series == LATEST:
            _unpack_latest(root)
        else:
            debian.unpack(_packages(series), root)
        kernel = _found_in(series, root)
        _relocate_headers(kernel)
        _decompress_image(kernel)
        cache.run("depmod", "-b", root, kernel.release)

    debian.install(debian.KERNEL)
    return _found_in(series, cache.entry(f"linux-{series}", "1", fill))


def tools() -> Path:
    """Extract the few files that are only in the kernel's source, under their usual paths."""
    source = "linux-source-6.12"
    files = [
        "scripts/checkpatch.pl",
        "scripts/const_structs.checkpatch",
        "scripts/spelling.txt",
        "tools/testing/selftests/kselftest.h",
        "tools/testing/selftests/kselftest_harness.h",
    ]

    def fill(root: Path) -> None:
        debian.install(["xz-utils"])
        debian.unpack([source], root)
        tarball = root / f"usr/src/{source}.tar.xz"
        members = [f"{source}/{file}" for file in files]
        cache.run("tar", "-xmf", tarball, "--strip-components=1", *members, cwd=root)
        shutil.rmtree(root / "usr")

    return cache.entry("linux-tools", " ".join(files), fill)
