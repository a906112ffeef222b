# SPDX-License-Identifier: MIT
"""Print the figures of Documentation/performance.rst."""

import argparse
import sys
from collections.abc import Callable

from bench import (
    adapter,
    auto,
    corpus,
    corpus_scale,
    fairness,
    offload_guest,
    offload_target,
    parquet,
    prompt,
    prompt_host,
    queue_depth,
    sidecar,
    speed,
)
from bench.common import FOLDER
from deps import cache

SECTIONS: dict[str, list[Callable[[argparse.Namespace], None]]] = {
    "tokenizer": [speed.run],
    "prompt": [prompt.run, prompt.run_in_flight, prompt_host.run],
    "transformers": [adapter.run],
    "corpus": [corpus.run, corpus_scale.run],
    "parquet": [parquet.run],
    "offload": [offload_target.run, offload_guest.run],
    "auto": [auto.run],
    "queue": [queue_depth.run],
    "fairness": [fairness.run],
    "sidecar": [sidecar.run],
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=SECTIONS, help="a section; repeatable")
    parser.add_argument("--rounds", type=int, default=3, help="take the best of N runs")
    speed.add_arguments(parser)
    parser.add_argument("--guest-mb", type=int, default=128, help="corpus: text in each guest")
    parser.add_argument("--native-mb", type=int, default=5000, help="corpus: text in the long run")
    parser.add_argument("--parquet-mb", type=int, default=100, help="parquet: the shorter text")
    args = parser.parse_args()
    if min(args.rounds, args.thin, args.guest_mb, args.native_mb, args.parquet_mb) < 1:
        parser.error("rounds and sizes must be at least 1")

    FOLDER.mkdir(parents=True, exist_ok=True)
    try:
        for section in args.only or SECTIONS:
            for table in SECTIONS[section]:
                table(args)
                print()
    except cache.Error as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
