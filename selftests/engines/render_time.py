# SPDX-License-Identifier: MIT
"""render_time MODEL: how long vLLM takes to render a chat of 200 KB, as its client sees it."""

import json
import statistics
import sys
import time
from pathlib import Path

from bench.common import print_table, verdict

from . import launch, samples

SIZE = 200_000
WARM_UPS = 5
ROUNDS = 100
TARGET = 3


def measure(model: Path, mode: str) -> tuple[list[float], list[int]]:
    """The milliseconds from connecting to the last byte of each answer, and the ids."""
    body = json.dumps({"messages": samples.chat(SIZE), "max_tokens": 16}).encode()
    times = []
    with launch.vllm(model, mode) as server:
        for _ in range(WARM_UPS + ROUNDS):
            start = time.perf_counter()
            status, answer = server.send("/v1/chat/completions/render", body)
            times.append((time.perf_counter() - start) * 1000)
            if status != 200:
                sys.exit(f"the mode {mode} answered {status}: {answer.decode()}")
    return times[WARM_UPS:], json.loads(answer)["token_ids"]


def main(model: Path) -> None:
    (stock, stock_ids), (ours, our_ids) = (measure(model, mode) for mode in ("hf", "bpe"))
    if our_ids != stock_ids:
        sys.exit("the two modes gave different ids")
    print(f"{model.name}: {SIZE} bytes of chat, the same {len(our_ids)} ids, {ROUNDS} requests")
    rows = [["", "hf, ms", "bpe, ms", "Ratio"]]
    for name, pick in ("Quickest", min), ("Median", statistics.median):
        ratio = pick(stock) / pick(ours)
        rows.append([name, f"{pick(stock):.1f}", f"{pick(ours):.1f}", f"{ratio:.1f}"])
    print_table(rows)
    print(f"The medians' ratio: {ratio:.1f}; at least {TARGET}: {verdict(ratio >= TARGET)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
