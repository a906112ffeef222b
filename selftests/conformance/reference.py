# SPDX-License-Identifier: MIT
"""Hugging Face and tiktoken behind one interface, and their answers, kept in the cache."""

import base64
import hashlib
import json
import os
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

import tiktoken
import tokenizers
from tiktoken_ext import openai_public  # type: ignore[import-untyped]

from deps import cache

# Raise it when a change to this file changes an answer.
REVISION = 1


@dataclass(frozen=True)
class Mode:
    special: bool = True
    bos: bool = False

    def __str__(self) -> str:
        return " ".join(["--special"] * self.special + ["--no-bos"] * (not self.bos))


def pack(ids: Iterable[int]) -> bytes:
    return array("I", ids).tobytes()


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def remember(key: list[str], compute: Callable[[], Any]) -> Any:
    path = cache.root() / "conformance" / digest(word.encode() for word in [str(REVISION), *key])
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(compute()))
        partial.rename(path)
    return json.loads(path.read_text())


class Reference(ABC):
    """It loads its vocabulary only for an answer that the cache lacks."""

    def __init__(self, path: Path, package: str) -> None:
        self.path = path
        self.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        self.key = [package, version(package), self.sha256]

    @abstractmethod
    def encode(self, text: str, mode: Mode) -> bytes: ...

    @abstractmethod
    def decode(self, ids: bytes) -> bytes: ...

    @abstractmethod
    def _added(self) -> dict[str, int]: ...

    def added(self) -> dict[str, int]:
        return dict(remember([*self.key, "added ids"], self._added))

    def answer(self, texts: list[str], mode: Mode) -> str:
        """The digest of the texts' ids."""
        key = [*self.key, str(mode), digest(text.encode() for text in texts)]
        return str(remember(key, lambda: digest(self.encode(text, mode) for text in texts)))


class HuggingFace(Reference):
    def __init__(self, path: Path, nfc: bool = True) -> None:
        super().__init__(path, "tokenizers")
        self.nfc = nfc
        self.key += [] if nfc else ["without NFC"]

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = tokenizers.Tokenizer.from_str(self.path.read_text(encoding="utf-8-sig"))
        if not self.nfc:
            tokenizer.normalizer = tokenizers.normalizers.Sequence([])
        return tokenizer

    def encode(self, text: str, mode: Mode) -> bytes:
        self._tokenizer.encode_special_tokens = not mode.special
        return pack(self._tokenizer.encode_batch_fast([text], add_special_tokens=mode.bos)[0].ids)

    def spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = json.loads(self.path.read_text(encoding="utf-8-sig"))
        return spec if self.nfc else spec | {"normalizer": None}

    def decode(self, ids: bytes) -> bytes:
        text = self._tokenizer.decode(array("I", ids).tolist(), skip_special_tokens=False)
        return str(text).encode()

    def _added(self) -> dict[str, int]:
        added = self._tokenizer.get_added_tokens_decoder()
        return {added[number].content: number for number in sorted(added)}

    def _tokens(self) -> str:
        vocab = self._tokenizer.get_vocab()
        return digest(token.encode() for token in sorted(vocab, key=vocab.get))

    def tokens(self) -> str:
        """The digest of all tokens, by id."""
        return str(remember([*self.key, "tokens"], self._tokens))

    def _has_nfc(self) -> bool:
        return isinstance(self._tokenizer.normalizer, tokenizers.normalizers.NFC)

    def has_nfc(self) -> bool:
        return bool(remember([*self.key, "NFC"], self._has_nfc))


class Tiktoken(Reference):
    KNOWN = ("r50k_base", "p50k_base", "cl100k_base", "o200k_base")

    def __init__(self, path: Path) -> None:
        super().__init__(path, "tiktoken")

    @cached_property
    def definition(self) -> dict[str, Any] | None:
        """The pattern and special tokens that tiktoken has for a file with this hash."""
        with mock.patch.object(
            openai_public, "load_tiktoken_bpe", lambda _, expected_hash: expected_hash
        ):
            known = [getattr(openai_public, name)() for name in self.KNOWN]
        return next((each for each in known if each["mergeable_ranks"] == self.sha256), None)

    @cached_property
    def _encoding(self) -> tiktoken.Encoding:
        assert self.definition
        lines = map(bytes.split, self.path.read_bytes().splitlines())
        ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
        return tiktoken.Encoding(**{**self.definition, "mergeable_ranks": ranks})

    def encode(self, text: str, mode: Mode) -> bytes:
        if mode.special:
            return pack(self._encoding.encode(text, allowed_special="all"))
        return pack(self._encoding.encode_ordinary(text))

    def decode(self, ids: bytes) -> bytes:
        return self._encoding.decode_bytes(array("I", ids).tolist())

    def _added(self) -> dict[str, int]:
        tokens = sorted(self._encoding.special_tokens_set)
        return {token: self._encoding.encode_single_token(token) for token in tokens}
