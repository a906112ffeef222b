# SPDX-License-Identifier: MIT
"""How the time and memory of `bpe corpus --backend host` grow with the text, outside a guest."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import documents
from bench.common import FOLDER, print_row, print_target
from deps import cache, vocab
from vm import build

LONG_TO_SHORT = 5
MAX_PEAK_MB = 512
POLL_SECONDS = 0.005


@dataclass(frozen=True)
class Usage:
    size: int
    seconds: float
    cpu_seconds: float
    peak: int


def _peak(process: subprocess.Popen[bytes]) -> int:
    """Wait for PROCESS and return its peak RSS. ru_maxrss would include this program's own."""
    peak = 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = max(peak, int(found[1]) << 10)
        time.sleep(POLL_SECONDS)
    return peak


def _children_cpu() -> float:
    return os.times().children_user + os.times().children_system


def measure(folder: Path, text: documents.Written, *arguments: str | Path) -> Usage:
    """Make Megatron files in FOLDER of the input that ARGUMENTS name, which holds TEXT."""
    os.sync()
    argv: list[str | Path] = [build.folder() / "bin/bpe", "corpus", "--vocab", vocab.gpt2()]
    argv += [*"--format megatron --backend host --json -o out".split(), *arguments]
    start, cpu_start = time.monotonic(), _children_cpu()
    with subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE) as process:
        peak = _peak(process)
        summary = process.communicate()[0]
    if process.returncode or json.loads(summary)["documents"] != text.documents:
        raise cache.Error("the host back end did not write every document")
    return Usage(text.size, time.monotonic() - start, _children_cpu() - cpu_start, peak)


def run(args: argparse.Namespace) -> None:
    usages = []
    print_row("Host back end, native", ["wall, s", "CPU, s", "peak RSS, MB"])
    for size in args.native_mb * 10**6 // LONG_TO_SHORT, args.native_mb * 10**6:
        with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
            text = documents.write(Path(folder, "text.jsonl"), size)
            usage = measure(Path(folder), text, "--append-eod", "text.jsonl")
        figures = usage.seconds, usage.cpu_seconds, usage.peak / 1e6
        print_row(f"{usage.size / 1e6:.0f} MB", [f"{figure:.1f}" for figure in figures])
        usages.append(usage)

    short, long = usages
    wall, cpu = long.seconds / short.seconds, long.cpu_seconds / short.cpu_seconds
    print(f"{LONG_TO_SHORT} times the text took {wall:.2f} times as long, and {cpu:.2f} of the CPU")
    print_target("Peak RSS", long.peak / 1e6, MAX_PEAK_MB, " MB")
