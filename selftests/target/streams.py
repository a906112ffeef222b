# SPDX-License-Identifier: MIT
"""What the tests of streams share: a host's side of one, and the target's decoders."""

import struct
from pathlib import Path
from typing import Any

import nvme_tcp as nvme
from staged import new_handle, stage, take

GZIP, ZSTD, PARQUET = 1, 2, 3
FIELDS = "codec user file_size file_offset start stop".split()


def progress(handle: bytes, flags: int = 0) -> nvme.Command:
    return nvme.fetch(handle, 32, flags=nvme.STREAM | flags)


class Stream:
    """Reads a file of SIZE bytes that lies AT bytes into the disk, in windows of WINDOW bytes."""

    def __init__(
        self,
        host: nvme.Host,
        codec: int,
        size: int,
        window: int = 1 << 20,
        at: int = 0,
        **fields: Any,
    ) -> None:
        self.host, self.size, self.window, self.at = host, size, window, at
        self.fields: dict[str, Any] = {"codec": codec, "file_size": size, "part_len": 1 << 20}
        self.fields |= {"record_mode": nvme.JSONL, "key": b"text", **fields}
        self.handle = self.sent = bytes(16)
        self.offset = self.position = self.text_bytes = self.ended = 0
        self.ids: list[int] = []
        self.entries: list[int] = []

    def command(self, **changes: Any) -> nvme.Command:
        """The next step."""
        fields: dict[str, Any] = {"file_offset": self.offset, "text_offset": self.at + self.offset}
        fields |= {"text_len": min(self.window, self.size - self.offset)} | self.fields | changes
        own = struct.pack("<2I4Q", *(fields.pop(name, 0) for name in FIELDS))
        own += fields.pop("previous", self.handle)
        flags = fields.pop("flags", 0) ^ (nvme.COUNT_ONLY | nvme.SKIP_BAD)
        self.sent = fields.pop("handle", new_handle())
        cmd = stage(self.host, self.sent, flags=flags, **fields)
        data = bytearray(cmd.data)
        data[cmd.cdw3 + 136 : cmd.cdw3 + 136] = own
        struct.pack_into("<I", data, cmd.cdw3, 192)
        if fields["key"]:
            struct.pack_into("<I", data, cmd.cdw3 + 100, cmd.cdw3 + 192)
        return cmd._replace(data=bytes(data))

    def finish(self, reply: nvme.Reply) -> int:
        """Takes in what the last command has given, and returns its status."""
        if reply.status:
            return reply.status
        self.handle = self.sent
        state = struct.unpack("<3QI4x", self.host.io.ok(progress(self.handle)).data)
        self.offset, self.position, text_bytes, self.ended = state
        self.text_bytes += text_bytes
        if reply.result == nvme.VALID:
            assert self.host.io.run(nvme.fetch(self.handle, 16)).status == nvme.NO_HANDLE
            return 0
        ids, entries, _ = take(self.host, self.handle)
        assert reply.result == nvme.VALID | len(entries) << 32 | len(ids)
        self.ids += ids
        self.entries += entries
        return 0

    def step(self, **changes: Any) -> int:
        return self.finish(self.host.io.run(self.command(**changes)))

    def run(self) -> int:
        """Steps to the end, or to the first status that is not 0."""
        while not self.ended:
            if status := self.step():
                return status
        return 0


def decoders(pid: int) -> list[int]:
    """The children of the target PID, those that it has yet to reap included."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except OSError:
            continue
    return found
