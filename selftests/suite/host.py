# SPDX-License-Identifier: MIT
"""The tests that need no guest."""

import os
import subprocess
from functools import partial
from pathlib import Path

from deps import cache, venv, vocab
from vm import build

from . import results
from .job import Job, Report, logged, programs
from .settings import GUEST_PARTS

TIMEOUT = ["timeout", "-k", "10", "600"]
TWO_HOSTS = cache.CHECKOUT / "selftests/vm/test_vm_two_hosts.py"
# These take longest, so they start first.
LONG_PARTS = ["vm", "tokenizer", "cli", "target"]


def _environment(out: Path) -> dict[str, str]:
    return {
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TSAN_OPTIONS": "halt_on_error=1",
        **os.environ,
        "BPE_BUILD": str(out),
        "BPE_VOCAB": str(vocab.gpt2()),
        "BPE_VOCAB_LLAMA3": str(vocab.llama3()),
    }


def _run_programs(tests: list[Path], wrapper: list[str], out: Path, folder: Path) -> Report:
    report, env = Report(), _environment(out)
    for program in tests:
        status, log = logged([*TIMEOUT, *wrapper, program], folder / f"{program.name}.log", env)
        report.add(results.from_tap(program.name, log, status), log)
    return report


def _run_pytest(report: Report, args: list[str | Path], out: Path, folder: Path) -> Report:
    xml, env = folder / "pytest.xml", _environment(out)
    pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={xml}", *args]
    status, log = logged([*TIMEOUT, venv.python(), *pytest], folder / "pytest.log", env)
    report.add(results.from_pytest("pytest", xml, status), log)
    return report


def _run(part: Path, out: Path, folder: Path) -> Report:
    report = _run_programs(programs(part, out), [], out, folder)
    if any(part.glob("test_*.py")):
        _run_pytest(report, [part, f"--ignore={TWO_HOSTS}"], out, folder)
    return report


def _run_threads(out: Path, folder: Path) -> Report:
    """Build only what these tests need, beside the other jobs."""
    sources = sorted((cache.CHECKOUT / "selftests").glob("*/*_threads_test.c"))
    tests = [out / source.relative_to(cache.CHECKOUT).with_suffix("") for source in sources]
    build.make(out, "SANITIZE=thread", "CFLAGS=-O1 -g", *(str(build.make_name(t)) for t in tests))
    # ThreadSanitizer cannot start on a kernel that randomizes more than 28 bits of an address.
    fixed = ["setarch", "-R"]
    allowed = not subprocess.run([*fixed, "true"], capture_output=True, check=False).returncode
    return _run_programs(tests, fixed if allowed else [], out, folder)


def two_hosts(fs: str, plain: Path) -> Job:
    run = partial(_run_pytest, Report(), [TWO_HOSTS, "-k", fs], plain)
    return Job(f"two hosts on a write-protected namespace with {fs}", run, slots=2)


def jobs(plain: Path, sanitized: Path) -> list[Job]:
    found = [two_hosts("xfs", plain)]
    parts = filter(Path.is_dir, (cache.CHECKOUT / "selftests").iterdir())
    for part in sorted(parts, key=lambda part: (part.name not in LONG_PARTS, part.name)):
        # Guests, Python and the manual's C examples cannot load code that was built with ASan.
        out = plain if part.name in ("vm", "python", "transformers", "docs") else sanitized
        if part.name not in GUEST_PARTS and (programs(part, out) or any(part.glob("test_*.py"))):
            found.append(Job(f"host {part.name}", partial(_run, part, out)))
    return [*found, Job("host ThreadSanitizer", partial(_run_threads, plain / "tsan"))]
