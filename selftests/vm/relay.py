# SPDX-License-Identifier: MIT
"""Hand one of the guest's connections to the runner, which carries it (link.py).

QEMU starts this for each connection, with the connection as standard input and output.
It is the guest's only way out.
"""

import socket
import sys


def main(runner: str, path: str) -> None:
    with socket.socket(socket.AF_UNIX) as channel:
        channel.connect(runner)
        socket.send_fds(channel, [path.encode()], [0])


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2])
    except OSError:
        # Standard error is the connection too, so a failure must be silent.
        sys.exit(1)
