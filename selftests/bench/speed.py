# SPDX-License-Identifier: MIT
"""The tokenizer's targets, each beside the quickest peer that gives the same ids."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench import chart, race, workloads
from bench.common import FOLDER, verdict
from bench.race import OUR_PACKAGE, PEERS, REFERENCES, US, Race, Run
from bench.table import Row, Table
from deps import cache, vocab
from vm import build

# The tests' own vocabularies.  Only these are run with the slow references and with prompts.
OWN = {"GPT-2": vocab.gpt2, "Llama 3": vocab.llama3}
OPTIONAL = {"Qwen 3": "qwen3", "o200k": "gptoss", "Llama 2": "llama2", "Gemma 3": "gemma3"}
SENTENCEPIECE = ["Llama 2", "Gemma 3"]

MIN_LEAD = {"English": 1.25, "Code": 1.25, "Chinese, Japanese, Korean, Russian": 3}
MIN_SENTENCEPIECE_LEAD = 2
MIN_PROMPT_LEAD = 1
MIN_LOAD_LEAD = 2
MAX_COMPILED_MS = 10
MAX_THREAD_MB = 64
MIN_TWO_THREADS = 1.8

Models = dict[str, Path | None]


def _models(folder: Path | None) -> Models:
    if folder and not (folder / "hf").is_dir():
        sys.exit(f"bench: {folder} has no hf/NAME/tokenizer.json")
    models: Models = {label: get() for label, get in OWN.items()}
    for label, name in OPTIONAL.items():
        path = folder / "hf" / name / "tokenizer.json" if folder else None
        models[label] = path if path and path.exists() else None
    return models


def _lead(
    label: str,
    seconds: dict[str, float],
    out: dict[str, str],
    show: Callable[[float], float],
    least: float,
) -> Row:
    cells = out | {name: f"{show(time):.1f}" for name, time in seconds.items()}
    peers = [seconds[peer] for peer in PEERS if peer in seconds]
    if not peers:
        return Row(label, f"{least:g}", "no peer", cells)
    ratio = min(peers) / seconds[US]
    return Row(label, f"{least:g}", verdict(ratio >= least), cells, ratio, least)


def _primed(result: Race) -> float | None:
    """Our speed ratio in the last call alone, using as many of our runs as each peer had."""
    last = {name: [run.calls[-1] for run in runs] for name, runs in result.runs.items()}
    peers = [last[peer] for peer in PEERS if peer in last]
    return min((min(times) / min(last[US][: len(times)]) for times in peers), default=None)


def _throughput(table: Table, name: str, text: Path, models: Models, rounds: int) -> Race:
    """Returns the race with Llama 3, for its load times."""
    races, megabytes = {}, text.stat().st_size / 1e6
    table.group(f"{name}, MB/s")
    for label, model in models.items():
        least = MIN_SENTENCEPIECE_LEAD if label in SENTENCEPIECE else MIN_LEAD[name]
        if not model:
            table.add(Row(label, f"{least:g}", "skipped"))
            continue
        others = PEERS + REFERENCES if label in OWN else PEERS
        result = races[label] = race.race(others, model, text, rounds)
        row = _lead(label, result.best(race.total), result.out, lambda s: megabytes / s, least)
        table.add(replace(row, primed=_primed(result)))
    return races["Llama 3"]


def _prompts(table: Table, prompts: Path, rounds: int) -> None:
    measures: dict[str, race.Measure] = {
        "median": lambda run: statistics.median(run.calls),
        "99%": lambda run: sorted(run.calls)[len(run.calls) * 99 // 100],
    }
    others = [OUR_PACKAGE, *PEERS]
    races = {label: race.race(others, get(), prompts, rounds) for label, get in OWN.items()}
    for ours, caller in {US: "bpe_encode()", OUR_PACKAGE: "our Python package"}.items():
        table.group(f"A 2 KB prompt through {caller}, microseconds")
        for label, result in races.items():
            for name, measure in measures.items():
                seconds = result.best(measure)
                seconds[US] = seconds[ours]
                what = f"{label}, {name}"
                table.add(_lead(what, seconds, result.out, lambda s: s * 1e6, MIN_PROMPT_LEAD))


def _load(table: Table, races: list[Race], text: Path, rounds: int) -> None:
    every = Race()
    for result in races:
        every.out |= result.out
        for name, runs in result.runs.items():
            every.runs.setdefault(name, []).extend(runs)
    table.group("Loading Llama 3, ms")
    seconds = every.best(lambda run: run.load)
    table.add(_lead("tokenizer.json", seconds, every.out, lambda s: s * 1e3, MIN_LOAD_LEAD))
    table.add(_compiled(text, rounds))


def _compiled(text: Path, rounds: int) -> Row:
    path, target = text.with_name("compiled"), f"{MAX_COMPILED_MS} ms"
    try:
        cache.run(build.folder() / "bin/bpe", "compile", "--vocab", vocab.llama3(), "-o", path)
    except cache.Error as error:
        print(f"bench: {error}", file=sys.stderr)
        return Row("compiled", target, verdict(False), {US: "fails"})
    runs = [race.once(US, path, text) for _ in range(rounds)]
    _same_ids([race.once(US, vocab.llama3(), text), *runs], "a compiled vocabulary")
    time = 1e3 * min(run.load for run in runs)
    return Row("compiled", target, verdict(time < MAX_COMPILED_MS), {US: f"{time:.1f}"})


def _same_ids(runs: list[Run], what: str) -> None:
    if len({run.ids for run in runs}) > 1:
        raise race.Failed(f"our ids change with {what}")


def _memory(table: Table, varied: Path) -> None:
    table.group(f"A thread's memory over {varied.stat().st_size / 1e6:.0f} MB of varied text, MB")
    used = race.once(US, vocab.llama3(), varied).memory / 1e6
    met = verdict(used <= MAX_THREAD_MB)
    table.add(Row("Llama 3", f"{MAX_THREAD_MB} MB", met, {US: f"{used:.1f}"}))


def _two_threads(table: Table, text: Path, rounds: int) -> None:
    table.group("Two threads, MB/s; the ratio is to one of ours")
    target = f"{MIN_TWO_THREADS:g}"
    for label, get in OWN.items():
        if len(os.sched_getaffinity(0)) < 2:
            table.add(Row(label, target, "skipped"))
            continue
        runs = [race.once(US, get(), text, threads) for threads in (1, 2) * rounds]
        _same_ids(runs, "the number of threads")
        one, two = (min(map(race.total, runs[first::2])) for first in (0, 1))
        ratio, cells = one / two, {US: f"{text.stat().st_size / 1e6 / two:.1f}"}
        met = verdict(ratio >= MIN_TWO_THREADS)
        table.add(Row(label, target, met, cells, ratio, MIN_TWO_THREADS))


def _measure(files: workloads.Workloads, models: Models, rounds: int) -> Table:
    table = Table()
    table.head()
    races = [_throughput(table, *corpus, models, rounds) for corpus in files.corpora.items()]
    _prompts(table, files.prompts, rounds)
    _load(table, races, files.corpora["English"], rounds)
    _memory(table, files.varied)
    _two_threads(table, files.joined, rounds)
    table.say(f"The best of {rounds}.  Every figure is for the same ids as ours.")
    table.say("Primed is the ratio without the set-up that each does in its first call.")
    if missing := [f"hf/{OPTIONAL[label]}" for label, path in models.items() if not path]:
        table.say(f"Skipped rows need VOCABS=FOLDER with {', '.join(missing)}.")
    return table


def run(args: argparse.Namespace) -> None:
    models = _models(args.vocabs)
    race.prepare()
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        try:
            table = _measure(workloads.write(Path(scratch), args.thin), models, args.rounds)
        except race.Failed as error:
            sys.exit(f"bench: {error}")
    if args.thin > 1:
        table.say(f"This was a trial on 1/{args.thin} of the text: its figures do not count.")

    out = build.folder() / "bench"
    out.mkdir(exist_ok=True)
    (out / "tokenizer.txt").write_text("\n".join(table.lines) + "\n")
    (out / "tokenizer.svg").write_text(chart.svg(table.groups))
    print(f"Wrote {out}/tokenizer.txt and {out}/tokenizer.svg")
