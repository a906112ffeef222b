# SPDX-License-Identifier: MIT
"""JSON lines of any size, made by dividing the corpora into documents."""

import itertools
import json
import random
from dataclasses import dataclass
from pathlib import Path

from bench import corpora
from bench.common import FOLDER

MEAN_SIZE = 4096


@dataclass(frozen=True)
class Written:
    size: int
    documents: int


def _lines(texts: list[bytes]) -> list[bytes]:
    rng, lines = random.Random(0), []
    for text in texts:
        start = 0
        while start < len(text):
            end = start + 16 + int(rng.expovariate(1 / (MEAN_SIZE - 16)))
            record = {"text": text[start:end].decode(errors="ignore")}
            lines.append(json.dumps(record, ensure_ascii=False).encode() + b"\n")
            start = end
    rng.shuffle(lines)
    return lines


def write(path: Path, size: int, texts: list[bytes] | None = None) -> Written:
    """Repeat the documents of TEXTS, or else of the corpora, until there are SIZE bytes."""
    texts = texts or [corpora.get(name, FOLDER).read_bytes() for name in corpora.SOURCES]
    written = documents = 0
    with path.open("wb") as file:
        for line in itertools.cycle(_lines(texts)):
            if written >= size:
                break
            written += file.write(line)
            documents += 1
    return Written(written, documents)
