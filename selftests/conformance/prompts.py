# SPDX-License-Identifier: MIT
"""Texts in parts, and the tokenizer's answers for them, through tokenize_filter.c."""

import os
import random
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path

from deps import cache

SPECIAL, NO_BOS, STRICT, PARTS, AT_CUTS, STREAMED, DECODED = 1, 2, 16, 32, 256, 512, 1024

# Bytes, and whether they are markup.
Part = tuple[bytes, bool]


@dataclass(frozen=True)
class Prompt:
    parts: list[Part]

    @property
    def text(self) -> bytes:
        return b"".join(data for data, _ in self.parts)

    @property
    def offsets(self) -> list[int]:
        return [0, *accumulate(len(data) for data, _ in self.parts)][:-1]

    def markup(self) -> Iterator[tuple[int, int]]:
        """The start and end of each stretch of markup."""
        at = 0
        for markup, group in groupby((p for p in self.parts if p[0]), key=lambda part: part[1]):
            start, at = at, at + sum(len(data) for data, _ in group)
            if markup:
                yield start, at

    def in_markup(self, start: int, end: int) -> bool:
        return any(low <= start and end <= high for low, high in self.markup())

    def all_as(self, markup: bool) -> "Prompt":
        return Prompt([(data, markup) for data, _ in self.parts])


@dataclass(frozen=True)
class Answer:
    ids: list[int]
    starts: list[int]


def divide(text: bytes, rng: random.Random) -> Prompt:
    """A part may be empty, and may begin at any byte."""
    count = rng.choice([1, 2, 5, len(text) // 20, len(text) // 4])
    edges = [0, *sorted(rng.choices(range(len(text) + 1), k=count)), len(text)]
    pairs = zip(edges, edges[1:], strict=False)
    return Prompt([(text[start:end], rng.random() < 0.6) for start, end in pairs])


def _request(prompt: Prompt, flags: int) -> bytes:
    request = struct.pack("II", flags, len(prompt.text)) + prompt.text
    if not flags & PARTS:
        return request
    table = map(struct.Struct("II").pack, prompt.offsets, (markup for _, markup in prompt.parts))
    return request + struct.pack("I", len(prompt.parts)) + b"".join(table)


def ask(vocab: Path, *jobs: tuple[list[Prompt], int]) -> list[list[Answer]]:
    """The answers for each list of prompts with its flags.  The vocabulary is loaded once."""
    build = Path(os.environ.get("BPE_BUILD") or cache.CHECKOUT / "build")
    requests = b"".join(_request(prompt, flags) for prompts, flags in jobs for prompt in prompts)
    argv = [build / "selftests/tokenizer/tokenize_filter", vocab]
    done = subprocess.run(argv, input=requests, capture_output=True, timeout=120, check=False)
    if done.returncode:
        raise cache.Error(done.stderr.decode(errors="replace") or f"status {done.returncode}")
    words = iter(memoryview(done.stdout.split(b"\n", 1)[1]).cast("I"))

    def answer(prompt: Prompt, flags: int) -> Answer:
        reply = [next(words) for _ in range(next(words))]
        nr_ids = len(reply) - (len(prompt.parts) if flags & PARTS else 0)
        return Answer(reply[:nr_ids], reply[nr_ids:])

    return [[answer(prompt, flags) for prompt in prompts] for prompts, flags in jobs]
