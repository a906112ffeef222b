# SPDX-License-Identifier: MIT
"""Time the tokenizer beside its peers: one thread, a fresh process, the first pass."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bench import corpora
from bench.common import FOLDER, print_row
from deps import vocab
from vm import build

HERE = Path(__file__).parent
PEERS = ["gigatoken", "tiktoken", "tokenizers"]
# Seconds a run, and so far behind that one run places them.
SLOW = ["tiktoken", "tokenizers"]
ONE_THREAD = {"RAYON_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

Commands = dict[str, list[str | Path]]
Seconds = dict[str, float]


def install_peers() -> Path:
    venv, wanted = FOLDER / "venv", HERE / "requirements.txt"
    installed = venv / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return venv / "bin/python"


def race(commands: Commands, model: Path, text: Path, rounds: int) -> tuple[Seconds, Seconds]:
    """The best times to load and to encode.  The contenders take turns."""
    load: Seconds = {}
    encode: Seconds = {}
    agreed = None
    for turn in range(rounds):
        for name, command in commands.items():
            if turn and name in SLOW:
                continue
            output = subprocess.check_output([*command, model, text], env=os.environ | ONE_THREAD)
            times, ids = output.split(b"\n", 1)
            if agreed not in (None, ids):
                sys.exit(f"bench: the ids of {name} differ from ours for {text} with {model}")
            agreed = ids
            for best, seconds in zip((load, encode), map(float, times.split()), strict=True):
                best[name] = min(seconds, best.get(name, seconds))
    return load, encode


def print_figures(label: str, figures: list[float], seconds: Seconds) -> None:
    ratios = ["", *(f" ({seconds[peer] / seconds['bpe']:.2f}x)" for peer in PEERS)]
    print_row(label, [f"{figure:.1f}{r}" for figure, r in zip(figures, ratios, strict=True)])


def run(args: argparse.Namespace) -> None:
    python = install_peers()
    texts = {name: corpora.get(name, FOLDER) for name in corpora.SOURCES}
    commands: Commands = {"bpe": [build.folder() / "selftests/bench/encode_once"]}
    for peer in PEERS:
        commands[peer] = [python, "-P", HERE / "peer.py", peer]

    print_row("MB/s (our lead)", list(commands))
    for label, model in {"GPT-2": vocab.gpt2(), "Llama 3": vocab.llama3()}.items():
        loads = []
        for name, text in texts.items():
            load, encode = race(commands, model, text, args.rounds)
            loads.append(load)
            speeds = [text.stat().st_size / 1e6 / seconds for seconds in encode.values()]
            print_figures(f"{label}, {name}", speeds, encode)
        best = {name: min(load[name] for load in loads) for name in commands}
        print_figures(f"{label}, load in ms", [1e3 * seconds for seconds in best.values()], best)
    print("All ids agree.")
