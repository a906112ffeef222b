# SPDX-License-Identifier: MIT
"""A Debian 12 disk with systemd and DKMS, on which a guest can install the packages."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from . import cache, debian

# The cloud kernel has few modules, which matters when an emulated CPU runs depmod.
PACKAGES = """dkms e2fsprogs gcc libc6-dev libnvme1 libpcre2-8-0 libssl3 libxxhash-dev
              libpcre2-dev libzstd-dev zlib1g-dev linux-headers-cloud-amd64
              linux-image-cloud-amd64 nvme-cli openssl pkgconf systemd-sysv udev fdisk""".split()
# fakeroot keeps the files' owners from tar to mke2fs.
PACK = """mkdir root && tar -xf root.tar -C root &&
          cp root/boot/vmlinuz-* vmlinuz &&
          mke2fs -q -t ext4 -L system -d root disk.img 3G"""


@dataclass(frozen=True)
class System:
    disk: Path
    image: Path


def _fill(folder: Path) -> None:
    debian.install(["e2fsprogs", "fakeroot", "mmdebstrap", "uidmap"])
    # Reach the archive with the same proxy and date settings as this machine's apt.
    keys = ["http", "Check-Valid-Until", "Check-Date"]
    settings = cache.run("apt-config", "dump", "--no-empty", *(f"Acquire::{key}" for key in keys))
    cache.run(
        "mmdebstrap",
        "--variant=apt",
        f"--include={','.join(PACKAGES)}",
        "--dpkgopt=force-unsafe-io",
        *(f"--aptopt={line}" for line in settings.splitlines()),
        "bookworm",
        folder / "root.tar",
    )
    cache.run("fakeroot", "sh", "-c", PACK, cwd=folder)
    (folder / "root.tar").unlink()
    shutil.rmtree(folder / "root")


def get() -> System:
    folder = cache.entry("system", " ".join(PACKAGES), _fill)
    return System(folder / "disk.img", folder / "vmlinuz")
