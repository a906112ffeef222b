# SPDX-License-Identifier: MIT
"""The wire between the guest and the target, which can be made to fail.

It carries whole NVMe/TCP PDUs, and knows just enough of them to hold back a
Tokenize or a Fetch, to change the answer to one, to spoil a handle, and to make
a Write Zeroes fail.
"""

import enum
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

CAPSULE_COMMAND, CAPSULE_RESPONSE, DATA_TO_HOST = 4, 5, 7
WRITE_ZEROES, TOKENIZE, FETCH = 0x08, 0xD5, 0xD6
# Offsets in a PDU: where its data starts, its length, and the queue entry that follows its header.
DATA_OFFSET, LENGTH, ENTRY = 3, 4, 8
COMMAND_SIZE = 64
# From uapi/linux/bpe_nvme.h.
FETCH_WAIT, F_COMMIT = 1 << 0, 1 << 12
FETCH_HANDLE, PARAMS_FLAGS, PARAMS_HANDLE = 40, 4, 112

# Gets a command and a PDU of its answer, and may change the latter.
Tamper = Callable[[bytes, bytearray], None]


class Kind(enum.Enum):
    WRITING = "a Tokenize with output extents, which may be a Commit"
    READING = "a Tokenize without them, such as the Stage of a prompt"
    EARLY_FETCH = "a Fetch that is sent right behind its Stage"
    LATE_FETCH = "a Fetch that is sent once its Stage has completed"


def _receive(source: socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if source.family != socket.AF_UNIX:
            # The kernel clears this flag again, and a delayed ACK costs a command 50 ms.
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        if not (more := source.recv(size - len(data))):
            raise ConnectionError
        data += more
    return data


def _receive_pdu(source: socket.socket) -> bytearray:
    header = _receive(source, ENTRY)
    return header + _receive(source, struct.unpack_from("<I", header, LENGTH)[0] - ENTRY)


def _kind(pdu: bytearray) -> Kind | None:
    if pdu[0] == CAPSULE_COMMAND and pdu[ENTRY] == TOKENIZE:
        return Kind.WRITING if any(pdu[ENTRY + 52 : ENTRY + 56]) else Kind.READING
    if pdu[0] == CAPSULE_COMMAND and pdu[ENTRY] == FETCH:
        return Kind.EARLY_FETCH if pdu[ENTRY + 8] & FETCH_WAIT else Kind.LATE_FETCH
    return None


def _spoil_handle(pdu: bytearray) -> bool:
    """Make a Fetch, or a Commit whose data is in its capsule, name a result that does not exist."""
    if pdu[ENTRY] == FETCH:
        pdu[ENTRY + 8] &= ~FETCH_WAIT
        pdu[ENTRY + FETCH_HANDLE] ^= 1
        return True
    params = ENTRY + COMMAND_SIZE + struct.unpack_from("<I", pdu, ENTRY + 12)[0]
    if len(pdu) <= params + PARAMS_HANDLE:
        return False
    if not struct.unpack_from("<I", pdu, params + PARAMS_FLAGS)[0] & F_COMMIT:
        return False
    pdu[params + PARAMS_HANDLE] ^= 1
    return True


def _is_write_zeroes(pdu: bytearray) -> bool:
    """The admin command with the same opcode names no namespace."""
    has_nsid = any(pdu[ENTRY + 4 : ENTRY + 8])
    return pdu[0] == CAPSULE_COMMAND and pdu[ENTRY] == WRITE_ZEROES and has_nsid


def _hang_up(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Connection:
    def __init__(self, link: "Link", path: int, guest: socket.socket) -> None:
        self.link, self.path, self.guest = link, path, guest
        self.target = socket.create_connection(("127.0.0.1", int(link.port_file.read_text())))
        self.sending = threading.Lock()
        self.commands: dict[bytes, tuple[Kind, bytes]] = {}
        self.severed = False
        for end in guest, self.target:
            if end.family != socket.AF_UNIX:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def start(self) -> None:
        for carry in self._to_target, self._to_guest:
            threading.Thread(target=carry, daemon=True).start()

    def send(self, pdu: bytearray) -> None:
        with self.sending, suppress(OSError):
            self.target.sendall(pdu)

    def _to_target(self) -> None:
        with suppress(OSError):
            while True:
                pdu = _receive_pdu(self.guest)
                if kind := _kind(pdu):
                    self.commands[bytes(pdu[ENTRY + 2 : ENTRY + 4])] = kind, bytes(pdu)
                    if self.link.intercepts(self, kind, pdu):
                        continue
                if self.link.fails_zeroes and _is_write_zeroes(pdu):
                    # The target refuses a first block past the end, and writes nothing.
                    struct.pack_into("<Q", pdu, ENTRY + 40, 1 << 62)
                self.send(pdu)
        if not self.severed:
            _hang_up(self.target)

    def _tamper_with(self, pdu: bytearray) -> None:
        sent = None
        if pdu[0] == CAPSULE_RESPONSE:
            sent = self.commands.pop(bytes(pdu[ENTRY + 12 : ENTRY + 14]), None)
        elif pdu[0] == DATA_TO_HOST:
            sent = self.commands.get(bytes(pdu[ENTRY : ENTRY + 2]))
        if sent and (tamper := self.link.tampers.get((sent[0], pdu[0]))):
            tamper(sent[1], pdu)

    def _to_guest(self) -> None:
        with suppress(OSError):
            while True:
                pdu = _receive_pdu(self.target)
                self._tamper_with(pdu)
                if not self.severed:
                    self.guest.sendall(pdu)
        _hang_up(self.guest)
        self.link.connections.discard(self)


class Link:
    def __init__(self, folder: Path, port_file: Path) -> None:
        self.address, self.port_file = folder / "link", port_file
        self.connections: set[Connection] = set()
        self.down: set[int] = set()
        # By the kind of command and the type of PDU.
        self.tampers: dict[tuple[Kind, int], Tamper] = {}
        self.lock = threading.Lock()
        self.fails_zeroes = False
        self.handles_to_lose = 0
        self.holding: set[Kind] = set()
        self.held: list[tuple[Connection, bytearray]] = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.address))
        self.listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            with self.listener.accept()[0] as channel, suppress(OSError, ValueError):
                path, [fd], _, _ = socket.recv_fds(channel, 16, 1)
                self._connect(int(path), socket.socket(fileno=fd))

    def _connect(self, path: int, guest: socket.socket) -> None:
        """If the path or the target is down, GUEST is dropped and so closed."""
        guest.setblocking(True)
        if path not in self.down:
            connection = Connection(self, path, guest)
            self.connections.add(connection)
            connection.start()

    def intercepts(self, connection: Connection, kind: Kind, pdu: bytearray) -> bool:
        """Apply the faults that were ordered, and say whether the command is held back."""
        with self.lock:
            if self.handles_to_lose and _spoil_handle(pdu):
                self.handles_to_lose -= 1
            if holding := kind in self.holding:
                self.held.append((connection, pdu))
            return holding

    def count_held(self) -> int:
        """A Stage and the Fetch behind it count as one."""
        with self.lock:
            uncounted = Kind.EARLY_FETCH if Kind.READING in self.holding else None
            return sum(_kind(pdu) is not uncounted for _, pdu in self.held)

    def count_held_fetches(self) -> int:
        with self.lock:
            return sum(_kind(pdu) is Kind.EARLY_FETCH for _, pdu in self.held)

    def release(self) -> None:
        self.holding = set()
        self.pass_held()

    def lose_held(self) -> None:
        with self.lock:
            for _, pdu in self.held:
                _spoil_handle(pdu)

    def pass_first(self) -> None:
        """A Stage goes with its Fetch, which can have come first on another queue."""
        kinds = {_kind(pdu) for _, pdu in self.held[:2]}
        self.pass_held(2 if kinds == {Kind.READING, Kind.EARLY_FETCH} else 1)

    def pass_heads(self) -> int:
        """Pass on the oldest held command of each queue, and return how many were passed.

        Queues can overtake each other, so any of these may be the one that the guest sent first.
        """
        with self.lock:
            heads = dict(reversed(self.held))
            self.held = [(via, pdu) for via, pdu in self.held if pdu is not heads[via]]
        for connection, pdu in heads.items():
            connection.send(pdu)
        return len(heads)

    def pass_held(self, most: int | None = None) -> None:
        with self.lock:
            held = self.held[:most]
            del self.held[:most]
        for connection, pdu in held:
            connection.send(pdu)

    def cut(self, paths: set[int]) -> None:
        """Only the guest notices, so the target carries on with what it has been sent."""
        self.down |= paths
        cut = [connection for connection in list(self.connections) if connection.path in paths]
        # All are marked first, since a guest that loses one connection closes the others itself.
        for connection in cut:
            connection.severed = True
        for connection in cut:
            _hang_up(connection.guest)
