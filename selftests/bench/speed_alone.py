# SPDX-License-Identifier: MIT
"""The tokenizer against itself: on two threads, in a fresh process, and stage by stage."""

import bisect
import itertools
import json
import os
import statistics
from dataclasses import replace

from bench import long_texts, race
from bench.calls import US
from bench.common import verdict
from bench.contender import PRIMING_SHARE, Series
from bench.table import Row, Table
from bench.workloads import OWN, TEXTS, Workloads
from deps import cache
from vm import build

MIN_TWO_THREADS = 1.8
MIN_TWO_THREADS_PROMPT = 1.5
MIN_FIRST_MEGABYTE = 0.7
MAX_THREAD_MB = 64

# This leaves 33 MB after priming.
LONG_SIZE = 33_000_000 * PRIMING_SHARE // (PRIMING_SHARE - 1)
DOCUMENT_CHARS = 4096
LONG_PROMPT_CHARS = 400_000
VARIED_MB = 100

# The keys that stages.c prints, and their headings.
STAGES = {
    "split": "Split",
    "lookup": "Look-up",
    "merge": "Merge",
    "output": "Output",
    "total": "All",
}


def _median_unit_time(series: Series) -> float:
    pairs = zip(series.steady, series.sizes[series.priming :], strict=True)
    return statistics.median(1e6 * seconds / size for seconds, size in pairs)


def threads(work: Workloads) -> Table:
    table = Table("Two threads against one, primed, in wall time", "MB/s")
    if len(os.sched_getaffinity(0)) < 2:
        print("Skipping two threads: there is only one CPU")
        return table
    for model in work.among(OWN):
        long = work.job(model, work.mixed(*TEXTS), LONG_SIZE, LONG_SIZE)
        batch = replace(long, task="batch", chars=DOCUMENT_CHARS)
        prompt = work.job(model, long_texts.get("English"), LONG_PROMPT_CHARS)
        for label, job, target in (
            ("one text of 33 MB", long, MIN_TWO_THREADS),
            ("a batch of 33 MB", batch, MIN_TWO_THREADS),
            ("a 400 KB prompt", prompt, MIN_TWO_THREADS_PROMPT),
        ):
            one = replace(job, wall_time=True)
            jobs = {"One thread": one, "Two threads": replace(one, threads=2)}
            times = race.among_ourselves(jobs, work.rounds).least("encode", _median_unit_time)
            cells = {name: f"{1 / time:.0f}" for name, time in times.items()}
            ratio = times["One thread"] / times["Two threads"]
            table.rows.append(Row(label, cells, ratio, target, model))
    return table


def _first_megabyte_rate(series: Series) -> float:
    calls = bisect.bisect_left(list(itertools.accumulate(series.sizes)), 10**6) + 1
    return sum(series.sizes[:calls]) / sum(series.seconds[:calls]) / 1e6


def start(work: Workloads) -> Table:
    table = Table("A fresh process with a compiled vocabulary", "MB/s")
    compiled = {model: work.scratch / f"{model}.bpe" for model in work.models}
    for model, path in compiled.items():
        cache.run(build.folder() / "bin/bpe", "compile", "--vocab", work.models[model], "-o", path)
    for text in work.texts:
        for model, path in compiled.items():
            source = work.job(model, long_texts.get(text))
            result = race.among_ourselves({US: replace(source, vocab=str(path))}, work.rounds)
            result.add({"tokenizer.json": source})
            result.require_agreement({"tokenizer.json": source})
            runs = result.agreeing("encode")[US]
            first, steady = max(map(_first_megabyte_rate, runs)), max(run.rate for run in runs)
            cells = {
                "Loading, ms": f"{1e3 * min(run.load for run in result.runs[US]):.1f}",
                "First megabyte": f"{first:.0f}",
                "Steady state": f"{steady:.0f}",
            }
            table.rows.append(Row(model, cells, first / steady, MIN_FIRST_MEGABYTE, text))
    return table


def memory(work: Workloads) -> Table:
    table = Table(f"A thread's memory over {VARIED_MB} MB of varied text", "MB")
    text = work.varied(VARIED_MB)
    for model in work.among(["Llama 3", "Gemma 3"]):
        peak = race.one_round({US: work.job(model, text)})[US].memory / 1e6
        judged = f"{MAX_THREAD_MB}: {verdict(peak <= MAX_THREAD_MB)}"
        table.rows.append(Row(model, {"Peak": f"{peak:.1f}", "Limit": judged}))
    return table


def stages(work: Workloads) -> Table:
    table = Table("The stages of encoding, on one primed thread", "Cycles a byte")
    program = build.folder() / "selftests/bench/stages"
    build.make(build.folder(), str(build.make_name(program)))
    for text in work.texts:
        for model in work.among(OWN):
            command = program, work.models[model], long_texts.get(text)
            runs = [json.loads(cache.run(*command)) for _ in range(work.rounds)]
            best = min(runs, key=lambda run: run["total"])
            cells = {heading: f"{best[key]:.2f}" for key, heading in STAGES.items()}
            cells["Splitter alone, MB/s"] = f"{max(run['splitter_mb_s'] for run in runs):.0f}"
            table.rows.append(Row(model, cells, group=text))
    return table
