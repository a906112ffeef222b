# SPDX-License-Identifier: MIT
"""The tokenizer beside the quickest peer that gives the same answers."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench import long_texts, race
from bench.calls import PEERS, US
from bench.contender import ARRAY, LIST, STEPS, Series
from bench.table import Row, Table
from bench.workloads import Workloads

AVX2 = "bpe, AVX2"
SENTENCEPIECE = ["Llama 2", "Gemma 3"]
# The tables other than the first have a small vocabulary, a large one and one of SentencePiece.
SOME_MODELS = ["GPT-2", "Llama 3", "Gemma 3"]

MIN_LEAD = {"English": 1.5, "Code": 1.5, "CJKR": 3}
MIN_SENTENCEPIECE_LEAD = 4
MIN_PROMPT_LEAD = 1.5
MIN_DECODING_LEAD = 2
MIN_LOADING_LEAD = 2

PROMPT_CHARS = 2048
PROMPTS_SIZE = 15_000_000
DECODING_SIZE = 3_000_000
LOADING_SIZE = 100_000

PROMPT = "2 KB prompt"

# The groups of rows that the chart shows, and their titles there.
PANELS = {
    "English": "Encoding English",
    "Code": "Encoding code",
    "CJKR": "Chinese, Japanese, Korean, Russian",
    PROMPT: "Encoding a 2 KB prompt",
    LIST: "Decoding a list of ids",
    STEPS: "Decoding token by token",
}


def _row(group: str, label: str, times: dict[str, float], show: Callable[[float], str]) -> Row:
    names = [name for name in (US, AVX2) if name in times] + PEERS
    cells = {name: show(times[name]) if name in times else "differs" for name in names}
    quickest = min(times[name] for name in PEERS if name in times)
    return Row(label, cells, quickest / times[US], group=group)


def _has_avx512() -> bool:
    return "avx512bw" in Path("/proc/cpuinfo").read_text().split()


def encoding(work: Workloads) -> Table:
    table = Table("One primed thread, on unseen text in calls of 32K characters", "MB/s")
    for text in work.texts:
        for model in work.models:
            ours = {US: work.job(model, long_texts.get(text))}
            if _has_avx512():
                ours[AVX2] = replace(ours[US], simd="avx2")
            times = race.against_peers(ours, work.rounds).least("encode", race.unit_time)
            row = _row(text, model, times, lambda time: f"{1 / time:.0f}")
            target = MIN_SENTENCEPIECE_LEAD if model in SENTENCEPIECE else MIN_LEAD[text]
            table.rows.append(replace(row, target=target))
    return table


def prompts(work: Workloads) -> Table:
    measures: dict[str, Callable[[Series], float]] = {
        "median": lambda series: statistics.median(series.steady),
        "99%": lambda series: statistics.quantiles(series.steady, n=100)[-1],
    }
    table = Table("A prompt of English or code through Python, in wall time", "Microseconds")
    for model in work.among(SOME_MODELS):
        job = work.job(model, work.mixed("English", "Code"), PROMPT_CHARS, PROMPTS_SIZE)
        result = race.against_peers({US: replace(job, wall_time=True)}, work.rounds)
        for name, measure in measures.items():
            times = result.least("encode", measure)
            row = _row(PROMPT, f"{model}, {name}", times, lambda time: f"{time * 1e6:.1f}")
            table.rows.append(replace(row, target=MIN_PROMPT_LEAD))
    return table


def decoding(work: Workloads) -> Table:
    races = {}
    for text in work.among(["English", "CJKR"]):
        for model in work.among(SOME_MODELS):
            job = replace(work.job(model, long_texts.get(text), size=DECODING_SIZE), task="decode")
            races[f"{model}, {text}"] = race.against_peers({US: job}, work.rounds)

    table = Table("Decoding to a str through Python", "Million ids a second")
    for way in LIST, ARRAY, STEPS:
        for label, result in races.items():
            row = _row(way, label, result.least(way, race.unit_time), lambda t: f"{1 / t:.1f}")
            table.rows.append(replace(row, target=MIN_DECODING_LEAD))
    return table


def loading(work: Workloads) -> Table:
    table = Table("Loading a tokenizer.json", "CPU time, ms")
    for model in work.among(["Llama 3"]):
        job = work.job(model, long_texts.get("English"), size=LOADING_SIZE)
        peers = {name: replace(job, tokenizer=name) for name in PEERS}
        result = race.Race()
        for _ in range(work.rounds):
            result.add({US: job} | peers)
        times = {name: min(r.load for r in result.runs[name]) for name in result.agreeing("encode")}
        row = _row("", model, times, lambda time: f"{time * 1e3:.0f}")
        table.rows.append(replace(row, target=MIN_LOADING_LEAD))
    return table
