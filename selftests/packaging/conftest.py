# SPDX-License-Identifier: MIT
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BPE_BUILD", ROOT / "build"))

# The tests in that folder boot a guest, so only `make test-packages` runs them.
collect_ignore = ["guest"]


@pytest.fixture(scope="session")
def make():
    """Run make with ALL empty, so that it builds only what the packages contain."""

    def run(*args, check=True):
        built = ["ALL=", f"O={BUILD}"]
        argv, env = ["make", "-s", *built, *args], {**os.environ, "MAKEFLAGS": ""}
        done = subprocess.run(argv, cwd=ROOT, env=env, text=True, capture_output=True, check=False)
        assert not (check and done.returncode), done.stderr
        return done

    return run
