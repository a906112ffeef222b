# SPDX-License-Identifier: MIT
"""Starts the real bpe-target on a backing file of the test's own."""

import os
import re
import select
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from nvme_tcp import Host
from tokenizers import Tokenizer

SIZE = 64 << 20


class Target:
    def __init__(self, argv, backing):
        self.backing = backing
        self.log = ""
        argv = [*argv, "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(argv, stderr=subprocess.PIPE, bufsize=0)
        self.port = int(self.expect(r"^listening on 127.0.0.1:(\d+)$")[1])

    def expect(self, pattern):
        """Read the log up to a line that matches."""
        while True:
            assert select.select([self.process.stderr], [], [], 60)[0], self.log
            line = self.process.stderr.readline().decode()
            assert line, self.log
            self.log += line
            if match := re.search(pattern, line):
                return match

    def host(self, **options):
        return Host(self.port, **options)

    def put(self, offset, data):
        with self.backing.open("r+b") as file:
            file.seek(offset)
            file.write(data)

    def get(self, offset, size):
        with self.backing.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def stop(self, how=signal.SIGTERM):
        """A sanitizer's finding shows in the exit status."""
        if self.process.returncode is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.send_signal(how)
            self.log += self.process.communicate(timeout=60)[1].decode()
            assert self.process.returncode == (0 if how == signal.SIGTERM else -how), self.log


@pytest.fixture
def argv(tmp_path):
    backing = tmp_path / "disk.img"
    backing.touch()
    os.truncate(backing, SIZE)
    program = Path(os.environ["BPE_BUILD"]) / "bin/bpe-target"
    return [program, "--vocab", os.environ["BPE_VOCAB"], "--backing", backing]


@pytest.fixture
def start(argv):
    started = []

    def launch(*options):
        started.append(Target([*argv, *options], argv[-1]))
        return started[-1]

    yield launch
    for target in started:
        target.stop()


@pytest.fixture
def stalled(monkeypatch, tmp_path):
    """Holds a thread of the target just before a system call; see stall.c."""
    monkeypatch.setenv("LD_PRELOAD", f"{os.environ['BPE_BUILD']}/selftests/target/stall.so")
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    monkeypatch.setenv("BPE_STALL", str(tmp_path))

    @contextmanager
    def hold(call, queue, cmd):
        (tmp_path / call).touch()
        cid = queue.submit(cmd)
        give_up = time.monotonic() + 30
        while not (tmp_path / "held").exists():
            assert time.monotonic() < give_up, f"no {call}"
            time.sleep(0.005)
        try:
            yield cid
        finally:
            (tmp_path / "held").unlink()

    return hold


@pytest.fixture(scope="session")
def gpt2():
    tokenizer = Tokenizer.from_file(os.environ["BPE_VOCAB"])
    return lambda text: tokenizer.encode(text.decode()).ids


@pytest.fixture(scope="session")
def sample():
    return (Path(__file__).parent.parent / "data/sample.txt").read_bytes()
