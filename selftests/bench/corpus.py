# SPDX-License-Identifier: MIT
"""What `bpe corpus` costs a guest in link bytes and CPU time, on the device and on the host."""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import documents
from bench.common import FOLDER, print_row, print_target
from deps import cache, vocab
from suite import link
from vm import build, qemu

MEASURE = Path(__file__).with_name("measure-corpus")
KERNEL = "6.12"
MAX_XFS_LINK_PERCENT = 2
MAX_CPU_PERCENT = 5


@dataclass(frozen=True)
class Cost:
    link_bytes: int
    cpu_seconds: float


def _busy_seconds(stat: str) -> float:
    user, nice, system, _idle, _iowait, irq, softirq = map(int, stat.split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def _cost(share: Path, backend: str, text: documents.Written) -> Cost:
    before, after = (link.counters(share / f"{backend}.stats.{at}") for at in ("before", "after"))
    moved = {name: after[name] - before[name] for name in after}
    start, end = map(_busy_seconds, (share / f"{backend}.cpu").read_text().splitlines())
    if json.loads((share / f"{backend}.json").read_text())["documents"] != text.documents:
        raise cache.Error(f"the {backend} back end did not write every document")
    if moved["text_bytes" if backend == "device" else "read_bytes"] < text.size:
        raise cache.Error(f"the {backend} back end did not read all the text itself")
    return Cost(moved["link_rx_bytes"] + moved["link_tx_bytes"], end - start)


def _measure(share: Path, fs: str, text: documents.Written) -> tuple[Cost, Cost]:
    # The text and two outputs, which at worst have a 16-bit id for each byte.
    size = f"{2048 + (5 * text.size >> 20)}M"
    options = ["--kernel", KERNEL, "--fs", fs, "--size", size, "--vocab", str(vocab.gpt2())]
    if subprocess.call([link.RUNNER, *options, "--share", share, "--timeout", "0", "--", MEASURE]):
        raise cache.Error(f"the run on {fs} failed, or its outputs differ")
    return _cost(share, "device", text), _cost(share, "host", text)


def run(args: argparse.Namespace) -> None:
    costs = {}
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        text = documents.write(Path(folder, "text.jsonl"), args.guest_mb * 10**6)
        accelerator = qemu.accelerator(build.kernel(KERNEL))
        print(f"{text.size / 1e6:.0f} MB in {text.documents:,} documents, in QEMU ({accelerator})")
        print_row("", ["link, MB", "of the text", "guest CPU, s"])
        for fs in "xfs", "ext4":
            costs[fs] = _measure(Path(folder), fs, text)
            for backend, cost in zip(("device", "host"), costs[fs], strict=True):
                cells = [f"{cost.link_bytes / 1e6:.2f}", f"{cost.link_bytes / text.size:.2%}"]
                print_row(f"{fs}, {backend}", [*cells, f"{cost.cpu_seconds:.2f}"])

    print("Both back ends wrote the same files.")
    share = 100 * costs["xfs"][0].link_bytes / text.size
    print_target("xfs, link bytes of the text's", share, MAX_XFS_LINK_PERCENT, "%")
    for fs, (device, host) in costs.items():
        share = 100 * device.cpu_seconds / host.cpu_seconds
        print_target(f"{fs}, CPU time of the host back end's", share, MAX_CPU_PERCENT, "%")
