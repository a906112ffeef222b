# SPDX-License-Identifier: MIT
"""Tokenize shards of Parquet or JSON lines with Ray Data: a task and a .npy file for each shard.

Tasks are given paths and not text, so a shard that lies on a device is tokenized there and never
enters Ray's object store.  After an interruption, the same command resumes where it stopped.
"""

import argparse
import errno
import os
from pathlib import Path
from typing import Any

import libbpe
import numpy as np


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
    except OSError as error:
        if error.errno != errno.ENODATA:
            raise
        return {"output": output, "tokens": 0, "why": "not written: the shard has no documents"}
    return {"output": output, "tokens": len(np.load(output, mmap_mode="r")), "why": why}


def run(rows: list[dict[str, str]], address: str | None, **arguments: object) -> list[Any]:
    if not address:
        # Ray reads these on import.  Despite its name, the first keeps Linux on loopback too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    with ray.init(address) if address else ray.init("local", include_dashboard=False):
        shards = ray.data.from_items(rows, override_num_blocks=len(rows))
        return list(shards.map(tokenize, fn_kwargs=arguments).iter_rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocab", required=True, help="a path that every node can read")
    parser.add_argument("--field", default="text", help="the column or JSON member with the text")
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

    for row in run(rows, args.address, tokenizer=tokenizer, field=args.field):
        print(f"{row['output']}: {row['tokens']} tokens ({row['why']})")


if __name__ == "__main__":
    main()
