# SPDX-License-Identifier: MIT
"""Build the fuzzers, run each for a bounded time, and fail on a finding."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from deps import cache, debian

from . import seeds

LIMITS = ["-max_len=4096", "-timeout=25", "-rss_limit_mb=2048"]
CFLAGS = (
    "-O1 -g -fprofile-instr-generate -fcoverage-mapping -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"
)


def _build(folder: Path, names: list[str]) -> None:
    debian.install(debian.FUZZ)
    cache.run(
        *["env", "MAKEFLAGS=", "make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"O={folder}"],
        *["CC=clang-14", f"CFLAGS={CFLAGS}", "SANITIZE=fuzzer-no-link,address,undefined"],
        *(folder / f"{name}_fuzz" for name in names),
    )
    for index, vocab in enumerate(seeds.vocabularies()):
        (folder / f"vocab-{index}.json").write_bytes(vocab)


def _prepare(home: Path, fuzzer: seeds.Fuzzer) -> None:
    shutil.rmtree(home / "seeds", ignore_errors=True)
    for part in ("corpus", "findings", "seeds"):
        (home / part).mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(fuzzer.seeds()):
        (home / "seeds" / str(index)).write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in fuzzer.words)
    (home / "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))


def _coverage(program: Path, home: Path, sources: list[str]) -> str:
    """In lines, since libFuzzer's edges include the sanitizers' paths to a report."""
    profile = home / "profdata"
    cache.run("llvm-profdata-14", "merge", "-o", profile, home / "profraw")
    export = cache.run("llvm-cov-14", "export", "-summary-only", "-instr-profile", profile, program)
    files = json.loads(export)["data"][0]["files"]
    lines = {Path(file["filename"]).name: file["summary"]["lines"] for file in files}
    return ", ".join(f"{name} {lines[name]['covered']}/{lines[name]['count']}" for name in sources)


def _passes(folder: Path, name: str, seconds: int) -> bool:
    home, program, fuzzer = folder / name, folder / f"{name}_fuzz", seeds.FUZZERS[name]
    _prepare(home, fuzzer)
    argv = [
        *["env", f"LLVM_PROFILE_FILE={home}/profraw", str(program), *LIMITS],
        *[f"-max_total_time={seconds}", "-entropic_scale_per_exec_time=1"],
        *[f"-dict={home}/dictionary", f"-artifact_prefix={home}/findings/"],
        # Old findings are inputs too: a run fails until they are fixed.
        *(str(home / part) for part in ("corpus", "seeds", "findings")),
    ]
    with (home / "log").open("wb") as file:
        status = subprocess.run(argv, stdout=file, stderr=file, check=False).returncode
    log = (home / "log").read_text(errors="replace")

    if not status and (done := re.search(r"^Done (\d+) runs", log, re.M)):
        reached = _coverage(program, home, fuzzer.sources)
        print(f"{name}: {done[1]} inputs; lines reached: {reached}", flush=True)
        return True
    report = [line for line in log.splitlines() if not re.match(r"#\d|INFO", line)]
    print(*report[:40], f"{name}: FAILED; see {home}/log", sep="\n", flush=True)
    if finding := re.search(r"Test unit written to (.+)", log):
        print(f"{name}: repeat it with {program} {finding[1]}", flush=True)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    names = args.names or list(seeds.FUZZERS)
    if unknown := set(names) - set(seeds.FUZZERS):
        sys.exit(f"fuzz: no FUZZER is called {unknown.pop()}; there are {', '.join(seeds.FUZZERS)}")
    if args.seconds < 1:
        sys.exit("fuzz: FUZZ_SECONDS must be at least 1")

    try:
        _build(args.folder, names)
        failed = [name for name in names if not _passes(args.folder, name, args.seconds)]
    except cache.Error as error:
        sys.exit(f"fuzz: {error}")
    if failed:
        sys.exit(f"fuzz: findings from {', '.join(failed)}")
    print("fuzz: nothing found")


if __name__ == "__main__":
    main()
