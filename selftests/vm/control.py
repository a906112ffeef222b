# SPDX-License-Identifier: MIT
"""Faults that a test in the guest can order: Documentation/testing.rst lists them.

The guest renames a one-line file to `order`, and finds a number in `answer`.
"""

import os
import signal
import struct
from collections.abc import Callable
from pathlib import Path

from deps.cache import Error

from . import qemu
from .crash import Recorder
from .link import ENTRY, Link
from .target import Target

COMMAND_SIZE = 64


class Control:
    def __init__(self, exchange: Path, link: Link, target: Target, recorder: Recorder) -> None:
        self.exchange, self.link, self.target, self.disk = exchange, link, target, recorder.disk
        self.orders: dict[str, Callable[..., int | None]] = {
            "hold": lambda: setattr(link, "holding", True),
            "held": lambda: len(link.held),
            "release": link.release,
            "pass": link.pass_held,
            "cut-path": lambda path: link.cut({path}),
            "cut": lambda: link.cut(set(range(len(qemu.TARGET_ADDRESSES)))),
            "cut-held": lambda: link.cut({connection.path for connection, _ in link.held}),
            "reconnect": link.down.clear,
            "stop": lambda: target.send(signal.SIGSTOP),
            "kill": target.kill,
            "answer": self._answer_with,
            "count": self._count_with,
            "fail-zeroes": lambda: setattr(link, "fails_zeroes", True),
            "restore": self._restore,
            "mend": self._restore,  # Tests written for release 0.1.0 use this name.
            "stain": recorder.stain,
            "record": recorder.record,
            "epoch": recorder.epoch,
            "stop-recording": recorder.stop,
            "crash": recorder.crash,
        }

    def _answer_with(self, status: int, result: int) -> None:
        def tamper(_command: bytes, response: bytearray) -> None:
            struct.pack_into("<Q", response, ENTRY, result)
            struct.pack_into("<H", response, ENTRY + 14, status << 1)

        self.link.tamper = tamper

    def _count_with(self, count: int) -> None:
        """This works only for small commands, whose extent lists are in the capsule."""

        def tamper(command: bytes, _response: bytearray) -> None:
            (out_list,) = struct.unpack_from("<I", command, ENTRY + 44)
            (block,) = struct.unpack_from("<Q", command, ENTRY + COMMAND_SIZE + out_list + 16)
            with self.disk.path.open("r+b") as file:
                os.pwrite(file.fileno(), struct.pack("<I", count), block * self.disk.lba)

        self.link.tamper = tamper

    def _restore(self) -> None:
        self.link.tamper = None
        self.link.fails_zeroes = False
        self.link.down.clear()
        self.target.resume()
        self.link.release()

    def poll(self) -> None:
        order, draft = self.exchange / "order", self.exchange / "answer.new"
        if not order.exists():
            return
        name, *args = order.read_text().split()
        order.unlink()
        if name not in self.orders:
            raise Error(f"unknown order `{name}`; the orders are {', '.join(self.orders)}")
        draft.write_text(f"{self.orders[name](*(int(arg, 0) for arg in args)) or 0}\n")
        draft.rename(self.exchange / "answer")
