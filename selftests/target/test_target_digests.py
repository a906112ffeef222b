# SPDX-License-Identifier: MIT
"""Digests and the error log.  vm/test_vm_fio.py checks both against Linux's host."""

import random
import struct

import nvme_tcp as nvme
import pytest
from nvme_tcp import Command, read, write

HEADER, DATA = 1, 2
BOTH = HEADER | DATA
TRANSIENT_TRANSPORT_ERROR = 0x22


def table_entry(byte):
    for _ in range(8):
        byte = byte >> 1 ^ 0x82F63B78 * (byte & 1)
    return byte


TABLE = [table_entry(byte) for byte in range(256)]


def digest(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ TABLE[(crc ^ byte) & 0xFF]
    return struct.pack("<I", crc ^ 0xFFFFFFFF)


class Sealer:
    """A socket that adds digests to each PDU.  DAMAGE is (PDU type, offset): one byte to change."""

    def __init__(self, sock, digests):
        self.sock, self.digests, self.damage = sock, digests, None

    def __getattr__(self, name):
        return getattr(self.sock, name)

    def sendall(self, pdu):
        size, data = pdu[2], pdu[pdu[2] :]
        flags = self.digests & (BOTH if data else HEADER)
        head_len, tail = size + 4 * (flags & HEADER), digest(data) if flags & DATA else b""
        head = nvme.common(pdu[0], size, head_len + len(data + tail), head_len * bool(data), flags)
        head += pdu[8:size]
        sealed = bytearray(head + digest(head) * (flags & HEADER) + data + tail)
        if self.damage and self.damage[0] == pdu[0]:
            sealed[self.damage[1]] ^= 1
            self.damage = None
        self.sock.sendall(sealed)


class Queue(nvme.Queue):
    """Checks and removes the digests of each PDU from the target."""

    def __init__(self, port, digests, alignment=0):
        super().__init__(port, initialize=False)
        request = struct.pack("<HBB116x", 0, alignment, digests)
        self.sock.sendall(nvme.common(nvme.IC_REQ, 128, 128) + request)
        assert super().pdu()[11] == digests
        self.sock, self.alignment = Sealer(self.sock, digests), 4 * (alignment + 1)

    def pdu(self):
        pdu = super().pdu()
        kind, flags, size, offset = pdu[:4]
        if kind == nvme.C2H_TERM:
            return pdu
        assert flags & BOTH == self.sock.digests & (BOTH if offset else HEADER)
        assert offset % self.alignment == 0
        if flags & HEADER:
            assert pdu[size : size + 4] == digest(pdu[:size])
        if flags & DATA:
            assert pdu[-4:] == digest(pdu[offset:-4])
            return pdu[:-4]
        return pdu


def connect(target, digests=BOTH, alignment=0):
    host = target.host()
    queue = Queue(target.port, digests, alignment)
    assert queue.connect(nvme.NQN, 2, host.id).status == 0
    return host, queue


def errors(host):
    """The count, queue, command id, status, block and namespace of each entry."""
    entries = struct.iter_unpack("<QHHH2xQI36x", host.log(1, 4096).data)
    return [(*entry[:3], entry[3] >> 1 & 0x7FF, *entry[4:]) for entry in entries if entry[0]]


def test_each_digest_alone_and_both(start):
    assert digest(b"123456789") == struct.pack("<I", 0xE3069283)
    target, rng = start(), random.Random(1)
    for digests, alignment in (HEADER, 0), (DATA, 0), (BOTH, 0), (BOTH, 2), (BOTH, 31):
        host, queue = connect(target, digests, alignment)
        for size in 512, 8192, 51200:
            data = rng.randbytes(size)
            queue.ok(write(3, data))
            assert target.get(3 * 512, size) == queue.ok(read(3, size)).data == data
    target.put(0, b"Hello world")
    cmd = host.extended([(0, 1)], [], flags=nvme.COUNT_ONLY, text_len=11)
    for extra in range(8):
        assert queue.ok(cmd._replace(data=cmd.data + bytes(extra))).result == nvme.VALID | 2


def test_damaged_data_writes_nothing_and_may_be_sent_again(start):
    target = start()
    host, queue = connect(target)
    for size, kind in (4096, nvme.COMMAND), (102400, nvme.H2C_DATA):
        target.put(0, bytes(size))
        for offset in 100, -1:
            queue.sock.damage = kind, offset
            assert queue.run(write(0, b"\1" * size)).status == TRANSIENT_TRANSPORT_ERROR
            assert target.get(0, size) == bytes(size)
        queue.ok(write(0, b"\1" * size))
        assert target.get(0, size) == b"\1" * size
    target.expect("wrong data digest")
    # The status has no Do Not Retry bit.
    assert host.log(1, 64).data[12:14] == struct.pack("<H", TRANSIENT_TRANSPORT_ERROR << 1)


def test_a_damaged_header_ends_the_connection(start):
    target = start()
    host, queue = connect(target)
    queue.sock.damage = nvme.COMMAND, 48
    queue.submit(write(0, b"\1" * 512))
    answer = queue.pdu()
    assert (answer[0], answer[8]) == (nvme.C2H_TERM, 3)
    assert queue.hung_up()
    assert host.io.ok(read(0, 1024)).data == bytes(1024)


@pytest.mark.parametrize("agreed, sent", [(BOTH, HEADER), (BOTH, DATA), (HEADER, BOTH)])
def test_each_pdu_has_the_digests_that_were_agreed(start, agreed, sent):
    target = start()
    host, queue = connect(target, agreed)
    queue.sock.digests = sent
    queue.submit(write(0, b"\1" * 512))
    answer = queue.pdu()
    assert (answer[0], answer[8], answer[10]) == (nvme.C2H_TERM, 1, 1)
    assert host.io.ok(read(0, 512)).data == bytes(512)


def test_the_error_log_has_a_controllers_last_errors(start):
    target = start()
    host, other = target.host(), target.host(name="nqn.other")
    host.clock()
    assert host.io.run(nvme.fetch(b"\1" * 16, 16)).status == nvme.NO_HANDLE
    assert errors(host) == []

    assert host.admin.run(Command(0x55, nsid=0, data=b"1234")).status == nvme.INVALID_OPCODE
    want = [(1, 0, host.admin.last_id, nvme.INVALID_OPCODE, 0, 0)]
    assert errors(host) == want
    for count in range(2, 71):
        assert host.io.run(read(1 << 30 | count, 512)).status == nvme.LBA_RANGE
        want.insert(0, (count, 1, host.io.last_id, nvme.LBA_RANGE, 1 << 30 | count, 1))
    assert errors(host) == want[: host.identify(1)[262] + 1] == want[:64]
    assert int.from_bytes(host.log(2, 512).data[176:192], "little") == 70
    assert errors(other) == []
