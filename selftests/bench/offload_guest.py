# SPDX-License-Identifier: MIT
"""What a text in memory and a stored file cost a guest, through the module and without it."""

import argparse
import statistics
import tempfile
from pathlib import Path

from bench import corpora, guest
from bench.common import FOLDER, judged, print_row
from deps import vocab

MIN_PROMPT_GAIN = 3


def _print_prompts(runs: dict[str, guest.Lines]) -> None:
    print_row("A 2 KB prompt, ms", ["libbpe", "passthrough", f"gain, at least {MIN_PROMPT_GAIN}"])
    for fs, lines in runs.items():
        ours, theirs = (statistics.median(float(t[i]) for t in lines["prompt"]) for i in (0, 1))
        gain = judged(theirs / ours, theirs / ours >= MIN_PROMPT_GAIN)
        print_row(fs, [f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}", gain])


def _print_commands(runs: dict[str, guest.Lines]) -> None:
    print_row("Commands for a file", [f"{fs}, at most 1" for fs in runs])
    for way in "ioctl", "queue", "bpe_encode_to_fd":
        counts = [
            statistics.median(int(count) for name, count in lines["commands"] if name == way)
            for lines in runs.values()
        ]
        print_row(way, [judged(count, count <= 1) for count in counts])


def run(args: argparse.Namespace) -> None:
    print(guest.where())
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        Path(folder, "text").write_bytes(corpora.get("English", FOLDER).read_bytes())
        command = "offload_prompt /share/text"
        runs = {fs: guest.run(Path(folder), fs, vocab.gpt2(), command) for fs in ("xfs", "ext4")}
    _print_prompts(runs)
    print()
    _print_commands(runs)
