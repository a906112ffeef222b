# SPDX-License-Identifier: MIT
"""Run tokenizers in turn on the same texts, each run in a fresh process, and compare their ids.

A contender takes a vocabulary and a file of texts with a NUL between them, makes one call for
each text, and prints the fields of Run as JSON.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bench.common import FOLDER
from deps import debian
from vm import build

HERE = Path(__file__).parent
US = "bpe"
OUR_PACKAGE = "libbpe"
PEERS = ["gigatoken", "tokie", "fastokens"]
HUGGING_FACE = "tokenizers"
# These take seconds for each run, and are so far behind that one run is enough.
REFERENCES = ["tiktoken", HUGGING_FACE]
# A peer that takes this many times as long as the quickest peer also runs only once.
FAR_BEHIND = 1.5
OTHER_IDS = "other ids"

ENVIRONMENT = {
    "RAYON_NUM_THREADS": "1",
    "FASTOKENS_BPE_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise it may load a compiled copy in place of the tokenizer.json.
    "TOKIE_NO_COMPILED_CACHE": "1",
}


@dataclass(frozen=True)
class Run:
    load: float  # seconds
    calls: list[float]  # seconds for each text
    ids: int  # the CRC-32 of them all
    cpus: float  # the calls' CPU time over their wall time
    memory: int = 0  # the peak of resident bytes beyond those after loading; ours only


Measure = Callable[[Run], float]


def total(run: Run) -> float:
    return sum(run.calls)


@dataclass
class Race:
    runs: dict[str, list[Run]] = field(default_factory=dict)
    # Why a contender has no runs.
    out: dict[str, str] = field(default_factory=dict)

    def best(self, measure: Measure) -> dict[str, float]:
        return {name: min(map(measure, runs)) for name, runs in self.runs.items()}


class Failed(Exception):
    pass


def prepare() -> None:
    venv, wanted = FOLDER / "venv", HERE / "requirements.txt"
    installed = venv / wanted.name
    debian.install([*debian.PYTHON, "python3-dev"])
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    build.make(build.folder(), "python", f"PYTHON={sys.executable}")


def once(name: str, model: Path, texts: Path, threads: int = 1) -> Run:
    """The process gets one CPU for each thread, whatever threads it may start."""
    command: list[str | Path] = [FOLDER / "venv/bin/python", "-P", HERE / "peer.py", name]
    if name == US:
        command = [build.folder() / "selftests/bench/encode_once", str(threads)]
    cpus = sorted(os.sched_getaffinity(0))
    done = subprocess.run(
        [*command, model, texts],
        env=os.environ | ENVIRONMENT | {"PYTHONPATH": str(build.folder() / "python")},
        preexec_fn=lambda: os.sched_setaffinity(0, cpus if threads > 1 else cpus[-1:]),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        why = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise Failed(f"{name} with {model}: {why}")
    run = Run(**json.loads(done.stdout))
    if run.cpus > threads * 1.1:
        sys.exit(f"bench: {name} kept {run.cpus:.1f} CPUs busy, and was given {threads}")
    return run


def _enter(result: Race, name: str, model: Path, texts: Path) -> None:
    try:
        run = once(name, model, texts)
    except Failed as error:
        if name in (US, OUR_PACKAGE, HUGGING_FACE):
            raise
        print(f"bench: {error}", file=sys.stderr)
        result.out[name] = "fails"
    else:
        result.runs.setdefault(name, []).append(run)
        if run.ids != result.runs[US][0].ids:
            result.out[name] = OTHER_IDS
    if name in result.out:
        result.runs.pop(name, None)
        if name in (US, OUR_PACKAGE, HUGGING_FACE):
            raise Failed(f"the ids of {name} differ from ours for {texts} with {model}")


def _still_in(result: Race) -> list[str]:
    seconds = result.best(total)
    limit = FAR_BEHIND * min((seconds[peer] for peer in PEERS if peer in seconds), default=0)
    dropped = [*REFERENCES, *(peer for peer in PEERS if seconds.get(peer, 0) > limit)]
    return [name for name in seconds if name not in dropped]


def race(others: list[str], model: Path, texts: Path, rounds: int) -> Race:
    """Our ids count as correct if gigatoken gives the same.  Otherwise Hugging Face must."""
    result, names = Race(), [US, *others]
    for _ in range(rounds):
        for name in names:
            _enter(result, name, model, texts)
        names = _still_in(result)
    if "gigatoken" not in result.runs and HUGGING_FACE not in result.runs:
        _enter(result, HUGGING_FACE, model, texts)
    return result
