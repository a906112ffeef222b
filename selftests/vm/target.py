# SPDX-License-Identifier: MIT
"""The device: bpe-target on the host's loopback."""

import re
import signal
import time
from pathlib import Path

from deps.cache import Error

from . import qemu
from .child import Child
from .options import Options

NQN = "nqn.2026-12.io.bpe:target"
START_TIMEOUT = 60


def common_args(options: Options) -> list[str]:
    """These are the same for a target on the host and for a sidecar in the guest."""
    return [
        *("--delay-ms", str(options.delay_ms)),
        *("--advertise", f"{qemu.TARGET_ADDRESSES[0]}:{qemu.TARGET_PORT}"),
        *(["--read-only"] if options.read_only else []),
        *options.target_arg,
    ]


class Target:
    """The target can be restarted on another port: each new connection looks up @port_file."""

    def __init__(self, argv: list[str], folder: Path) -> None:
        self.argv = [*argv, "--listen", "127.0.0.1:0"]
        self.log = folder / "target.log"
        self.port_file = folder / "target.port"
        self.child: Child | None = None

    def start(self) -> None:
        self.log.touch()
        seen = self.log.stat().st_size
        self.child = Child(self.argv, self.log)
        deadline = time.monotonic() + START_TIMEOUT
        while self.child.running() and time.monotonic() < deadline:
            if match := re.search(rb"listening on \S+:(\d+)\s", self.log.read_bytes()[seen:]):
                self.port_file.write_bytes(match[1])
                return
            time.sleep(0.01)
        raise Error(f"bpe-target did not start:\n{self.log.read_text(errors='replace')}".rstrip())

    def send(self, number: signal.Signals) -> None:
        if self.child:
            self.child.process.send_signal(number)

    def pause(self) -> None:
        self.send(signal.SIGSTOP)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.stop()

    def resume(self) -> None:
        """Undo a pause() or a kill()."""
        if self.child:
            self.send(signal.SIGCONT)
        else:
            self.start()

    def stop(self) -> None:
        self.port_file.unlink(missing_ok=True)
        if self.child:
            self.child.stop()
            self.child = None

    def problems(self) -> list[str]:
        if self.child and not self.child.running():
            return [f"bpe-target ended by itself, with status {self.child.process.returncode}"]
        return []
