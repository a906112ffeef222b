# SPDX-License-Identifier: MIT
"""prompt_python.py TEXT: as prompt_native.c, through the Python package."""

import importlib
import os
import random
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

NR_PROMPTS, ROUNDS = 64, 15
NR_PASSAGES, PASSAGE_LEN = 32, 2048

# passages.h has the same.
OPENING = (
    "<|start_header_id|>system<|end_header_id|>\n\nAnswer from these passages."
    "<|eot_id|><|start_header_id|>user<|end_header_id|>\n\n"
)
BETWEEN = "\n\n"
QUESTION = "Which of these functions can fail, and what does it return then?"
CLOSING = "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"

libbpe = importlib.import_module("libbpe")


def prompt(passages: list[Any], markup: Callable[[bytes], Any]) -> list[Any]:
    middle = [part for passage in passages for part in (passage, markup(BETWEEN.encode()))]
    return [markup(OPENING.encode()), *middle, QUESTION.encode(), markup(CLOSING.encode())]


def read_and_encode(tokenizer: Any, path: str, offsets: list[int]) -> Any:
    fd = os.open(path, os.O_RDONLY)
    texts = [os.pread(fd, PASSAGE_LEN, at) for at in offsets]
    os.close(fd)
    return tokenizer.encode(b"".join(prompt(texts, bytes)), special=True)


def main() -> None:
    path, rng = sys.argv[1], random.Random(1)
    text = Path(path).read_bytes()
    tokenizer = libbpe.Tokenizer(os.environ["BPE_VOCAB"], backend="host")
    calls = []
    for _ in range(NR_PROMPTS):
        offsets = [rng.randrange(len(text) - PASSAGE_LEN) for _ in range(NR_PASSAGES)]
        texts = [text[at : at + PASSAGE_LEN] for at in offsets]
        ranges = [libbpe.Range(path, at, PASSAGE_LEN) for at in offsets]
        ways = [
            partial(tokenizer.encode, b"".join(prompt(texts, bytes)), special=True),
            partial(tokenizer.encode_parts, prompt(texts, libbpe.Markup)),
            partial(read_and_encode, tokenizer, path, offsets),
            partial(tokenizer.encode_parts, prompt(ranges, libbpe.Markup)),
        ]
        if len({bytes(way()) for way in ways}) != 1:
            sys.exit("a prompt's ids differ from those of its joined text")
        calls.append(ways)

    for way in list(zip(*calls, strict=True)) * ROUNDS:
        start = process_time()
        for call in way:
            call()
        print((process_time() - start) / NR_PROMPTS)


if __name__ == "__main__":
    main()
