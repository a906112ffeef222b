# SPDX-License-Identifier: MIT
"""Time one adapter of transformers, in a process of its own.

It takes the adapter's name, a model's folder and a text.  For each task it prints, as JSON, the
least CPU time of several rounds and a checksum of the answers.  No round sees another's text.
"""

import gc
import importlib
import json
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROUNDS = 3
# In characters.
LONG = 400_000
MESSAGE, NR_MESSAGES = 2000, 100
PROMPT, NR_PROMPTS = 200, 300
ROW, NR_ROWS = 2000, 64

TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "<|start_header_id|>{{ message.role }}<|end_header_id|>\n\n{{ message.content }}<|eot_id|>"
    "{% endfor %}"
)


def load(name: str, folder: str) -> Any:
    if name == "fastokens":
        importlib.import_module(name).patch_transformers()
    tokenizer = importlib.import_module("transformers").AutoTokenizer.from_pretrained(folder)
    if name == "libbpe":
        return importlib.import_module(name).transformers.accelerate(tokenizer)
    if name == "gigatoken":
        return importlib.import_module(name).Tokenizer(tokenizer).as_hf()
    return tokenizer


def main(name: str, folder: str, path: str) -> None:
    tokenizer, text, at = load(name, folder), Path(path).read_text(), 0

    def take(size: int) -> str:
        nonlocal at
        at += size
        if at > len(text):
            sys.exit(f"{path} is too short")
        return text[at - size : at]

    def chat() -> list[dict[str, str]]:
        roles = ["user", "assistant"] * (NR_MESSAGES // 2)
        return [{"role": role, "content": take(MESSAGE)} for role in roles]

    # Each task has a function that makes its input, and the one that is timed.
    tasks: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
        "Long text": (lambda: take(LONG), lambda it: tokenizer(it)["input_ids"]),
        "Long chat": (
            chat,
            lambda it: tokenizer.apply_chat_template(it, chat_template=TEMPLATE)["input_ids"],
        ),
        "Short prompts": (
            lambda: [take(PROMPT) for _ in range(NR_PROMPTS)],
            lambda it: [tokenizer.encode(prompt) for prompt in it],
        ),
        "Batch": (
            lambda: [take(ROW) for _ in range(NR_ROWS)],
            lambda it: tokenizer(it)["input_ids"],
        ),
        "Decoding": (lambda: tokenizer.encode(take(LONG // 4)), tokenizer.decode),
    }
    # Keep the collector from walking all of transformers in the middle of a round.
    gc.freeze()
    results = {}
    for task, (make, timed) in tasks.items():
        inputs, times, checksum = [make() for _ in range(ROUNDS)], [], 0
        if task == "Long chat" and not hasattr(tokenizer, "apply_chat_template"):
            continue
        for given in inputs:
            start = time.process_time()
            answer = timed(given)
            times.append(time.process_time() - start)
            checksum = zlib.crc32(json.dumps(answer).encode(), checksum)
            del answer
        results[task] = min(times), checksum
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
