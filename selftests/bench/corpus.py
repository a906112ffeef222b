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
from deps import cache, venv, vocab
from suite import link

MEASURE = shlex.quote(str(Path(__file__).with_name("measure-corpus")))
TO_PARQUET = Path(__file__).with_name("to_parquet.py")
BACKENDS = "device", "host"
MAX_XFS_LINK_PERCENT = 2
MAX_CPU_PERCENT = 5


@dataclass(frozen=True)
class Cost:
    link_bytes: int
    cpu_seconds: float
    # What the device tokenized.
    text_bytes: int


@dataclass(frozen=True)
class Measured:
    # Of the text, once it is decoded.
    size: int
    device: Cost
    host: Cost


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
    return Cost(moved["link_rx_bytes"] + moved["link_tx_bytes"], end - start, moved["text_bytes"])


def _store(plain: Path) -> dict[str, Path]:
    """The same documents in each format that the device reads."""
    files = {"JSON lines": plain}
    for tool, suffix in ("gzip", "gz"), ("zstd", "zst"):
        cache.run(tool, "--keep", "--quiet", plain)
        files[tool] = Path(f"{plain}.{suffix}")
    files["Parquet"] = plain.with_suffix(".parquet")
    cache.run(venv.python(), TO_PARQUET, plain, files["Parquet"])
    return files


def _measure(fs: str, files: list[Path], text: documents.Written) -> list[Measured]:
    share = files[0].parent
    # The text and two outputs, which at worst have a 16-bit id for each byte.
    size = f"{2048 + (5 * text.size >> 20)}M"
    script = " && ".join(
        f"{MEASURE} {file.name} --append-eod && mkdir /share/{fs}-{file.name} && "
        f"mv /share/device.* /share/host.* /share/{fs}-{file.name}"
        for file in files
    )
    guest.run(share, fs, vocab.gpt2(), script, "--size", size, "--timeout", "0")
    measured = []
    for file in files:
        left = share / f"{fs}-{file.name}"
        if any(status_of(left, backend)["documents"] != text.documents for backend in BACKENDS):
            raise cache.Error(f"a back end did not write every document of {file.name}")
        device, host = (cost_of(left, backend, file.stat().st_size) for backend in BACKENDS)
        measured.append(Measured(status_of(left, "device")["text_bytes"], device, host))
    return measured


def run(args: argparse.Namespace) -> None:
    cases: dict[tuple[str, str], Measured] = {}
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        plain = Path(folder, "text.jsonl")
        text = documents.write(plain, args.guest_mb * 10**6)
        print(f"{text.size / 1e6:.0f} MB in {text.documents:,} documents, on {guest.where()}")
        print_row("", ["link, MB", "of the text", "guest CPU, s"])
        for fs, files in ("xfs", _store(plain)), ("ext4", {"JSON lines": plain}):
            for name, case in zip(files, _measure(fs, list(files.values()), text), strict=True):
                cases[fs, name] = case
                for backend, cost in zip(BACKENDS, (case.device, case.host), strict=True):
                    cells = [f"{cost.link_bytes / 1e6:.2f}", f"{cost.link_bytes / case.size:.2%}"]
                    print_row(f"{fs}, {name}, {backend}", [*cells, f"{cost.cpu_seconds:.2f}"])

    print("Both back ends wrote the same files.")
    for (fs, name), case in cases.items():
        if fs == "xfs":
            share = 100 * case.device.link_bytes / case.size
            print_target(f"xfs, {name}, link bytes of the text's", share, MAX_XFS_LINK_PERCENT, "%")
        share = 100 * case.device.cpu_seconds / case.host.cpu_seconds
        print_target(f"{fs}, {name}, CPU time of the host back end's", share, MAX_CPU_PERCENT, "%")
        passes = case.device.text_bytes / case.size
        print_target(f"{fs}, {name}, passes over the text", round(passes, 2), 1, "")
