# SPDX-License-Identifier: MIT
"""What bpe-target adds to the tokenizer's time, and to that of a Read.  No guest is involved."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import corpora
from bench.common import FOLDER, judged, print_row
from deps import cache, vocab
from target import nvme_tcp as nvme
from vm import build
from vm.target import Target

BLOCK = 512
TEXT_SIZE = 32 << 20
ROOM = 2 * TEXT_SIZE
MIN_SHARE = 0.85
MAX_SLOWDOWN = {"median": 2, "99th percentile": 10}
READ_SIZE = 4096


@contextmanager
def _serve(folder: Path, model: Path, *options: str) -> Iterator[nvme.Host]:
    argv = [build.folder() / "bin/bpe-target", "--vocab", model, "--backing", folder / "disk"]
    target = Target([*map(str, argv), "--workers", "1", *options], folder)
    try:
        target.start()
        yield nvme.Host(int(target.port_file.read_text()))
    finally:
        # A clean stop would wait for the disk.
        target.kill()


def _store(folder: Path, text: bytes) -> None:
    """The text comes first on the disk, followed by pre-written room for its ids."""
    (folder / "text").write_bytes(text)
    with (folder / "disk").open("r+b") as disk:
        disk.write(text)
        disk.flush()
        os.fsync(disk.fileno())


def _tokenize(host: nvme.Host, size: int) -> nvme.Command:
    source, sink = [(0, TEXT_SIZE // BLOCK)], [(TEXT_SIZE // BLOCK, ROOM // BLOCK)]
    flags = nvme.SPECIAL | nvme.NO_BOS
    return host.extended(source, sink, text_len=size, out_len=ROOM, flags=flags)


def _time_target(folder: Path, model: Path, size: int, *options: str) -> tuple[float, bytes]:
    with _serve(folder, model, *options) as host:
        command = _tokenize(host, size)
        start = time.perf_counter()
        count = host.io.ok(command).result & ~nvme.VALID
        seconds = time.perf_counter() - start
    with (folder / "disk").open("rb") as disk:
        disk.seek(TEXT_SIZE + 4)
        return seconds, disk.read(4 * count)


def _time_tokenizer(folder: Path, model: Path) -> tuple[float, bytes]:
    program = build.folder() / "selftests/bench/offload_alone"
    seconds, ids = subprocess.check_output([program, model, folder / "text"]).split(b"\n", 1)
    return float(seconds), ids


def _race(label: str, folder: Path, model: Path, text: bytes, rounds: int) -> None:
    direct = buffered = alone = float("inf")
    for _ in range(rounds):
        _store(folder, text)
        on_disk, disk_ids = _time_target(folder, model, len(text))
        # Direct I/O has emptied the page cache, and the buffered run is to find it full.
        (folder / "disk").read_bytes()
        cached, cached_ids = _time_target(folder, model, len(text), "--buffered")
        theirs, wanted = _time_tokenizer(folder, model)
        if not disk_ids == cached_ids == wanted:
            raise cache.Error(f"{label}: the target's ids are not the tokenizer's")
        direct, buffered, alone = min(direct, on_disk), min(buffered, cached), min(alone, theirs)
    speeds = [f"{len(text) / 1e6 / seconds:.1f}" for seconds in (direct, buffered, alone)]
    print_row(label, [*speeds, judged(alone / buffered, alone / buffered >= MIN_SHARE)])


def _time_read(host: nvme.Host, number: int) -> float:
    command = nvme.read(number * READ_SIZE % TEXT_SIZE // BLOCK, READ_SIZE)
    start = time.perf_counter()
    host.io.ok(command)
    return time.perf_counter() - start


def _print_reads(host: nvme.Host, rounds: int) -> None:
    """The Reads share the queue of the long command."""
    idle: list[float] = []
    busy: list[float] = []
    for _ in range(rounds):
        long = host.io.submit(_tokenize(host, TEXT_SIZE))
        while long not in host.io.replies:
            busy.append(_time_read(host, len(busy)))
        if host.io.wait(long).status:
            raise cache.Error("the long command failed")
        idle += [_time_read(host, number) for number in range(len(idle), len(busy))]

    print_row("A 4 KiB Read, in us", ["idle", "during 0xD5", "at most", "ratio"])
    for (name, limit), percent in zip(MAX_SLOWDOWN.items(), (50, 99), strict=True):
        calm, loaded = (statistics.quantiles(times, n=100)[percent - 1] for times in (idle, busy))
        cells = [f"{1e6 * calm:.0f}", f"{1e6 * loaded:.0f}", f"{limit} times"]
        print_row(name, [*cells, judged(loaded / calm, loaded / calm <= limit)])


def run(args: argparse.Namespace) -> None:
    texts = {name: corpora.get(name, FOLDER).read_bytes() for name in ("English", "Code")}
    texts["32 MiB"] = corpora.repeated_text(TEXT_SIZE, FOLDER)
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        folder = Path(name)
        (folder / "disk").write_bytes(bytes(TEXT_SIZE + ROOM))
        print(f"With --buffered, bpe-target is to have {MIN_SHARE} of the tokenizer's speed")
        print_row("Native, MB/s", ["direct I/O", "--buffered", "tokenizer", "ratio"])
        for label, model in {"GPT-2": vocab.gpt2(), "Llama 3": vocab.llama3()}.items():
            for kind, text in texts.items():
                _race(f"{label}, {kind}", folder, model, text, args.rounds)
        print("All ids agree.\n")
        with _serve(folder, vocab.gpt2()) as host:
            _print_reads(host, args.rounds)
