# SPDX-License-Identifier: MIT
"""What only a sidecar meets: namespaces that are replaced under hosts, and few controller ids."""

import gzip
import struct
import uuid

import nvme_tcp as nvme
import nvmet_tree as nvmet
import pytest
import staged
import streams
from conftest import Target
from nvmet_tree import TEXT, Tree, put, writing, written

NEW_TEXT = b"new words"
CONTROLLER_BUSY = 0x181


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.fixture
def target(stalled, argv, tree):
    options = ["--nvmet-root", tree.root, "--beside-nvmet", nvme.NQN, "--workers", "2"]
    started = Target([*argv[:3], *options], tree.backing)
    yield started
    started.stop()


def replace(tree, target):
    """The UUID stays, as it does when only nvmet's device_path is changed."""
    put(tree.namespace(), enable=0)
    target.expect("namespace 1 is no longer served")
    backing = tree.new_backing("new.img", NEW_TEXT)
    put(tree.namespace(), device_path=backing, enable=1)
    target.expect("namespace 1 is served from .*new.img")
    return backing


def rescan(host, event):
    """What Linux does when the event comes."""
    assert host.admin.wait(event).status == 0
    event = host.await_event()
    assert host.changed_namespaces() == [1]
    return host.namespaces(), event


def test_a_host_gets_the_new_one_only_after_it_has_dropped_the_old(tree, target, gpt2):
    host = target.host()
    event, cmd = host.await_event(), writing(host)
    backing = replace(tree, target)
    newcomer = target.host()
    for stale in host, newcomer:
        assert stale.io.run(cmd).status == nvme.INVALID_NS
    host.io.ok(nvmet.fence(nvmet.offer(host)[1]))
    assert newcomer.namespaces() == [1] and any(newcomer.identify(0, 1))
    newcomer.io.ok(nvmet.counting(newcomer))

    listed, event = rescan(host, event)
    assert listed == [] and not any(host.identify(0, 1))
    assert host.io.run(cmd).status == nvme.INVALID_NS
    assert written(backing) == []
    assert rescan(host, event)[0] == [1]
    host.io.ok(cmd)
    assert (written(tree.backing), written(backing)) == ([], gpt2(NEW_TEXT))


def test_a_write_for_another_disk_is_refused_even_by_a_new_process(tree, target, gpt2):
    def naming(disk):
        data = bytearray(cmd.data + uuid.UUID(int=disk).bytes)
        struct.pack_into("<I", data, cmd.cdw3, 224)
        return cmd._replace(data=bytes(data))

    host = target.host()
    cmd = writing(host)
    assert host.io.run(naming(2)).status == nvme.INVALID_NS
    assert written(tree.backing) == []
    host.io.ok(naming(1))
    assert written(tree.backing) == gpt2(TEXT)


@pytest.mark.parametrize("call", ["pread", "pwrite"])
def test_a_running_command_never_reaches_the_new_backing(stalled, tree, target, call):
    host = target.host()
    with stalled(call, host.io, writing(host)) as cid:
        backing = replace(tree, target)
    assert host.io.wait(cid).status == nvme.INVALID_NS
    assert backing.read_bytes() == NEW_TEXT.ljust(nvmet.SIZE, b"\0")
    assert bool(written(tree.backing)) == (call == "pwrite")


def test_staged_results_and_streams_do_not_carry_over(tree, target):
    stored = gzip.compress(b'{"text": "one record"}\n' * 4)
    target.put(0, stored)
    host, source = target.host(), [(0, 1)]
    handle = staged.keep(host, source=source, text_len=len(TEXT))
    stream = streams.Stream(host, streams.GZIP, len(stored), part_len=1, source=source)
    assert (stream.step(), stream.ended) == (0, 0)
    assert staged.is_kept(host, handle)

    replace(tree, target)
    other_path = target.host()
    assert other_path.namespaces() == [1] and any(other_path.identify(0, 1))
    stream.host = other_path
    for cmd in nvme.fetch(handle, 4), streams.progress(stream.handle), stream.command():
        assert other_path.io.run(cmd).status == nvme.NO_HANDLE


def test_discovery_takes_none_of_the_few_controller_ids(tree, argv):
    put(tree.subsystem, attr_cntlid_min=17, attr_cntlid_max=65519)
    target = Target([*argv[:3], "--nvmet-root", tree.root, "--beside-nvmet", nvme.NQN], None)
    try:
        strangers = [target.host(nqn=nvme.DISCOVERY_NQN) for _ in range(17)]
        hosts = [target.host() for _ in range(16)]
        assert len({stranger.id for stranger in strangers}) == 17
        assert sorted(host.id for host in hosts) == list(range(1, 17))
        assert nvme.Queue(target.port).connect(nvme.NQN).status == CONTROLLER_BUSY
    finally:
        target.stop()
