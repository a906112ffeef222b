# SPDX-License-Identifier: MIT
"""Carry one of the guest's connections to the target.

QEMU starts this for each connection, with that as standard input and output.
It is the guest's only way out.
"""

import os
import socket
import sys
import threading


def _carry(source: socket.socket, sink: socket.socket) -> None:
    try:
        while True:
            if source.family != socket.AF_UNIX:
                # The flag does not last, and a delayed ACK costs a command 50 ms.
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (data := source.recv(1 << 18)):
                break
            sink.sendall(data)
    finally:
        os._exit(0)


def main(port_file: str) -> None:
    guest = socket.socket(fileno=0)
    guest.setblocking(True)
    with open(port_file) as file:
        target = socket.create_connection(("127.0.0.1", int(file.read())))
    for end in guest, target:
        if end.family != socket.AF_UNIX:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=_carry, args=(guest, target)).start()
    _carry(target, guest)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except OSError:
        # Standard error is the connection too, so a refusal must be silent.
        sys.exit(1)
