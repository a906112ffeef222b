# SPDX-License-Identifier: MIT
"""The host's side of DH-HMAC-CHAP, a step at a time so that a test can corrupt any step."""

import base64
import functools
import hashlib
import hmac
import random
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from nvme_tcp import FABRICS, HOST_NQN, NQN, Command, Queue

HASHES = {1: "sha256", 2: "sha384", 3: "sha512"}
# RFC 7919: the width of each prime, and the offset that makes it a safe one.
GROUPS = {
    1: (2048, 560316),
    2: (3072, 2625351),
    3: (4096, 5736041),
    4: (6144, 15705020),
    5: (8192, 10965728),
}
PROTOCOL = 0xE9010100
FAILED, BAD_PROTOCOL, BAD_CONCATENATION, BAD_HASH, BAD_GROUP, BAD_PAYLOAD, BAD_MESSAGE = range(1, 8)
TRANSACTION, SEQUENCE = 0x1234, 77
SUCCESS2 = struct.pack("<BB2xH10x", 1, 4, TRANSACTION)
FAILURE2 = struct.pack("<BB2xHBB", 0, 0xF0, TRANSACTION, 1, FAILED)


class RefusedError(Exception):
    """Its argument is the explanation in Failure1."""


class Secret(NamedTuple):
    key: bytes
    transform: int = 0

    def __str__(self) -> str:
        raw = self.key + struct.pack("<I", zlib.crc32(self.key))
        return f"DHHC-1:{self.transform:02}:{base64.b64encode(raw).decode()}:"

    def bound_to(self, nqn: str) -> bytes:
        if not self.transform:
            return self.key
        return hmac.digest(self.key, f"{nqn}NVMe-over-Fabrics".encode(), HASHES[self.transform])


@functools.cache
def prime(group: int) -> int:
    bits, offset = GROUPS[group]
    term, e, n = 1 << bits, 0, 0
    while term:
        e, n = e + term, n + 1
        term //= n
    return (1 << bits) - (1 << bits - 64) + ((e >> 130) + offset << 64) - 1


def negotiate(hashes: Sequence[int] = (1,), groups: Sequence[int] = (0,)) -> bytes:
    head = struct.pack("<4xHBB", TRANSACTION, 0, 1)
    return head + struct.pack(
        "<BxBB30s30s", 1, len(hashes), len(groups), *map(bytes, (hashes, groups))
    )


def send_command(message: bytes) -> Command:
    return Command(FABRICS, [PROTOCOL, len(message)], message, nsid=5)


def receive_command(size: int = 4096) -> Command:
    return Command(FABRICS, [PROTOCOL, size], read=size, nsid=6)


class Transaction:
    def __init__(self, queue: Queue, host: str = HOST_NQN, subsystem: str = NQN) -> None:
        self.queue, self.host, self.subsystem = queue, host, subsystem

    def exchange(self, message: bytes) -> bytes:
        self.queue.ok(send_command(message))
        answer = self.queue.ok(receive_command()).data
        if answer[:2] == b"\0\xf1":
            raise RefusedError(answer[7])
        assert struct.unpack_from("<H", answer, 4) == (TRANSACTION,)
        return answer

    def begin(self, hashes: Sequence[int] = (1,), groups: Sequence[int] = (0,)) -> None:
        answer = self.exchange(negotiate(hashes, groups))
        kind, size, self.hash, self.group, dh_len, self.sequence = struct.unpack_from(
            "<H4xBxBBHI", answer
        )
        assert kind == 0x101
        self.challenge, self.public, self.shared = answer[16 : 16 + size], b"", b""
        if self.group:
            private, modulus = random.Random(self.group).getrandbits(256), prime(self.group)
            theirs = int.from_bytes(answer[16 + size : 16 + size + dh_len])
            self.public = pow(2, private, modulus).to_bytes(dh_len)
            self.shared = pow(theirs, private, modulus).to_bytes(dh_len)

    def _proof(self, key: bytes, challenge: bytes, sequence: int, names: str) -> bytes:
        name = HASHES[self.hash]
        if self.group:
            challenge = hmac.digest(hashlib.new(name, self.shared).digest(), challenge, name)
        numbers = struct.pack("<IHx", sequence, TRANSACTION)
        return hmac.digest(key, challenge + numbers + names.encode(), name)

    def reply(self, secret: Secret, challenge: bytes = b"") -> bytes:
        size, names = len(self.challenge), f"HostHost{self.host}\0{self.subsystem}"
        fields = TRANSACTION, size, bool(challenge), len(self.public), SEQUENCE
        proof = self._proof(secret.bound_to(self.host), self.challenge, self.sequence, names)
        head = struct.pack("<BB2xHBxBxHI", 1, 2, *fields)
        return head + proof + challenge.ljust(size, b"\0") + self.public

    def finish(self, secret: Secret, controller: Secret | None = None) -> None:
        challenge = self.challenge[::-1] if controller else b""
        answer = self.exchange(self.reply(secret, challenge))
        assert struct.unpack_from("<H4xBxB", answer) == (
            0x301,
            len(self.challenge),
            bool(challenge),
        )
        proof = b""
        if controller:
            names = f"Controller{self.subsystem}\0{self.host}"
            proof = self._proof(controller.bound_to(self.subsystem), challenge, SEQUENCE, names)
            self.queue.ok(send_command(SUCCESS2))
        assert answer[16:] == proof.ljust(len(answer) - 16, b"\0")

    def run(self, secret: Secret, controller: Secret | None = None) -> None:
        self.begin()
        self.finish(secret, controller)
