# SPDX-License-Identifier: MIT
"""The example epoll_server, as its clients meet it."""

import contextlib
import os
import random
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tokenizers import Tokenizer

SERVER = Path(os.environ.get("BPE_BUILD", "build")) / "examples/epoll_server"
VOCAB = os.environ["BPE_VOCAB"]
HELLO = b"15496 11 995\n"


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    for _ in range(3000):
        if not client.connect_ex(path):
            return client
        time.sleep(0.01)
    raise TimeoutError(path)


@pytest.fixture
def path():
    """A server with two descriptors, which must end cleanly whatever the test left it doing."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = subprocess.Popen([SERVER, VOCAB, f"{folder}/socket", "2"])
        try:
            with connect(f"{folder}/socket") as idle:
                yield f"{folder}/socket"
                server.terminate()
                assert server.wait(60) == 0
                assert idle.recv(1) == b""
            assert not os.listdir(folder)
        finally:
            server.kill()


def ask(path, data):
    def send():
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)

    with connect(path) as client, ThreadPoolExecutor(1) as pool:
        pool.submit(send)
        return client.makefile("rb").read()


def test_each_client_gets_its_answers_in_order(path):
    reference = Tokenizer.from_file(VOCAB)

    def converse(seed):
        rng = random.Random(seed)
        prompts = [f"naïve {rng.random()} " * rng.choice([0, 1, 2, 200]) for _ in range(60)]
        lines = ask(path, "".join(f"{prompt}\n" for prompt in prompts).encode()).splitlines()
        got = [[int(word) for word in line.split()] for line in lines]
        assert got == [reference.encode(prompt).ids for prompt in prompts]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, range(4)))


def test_the_last_line_needs_no_newline_but_has_a_limit(path):
    assert ask(path, b"Hello, world\n\nHello, world") == HELLO + b"\n" + HELLO
    assert ask(path, b"Hello, world\n" + b"a" * 2**20) == HELLO + b"error: the line is too long\n"


def test_a_client_that_does_not_read_waits_alone(path):
    with connect(path) as deaf:
        deaf.settimeout(0.3)
        sent = 0
        with contextlib.suppress(TimeoutError):
            while sent < 2**26:
                sent += deaf.send(b"Hello, world" * 100 + b"\n")
        assert sent < 2**22
        assert ask(path, b"Hello, world\n") == HELLO
    assert ask(path, b"Hello, world\n") == HELLO
