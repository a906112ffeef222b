# SPDX-License-Identifier: MIT
"""Run the benchmark's programs in a guest, and read what they print."""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from deps import cache
from suite import link
from vm import build, qemu

KERNEL = "6.12"
# The tests' guests check every allocation, which no real host pays for.
UNCHECKED = ["--kernel-arg", "slub_debug=-"]
# Nor does a real host get its programs over 9p.
COPY_PROGRAMS = """mkdir /tmp/bin && PATH=/tmp/bin:$PATH &&
    find "$BPE_BUILD/selftests/bench" -type f -executable -exec cp -t /tmp/bin {} + && """

# The programs print fields between tabs.  The first says what kind of line it is.
Lines = dict[str, list[list[str]]]


@dataclass(frozen=True)
class Cost:
    """Of one job.  meter.h measures it."""

    ran: str
    wall: float
    cpu: float
    link_bytes: float
    read_bytes: float


def is_emulated() -> bool:
    return qemu.accelerator(build.kernel(KERNEL)) != "kvm"


def where(kernel: str = KERNEL) -> str:
    series = ".".join(build.kernel(kernel).release.split(".")[:2])
    return f"Linux {series} in QEMU, {'under emulation' if is_emulated() else 'with KVM'}"


def run(share: Path, fs: str, vocab: Path, script: str, *options: str) -> Lines:
    """OPTIONS are the runner's."""
    common = ["--kernel", KERNEL, "--fs", fs, "--vocab", str(vocab), "--share", str(share)]
    command = [*common, *UNCHECKED, *options, "--", "sh", "-c", COPY_PROGRAMS + script]
    done = subprocess.run([link.RUNNER, *command], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise cache.Error(f"the run on {fs} failed, or its ids differ")
    lines: Lines = defaultdict(list)
    for kind, *fields in (line.split("\t") for line in done.stdout.splitlines()):
        lines[kind].append(fields)
    return lines


def costs(lines: Lines, pick: Callable[[Iterable[float]], float]) -> dict[str, dict[str, Cost]]:
    """By case and by the back end that was asked for.  PICK makes one figure of the rounds'."""
    rounds = defaultdict(list)
    for label, asked, *fields in lines["cost"]:
        rounds[label, asked].append(fields)
    cases: dict[str, dict[str, Cost]] = defaultdict(dict)
    for (label, asked), own in rounds.items():
        ran, *figures = zip(*own, strict=True)
        cases[label][asked] = Cost(ran[-1], *(pick(map(float, column)) for column in figures))
    return cases


def latencies(lines: Lines, label: str, backend: str) -> list[float]:
    return [float(fields[2]) for fields in lines["latency"] if fields[:2] == [label, backend]]
