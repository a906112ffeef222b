# SPDX-License-Identifier: MIT
"""Tokenizer.corpus(): each keyword arrives, and an interrupted run can be finished."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

EOD = 50256


@pytest.fixture
def docs(tmp_path):
    path = tmp_path / "docs.jsonl"
    path.write_text('{"body": "Hello"}\nbad\n{"body": " world"}\n')
    return path


def test_json_lines(gpt2, docs, tmp_path):
    def corpus(**more):
        return gpt2.corpus(docs, tmp_path / "out", format="npy", field="body", **more)

    with pytest.raises(ValueError, match="docs.jsonl:2"):
        corpus()
    skipped = []
    status = corpus(skip_bad=True, on_skip=skipped.append, overwrite=True)
    assert (status.documents, status.tokens, status.skipped, status.eod) == (2, 4, 1, EOD)
    assert status.files == (str(tmp_path / "out.npy"),) and "docs.jsonl:2" in skipped[0]
    assert np.load(status.files[0]).tolist() == [15496, EOD, 995, EOD]
    with pytest.raises(FileExistsError):
        corpus(skip_bad=True)
    with pytest.raises(ZeroDivisionError):
        corpus(skip_bad=True, on_skip=lambda message: 1 / 0, overwrite=True)


def test_text_shards_and_files(llama3, tmp_path):
    path = tmp_path / "docs"
    path.write_bytes(b"a\0b\0c\0d")
    common = dict(separator=b"\0", input="text", bos=False, eod=7)
    ids = []
    for part in range(2):
        status = llama3.corpus(
            [path], tmp_path / "m", format="megatron", append_eod=True, shard=(part, 2), **common
        )
        ids += np.fromfile(min(status.files), np.int32).tolist()
    assert ids == [64, 7, 65, 7, 66, 7, 67, 7]
    status = llama3.corpus(path, tmp_path / "l", format="llmc", file_tokens=4, **common)
    assert len(status.files) == 2


@pytest.mark.parametrize(
    "bad",
    [
        {"format": "csv"},
        {"shard": (2, 2)},
        {"shard": (0, 0)},
        {"separator": ""},
        {"field": "a\0"},
        {"file_tokens": 5},
        {"format": "llmc", "file_tokens": -1},
        {"format": "llmc", "append_eod": True},
        {"format": "megatron", "eod": 5},
    ],
)
def test_bad_options_write_nothing(gpt2, docs, tmp_path, bad):
    with pytest.raises(ValueError):
        gpt2.corpus(docs, tmp_path / "out", **{"format": "raw", "skip_bad": True, **bad})
    assert list(tmp_path.iterdir()) == [docs]


def test_ctrl_c_leaves_a_run_to_resume(gpt2, sample, tmp_path):
    """A FIFO keeps the run going for as long as the test needs."""
    fifo, line = tmp_path / "docs.jsonl", json.dumps({"text": sample}).encode() + b"\n"
    os.mkfifo(fifo)

    def feed(nr, interrupt):
        with fifo.open("wb") as file:
            file.write(line * 100)
            if interrupt:
                os.kill(os.getpid(), signal.SIGINT)
            for _ in range(nr - 100):
                file.write(line * 10)
                time.sleep(0.01)

    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt):
            fed = pool.submit(feed, 3000, True)
            gpt2.corpus(fifo, tmp_path / "out", format="raw")
        assert isinstance(fed.exception(), BrokenPipeError)
        assert not (tmp_path / "out.bin").exists()
        pool.submit(feed, 100, False)
        status = gpt2.corpus(fifo, tmp_path / "out", format="raw", resume=True)
    signal.signal(signal.SIGINT, old)
    assert np.fromfile(status.files[0], np.uint16).tolist() == [*gpt2.encode(sample), EOD] * 100


def test_progress_can_stop_a_run(gpt2, long_text, tmp_path):
    path = tmp_path / "docs.txt"
    path.write_bytes(long_text * 2)
    options = dict(format="raw", separator="\n", threads=1)

    def stop(status):
        # The next report is then due at once, however quick the machine is.
        time.sleep(0.3)
        if status.tokens:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        gpt2.corpus(path, tmp_path / "stopped", progress=stop, **options)
    assert gpt2.corpus(path, tmp_path / "stopped", resume=True, **options).input_resumed
    gpt2.corpus(path, tmp_path / "whole", **options)
    assert (tmp_path / "stopped.bin").read_bytes() == (tmp_path / "whole.bin").read_bytes()
