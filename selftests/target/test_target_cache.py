# SPDX-License-Identifier: MIT
"""Where a write is when it completes, and what the target reports about its cache."""

import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

import nvme_tcp as nvme
import pytest
from nvme_tcp import Command, read, write

VWC = 525
GET_CACHE = Command(0x0A, [6], nsid=0)
SET_CACHE = Command(0x09, [6, 1], nsid=0)


def is_direct(target):
    fds = Path(f"/proc/{target.process.pid}/fd")
    fd = next(fd for fd in fds.iterdir() if fd.resolve() == target.backing.resolve())
    flags = re.search(r"flags:\s*(\d+)", (fds.with_name("fdinfo") / fd.name).read_text())[1]
    return bool(int(flags, 8) & os.O_DIRECT)


def cached_bytes(path):
    return int(subprocess.check_output(["fincore", "-bno", "RES", path]))


@pytest.fixture
def on_a_disk(tmp_path):
    kind = subprocess.check_output(["stat", "-fc", "%T", tmp_path], text=True).strip()
    if kind not in ("ext2/ext3", "xfs"):
        pytest.skip(f"the temporary folder is on {kind}, and not on ext4 or XFS")


def test_no_write_waits_in_the_page_cache(on_a_disk, start):
    target = start("--lba", "4096")
    host, text = target.host(), b"some text, ".ljust(256 << 10)
    host.io.ok(Command(nvme.WRITE, [0, 0, 63], text))
    host.io.ok(host.extended([(0, 64)], [(64, 64)], text_len=9999, out_offset=3, out_len=99999))
    assert is_direct(target) and cached_bytes(target.backing) == 0
    # The disk has a cache of its own, and a file's new blocks need a flush too.
    assert host.identify(1)[VWC] & 1


def test_buffered(on_a_disk, start):
    target = start("--buffered")
    host = target.host()
    host.io.ok(write(0, b"\1" * 8192))
    assert not is_direct(target) and cached_bytes(target.backing) >= 8192
    assert host.identify(1)[VWC] & 1 and host.admin.ok(GET_CACHE).result == 1


def test_a_backing_without_direct_io_is_served_with_a_warning(argv, start):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as backing:
        backing.truncate(1 << 20)
        argv[-1] = Path(backing.name)
        target = start()
        host, data = target.host(), random.Random(1).randbytes(1024)
        host.io.ok(write(1, data))
        assert host.io.ok(read(1, 1024)).data == data
        assert "served through the page cache" in target.log


def test_write_through_has_no_cache(stalled, start):
    host = start("--write-through").host()
    assert not host.identify(1)[VWC] & 1
    assert host.admin.run(GET_CACHE).status == nvme.INVALID_FIELD
    assert host.admin.run(SET_CACHE).status == nvme.INVALID_FIELD
    for cmd in (
        write(8, bytes(512)),
        Command(nvme.WRITE_ZEROES, [8, 0, 0]),
        nvme.base_form([(0, 1)], [(1, 1)]),
    ):
        with stalled("fdatasync", host.io, cmd) as cid:
            host.io.ok(read(100, 512))
            assert cid not in host.io.replies
        assert host.io.wait(cid).status == 0
