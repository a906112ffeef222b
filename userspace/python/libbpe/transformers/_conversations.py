# SPDX-License-Identifier: MIT
"""Conversations for training: the ids of each, and a mask of the ids that the assistant wrote."""

import json
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import jinja2

from .._native import Ids
from .._parts import Markup, Text
from .._source import BadRowError
from .._tables import plain
from .._tokenizer import Tokenizer
from . import _template
from ._chat import NOT_TAKEN, Chat, UnmarkedError
from ._traced import Piece
from ._watch import require_engine, state

Spans = list[tuple[int, int]]


def _decoded(value: Any) -> Any:
    """Tables keep nested data that has no fixed shape as JSON."""
    if isinstance(value, str):
        return json.loads(value) if value else None
    return plain(value)


def _records(value: Any, name: str) -> list[Any]:
    try:
        value = _decoded(value)
        if not isinstance(value, list | tuple):
            raise BadRowError(f"the {name} are {type(value).__name__}, and not a list")
        return [_without_arrays(_decoded(item)) for item in value]
    except json.JSONDecodeError:
        raise BadRowError(f"the {name} are text, and not a list of dicts") from None


def _without_arrays(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    return [*map(_without_arrays, value)] if isinstance(value, list) else value


def _overlapping(offsets: Spans, spans: Spans) -> bytearray:
    """The mask as transformers makes it: in one pass, although trimmed offsets may go back."""
    mask, rest = bytearray(len(offsets)), iter(spans)
    first = after = 0
    for at, (start, end) in enumerate(offsets):
        while start >= after:
            if (span := next(rest, None)) is None:
                return mask
            first, after = span
        if end > first:
            mask[at] = 1
    return mask


def _parts(pieces: list[Piece]) -> list[Markup | Text]:
    return [(Markup if piece.trusted else Text)(str(piece.text)) for piece in pieces]


class Conversations:
    def __init__(
        self, ours: Tokenizer, tokenizer: Any, arguments: Mapping[str, Any], special: bool
    ) -> None:
        self._original = tokenizer
        self._tokenizer = require_engine(tokenizer._tokenizer).tokenizer
        self._arguments = dict(arguments)
        self._generation_prompt = self._arguments.pop("add_generation_prompt", False)
        self._special = special
        self._trims = b'"trim_offsets":true' in (state(tokenizer._tokenizer.post_processor) or b"")

        for name in *NOT_TAKEN, "continue_final_message":
            if name in arguments:
                raise TypeError(f"chat_arguments does not take `{name}`")
        for id in range(self._tokenizer.vocab_size):
            if (token := self._tokenizer.id_to_token(id)) != ours.id_to_token(id):
                raise ValueError(
                    f"chat has another vocabulary: its id {id} is {token!r}, not "
                    f"{ours.id_to_token(id)!r}; load the folder that its save_pretrained() writes"
                )
        given = arguments.get("chat_template")
        if given is None and not tokenizer.chat_template:
            raise ValueError(
                "the model has no chat template; pass one as chat_arguments={'chat_template': ...}"
            )
        source = tokenizer.get_chat_template(given, arguments.get("tools"))
        if not _template.marks_generation(source):
            raise UnmarkedError

    def _render(self, messages: Any, tools: Any) -> tuple[list[Piece], Spans]:
        messages, arguments = _records(messages, "messages"), dict(self._arguments)
        for at, message in enumerate(messages, 1):
            # Many templates would silently leave out a message such as {"from": ..., "value": ...}.
            if isinstance(message, Mapping) and message.get("role") is None:
                raise BadRowError(f"message {at} has no role; its keys are {[*message]}")
        try:
            if _decoded(tools):
                arguments["tools"] = _records(tools, "tools")
            chat = Chat(self._original, messages, self._generation_prompt, arguments)
            return chat.render_marked(self._special)
        except UnmarkedError:
            raise
        except (jinja2.TemplateError, TypeError, ValueError, LookupError) as error:
            raise BadRowError(f"the conversation cannot be rendered: {error}") from error

    def _offsets(self, ids: Ids, text: str) -> Spans:
        if not self._trims:
            return ids.offsets or []
        # libbpe's offsets include the spaces that this model's post-processor trims from them.
        encoded = self._original(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        return list(encoded["offset_mapping"])

    def _holding(self, pieces: list[Piece], spans: Spans) -> bytearray:
        """As _overlapping(), with no offsets: a part starts at each span's first and last byte."""
        text = "".join(str(piece.text) for piece in pieces)
        data = text.encode()
        ends = [*accumulate(len(str(piece.text).encode()) for piece in pieces)]
        edges = [
            (len(text[:first].encode()), len(text[:after].encode()) - 1)
            for first, after in spans
            if first < after
        ]
        cuts = sorted({0, *ends, *(at for edge in edges for at in edge)})
        parts = [
            (Markup if pieces[bisect_right(ends, start)].trusted else Text)(data[start:end])
            for start, end in pairwise(cuts)
        ]
        ids = self._tokenizer.encode_parts(parts, bos=False, backend="host")
        holder = dict(zip(cuts, ids.starts, strict=False))
        mask = bytearray(len(ids))
        for first, last in edges:
            for at in range(holder[first] or 0, min((holder[last] or 0) + 1, len(ids))):
                mask[at] = 1
        return mask

    def encode(self, messages: Any, tools: Any) -> tuple[Ids, bytearray]:
        pieces, spans = self._render(messages, tools)
        text = "".join([str(piece.text) for piece in pieces])
        ids = self._tokenizer.encode(text, bos=False, special=True, offsets=True, backend="host")
        if not self._special:
            safe = self._tokenizer.encode_parts(_parts(pieces), bos=False, backend="host")
            # They differ only if the messages spell a control token.
            if safe != ids:
                return safe, self._holding(pieces, spans)
        return ids, _overlapping(self._offsets(ids, text), spans)
