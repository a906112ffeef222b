# SPDX-License-Identifier: MIT
"""The vocabulary of a backend at one moment, loaded into libbpe.

In this package a backend is a `tokenizers.Tokenizer`, as it is in transformers.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import tokenizers

from .._tokenizer import Tokenizer
from ._support import UnsupportedError


class Engine:
    """It never changes, so all backends with the same vocabulary share one."""

    def __init__(self, json: bytes) -> None:
        try:
            self.tokenizer = Tokenizer.from_bytes(json)
        except (OSError, ValueError) as error:
            raise UnsupportedError(getattr(error, "strerror", None) or str(error)) from error
        self._json = json
        self._idle: list[Any] = []

    @contextmanager
    def original(self) -> Iterator[Any]:
        """Lend a private backend with this vocabulary, whose settings the caller may change."""
        try:
            backend = self._idle.pop()
        except IndexError:
            backend = tokenizers.Tokenizer.from_buffer(self._json)
        try:
            yield backend
        finally:
            self._idle.append(backend)


# There is no lock, since a fork could leave it held.  At worst, two threads load one vocabulary.
_live: WeakValueDictionary[bytes, Engine] = WeakValueDictionary()


def load(backend: Any) -> Engine:
    json = backend.to_str().encode()
    # Truncation and padding come first in the text.  They belong to the latest call.
    json = b'{"version":"1.0",' + json[json.index(b'"added_tokens":') :]
    key = hashlib.sha256(json).digest()
    engine = _live.get(key)
    if engine is None:
        engine = _live[key] = Engine(json)
    # Reading JSON gives added tokens new ids, which differ if the model was replaced after them.
    for id, token in backend.get_added_tokens_decoder().items():
        if engine.tokenizer.id_to_token(id) not in (token.content, backend.id_to_token(id)):
            raise UnsupportedError(f"the added token {token.content!r} would not keep its id, {id}")
    return engine
