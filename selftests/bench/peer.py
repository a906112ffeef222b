# SPDX-License-Identifier: MIT
"""peer.py NAME VOCAB TEXT: print the seconds to load and to encode, then the ids.

Imports, reading the text and converting the result are not timed.
"""

import importlib
import json
import sys
from array import array
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

Encode = Callable[[Any], Any]

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def gigatoken(module: Any, vocab: Path) -> Callable[[], Encode]:
    return lambda: module.Tokenizer(vocab).encode


def tokenizers(module: Any, vocab: Path) -> Callable[[], Encode]:
    def load() -> Encode:
        tokenizer = module.Tokenizer.from_file(str(vocab))
        return lambda text: tokenizer.encode_batch_fast([text], add_special_tokens=False)[0]

    return load


def tiktoken(module: Any, vocab: Path) -> Callable[[], Encode]:
    """It cannot read a tokenizer.json, so it is handed the ranks ready made."""
    spec = json.loads(vocab.read_bytes())
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    byte_of = dict(enumerate((b for b in range(256) if b not in printable), 0x100))
    special = {token["content"]: token["id"] for token in spec["added_tokens"]}
    ranks = {
        token.translate(byte_of).encode("latin-1"): rank
        for token, rank in spec["model"]["vocab"].items()
        if token not in special
    }
    steps = spec["pre_tokenizer"].get("pretokenizers")
    pattern = steps[0]["pattern"]["Regex"] if steps else GPT2_PATTERN

    def load() -> Encode:
        enc = module.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)
        return lambda text: enc.encode_to_numpy(text, allowed_special="all")

    return load


def main() -> None:
    name, vocab, corpus = sys.argv[1:]
    prepare = {"gigatoken": gigatoken, "tiktoken": tiktoken, "tokenizers": tokenizers}[name]
    importlib.import_module("numpy")
    load = prepare(importlib.import_module(name), Path(vocab))
    data = Path(corpus).read_bytes()
    text = data if name == "gigatoken" else data.decode()

    start = perf_counter()
    encode = load()
    loaded = perf_counter()
    result = encode(text)
    done = perf_counter()

    print(loaded - start, done - loaded, flush=True)
    ids = result.ids if name == "tokenizers" else result.tolist()
    sys.stdout.buffer.write(array("I", ids).tobytes())


if __name__ == "__main__":
    main()
