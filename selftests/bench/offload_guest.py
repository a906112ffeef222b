# SPDX-License-Identifier: MIT
"""What a prompt and a stored file cost a guest, and whether `--backend auto` chooses well."""

import argparse
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from bench import corpora
from bench.common import FOLDER, print_row
from deps import cache, vocab
from suite import link
from vm import build, qemu

KERNEL = "6.12"
# The largest takes half of the section's time, so only one file system has it.
SIZES_KIB = {"xfs": (4, 32, 64, 256, 1024, 16384), "ext4": (4, 32, 64, 256, 1024)}
MIN_PROMPT_GAIN = 3
# Offload trades time for CPU, so a path is clearly worse only if it loses this much on both.
MAX_AUTO_LOSS = 1.5

# The programs come over 9p, which no real host pays for.
SCRIPT = """cd "$BPE_BUILD/selftests/bench" && cp offload_prompt offload_auto /tmp &&
    /tmp/offload_prompt /share/text && /tmp/offload_auto /share/text "$@"
"""

Lines = dict[str, list[list[str]]]


def verdict(ratio: float, met: bool) -> str:
    return f"{ratio:.2f}: {'met' if met else 'MISSED'}"


def repeated_text(size: int) -> bytes:
    text = b"".join(corpora.get(name, FOLDER).read_bytes() for name in ("English", "Code"))
    return (text * (size // len(text) + 1))[:size]


def _measure(share: Path, fs: str) -> Lines:
    options = ["--kernel", KERNEL, "--fs", fs, "--vocab", vocab.gpt2(), "--share", share]
    command = [link.RUNNER, *options, "--", "sh", "-c", SCRIPT, "sh", *SIZES_KIB[fs]]
    guest = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=False)
    if guest.returncode:
        raise cache.Error(f"the run on {fs} failed, or its ids differ")
    lines: Lines = defaultdict(list)
    for kind, *words in map(str.split, guest.stdout.splitlines()):
        lines[kind].append(words)
    return lines


def _print_prompts(runs: dict[str, Lines]) -> None:
    print_row("A 2 KB prompt, ms", ["libbpe", "passthrough", f"gain, at least {MIN_PROMPT_GAIN}"])
    for fs, lines in runs.items():
        ours, theirs = (statistics.median(float(t[i]) for t in lines["prompt"]) for i in (0, 1))
        gain = verdict(theirs / ours, theirs / ours >= MIN_PROMPT_GAIN)
        print_row(fs, [f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}", gain])


def _print_commands(runs: dict[str, Lines]) -> None:
    print_row("Commands for a file", [f"{fs}, at most 1" for fs in runs])
    for way in "ioctl", "queue", "bpe_encode_to_fd":
        counts = [
            statistics.median(int(count) for name, count in lines["commands"] if name == way)
            for lines in runs.values()
        ]
        print_row(way, [verdict(count, count <= 1) for count in counts])


def _print_choice(label: str, trials: list[list[str]]) -> None:
    wall: dict[str, float] = {}
    cpu: dict[str, float] = {}
    for backend in "device", "host", "auto":
        own = [trial for trial in trials if trial[0] == backend]
        wall[backend], cpu[backend] = (min(float(t[i]) for t in own) for i in (2, 3))
    chosen = next(ran for asked, ran, *_ in trials if asked == "auto")
    other = "host" if chosen == "device" else "device"
    loss = min(wall[chosen] / wall[other], cpu[chosen] / cpu[other])
    costs = [f"{1e3 * wall[backend]:.1f}/{1e3 * cpu[backend]:.1f}" for backend in wall]
    print_row(label, [*costs, chosen, verdict(loss, loss <= MAX_AUTO_LOSS)])


def _print_auto(fs: str, lines: Lines) -> None:
    cases = defaultdict(list)
    for size, cached, output, *trial in lines["auto"]:
        cases[f"{size} KiB, {cached}, {output}"].append(trial)
    heads = ["device", "host", "auto", "auto chose", f"loss, at most {MAX_AUTO_LOSS}"]
    print_row(f"{fs}, wall/CPU in ms", heads)
    for label, trials in cases.items():
        _print_choice(label, trials)


def run(args: argparse.Namespace) -> None:
    print(f"In QEMU ({qemu.accelerator(build.kernel(KERNEL))})")
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        Path(folder, "text").write_bytes(repeated_text(max(map(max, SIZES_KIB.values())) << 10))
        runs = {fs: _measure(Path(folder), fs) for fs in SIZES_KIB}
    _print_prompts(runs)
    print()
    _print_commands(runs)
    for fs, lines in runs.items():
        print()
        _print_auto(fs, lines)
