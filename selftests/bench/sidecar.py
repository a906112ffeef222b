# SPDX-License-Identifier: MIT
"""What a prompt and a corpus cost through the sidecar, and through the stand-alone target."""

import argparse
import shlex
import shutil
import statistics
import tempfile
from pathlib import Path

from bench import corpora, documents, guest
from bench.common import FOLDER, print_table, print_target, verdict
from deps import cache, vocab

MEASURE = shlex.quote(str(Path(__file__).with_name("measure-sidecar")))
SERVERS = "sidecar", "stand-alone"
FIGURES = "time", "CPU time"
CORPUS_SIZE = 4_000_000
MAX_RATIO = 1.2


def _print_idle(lines: guest.Lines) -> None:
    nvmet, sidecar = map(int, lines["idle"][0])
    if not nvmet + sidecar:
        raise cache.Error("the guest counted no read or write on either path")
    counts = f"{nvmet} to nvmet, {sidecar} to the idle sidecar"
    print(f"Ordinary reads and writes: {counts}; none to the sidecar: {verdict(not sidecar)}")


def _print_costs(lines: guest.Lines) -> None:
    """A ratio is the median of the rounds' own, since the machine's speed drifts."""
    rows = [["Sidecar / stand-alone", "Time, ms", "Ratio", "CPU time, ms", "Ratio"]]
    ratios = {}
    for job in dict.fromkeys(fields[0] for fields in lines["turn"]):
        rows.append([job])
        for column, figure in enumerate(FIGURES, 2):
            ours, theirs = (
                [1e3 * float(turn[column]) for turn in lines["turn"] if turn[:2] == [job, server]]
                for server in SERVERS
            )
            ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
            medians = f"{statistics.median(ours):.1f} / {statistics.median(theirs):.1f}"
            rows[-1] += [medians, f"{ratio:.2f}"]
            ratios[f"{job}, {figure} over the stand-alone target's"] = ratio
    print_table(rows)
    for what, ratio in ratios.items():
        print_target(what, ratio, MAX_RATIO, "")


def run(args: argparse.Namespace) -> None:
    print(f"32 passages of 2 KB, and {CORPUS_SIZE // 10**6} MB of JSON lines, on {guest.where()}")
    print("Both targets run in the guest, so the CPU time includes theirs.", flush=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        shutil.copyfile(corpora.get("English", FOLDER), Path(folder, "text"))
        documents.write(Path(folder, "text.jsonl"), CORPUS_SIZE)
        lines = guest.run(Path(folder), "xfs", vocab.gpt2(), MEASURE, "--beside-nvmet")
    _print_idle(lines)
    _print_costs(lines)
