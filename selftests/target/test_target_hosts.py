# SPDX-License-Identifier: MIT
"""Hosts that stall, flood or send garbage cost bounded resources, and harm no other host."""

import contextlib
import os
import random
import re
import struct
import time
from pathlib import Path

import nvme_tcp as nvme
from nvme_tcp import Command, Queue, capsule, read, write

BIG = 256 << 10
ONES = b"\1" * 16384


def nr_threads(target):
    return len(os.listdir(f"/proc/{target.process.pid}/task"))


def nr_files(target):
    return len(os.listdir(f"/proc/{target.process.pid}/fd"))


def resident(target):
    status = Path(f"/proc/{target.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10


def eventually(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def test_stalls_end_without_a_keep_alive(start):
    target = start("--stall-timeout", "1", "--connect-timeout", "2")
    idle = target.host()
    idle.admin.submit(Command(0x0C))  # Asynchronous Event Request, which is meant to wait
    idle.io.ok(write(64, ONES))
    threads = nr_threads(target)

    header, body, unanswered, partial, deaf = hosts = [target.host() for _ in range(5)]
    header.io.sock.sendall(capsule(1, read(0, 512))[:3])
    body.io.sock.sendall(capsule(1, write(0, ONES[:512]))[:-1])
    for host in unanswered, partial:
        host.io.submit(write(0, ONES))
    cid, tag = struct.unpack_from("<HH", partial.io.pdu(), 8)
    partial.io.sock.sendall(nvme.data_pdu(cid, tag, 0, ONES[:512]))
    for _ in range(127):
        deaf.io.submit(read(0, BIG))
    silent = Queue(target.port, initialize=False)

    assert all(queue.hung_up() for queue in (header.io, body.io, unanswered.io, partial.io, silent))
    eventually(lambda: nr_threads(target) == threads + len(hosts))
    assert idle.io.ok(read(0, 16384)).data == bytes(16384)
    idle.admin.ok(Command(nvme.KEEP_ALIVE))


def test_a_trickle_does_not_prolong_a_stall(start):
    target = start("--stall-timeout", "1")
    hosts = target.host(), target.host()
    hosts[1].io.submit(write(0, ONES))
    cid, tag = struct.unpack_from("<HH", hosts[1].io.pdu(), 8)
    drips = {
        hosts[0].io: [bytes([byte]) for byte in capsule(1, write(0, ONES[:512]))],
        hosts[1].io: [nvme.data_pdu(cid, tag, at, ONES[:4]) for at in range(0, 2000, 4)],
    }
    for step in range(300):
        for queue, pieces in drips.items():
            with contextlib.suppress(ConnectionError):
                queue.sock.sendall(pieces[step])
        if all(queue.hung_up(0.05) for queue in drips):
            break
    assert step < 299
    assert target.get(0, 512) == bytes(512)


def test_a_slow_command_is_not_a_stall(start):
    host = start("--stall-timeout", "1", "--delay-ms", "1600").host()
    host.io.ok(host.extended([(0, 1)], [], text_len=9, flags=nvme.COUNT_ONLY))


def test_command_ids_and_floods(start):
    target = start()
    host = target.host()
    for _ in range(300):
        host.io.last_id = 65534
        host.io.ok(read(0, 512))

    for ids, error in ([7, 7], 1), (range(129), 2):
        host = target.host()
        for cid in ids:
            host.io.sock.sendall(capsule(cid, write(0, ONES)))
            pdu = host.io.pdu()
        assert struct.unpack_from("<B7xH", pdu) == (nvme.C2H_TERM, error)
        assert host.io.hung_up()
    assert target.get(0, 16384) == bytes(16384)


def test_unread_responses_take_bounded_memory(start, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")
    target = start()
    hosts = [target.host() for _ in range(4)]
    before = resident(target)
    for host in hosts:
        for _ in range(127):
            host.io.submit(read(0, BIG))
    bystander = target.host()
    for _ in range(100):
        bystander.io.ok(read(0, 512))
    assert resident(target) - before < len(hosts) * 14 << 20
    assert all(hosts[0].io.wait(cid).status == 0 for cid in range(2, 129))


def test_floods_of_connections_and_noise_leave_nothing_behind(start):
    target, rng = start("--max-connections", "16", "--read-only"), random.Random(6)
    bystander = target.host()
    before = nr_threads(target), nr_files(target)
    crowd = [Queue(target.port, initialize=False) for _ in range(200)]
    assert crowd[-15].hung_up() and not crowd[-1].hung_up(0)
    assert nr_threads(target) <= before[0] + 14
    for queue in crowd:
        queue.sock.close()

    samples = [read(0, BIG), write(0, ONES), write(0, ONES[:512]), nvme.base_form([(0, 1)], [])]
    for _ in range(60):
        host = target.host()
        noise = bytearray(b"".join(capsule(n, rng.choice(samples)) for n in range(20)))
        for _ in range(10):
            noise[rng.randrange(len(noise))] = rng.randrange(256)
        with contextlib.suppress(ConnectionError):
            host.io.sock.sendall(noise)
            host.io.hung_up(0.005)
        host.io.sock.close()
        host.admin.sock.close()
    eventually(lambda: (nr_threads(target), nr_files(target)) == before)
    bystander.io.ok(read(0, 512))
