# SPDX-License-Identifier: MIT
"""The decoder process: its sandbox, and what happens when it dies, hangs or lies."""

import errno
import gzip
import os
import select
import signal
import socket
import struct
import subprocess
from pathlib import Path

import nvme_tcp as nvme
import pytest
from staged import keep, prepared, take, until
from streams import GZIP, PARQUET, ZSTD, Stream, decoders

FILE = gzip.compress(b'{"text": "a"}\n' * 100)
STREAMS, HAS_PARQUET = 1 << 6, 1 << 7
READY, READ, SKIPPED, CHUNK, END, FAILED = range(1, 7)


def features(host):
    return struct.unpack_from("<I", host.identify(1), 3072 + 12)[0] & (STREAMS | HAS_PARQUET)


def waiting_decoder(target, host):
    """A new stream, and its decoder, which waits for the file's first bytes."""
    others = decoders(target.process.pid)
    stream = Stream(host, GZIP, len(FILE))
    assert stream.step(text_len=0) == 0
    (pid,) = set(decoders(target.process.pid)) - set(others)
    return stream, pid


def zstd_run(byte, blocks, window_log=17):
    """A zstd frame of BLOCKS times 128 KiB of BYTE, in four bytes each."""
    heads = [(1 << 17 << 3 | 2 | (n == blocks - 1)).to_bytes(3, "little") for n in range(blocks)]
    return b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3]) + byte.join(heads) + byte


def test_the_sandbox_refuses_sockets_files_and_processes(tmp_path):
    (tmp_path / "file").write_text("text")
    program = Path(os.environ["BPE_BUILD"]) / "selftests/target/sandboxed"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run([program, tmp_path / "file"], stdin=theirs, check=True)
        tries = [line.split() for line in ours.recv(4096).decode().splitlines()]
    before, after = ({what: int(err) for what, err in half} for half in (tries[:11], tries[11:]))
    assert set(before.values()) == {0}
    assert after == dict.fromkeys(before, errno.EPERM) | {"little": 0, "much": errno.ENOMEM}


def test_a_decoder_has_only_its_channel(start, monkeypatch):
    monkeypatch.setenv("A_SECRET", "1")
    target, host = prepared(start, FILE)
    pid = waiting_decoder(target, host)[1]
    proc = Path(f"/proc/{pid}")
    # A process that cannot dump core belongs to root in /proc, and is closed to others.
    assert (proc / "fd").stat().st_uid == 0
    if os.geteuid() == 0:
        fds = [(fd.name, os.readlink(fd)[:7]) for fd in (proc / "fd").iterdir()]
        assert fds == [("0", "socket:")]
        assert b"A_SECRET" not in (proc / "environ").read_bytes()
    status = dict(line.split(":\t") for line in (proc / "status").read_text().splitlines())
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("2", "1", 0)
    assert os.getpriority(os.PRIO_PROCESS, pid) == min(os.nice(0) + 10, 19)

    ended = os.pidfd_open(pid)
    os.kill(pid, signal.SIGSTOP)
    target.stop(signal.SIGKILL)
    assert select.select([ended], [], [], 30)[0]
    os.close(ended)


def test_a_killed_decoder_fails_one_stream(start):
    target, host = prepared(start, FILE)
    (doomed, pid), (other, _) = waiting_decoder(target, host), waiting_decoder(target, host)
    os.kill(pid, signal.SIGTERM)
    assert [doomed.step(), doomed.step()] == [nvme.DECODER_FAILED, nvme.NO_HANDLE]
    target.expect("a decoder was ended by signal 15")
    assert other.run() == 0 and other.entries == [1] * 100


def test_a_stopped_decoder_holds_up_nothing_else(start, gpt2):
    target, host = prepared(start, FILE, "--workers", "1", "--decoder-timeout", "3600")
    stream, pid = waiting_decoder(target, host)
    os.kill(pid, signal.SIGSTOP)
    path = target.host()
    path.io.submit(stream.command())
    until(lambda: host.counters()["active"])
    for text in b"a prompt", b"a long prompt" * 25000:
        target.put(1 << 20, text)
        assert take(host, keep(host, [(1 << 20, len(text), 0)])).ids[:2] == gpt2(text[:13])[:2]
    assert Stream(host, GZIP, len(FILE)).run() == 0
    assert host.counters()["active"] == 1
    path.io.sock.close()
    until(lambda: pid not in decoders(target.process.pid))


def test_a_stopped_decoder_ends_at_the_deadline_or_the_timeout(start):
    target, host = prepared(start, FILE, "--decoder-timeout", "2")
    (first, one), (second, two) = waiting_decoder(target, host), waiting_decoder(target, host)
    os.kill(one, signal.SIGSTOP)
    os.kill(two, signal.SIGSTOP)
    patient, cmd = host.io.submit(first.command()), second.command()
    data = bytearray(cmd.data)
    struct.pack_into("<Q", data, cmd.cdw3 + 8, host.clock() + 100)
    assert host.io.run(cmd._replace(data=bytes(data))).status == nvme.DEADLINE
    assert host.io.wait(patient).status == nvme.DECODER_FAILED
    target.expect("gave no text in time")


@pytest.mark.parametrize(
    ("memory", "file", "status"),
    [
        ("2G", zstd_run(b"a", 1 << 17), nvme.NO_CUT),
        ("16M", zstd_run(b"a", 1 << 17), nvme.DECODER_FAILED),
        ("1G", zstd_run(b"\n", 1, window_log=31), nvme.DECODER_FAILED),
    ],
    ids=["a line of 16 GiB", "little memory", "a window of 2 GiB"],
)
def test_a_bomb_fails_one_stream(start, memory, file, status):
    target, host = prepared(start, FILE + file, "--decoder-memory", memory)
    other = waiting_decoder(target, host)[0]
    assert Stream(host, ZSTD, len(file), at=len(FILE)).run() == status
    assert other.run() == 0


def test_a_step_of_endless_records_is_bounded(start):
    file = zstd_run(b"\n", 1 << 17)
    host = prepared(start, file, "--max-staged", "8M")[1]
    reply = host.io.ok(Stream(host, ZSTD, len(file), part_len=32 << 20).command())
    assert 0 < reply.result >> 32 & 0x7FFFFFFF < 1 << 20
    assert host.counters()["staged"]


def test_only_what_works_is_offered(start, monkeypatch, tmp_path):
    for options in (
        ["--decoder", tmp_path / "none"],
        ["--decoder", "/bin/true"],
        ["--max-streams=0"],
    ):
        target, host = prepared(start, FILE, *options)
        assert features(host) == 0
        assert ("hosts must decode gzip" in target.log) == (len(options) == 2)
        assert Stream(host, GZIP, len(FILE)).step() == nvme.INVALID_FIELD
        target.stop()
    monkeypatch.setenv("BPE_ARROW_PLUGIN", str(tmp_path / "none"))
    target, host = prepared(start, FILE)
    assert features(host) == STREAMS and "hosts must decode Parquet" in target.log
    assert Stream(host, PARQUET, len(FILE), stop=1).step() == nvme.INVALID_FIELD
    assert Stream(host, GZIP, len(FILE)).run() == 0


def message(kind, size=0, value=0):
    return struct.pack("<IIQ", kind, size, value)


def chunk(data):
    return message(CHUNK, len(data)) + data


@pytest.fixture
def liar(tmp_path):
    """A decoder that sends what is in a file, and then nothing; and that file."""
    script, program = tmp_path / "script", tmp_path / "liar"
    program.write_text(f"#!/bin/sh\n/bin/cat '{script}' >&0\nexec /bin/cat >/dev/null\n")
    program.chmod(0o755)
    script.write_bytes(message(READY, 0, 1))
    return program, script


def test_a_long_record_waits_for_another_users_and_does_not_fail(start, liar):
    program, script = liar
    target, host = prepared(start, FILE, "--decoder", program)
    # So much of the chunk does not fit the socket, so the file is sent once the target reads it.
    script.write_bytes(message(READY) + message(CHUNK, 256 << 20) + bytes(4 << 20))
    path = target.host()
    path.io.submit(Stream(host, GZIP, len(FILE), user=1).command())

    def has_sent():
        commands = (Path(f"/proc/{pid}/cmdline") for pid in decoders(target.process.pid))
        return any(command.read_bytes() == b"/bin/cat\0" for command in commands)

    until(has_sent)
    script.write_bytes(message(READY) + chunk(b" " * (2 << 20)) + message(END))
    stream = Stream(host, GZIP, len(FILE), user=2)
    assert stream.step() == 0 and stream.position == 0
    path.io.sock.close()
    assert stream.run() == 0 and stream.position == 2 << 20


def test_a_decoder_is_not_believed(start, liar):
    program, script = liar
    ready, row = message(READY, 0, 1), struct.pack("<Q", 1 << 8 | 1) + b"a"

    def run(said):
        script.write_bytes(said + message(END))
        return Stream(host, PARQUET, len(FILE), stop=2).run()

    host = prepared(start, FILE, "--decoder", program)[1]
    assert run(ready + message(READ, 1, len(FILE) - 1) + chunk(row * 2)) == 0
    assert run(message(READ, 1, 0)) == nvme.DECODER_FAILED
    for lie in (
        message(0),
        ready,
        message(READ, 0, 0),
        message(READ, 2, len(FILE) - 1),
        message(READ, 2, 2**64 - 1),
        message(SKIPPED, 1),
        message(CHUNK, 0),
        message(CHUNK, 2**32 - 1),
        message(FAILED, 0, 0),
        message(FAILED, 0, errno.ETIME),
        chunk(row[:-1]),
        chunk(b"\xff" * 16),
        chunk(row * 3),
    ):
        assert run(ready + lie) == nvme.DECODER_FAILED, lie
