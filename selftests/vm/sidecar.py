# SPDX-License-Identifier: MIT
"""The device of --beside-nvmet: nvmet and bpe-target both run in the guest.

The guest reaches nvmet on its own loopback.  Its connections to bpe-target leave through the
relay, and come back through a forwarded port.  Orders for the process go over a serial line.
"""

import os
import select
import socket
from pathlib import Path

from deps.cache import Error

from . import qemu
from .disk import Disk
from .target import START_TIMEOUT


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Sidecar:
    def __init__(self, disk: Disk, folder: Path, exchange: Path) -> None:
        self.log = exchange / "sidecar.log"
        self.port = _free_port()
        self.port_file = folder / "target.port"
        self.port_file.write_text(str(self.port))
        line = folder / "serial"
        self.requests, self.replies = (self._fifo(line.with_suffix(end)) for end in (".in", ".out"))
        self.devices = qemu.virtio_disk(disk.path, disk.lba) + qemu.serial_line(line)

    @staticmethod
    def _fifo(path: Path) -> int:
        os.mkfifo(path)
        return os.open(path, os.O_RDWR)

    def _ask(self, verb: str) -> None:
        os.write(self.requests, f"{verb}\n".encode())
        answered = select.select([self.replies], [], [], START_TIMEOUT)[0]
        if not answered or os.read(self.replies, 1) != b"y":
            raise Error(f"in the guest, `sidecar {verb}` failed:\n{self.log.read_text()}".rstrip())

    def pause(self) -> None:
        self._ask("stop")

    def kill(self) -> None:
        self._ask("kill")

    def resume(self) -> None:
        self._ask("resume")
