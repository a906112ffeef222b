# SPDX-License-Identifier: MIT
"""One host's load leaves room for short commands, for other hosts and for new connections."""

import re
import time
from pathlib import Path

import nvme_tcp as nvme
import pytest
from nvme_tcp import COUNT_ONLY, Queue, read

KIB, MIB = 1 << 10, 1 << 20
WHOLE_DISK = [(0, 64 * MIB // 512)]


def count(host, size, **fields):
    return host.extended(WHOLE_DISK, [], text_len=size, flags=COUNT_ONLY, **fields)


def fill(target, sample, size):
    target.put(0, (sample * (size // len(sample) + 1))[:size])


def await_active(host, nr):
    while host.counters()["active"] != nr:
        time.sleep(0.005)


def test_a_short_command_passes_when_every_worker_is_busy(stalled, start, sample):
    target = start("--workers", "1")
    fill(target, sample, MIB)
    host = target.host()
    with stalled("pread", host.io, count(host, MIB)) as running:
        waiting = host.io.submit(count(host, MIB))
        host.io.ok(count(host, 4 * KIB))
        assert not host.io.replies
    assert host.io.wait(running).status == host.io.wait(waiting).status == 0


def test_a_short_part_of_long_text_is_not_short(stalled, start, gpt2):
    """Its end moves far to reach a cut, so it waits for a worker that takes long commands."""
    target = start("--workers", "1")
    target.put(0, b"a" * MIB)
    host = target.host()
    with stalled("pread", host.io, count(host, MIB)) as running:
        disguised = host.io.submit(count(host, MIB, part_len=4 * KIB))
        for _ in range(3):
            host.io.ok(count(host, 4 * KIB))
        assert not host.io.replies
    assert host.io.wait(disguised) == host.io.wait(running) == (0, nvme.VALID | MIB // 4, b"")
    assert len(gpt2(b"a" * 4096)) == 1024


def test_cheap_commands_pass_costly_ones_but_starve_none(stalled, start, sample):
    target = start("--workers", "1")
    fill(target, sample, 2 * MIB)
    host = target.host()
    costly, cheap = count(host, 2 * MIB), count(host, 300 * KIB)
    with stalled("pread", host.io, cheap):
        big, small = host.io.submit(costly), host.io.submit(cheap)
        ahead = [small, host.io.submit(cheap), host.io.submit(cheap)]
        await_active(host, 5)
    passed = 0
    while big not in host.io.replies:
        assert host.io.wait(ahead.pop(0)).status == 0
        ahead.append(host.io.submit(cheap))
        passed += 1
        assert passed < 100
    assert passed > 3


def test_hosts_take_turns(stalled, start, sample):
    """The order in which the commands ran shows in the order in which they wrote."""
    target = start("--workers", "1")
    fill(target, sample, MIB)
    greedy, modest = target.host(), target.host(name="nqn.modest")

    def report(host, size, block):
        return host.extended(
            [(0, 2048)], [(block, 1)], text_len=size, flags=COUNT_ONLY, report_len=32
        )

    with stalled("pread", greedy.io, count(greedy, MIB)):
        # The greedy host's commands come first and are cheaper, and all report to one block.
        flood = [greedy.io.submit(report(greedy, 300 * KIB + i, 4096)) for i in range(8)]
        await_active(greedy, 9)
        last = modest.io.submit(report(modest, MIB, 4096))
        await_active(greedy, 10)
    assert modest.io.wait(last).status == 0
    assert all(greedy.io.wait(cid).status == 0 for cid in flood)
    assert int.from_bytes(target.get(4096 * 512 + 16, 8), "little") == 300 * KIB + 7


def memory(target, field):
    status = Path(f"/proc/{target.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10


def test_workers_share_one_allowance_for_text_without_a_cut(start, monkeypatch):
    """Each command is 17 MiB, of which the first stretch is too long for an ordinary worker."""
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")
    target = start("--workers", "4")
    target.put(0, b"a" * 4 * MIB + b" word" * (13 * MIB // 5))
    host = target.host()
    before = memory(target, "VmRSS")
    host.io.ok(count(host, 17 * MIB))
    alone = memory(target, "VmHWM") - before

    for cid in [host.io.submit(count(host, 17 * MIB)) for _ in range(4)]:
        assert host.io.wait(cid).status == 0
    assert memory(target, "VmHWM") - before < 2 * alone


def test_a_deadline_ends_the_work_on_text_without_a_cut(start):
    target = start()
    target.put(0, b"a" * 32 * MIB)
    host = target.host()
    cmd = nvme.extended_form(
        WHOLE_DISK, [], host.clock() + 100, text_len=32 * MIB, flags=COUNT_ONLY
    )
    assert host.io.run(cmd).status == nvme.DEADLINE


def idle_admin_queue(target, **options):
    queue = Queue(target.port, **options)
    assert queue.connect(nvme.NQN).status == 0
    return queue


@pytest.mark.parametrize("limit", ["--max-connections", "--max-peer-connections"])
def test_idle_admin_queues_give_way_to_hosts(start, limit):
    target = start(limit, "12")
    first = target.host()
    crowd = [idle_admin_queue(target) for _ in range(30)]
    for host in first, target.host():
        host.io.ok(read(0, 512))
    assert all(queue.hung_up() for queue in crowd[:22])
    assert not any(queue.hung_up(0) for queue in crowd[22:])


def test_one_address_cannot_take_every_connection(start):
    target = start()
    hosts = [target.host(kato=60000) for _ in range(64)]
    with pytest.raises(ConnectionError):
        target.host()
    target.expect("refused a connection from 127.0.0.1; raise --max-peer-connections")
    idle_admin_queue(target, source="127.0.0.2")
    for host in hosts:
        host.io.ok(read(0, 512))
