# SPDX-License-Identifier: MIT
"""Which comparisons a vocabulary gets."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import corpora
from deps import cache, gguf

from . import checks, find, parts, texts
from .product import Product
from .prompts import divide
from .reference import HuggingFace, Mode, Reference, Tiktoken

COLUMNS = ["load", "corpora", "points", "mixed", "decode", "parts", "strict", "vectors", "cases"]
# Short texts, and fragments in the long one.  The library starts threads from 2 MiB.
MIXED, QUICK_MIXED = (2000, 600_000), (200, 5000)
PROMPTS, QUICK_PROMPTS = (1500, 1500), (100, 200)


@dataclass(frozen=True)
class Result:
    column: str
    name: str
    # Empty if the check passed.
    failure: str = ""
    skipped: bool = False


def _added_tokens(reference: Reference | None, vocab: Path) -> dict[str, int]:
    if vocab.suffix == ".gguf":
        return {token.decode(): number for token, number in gguf.added_tokens(vocab).items()}
    return reference.added() if reference else {}


@dataclass(frozen=True)
class Plan:
    files: list[Path]
    cases: Path | None
    quick: bool
    only_parts: bool = False

    def _reference(self, vocab: Path) -> Reference | None:
        if vocab.suffix == ".gguf":
            return None if self.quick else find.origin(vocab, self.files)
        if vocab.suffix == ".tiktoken":
            return found if (found := Tiktoken(vocab)).definition else None
        return HuggingFace(vocab)

    def _compare(self, product: Product, reference: Reference, vocab: Path) -> Iterator[Result]:
        long = [] if self.quick else [texts.corpus(name) for name in corpora.SOURCES]
        for name, text in zip(corpora.SOURCES, long, strict=False):
            yield Result("corpora", name, checks.same_ids(product, reference, [text], Mode()))

        points = texts.code_points(257 if self.quick else 1)
        yield Result("points", "code points", checks.same_ids(product, reference, points, Mode()))

        mixed = texts.mixed(list(reference.added()), *(QUICK_MIXED if self.quick else MIXED))
        # A GGUF has its own settings for BOS, and for which of the added tokens are special.
        for mode in [Mode()] if vocab.suffix == ".gguf" else [Mode(), Mode(False, True)]:
            failure = checks.same_ids(product, reference, mixed, mode)
            yield Result("mixed", f"mixed text {mode}".strip(), failure)
        yield Result("decode", "decoding", checks.decodes(product, reference, mixed + long))

    def _parts(self, reference: Reference | None, vocab: Path) -> Iterator[Result]:
        added = _added_tokens(reference, vocab)
        controls = {token: number for token, number in added.items() if parts.is_control(token)}
        rng = random.Random(0xD5)
        mixed = texts.mixed(list(added), *(QUICK_PROMPTS if self.quick else PROMPTS))
        # Each token is tried at least once, for merging may reach any of them.
        mixed += [f"{token} {token}a{token}" for token in added if not self.quick]
        prompts = [divide(text.encode(), rng) for text in mixed]
        failure = parts.one_pass(vocab, prompts, controls) or parts.cuts_hold(vocab, prompts)
        yield Result("parts", "parts in one pass and at cuts", failure)
        if isinstance(reference, HuggingFace) and not self.quick:
            failure = parts.Oracle(reference.spec()).compare(vocab, prompts)
            yield Result("parts", "ids and starts of parts", failure)
        # A control token that is a single symbol cannot be taken apart.
        banned = {number for token, number in controls.items() if len(token) > 1}
        yield Result("strict", "strict mode", parts.strict(vocab, prompts, banned))

    def _cases(self, product: Product, vocab: Path) -> Iterator[Result]:
        name = vocab.parent.name if vocab.name == "tokenizer.json" else vocab.stem
        lines = list(map(json.loads, self.cases.read_bytes().splitlines() if self.cases else []))
        named = any(name in line["want"] for line in lines)
        for line in lines:
            if not named and checks.refuses_a_byte(vocab, bytes.fromhex(line.get("hex", ""))):
                yield Result("cases", f"{line['name']}: refused: no token", skipped=True)
            elif "hex" in line or name in line["want"]:
                yield Result("cases", line["name"], checks.case(product, line, name))

    def _checks(self, vocab: Path) -> Iterator[Result]:
        if self.only_parts:
            yield from self._parts(self._reference(vocab), vocab)
            return
        product = Product(vocab)
        inp = find.vectors(vocab, self.files)
        if reference := self._reference(vocab):
            yield from self._compare(product, reference, vocab)
        yield from self._parts(reference, vocab)
        if inp:
            yield Result("vectors", inp.name, checks.vectors(product, inp))
        if not reference and not inp:
            yield Result("mixed", "nothing to compare its ids with", skipped=True)
        yield from self._cases(product, vocab)
        product.close()

    def run(self, vocab: Path) -> list[Result]:
        results: list[Result] = []
        failure = ""
        try:
            results.extend(self._checks(vocab))
        except cache.Error as error:
            failure = str(error)
        return [Result("load", "loads and runs", failure), *results]
