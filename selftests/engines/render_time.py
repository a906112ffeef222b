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


def measure(model: Path, mode: str) -> tuple[dict[str, float], list[int]]:
    """The seconds that a request takes, from connecting to the answer's last byte, and the ids."""
    body = json.dumps({"messages": samples.chat(SIZE), "max_tokens": 16}).encode()
    times = []
    with launch.vllm(model, mode) as server:
        for turn in range(-WARM_UPS, ROUNDS):
            if turn == 0:
                cpu_before = server.cpu_seconds()
            start = time.perf_counter()
            status, answer = server.send("/v1/chat/completions/render", body)
            times.append(time.perf_counter() - start)
            if status != 200:
                sys.exit(f"the mode {mode} answered {status}: {answer.decode()}")
        figures = {
            "Median": statistics.median(times[WARM_UPS:]),
            "Quickest": min(times[WARM_UPS:]),
            # A busy machine delays long requests more than short ones, but changes this little.
            "The server's CPU time": (server.cpu_seconds() - cpu_before) / ROUNDS,
        }
    return figures, json.loads(answer)["token_ids"]


def main(model: Path) -> None:
    (stock, stock_ids), (ours, our_ids) = (measure(model, mode) for mode in ("hf", "bpe"))
    if our_ids != stock_ids:
        sys.exit("the two modes gave different ids")
    print(f"{model.name}: {SIZE} bytes of chat, the same {len(our_ids)} ids, {ROUNDS} requests")
    rows = [["A request", "hf, ms", "bpe, ms", "Ratio"]]
    for name in stock:
        cells = stock[name] * 1000, ours[name] * 1000, stock[name] / ours[name]
        rows.append([name, *(f"{cell:.1f}" for cell in cells)])
    print_table(rows)
    ratio = stock["Median"] / ours["Median"]
    print(f"The medians' ratio: {ratio:.1f}; at least {TARGET}: {verdict(ratio >= TARGET)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
