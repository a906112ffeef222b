# SPDX-License-Identifier: MIT
"""How long Fetches wait and results last: order of arrival, limits, and lost connections."""

import signal

import nvme_tcp as nvme
import pytest
from staged import (
    MAX_TRANSFER,
    OUT,
    SINK,
    commit,
    is_kept,
    keep,
    new_handle,
    stage,
    take,
    unpack,
    until,
)

HELLO = [(b"hello", 5, 0)]
HELLO_IDS = [31373]
STORED = [(0, 5, 0)]


def sized(charge):
    """The fields of a Stage whose result is charged that many bytes.  Each NUL is one id."""
    return {"text_len": (charge - 256 - 16) // 2}


def waiting_fetch(host, handle, size=64, flags=nvme.WAIT):
    """Returns once the target has the Fetch."""
    before = host.counters()["fetches"]
    cid = host.io.submit(nvme.fetch(handle, size, 0, flags))
    until(lambda: host.counters()["fetches"] > before)
    return cid


def test_either_order_on_any_queue(start):
    target = start()
    host = target.host()
    for fetcher in (host, target.host()):
        handle = new_handle()
        cmd = stage(host, handle, HELLO)
        cid = waiting_fetch(fetcher, handle)
        host.io.ok(cmd)
        assert unpack(fetcher.io.wait(cid).data).ids == HELLO_IDS

        handles = [new_handle() for _ in range(50)]
        sent = [
            (host.io.submit(cmd), fetcher.io.submit(nvme.fetch(name, 64, 0, nvme.WAIT)))
            for name, cmd in [(name, stage(host, name, HELLO)) for name in handles]
        ]
        for staged, fetched in sent:
            assert host.io.wait(staged).status == 0
            assert unpack(fetcher.io.wait(fetched).data).ids == HELLO_IDS
    assert host.counters()["staged"] == 0


def test_a_fetch_waits_for_a_running_stage_but_not_for_a_missing_one(stalled, start):
    target = start("--workers", "2")
    target.put(0, b"hello")
    host, handle = target.host(), new_handle()
    with stalled("pread", host.io, stage(host, handle, STORED)) as cid:
        # Together these are far larger than a queue's buffers.
        fetches = [waiting_fetch(host, handle, MAX_TRANSFER, i % 2 * nvme.WAIT) for i in range(40)]
        assert host.io.run(stage(host, handle, HELLO)).status == nvme.INVALID_FIELD
        assert host.io.run(commit(host, handle)).status == nvme.NO_HANDLE
        assert take(host, keep(host, [(b"hello" + bytes(20000), 5, 0)])).ids == HELLO_IDS
        host.io.ok(nvme.read(0, MAX_TRANSFER))
        assert host.io.run(nvme.fetch(new_handle(), 64, 0, nvme.WAIT)).status == nvme.NO_HANDLE
        assert not host.io.replies
    assert host.io.wait(cid).status == 0
    assert [unpack(host.io.wait(fetch).data).ids for fetch in fetches] == [HELLO_IDS] * 40
    assert host.counters()["staged"] == 0


@pytest.mark.parametrize("fetch_first", [False, True])
def test_a_refused_stage_ends_its_fetch_at_once(start, fetch_first):
    host = start().host()
    staging = nvme.STAGE | nvme.COUNT_ONLY
    for cmd, status in (
        (nvme.extended_form([], [], host.clock(), flags=staging), nvme.DEADLINE),
        (host.extended([], [], b"unknown", flags=staging), nvme.NO_VOCAB),
        (host.extended([], [], flags=staging | 1 << 31), nvme.INVALID_FIELD),
        (host.extended([(1 << 40, 1)], [], flags=staging), nvme.LBA_RANGE),
    ):
        handle = new_handle()
        cid = waiting_fetch(host, handle) if fetch_first else None
        assert host.io.run(nvme.with_handle(cmd, handle)).status == status
        cid = cid or waiting_fetch(host, handle)
        # The answer comes before that of the second later command, so it has not timed out.
        host.clock()
        host.clock()
        assert host.io.replies.pop(cid).status == nvme.NO_HANDLE
    assert host.counters()["staged"] == 0


def test_a_delayed_stage_that_misses_its_deadline_keeps_nothing(start):
    host, handle = start("--delay-ms", "300").host(), new_handle()
    flags = nvme.STAGE | nvme.COUNT_ONLY
    cmd = nvme.extended_form([(0, 1)], [], host.clock() + 200, flags=flags, text_len=5)
    cid = host.io.submit(nvme.with_handle(cmd, handle))
    assert not is_kept(host, handle)
    assert host.io.wait(cid).status == nvme.DEADLINE


def test_the_oldest_results_make_room(start):
    host = start("--max-staged", "4K").host()
    handles = [keep(host, **sized(1024)) for _ in range(5)]
    assert [is_kept(host, handle) for handle in handles] == [False, True, True, True, True]
    for charge in (4100, 40000):
        handle, fields = new_handle(), sized(charge)
        cmd = stage(host, handle, **fields)
        cid = waiting_fetch(host, handle)
        assert host.io.ok(cmd).result == nvme.VALID | fields["text_len"]
        assert host.io.wait(cid).status == nvme.NO_HANDLE
    assert host.counters()["staged"] == 4096
    handles.append(keep(host, **sized(2052)))
    assert [is_kept(host, handle) for handle in handles] == [False] * 4 + [True] * 2


def test_hosts_share_a_limit_but_evict_only_their_own(start):
    target = start("--max-staged", "64K")
    *large, small = (target.host(name=f"nqn.host{i}") for i in range(5))
    handles = [keep(host, **sized(65536)) for host in large]
    assert not is_kept(small, keep(small, **sized(1028)))
    prompt = keep(small, HELLO)
    assert all(is_kept(*pair) for pair in zip(large, handles, strict=True))
    for _ in range(3):
        assert is_kept(large[0], keep(large[0], **sized(60000)))
    assert take(small, prompt).ids == HELLO_IDS
    assert small.counters()["staged"] == 3 * 65536 + 60000


def test_a_result_in_use_is_spared_and_a_long_commit_holds_up_nothing(stalled, start):
    target = start("--max-staged", "1200K", "--workers", "1")
    host = target.host()
    handle = keep(host, **sized(600272))
    with stalled("pwrite", host.io, commit(host, handle, out_len=1200004)) as cid:
        assert take(host, keep(host, HELLO)).ids == HELLO_IDS
        older, newer = (keep(host, **sized(400000)) for _ in range(2))
        assert [is_kept(host, name) for name in (handle, older, newer)] == [True, False, True]
    assert host.io.wait(cid).result == nvme.VALID | 300000
    assert target.get(OUT + 4, 1200000) == (188).to_bytes(4, "little") * 300000


def test_a_commit_begun_in_time_comes_before_the_next_owners_write(stalled, start):
    target = start()
    host = target.host()
    handle, deadline = keep(host, HELLO), host.clock() + 1000
    cmd = nvme.extended_form([], SINK, deadline, flags=nvme.COMMIT, out_len=512)
    with stalled("pwrite", host.io, nvme.with_handle(cmd, handle)) as first:
        until(lambda: host.clock() > deadline)
        second = host.io.submit(nvme.write(OUT // 512, b"\7" * 512))
        host.io.ok(nvme.read(0, 512))
    assert (host.io.wait(first).status, host.io.wait(second).status) == (nvme.DEADLINE, 0)
    assert target.get(OUT, 512) == b"\7" * 512


def test_unused_results_expire(start):
    host = start("--stage-expiry-ms", "0").host()
    handle = keep(host, HELLO)
    until(lambda: not host.counters()["staged"])
    assert not is_kept(host, handle)
    assert host.io.run(commit(host, keep(host, HELLO))).status == nvme.NO_HANDLE
    handle = new_handle()
    cmd = stage(host, handle, HELLO)
    cid = waiting_fetch(host, handle)
    host.io.ok(cmd)
    assert unpack(host.io.wait(cid).data).ids == HELLO_IDS


@pytest.mark.parametrize("lost", ["io", "admin"])
def test_a_waiting_fetch_goes_with_its_queue(stalled, start, lost):
    target = start()
    target.put(0, b"hello")
    host, fetcher, handle = target.host(), target.host(), new_handle()
    with stalled("pread", host.io, stage(host, handle, STORED)) as cid:
        waiting_fetch(fetcher, handle)
        getattr(fetcher, lost).sock.close()
        if lost == "admin":
            assert fetcher.io.hung_up()
        else:
            until(lambda: not nvme.Queue(target.port).connect(nvme.NQN, 1, fetcher.id).status)
    assert host.io.wait(cid).status == 0
    assert take(host, handle).ids == HELLO_IDS


def test_a_lost_stage_ends_its_fetch(start):
    target = start("--delay-ms", "100000")
    host, fetcher, handle = target.host(), target.host(), new_handle()
    host.io.submit(stage(host, handle, HELLO))
    until(lambda: host.counters()["active"])
    cid = waiting_fetch(fetcher, handle)
    host.io.sock.close()
    assert fetcher.io.wait(cid).status == nvme.NO_HANDLE


def test_results_go_with_the_hosts_last_controller(start):
    target = start()
    host, other = target.host(), target.host(name="nqn.other")
    handle = keep(host, **sized(600000))
    # Nothing reads the answers, so most of these wait for a buffer while they hold the result.
    for _ in range(120):
        host.io.submit(nvme.fetch(handle, MAX_TRANSFER))
    until(lambda: other.counters()["fetches"] == 120)
    second = target.host()
    host.io.sock.close()
    second.io.ok(nvme.fetch(handle, 4, 0, nvme.RELEASE))
    until(lambda: not other.counters()["staged"])

    handle = keep(second, HELLO)
    for queue in (host.admin, second.admin):
        queue.sock.close()
    until(lambda: not other.counters()["staged"])
    assert not is_kept(target.host(), handle)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_loses_every_handle(start, how):
    target = start()
    host = target.host()
    handle = keep(host, HELLO)
    old_commit = commit(host, handle)
    waiting_fetch(host, new_handle())
    target.stop(how)
    host = start().host()
    assert not is_kept(host, handle)
    assert host.io.run(old_commit).status == nvme.DEADLINE
    assert host.io.run(commit(host, handle)).status == nvme.NO_HANDLE
    assert not any(target.get(OUT, 512))
