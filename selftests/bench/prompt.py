# SPDX-License-Identifier: MIT
"""What a prompt of stored passages costs a guest, on the device and on the host."""

import argparse
import re
import shutil
import statistics
import tempfile
from pathlib import Path

from bench import corpora, documents, guest
from bench.common import FOLDER, judged, print_table, print_target, verdict
from deps import cache, vocab

USUAL = "32 passages"
TAIL_CASES = ("Alone", "Beside a corpus")
BACKENDS = ("device", "host")
FILE_SYSTEMS = {"xfs": "XFS", "ext4": "ext4"}
CORPUS_SIZE = 32_000_000
SCRIPTS = {
    "xfs": "cp /share/text.jsonl /mnt/bpe && prompt_guest /share/text usual others tail",
    "ext4": "prompt_guest /share/text usual others",
}
# A passage of 2 KB lies in one page or in two.
LEAST_READ, MOST_READ = 32 * 4096, 32 * 8192
MAX_LINK_PERCENT, MAX_CPU_PERCENT = 30, 25
# A guess at the size of the ids that was never too low would waste bytes on the link.
MIN_ONE_TRIP = 0.95
DELAY_MS, MIN_GAIN = 100, 8

# A prompt's commands, in order: S and F for a Stage and a Fetch that is sent, O for any other
# command, and a dot for a completion.
LETTERS = {"0xd5": "S", "0xd6": "F"}
SENT = re.compile(r"nvme_setup_cmd: .* qid=[1-9].* cmd=\((\S+)")
COMPLETED = re.compile(r"nvme_complete_rq: .* qid=[1-9]")


def check_cold(costs: dict[str, guest.Cost]) -> None:
    """The comparison of the usual prompt is fair only if the host read just its pages."""
    if not LEAST_READ <= costs["host"].read_bytes <= MOST_READ or costs["device"].read_bytes:
        raise cache.Error(f"the back ends did not read what a cold prompt needs: {costs}")


def _pair(device: float, host: float, digits: int) -> list[str]:
    ratio = f"{device / host:.2f}" if round(host, digits) else "n/a"
    return [f"{device:.{digits}f} / {host:.{digits}f}", ratio]


def _print_costs(runs: dict[str, guest.Lines]) -> None:
    rows = [["Device / host", "Link, KB", "Ratio", "Guest CPU, ms", "Ratio", "Median, ms", "Ratio"]]
    ratios = {}
    for fs, lines in runs.items():
        for label, costs in guest.costs(lines, statistics.median).items():
            if label in TAIL_CASES:
                continue
            link = [costs[backend].link_bytes / 1e3 for backend in BACKENDS]
            cpu = [1e3 * costs[backend].cpu for backend in BACKENDS]
            wall = [1e3 * statistics.median(guest.latencies(lines, label, b)) for b in BACKENDS]
            cells = [*_pair(link[0], link[1], 1), *_pair(cpu[0], cpu[1], 2)]
            rows.append([f"{fs}, {label}", *cells, *_pair(wall[0], wall[1], 2)])
            if label == USUAL:
                check_cold(costs)
                ratios[fs] = [device / host for device, host in (link, cpu, wall)]
    print_table(rows)
    for fs, (link_ratio, cpu_ratio, wall_ratio) in ratios.items():
        print_target(f"{fs}, link bytes of the host's", 100 * link_ratio, MAX_LINK_PERCENT, "%")
        print_target(f"{fs}, CPU time of the host's", 100 * cpu_ratio, MAX_CPU_PERCENT, "%")
        print(f"{fs}, latency over the host's, below 1: {judged(wall_ratio, wall_ratio < 1)}")


def _commands(lines: guest.Lines) -> list[str]:
    prompts: list[str] = []
    for line, *_ in lines["trace"]:
        if "tracing_mark_write" in line:
            prompts.append("")
        elif prompts and (sent := SENT.search(line)):
            prompts[-1] += LETTERS.get(sent[1], "O")
        elif prompts and COMPLETED.search(line):
            prompts[-1] += "."
    if not prompts or not all("S" in prompt and "F" in prompt for prompt in prompts):
        raise cache.Error("the trace lacks a prompt's Stage or Fetch")
    return prompts


def _print_round_trips(lines: guest.Lines) -> None:
    """The device must be slow, or it could answer before an emulated guest has sent the Fetch."""
    prompts = _commands(lines)
    heads = ["Prompts", "Both sent before either completed", "A second Fetch", "Other commands"]
    counts = [
        len(prompts),
        sum(prompt[:2] in ("SF", "FS") for prompt in prompts),
        sum(prompt.count("F") > 1 for prompt in prompts),
        sum(prompt.count("O") + prompt.count("S") - 1 for prompt in prompts),
    ]
    print_table([heads, [str(count) for count in counts]])
    share = (prompts.count("SF..") + prompts.count("FS..")) / len(prompts)
    result = verdict(share >= MIN_ONE_TRIP)
    print(f"One round trip: {share:.1%}; at least {MIN_ONE_TRIP:.0%}: {result}")


def _print_tail(lines: guest.Lines) -> None:
    rows = [["XFS, device / host", "Median, ms", "Ratio", "99th percentile, ms", "Ratio"]]
    for label in TAIL_CASES:
        device, host = (
            statistics.quantiles(guest.latencies(lines, label, backend), n=100, method="inclusive")
            for backend in BACKENDS
        )
        pairs = (_pair(1e3 * device[at - 1], 1e3 * host[at - 1], 1) for at in (50, 99))
        rows.append([label, *(cell for pair in pairs for cell in pair)])
    print_table(rows)
    print(f"The corpus job tokenized {float(lines['corpus'][0][0]) / 1e6:.0f} MB/s meanwhile.")


def run(args: argparse.Namespace) -> None:
    print(f"Passages of 2 KB with Llama 3, on {guest.where()}", flush=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        shutil.copyfile(corpora.get("English", FOLDER), Path(folder, "text"))
        documents.write(Path(folder, "text.jsonl"), CORPUS_SIZE)
        runs = {
            name: guest.run(Path(folder), fs, vocab.llama3(), SCRIPTS[fs])
            for fs, name in FILE_SYSTEMS.items()
        }
    _print_costs(runs)
    print()
    _print_tail(runs["XFS"])


def run_in_flight(args: argparse.Namespace) -> None:
    """On the newest kernel XFS needs an exclusive pin, so requests must share it."""
    print(f"Prompts a second from one file, on a {DELAY_MS} ms device, on {guest.where('latest')}")
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        shutil.copyfile(corpora.get("English", FOLDER), Path(folder, "text"))
        options = ["--kernel", "latest", "--delay-ms", str(DELAY_MS)]
        script = "prompt_guest /share/text depths trace"
        lines = guest.run(Path(folder), "xfs", vocab.llama3(), script, *options)
    rates = {depth: float(rate) for depth, rate in lines["rate"]}
    heads = ["File system", *(f"Depth {depth}" for depth in rates)]
    print_table([heads, ["XFS", *(f"{rate:.1f}" for rate in rates.values())]])
    gain = rates["32"] / rates["1"]
    print(f"Gain at depth 32, at least {MIN_GAIN}: {judged(gain, gain >= MIN_GAIN)}")
    print()
    _print_round_trips(lines)
