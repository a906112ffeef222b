# SPDX-License-Identifier: MIT
"""What holds when a thread of the target stalls at the worst moment.  See stall.c."""

import struct
import time

import nvme_tcp as nvme
import pytest
from nvme_tcp import Command

NEW = b"\7" * 512
READ_OTHER = Command(nvme.READ, [100, 0, 0], read=512)


@pytest.mark.parametrize(
    ("later", "want"),
    [
        (Command(nvme.WRITE, [8, 0, 0], NEW), NEW),
        (Command(nvme.WRITE_ZEROES, [8, 0, 0]), bytes(512)),
        (Command(nvme.DSM, [0, 4], struct.pack("<IIQ", 0, 1, 8)), bytes(512)),
    ],
    ids=["write", "zeroes", "deallocate"],
)
def test_write_begun_in_time_comes_before_the_next_owners(stalled, start, later, want):
    target = start()
    target.put(0, b"some text")
    host = target.host()
    deadline = host.clock() + 1000
    cmd = nvme.extended_form([(0, 1)], [(8, 1)], deadline, text_len=9, out_len=512)
    with stalled("pwrite", host.io, cmd) as first:
        while host.clock() <= deadline:
            time.sleep(0.02)
        second = host.io.submit(later)
        time.sleep(0.1)
        host.io.ok(READ_OTHER)
    assert (host.io.wait(first).status, host.io.wait(second).status) == (nvme.DEADLINE, 0)
    assert target.get(8 * 512, 512) == want


@pytest.mark.parametrize(
    "cmd",
    [Command(nvme.FLUSH), Command(nvme.WRITE, [8, 0, 1 << 30], NEW)],
    ids=["flush", "fua"],
)
def test_only_the_flush_waits_for_the_disk(stalled, start, cmd):
    host = start().host()
    with stalled("fdatasync", host.io, cmd) as cid:
        host.io.ok(READ_OTHER)
        host.io.ok(Command(nvme.WRITE, [8, 0, 0], NEW))
        host.io.ok(nvme.base_form([(0, 1)], [(1, 1)]))
        assert cid not in host.io.replies
    assert host.io.wait(cid).status == 0
