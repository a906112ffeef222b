# SPDX-License-Identifier: MIT
"""Tokenize shards of JSON lines with Ray Data: a task and a .npy file for each shard.

Tasks are given paths and not text, so a shard that lies on a device is tokenized there and never
enters Ray's object store.  After an interruption, the same command goes on where it stopped.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import libbpe
import numpy as np
import ray


def tokenize(row: dict[str, Any], tokenizer: libbpe.Tokenizer, field: str) -> dict[str, Any]:
    """Ray runs a task again if its worker dies, so this must be safe to repeat."""
    output = f"{row['prefix']}.npy"
    try:
        # Ray gives a task one CPU.
        status = tokenizer.corpus(
            row["shard"], row["prefix"], format="npy", field=field, resume=True, threads=1
        )
        why = status.why
    except FileExistsError:
        why = "it was there already"
    return {"output": output, "tokens": len(np.load(output, mmap_mode="r")), "why": why}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocab", required=True, help="a path that every node can read")
    parser.add_argument("--field", default="text", help="the JSON member that holds the text")
    parser.add_argument("--backend", default="auto", choices=["auto", "device", "host"])
    parser.add_argument("--address", help="a Ray cluster; by default one starts on loopback")
    parser.add_argument("-o", "--output", required=True, type=Path, help="a folder")
    parser.add_argument("shards", nargs="+", type=Path, metavar="SHARD")
    args = parser.parse_args()

    tokenizer = libbpe.Tokenizer(args.vocab, backend=args.backend)
    output = args.output.absolute()
    rows = [
        {"shard": str(shard.absolute()), "prefix": str(output / shard.stem)}
        for shard in args.shards
    ]
    if len({row["prefix"] for row in rows}) < len(rows):
        parser.error("two shards have the same name, and would have the same output")
    output.mkdir(parents=True, exist_ok=True)

    if args.address:
        ray.init(args.address)
    else:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1")
    shards = ray.data.from_items(rows, override_num_blocks=len(rows))
    done = shards.map(tokenize, fn_kwargs={"tokenizer": tokenizer, "field": args.field})
    for row in done.iter_rows():
        print(f"{row['output']}: {row['tokens']} tokens ({row['why']})")
    ray.shutdown()


if __name__ == "__main__":
    main()
