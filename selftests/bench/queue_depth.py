# SPDX-License-Identifier: MIT
"""How much a deeper queue speeds up one thread's requests on a slow device."""

import argparse
import re
import subprocess

from bench.common import print_row
from deps import cache, vocab
from suite import link
from vm import build, qemu

KERNEL = "6.12"
DELAY_MS = 100
DEPTHS = (1, 8, 32)
MIN_GAIN = 8


def _rates(fs: str) -> list[float]:
    program = build.folder() / "selftests/bench/queue_rate"
    options = f"--kernel {KERNEL} --fs {fs} --delay-ms {DELAY_MS}".split()
    command = [link.RUNNER, *options, "--vocab", vocab.gpt2(), "--", program, *DEPTHS]
    guest = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=False)
    rates = [float(rate) for rate in re.findall(r"^depth \d+: (\S+)", guest.stdout, re.MULTILINE)]
    if guest.returncode or len(rates) != len(DEPTHS):
        raise cache.Error(f"the run on {fs} failed:\n{guest.stdout}")
    return rates


def run(args: argparse.Namespace) -> None:
    accelerator = qemu.accelerator(build.kernel(KERNEL))
    print(f"Requests a second on a {DELAY_MS} ms device, in QEMU ({accelerator})")
    print_row("", [f"depth {depth}" for depth in DEPTHS] + [f"gain, at least {MIN_GAIN}"])
    for fs in "xfs", "ext4":
        rates = _rates(fs)
        gain = rates[-1] / rates[0]
        verdict = "met" if gain >= MIN_GAIN else "MISSED"
        print_row(fs, [f"{rate:.1f}" for rate in rates] + [f"{gain:.1f}: {verdict}"])
