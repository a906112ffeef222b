# SPDX-License-Identifier: MIT
"""The tests that run in a guest, and the guests that they run in."""

import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deps import cache, venv, vocab

from . import link, results
from .job import Job, Report, logged, programs
from .results import Outcome, check, failure

PARTS = [cache.CHECKOUT / "selftests" / name for name in ("kmod", "device")]
HERE = Path(__file__).parent
TEXT_SIZE = 400_000
TIMEOUT = 900


@dataclass(frozen=True)
class Setting:
    kernel: str
    vocab: Callable[[], Path]
    options: str


# Each kernel and each file system meets both vocabularies and both block sizes.
EXTENDED = [
    Setting("6.12", vocab.llama3, "--fs xfs --lba 4096 --partition"),
    Setting("6.1", vocab.llama3, "--fs ext4 --lba 4096"),
    Setting("6.12", vocab.gpt2, "--fs ext4 --nsid 3"),
    Setting("6.1", vocab.gpt2, "--fs xfs --partition --kernel-arg nvme_core.multipath=N"),
]


def multilingual_text() -> bytes:
    """The sample, then runs of it cut and joined at random."""
    sample = (cache.CHECKOUT / "selftests/data/sample.txt").read_text(encoding="utf-8")
    joints = ["", "", " ", "   ", "\n", "\r\n", "\t", "\0", "<|endoftext|>", "<|eot_id|>"]
    rng = random.Random(0xD5)
    text = bytearray(sample.encode())
    while len(text) < TEXT_SIZE:
        start = rng.randrange(len(sample))
        text += (sample[start : start + rng.randrange(1, 200)] + rng.choice(joints)).encode()
    return bytes(text)


def _outcome(folder: Path, index: int) -> tuple[int, str]:
    """The status and output that run-each left; -1 if the program never ended."""
    status, log = folder / f"{index}.status", folder / f"{index}.log"
    return (
        int(status.read_text() or -1) if status.exists() else -1,
        log.read_text(errors="replace") if log.exists() else "",
    )


def _judge_link(report: Report, setting: Setting, folder: Path) -> None:
    status, log = _outcome(folder, 0)
    if status:
        report.add([failure(f"bpe encode --backend device: exit status {status}")], log)
        return
    measured = link.Measurement.load(folder)
    ids = cache.run(venv.python(), "-P", HERE / "reference.py", setting.vocab(), folder / "text")
    report.cases += [
        check("the ids are Hugging Face's", measured.ids == [int(word) for word in ids.split()]),
        check("none of the text crossed the link", measured.text_stayed()),
    ]
    report.text += measured.account() + "\n"


def _judge_part(report: Report, part: Path, out: Path, ran: list[Path], folder: Path) -> None:
    first = len(report.cases)
    for program in programs(part, out):
        status, log = _outcome(folder, ran.index(program))
        report.add(results.from_tap(program.name, log, status), log)
    if all(case.outcome is Outcome.SKIPPED for case in report.cases[first:]):
        report.cases.append(failure(f"no test of selftests/{part.name} ran"))


def _run(setting: Setting, out: Path, folder: Path) -> Report:
    extended = "--base-only" not in setting.options
    to_run = [program for part in PARTS for program in programs(part, out)]
    if extended:
        (folder / "text").write_bytes(multilingual_text())
        to_run.insert(0, link.MEASURE)
    options = f"--kernel {setting.kernel} {setting.options} --timeout {TIMEOUT} --verbose".split()
    paths: list[str | Path] = ["--vocab", setting.vocab(), "--share", folder]
    status, log = logged(
        [link.RUNNER, *options, *paths, "--", HERE / "run-each", *to_run],
        folder / "runner.log",
        {**os.environ, "BPE_BUILD": str(out)},
    )

    report = Report()
    report.add([check("no kernel warning; unmount, rmmod and fsck succeed", status == 0)], log)
    if extended:
        _judge_link(report, setting, folder)
    for part in PARTS:
        _judge_part(report, part, out, to_run, folder)
    return report


def jobs(kernels: list[str], out: Path) -> list[Job]:
    settings = [setting for setting in EXTENDED if setting.kernel in kernels]
    settings.append(Setting(kernels[-1], vocab.gpt2, "--fs ext4 --base-only"))
    return [
        Job(f"guest {s.kernel} {s.vocab.__name__} {s.options}", partial(_run, s, out))
        for s in settings
    ]
