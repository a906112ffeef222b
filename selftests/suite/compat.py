# SPDX-License-Identifier: MIT
"""Mix today's module, target and command with those of the last release."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from deps import release
from vm import build

from . import link, results
from .guests import multilingual_text
from .job import Job, Report, logged
from .results import Case, Outcome, check
from .test import finish, run_jobs

KERNEL = "6.12"
SCRIPT = Path(__file__).with_name("mixed-releases")


def _run(options: list[str | Path], old: Path, folder: Path) -> Report:
    shutil.copy(old / "bin/bpe", folder / "old-bpe")
    (folder / "text").write_bytes(multilingual_text())
    common: list[str | Path] = ["--kernel", KERNEL, "--timeout", "600", "--share", folder]
    argv = [link.RUNNER, *common, *options, "--", SCRIPT]
    status, log = logged(argv, folder / "runner.log", dict(os.environ))
    report = Report()
    report.add([check("the guest ends well", status == 0)], log)
    report.add(results.from_tap(SCRIPT.name, log, 0), "" if status else log)
    return report


def main() -> int:
    if not release.in_history():
        print(f"skipped: this checkout lacks commit {release.COMMIT}, release {release.VERSION}")
        return finish([Case("mixed releases", Outcome.SKIPPED)])

    old = release.get(build.kernel(KERNEL))
    mixes: dict[str, list[str | Path]] = {
        "target": ["--fs", "xfs", "--target", old / "bin/bpe-target"],
        "module": ["--fs", "ext4", "--module", next((old / "module").rglob("bpe.ko"))],
    }
    jobs = [
        Job(f"guest with the {part} of {release.VERSION}", partial(_run, options, old))
        for part, options in mixes.items()
    ]
    logs = build.folder() / "test-compat-logs"
    shutil.rmtree(logs, ignore_errors=True)
    return finish(run_jobs(logs, jobs))


if __name__ == "__main__":
    sys.exit(main())
