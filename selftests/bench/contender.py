# SPDX-License-Identifier: MIT
"""One run of one tokenizer, in a process of its own.  Its argument is a Job, as JSON.

It loads the vocabulary, prints an empty line, and waits for one.  Then it does the job and prints
a Run, as JSON.  The first fifth of the text primes the tokenizer.
"""

import ctypes
import gc
import importlib
import json
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bench.calls import LOADERS, US, Calls

PRIMING_SHARE = 5
# The ways to decode.
LIST, ARRAY, STEPS = "A list", "An array", "Token by token"
# Decoding token by token is slow, so it gets only one text in this many.
STEPPED_SHARE = 4


@dataclass(frozen=True)
class Job:
    vocab: str
    text: str
    # The characters of each call.
    chars: int
    tokenizer: str = US
    task: str = "encode"
    # How many bytes of the text to use, if not all.
    size: int | None = None
    threads: int = 1
    # The default is the CPU time of the whole process.
    wall_time: bool = False
    simd: str | None = None


@dataclass(frozen=True)
class Series:
    """Calls of one kind.  The first `priming` of them are not part of the steady state."""

    # Bytes of text when encoding, and ids when decoding.
    sizes: list[int]
    seconds: list[float]
    priming: int
    # The CRC-32 of all the answers.
    checksum: int

    @property
    def steady(self) -> list[float]:
        return self.seconds[self.priming :]

    @property
    def rate(self) -> float:
        """Millions of bytes or ids a second, in the steady state."""
        return sum(self.sizes[self.priming :]) / sum(self.steady) / 1e6


@dataclass(frozen=True)
class Run:
    # Seconds of CPU time.
    load: float
    # The peak of resident bytes, beyond those after loading.
    memory: int
    series: dict[str, Series]


@dataclass(frozen=True)
class Work:
    texts: list[str]
    sizes: list[int]
    priming: int
    clock: Callable[[], float]

    def time(
        self, call: Callable[[Any], Any], inputs: list[Any], buffers: Callable[[Any], Iterable[Any]]
    ) -> tuple[list[float], int]:
        """A call's time includes freeing the answer before it."""
        seconds, checksum, clock = [], 0, self.clock
        for given in inputs:
            start = clock()
            answer = call(given)
            seconds.append(clock() - start)
            checksum = _checksum(buffers(answer), checksum)
        return seconds, checksum


def _checksum(buffers: Iterable[Any], checksum: int) -> int:
    for buffer in buffers:
        checksum = zlib.crc32(buffer, checksum)
    return checksum


def _cut(text: str, chars: int) -> list[str]:
    """A str keeps its UTF-8 once that has been asked for, so no tokenizer pays for making it."""
    pieces = [text[at : at + chars] for at in range(0, len(text), chars)]
    for piece in pieces:
        ctypes.pythonapi.PyUnicode_AsUTF8(ctypes.py_object(piece))
    return pieces


def _read(job: Job) -> Work:
    with open(job.text, "rb") as file:
        text = file.read(job.size).decode(errors="ignore")
    end = len(text) // PRIMING_SHARE
    primer = _cut(text[:end], job.chars)
    texts = primer + _cut(text[end:], job.chars)
    clock = time.perf_counter if job.wall_time else time.process_time
    return Work(texts, [len(text.encode()) for text in texts], len(primer), clock)


def _encode(calls: Calls, work: Work) -> dict[str, Series]:
    seconds, checksum = work.time(calls.encode, work.texts, lambda ids: [calls.buffer(ids)])
    return {"encode": Series(work.sizes, seconds, work.priming, checksum)}


def _batch(calls: Calls, work: Work) -> dict[str, Series]:
    """There are two batches, and the first primes."""
    assert calls.encode_batch
    parts = slice(work.priming), slice(work.priming, None)
    batches = [work.texts[part] for part in parts]
    seconds, checksum = work.time(calls.encode_batch, batches, lambda all: map(calls.buffer, all))
    return {"encode": Series([sum(work.sizes[part]) for part in parts], seconds, 1, checksum)}


def _utf8(answer: str | list[str | None]) -> list[bytes]:
    return [(answer if isinstance(answer, str) else "".join(filter(None, answer))).encode()]


def _decode(calls: Calls, work: Work) -> dict[str, Series]:
    encoded = [calls.encode(text) for text in work.texts]
    lists = [memoryview(calls.buffer(ids)).cast("B").cast("I").tolist() for ids in encoded]

    def series(call: Callable[[Any], Any], inputs: list[Any], every: int = 1) -> Series:
        seconds, checksum = work.time(call, inputs[::every], _utf8)
        priming = len(inputs[: work.priming : every])
        return Series(list(map(len, lists[::every])), seconds, priming, checksum)

    return {
        LIST: series(calls.decode, lists),
        ARRAY: series(calls.decode, list(map(calls.decodable, encoded))),
        STEPS: series(lambda ids: list(map(calls.stepper(), ids)), lists, STEPPED_SHARE),
    }


TASKS = {"encode": _encode, "batch": _batch, "decode": _decode}


def _peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _reset_peak() -> int:
    """Memory that loading has freed must neither count as the peak nor be reused unnoticed."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _peak_bytes()


def _take_cpus(count: int) -> None:
    """Confine every thread, including any that loading has started."""
    cpus = sorted(os.sched_getaffinity(0))[-count:]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cpus)


def main() -> None:
    job = Job(**json.loads(sys.argv[1]))
    name, load = LOADERS[job.tokenizer]
    module, work = importlib.import_module(name), _read(job)
    start = time.process_time()
    calls = load(module, job.vocab, job.threads)
    loading = time.process_time() - start
    gc.disable()
    resident = _reset_peak()
    print(flush=True)

    input()
    _take_cpus(job.threads)
    series = TASKS[job.task](calls, work)
    print(json.dumps(asdict(Run(loading, _peak_bytes() - resident, series))), flush=True)
    # Freeing a vocabulary takes some peers longer than the whole job.
    os._exit(0)


if __name__ == "__main__":
    main()
