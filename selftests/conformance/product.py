# SPDX-License-Identifier: MIT
"""libbpe, through serve.c."""

import os
import struct
import subprocess
import tempfile
from pathlib import Path

from deps import cache

from .reference import Mode

BPE_SPECIAL, BPE_NO_BOS = 1, 2


class Product:
    """A refusal, a crash and a sanitizer's finding each raise cache.Error with its message."""

    def __init__(self, vocab: Path) -> None:
        build = Path(os.environ.get("BPE_BUILD") or cache.CHECKOUT / "build")
        self._log = tempfile.TemporaryFile()
        self._child = subprocess.Popen(
            [build / "selftests/conformance/serve", vocab],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self._call(b"")

    def _ending(self) -> cache.Error:
        status = self._child.wait()
        self._log.seek(0)
        said = self._log.read().decode(errors="replace").removeprefix("serve: ").strip()
        return cache.Error(said or f"exit status {status}")

    def _call(self, request: bytes) -> bytes:
        assert self._child.stdin and self._child.stdout
        try:
            self._child.stdin.write(request)
            self._child.stdin.flush()
            return self._child.stdout.read(*struct.unpack("I", self._child.stdout.read(4)))
        except (BrokenPipeError, struct.error):
            raise self._ending() from None

    def encode(self, text: bytes, mode: Mode, threads: int = 1) -> bytes:
        flags = BPE_SPECIAL * mode.special | BPE_NO_BOS * (not mode.bos)
        return self._call(struct.pack("3I", len(text), flags, threads) + text)

    def decode(self, ids: bytes) -> bytes:
        return self._call(struct.pack("3I", len(ids), 0, 0) + ids)

    def close(self) -> None:
        self._child.communicate()
        if self._child.returncode:
            raise self._ending()
