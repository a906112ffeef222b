# SPDX-License-Identifier: MIT
"""Faults that a test in the guest can order: Documentation/testing.rst lists them.

The guest renames a one-line file to `order`, and finds a number in `answer`.
"""

import os
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path

from deps.cache import Error

from . import qemu
from .crash import Recorder
from .link import CAPSULE_RESPONSE, COMMAND_SIZE, DATA_OFFSET, DATA_TO_HOST, ENTRY, Kind, Link
from .sidecar import Sidecar
from .target import Target


class Control:
    def __init__(
        self, exchange: Path, link: Link, target: Target | Sidecar, recorder: Recorder
    ) -> None:
        self.exchange, self.link, self.target, self.disk = exchange, link, target, recorder.disk
        self.orders: dict[str, Callable[..., int | None]] = {
            "hold": lambda: link.holding.add(Kind.WRITING),
            "hold-stages": lambda: link.holding.update({Kind.READING, Kind.EARLY_FETCH}),
            "hold-first-fetches": lambda: link.holding.add(Kind.EARLY_FETCH),
            "hold-fetches": lambda: link.holding.add(Kind.LATE_FETCH),
            "held": link.count_held,
            "held-first-fetches": link.count_held_fetches,
            "release": link.release,
            "pass": link.pass_held,
            "pass-first": link.pass_first,
            "pass-heads": link.pass_heads,
            "cut-path": lambda path: link.cut({path}),
            "cut": lambda: link.cut(set(range(len(qemu.TARGET_ADDRESSES)))),
            "cut-held": lambda: link.cut({connection.path for connection, _ in link.held}),
            "reconnect": link.down.clear,
            "stop": target.pause,
            "kill": target.kill,
            "answer": partial(self._answer_with, Kind.WRITING),
            "answer-stages": partial(self._answer_with, Kind.READING),
            "fetched": self._fetched_with,
            "lose": self._lose,
            "lose-held": link.lose_held,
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

    def _answer_with(self, kind: Kind, status: int, result: int) -> None:
        def tamper(_command: bytes, response: bytearray) -> None:
            struct.pack_into("<Q", response, ENTRY, result)
            struct.pack_into("<H", response, ENTRY + 14, status << 1)

        self.link.tampers[kind, CAPSULE_RESPONSE] = tamper

    def _fetched_with(self, word: int, value: int) -> None:
        def tamper(_command: bytes, data: bytearray) -> None:
            if not any(data[ENTRY + 4 : ENTRY + 8]):  # This is the start of the transfer.
                struct.pack_into("<I", data, data[DATA_OFFSET] + 4 * word, value)

        self.link.tampers[Kind.EARLY_FETCH, DATA_TO_HOST] = tamper

    def _lose(self, count: int) -> int:
        """Return how many of the last order's losses have not happened."""
        with self.link.lock:
            left, self.link.handles_to_lose = self.link.handles_to_lose, count
        return left

    def _count_with(self, count: int) -> None:
        """This works only for small commands, whose extent lists are in the capsule."""

        def tamper(command: bytes, _response: bytearray) -> None:
            (out_list,) = struct.unpack_from("<I", command, ENTRY + 44)
            (block,) = struct.unpack_from("<Q", command, ENTRY + COMMAND_SIZE + out_list + 16)
            with self.disk.path.open("r+b") as file:
                os.pwrite(file.fileno(), struct.pack("<I", count), block * self.disk.lba)

        self.link.tampers[Kind.WRITING, CAPSULE_RESPONSE] = tamper

    def _restore(self) -> None:
        self.link.tampers.clear()
        self._lose(0)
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
