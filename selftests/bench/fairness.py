# SPDX-License-Identifier: MIT
"""What one user's 64 long requests do to another user's short requests and plain reads."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from bench import corpora
from bench.common import FOLDER, print_row, verdict
from deps import cache, vocab
from suite import link
from vm import build, qemu

KERNEL = "6.12"
SIZE = 16_000_000
MAX_WAIT = 0.05
MAX_LOSS = 0.10

SCRIPT = """cp "$BPE_BUILD/selftests/bench/fairness" /tmp && /tmp/fairness /share/English &&
    /tmp/fairness /share/Records text && /tmp/fairness "/share/One letter"
"""


def _texts() -> dict[str, bytes]:
    prose = corpora.repeated_text(SIZE, FOLDER)
    documents = (prose[at : at + 2000].decode(errors="ignore") for at in range(0, SIZE, 2000))
    lines = "".join(json.dumps({"text": text}) + "\n" for text in documents).encode()
    records = lines[: lines.rindex(b"\n", 0, SIZE) + 1]
    return {"English": prose, "Records": records, "One letter": b"a" * SIZE}


def _share(value: float, limit: float) -> str:
    return f"{value:.1%}: {verdict(value <= limit)}"


def run(args: argparse.Namespace) -> None:
    texts = _texts()
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        for name, text in texts.items():
            Path(folder, name).write_bytes(text)
        options = ["--kernel", KERNEL, "--fs", "xfs", "--vocab", vocab.gpt2(), "--share", folder]
        command = list(map(str, [link.RUNNER, *options, "--", "sh", "-c", SCRIPT]))
        guest = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if guest.returncode:
        raise cache.Error(f"the run failed:\n{guest.stdout}")

    print(f"Beside 64 requests of 16 MB, in QEMU ({qemu.accelerator(build.kernel(KERNEL))})")
    print(f"The worst waits may be {MAX_WAIT:.0%} of the 64's time, which may lose {MAX_LOSS:.0%}")
    print_row("", ["the 64, s", "worst, ms", "4 KiB request", "plain read", "the 64 lose"])
    for name, line in zip(texts, guest.stdout.splitlines(), strict=True):
        alone, beside, request, read = map(float, line.split())
        times = [f"{alone:.1f}, {beside:.1f}", f"{1e3 * request:.0f}, {1e3 * read:.0f}"]
        waits = [_share(wait / beside, MAX_WAIT) for wait in (request, read)]
        print_row(name, [*times, *waits, _share(1 - alone / beside, MAX_LOSS)])
