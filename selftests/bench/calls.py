# SPDX-License-Identifier: MIT
"""Each tokenizer's quickest Python calls.  Every decoding call gives a str."""

import codecs
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

US = "bpe"
HUGGING_FACE = "tokenizers"


@dataclass(frozen=True)
class Calls:
    # This gives the ids in the form that is quickest to make.
    encode: Callable[[str], Any]
    # This is not timed.  It turns that form into a buffer of 32-bit ids.
    buffer: Callable[[Any], Any]
    decode: Callable[[Any], str]
    # This is not timed either.  It turns that form into the one that is quickest to decode.
    decodable: Callable[[Any], Any]
    # This makes a function that takes one id, and gives the text that the id completes.
    stepper: Callable[[], Callable[[int], str | None]]
    encode_batch: Callable[[list[str]], list[Any]] | None = None


def _same(ids: Any) -> Any:
    return ids


def _ours(module: Any, vocab: str, threads: int) -> Calls:
    tok = module.Tokenizer(vocab)
    return Calls(
        encode=lambda text: tok.encode(text, bos=False, special=True, threads=threads),
        buffer=_same,
        decode=tok.decode,
        decodable=_same,
        stepper=lambda: tok.decoder().step,
        encode_batch=partial(tok.encode_batch, bos=False, special=True, threads=threads),
    )


def _fastokens(module: Any, vocab: str, _threads: int) -> Calls:
    """encode() is slower, even for one text, and decode() is slower for anything but a list."""
    tok = module.Tokenizer.from_file(vocab)
    return Calls(
        encode=lambda text: tok.encode_batch_flat([text])[0],
        buffer=_same,
        decode=tok.decode,
        decodable=lambda ids: memoryview(ids).cast("I").tolist(),
        stepper=lambda: partial(module._native.DecodeStream().step, tok),
    )


def _gigatoken(module: Any, vocab: str, _threads: int) -> Calls:
    """The back end saves a Python call.  It decodes only to bytes, and has no stream."""
    tok = module.Tokenizer(vocab).backend
    to_bytes = tok.decode

    def stepper() -> Callable[[int], str]:
        pending = b""

        def step(token: int) -> str:
            nonlocal pending
            pending += to_bytes([token])
            text, used = codecs.utf_8_decode(pending, "replace")
            pending = pending[used:]
            return text

        return step

    return Calls(
        encode=tok.encode,
        buffer=_same,
        decode=lambda ids: to_bytes(ids).decode("utf-8", "replace"),
        decodable=_same,
        stepper=stepper,
    )


def _hugging_face(module: Any, vocab: str, threads: int) -> Calls:
    """It is quick only once compiled, and decodes its own Encoding quicker than an array."""
    numpy = importlib.import_module("numpy")
    module.set_max_threads(threads)
    tok = module.Tokenizer.from_file(vocab).compile()
    return Calls(
        encode=lambda text: tok.encode(text, add_special_tokens=False),
        buffer=lambda encoding: numpy.from_dlpack(encoding.ids_dlpack).astype("uint32"),
        decode=lambda ids: tok.decode(ids, False),
        decodable=_same,
        stepper=lambda: tok.decode_stream().step,
    )


# Each tokenizer's module, and the function that loads a vocabulary with it.
LOADERS = {
    US: ("libbpe", _ours),
    "fastokens": ("fastokens", _fastokens),
    "gigatoken": ("gigatoken", _gigatoken),
    HUGGING_FACE: ("tokenizers", _hugging_face),
}
PEERS = [name for name in LOADERS if name != US]
