# SPDX-License-Identifier: MIT
"""The vocabularies and texts of one run of the tokenizer's benchmark."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bench import long_texts
from bench.contender import Job
from deps import cache, vocab

OWN = {"GPT-2": vocab.gpt2, "Llama 3": vocab.llama3}
# These are found as hf/NAME/tokenizer.json in the folder that the user gives.
OPTIONAL = {"Qwen 3": "qwen3", "o200k": "gptoss", "Llama 2": "llama2", "Gemma 3": "gemma3"}
MODELS = [*OWN, *OPTIONAL]
TEXTS = list(long_texts.SOURCES)

CALL_CHARS = 32 * 1024
NR_STRETCHES = 500


def find_models(names: list[str], folder: Path | None) -> dict[str, Path]:
    if folder and not (folder / "hf").is_dir():
        raise cache.Error(f"{folder} has no hf/NAME/tokenizer.json")
    models = {}
    for name in names:
        if name in OWN:
            models[name] = OWN[name]()
        elif folder and (path := folder / "hf" / OPTIONAL[name] / "tokenizer.json").exists():
            models[name] = path
        else:
            print(
                f"Skipping {name}: it needs VOCABS=FOLDER with hf/{OPTIONAL[name]}/tokenizer.json"
            )
    return models


@dataclass(frozen=True)
class Workloads:
    models: dict[str, Path]
    texts: list[str]
    rounds: int
    # Only one part in this many of each text is used.
    thin: int
    scratch: Path

    def among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.models or name in self.texts]

    def job(self, model: str, text: Path, chars: int = CALL_CHARS, size: int | None = None) -> Job:
        size = (size or text.stat().st_size) // self.thin
        return Job(str(self.models[model]), str(text), chars, size=size)

    def mixed(self, *names: str) -> Path:
        """Short stretches of the texts in turn, so that every part of the file has the same mix."""
        path = self.scratch / "+".join(names)
        if not path.exists():
            texts = [long_texts.get(name).read_bytes() for name in names]
            stretches = (
                text[len(text) * i // NR_STRETCHES : len(text) * (i + 1) // NR_STRETCHES]
                for i in range(NR_STRETCHES)
                for text in texts
            )
            path.write_bytes(b"".join(part.decode(errors="ignore").encode() for part in stretches))
        return path

    def varied(self, megabytes: int) -> Path:
        """The texts, then short and long words that hardly repeat, so that any cache overflows."""
        rng, letters = random.Random(0), b"abcdefghijklmnopqrstuvwxyz"
        alphabets = [((letters + b" " * spaces) * 10)[:256] for spaces in (1, 5)]
        path = self.scratch / "varied"
        with path.open("wb") as file:
            file.write(self.mixed(*TEXTS).read_bytes())
            for number in range(megabytes - file.tell() // 10**6):
                file.write(rng.randbytes(10**6).translate(alphabets[number % 2]))
        return path
