# SPDX-License-Identifier: MIT
"""Several volumes on one target, their identities, and backings that grow."""

import gzip
import os
import shutil
import signal
import struct
import subprocess
import uuid

import nvme_tcp as nvme
import pytest
import staged
import streams
from nvme_tcp import CHANGED_NAMESPACES, Command, read, write

MIB = 1 << 20
GIVEN = "0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0"
NAMESPACE_NOTICE = 0x040002


@pytest.fixture
def second(tmp_path):
    path = tmp_path / "second.img"
    path.touch()
    os.truncate(path, 32 * MIB)
    return path


def uuid_of(host, nsid):
    descriptors = host.identify(3, nsid)
    assert descriptors[:2] == b"\3\x10" and not any(descriptors[20:])
    return str(uuid.UUID(bytes=descriptors[4:20]))


def geometry(host, nsid):
    data = host.identify(0, nsid)
    return struct.unpack_from("<Q", data)[0], 1 << data[130]


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, timeout=60, check=False)


def test_each_volume_has_its_own_blocks(start, second, tmp_path, gpt2):
    (third := tmp_path / "third.img").write_bytes(bytes(MIB))
    described = ["--backing", second, "--nsid", "4", "--lba", "4096", "--uuid", GIVEN.upper()]
    target = start("--nsid", "9", *described, "--backing", third)
    host = target.host()
    assert (host.namespaces(), host.namespaces(after=4)) == ([4, 5, 9], [5, 9])
    assert struct.unpack_from("<I", host.identify(1), 516) == (9,)
    assert [geometry(host, n) for n in (4, 5, 9)] == [(8192, 4096), (2048, 512), (131072, 512)]
    assert host.identify(0, 6) == bytes(4096)
    assert uuid_of(host, 4) == GIVEN and len({uuid_of(host, n) for n in (4, 5, 9)}) == 3
    assert host.identify(1)[4:24].decode() == uuid_of(host, 9).replace("-", "")[:20]

    for nsid, path, size in (4, second, 4096), (5, third, 512), (9, target.backing, 512):
        text = f"This is volume {nsid}.".encode()
        host.io.ok(Command(nvme.WRITE, [1, 0, 0], text.ljust(size), nsid=nsid))
        fields = {"text_len": len(text), "out_len": size, "flags": nvme.NO_HEADER}
        cmd = nvme.extended_form([(1, 1)], [(2, 1)], host.clock(nsid) + 60000, **fields)
        count = host.io.ok(cmd._replace(nsid=nsid)).result ^ nvme.VALID
        with path.open("rb") as file:
            data = file.read(3 * size)
        assert data[: 2 * size] == bytes(size) + text.ljust(size)
        assert list(struct.unpack_from(f"<{count}I", data, 2 * size)) == gpt2(text)

    for cmd in read(2048, 512), nvme.base_form([(0, 1)], [(2048, 1)]):
        assert host.io.run(cmd._replace(nsid=5)).status == nvme.LBA_RANGE
        host.io.ok(cmd._replace(nsid=9))
    for nsid in 0, 1, 10, nvme.ALL_NAMESPACES:
        assert host.io.run(read(0, 512)._replace(nsid=nsid)).status == nvme.INVALID_NS


def test_volumes_that_could_be_confused_are_refused(argv, second, tmp_path):
    (link := tmp_path / "link").hardlink_to(argv[-1])
    own = run(argv[0], "--print-uuid", *argv[-2:]).stdout.split()[0]
    first, more = argv[-2:], ["--backing", second]
    for words, status, message in (
        ([*first, *first], 1, "same storage"),
        ([*first, "--backing", link], 1, "same storage"),
        ([*first, *more, "--nsid", "1"], 1, "same nsid"),
        ([*first, "--uuid", GIVEN, *more, "--uuid", GIVEN.replace("-", "")], 1, "same UUID"),
        ([*first, *more, "--uuid", own], 1, "same UUID"),
        ([*more, "--uuid", own, *first], 1, "same UUID"),
        (["--lba", "4096", *first, *more], 2, "after their --backing"),
        ([*first, *more, "--uuid", GIVEN, "--uuid", own], 2, "one --uuid"),
        ([*first, "--nsid", "4294967294", *more], 2, "needs an --nsid"),
        *(
            ([*first, "--uuid", bad], 2, "--uuid takes")
            for bad in ("", GIVEN[:-1], GIVEN + "0", GIVEN.replace("-", "", 1), "0" * 32, "g" * 32)
        ),
        (["--print-uuid", "--backing", tmp_path], 1, "regular file or a block device"),
        (["--print-uuid", "--backing", tmp_path / "missing"], 1, "No such file"),
    ):
        done = run(*argv[:3], *words, "--listen", "127.0.0.1:0")
        assert (done.returncode, message in done.stderr) == (status, True), (words, done.stderr)


def test_a_copy_is_the_same_disk_only_with_its_uuid(start, argv, tmp_path):
    def identity(target):
        host = target.host()
        return uuid_of(host, 1), host.identify(1)[4:24]

    original = start()
    before = identity(original)
    assert original.expect(r"namespace 1 is .*disk.img, with UUID (.*)")[1] == before[0]
    assert run(argv[0], "--print-uuid", *argv[-2:]).stdout == f"{before[0]}  {argv[-1]}\n"
    argv[-1] = shutil.copy(argv[-1], tmp_path / "copy.img")
    copy = start()
    assert identity(copy)[0] != before[0]
    copy.stop()
    argv[1:1] = ["--nsid", "1", "--uuid", before[0]]
    assert identity(start()) == before


def test_handles_belong_to_their_namespace(start, second, gpt2):
    texts = {1: b"the first text", 2: b"quite another one"}
    with second.open("r+b") as file:
        file.write(texts[2])
    target, host = staged.prepared(start, texts[1], "--backing", second)
    handle = staged.keep(host, text_len=len(texts[1]))
    for cmd in nvme.fetch(handle, 4096), staged.commit(host, handle):
        assert host.io.run(cmd._replace(nsid=2)).status == nvme.NO_HANDLE
    host.io.ok(staged.stage(host, handle, text_len=len(texts[2]))._replace(nsid=2))
    for nsid, text in texts.items():
        data = host.io.ok(nvme.fetch(handle, 4096)._replace(nsid=nsid)).data
        assert staged.unpack(data).ids == gpt2(text)

    stored = gzip.compress(b'{"text": "one record"}\n' * 4)
    target.put(0, stored)
    stream = streams.Stream(host, streams.GZIP, len(stored), part_len=1)
    assert (stream.step(), stream.ended) == (0, 0)
    for cmd in stream.command(), streams.progress(stream.handle):
        assert host.io.run(cmd._replace(nsid=2)).status == nvme.NO_HANDLE
    assert (stream.run(), stream.ids) == (0, gpt2(b"one record") * 4)


def test_a_stalled_volume_holds_up_no_other(stalled, start, second):
    host = start("--backing", second).host()
    for call, cmd in ("fdatasync", Command(nvme.FLUSH)), ("pwrite", write(8, b"\1" * 512)):
        with stalled(call, host.io, cmd) as cid:
            host.io.ok(cmd._replace(nsid=2))
            assert cid not in host.io.replies
        assert host.io.wait(cid).status == 0


def test_a_flush_of_all_reaches_the_last_volume(stalled, start, second):
    host = start("--backing", second).host()
    flush = Command(nvme.FLUSH, nsid=nvme.ALL_NAMESPACES)
    with stalled("fdatasync", host.io, flush) as cid:
        (trap := second.with_name("fdatasync")).touch()
    staged.until(lambda: not trap.exists())
    second.with_name("held").unlink()
    assert host.io.wait(cid).status == 0


def test_hosts_are_told_when_a_backing_grows(start, second):
    target = start("--backing", second)
    host, late, deaf = target.host(), target.host(), target.host()
    assert struct.unpack_from("<I", host.identify(1), 92)[0] & nvme.NAMESPACE_EVENTS
    event, unwanted = host.await_event(), deaf.admin.submit(Command(nvme.ASYNC_EVENT))
    beyond = write(65536, b"\1" * 512)._replace(nsid=2)
    os.truncate(second, 33 * MIB + 100)
    assert host.io.run(beyond).status == nvme.LBA_RANGE
    target.process.send_signal(signal.SIGHUP)
    assert host.admin.wait(event)[:2] == (0, NAMESPACE_NOTICE)
    host.io.ok(beyond)
    host.io.ok(nvme.base_form([], [(65537, 1)])._replace(nsid=2))
    assert geometry(host, 2) == (33 * 2048, 512)
    assert late.admin.wait(late.await_event())[:2] == (0, NAMESPACE_NOTICE)

    # A rescan finds growth too.  No further event comes until the host has cleared the log.
    event = host.await_event()
    os.truncate(target.backing, 65 * MIB)
    assert geometry(deaf, 1) == (65 * 2048, 512)
    assert host.changed_namespaces(retain=True) == host.changed_namespaces() == [1, 2]
    assert host.changed_namespaces() == target.host().changed_namespaces() == []
    assert event not in host.admin.replies
    os.truncate(second, 34 * MIB)
    target.process.send_signal(signal.SIGHUP)
    assert host.admin.wait(event)[:2] == (0, NAMESPACE_NOTICE)
    assert host.changed_namespaces() == [2]
    assert deaf.log(CHANGED_NAMESPACES, 8).data == struct.pack("<II", 1, 2)
    assert unwanted not in deaf.admin.replies


def test_a_backing_that_shrinks_keeps_its_size(start):
    target = start()
    host = target.host()
    os.truncate(target.backing, MIB)
    target.process.send_signal(signal.SIGHUP)
    target.expect("disk.img has shrunk")
    assert (geometry(host, 1), host.changed_namespaces()) == ((131072, 512), [])
    assert host.io.run(read(2048, 512)).status == 0x281


def test_a_reset_drops_the_requests_for_events(start):
    host = start().host()
    for _ in range(2):
        waiting = [host.await_event() for _ in range(4)]
        assert host.admin.run(Command(nvme.ASYNC_EVENT)).status == 0x105
        host.admin.ok(Command(nvme.FABRICS, [0, 0x14, 0], nsid=0))
        host.admin.ok(nvme.ENABLE)
        host.admin.ok(Command(nvme.KEEP_ALIVE))
        assert not host.admin.replies.keys() & waiting
