# SPDX-License-Identifier: MIT
"""What a backend's decode() does, for the decoders that only join their tokens' bytes."""

import json
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from .._tokenizer import Tokenizer
from ._engine import Engine
from ._support import UnsupportedError
from ._watch import state, watch

# Fewer ids than this are decoded sooner than the backend can be checked for changes.
MIN_IDS = 32

_SENTENCEPIECE = [
    {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
]
_STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


class _Decoder:
    """libbpe decodes by the kind of model, and a backend by its decoder, which may be anything.

    So the two are compared once on every token.  Ids that differ are left to the original.
    """

    def __init__(self, tokenizer: Tokenizer, backend: Any, steps: list[Any]) -> None:
        self._tokenizer = tokenizer
        self._strip = steps[-1] == _STRIP
        byte_level = steps[0]["type"] == "ByteLevel"
        # ByteFallback gives U+FFFD for each byte of a bad run, even for its valid characters.
        self._errors = "replace" if byte_level else "strict"
        self._odd: set[int] = set()
        # With a letter in front, libbpe treats no token as the first of the text.
        self._letter = backend.token_to_id("a")
        self._space = backend.token_to_id("\u0120" if byte_level else "\u2581")
        self.usable = None not in (self._letter, self._space) and self._compare(backend)

    def _compare(self, backend: Any) -> bool:
        added = backend.get_added_tokens_decoder()
        self._odd = {id for id in added if not self._agrees(backend, [id], (False, True))}
        size = backend.get_vocab_size(with_added_tokens=False)
        return self._agrees(backend, [id for id in range(size) if id not in added], (True,))

    def _agrees(self, backend: Any, ids: list[int], skips: tuple[bool, ...]) -> bool:
        # The space shows whether a token changes how the next one is decoded.
        apart = [self._letter, 0, self._space] * len(ids)
        apart[1::3] = ids
        try:
            return all(
                self._bytes(apart, skip).decode(errors="replace") == backend.decode(apart, skip)
                for skip in skips
            )
        except (OSError, ValueError):
            return False

    def _bytes(self, ids: list[int], skip_special: bool) -> bytes:
        return self._tokenizer.decode_bytes([self._letter, *ids], skip_special=skip_special)[1:]

    def decode(self, ids: list[int], skip_special: bool) -> str | None:
        if not self.usable or (self._odd and not self._odd.isdisjoint(ids)):
            return None
        text = self._bytes(ids, skip_special).decode(errors=self._errors)
        return text.removeprefix(" ") if self._strip else text


_decoders: WeakKeyDictionary[Engine, dict[bytes | None, _Decoder | None]] = WeakKeyDictionary()


def _make(engine: Engine, backend: Any, description: bytes | None) -> _Decoder | None:
    if description is None:
        return None
    decoder = json.loads(description)
    steps = decoder.get("decoders", [decoder])
    byte_level = [step["type"] for step in steps] == ["ByteLevel"]
    if byte_level or steps in (_SENTENCEPIECE, [*_SENTENCEPIECE, _STRIP]):
        return _Decoder(engine.tokenizer, backend, steps)
    return None


def _decoder(backend: Any) -> _Decoder | None:
    try:
        engine, description = watch(backend).engine(), state(backend.decoder)
    except UnsupportedError as error:
        watch(backend).warn(error)
        return None
    known = _decoders.setdefault(engine, {})
    if description not in known:
        known[description] = _make(engine, backend, description)
    return known[description]


def are_integers(ids: Any) -> bool:
    """Whether this is a list of Python's own integers.  Any other item changes the sum's type."""
    try:
        return type(ids) is list and type(ids[0]) is int and type(sum(ids)) is int
    except Exception:  # The items may be anything, with any error of their own.
        return False


class Call:
    """Stands in for the backend during one call of _decode()."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        text = None
        if isinstance(skip_special_tokens, bool) and (decoder := _decoder(self._backend)):
            # The original has its own answer or error for ids that have no token.
            with suppress(OSError, TypeError, ValueError):
                text = decoder.decode(ids, skip_special_tokens)
        if text is None:
            return self._backend.decode(ids, skip_special_tokens=skip_special_tokens)
        return text
