# SPDX-License-Identifier: MIT
"""The guest's root: enough to reach the host's folders, and an /etc that suits them."""

import lzma
import os
from pathlib import Path

from deps import cache, debian
from deps.kernel import Kernel

from .cpio import Archive

BOOT_MODULES = "virtio_pci virtio_net 9pnet_virtio 9p quota_v2 nvme-tcp".split()
NVMET_MODULES = ["virtio_blk", "nvmet-tcp"]

ETC = {
    "passwd": "root:x:0:0::/root:/bin/sh\n"
    "tester:x:1000:1000::/tmp:/bin/sh\n"
    "nobody:x:65534:65534::/:/bin/sh\n",
    "group": "root:x:0:\nbpe:x:900:tester\ntester:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost guest\n",
    # For su and runuser.
    "pam.d/other": "auth required pam_rootok.so\n"
    "account required pam_permit.so\n"
    "session required pam_permit.so\n",
}


def busybox_only(init: str) -> Archive:
    archive = Archive()
    archive.file("/busybox", debian.busybox().read_bytes(), 0o755)
    archive.file("/init", init, 0o755)
    return archive


def _add_modules(archive: Archive, kernel: Kernel, names: list[str], args: list[str]) -> None:
    """List each module after those it needs, with its parameters from the kernel's ARGS."""
    modprobe = ["modprobe", "-C", os.devnull, "-d", str(kernel.root), "-S", kernel.release]
    lines = [line.split() for line in cache.run(*modprobe, "-aD", *names).splitlines()]
    order = ""
    for path in dict.fromkeys(Path(words[1]) for words in lines if words[0] == "insmod"):
        name = path.name.split(".")[0].replace("-", "_")
        data = path.read_bytes()
        archive.file(f"/boot/{name}.ko", lzma.decompress(data) if path.suffix == ".xz" else data)
        params = [arg.removeprefix(f"{name}.") for arg in args if arg.startswith(f"{name}.")]
        order += f"{name} {' '.join(params)}\n"
    archive.file("/boot/modules", order)


def _add_usr_links(archive: Archive, build: Path) -> None:
    for name in "bin", "sbin", "lib32", "lib64":
        archive.symlink(f"/{name}", f"usr/{name}")
    # /lib is a real folder, to have the guest's own modules, and libbpe where the
    # loader finds it even with an empty environment.
    for path in [*Path("/usr/lib").iterdir(), *build.glob("lib/*.so*")]:
        if path.name != "modules":
            archive.symlink(f"/lib/{path.name}", str(path))


def _add_etc(archive: Archive, search_path: str) -> None:
    for name, text in ETC.items():
        archive.file(f"/etc/{name}", text)
    archive.file("/etc/login.defs", f"ENV_PATH PATH={search_path}\nENV_SUPATH PATH={search_path}\n")
    archive.symlink("/etc/mtab", "/proc/mounts")
    for name in "/etc/ld.so.cache", "/etc/mke2fs.conf":
        archive.file(name, Path(name).read_bytes())
    for path in Path("/etc/alternatives").iterdir():
        if path.is_symlink() and "/share/man/" not in (target := os.readlink(path)):
            archive.symlink(str(path), target)


def add_identity(archive: Archive, host: int) -> None:
    """HOST counts from 1."""
    archive.file("/etc/nvme/hostid", f"b9e00000-0000-4000-8000-{host:012}\n")
    archive.file("/etc/nvme/hostnqn", f"nqn.2026-12.io.bpe:guest{host if host > 1 else ''}\n")


def create(
    kernel: Kernel, modules: list[str], args: list[str], build: Path, search_path: str
) -> Archive:
    archive = busybox_only(Path(__file__).with_name("init").read_text())
    for name in "/dev", "/proc", "/sys", "/root", "/run/lock", "/mnt/bpe":
        archive.folder(name)
    for name in "/tmp", "/var/tmp":
        archive.folder(name, 0o1777)
    # Older kernels load this module by name, and only once they need it.
    crc = ["crc32c_generic"] if any(kernel.modules.glob("kernel/crypto/crc32c_generic.*")) else []
    _add_modules(archive, kernel, [*crc, *BOOT_MODULES, *modules], args)
    _add_usr_links(archive, build)
    _add_etc(archive, search_path)
    return archive
