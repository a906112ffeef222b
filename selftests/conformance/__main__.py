# SPDX-License-Identifier: MIT
"""Compare libbpe with the references, for every vocabulary in a folder or tar archive."""

import argparse
import os
import sys
import textwrap
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from deps import cache

from . import find
from .plan import COLUMNS, Plan, Result

# Each holds a reference, which takes up to a gigabyte.
MAX_PROCESSES = 4

Rows = Iterable[tuple[str, list[Result]]]


def _cell(results: list[Result]) -> str:
    ran = [result for result in results if not result.skipped]
    if failed := sum(bool(result.failure) for result in ran):
        return f"{failed} FAIL"
    return f"{len(ran)} ok" if ran else "skip" if results else "-"


def _table(rows: Rows, width: int) -> list[Result]:
    print(" " * width, *(f"{column:>8}" for column in COLUMNS))
    seen: list[tuple[str, Result]] = []
    for name, results in rows:
        cells = (_cell([r for r in results if r.column == column]) for column in COLUMNS)
        print(name.ljust(width), *(f"{cell:>8}" for cell in cells), flush=True)
        seen += [(name, result) for result in results]
    for name, result in seen:
        if result.skipped:
            print(f"skipped {name}: {result.name}")
        if result.failure:
            print(f"FAILED {name}: {result.name}\n{textwrap.indent(result.failure, '  ')}")
    failed = sum(bool(result.failure) for _, result in seen)
    skipped = sum(result.skipped for _, result in seen)
    passed = len(seen) - failed - skipped
    print(f"{passed} passed, {failed} failed" + f", {skipped} skipped" * bool(skipped))
    return [result for _, result in seen]


def _tap(rows: Rows) -> list[Result]:
    seen = [(name, result) for name, results in rows for result in results]
    print(f"TAP version 13\n1..{len(seen)}")
    for number, (name, result) in enumerate(seen, 1):
        verdict = "not ok" if result.failure else "ok"
        print(f"{verdict} {number} {name}: {result.name}" + " # SKIP" * result.skipped)
        if result.failure:
            print(textwrap.indent(result.failure, "# "))
    return [result for _, result in seen]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="selftests/conformance/run", description=__doc__)
    add = parser.add_argument
    add("vocabs", nargs="?", default=os.environ.get("BPE_VOCABS"), help="default $BPE_VOCABS")
    add("--cases", default=os.environ.get("BPE_CASES"), help="a .jsonl file; default $BPE_CASES")
    add("--only", default="", help="take the vocabularies whose paths contain this")
    add("--quick", action="store_true", help="no corpora, and samples of the rest")
    add("--parts", action="store_true", help="check only parts and strict mode")
    add("--tap", action="store_true", help="print TAP instead of a table")
    args = parser.parse_args()
    if not args.vocabs:
        parser.error("name a folder of vocabularies: make conformance VOCABS=folder")
    if args.cases and not os.path.isfile(args.cases):
        parser.error(f"{args.cases} is not a file")
    return args


def main() -> int:
    args = _arguments()
    root = find.folder(Path(args.vocabs))
    cases = Path(args.cases) if args.cases else None
    plan = Plan(find.files(root), cases, args.quick, args.parts)
    found = {str(path.relative_to(root)): path for path in filter(find.is_vocabulary, plan.files)}
    names = [name for name in found if args.only in name]
    if not names:
        which = f" whose path contains {args.only}" if args.only else ""
        raise cache.Error(f"{args.vocabs} has no tokenizer.json, .tiktoken or .gguf file{which}")
    with ProcessPoolExecutor(min(len(os.sched_getaffinity(0)), MAX_PROCESSES)) as pool:
        rows = zip(names, pool.map(plan.run, [found[name] for name in names]), strict=True)
        results = _tap(rows) if args.tap else _table(rows, max(map(len, names)))
    return int(any(result.failure for result in results))


try:
    sys.exit(main())
except cache.Error as error:
    sys.exit(f"conformance: {error}")
