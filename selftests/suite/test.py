# SPDX-License-Identifier: MIT
"""Build everything, run every test, and end with the count."""

import argparse
import os
import re
import shutil
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from deps import cache, kernel
from vm import build, qemu

from . import guests, host
from .job import Job, Report
from .results import Case, Outcome, count, failure, summary
from .settings import SUITES, Setting

PARALLEL_JOBS = 2


def _build(settings: list[Setting], plain: Path, sanitized: Path | None) -> None:
    print(f"building in {plain}", flush=True)
    build.make(plain, "all", "guest-progs")
    if sanitized:
        build.make(sanitized, "SANITIZE=address,undefined", "CFLAGS=-O1 -g1", "all", "host-progs")
    for series in {setting.kernel for setting in settings}:
        build.module(plain, build.kernel(series))


def _choose_accelerator(suite: str, series: str) -> None:
    """The long suites keep CPUs that really run at once, for the races that they look for."""
    accel = qemu.accelerator(build.kernel(series))
    if accel == "tcg" and suite == "test":
        accel = os.environ.setdefault("BPE_ACCEL", qemu.TCG_SERIAL)
    print(f"guests run under {accel.upper()}", flush=True)


def run_job(logs: Path, job: Job) -> list[Case]:
    folder = logs / re.sub(r"[^\w.]+", "-", job.name)
    folder.mkdir(parents=True)
    start = time.monotonic()
    try:
        report = job.run(folder)
    except Exception:
        report = Report([failure("could not be run")], traceback.format_exc())
    seconds = time.monotonic() - start
    heading = f"== {job.name} ({seconds:.0f} s): {summary(report.cases)}"
    print(f"{heading}\n{report.text}".rstrip() + "\n", end="", flush=True)
    return [Case(f"{job.name}: {case.name}", case.outcome) for case in report.cases]


def run_jobs(logs: Path, jobs: list[Job]) -> list[Case]:
    """The jobs that need every slot go first, when none has to wait for a slot to empty."""
    wide = [job for job in jobs if job.slots >= PARALLEL_JOBS]
    cases = [case for job in wide for case in run_job(logs, job)]
    pool = ThreadPoolExecutor(PARALLEL_JOBS)
    try:
        others = pool.map(partial(run_job, logs), [job for job in jobs if job not in wide])
        return cases + [case for found in others for case in found]
    finally:
        pool.shutdown(cancel_futures=True)


def _test(suite: str, kernels: list[str] | None, only: str) -> list[Case]:
    settings = [s for s in SUITES[suite] if (s.kernel in kernels if kernels else not s.on_request)]
    plain = build.folder()
    on_host = suite == "test" and not only.startswith("guest")
    sanitized = plain / "asan" if on_host else None
    logs = plain / f"{suite}-logs"
    try:
        _build(settings, plain, sanitized)
        _choose_accelerator(suite, settings[0].kernel)
    except cache.Error as error:
        print(error)
        return [failure("the build")]

    # The long jobs go first, so that the short ones fill the gaps at the end.
    jobs = guests.jobs(settings, plain) + (host.jobs(plain, sanitized) if sanitized else [])
    if suite == "soak":
        jobs.append(host.two_hosts("ext4", plain))
    jobs = [job for job in jobs if only in job.name]
    shutil.rmtree(logs, ignore_errors=True)
    cases = run_jobs(logs, jobs)
    print(f"logs are in {logs}")
    return cases or [failure("no test ran")]


def finish(cases: list[Case]) -> int:
    """Print the failures and the count, and return the exit status."""
    for case in cases:
        if case.outcome is Outcome.FAILED:
            print(f"FAILED {case.name}")
    print(summary(cases))
    return 1 if count(cases, Outcome.FAILED) else 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="make test", description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--kernel", action="append", choices=kernel.SERIES)
    parser.add_argument("--only", default="", help="run the jobs whose names contain this")
    args = parser.parse_args()

    return finish(_test(args.suite, args.kernel, args.only))


if __name__ == "__main__":
    sys.exit(main())
