# SPDX-License-Identifier: MIT
"""A prompt from parts against its joined text, on the host back end and without emulation."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

from bench import corpora
from bench.common import FOLDER, build_package, print_table, print_target
from deps import cache, vocab
from vm import build

NR_WAYS = 4
MAX_RATIO = 1.2


def _seconds(*program: str | Path) -> list[float]:
    """The median of the rounds, for each of the ways that prompt_native.c lists."""
    env = {
        "BPE_VOCAB": str(vocab.llama3()),
        "BPE_TEST_DIR": str(FOLDER),
        "PYTHONPATH": str(build.folder() / "python"),
    }
    command = [*program, corpora.get("English", FOLDER)]
    done = subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        raise cache.Error(f"{program[-1]} failed")
    times = list(map(float, done.stdout.split()))
    return [statistics.median(times[way::NR_WAYS]) for way in range(NR_WAYS)]


def run(args: argparse.Namespace) -> None:
    build_package()
    runs = {
        "C": _seconds(build.folder() / "selftests/bench/prompt_native"),
        "Python": _seconds(sys.executable, "-P", Path(__file__).with_name("prompt_python.py")),
    }
    rows, ratios = [["CPU time, µs", "Joined text", "From parts", "Ratio"]], {}
    for language, (joined, texts, read_joined, ranges) in runs.items():
        for where, peer, ours in ("in memory", joined, texts), ("cached file", read_joined, ranges):
            label = f"{language}, {where}"
            rows.append([label, f"{1e6 * peer:.0f}", f"{1e6 * ours:.0f}", f"{ours / peer:.2f}"])
            ratios[label] = ours / peer
        ratios[f"{language}, cached file, if the joined text needs no reading"] = ranges / joined
    print("32 passages of 2 KB with Llama 3, on the host back end, natively")
    print_table(rows)
    for what, ratio in ratios.items():
        print_target(what, ratio, MAX_RATIO, "")
