# SPDX-License-Identifier: MIT
"""Run jobs in turn, each run in a fresh process, and compare their answers."""

import json
import os
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bench.calls import HUGGING_FACE, PEERS, US
from bench.contender import Job, Run, Series
from deps import cache, venv
from vm import build

HERE = Path(__file__).parent
# A peer that takes this many times as long as the quickest peer is not run again.
FAR_BEHIND = 1.7

ENVIRONMENT = {"RAYON_NUM_THREADS": "1", "FASTOKENS_BPE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def _start(job: Job) -> subprocess.Popen[str]:
    paths = {"PYTHONPATH": f"{build.folder() / 'python'}:{HERE.parent}"}
    simd = {"BPE_SIMD": job.simd} if job.simd else {}
    return subprocess.Popen(
        [venv.peers(), "-P", "-m", "bench.contender", json.dumps(asdict(job))],
        env=os.environ | ENVIRONMENT | paths | simd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _finish(job: Job, process: subprocess.Popen[str]) -> Run:
    output, _ = process.communicate("\n")
    if process.returncode:
        raise cache.Error(f"{job.tokenizer} failed on {job.text} with {job.vocab}")
    run = json.loads(output)
    series = {name: Series(**fields) for name, fields in run.pop("series").items()}
    return Run(**run, series=series)


def one_round(jobs: dict[str, Job]) -> dict[str, Run]:
    """All load first, so that their timed calls come close together and meet the same noise."""
    with ExitStack() as stack:
        processes = {name: stack.enter_context(_start(job)) for name, job in jobs.items()}
        for process in processes.values():
            stack.callback(process.kill)
        for process in processes.values():
            assert process.stdout
            process.stdout.readline()
        return {name: _finish(jobs[name], process) for name, process in processes.items()}


@dataclass
class Race:
    runs: dict[str, list[Run]] = field(default_factory=dict)

    def add(self, jobs: dict[str, Job]) -> None:
        for name, run in one_round(jobs).items():
            self.runs.setdefault(name, []).append(run)

    def agreeing(self, kind: str) -> dict[str, list[Series]]:
        """The calls of one kind, of those who always gave the answers of the first run."""
        found = {name: [run.series[kind] for run in runs] for name, runs in self.runs.items()}
        wanted = {next(iter(found.values()))[0].checksum}
        return {name: all for name, all in found.items() if {s.checksum for s in all} == wanted}

    def least(self, kind: str, measure: Callable[[Series], float]) -> dict[str, float]:
        return {name: min(map(measure, series)) for name, series in self.agreeing(kind).items()}

    @property
    def kinds(self) -> list[str]:
        return list(next(iter(self.runs.values()))[0].series)

    def require_agreement(self, jobs: dict[str, Job]) -> None:
        for kind in self.kinds:
            for name in jobs.keys() - self.agreeing(kind).keys():
                job, first = jobs[name], next(iter(self.runs))
                raise cache.Error(f"{name} and {first} differ ({kind}) on {job.text}, {job.vocab}")


def unit_time(series: Series) -> float:
    return 1 / series.rate


def among_ourselves(jobs: dict[str, Job], rounds: int) -> Race:
    race = Race()
    for _ in range(rounds):
        race.add(jobs)
    race.require_agreement(jobs)
    return race


def _close_peers(race: Race) -> set[str]:
    close = set()
    for kind in race.kinds:
        times = {name: t for name, t in race.least(kind, unit_time).items() if name in PEERS}
        close |= {name for name, time in times.items() if time <= FAR_BEHIND * min(times.values())}
    return close


def against_peers(ours: dict[str, Job], rounds: int) -> Race:
    """Our answers must be those of Hugging Face.  Another peer that differs does not count."""
    peers = {name: replace(ours[US], tokenizer=name) for name in PEERS}
    race, running = Race(), peers
    for _ in range(rounds):
        race.add(ours | running)
        race.require_agreement(ours | {HUGGING_FACE: peers[HUGGING_FACE]})
        running = {name: job for name, job in peers.items() if name in _close_peers(race)}
    return race
