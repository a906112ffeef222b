# SPDX-License-Identifier: MIT
"""A chat as the parts of a prompt."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from transformers.utils import chat_template_utils

from .._native import Ids, PromptTooLongError
from .._options import Backend
from .._parts import Markup, Range, Text, token_limit
from . import _ranges, _template, _traced
from ._traced import Piece
from ._watch import require_engine

# Some templates build a control token from the role, as in '<|' + role + '|>'.
_ROLES = ("system", "developer", "user", "assistant", "tool")
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
# As in transformers, this marks the place at which a continued message ends.
_CONTINUE = "CONTINUE_FINAL_MESSAGE_TAG "
# These arguments of apply_chat_template() would be ignored, since they shape its result.
NOT_TAKEN = (
    "tokenize",
    "padding",
    "truncation",
    "max_length",
    "return_tensors",
    "return_dict",
    "return_assistant_tokens_mask",
    "tokenizer_kwargs",
)
_PARTS = (Markup, Range, Text)


def _prepare(step: str, value: Any) -> Any:
    """Run a step by which transformers prepares a template's input, if this release has it."""
    function = getattr(chat_template_utils, step, None)
    return function(value) if function else value


@lru_cache(maxsize=256)
def _takes_items(source: str, role: str) -> bool:
    """Whether the template reads a list of {"type": "text"} items in a message of this role."""
    chats = {"user": ["user"], "system": ["system", "user"], "assistant": ["user", "assistant"]}
    roles = chats.get(role, ["user", "assistant", role])
    template = chat_template_utils._compile_jinja_template(source)
    item = {"type": "text", "text": "(the item's text)"}
    messages = [{"role": name, "content": [item] if name == role else "Hello"} for name in roles]
    try:
        text = template.render(messages=messages, bos_token="", eos_token="")
    except Exception:  # A template may fail in any way.
        return False
    return item["text"] in text and "'type'" not in text and '"type"' not in text


class UnmarkedError(ValueError):
    def __str__(self) -> str:
        return (
            "the chat template does not mark the assistant's text with {% generation %} and "
            "{% endgeneration %}, so the loss mask would be all zeros; "
            "pass a template that does, as chat_arguments={'chat_template': ...}"
        )


class _Content:
    """A string that is made of parts.  It becomes a value each time the template is rendered."""

    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    """Copy nested data, passing each key and each leaf through `function`."""
    if isinstance(value, Mapping):
        return {function(key): _map(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


def _piece(part: Any, index: int | None) -> Piece:
    if isinstance(part, Range):
        part = _ranges.measure(part)
        return Piece(part if part.length else "", False, index)
    if not isinstance(part, str | Markup | Text):
        part = Text(part)
    text = part if isinstance(part, str) else part.text
    text = _checked(text) if isinstance(text, str) else text.decode(errors="surrogateescape")
    return Piece(text, isinstance(part, Markup), index)


def _checked(text: str) -> str:
    """Refuse lone surrogates, which from here on stand for bytes that are not UTF-8."""
    if not text.isascii():
        text.encode()
    return str.__str__(text)


def _leaf(value: Any) -> Any:
    if isinstance(value, _Content):
        return value
    if isinstance(value, _PARTS):
        if value.optional:
            raise ValueError("only a part of a message's content can be optional")
        return _Content([_piece(value, None)])
    value = _prepare("_plain_template_data", value)
    return _map(lambda item: _checked(item) if isinstance(item, str) else item, value)


def _is_data(item: Any) -> bool:
    """A tool's result may be a list of records, which are neither parts nor items."""
    return isinstance(item, Mapping) and "type" not in item


def _tool(tool: Any) -> Any:
    if inspect.isfunction(tool) or inspect.ismethod(tool):
        return chat_template_utils.get_json_schema(tool)
    if not isinstance(tool, dict):
        raise ValueError("a tool is a JSON schema, or a function with type hints and a docstring")
    return tool


def _end_at_tag(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    for at in reversed(range(len(pieces))):
        text = pieces[at].text
        if isinstance(text, str) and (start := text.rfind(_CONTINUE.strip())) >= 0:
            kept = _traced.build([*pieces[:at], pieces[at]._replace(text=text[:start])])
            after = [text[start:], *(piece.text for piece in pieces[at + 1 :])]
            if not "".join(map(str, after)).startswith(_CONTINUE):  # The template trims.
                kept = _traced.strip(kept, left=False, right=True)
            return _traced.pieces(kept)
    raise ValueError("continue_final_message is set, but the template leaves that message out")


class Chat:
    def __init__(
        self, tokenizer: Any, messages: Any, add_generation_prompt: bool, arguments: dict[str, Any]
    ) -> None:
        for name in NOT_TAKEN:
            if name in arguments:
                raise TypeError(f"encode_chat() always returns Ids, and does not take `{name}`")
        self._tokenizer = require_engine(tokenizer._tokenizer).tokenizer
        self._added = tokenizer._tokenizer.get_added_tokens_decoder
        tools = arguments.pop("tools", None)
        self._source = tokenizer.get_chat_template(arguments.pop("chat_template", None), tools)
        self._continued = arguments.pop("continue_final_message", False)
        if self._continued and add_generation_prompt:
            raise ValueError("continue_final_message and add_generation_prompt exclude each other")

        self._nr_parts = 0
        self._optional: list[int] = []
        self._has_ranges = self._must_read = False
        given = {
            "documents": None,
            **arguments,
            "messages": self._messages(messages),
            "tools": None if tools is None else [_tool(tool) for tool in tools],
            "add_generation_prompt": add_generation_prompt,
        }
        special = {
            name: _map(lambda token: Markup(str(token)), tokens)
            for name, tokens in tokenizer.special_tokens_map.items()
        }
        self._variables = _map(_leaf, special | given)

    def _messages(self, given: Any) -> Any:
        messages = list(_prepare("_normalize_chat_messages", given))
        if not messages:
            raise ValueError("a chat needs at least one message")
        for at, message in enumerate(messages):
            if not isinstance(message, Mapping):
                raise TypeError(f"a message is a dict, not {type(message).__name__}")
            message = messages[at] = dict(message)
            role = message.get("role")
            if role in _ROLES:
                message["role"] = Markup(_ROLES[_ROLES.index(role)])
            if message.get("content") is not None:
                message["content"] = self._content(message["content"], role)
        messages = _prepare("_alias_reasoning_fields", messages)
        if self._continued:
            self._tag(messages[-1])
        return messages

    def _content(self, content: Any, role: Any) -> Any:
        if isinstance(content, (str, bytes, *_PARTS)):
            content = [content]
        elif not isinstance(content, list | tuple) or (content and all(map(_is_data, content))):
            return content
        # Each {"type": "text"} item is a group, and so is each run of parts between them.
        groups: list[tuple[Mapping[str, Any] | None, list[Piece]]] = []
        for item in content:
            if isinstance(item, Mapping):
                if item.get("type") != "text" or "text" not in item:
                    raise ValueError(f"content must be text, not an item {item.get('type')!r}")
                text = item["text"]
                groups.append((item, self._parts(text if isinstance(text, list) else [text])))
            elif groups and groups[-1][0] is None:
                groups[-1][1].extend(self._parts([item]))
            else:
                groups.append((None, self._parts([item])))
        role = role if role in _ROLES else "user"
        if any(item for item, _ in groups) and _takes_items(self._source, role):
            return [{"type": "text", **(item or {}), "text": _Content(got)} for item, got in groups]
        return _Content([piece for _, got in groups for piece in got])

    def _parts(self, parts: Iterable[Any]) -> list[Piece]:
        pieces = []
        for part in parts:
            pieces.append(_piece(part, self._nr_parts))
            if isinstance(part, _PARTS) and part.optional:
                self._optional.append(self._nr_parts)
            self._nr_parts += 1
        return pieces

    def _tag(self, message: dict[str, Any]) -> None:
        field = self._continued if isinstance(self._continued, str) else "content"
        value = message.get(field)
        if isinstance(value, list):
            value = value[-1].get("text")
        if isinstance(value, _Content):
            value.pieces.append(Piece(_CONTINUE))
        elif isinstance(value, str):
            for name in _REASONING_FIELDS if field in _REASONING_FIELDS else (field,):
                if message.get(name) == value:
                    message[name] = value + _CONTINUE
        else:
            raise ValueError(f"the final message has no text in `{field}` to continue")

    def _has_control(self, text: str) -> bool:
        tokens = (token.content for token in self._added().values())
        return bool(text) and any(token in text for token in tokens if token.strip(" \t\r\n\u2581"))

    def _render(self, dropped: list[int]) -> tuple[Piece, ...]:
        gone = set(dropped)

        def value(leaf: Any) -> Any:
            if not isinstance(leaf, _Content):
                return leaf
            kept = [piece for piece in leaf.pieces if piece.part not in gone]
            if not self._must_read and any(isinstance(piece.text, Range) for piece in kept):
                self._has_ranges = True
                return _traced.build(kept)
            return _traced.read_all(kept)

        try:
            pieces = _template.render(self._source, _map(value, self._variables), self._has_control)
            return _end_at_tag(pieces) if self._continued else pieces
        except Exception:
            # Whatever went wrong, the real text gives the template's own result or error.
            if self._must_read or not self._has_ranges:
                raise
        self._must_read = True
        return self._render(dropped)

    def render_marked(self, all_trusted: bool) -> tuple[list[Piece], list[tuple[int, int]]]:
        """The chat's text, and the spans that the template marks as the assistant's."""
        if not _template.marks_generation(self._source):
            raise UnmarkedError
        variables = _map(
            lambda leaf: _traced.read_all(leaf.pieces) if isinstance(leaf, _Content) else leaf,
            self._variables,
        )
        has_control = (lambda _: False) if all_trusted else self._has_control
        spans: list[tuple[int, int]] = []
        pieces = _template.render(self._source, variables, has_control, spans)
        return [*_traced.merge(pieces)], spans

    def _encode(
        self, nr_dropped: int, max_tokens: int | None, backend: Backend | None, drop: bool = False
    ) -> Ids:
        """Encode the chat without its last optional parts.  With `drop`, more may be dropped."""
        dropped = self._optional[len(self._optional) - nr_dropped :]
        optional = set(self._optional if drop else ())
        parts: list[Markup | Range | Text] = []
        owners: list[int | None] = []
        first: dict[int | None, int] = {}
        for text, trusted, index in _traced.merge(self._render(dropped)):
            first.setdefault(index, len(parts))
            if isinstance(text, Range):
                parts.append(Range(text.path, text.offset, text.length, index in optional))
            elif text:
                parts.append((Markup if trusted else Text)(_ranges.raw(text), index in optional))
            owners += [index] * (len(parts) - len(owners))
        ids = self._tokenizer.encode_parts(parts, bos=False, max_tokens=max_tokens, backend=backend)

        found = (*ids.starts, len(ids))
        gone = {*dropped, *(owners[at] for at in ids.dropped)}
        starts: list[int | None] = [None] * self._nr_parts
        following: int | None = len(ids)
        for index in reversed(range(self._nr_parts)):
            if index not in gone:
                following = starts[index] = found[first[index]] if index in first else following
        result: Any = Ids(ids)
        result.__setstate__(tuple(starts))
        return result  # type: ignore[no-any-return]

    def encode(self, max_tokens: int | None, backend: Backend | None) -> Ids:
        token_limit(max_tokens)
        # Dropping a part can change what the template does with the rest, as when it trims.  So
        # encode_parts() only estimates how many must go, and the template has the last word.
        count = len(self._optional)
        try:
            ids = self._encode(0, max_tokens, backend, drop=True)
            if not ids.dropped:
                return ids
            count = max(sum(index >= ids.dropped[0] for index in self._optional), 1)
        except PromptTooLongError:
            if not self._optional:
                raise
        while True:
            try:
                ids = self._encode(count, max_tokens, backend)
                break
            except PromptTooLongError:
                if count == len(self._optional):
                    raise
                count += 1
        with suppress(PromptTooLongError):
            for fewer in range(count - 1, 0, -1):
                ids = self._encode(fewer, max_tokens, backend)
        return ids
