# SPDX-License-Identifier: MIT
"""What bpe-target adds to the tokenizer's time, and to that of a Read.  No guest is involved."""

import argparse
import array
import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import corpora, long_texts
from bench.common import FOLDER, judged, print_row
from bench.contender import PRIMING_SHARE
from deps import cache, vocab
from target import nvme_tcp as nvme
from vm import build
from vm.target import Target

BLOCK = 512
TEXT_SIZE = 32 << 20
ROOM = 2 * TEXT_SIZE
SOURCE, SINK = [(0, TEXT_SIZE // BLOCK)], [(TEXT_SIZE // BLOCK, ROOM // BLOCK)]
FLAGS = nvme.SPECIAL | nvme.NO_BOS | nvme.NO_HEADER
DOCUMENT_CHARS = 4096
# These two are as in kmod/chunks.c.
CHUNK_SIZE = 2 << 20
IN_FLIGHT = 8
MIN_SHARE = 0.9
MAX_SLOWDOWN = {"median": 2, "99th percentile": 10}
READ_SIZE = 4096

# From the offset and size of a text on the disk, and the size of an id, to the number of ids.
Driver = Callable[[nvme.Host, int, int, int], int]


@dataclass(frozen=True)
class Text:
    """What lies on the disk, and the documents that it holds."""

    stored: bytes
    documents: list[bytes]


@dataclass(frozen=True)
class Job:
    model: Path
    id_type: str
    driver: Driver
    priming: Text
    text: Text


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
    with (folder / "disk").open("r+b") as disk:
        disk.write(text)
        disk.flush()
        os.fsync(disk.fileno())


def _flags(id_size: int) -> int:
    return FLAGS | (nvme.U16 if id_size == 2 else 0)


def _tokenize(host: nvme.Host, offset: int, size: int, id_size: int = 4) -> nvme.Command:
    place = {"text_offset": offset, "text_len": size, "out_len": ROOM}
    return host.extended(SOURCE, SINK, b"", b"", flags=_flags(id_size), **place)


def _drive_text(host: nvme.Host, offset: int, size: int, id_size: int) -> int:
    return host.io.ok(_tokenize(host, offset, size, id_size)).result & ~nvme.VALID


def _run_pass(host: nvme.Host, commands: Iterable[nvme.Command]) -> list[tuple[int, int]]:
    """Returns the numbers of records and of ids that each command gave."""
    sent: list[int] = []
    replies = []
    for command in commands:
        if len(sent) == IN_FLIGHT:
            replies.append(host.io.wait(sent.pop(0)))
        sent.append(host.io.submit(command))
    replies += map(host.io.wait, sent)
    if any(reply.status for reply in replies):
        raise cache.Error("a command of the corpus failed")
    return [divmod(reply.result & ~nvme.VALID, 1 << 32) for reply in replies]


def _drive_corpus(host: nvme.Host, offset: int, size: int, id_size: int) -> int:
    """As the module does: stage each chunk, and then commit its ids and its table."""
    deadline = host.clock() + 120000
    starts = range(0, size, CHUNK_SIZE)
    handles = [os.urandom(16) for _ in starts]

    def stage(start: int) -> nvme.Command:
        fields = {"text_offset": offset, "text_len": size, "record_mode": nvme.JSONL}
        fields |= {"part_offset": start, "part_len": min(CHUNK_SIZE, size - start)}
        fields["flags"] = _flags(id_size) | nvme.COUNT_ONLY | nvme.STAGE
        return nvme.extended_form(SOURCE, [], deadline, b"", b"text", **fields)

    def commits(counts: list[tuple[int, int]]) -> Iterator[nvme.Command]:
        out, table = 0, ROOM - sum(4 * records for records, _ in counts)
        for records, ids in counts:
            fields = {"out_offset": out, "out_len": id_size * ids}
            fields |= {"report_offset": table, "report_len": 4 * records}
            fields["flags"] = _flags(id_size) & (nvme.NO_HEADER | nvme.U16) | nvme.COMMIT
            yield nvme.extended_form([], SINK, deadline, b"", b"", **fields)
            out, table = out + id_size * ids, table + 4 * records

    counts = _run_pass(host, map(nvme.with_handle, map(stage, starts), handles))
    _run_pass(host, map(nvme.with_handle, commits(counts), handles))
    return sum(ids for _, ids in counts)


def _time_target(folder: Path, job: Job, *options: str) -> tuple[float, "array.array[int]"]:
    ids = array.array(job.id_type)
    offset, size = len(job.priming.stored), len(job.text.stored)
    with _serve(folder, job.model, *options) as host:
        job.driver(host, 0, offset, ids.itemsize)
        before = host.counters()["text"]
        start = time.perf_counter()
        count = job.driver(host, offset, size, ids.itemsize)
        seconds = time.perf_counter() - start
        if host.counters()["text"] - before != size:
            raise cache.Error("the target did not tokenize the text exactly once")
    with (folder / "disk").open("rb") as disk:
        disk.seek(TEXT_SIZE)
        ids.fromfile(disk, count)
    return seconds, ids


def _time_tokenizer(folder: Path, job: Job) -> tuple[float, "array.array[int]"]:
    paths = [folder / "priming", folder / "text"]
    for path, text in zip(paths, (job.priming, job.text), strict=True):
        path.write_bytes(b"\0".join([*text.documents, b""]))
    program = build.folder() / "selftests/bench/offload_alone"
    seconds, ids = subprocess.check_output([program, job.model, *paths]).split(b"\n", 1)
    return float(seconds), array.array("I", ids)


def _race(label: str, folder: Path, job: Job, rounds: int) -> None:
    direct = buffered = alone = float("inf")
    for _ in range(rounds):
        _store(folder, job.priming.stored + job.text.stored)
        on_disk, disk_ids = _time_target(folder, job)
        # Direct I/O has emptied the page cache, and the buffered run is to find it full.
        (folder / "disk").read_bytes()
        cached, cached_ids = _time_target(folder, job, "--buffered")
        theirs, wanted = _time_tokenizer(folder, job)
        if not disk_ids == cached_ids == wanted:
            raise cache.Error(f"{label}: the target's ids are not the tokenizer's")
        direct, buffered, alone = min(direct, on_disk), min(buffered, cached), min(alone, theirs)
    size = sum(map(len, job.text.documents))
    speeds = [f"{size / 1e6 / seconds:.1f}" for seconds in (direct, buffered, alone)]
    print_row(label, [*speeds, judged(alone / buffered, alone / buffered >= MIN_SHARE)])


def _as_text(text: str) -> Text:
    return Text(text.encode(), [text.encode()])


def _as_corpus(text: str) -> Text:
    documents = [text[at : at + DOCUMENT_CHARS] for at in range(0, len(text), DOCUMENT_CHARS)]
    lines = (json.dumps({"text": document}, ensure_ascii=False) + "\n" for document in documents)
    return Text("".join(lines).encode(), [document.encode() for document in documents])


def _race_all(folder: Path, form: Callable[[str], Text], driver: Driver, rounds: int) -> None:
    models = ("GPT-2", vocab.gpt2(), "H"), ("Llama 3", vocab.llama3(), "I")
    for (label, model, id_type), name in itertools.product(models, long_texts.SOURCES):
        text = long_texts.get(name).read_bytes().decode().replace("\0", "")
        split = len(text) // PRIMING_SHARE
        job = Job(model, id_type, driver, form(text[:split]), form(text[split:]))
        _race(f"{label}, {name}", folder, job, rounds)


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
        long = host.io.submit(_tokenize(host, 0, TEXT_SIZE))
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
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        folder = Path(name)
        (folder / "disk").write_bytes(bytes(TEXT_SIZE + ROOM))
        print(f"With --buffered, bpe-target is to have {MIN_SHARE} of the tokenizer's speed")
        for title, form, driver in (
            ("JSON lines, MB/s", _as_corpus, _drive_corpus),
            ("One text, MB/s", _as_text, _drive_text),
        ):
            print_row(title, ["direct I/O", "--buffered", "tokenizer", "ratio"])
            _race_all(folder, form, driver, args.rounds)
        print("All ids agree.\n")
        _store(folder, corpora.repeated_text(TEXT_SIZE, FOLDER))
        with _serve(folder, vocab.gpt2()) as host:
            _print_reads(host, args.rounds)
