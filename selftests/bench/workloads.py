# SPDX-License-Identifier: MIT
"""The files that the contenders read: texts, with a NUL between them."""

import random
from dataclasses import dataclass
from pathlib import Path

from bench import corpora
from bench.common import FOLDER

PROMPT_SIZE = 2048
NR_PROMPTS = 2000
VARIED_MB = 100
# This text is encoded first, to show how much of a first call is set-up deferred from loading.
PRIMER = b"hello world"


@dataclass(frozen=True)
class Workloads:
    corpora: dict[str, Path]
    prompts: Path
    joined: Path
    varied: Path


def _prompts(text: bytes) -> list[bytes]:
    cuts = (text[at : at + PROMPT_SIZE] for at in range(0, len(text) - PROMPT_SIZE, PROMPT_SIZE))
    distinct = list(dict.fromkeys(cut.decode(errors="ignore").encode() for cut in cuts))
    return random.Random(0).sample(distinct, min(NR_PROMPTS, len(distinct)))


def _random_words(megabytes: int) -> list[bytes]:
    """Short and long words that hardly repeat, so that any cache fills and overflows."""
    rng, letters = random.Random(0), b"abcdefghijklmnopqrstuvwxyz"
    alphabets = [(letters + b" " * spaces) * 10 for spaces in (1, 5)]
    return [rng.randbytes(10**6).translate(alphabets[i % 2][:256]) for i in range(megabytes)]


def write(folder: Path, thin: int) -> Workloads:
    """Keep one line in THIN."""

    def save(name: str, texts: list[bytes]) -> Path:
        (folder / name).write_bytes(b"\0".join(texts))
        return folder / name

    whole = {name: corpora.get(name, FOLDER).read_bytes() for name in corpora.SOURCES}
    texts = {name: b"".join(text.splitlines(True)[::thin]) for name, text in whole.items()}
    return Workloads(
        corpora={name: save(name, [PRIMER, text]) for name, text in texts.items()},
        prompts=save("prompts", _prompts(texts["English"] + texts["Code"])),
        joined=save("joined", [b"".join(texts.values())]),
        varied=save("varied", [*texts.values(), *_random_words(VARIED_MB // thin)]),
    )
