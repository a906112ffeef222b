# SPDX-License-Identifier: MIT
"""Threads, signals, forks and pickles."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import libbpe
import pytest


def test_threads_share_a_tokenizer(gpt2, sample):
    texts = [sample[start:] for start in range(200)]
    want = list(map(gpt2.encode, texts))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gpt2.encode, texts)) == want
    assert gpt2.encode_batch(texts, threads=8) == want


@pytest.mark.parametrize("call", [lambda t, x: t.encode(x), lambda t, x: t.encode_batch([x])])
def test_the_gil_is_released(gpt2, long_text, call):
    """With no forced switches, this thread can see the text held only if the call lets it run."""
    text = bytearray(long_text * 4)
    thread = threading.Thread(target=call, args=(gpt2, text))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        with pytest.raises(BufferError):
            while thread.is_alive():
                text.append(32)
                thread.join(0.001)
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_a_signal_stops_an_endless_file(gpt2, long_text):
    reader, writer = os.pipe()

    def feed():
        with pytest.raises(BrokenPipeError):
            os.write(writer, long_text)
            os.kill(os.getpid(), signal.SIGINT)
            for _ in range(200):
                os.write(writer, long_text)

    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt):
            fed = pool.submit(feed)
            gpt2.encode_file(reader)
        os.close(reader)
        fed.result()
    os.close(writer)
    signal.signal(signal.SIGINT, old)


@pytest.fixture
def alarm():
    """A signal after 0.2 s, whose handler raises TimeoutError."""

    def ring(*_):
        raise TimeoutError

    old = signal.signal(signal.SIGALRM, ring)
    yield lambda: signal.setitimer(signal.ITIMER_REAL, 0.2)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, old)


@pytest.mark.parametrize("call", ["encode_file", "count_file"])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_signal_stops_the_wait_for_an_idle_pipe(gpt2, alarm, call, threads):
    reader, writer = os.pipe()
    os.write(writer, b"some text, and then silence")
    with pytest.raises(TimeoutError):
        alarm()
        getattr(gpt2, call)(reader, threads=threads)
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    "call",
    [
        lambda t, x: t.encode(x),
        lambda t, x: t.encode(x, threads=2),
        lambda t, x: t.count(x),
        lambda t, x: t.encode_batch([b"short", x, x], threads=3),
    ],
    ids=["encode", "threads", "count", "batch"],
)
def test_a_signal_stops_work_on_text_without_a_cut(gpt2, call):
    """Python alone would run the handler once, after the call, so three runs must be during it."""
    rings = []

    def ring(*_):
        rings.append(None)
        if len(rings) == 3:
            raise TimeoutError

    text = b"a" * (64 << 20)
    old = signal.signal(signal.SIGALRM, ring)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
            call(gpt2, text)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old)
    assert gpt2.encode("Hello") == [15496]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(gpt2, sample, method):
    texts = sample.splitlines()[:50]
    want = gpt2.encode_batch(texts)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(gpt2.encode, texts)) == want
        assert isinstance(pool.submit(gpt2.encode_file, "/no/text").exception(), FileNotFoundError)


def test_fork_beside_a_busy_thread(gpt2, sample):
    texts, want, stop = [sample] * 16, gpt2.encode(sample), threading.Event()

    def churn():
        while not stop.is_set():
            gpt2.encode_batch(texts)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(churn)
        try:
            for _ in range(5):
                if not (pid := os.fork()):
                    try:
                        signal.alarm(60)
                        os._exit(gpt2.encode_batch(texts) != [want] * 16)
                    finally:
                        os._exit(2)
                assert os.waitpid(pid, 0)[1] == 0
        finally:
            stop.set()


def test_pickles_are_alike_and_load_once(gpt2, monkeypatch, tmp_path):
    monkeypatch.chdir(os.path.dirname(gpt2.vocab_path))
    data = pickle.dumps(libbpe.Tokenizer(os.path.basename(gpt2.vocab_path)))
    monkeypatch.chdir(tmp_path)
    assert data == pickle.dumps(gpt2) == pickle.dumps(pickle.loads(data)) and len(data) < 1000
    monkeypatch.setattr(libbpe._native, "Context", None)
    assert pickle.loads(data).encode("Hello") == [15496]


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_pickle_refuses_a_changed_file(gpt2, tmp_path, as_folder):
    path = tmp_path / "tokenizer.json"
    shutil.copy(gpt2.vocab_path, path)
    tokenizer = libbpe.Tokenizer(tmp_path if as_folder else path, backend="host")
    data = pickle.dumps(tokenizer)
    path.touch()
    assert pickle.loads(data).backend == "host"
    path.write_bytes(path.read_bytes().replace(b"<|endoftext|>", b"<|end|>"))
    with pytest.raises(ValueError, match="has changed"):
        pickle.loads(data)
