# SPDX-License-Identifier: MIT
"""Runs bpe corpus in a folder, and makes its inputs."""

import json
import os
import random
import struct
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from deps import cache, vocab_files

BPE = Path(os.environ.get("BPE_BUILD", cache.CHECKOUT / "build")).absolute() / "bin/bpe"
SAMPLE = (cache.CHECKOUT / "selftests/data/sample.txt").read_text()

# A vocabulary that loads at once, for the tests that are not about ids.
TINY = vocab_files.byte_level_keys()
TINY_EOD = TINY["eos_token_id"]
TINY_BYTES = [*(bytes([byte]) for byte in range(256)), *map(str.encode, TINY["tokens"][256:])]


def texts(nr: int, seed: int = 1) -> list[str]:
    rng = random.Random(seed)
    starts = (rng.randrange(len(SAMPLE)) for _ in range(nr))
    return [SAMPLE[start : start + rng.randint(1, 2000)] for start in starts]


def jsonl(documents: Iterable[Any]) -> bytes:
    """Every other line has \\u escapes."""
    lines = (
        json.dumps({"id": i, "text": text}, ensure_ascii=bool(i % 2)) + "\n"
        for i, text in enumerate(documents)
    )
    return "".join(lines).encode()


def roberta_like(adds_eos: bool = True) -> bytes:
    """A byte's id is its value, <s> is 256, </s> 257, and <|endoftext|> is the ordinary 258."""
    tokens = [*vocab_files.SPELLING, "<s>", "</s>", "<|endoftext|>"]
    model = Tokenizer(models.BPE({token: id for id, token in enumerate(tokens)}, []))
    model.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    model.add_special_tokens(["<s>", "</s>"])
    if adds_eos:
        model.post_processor = processors.RobertaProcessing(("</s>", 257), ("<s>", 256))
    return model.to_str().encode()


@dataclass
class Corpus:
    """Unless its arguments say otherwise, a run writes out.bin with the tiny vocabulary."""

    folder: Path
    vocab: Path

    def write(self, name: str, data: bytes) -> str:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)
        return name

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def names(self, pattern: str = "out*") -> list[str]:
        return sorted(path.name for path in self.folder.glob(pattern))

    def outputs(self, prefix: str = "out") -> dict[str, bytes]:
        return {name.removeprefix(prefix): self.read(name) for name in self.names(f"{prefix}*")}

    def start(self, *args: str | Path, **options: Any) -> subprocess.Popen[bytes]:
        argv = [BPE, "corpus", "--vocab", self.vocab, "--format=raw", "-o", "out"]
        options = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | options
        return subprocess.Popen(list(map(str, [*argv, *args])), cwd=self.folder, **options)

    def run(
        self, *args: str | Path, data: bytes = b"", status: int = 0, **options: Any
    ) -> tuple[str, str]:
        process = self.start(*args, **options)
        out, err = process.communicate(data)
        assert process.returncode == status, err
        return out.decode(), err.decode(errors="replace")

    def summary(self, *args: str | Path, **options: Any) -> Any:
        return json.loads(self.run("--json", *args, **options)[0])

    def error(self, *args: str | Path, **options: Any) -> str:
        return self.run(*args, status=1, **options)[1]

    def documents(self, *args: str | Path, **options: Any) -> list[str]:
        """The documents that a run finds in its input, decoded from its ids."""
        self.run("--force", *args, **options)
        ids = np.fromfile(self.folder / "out.bin", "<u2")
        *parts, rest = np.split(ids, np.flatnonzero(ids == TINY_EOD) + 1)
        assert not rest.size
        spell = TINY_BYTES.__getitem__
        return [b"".join(map(spell, part[:-1].tolist())).decode() for part in parts]

    def sequences(self, *args: str | Path, **options: Any) -> list[list[list[int]]]:
        """The sequences of each document of a run that writes 16-bit ids for Megatron."""
        self.run("--force", "--format=megatron", *args, **options)
        index, ids = self.read("out.idx"), np.fromfile(self.folder / "out.bin", "<u2").tolist()
        nr, nr_starts = struct.unpack_from("<QQ", index, 18)
        fields = struct.unpack(f"<{nr}i{nr}q{nr_starts}q", index[34:])
        places = zip(fields[:nr], fields[nr : 2 * nr], strict=True)
        found = [ids[offset // 2 : offset // 2 + length] for length, offset in places]
        assert [token for sequence in found for token in sequence] == ids
        return [found[start:end] for start, end in pairwise(fields[2 * nr :])]
