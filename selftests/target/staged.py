# SPDX-License-Identifier: MIT
"""What the tests of staged results share."""

import os
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import nvme_tcp as nvme

OUT = 32768 * 512
SOURCE, SINK = [(0, 16384)], [(32768, 16384)]
OLD = b"\xa5" * (1 << 20)
NO_START = 0xFFFFFFFF
MAX_TRANSFER = 256 << 10


class Staged(NamedTuple):
    ids: list[int]
    entries: list[int]
    id_bits: int


def size_of(data: bytes) -> int:
    count, nr_entries, bits = struct.unpack_from("<3I", data)
    return int(16 + 4 * nr_entries + (count * bits + 7) // 8)


def unpack(data: bytes) -> Staged:
    """Also checks that the reserved field, and all that follows the ids, is zero."""
    count, nr_entries, bits, reserved = struct.unpack_from("<4I", data)
    entries = struct.unpack_from(f"<{nr_entries}I", data, 16)
    run = data[16 + 4 * nr_entries :]
    assert len(data) >= size_of(data)
    assert reserved == int.from_bytes(run, "little") >> count * bits == 0
    ids = [
        int.from_bytes(run[at // 8 : at // 8 + 5], "little") >> at % 8 & (1 << bits) - 1
        for at in range(0, count * bits, bits)
    ]
    return Staged(ids, list(entries), bits)


def prepared(start: Callable[..., Any], text: bytes, *options: object) -> tuple[Any, nvme.Host]:
    """A target with TEXT at the start of its disk and OLD at OUT, and a host of it."""
    target = start(*options)
    target.put(0, text)
    target.put(OUT, OLD)
    return target, target.host()


def new_handle() -> bytes:
    return os.urandom(16)


def stage(
    host: nvme.Host,
    handle: bytes,
    segments: Sequence[nvme.Segment] = (),
    flags: int = nvme.COUNT_ONLY,
    **fields: Any,
) -> nvme.Command:
    fields.setdefault("text_len", sum(size for _, size, _ in segments))
    sink = [] if flags & nvme.COUNT_ONLY else SINK
    cmd = host.extended(fields.pop("source", SOURCE), sink, flags=flags | nvme.STAGE, **fields)
    return nvme.with_handle(cmd, handle, segments)


def commit(host: nvme.Host, handle: bytes, flags: int = 0, **fields: Any) -> nvme.Command:
    fields.setdefault("out_len", 1 << 20)
    return nvme.with_handle(host.extended([], SINK, flags=flags | nvme.COMMIT, **fields), handle)


def keep(host: nvme.Host, segments: Sequence[nvme.Segment] = (), **fields: Any) -> bytes:
    """Stages a result, and returns its handle."""
    handle = new_handle()
    host.io.ok(stage(host, handle, segments, **fields))
    return handle


def take(host: nvme.Host, handle: bytes) -> Staged:
    data = host.io.ok(nvme.fetch(handle, 4096)).data
    while len(data) < size_of(data):
        data += host.io.ok(nvme.fetch(handle, MAX_TRANSFER, len(data))).data
    return unpack(data)


def is_kept(host: nvme.Host, handle: bytes) -> bool:
    """Reads too little to make the target forget the result."""
    status = host.io.run(nvme.fetch(handle, 4)).status
    assert status in (0, nvme.NO_HANDLE)
    return not status


def until(condition: Callable[[], object]) -> None:
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.005)
