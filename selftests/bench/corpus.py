# SPDX-License-Identifier: MIT
"""What `bpe corpus` costs a guest in link bytes and CPU time, on the device and on the host."""

import argparse
import json
import os
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import documents, guest
from bench.common import FOLDER, print_row, print_target
from deps import cache, vocab
from suite import link

MEASURE = shlex.quote(str(Path(__file__).with_name("measure-corpus")))
MAX_XFS_LINK_PERCENT = 2
MAX_CPU_PERCENT = 5


@dataclass(frozen=True)
class Cost:
    link_bytes: int
    cpu_seconds: float


def _busy_seconds(stat: str) -> float:
    user, nice, system, _idle, _iowait, irq, softirq = map(int, stat.split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def status_of(share: Path, backend: str) -> Any:
    return json.loads((share / f"{backend}.json").read_text())


def cost_of(share: Path, backend: str, size: int) -> Cost:
    """What measure-corpus left in SHARE, for an input of SIZE bytes."""
    before, after = (link.counters(share / f"{backend}.stats.{at}") for at in ("before", "after"))
    moved = {name: after[name] - before[name] for name in after}
    start, end = map(_busy_seconds, (share / f"{backend}.cpu").read_text().splitlines())
    if moved["text_bytes" if backend == "device" else "read_bytes"] < size:
        raise cache.Error(f"the {backend} back end did not read all the text itself")
    return Cost(moved["link_rx_bytes"] + moved["link_tx_bytes"], end - start)


def _measure(share: Path, fs: str, text: documents.Written) -> tuple[Cost, Cost]:
    # The text and two outputs, which at worst have a 16-bit id for each byte.
    size = f"{2048 + (5 * text.size >> 20)}M"
    script = f"{MEASURE} text.jsonl --append-eod"
    guest.run(share, fs, vocab.gpt2(), script, "--size", size, "--timeout", "0")
    for backend in "device", "host":
        if status_of(share, backend)["documents"] != text.documents:
            raise cache.Error(f"the {backend} back end did not write every document")
    return cost_of(share, "device", text.size), cost_of(share, "host", text.size)


def run(args: argparse.Namespace) -> None:
    costs = {}
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        text = documents.write(Path(folder, "text.jsonl"), args.guest_mb * 10**6)
        print(f"{text.size / 1e6:.0f} MB in {text.documents:,} documents, on {guest.where()}")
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
