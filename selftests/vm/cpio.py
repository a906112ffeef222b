# SPDX-License-Identifier: MIT
"""An initramfs archive ("newc"), whose files belong to root whoever writes it."""

import stat
from pathlib import PurePosixPath


class Archive:
    def __init__(self) -> None:
        self._entries: dict[str, tuple[int, bytes]] = {}

    def _add(self, path: str, mode: int, data: bytes) -> None:
        for parent in reversed(PurePosixPath(path).parents[:-1]):
            self._entries.setdefault(str(parent), (stat.S_IFDIR | 0o755, b""))
        self._entries[path] = (mode, data)

    def folder(self, path: str, mode: int = 0o755) -> None:
        self._add(path, stat.S_IFDIR | mode, b"")

    def file(self, path: str, data: bytes | str, mode: int = 0o644) -> None:
        content = data.encode(errors="surrogateescape") if isinstance(data, str) else data
        self._add(path, stat.S_IFREG | mode, content)

    def symlink(self, path: str, target: str) -> None:
        self._add(path, stat.S_IFLNK | 0o777, target.encode())

    def pack(self) -> bytes:
        out = bytearray()
        entries = [*self._entries.items(), ("TRAILER!!!", (0, b""))]
        for inode, (path, (mode, data)) in enumerate(entries, 1):
            name = path.lstrip("/").encode() + b"\0"
            fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
            for part in b"070701" + b"%08x" * len(fields) % fields + name, data:
                out += part + bytes(-len(part) % 4)
        return bytes(out)
