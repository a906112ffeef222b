# SPDX-License-Identifier: MIT
"""A Debian 12 guest under systemd, booted from a temporary copy of its disk."""

import base64
import socket
import tarfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from deps import cache, kernel, system
from vm import qemu
from vm.child import Child

BOOT_TIMEOUT = 600
# One command builds the module with DKMS, which is slow on an emulated CPU.
COMMAND_TIMEOUT = 3600
UNIT = """[Service]
ExecStart=/bin/sh -c "tar -xf /dev/vda -C /run agent && exec sh /run/agent"
Restart=on-failure
"""
# The guest boots without these units or an initramfs, which take minutes on an emulated CPU.
UNNEEDED = """systemd-udev-trigger.service modprobe@.service ldconfig.service
              systemd-journal-catalog-update.service systemd-update-utmp.service
              dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount
              sys-kernel-tracing.mount""".split()
KERNEL_ARGS = [
    *"root=/dev/nvme0n1 rootwait rw modules_load=virtio_pci,virtio_blk,virtio_console".split(),
    "systemd.unit=agent.service",
    "systemd.default_timeout_start_sec=600",
    *(f"systemd.mask={unit}" for unit in UNNEEDED),
]


class Machine:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.replies = connection.makefile("rb")

    def attempt(self, script: str) -> tuple[int, str]:
        """Run SCRIPT as root in /payload, under `sh -e`."""
        self.connection.sendall(base64.b64encode(script.encode()) + b"\n")
        status, _, output = self.replies.readline().partition(b" ")
        if not status:
            raise cache.Error("the guest has stopped")
        return int(status), base64.b64decode(output).decode(errors="replace").strip()

    def run(self, script: str) -> str:
        status, output = self.attempt(script)
        if status:
            raise cache.Error(f"`{script}` failed with status {status}:\n{output}")
        return output


def _disks(folder: Path, payload: list[Path]) -> list[str]:
    """QEMU's options for the system (on another vendor's NVMe), the payload and a blank disk."""
    cache.run("cp", "--sparse=always", system.get().disk, folder / "nvme")
    (folder / "unit").write_text(UNIT)
    add_unit = "write unit /etc/systemd/system/agent.service"
    cache.run("debugfs", "-w", "-R", add_unit, "nvme", cwd=folder)
    with tarfile.open(folder / "vda", "w", dereference=True) as tar:
        for path in [Path(__file__).with_name("agent"), *payload]:
            tar.add(path, path.name)
    cache.run("truncate", "-s", "64M", folder / "vdb")
    drives = [f"if=virtio,format=raw,cache=unsafe,file={folder}/vd{letter}" for letter in "ab"]
    return [*qemu.pcie_nvme(folder / "nvme"), *(word for d in drives for word in ("-drive", d))]


@contextmanager
def boot(folder: Path, payload: list[Path]) -> Iterator[Machine]:
    no_initrd = folder / "initrd"
    no_initrd.write_bytes(bytes(512))
    accel = qemu.accelerator(kernel.get("6.1"))
    argv = [
        *qemu.machine(accel, system.get().image, no_initrd, folder / "console", KERNEL_ARGS),
        *_disks(folder, payload),
        *"-nic user,restrict=on,model=virtio-net-pci -device virtio-serial".split(),
        *("-chardev", f"socket,id=agent,path={folder}/agent"),
        *("-device", "virtserialport,chardev=agent,name=agent"),
    ]
    with socket.create_server(str(folder / "agent"), family=socket.AF_UNIX) as server:
        server.settimeout(60)
        child = Child(argv, folder / "qemu.log")
        try:
            with closing(server.accept()[0]) as connection:
                machine = Machine(connection)
                connection.settimeout(BOOT_TIMEOUT)
                if machine.replies.readline() != b"ready\n":
                    raise cache.Error(f"the guest did not boot: see the logs in {folder}")
                connection.settimeout(COMMAND_TIMEOUT)
                yield machine
        finally:
            child.stop()
            (folder / "nvme").unlink()
