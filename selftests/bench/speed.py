# SPDX-License-Identifier: MIT
"""The tokenizer's section: its tables, and the README's chart."""

import argparse
import tempfile
from pathlib import Path

from bench import chart, speed_alone, speed_peers, workloads
from bench.calls import HUGGING_FACE
from bench.common import FOLDER, build_package
from bench.workloads import MODELS, TEXTS, Workloads
from vm import build

TABLES = {
    "encode": speed_peers.encoding,
    "prompt": speed_peers.prompts,
    "decode": speed_peers.decoding,
    "load": speed_peers.loading,
    "threads": speed_alone.threads,
    "start": speed_alone.start,
    "memory": speed_alone.memory,
    "stages": speed_alone.stages,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the tokenizer's section")
    group.add_argument("--vocabs", type=Path, help="a folder that holds hf/NAME/tokenizer.json")
    group.add_argument("--table", action="append", choices=TABLES, help="only this; repeatable")
    group.add_argument("--model", action="append", choices=MODELS, help="only this; repeatable")
    group.add_argument("--text", action="append", choices=TEXTS, help="only this; repeatable")
    group.add_argument("--thin", type=int, default=1, metavar="N", help="try 1/N of each text")


def run(args: argparse.Namespace) -> None:
    models = workloads.find_models(args.model or MODELS, args.vocabs)
    build_package()
    tables = []
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        work = Workloads(models, args.text or TEXTS, args.rounds, args.thin, Path(scratch))
        for name in args.table or TABLES:
            if (table := TABLES[name](work)).rows:
                print(table, flush=True)
                tables.append(table)
    if args.thin > 1:
        print(f"This was a trial on 1/{args.thin} of each text, so its figures do not count.")
        return

    out = build.folder() / "bench"
    out.mkdir(exist_ok=True)
    (out / "tokenizer.rst").write_text("\n".join(map(str, tables)))
    print(f"Wrote {out}/tokenizer.rst")
    raced = [row for table in tables for row in table.rows if HUGGING_FACE in row.cells]
    panels = {
        title: rows
        for group, title in speed_peers.PANELS.items()
        if (rows := [row for row in raced if row.group == group])
    }
    if panels:
        (out / "tokenizer.svg").write_text(chart.svg(panels))
        print(f"Wrote {out}/tokenizer.svg")
