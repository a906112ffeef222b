# SPDX-License-Identifier: MIT
"""Run tests in a guest, and collect their results."""

import os
import random
import re
from functools import partial
from pathlib import Path

from deps import cache, venv

from . import link, results
from .job import Job, Report, logged, programs
from .results import Outcome, check, failure
from .settings import Setting

HERE = Path(__file__).parent
TEXT_SIZE = 400_000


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


def _programs(part: str, out: Path) -> list[Path]:
    """PART is a folder of selftests, or one program."""
    if part.endswith(".sh"):
        return [cache.CHECKOUT / "selftests" / part]
    if "/" in part:
        return [out / "selftests" / part]
    return programs(cache.CHECKOUT / "selftests" / part, out)


def _judge_part(report: Report, part: str, out: Path, ran: list[Path], folder: Path) -> None:
    first = len(report.cases)
    for program in _programs(part, out):
        status, log = _outcome(folder, ran.index(program))
        report.add(results.from_tap(program.name, log, status), log)
        report.text += "".join(re.findall(r"measured: (.*\n)", log))
    if all(case.outcome is Outcome.SKIPPED for case in report.cases[first:]):
        report.cases.append(failure(f"no test of selftests/{part} ran"))


def _run(setting: Setting, out: Path, folder: Path) -> Report:
    extended = "--base-only" not in setting.options
    to_run = [program for part in setting.parts for program in _programs(part, out)]
    if extended:
        (folder / "text").write_bytes(multilingual_text())
        to_run.insert(0, link.MEASURE)
    limit = str(setting.timeout)
    options = f"--kernel {setting.kernel} {setting.options} --timeout {limit} --verbose".split()
    paths: list[str | Path] = ["--vocab", setting.vocab(), "--share", folder]
    status, log = logged(
        [link.RUNNER, *options, *paths, "--", HERE / "run-each", limit, *to_run],
        folder / "runner.log",
        {**os.environ, "BPE_BUILD": str(out)},
    )

    report = Report()
    report.add([check("no kernel warning; unmount, rmmod and fsck succeed", status == 0)], log)
    if extended:
        _judge_link(report, setting, folder)
    for part in setting.parts:
        _judge_part(report, part, out, to_run, folder)
    return report


def jobs(settings: list[Setting], out: Path) -> list[Job]:
    return [
        Job(f"guest {s.kernel} {s.vocab.__name__} {s.options}", partial(_run, s, out))
        for s in settings
    ]
