# SPDX-License-Identifier: MIT
"""Processes that cannot outlive the runner."""

import subprocess
from pathlib import Path


class Child:
    def __init__(self, argv: list[str], log: Path) -> None:
        with log.open("ab") as file:
            # The parent-death signal ends the child even if the runner gets SIGKILL.
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *argv],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
