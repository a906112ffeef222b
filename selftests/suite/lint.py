# SPDX-License-Identifier: MIT
"""Run each linter on the files that it applies to, among those named or else among all."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from deps import cache, kernel, venv
from vm import build

from . import cycles, layers

# A check raises cache.Error with its findings.
Check = Callable[[], object]

SOURCE_FOLDERS = [".ci", "Documentation", "kmod", "selftests", "uapi", "userspace"]
CHECKPATCH_ARGS = [
    *"--no-tree --terse --no-summary --show-types".split(),
    # These object to the list macros that tracepoints are written with.
    "--ignore=COMPLEX_MACRO,MACRO_ARG_UNUSED,TRAILING_SEMICOLON",
    # This one is for code in the kernel's own tree.
    "--ignore=LINUX_VERSION_CODE",
]
# The analyzer's budgets, in nodes for each function.  Nearly all of its time goes to functions
# that exhaust theirs.  Each assertion doubles a test's paths, so every test would.
TEST_NODES = 25000
# These are clang's own budgets: the shallow one for the whole tree, the deep one for named files.
SHALLOW_NODES = 75000
DEEP_NODES = 225000


def _files(names: list[str]) -> list[Path]:
    found = []
    for name in names or SOURCE_FOLDERS:
        path = Path(os.path.relpath(name))
        if not path.exists():
            raise cache.Error(f"{name} does not exist")
        found += [path, *path.rglob("*")]
    return sorted({path for path in found if path.is_file() and "__pycache__" not in path.parts})


def _is_shell(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".sh" or bool(re.match(rb"#!.*[/ ](ba)?sh\b", file.readline(80)))


def _sparse(series: str) -> None:
    """Neither sparse nor W=1 fails the build, and both also remark on the kernel's headers."""
    linux = kernel.get(series)
    folder = build.folder() / "lint" / linux.kdir.name
    shutil.rmtree(folder, ignore_errors=True)
    make = ["make", "-s", "module", "W=1", "C=2", f"KDIR={linux.kdir}", f"KMOD_DIR={folder}"]
    lines = cache.run("sh", "-c", f"MAKEFLAGS= {shlex.join(make)} 2>&1").splitlines()
    findings = [
        line.replace(f"{folder}/", "")
        for line in lines
        if re.search(r"\b(warning|error):", line, re.I) and not line.startswith(str(linux.root))
    ]
    if findings:
        raise cache.Error("\n".join(findings))
    cycles.check([folder / source.with_suffix(".o") for source in sorted(Path("kmod").glob("*.c"))])


def _kernel_checks(files: list[Path]) -> Iterator[tuple[str, Check]]:
    sources = [f for f in files if f.parts[0] in ("kmod", "uapi") and f.suffix in (".c", ".h")]
    if sources:
        script = kernel.tools() / "scripts/checkpatch.pl"
        yield "checkpatch", partial(cache.run, "perl", script, *CHECKPATCH_ARGS, "-f", *sources)
        for series in kernel.FLAVOURS:
            yield f"sparse, W=1 and cycles on {series}", partial(_sparse, series)


def _clang_tidy(source: Path, nodes: int, obj: Path | None = None) -> None:
    """Give it the flags that make gives the compiler for this very file."""
    out = build.folder()
    target = str(build.make_name(obj or out / "obj" / source.with_suffix(".o")))
    build.make(out, target)
    recipe = build.make(out, "-n", "-W", str(source), target).replace("\\\n", " ")
    words = shlex.split(next(line for line in recipe.splitlines() if f"-o {target}" in line))
    flags = [word for word in words[1 : words.index("-c")] if not word.startswith("-M")]
    flags += ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={nodes}"]
    tidy = ["clang-tidy", "--quiet", "--config-file=.clang-tidy"]
    cache.run(*tidy, source, "--", *flags, "-Wno-unknown-warning-option")


def _clang_tidy_plugin() -> None:
    """Check the C++ files as the one file that make compiles, to read Arrow's headers once."""
    obj = build.folder() / "obj/userspace/arrow/UnifiedSource.o"
    _clang_tidy(build.make_name(obj.with_suffix(".cc")), TEST_NODES, obj)


def _cycles(part: str) -> None:
    out = build.folder()
    objects = [out / "obj" / source.with_suffix(".o") for source in sorted(Path(part).rglob("*.c"))]
    build.make(out, *(str(build.make_name(obj)) for obj in objects))
    cycles.check(objects)


def _c_checks(files: list[Path], nodes: int) -> Iterator[tuple[str, Check]]:
    if sources := [file for file in files if file.suffix in (".c", ".cc", ".h")]:
        yield "layers", partial(layers.check, sources)
    if any(source.is_relative_to("userspace/arrow") for source in sources):
        yield "clang-tidy userspace/arrow", _clang_tidy_plugin
    for part in cycles.USERSPACE_PARTS:
        if any(source.is_relative_to(part) for source in sources):
            yield f"cycles in {part}", partial(_cycles, part)
    for file in files:
        if file.name == "llama_generate.c" and not os.environ.get("LLAMA_PREFIX"):
            print(f"lint: skipped {file}, which needs LLAMA_PREFIX")
        elif file.suffix == ".c" and file.parts[0] != "kmod":
            budget = TEST_NODES if file.parts[0] == "selftests" else nodes
            yield f"clang-tidy {file}", partial(_clang_tidy, file, budget)


def _mypy(sources: list[Path]) -> None:
    """A folder at a time, since scripts in different folders may share a name."""
    findings = []
    for folder in sorted({source.parent for source in sources}):
        mypy = [venv.get() / "bin/mypy", "--strict", f"--cache-dir={build.folder()}/lint/mypy"]
        try:
            cache.run(*map(str, mypy), *(source for source in sources if source.parent == folder))
        except cache.Error as error:
            findings.append(str(error))
    if findings:
        raise cache.Error("\n".join(findings))


def _script_checks(files: list[Path]) -> Iterator[tuple[str, Check]]:
    if shell := list(filter(_is_shell, files)):
        yield "shellcheck", partial(cache.run, "shellcheck", "-x", *shell)
    if python := [file for file in files if file.suffix in (".py", ".pyi")]:
        yield "ruff", partial(cache.run, venv.get() / "bin/ruff", "check", "--no-cache", *python)
    if typed := [file for file in python if not re.match(r"test_|conftest\.py", file.name)]:
        yield "mypy", partial(_mypy, typed)


def _passes(name: str, check: Check) -> bool:
    try:
        check()
    except cache.Error as error:
        print(f"== {name}\n{error}\n", end="", flush=True)
        return False
    return True


def main() -> None:
    try:
        files = _files(sys.argv[1:])
    except cache.Error as error:
        sys.exit(f"lint: {error}")
    nodes = DEEP_NODES if sys.argv[1:] else SHALLOW_NODES
    checks = dict([*_kernel_checks(files), *_script_checks(files), *_c_checks(files, nodes)])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = dict(zip(checks, pool.map(_passes, checks, checks.values()), strict=True))
    if failed := [name for name in checks if not passed[name]]:
        sys.exit(f"lint: findings from {', '.join(failed)}")
    print(f"lint: {len(checks)} checks found nothing")


if __name__ == "__main__":
    main()
