# SPDX-License-Identifier: MIT
"""The wire between the guest and the target, which can be made to fail.

It carries whole NVMe/TCP PDUs, and knows just enough of them to hold back a
Tokenize command that may write, or to change the answer to one, and to make
a Write Zeroes fail.
"""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

CAPSULE_COMMAND, CAPSULE_RESPONSE = 4, 5
WRITE_ZEROES, TOKENIZE = 0x08, 0xD5
# Offsets in a PDU: its length, and then the queue entry that follows its header.
LENGTH, ENTRY = 4, 8

# Gets a command and its response, and may change the latter.
Tamper = Callable[[bytes, bytearray], None]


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


def _is_writing_tokenize(pdu: bytearray) -> bool:
    has_output = any(pdu[ENTRY + 52 : ENTRY + 56])
    return pdu[0] == CAPSULE_COMMAND and pdu[ENTRY] == TOKENIZE and has_output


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
        self.commands: dict[bytes, bytes] = {}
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

    def sever(self) -> None:
        """Only the guest notices, so the target carries on with what it has been sent."""
        self.severed = True
        _hang_up(self.guest)

    def _to_target(self) -> None:
        with suppress(OSError):
            while True:
                pdu = _receive_pdu(self.guest)
                if _is_writing_tokenize(pdu):
                    self.commands[bytes(pdu[ENTRY + 2 : ENTRY + 4])] = bytes(pdu)
                    if self.link.holds(self, pdu):
                        continue
                if self.link.fails_zeroes and _is_write_zeroes(pdu):
                    # The target refuses a first block past the end, and writes nothing.
                    struct.pack_into("<Q", pdu, ENTRY + 40, 1 << 62)
                self.send(pdu)
        if not self.severed:
            _hang_up(self.target)

    def _to_guest(self) -> None:
        with suppress(OSError):
            while True:
                pdu = _receive_pdu(self.target)
                if pdu[0] == CAPSULE_RESPONSE:
                    command = self.commands.pop(bytes(pdu[ENTRY + 12 : ENTRY + 14]), None)
                    if command and (tamper := self.link.tamper):
                        tamper(command, pdu)
                if not self.severed:
                    self.guest.sendall(pdu)
        _hang_up(self.guest)
        self.link.connections.discard(self)


class Link:
    def __init__(self, folder: Path, port_file: Path) -> None:
        self.address, self.port_file = folder / "link", port_file
        self.connections: set[Connection] = set()
        self.down: set[int] = set()
        self.tamper: Tamper | None = None
        self.lock = threading.Lock()
        self.fails_zeroes = False
        self.holding = False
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

    def holds(self, connection: Connection, pdu: bytearray) -> bool:
        with self.lock:
            if holding := self.holding:
                self.held.append((connection, pdu))
            return holding

    def release(self) -> None:
        self.holding = False
        self.pass_held()

    def pass_held(self) -> None:
        with self.lock:
            held, self.held = self.held, []
        for connection, pdu in held:
            connection.send(pdu)

    def cut(self, paths: set[int]) -> None:
        self.down |= paths
        for connection in list(self.connections):
            if connection.path in paths:
                connection.sever()
