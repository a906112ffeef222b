# SPDX-License-Identifier: MIT
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BPE_BUILD", ROOT / "build"))

# Those boot a guest: `make test-packages` names them.
collect_ignore = ["guest"]


@pytest.fixture(scope="session")
def make():
    """Without ALL, nothing is built that no package holds."""

    def run(*args, check=True):
        built = ["ALL=", f"O={BUILD}"]
        argv, env = ["make", "-s", *built, *args], {**os.environ, "MAKEFLAGS": ""}
        done = subprocess.run(argv, cwd=ROOT, env=env, text=True, capture_output=True, check=False)
        assert not (check and done.returncode), done.stderr
        return done

    return run
