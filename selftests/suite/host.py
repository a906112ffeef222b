# SPDX-License-Identifier: MIT
"""The tests that need no guest."""

import os
from functools import partial
from pathlib import Path

from deps import cache, venv, vocab

from . import results
from .job import Job, Report, logged, programs
from .settings import GUEST_PARTS

TIMEOUT = ["timeout", "-k", "10", "400"]


def _environment(out: Path) -> dict[str, str]:
    return {
        "UBSAN_OPTIONS": "print_stacktrace=1",
        **os.environ,
        "BPE_BUILD": str(out),
        "BPE_VOCAB": str(vocab.gpt2()),
        "BPE_VOCAB_LLAMA3": str(vocab.llama3()),
    }


def _run(part: Path, out: Path, folder: Path) -> Report:
    report, env = Report(), _environment(out)
    for program in programs(part, out):
        status, log = logged([*TIMEOUT, program], folder / f"{program.name}.log", env)
        report.add(results.from_tap(program.name, log, status), log)
    if any(part.glob("test_*.py")):
        xml = folder / "pytest.xml"
        pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={xml}", str(part)]
        status, log = logged([*TIMEOUT, venv.python(), *pytest], folder / "pytest.log", env)
        report.add(results.from_pytest("pytest", xml, status), log)
    return report


def jobs(plain: Path, sanitized: Path) -> list[Job]:
    found = []
    parts = filter(Path.is_dir, (cache.CHECKOUT / "selftests").iterdir())
    # The runner's own tests boot guests, so they start first and take the plain build.
    for part in sorted(parts, key=lambda part: (part.name != "vm", part.name)):
        out = plain if part.name == "vm" else sanitized
        if part.name not in GUEST_PARTS and (programs(part, out) or any(part.glob("test_*.py"))):
            found.append(Job(f"host {part.name}", partial(_run, part, out)))
    return found
