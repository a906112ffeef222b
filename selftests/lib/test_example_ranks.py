# SPDX-License-Identifier: MIT
"""The ranks example gives what the command gives."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BPE_BUILD", ROOT / "build"))
TEXT = ROOT / "README.md"


def ranks(*args):
    command = [BUILD / "examples/ranks", os.environ["BPE_VOCAB"], *args]
    return subprocess.run(command, check=False, capture_output=True, text=True, timeout=30)


@pytest.mark.parametrize("count", ["1", "5"])
def test_the_ids_are_printed_once(count):
    encode = [BUILD / "bin/bpe", "encode", "--vocab", os.environ["BPE_VOCAB"], TEXT]
    expected = subprocess.check_output(encode, text=True).split()
    done = ranks(TEXT, count)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == expected


def test_an_empty_text_has_no_ids():
    done = ranks("/dev/null", "2")
    assert (done.returncode, done.stdout) == (0, "")


def test_one_rank_failing_ends_them_all(tmp_path):
    done = ranks(tmp_path / "missing", "4")
    assert (done.returncode, done.stdout) == (1, "")
    assert "No such file" in done.stderr


@pytest.mark.parametrize("count", ["0", "-1", "2x", "", "1025"])
def test_a_bad_count_is_wrong_usage(count):
    assert ranks(TEXT, count).returncode == 2
