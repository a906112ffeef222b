# SPDX-License-Identifier: MIT
"""Run an HTTP server on 127.0.0.1, and talk to it."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deps import cache

TIMEOUT = 900
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Server:
    url: str
    log: Path
    pid: int

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def send(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, body, headers)
        try:
            with _direct.open(request, timeout=TIMEOUT) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def post(self, path: str, body: object) -> tuple[int, Any]:
        status, reply = self.send(path, json.dumps(body).encode())
        return status, json.loads(reply)

    def wait(self, process: subprocess.Popen[bytes], path: str | None) -> None:
        deadline = time.monotonic() + TIMEOUT
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if self.send(path or "/")[0] == 200 or not path:
                    return
            time.sleep(0.5)
        raise cache.Error(f"the server did not start:\n{self.log.read_text()[-6000:]}")


@contextmanager
def running(
    argv: Sequence[str | Path], env: dict[str, str] | None = None, health: str | None = "/health"
) -> Iterator[Server]:
    """Add --port to the command.  It is ready when `health` succeeds, or else when it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.NamedTemporaryFile() as log:
        command = [*argv, "--port", str(port)]
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        try:
            server = Server(f"http://127.0.0.1:{port}", Path(log.name), process.pid)
            server.wait(process, health)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
