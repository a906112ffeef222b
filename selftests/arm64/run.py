# SPDX-License-Identifier: MIT
"""Cross-build for arm64, run the tests under qemu-user, and end with the count."""

import argparse
import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import corpora
from conformance import texts
from deps import arm64, cache, vocab
from suite import results
from suite.job import Job, Report, logged, programs
from suite.results import Case, Outcome
from suite.test import PARALLEL_JOBS, finish, run_job
from vm import build

PARTS = ("tokenizer", "lib")
FILTER = "selftests/tokenizer/tokenize_filter"
TIMEOUT = ["timeout", "-k", "10", "1800"]

NO_ROBUST_LIST = "qemu-user has no robust futexes, so a rank's death goes unseen"
NO_THREAD_AFTER_FORK = "qemu-user aborts if the child of a threaded process starts a thread"
SKIPPED = {
    "window_ranks_test": {
        "a_rank_killed_in_a_lock_leaves_nothing_partial": NO_ROBUST_LIST,
        "survivors_of_a_kill_all_fail_the_same_barrier": NO_ROBUST_LIST,
        "a_zombie_is_dead_though_its_child_lives": NO_ROBUST_LIST,
        "ranks_in_pid_namespaces_are_told_apart": NO_ROBUST_LIST,
        "death_is_seen_across_pid_namespaces": NO_ROBUST_LIST,
        "the_name_outlives_the_rank_that_made_it": NO_ROBUST_LIST,
        "another_user_cannot_join": NO_THREAD_AFTER_FORK,
    },
}


def _library_path() -> str:
    return ":".join(f"{arm64.sysroot()}/{lib}/{arm64.TRIPLET}" for lib in ("usr/lib", "lib"))


def _emulated(program: Path) -> list[str | Path]:
    libraries = f"LD_LIBRARY_PATH={_library_path()}"
    return [*TIMEOUT, "qemu-aarch64", "-L", arm64.LIBC, "-E", libraries, program]


def _build(native: Path, cross: Path, tests: list[Path]) -> None:
    usr, triplet = arm64.sysroot() / "usr", arm64.TRIPLET
    print(f"building in {cross}", flush=True)
    build.make(native, *(str(build.make_name(native / name)) for name in ("bin/bpe", FILTER)))
    build.make(
        cross,
        f"CROSS_COMPILE={triplet}-",
        f"CPPFLAGS=-isystem {usr}/include -isystem {usr}/include/{triplet}",
        f"LDFLAGS=-L{usr}/lib/{triplet} -Wl,-rpath-link,{_library_path()}",
        "EMULATED=1",
        "all",
        *(str(build.make_name(program)) for program in [*tests, cross / FILTER]),
    )


def _run_program(program: Path, folder: Path) -> Report:
    skipped = SKIPPED.get(program.name, {})
    env = {**os.environ, "BPE_VOCAB": str(vocab.gpt2()), "BPE_VOCAB_LLAMA3": str(vocab.llama3())}
    excluded = [word for name in skipped for word in ("-T", name)]
    status, log = logged([*_emulated(program), *excluded], folder / "log", env)
    report = Report([Case(name, Outcome.SKIPPED) for name in skipped])
    report.text = "".join(f"skipped {name}: {why}\n" for name, why in skipped.items())
    report.add(results.from_tap(program.name, log, status), log)
    return report


def _compare_ids(get_vocab: Callable[[], Path], native: Path, cross: Path, _: Path) -> Report:
    def same(name: str, text: bytes, program: str, *args: str | Path) -> Case:
        want = subprocess.check_output([native / program, *args], input=text)
        got = subprocess.check_output([*_emulated(cross / program), *args], input=text)
        return results.check(name, bool(want) and got == want)

    path = get_vocab()
    samples = {name: texts.corpus(name).encode() for name in corpora.SOURCES}
    samples["code points"] = "".join(texts.code_points(7)).encode()
    samples["pairs of bytes"] = b"".join(struct.pack("<H", pair) for pair in range(1 << 16))
    encode: list[str | Path] = ["encode", "--vocab", path, "--backend", "host", "-j", "2"]
    return Report(
        [
            same("fingerprint", b"", FILTER, path),
            *(same(name, text, "bin/bpe", *encode) for name, text in samples.items()),
        ]
    )


def _test(only: str) -> list[Case]:
    native = build.folder()
    cross, logs = native / "arm64", native / "test-arm64-logs"
    found = (programs(cache.CHECKOUT / "selftests" / part, cross) for part in PARTS)
    tests = [test for part in found for test in part if not test.suffix]
    try:
        _build(native, cross, tests)
    except cache.Error as error:
        print(error)
        return [results.failure("the build")]

    jobs = [Job(test.name, partial(_run_program, test)) for test in tests]
    for get in vocab.gpt2, vocab.llama3:
        jobs.append(Job(f"ids of {get.__name__}", partial(_compare_ids, get, native, cross)))
    shutil.rmtree(logs, ignore_errors=True)
    with ThreadPoolExecutor(PARALLEL_JOBS) as pool:
        done = pool.map(partial(run_job, logs), (job for job in jobs if only in job.name))
        return [case for cases in done for case in cases] or [results.failure("no test ran")]


def main() -> int:
    parser = argparse.ArgumentParser(prog="make test-arm64", description=__doc__)
    parser.add_argument("--only", default="", help="run the jobs whose names contain this")
    return finish(_test(parser.parse_args().only))


if __name__ == "__main__":
    sys.exit(main())
