# SPDX-License-Identifier: MIT
"""A small NVMe/TCP host, written from the specifications and not from the target's headers."""

import select
import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

NQN = "nqn.2026-12.io.bpe:target"
HOST_NQN = "nqn.host"
DISCOVERY_NQN = "nqn.2014-08.org.nvmexpress.discovery"
IC_REQ, IC_RESP, H2C_TERM, C2H_TERM, COMMAND, RESPONSE, H2C_DATA, C2H_DATA = range(8)
R2T = 9
FLUSH, WRITE, READ, WRITE_ZEROES, DSM, FABRICS, TOKENIZE = 0, 1, 2, 8, 9, 0x7F, 0xD5
GET_LOG, IDENTIFY, SET_FEATURES, ASYNC_EVENT, KEEP_ALIVE = 2, 6, 9, 0xC, 0x18
CHANGED_NAMESPACES, NAMESPACE_EVENTS, ALL_NAMESPACES = 4, 1 << 8, 0xFFFFFFFF
INVALID_OPCODE, INVALID_FIELD, INVALID_NS, SEQUENCE, WRITE_PROTECTED = 1, 2, 0xB, 0xC, 0x20
LBA_RANGE, AUTH_REQUIRED = 0x80, 0x191
TOO_SMALL, NO_VOCAB, DEADLINE, NO_CUT, ID_TOO_WIDE = range(0x7C0, 0x7C5)
BAD_RECORD, REPORT_TOO_SMALL, BAD_BYTE, NO_HANDLE = range(0x7C5, 0x7C9)
BAD_FILE, DECODER_FAILED, BUSY = range(0x7C9, 0x7CC)
SPECIAL, NO_BOS, COUNT_ONLY, NO_HEADER, U16, TEXT_BEFORE, TEXT_AFTER = (1 << n for n in range(7))
EOD_BEFORE, EOD_AFTER, SKIP_BAD, STRICT, STAGE, COMMIT, SEQUENCES = (1 << n for n in range(7, 14))
FETCH = 0xD6
WAIT, RELEASE, STREAM = 1, 2, 4
LITERAL, MARKUP = 1, 2
SEPARATOR, JSONL = 1, 2
VALID = 1 << 63
IN_CAPSULE_LIMIT = 8192
DATA_PDU_SIZE = 50000
PARAMS = "text_offset text_len part_offset part_len out_offset out_len report_offset report_len"
RECORD_PARAMS = "record_mode key_offset key_len eod"
COUNTERS = "rx tx read_bytes write_bytes reads writes flushes cmds errors text tokens active"
COUNTERS += " fetches staged"

Extents = Sequence[tuple[int, int]]
# Literal bytes or an offset in the input extents, a length, and flags.
Segment = tuple[bytes | int, int, int]


class Reply(NamedTuple):
    status: int
    result: int
    data: bytes


class Command(NamedTuple):
    opcode: int
    dwords: Sequence[int] = ()  # from cdw10 on
    data: bytes = b""
    read: int = 0
    nsid: int = 1
    cdw2: int = 0
    cdw3: int = 0


ENABLE = Command(FABRICS, [0, 0x14, 0x460001], nsid=0)


def common(kind: int, header_len: int, length: int, offset: int = 0, flags: int = 0) -> bytes:
    return struct.pack("<BBBBI", kind, flags, header_len, offset, length)


def data_pdu(cid: int, tag: int, offset: int, data: bytes) -> bytes:
    head = common(H2C_DATA, 24, 24 + len(data), 24)
    return head + struct.pack("<HHII4x", cid, tag, offset, len(data)) + data


def extent_list(extents: Extents) -> bytes:
    head = (len(extents), sum(count for _, count in extents) % 2**64)
    return b"".join(struct.pack("<QQ", *pair) for pair in [head, *extents])


def base_form(source: Extents, sink: Extents) -> Command:
    totals = [sum(count for _, count in extents) % 2**32 for extents in (source, sink)]
    dwords = [0, len(extent_list(source)), len(source), len(sink), *totals]
    return Command(TOKENIZE, dwords, extent_list(source) + extent_list(sink))


def extended_form(
    source: Extents,
    sink: Extents,
    deadline: int,
    vocab: bytes = b"",
    key: bytes = b"",
    **fields: int,
) -> Command:
    base = base_form(source, sink)
    fields.setdefault("part_len", fields.get("text_len", 0))
    if key:
        fields = {"key_offset": len(base.data) + 112, "key_len": len(key)} | fields
    params = struct.pack("<IIQ16s", 112, fields.pop("flags", 0), deadline, vocab)
    params += struct.pack("<8Q", *(fields.pop(name, 0) for name in PARAMS.split()))
    params += struct.pack("<4I", *(fields.pop(name, 0) for name in RECORD_PARAMS.split()))
    assert not fields, fields
    return base._replace(data=base.data + params + key, cdw2=0x31455042, cdw3=len(base.data))


def with_handle(
    cmd: Command, handle: bytes, segments: Sequence[Segment] = (), **fields: int
) -> Command:
    """Grows the parameter block of an extended command to its second size, and adds segments."""
    end = cmd.cdw3 + 112
    params, key = bytearray(cmd.data[cmd.cdw3 : end]), cmd.data[end:]
    struct.pack_into("<I", params, 0, 136)
    if key:
        struct.pack_into("<I", params, 100, end + 24 + 16 * len(segments))
    table, literals = b"", b""
    for source, size, flags in segments:
        if isinstance(source, bytes):
            offset = end + 24 + 16 * len(segments) + len(key) + len(literals)
            table += struct.pack("<QII", offset, size, flags | LITERAL)
            literals += source
        else:
            table += struct.pack("<QII", source, size, flags)
    place = {"segments_offset": end + 24 if segments else 0, "nr_segments": len(segments)} | fields
    params += struct.pack("<16sII", handle, *place.values())
    return cmd._replace(data=cmd.data[: cmd.cdw3] + params + table + key + literals)


def fetch(handle: bytes, size: int, offset: int = 0, flags: int = 0) -> Command:
    return Command(FETCH, [*struct.unpack("<4I", handle), offset, size], read=size, cdw2=flags)


def read(lba: int, size: int) -> Command:
    return Command(READ, [lba, 0, size // 512 - 1], read=size)


def write(lba: int, data: bytes, flags: int = 0) -> Command:
    return Command(WRITE, [lba, 0, len(data) // 512 - 1 | flags], data)


def capsule(cid: int, cmd: Command) -> bytes:
    inline = cmd.data if len(cmd.data) <= IN_CAPSULE_LIMIT else b""
    sqe = struct.pack("<BBHIII8x", cmd.opcode, 0x40, cid, cmd.nsid, cmd.cdw2, cmd.cdw3)
    sqe += struct.pack("<8xI3xB", len(cmd.data) or cmd.read, 0x01 if inline else 0x5A)
    sqe += struct.pack("<6I", *[*cmd.dwords, *[0] * 6][:6])
    return common(COMMAND, 72, 72 + len(inline), 72 * bool(inline)) + sqe + inline


def _open(port: int | str, source: str) -> socket.socket:
    if isinstance(port, str):
        sock = socket.socket(socket.AF_UNIX)
        sock.settimeout(60)
        sock.connect(port)
        return sock
    sock = socket.create_connection(("127.0.0.1", port), 60, (source, 0))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


class Queue:
    """PORT is on the loopback, or the path of a unix socket.  SOURCE is our own address."""

    def __init__(self, port: int | str, initialize: bool = True, source: str = "127.0.0.1") -> None:
        self.sock = _open(port, source)
        self.last_id = 0
        self.to_send: dict[int, bytes] = {}
        self.received: dict[int, bytes] = {}
        self.replies: dict[int, Reply] = {}
        if initialize:
            self.sock.sendall(common(IC_REQ, 128, 128) + bytes(120))
            assert self.pdu()[0] == IC_RESP

    def _exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self.sock.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    def pdu(self) -> bytes:
        head = self._exactly(8)
        return head + self._exactly(int.from_bytes(head[4:], "little") - 8)

    def submit(self, cmd: Command) -> int:
        cid = self.last_id = (self.last_id + 1) % 65536
        self.to_send[cid] = cmd.data
        self.sock.sendall(capsule(cid, cmd))
        return cid

    def wait(self, cid: int) -> Reply:
        while cid not in self.replies:
            pdu = self.pdu()
            if pdu[0] == RESPONSE:
                result, done, status = struct.unpack_from("<Q4xHH", pdu, 8)
                self.replies[done] = Reply(
                    status >> 1 & 0x7FF, result, self.received.pop(done, b"")
                )
                continue
            owner, tag = struct.unpack_from("<HH", pdu, 8)
            if pdu[0] == C2H_DATA:
                self.received[owner] = pdu[pdu[3] :]
                continue
            assert pdu[0] == R2T, pdu
            data = self.to_send.pop(owner)
            for at in range(0, len(data), DATA_PDU_SIZE):
                self.sock.sendall(data_pdu(owner, tag, at, data[at : at + DATA_PDU_SIZE]))
        return self.replies.pop(cid)

    def run(self, cmd: Command) -> Reply:
        return self.wait(self.submit(cmd))

    def ok(self, cmd: Command) -> Reply:
        reply = self.run(cmd)
        assert reply.status == 0, hex(reply.status)
        return reply

    def hung_up(self, within: float = 30) -> bool:
        """Whether the target closes the connection.  Nothing is read."""
        poll = select.poll()
        poll.register(self.sock, select.POLLRDHUP)
        return bool(poll.poll(within * 1000))

    def connect(
        self, nqn: str, qid: int = 0, controller: int = 0xFFFF, kato: int = 0, host: str = HOST_NQN
    ) -> Reply:
        data = struct.pack("<16sH238x256s256s256x", b"id", controller, nqn.encode(), host.encode())
        return self.run(Command(FABRICS, [qid << 16, 127, kato], data, nsid=1))


def _nsids(data: bytes) -> list[int]:
    return [nsid for nsid in struct.unpack("<1024I", data) if nsid]


class Host:
    """An enabled controller, with one I/O queue unless it is for discovery."""

    def __init__(
        self, port: int | str, nqn: str = NQN, kato: int = 0, name: str = HOST_NQN
    ) -> None:
        self.admin = Queue(port)
        self.id = self.admin.connect(nqn, kato=kato, host=name).result
        self.admin.ok(ENABLE)
        if nqn != DISCOVERY_NQN:
            self.io = Queue(port)
            assert self.io.connect(nqn, 1, self.id, host=name).status == 0

    def identify(self, cns: int, nsid: int = 0) -> bytes:
        return self.admin.ok(Command(IDENTIFY, [cns], read=4096, nsid=nsid)).data

    def log(self, page: int, size: int) -> Reply:
        return self.admin.run(Command(GET_LOG, [page | (size // 4 - 1) << 16], read=size))

    def namespaces(self, after: int = 0) -> list[int]:
        return _nsids(self.identify(2, after))

    def changed_namespaces(self, retain: bool = False) -> list[int]:
        return _nsids(self.log(CHANGED_NAMESPACES | retain << 15, 4096).data)

    def await_event(self) -> int:
        """Asks to be told of changed namespaces, and returns the id of the admin command."""
        self.admin.ok(Command(SET_FEATURES, [0xB, NAMESPACE_EVENTS]))
        return self.admin.submit(Command(ASYNC_EVENT))

    def counters(self) -> dict[str, int]:
        values = struct.unpack("<14Q", self.log(0xD6, 112).data)
        return dict(zip(COUNTERS.split(), values, strict=True))

    def clock(self, nsid: int = 1) -> int:
        reply = self.io.run(extended_form([], [], 0)._replace(nsid=nsid))
        assert reply.status == DEADLINE
        return reply.result

    def extended(
        self, source: Extents, sink: Extents, vocab: bytes = b"", key: bytes = b"", **fields: int
    ) -> Command:
        return extended_form(source, sink, self.clock() + 120000, vocab, key, **fields)
