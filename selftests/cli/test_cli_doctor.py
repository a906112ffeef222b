# SPDX-License-Identifier: MIT
"""bpe doctor where nothing can be offloaded.  The guest's tests cover the rest."""

import os
import subprocess
from pathlib import Path

import pytest

BPE = Path(os.environ.get("BPE_BUILD", Path(__file__).parents[2] / "build")) / "bin/bpe"


def doctor(*args, status=1, **options):
    argv = [BPE.resolve(), "doctor", *args]
    done = subprocess.run(argv, capture_output=True, text=True, check=False, timeout=60, **options)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@pytest.mark.skipif(Path("/sys/module/bpe").exists(), reason="the module is loaded")
def test_the_module_and_the_place_are_both_reported():
    said = doctor("/proc/version")
    assert f"  fix: {'sudo ' if os.geteuid() else ''}modprobe bpe\n" in said
    assert "  why: /proc is proc, and neither ext4 nor XFS\n" in said
    assert said.count("cannot be offloaded") == 1


def test_the_default_is_the_current_folder():
    assert doctor(cwd="/proc/sys").startswith("/proc/sys: cannot be offloaded\n")


def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("/proc/version")
    assert doctor(tmp_path / "link").startswith("/proc/version: cannot be offloaded\n")


def test_a_fifo_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "neither a regular file nor a folder" in doctor(tmp_path / "fifo")


def test_mistakes(tmp_path):
    assert "No such file" in doctor(tmp_path / "missing")
    assert "missing.json" in doctor("--vocab", tmp_path / "missing.json")
    assert "unexpected argument" in doctor("a", "b", status=2)
    assert "--scratch-dir" in doctor("--help", status=0)
