# SPDX-License-Identifier: MIT
"""Parquet to Megatron files on the host, beside gigatoken's file reader and datatrove.

All get the same CPUs and the same cached files, and must write the same ids.  Our time is that of
the whole command, with its start and its fsync(), which parquet_peer.py leaves out for the peers.
"""

import argparse
import json
import os
import subprocess
import tempfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench import corpus_scale, documents, race
from bench.calls import US
from bench.common import FOLDER, print_table, print_target, verdict
from deps import cache, venv, vocab

SHORT_FILES = 4
LONG_TO_SHORT = 10
# Ten times the time, and a tenth more for noise.
MAX_GROWTH = 11
MIN_LEAD = {"gigatoken": 1.25, "datatrove": 10}


@dataclass(frozen=True)
class Corpus:
    folder: Path
    text: documents.Written


@dataclass(frozen=True)
class Run:
    seconds: float
    peak: int
    # The CRC-32 of the .bin files.
    ids: int
    # The part of `seconds` that NumPy took to write gigatoken's ids.
    writing: float = 0


def _python(*arguments: str | Path) -> str:
    argv = [venv.pipeline_peers(), "-P", race.HERE / "parquet_peer.py", *arguments]
    done = subprocess.run(argv, capture_output=True, text=True)
    if done.returncode:
        raise cache.Error(f"parquet_peer.py {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _write(folder: Path, file_size: int, files: int) -> Corpus:
    folder.mkdir()
    lines = folder.with_suffix(".jsonl")
    one = documents.write(lines, file_size)
    _python("write", lines, folder, str(files))
    return Corpus(folder, documents.Written(one.size * files, one.documents * files))


def _checksum(files: list[Path]) -> int:
    crc = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                crc = zlib.crc32(block, crc)
    return crc


def _once(name: str, corpus: Corpus) -> Run:
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        if name == US:
            usage = corpus_scale.measure(Path(folder), corpus.text, corpus.folder)
            figures: dict[str, Any] = {"seconds": usage.seconds, "peak": usage.peak}
        else:
            os.sync()
            figures = json.loads(_python(name, vocab.gpt2(), corpus.folder, folder))
        # datatrove's tasks take the files in turn, but all files have the same documents.
        return Run(ids=_checksum(sorted(Path(folder).glob("*.bin"))), **figures)


def _race(peer: str, corpus: Corpus, rounds: int, peer_rounds: int) -> dict[str, Run]:
    """Each one's best time, and its highest peak."""
    runs: dict[str, list[Run]] = {US: [], peer: []}
    for number in range(rounds):
        for name in [US, peer] if number < peer_rounds else [US]:
            runs[name].append(_once(name, corpus))
    if len({run.ids for done in runs.values() for run in done}) > 1:
        raise cache.Error(f"the ids of {peer} differ from ours")
    return {
        name: replace(min(done, key=lambda run: run.seconds), peak=max(run.peak for run in done))
        for name, done in runs.items()
    }


def run(args: argparse.Namespace) -> None:
    file_size = args.parquet_mb * 10**6 // SHORT_FILES
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        short = _write(Path(scratch, "short"), file_size, SHORT_FILES)
        long = _write(Path(scratch, "long"), file_size, SHORT_FILES * LONG_TO_SHORT)
        # datatrove takes too long for the longer text, or for a second round.
        corpora = {"datatrove": short, "gigatoken": long}
        races = {
            "datatrove": _race("datatrove", short, args.rounds, 1),
            "gigatoken": _race("gigatoken", long, args.rounds, args.rounds),
        }

    print(f"Parquet (snappy) to Megatron files with GPT-2, on {len(os.sched_getaffinity(0))} CPUs")
    rows = [["Program", "Text, MB", "Seconds", "MB/s", "Peak RSS, MB"]]
    for peer, runs in races.items():
        size = corpora[peer].text.size / 1e6
        for name, best in runs.items():
            speed = [f"{best.seconds:.2f}", f"{size / best.seconds:.1f}"]
            rows.append([name, f"{size:.0f}", *speed, f"{best.peak / 1e6:.0f}"])
    print_table(rows)
    print("datatrove's peak is that of the largest of its processes.")
    for peer, least in MIN_LEAD.items():
        lead = races[peer][peer].seconds / races[peer][US].seconds
        print(f"{lead:.2f} times {peer}; at least {least}: {verdict(lead >= least)}")
    ours, peers = races["gigatoken"][US], races["gigatoken"]["gigatoken"]
    alone = (peers.seconds - peers.writing) / ours.seconds
    print(f"{alone:.2f} times gigatoken if it only returns its ids, and writes no files")
    growth = ours.seconds / races["datatrove"][US].seconds
    print_target(f"The time for {LONG_TO_SHORT} times the text", growth, MAX_GROWTH, " times")
    print_target("Peak RSS", ours.peak / 1e6, corpus_scale.MAX_PEAK_MB, " MB")
