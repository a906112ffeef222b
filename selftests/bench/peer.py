# SPDX-License-Identifier: MIT
"""peer.py NAME VOCAB TEXTS: time a Python package's quickest call.  race.py describes the output.

Imports, reading the text, making its UTF-8 and converting the result are not timed.
"""

import ctypes
import importlib
import json
import os
import sys
import zlib
from array import array
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

Encode = Callable[[Any], Any]

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def libbpe(module: Any, vocab: Path) -> Callable[[], Encode]:
    def load() -> Encode:
        tokenizer = module.Tokenizer(vocab)
        return lambda text: tokenizer.encode(text, bos=False, special=True)

    return load


def gigatoken(module: Any, vocab: Path) -> Callable[[], Encode]:
    return lambda: module.Tokenizer(vocab).encode


def tokie(module: Any, vocab: Path) -> Callable[[], Encode]:
    """encode_bytes() is slower, as it builds a list."""

    def load() -> Encode:
        tokenizer = module.Tokenizer.from_json(str(vocab))
        return lambda text: tokenizer.encode(text, False)

    return load


def fastokens(module: Any, vocab: Path) -> Callable[[], Encode]:
    """encode() is slower, even for one text."""

    def load() -> Encode:
        tokenizer = module.Tokenizer.from_file(str(vocab))
        return lambda text: tokenizer.encode_batch_flat([text])[0]

    return load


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


PACKAGES = {f.__name__: f for f in (libbpe, gigatoken, tokie, fastokens, tokenizers, tiktoken)}
TAKE_BYTES = ["libbpe", "gigatoken"]


def as_str(data: bytes) -> str:
    """A str keeps its UTF-8 once that has been asked for."""
    text = data.decode()
    ctypes.pythonapi.PyUnicode_AsUTF8(ctypes.py_object(text))
    return text


def main() -> None:
    name, vocab, path = sys.argv[1:]
    if name in ("gigatoken", "tiktoken"):
        importlib.import_module("numpy")  # or their first call would import it
    load = PACKAGES[name](importlib.import_module(name), Path(vocab))
    parts = Path(path).read_bytes().split(b"\0")
    texts = parts if name in TAKE_BYTES else [as_str(part) for part in parts]

    start = perf_counter()
    encode = load()
    loaded, cpu = perf_counter(), process_time()
    calls, crc = [], 0
    for text in texts:
        before = perf_counter()
        result = encode(text)
        calls.append(perf_counter() - before)
        crc = zlib.crc32(array("I", result.ids) if hasattr(result, "ids") else result, crc)
        del result
    cpus = (process_time() - cpu) / (perf_counter() - loaded)

    print(json.dumps({"load": loaded - start, "calls": calls, "ids": crc, "cpus": cpus}))
    sys.stdout.flush()
    os._exit(0)  # freeing a vocabulary takes some peers as long as the whole run


if __name__ == "__main__":
    main()
