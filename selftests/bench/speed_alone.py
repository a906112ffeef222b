# SPDX-License-Identifier: MIT
"""The tokenizer against itself: on two threads, in a fresh process, and stage by stage."""

import bisect
import itertools
import json
import os
import statistics
from dataclasses import replace
from pathlib import Path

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


def _start_row(work: Workloads, model: str, text: str, sample: Path | None) -> Row:
    """The last fifth of the text is left out, since it is the sample."""
    path, compiled = long_texts.get(text), work.scratch / "compiled.bpe"
    options = [f"--vocab={work.models[model]}", *([f"--sample={sample}"] if sample else [])]
    cache.run(build.folder() / "bin/bpe", "compile", *options, "-o", compiled)
    source = work.job(model, path, size=_sample_offset(path))
    result = race.among_ourselves({US: replace(source, vocab=str(compiled))}, work.rounds)
    result.add({"tokenizer.json": source})
    result.require_agreement({"tokenizer.json": source})
    runs = result.agreeing("encode")[US]
    first, steady = max(map(_first_megabyte_rate, runs)), max(run.rate for run in runs)
    cells = {
        "Loading, ms": f"{1e3 * min(run.load for run in result.runs[US]):.1f}",
        "First megabyte": f"{first:.0f}",
        "Steady state": f"{steady:.0f}",
    }
    label = f"{model}, with a sample" if sample else model
    return Row(label, cells, first / steady, MIN_FIRST_MEGABYTE, text)


def _sample_offset(text: Path) -> int:
    return text.stat().st_size * (PRIMING_SHARE - 1) // PRIMING_SHARE


def start(work: Workloads) -> Table:
    table = Table("A fresh process with a compiled vocabulary", "MB/s")
    sample = work.scratch / "sample"
    for text in work.texts:
        path = long_texts.get(text)
        sample.write_bytes(path.read_bytes()[_sample_offset(path) :])
        for given, model in itertools.product((None, sample), work.models):
            table.rows.append(_start_row(work, model, text, given))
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
