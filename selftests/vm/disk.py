# SPDX-License-Identifier: MIT
"""The target's backing file.  It is formatted and checked on the host, which is quick."""

import errno
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from deps import cache

# Far enough in that a write which forgets the partition's start lands before it.
PARTITION_START = 256 << 20
SPARE_SIZE = 320 << 20
MBR_SIZE = 512


def _data(file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and content of each piece of the range that is not all zeros."""
    while True:
        try:
            start = os.lseek(file.fileno(), start, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        if start >= end:
            return
        piece = os.pread(file.fileno(), min(1 << 20, end - start), start)
        if piece != bytes(len(piece)):
            yield start, piece
        start += len(piece)


def _copy(source: Path, source_start: int, sink: Path, sink_start: int, size: int) -> None:
    with source.open("rb") as old, sink.open("wb") as new:
        new.truncate(sink_start + size)
        for offset, piece in _data(old, source_start, source_start + size):
            new.seek(offset - source_start + sink_start)
            new.write(piece)


def _xfs_prototype(files: Path, prototype: Path) -> Path:
    """This is how mkfs.xfs takes the files that a new file system starts with."""
    lines = ["none", "0 0", "d--755 0 0"]
    for file in sorted(files.absolute().iterdir()):
        if not file.is_file() or len(str(file).split()) > 1:
            raise cache.Error(f"{file}: mkfs.xfs needs plain files with no spaces in their paths")
        lines.append(f"{file.name} ---{file.stat().st_mode & 0o777:03o} 0 0 {file}")
    prototype.write_text("\n".join([*lines, "$\n"]))
    return prototype


class Disk:
    def __init__(self, folder: Path, fs: str, size: int, lba: int, partition: bool) -> None:
        self.path = folder / "disk.img"
        self.fs, self.size, self.lba = fs, size, lba
        self.start = PARTITION_START if partition else 0
        self.fs_path = folder / "partition.img" if partition else self.path

    def format(self, spare: bool = False, files: Path | None = None) -> None:
        with self.fs_path.open("wb") as file:
            file.truncate(self.size)
        if self.fs == "ext4":
            # Lazy initialization would add its own traffic to the link's counters.
            eager = "lazy_itable_init=0,lazy_journal_init=0"
            content = ["-d", str(files)] if files else ["-Oquota"]
            cache.run("mkfs.ext4", "-qF", "-b4096", *content, "-E", eager, self.fs_path)
        else:
            prototype = self.path.with_name("prototype")
            content = ["-p", str(_xfs_prototype(files, prototype))] if files else []
            cache.run("mkfs.xfs", "-qf", "-s", f"size={self.lba}", *content, self.fs_path)
        if self.start:
            _copy(self.fs_path, 0, self.path, self.start, self.size)
            self._write_mbr([self.size, SPARE_SIZE] if spare else [self.size])

    def _write_mbr(self, sizes: list[int]) -> None:
        entries, end = b"", self.start
        for size in sizes:
            entries += struct.pack("<4xB3xII", 0x83, end // self.lba, size // self.lba)
            end += size
        with self.path.open("r+b") as file:
            file.truncate(end)
            file.write(bytes(446) + entries.ljust(64, b"\0") + b"\x55\xaa")

    def problems(self) -> list[str]:
        if self.start:
            with self.path.open("rb") as file:
                if stray := next(_data(file, MBR_SIZE, self.start), None):
                    return [f"the disk was written outside its partition, near byte {stray[0]}"]
            _copy(self.path, self.start, self.fs_path, 0, self.size)
        try:
            cache.run("e2fsck" if self.fs == "ext4" else "xfs_repair", "-nf", self.fs_path)
        except cache.Error as error:
            return [f"the file system is damaged: {error}"]
        return []
