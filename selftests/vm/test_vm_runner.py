# SPDX-License-Identifier: MIT
"""The VM runner itself, on which the result of every guest test depends."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from vm import options
from vm.disk import Disk
from vm.guest import Guest

RUN = Path(__file__).with_name("run")


def run(folder, *argv):
    (folder / "tmp").mkdir()
    env = {**os.environ, "TMPDIR": str(folder / "tmp")}
    done = subprocess.run([RUN, "--timeout=200", *argv], cwd=folder, env=env, capture_output=True)
    assert not list((folder / "tmp").iterdir())
    return done


def test_output_status_and_surroundings(tmp_path):
    data = bytes(range(256)) * 4096 + b"\r\nno newline"
    (tmp_path / "a, b").mkdir()
    (tmp_path / "a, b/data").write_bytes(data)
    shutil.copy(os.environ["BPE_VOCAB"], tmp_path / "v.json")
    script = """
        cat /share/data
        printf '%s|' "$@" >/dev/stderr
        printf 'Hello world' >/mnt/bpe/hello
        su tester -c 'bpe encode --vocab v.json --backend device /mnt/bpe/hello' >/share/ids
        modprobe loop && ls /dev/loop-control >/share/loop
        cd /mnt/bpe
        sleep 1000 &
        exit 7
    """
    argv = ["--share", "a, b", "--vocab", "v.json", "--", "sh", "-c", script, "sh", "it's", "--"]
    done = run(tmp_path, *argv)
    assert (done.returncode, done.stderr) == (7, b"it's|--|")
    assert done.stdout == data
    assert (tmp_path / "a, b/ids").read_text().split() == ["15496", "995"]
    assert (tmp_path / "a, b/loop").read_text() == "/dev/loop-control\n"


def test_kernel_warning_fails_the_run(tmp_path):
    done = run(tmp_path, "--kernel", "6.1", "--", "sh", "-c", "echo 'WARNING: made up' >/dev/kmsg")
    assert done.returncode == 125
    assert b"the kernel logged" in done.stderr


INT3 = "[   12.3] Oops: int3: 0000 [#1] PREEMPT SMP NOPTI"


@pytest.mark.parametrize(
    "console, reached, boots_again",
    [
        ("", [], True),
        (INT3, ["booted"], True),
        (INT3.replace("Oops: ", ""), ["booted"], True),
        (INT3.replace("int3: ", ""), ["booted"], False),
        (INT3, ["booted", "started"], False),
        (INT3, ["booted", "failure"], False),
    ],
)
def test_which_crashes_are_blamed_on_the_emulator(tmp_path, console, reached, boots_again):
    guest = Guest(options.parse(["--", "true"]), None, tmp_path, tmp_path, 1)
    guest.exchange.mkdir()
    guest.console.write_text(console)
    for name in reached:
        (guest.exchange / name).write_text("yes\n")
    assert guest._emulator_broke_boot() == boots_again


@pytest.mark.parametrize("fs", ["ext4", "xfs"])
@pytest.mark.parametrize("before_start, word", [(4096, "outside its partition"), (0, "damaged")])
def test_damage_is_noticed(tmp_path, fs, before_start, word):
    disk = Disk(tmp_path, fs, options.MIN_SIZE, 4096, partition=True)
    disk.format()
    assert disk.problems() == []
    with disk.path.open("r+b") as file:
        file.seek(disk.start - before_start + (0 if before_start else 8192))
        file.write(b"\xd5" * (before_start or 1 << 20))
    assert word in disk.problems()[0]


@pytest.mark.parametrize("argv", ["--kernel 5.4", "--size 1M", "--vocab /none", "--share /none"])
def test_wrong_usage(tmp_path, argv):
    done = run(tmp_path, *argv.split(), "--", "true")
    assert done.returncode == 2
    assert argv.split()[0].encode() in done.stderr.splitlines()[-1]


def test_target_arguments_may_look_like_options():
    parsed = options.parse("--target-arg --a --target-arg 1 -- x --target-arg y".split())
    assert (parsed.target_arg, parsed.command) == (["--a", "1"], ["x", "--target-arg", "y"])
