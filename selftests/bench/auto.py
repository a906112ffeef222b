# SPDX-License-Identifier: MIT
"""Whether `--backend auto` chooses well, for files and for prompts."""

import argparse
import tempfile
from pathlib import Path

from bench import corpora, guest
from bench.common import FOLDER, judged, print_table
from deps import vocab

# The largest takes half of the section's time, so only one file system has it.
SIZES_KIB = {"xfs": (4, 16, 32, 64, 256, 1024, 16384), "ext4": (4, 16, 32, 64, 256, 1024)}
# A choice is clearly wrong if it loses this much in time, CPU time and link bytes alike.
MAX_LOSS = 1.5
# Smaller figures than these are within the meter's error.
LEAST_CPU, LEAST_LINK_BYTES = 1e-4, 64


def _row(label: str, costs: dict[str, guest.Cost]) -> list[str]:
    figures = {
        backend: (cost.wall, max(cost.cpu, LEAST_CPU), max(cost.link_bytes, LEAST_LINK_BYTES))
        for backend, cost in costs.items()
    }
    chosen = costs["auto"].ran
    other = "host" if chosen == "device" else "device"
    ratios = [ours / theirs for ours, theirs in zip(figures[chosen], figures[other], strict=True)]
    # The device must also never cost more than the host in both CPU time and link bytes.
    costs_more = chosen == "device" and min(ratios[1:]) > 1
    cells = [
        f"{1e3 * cost.wall:.1f}, {1e3 * cost.cpu:.1f}, {cost.link_bytes / 1e3:.1f}"
        for cost in (costs["device"], costs["host"], costs["auto"])
    ]
    return [label, *cells, chosen, judged(min(ratios), min(ratios) <= MAX_LOSS and not costs_more)]


def run(args: argparse.Namespace) -> None:
    print(f"Wall time in ms, CPU time in ms and KB on the link, on {guest.where()}", flush=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        size = max(map(max, SIZES_KIB.values())) << 10
        Path(folder, "text").write_bytes(corpora.repeated_text(size, FOLDER))
        Path(folder, "English").write_bytes(corpora.get("English", FOLDER).read_bytes())
        for fs, sizes in SIZES_KIB.items():
            files = f"offload_auto /share/text {' '.join(map(str, sizes))}"
            script = f"{files} && prompt_guest /share/English auto"
            cases = guest.costs(guest.run(Path(folder), fs, vocab.gpt2(), script), min)
            heads = [fs, "Device", "Host", "Auto", "Auto chose", f"Loss, at most {MAX_LOSS}"]
            print()
            print_table([heads, *(_row(label, costs) for label, costs in cases.items())])
