# SPDX-License-Identifier: MIT
"""accelerate() beside plain transformers and the peers' own adapters."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import corpora, race
from bench.common import FOLDER, build_package, print_table, verdict
from deps import venv, vocab
from vm import build

PLAIN = "transformers"
OURS = "libbpe"
PEERS = ["fastokens", "gigatoken"]
TARGET_TASK = "Long text"
MIN_SPEEDUP = 15
# The close contenders run this many times, in turn.  Plain transformers runs once.
RUNS = 3
CONFIG = {"tokenizer_class": "TokenizersBackend", "bos_token": "<|begin_of_text|>"}


def _once(name: str, model: Path, text: Path) -> dict[str, tuple[float, int]]:
    cpu = max(os.sched_getaffinity(0))
    done = subprocess.run(
        [venv.pipeline_peers(), "-P", race.HERE / "adapter_peer.py", name, model, text],
        env=os.environ | race.ENVIRONMENT | {"PYTHONPATH": str(build.folder() / "python")},
        preexec_fn=lambda: os.sched_setaffinity(0, [cpu]),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"bench: {name} failed: {done.stderr.strip()}")
    results: dict[str, tuple[float, int]] = json.loads(done.stdout.splitlines()[-1])
    return results


def run(_args: argparse.Namespace) -> None:
    build_package()
    text, names = corpora.get("English", FOLDER), [OURS, *PEERS]
    best: dict[tuple[str, str], float] = {}
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        model = Path(scratch)
        (model / "tokenizer.json").symlink_to(vocab.llama3())
        (model / "tokenizer_config.json").write_text(json.dumps(CONFIG))
        plain = _once(PLAIN, model, text)
        for name in names * RUNS:
            for task, (seconds, checksum) in _once(name, model, text).items():
                if checksum == plain[task][1]:
                    best[name, task] = min(seconds, best.get((name, task), seconds))
                elif name == OURS:
                    sys.exit(f"bench: our answer differs from that of {PLAIN}: {task}")

    speedup = {(name, task): plain[task][0] / seconds for (name, task), seconds in best.items()}
    print(f"Llama 3 on one CPU: the CPU time of {PLAIN}, and each adapter's speed over it")
    rows = [["Task", PLAIN, *names]]
    for task, (seconds, _) in plain.items():
        cells = [f"{speedup[name, task]:.1f}" if (name, task) in best else "none" for name in names]
        rows.append([task, f"{seconds * 1e3:.1f} ms", *cells])
    print_table(rows)
    print("None means that the adapter lacks the method, or gives another answer.")
    ours = speedup[OURS, TARGET_TASK]
    met = verdict(ours >= MIN_SPEEDUP)
    print(f"{TARGET_TASK}: {ours:.1f} times {PLAIN}; at least {MIN_SPEEDUP}: {met}")
    for peer in PEERS:
        if (peer, TARGET_TASK) in speedup:
            lead = ours / speedup[peer, TARGET_TASK]
            print(f"{TARGET_TASK}: {lead:.2f} times {peer}; more than 1: {verdict(lead > 1)}")
