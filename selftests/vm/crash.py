# SPDX-License-Identifier: MIT
"""Puts the spare partition in the states that a loss of power could have left it in.

The target's writes between two flushes form an epoch.  A crash keeps all earlier
epochs, and any of the blocks that its own epoch wrote.
"""

import os
import random
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .disk import SPARE_SIZE, Disk

ENTRY = struct.Struct("=QQQ")
WRITE, ZERO, FLUSH = range(3)
BLOCK = 4096
STALE_BYTE = b"\xb7"
# The values of enum loss in selftests/storage/crash_test.c.
KEEP_FIRST_BLOCKS, KEEP_OTHER_BLOCKS, KEEP_AT_RANDOM, IGNORE_FLUSHED_PREWRITES = range(4)


class Write(NamedTuple):
    offset: int
    data: bytes

    def is_prewrite(self) -> bool:
        """Whether this pre-writes an output.  A file system's own writes are less uniform."""
        return len(self.data) > BLOCK and self.data.count(self.data[-1]) == len(self.data)

    def blocks(self, keep: Callable[[int], bool]) -> Iterator["Write"]:
        for at in range(0, len(self.data), BLOCK):
            if keep(at):
                yield Write(self.offset + at, self.data[at : at + BLOCK])


def _survivors(epochs: list[list[Write]], last: int, loss: int) -> Iterator[Write]:
    rng = random.Random(last)
    keep: Callable[[int], bool] = {
        KEEP_FIRST_BLOCKS: lambda at: at == 0,
        KEEP_OTHER_BLOCKS: lambda at: at != 0,
        KEEP_AT_RANDOM: lambda _: rng.random() < 0.5,
        IGNORE_FLUSHED_PREWRITES: lambda _: False,
    }[loss]
    for epoch in epochs[:last]:
        yield from (w for w in epoch if not (loss == IGNORE_FLUSHED_PREWRITES and w.is_prewrite()))
    for write in epochs[last]:
        yield from write.blocks(keep)


class Recorder:
    def __init__(self, disk: Disk, folder: Path) -> None:
        self.disk, self.log = disk, folder / "writes.log"
        self.start = disk.start + disk.size
        self.before = b""
        self.epochs: list[list[Write]] = [[]]
        self.changed: set[tuple[int, int]] = set()
        self.recording = False
        self.log_read = 0

    def preload(self, out: Path) -> list[str]:
        """The words to put before the target's command line."""
        return ["env", f"LD_PRELOAD={out}/selftests/vm/record.so", f"BPE_RECORD={self.log}"]

    def _put(self, writes: Iterator[Write]) -> None:
        with self.disk.path.open("r+b", buffering=0) as file:
            for write in writes:
                os.pwrite(file.fileno(), write.data, self.start + write.offset)

    def stain(self) -> None:
        """Fill every block with stale data, which must never appear in a file."""
        self.log.unlink(missing_ok=True)
        self._put(Write(at, STALE_BYTE * (1 << 20)) for at in range(0, SPARE_SIZE, 1 << 20))

    def record(self) -> None:
        """Start recording.  Everything that the partition holds so far counts as durable."""
        with self.disk.path.open("rb") as file:
            file.seek(self.start)
            self.before = file.read(SPARE_SIZE)
        self.log.write_bytes(b"")
        self.epochs, self.changed, self.recording, self.log_read = [[]], set(), True, 0

    def _entries(self) -> Iterator[tuple[int, Write]]:
        """Yield the log's new, complete entries.  The target may be writing the last one."""
        with self.log.open("rb") as file:
            file.seek(self.log_read)
            while len(head := file.read(ENTRY.size)) == ENTRY.size:
                kind, offset, size = ENTRY.unpack(head)
                data = file.read(size) if kind == WRITE else bytes(size)
                if len(data) < size:
                    return
                self.log_read = file.tell()
                yield kind, Write(offset - self.start, data)

    def epoch(self) -> int:
        """The number of the epoch that has not been flushed yet."""
        for kind, write in self._entries():
            if kind == FLUSH:
                if self.recording and self.epochs[-1]:
                    self.epochs.append([])
            elif write.offset >= 0:
                self.changed.add((write.offset, len(write.data)))
                if self.recording:
                    self.epochs[-1].append(write)
        return len(self.epochs) - 1

    def stop(self) -> int:
        """Return the last epoch.  Later writes are tracked only so that they can be undone."""
        last = self.epoch()
        self.recording = False
        return last

    def crash(self, epoch: int, loss: int) -> None:
        """The partition must not be mounted."""
        self.epoch()
        self._put(Write(at, self.before[at : at + size]) for at, size in self.changed)
        self._put(_survivors(self.epochs, epoch, loss))
