# SPDX-License-Identifier: MIT
"""bpe-target as a program, a transport and a disk."""

import random
import signal
import socket
import struct
import subprocess

import nvme_tcp as nvme
import pytest
from nvme_tcp import Command, Queue, common, read, write

FUA = 1 << 30
BIG = 256 << 10


def test_start_up_errors(start, argv, tmp_path):
    start()
    (empty := tmp_path / "empty").touch()
    (broken := tmp_path / "broken").write_text("{" * 600)
    for words, status, message in (
        (argv, 1, "already served"),
        ([*argv[:-1], empty], 1, "empty or smaller"),
        ([*argv[:-1], tmp_path / "missing"], 1, "truncate -s"),
        ([argv[0], "--vocab", broken, "--backing", broken], 1, "broken"),
        (argv[:3], 2, "required"),
        ([*argv, "--lba", "1024"], 2, "512 or 4096"),
        ([*argv, "--nsid", "0"], 2, "--nsid"),
        ([*argv, "--listen", "127.0.0.1:65536"], 2, "--listen"),
    ):
        argv_free_port = [*words, "--listen", "127.0.0.1:0"]
        done = subprocess.run(argv_free_port, capture_output=True, timeout=60, check=False)
        assert (done.returncode, message.encode() in done.stderr) == (status, True), done.stderr


def test_discovery_and_identity(start):
    target = start("--nsid", "7")
    log = target.host(nqn=nvme.DISCOVERY_NQN).log(0x70, 2048).data
    fields = [
        field.rstrip(b"\0").decode() for field in struct.unpack("1056x32s192x256s256s256x", log)
    ]
    assert (log[8], fields) == (1, [str(target.port), nvme.NQN, "127.0.0.1"])
    assert log[1027] == 0, "any other TREQ makes nvme-cli 2.3 ask for TLS"
    host = target.host()
    assert host.id != target.host().id
    assert host.identify(2)[:8] == struct.pack("<II", 7, 0)
    offer = struct.unpack_from("<8sIIQIIIIQ", host.identify(1), 3072)
    assert offer == (b"BPE-0xD5", 224, 255, 32 << 20, 4096, 1024, 600000, 1, 256 << 20)
    assert struct.unpack_from("<I", host.log(5, 4096).data, 1024 + 4 * 0xD5) == (3,)
    assert host.io.run(read(0, 512)).status == nvme.INVALID_NS
    assert Queue(target.port).run(read(0, 512)).status == nvme.SEQUENCE
    assert Queue(target.port).connect("nqn.other").status == 0x182
    assert Queue(target.port).connect(nvme.NQN, 1, host.id).status == nvme.SEQUENCE


def test_flushed_data_and_identity_survive_a_kill(start):
    target, data = start(), random.Random(3).randbytes(BIG)
    host = target.host()
    identity, clock = (host.identify(1)[4:24], host.identify(3, 1)), host.clock()
    writes = [host.io.submit(write(512 * i, data, FUA * (i % 2))) for i in range(40)]
    assert not any(host.io.wait(cid).status for cid in writes)
    host.io.ok(Command(nvme.FLUSH))
    target.stop(signal.SIGKILL)
    host = start().host()
    assert all(host.io.ok(read(512 * i, BIG)).data == data for i in range(40))
    assert (host.identify(1)[4:24], host.identify(3, 1)) == identity
    assert abs(host.clock() - clock) > 10**7


def test_zeroing_and_limits(start):
    host, ones = start().host(), b"\1" * 512
    host.io.ok(write(0, ones * 5))
    host.io.ok(Command(nvme.WRITE_ZEROES, [1, 0, 0]))
    host.io.ok(Command(nvme.DSM, [0, 4], struct.pack("<IIQ", 0, 1, 3)))
    freed = bytes(512) if host.identify(0, 1)[33] == 9 else ones
    assert host.io.ok(read(0, 2560)).data == ones + bytes(512) + ones + freed + ones
    for cmd, status in (
        (write(131071, ones * 2), nvme.LBA_RANGE),
        (Command(nvme.WRITE_ZEROES, [2**32 - 1, 2**32 - 1, 1]), nvme.LBA_RANGE),
        (Command(nvme.DSM, [0, 4], struct.pack("<IIQ", 0, 2, 131071)), nvme.LBA_RANGE),
        (Command(nvme.WRITE, [0, 0, 1], ones), 0xF),
        (read(0, BIG + 512), nvme.INVALID_FIELD),
        (Command(0x80), nvme.INVALID_OPCODE),
    ):
        assert host.io.run(cmd).status == status


def test_read_only(start):
    host = start("--read-only").host()
    for cmd in write(0, bytes(512)), Command(nvme.WRITE_ZEROES), nvme.base_form([], [(0, 1)]):
        assert host.io.run(cmd).status == nvme.WRITE_PROTECTED
    host.io.ok(host.extended([(0, 1)], [], text_len=9, flags=nvme.COUNT_ONLY))


def test_bad_pdus_end_only_their_connection(start):
    target = start()
    bystander = target.host()
    for pdu, error in (
        (common(0x55, 72, 72), 1),
        (common(nvme.COMMAND, 71, 72), 1),
        (common(nvme.COMMAND, 72, 8), 1),
        (common(nvme.COMMAND, 72, 72, flags=1), 1),
        (common(nvme.COMMAND, 72, 100, 104), 1),
        (common(nvme.COMMAND, 72, 2**32 - 1, 72), 5),
        (common(nvme.IC_REQ, 128, 128), 2),
        (nvme.data_pdu(1, 0, 0, b"data"), 1),
        (nvme.data_pdu(1, 65535, 0, b"data"), 1),
    ):
        queue = Queue(target.port)
        queue.sock.sendall(pdu)
        assert struct.unpack_from("<B7xH", queue.pdu()) == (nvme.C2H_TERM, error)
    for offset, size in (4, 4), (0, 16388):
        host = target.host()
        host.io.submit(write(0, b"\1" * 16384))
        cid, tag = struct.unpack_from("<HH", host.io.pdu(), 8)
        host.io.sock.sendall(nvme.data_pdu(cid, tag, offset, bytes(size))[:24])
        assert struct.unpack_from("<B7xH", host.io.pdu()) == (nvme.C2H_TERM, 4)
    assert bystander.io.ok(read(0, 512)).data == bytes(512)


def test_stalled_hosts_harm_nobody(start):
    target = start("--max-connections", "6")
    deaf = target.host()
    for _ in range(127):
        deaf.io.submit(read(0, BIG))
    mute = [Queue(target.port, initialize=False) for _ in range(12)]
    assert target.host().io.ok(read(0, BIG)).data == bytes(BIG)
    assert mute[0].sock.recv(1) == b""


def test_unix_listener(start, argv, tmp_path):
    path = tmp_path / "s"
    options = ["--listen", f"unix:{path}", "--advertise", "127.0.0.1:4421"]
    path.write_text("precious")
    done = subprocess.run([*argv, *options], capture_output=True, timeout=60, check=False)
    assert (done.returncode, path.read_text()) == (1, "precious")
    path.unlink()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))

    target, data = start(*options), random.Random(4).randbytes(BIG)
    host = nvme.Host(str(path))
    host.io.ok(write(8, data))
    assert host.io.ok(read(8, BIG)).data == target.host().io.ok(read(8, BIG)).data == data
    log = nvme.Host(str(path), nvme.DISCOVERY_NQN).log(0x70, 2048).data
    assert log[1056:1061] == b"4421\0"
    target.stop()
    assert not path.exists()


def test_keep_alive_expires(start):
    host = start().host(kato=500)
    for queue in host.io, host.admin:
        with pytest.raises(ConnectionResetError):
            queue.pdu()
