# SPDX-License-Identifier: MIT
"""The checks of parts and of strict mode.  Each returns what is wrong, or nothing."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import tokenizers

from .prompts import AT_CUTS, NO_BOS, PARTS, SPECIAL, STRICT, Answer, Prompt, ask

PRIVATE_USE = 0xF0000
# A character, and those after it that NFC may move or compose with it.
CLUSTER = re.compile(
    "(?s).[\u0300-\u036f\u093c\u094d\u0b3e\u0e38-\u0e4b\u0f71-\u0f74\u1161-\u11c2\u1df6\u3099]*"
)


def is_control(content: str) -> bool:
    return bool(content.replace("▁", " ").strip())


def _shortest(what: str, wrong: Iterable[tuple[Prompt, object, object]]) -> str:
    found = min(wrong, key=lambda each: len(each[0].text), default=None)
    return f"{what}: {found[0].parts}\n  got  {found[1]}\n  want {found[2]}"[:4000] if found else ""


def _same(what: str, prompts: list[Prompt], got: list[Any], want: list[Any]) -> str:
    return _shortest(
        what, (row for row in zip(prompts, got, want, strict=True) if row[1] != row[2])
    )


def _ids(answers: list[Answer]) -> list[list[int]]:
    return [answer.ids for answer in answers]


def _forges(prompt: Prompt, controls: Iterable[str]) -> bool:
    """Whether a control token's text is there, and not wholly in markup."""
    text = prompt.text
    present = (token for token in map(str.encode, controls) if token in text)
    return any(
        not prompt.in_markup(found.start(), found.start() + len(token))
        for token in present
        for found in re.finditer(b"(?=%b)" % re.escape(token), text)
    )


def cuts_hold(vocab: Path, prompts: list[Prompt]) -> str:
    """Parts give the same ids and starts when the text is divided at every cut."""
    whole, cut = ask(vocab, (prompts, PARTS), (prompts, PARTS | AT_CUTS))
    return _same("parts at cuts", prompts, cut, whole)


def one_pass(vocab: Path, prompts: list[Prompt], controls: Iterable[str]) -> str:
    """Unless they forge a control token, parts give the ids of the joined text."""
    honest = [prompt.all_as(True) if _forges(prompt, controls) else prompt for prompt in prompts]
    got, want = ask(vocab, (honest, PARTS), (honest, SPECIAL))
    return _same("parts and the joined text", honest, _ids(got), _ids(want))


def strict(vocab: Path, prompts: list[Prompt], banned: set[int]) -> str:
    """Strict mode gives none of BANNED, and the ids of untrusted parts, whole or at every cut."""
    plain = [prompt.all_as(False) for prompt in prompts]
    jobs = [(plain, flags | NO_BOS) for flags in (STRICT, STRICT | AT_CUTS, PARTS)]
    whole, cut, parts = map(_ids, ask(vocab, *jobs))
    allowed = [[number for number in ids if number not in banned] for ids in whole]
    return (
        _same("strict mode gives a control token", plain, whole, allowed)
        or _same("strict mode at cuts", plain, cut, whole)
        or _same("strict mode and untrusted parts", plain, whole, parts)
    )


@dataclass(frozen=True)
class Token:
    id: int
    start: int
    end: int
    # It is a control token that merging made outside markup, and must be taken apart.
    forged: bool = False


class Oracle:
    """
    Hugging Face, with each control token renamed to a text that no prompt holds.  Only markup
    is respelled to use those names.  Control tokens must not overlap, nor change in normalizing.
    """

    def __init__(self, spec: dict[str, Any]) -> None:
        added = spec["added_tokens"]
        self.controls = {a["content"]: a["id"] for a in added if is_control(a["content"])}
        # The first and last character stay, since they decide single_word and NFC.
        self._alias = {
            c: f"{c[0]}{chr(PRIVATE_USE + i)}{c[-1]}" for i, c in enumerate(self.controls)
        }
        renamed = [a | {"content": self._alias.get(a["content"], a["content"])} for a in added]
        # A post-processor may trim the offsets.
        spec = spec | {"added_tokens": renamed, "post_processor": None}
        self._tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(spec))
        self._added = {self._tokenizer.token_to_id(a["content"]): a["id"] for a in renamed}
        self._control_ids = set(self.controls.values())
        self._unk = spec["model"].get("unk_token")
        self._nfc = '"NF' in json.dumps(spec.get("normalizer"))

    def _matches(self, prompt: Prompt) -> list[tuple[int, int]]:
        text = prompt.text
        present = [token for token in map(str.encode, self.controls) if token in text]
        pattern = re.compile(b"|".join(map(re.escape, sorted(present, reverse=True))) or b"(?!)")
        return [found.span() for run in prompt.markup() for found in pattern.finditer(text, *run)]

    def _encode(self, prompt: Prompt, matches: list[tuple[int, int]]) -> list[Token]:
        text, chars, spans, at = prompt.text, "", [], 0
        for start, end in [*matches, (len(text), len(text))]:
            plain, alias = text[at:start].decode(), self._alias.get(text[start:end].decode(), "")
            edges = list(accumulate((len(char.encode()) for char in plain), initial=at))
            spans += [*zip(edges, edges[1:], strict=False), *[(start, end)] * len(alias)]
            chars, at = chars + plain + alias, end
        encoding = self._tokenizer.encode(chars)
        tokens, matched = [], []
        for number, (first, last) in zip(encoding.ids, encoding.offsets, strict=True):
            start, end = spans[first][0], spans[max(first, last - 1)][1]
            word = self._tokenizer.id_to_token(number)
            merged = number not in self._added and number in self._control_ids and len(word) > 1
            merged = merged and (word != self._unk or chars[first:last] == word)
            forged = merged and not prompt.in_markup(start, end)
            tokens.append(Token(self._added.get(number, number), start, end, forged))
            if number in self._added and self._added[number] in self._control_ids:
                matched.append(tokens[-1])
        # The flags of a token may keep it from matching.  It is then spelled as it was.
        kept = [
            (start, end)
            for start, end in matches
            if any(token.start <= start and end <= token.end for token in matched)
        ]
        return tokens if kept == matches else self._encode(prompt, kept)

    def _expected(self, prompt: Prompt, got: list[int]) -> list[Token]:
        """For a forged token, any ids of GOT will do that spell it and are no control tokens."""
        tokens: list[Token] = []
        for token in self._encode(prompt, self._matches(prompt)):
            word, rest = self._tokenizer.id_to_token(token.id), got[len(tokens) :]
            spelled = accumulate(self._tokenizer.id_to_token(i) or "?" for i in rest[: len(word)])
            count = next((n for n, text in enumerate(spelled, 1) if text == word), 0)
            words = {i for i in rest[:count] if len(self._tokenizer.id_to_token(i)) > 1}
            if not token.forged:
                tokens.append(token)
            elif count and not words & self._control_ids:
                tokens += [Token(i, token.start, token.end, True) for i in rest[:count]]
            else:
                tokens.append(Token(-1, token.start, token.end))
        return tokens

    def _start_range(self, text: bytes, tokens: list[Token], offset: int) -> range:
        """Offsets are by character, and do not say what became of one that NFC changed."""
        low, high = offset, offset
        units = CLUSTER.findall(text.decode()) if self._nfc else list(text.decode())
        for unit, end in zip(units, accumulate(len(u.encode()) for u in units), strict=True):
            start = end - len(unit.encode())
            changed = self._nfc and not unicodedata.is_normalized("NFC", unit)
            if start < offset < end and (changed or text[offset] & 0xC0 == 0x80):
                low, high = start if changed else offset, end if changed else offset + 1
        first = next((i for i, token in enumerate(tokens) if token.end > low), len(tokens))
        if first < len(tokens) and tokens[first].forged and tokens[first].start < offset:
            high = max(high, offset + 1)
        return range(first, max(first + 1, sum(token.start < high for token in tokens)))

    def compare(
        self, vocab: Path, prompts: list[Prompt], has_offsets: Callable[[str], bool] = bool
    ) -> str:
        """HAS_OFFSETS says for which texts the reference's offsets are right."""
        wrong_ids, wrong_starts = [], []
        for prompt, got in zip(prompts, *ask(vocab, (prompts, PARTS | NO_BOS)), strict=True):
            text, tokens = prompt.text, self._expected(prompt, got.ids)
            if got.ids != [token.id for token in tokens]:
                wrong_ids.append((prompt, got.ids, [token.id for token in tokens]))
            elif has_offsets(text.decode()):
                want = [self._start_range(text, tokens, offset) for offset in prompt.offsets]
                if not all(map(range.__contains__, want, got.starts)):
                    wrong_starts.append((prompt, got, want))
        return _shortest("ids", wrong_ids) or _shortest("starts", wrong_starts)
