# SPDX-License-Identifier: MIT
"""What a backend's encode_batch() does: ids from libbpe, then special tokens, cuts and padding."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import tokenizers

from .._native import Ids
from ._engine import Engine
from ._support import UnsupportedError
from ._watch import state, watch

# No vocabulary has these ids, so they can stand for the two texts of a pair.
_PROBES = {"a": 2**32 - 2, "b": 2**32 - 1}
_PARALLELISM_OFF = ("", "0", "f", "false", "n", "no", "off")


class _Slot(NamedTuple):
    """A place in a post-processor's output, for the text with index `text` or else for one id."""

    text: int | None
    id: int
    type_id: int
    special: int


class _Layout(NamedTuple):
    slots: tuple[_Slot, ...]
    n_sequences: int
    # How many ids truncation keeps free for special tokens.
    reserved: int
    # The ids before and after the text, if exactly one slot holds a text.
    around: tuple[list[int], list[int]] | None


def _post_processor(json: bytes | None) -> Any:
    if json is None:
        return None
    blank = tokenizers.processors.ByteLevel()
    blank.__setstate__(json)
    return blank


@lru_cache(maxsize=256)
def _layout(post_processor: bytes | None, pair: bool, add_special_tokens: bool) -> _Layout:
    """Learn what a post-processor does by running it on texts of one token."""
    probe = tokenizers.Tokenizer(tokenizers.models.WordLevel(_PROBES))
    if post_processor is not None:
        probe.post_processor = _post_processor(post_processor)
    got = probe.encode("a", "b" if pair else None, add_special_tokens=add_special_tokens)
    texts = {id: index for index, id in enumerate(_PROBES.values())}
    columns = zip(got.ids, got.type_ids, got.special_tokens_mask, strict=True)
    slots = tuple(_Slot(texts.get(column[0]), *column) for column in columns)
    reserved = probe.num_special_tokens_to_add(pair) if add_special_tokens else 0
    places = [at for at, slot in enumerate(slots) if slot.text is not None]
    around = None
    if len(places) == 1 and not pair:
        around = got.ids[: places[0]], got.ids[places[0] + 1 :]
    return _Layout(slots, got.n_sequences, reserved, around)


class Row:
    """The fields of a `tokenizers.Encoding` that need no offsets."""

    __slots__ = ("_layout", "_left", "_pad_type_id", "_right", "_texts", "ids", "n_sequences")

    def __init__(self, layout: _Layout, texts: Sequence[Ids]) -> None:
        self._layout = layout
        self._texts = texts
        self._left = self._right = self._pad_type_id = 0
        self.n_sequences = layout.n_sequences
        if layout.around:
            self.ids = ids = texts[0].tolist()
            ids[:0], after = layout.around
            ids += after
            return
        ids = []
        for slot in layout.slots:
            if slot.text is None:
                ids.append(slot.id)
            elif len(ids) > len(texts[slot.text]):
                ids += texts[slot.text].tolist()
            else:  # Moving a long list is quicker than copying it.
                ids, before = texts[slot.text].tolist(), ids
                ids[:0] = before
        self.ids = ids

    def pad(self, length: int, padding: dict[str, Any]) -> None:
        missing = max(length - len(self.ids), 0)
        self._pad_type_id = int(padding["pad_type_id"])
        if padding["direction"] == "left":
            self._left = missing
            self.ids[:0] = [int(padding["pad_id"])] * missing
        else:
            self._right = missing
            self.ids += [int(padding["pad_id"])] * missing

    def _column(self, field: str, pad: int) -> list[int]:
        values = [pad] * self._left
        for slot in self._layout.slots:
            count = 1 if slot.text is None else len(self._texts[slot.text])
            values += [getattr(slot, field)] * count
        values += [pad] * self._right
        return values

    @property
    def type_ids(self) -> list[int]:
        return self._column("type_id", self._pad_type_id)

    @property
    def special_tokens_mask(self) -> list[int]:
        return self._column("special", 1)

    @property
    def attention_mask(self) -> list[int]:
        mask = [1] * (len(self.ids) - self._left - self._right)
        return [0] * self._left + mask + [0] * self._right if self._left or self._right else mask


def _truncate(texts: list[Ids], room: int, truncation: dict[str, Any]) -> list[Ids] | None:
    """None leaves it to the original, which divides the room of a pair and raises the errors."""
    if room <= truncation["stride"]:
        return None
    if sum(map(len, texts)) <= room:
        return texts
    if len(texts) > 1 or truncation["strategy"] == "only_second":
        return None
    return [texts[0][-room:] if truncation["direction"] == "left" else texts[0][:room]]


def _pad(rows: list[Row], padding: dict[str, Any]) -> None:
    length = padding["length"]
    if length is None:
        length = max(len(row.ids) for row in rows)
    if padding["pad_to_multiple_of"]:
        length += -length % padding["pad_to_multiple_of"]
    for row in rows:
        row.pad(length, padding)


def _texts(inputs: Sequence[Any]) -> tuple[list[str], int] | None:
    """All texts in order, and how many each input has.  None if the inputs are anything else."""
    if all(isinstance(text, str) for text in inputs):
        return list(inputs), 1
    if all(type(pair) in (tuple, list) and len(pair) == 2 for pair in inputs):
        texts = [text for pair in inputs for text in pair]
        if all(isinstance(text, str) for text in texts):
            return texts, 2
    return None


class Call:
    """Stands in for the backend during one call of _encode_plus().

    Settings reach the backend too, as they would without it.  It keeps its own copy of them, so
    that another thread's call cannot change this one's.
    """

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self.truncation = backend.truncation
        self.padding = backend.padding
        self._split_special = backend.encode_special_tokens
        # If libbpe gave the answer, this is what encodings() needs.
        self.answered: tuple[Engine, bytes | None, list[Any], bool] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def enable_truncation(self, **settings: Any) -> None:
        self._backend.enable_truncation(**settings)
        self.truncation = settings

    def no_truncation(self) -> None:
        self._backend.no_truncation()
        self.truncation = None

    def enable_padding(self, **settings: Any) -> None:
        self._backend.enable_padding(**settings)
        self.padding = settings

    def no_padding(self) -> None:
        self._backend.no_padding()
        self.padding = None

    @property
    def encode_special_tokens(self) -> bool:
        return bool(self._split_special)

    @encode_special_tokens.setter
    def encode_special_tokens(self, value: bool) -> None:
        self._backend.encode_special_tokens = self._split_special = value

    def plain(self, text: str, add_special_tokens: bool, split_special: bool) -> Row | None:
        """Encode one text, if the backend is already set to neither truncate nor pad.

        This is _answer() without its loops, which cost a short text more than its ids do.
        """
        if self.truncation or self.padding or self._split_special is not split_special:
            return None
        found = self._look_up()
        if not found:
            return None
        engine, post_processor = found
        try:
            ids = engine.tokenizer.encode(text, bos=False, special=not split_special)
        except (OSError, ValueError):
            return None
        self.answered = engine, post_processor, [text], add_special_tokens
        return Row(_layout(post_processor, False, add_special_tokens), (ids,))

    def encode_batch(
        self, inputs: Sequence[Any], add_special_tokens: bool, is_pretokenized: bool
    ) -> Any:
        usual = is_pretokenized is False and isinstance(add_special_tokens, bool)
        found = _texts(inputs) if inputs and usual else None
        return (found and self._answer(*found, add_special_tokens)) or self._backend.encode_batch(
            inputs, add_special_tokens=add_special_tokens, is_pretokenized=is_pretokenized
        )

    def _look_up(self) -> tuple[Engine, bytes | None] | None:
        """The backend's engine and post-processor.  None leaves the call to the original."""
        watcher = watch(self._backend)
        try:
            engine = watcher.engine()
            if self._split_special and not watcher.splits_alike():
                return None
            return engine, state(self._backend.post_processor)
        except UnsupportedError as error:
            watcher.warn(error)
            return None

    def _answer(self, texts: list[str], width: int, add_special_tokens: bool) -> list[Row] | None:
        """None leaves the call to the original."""
        found = self._look_up()
        if not found:
            return None
        engine, post_processor = found
        try:
            ids = self._ids(engine, texts)
        except (OSError, ValueError):  # The original has its own error, as for a lone surrogate.
            return None
        layout = _layout(post_processor, width == 2, add_special_tokens)
        rows = []
        for at in range(0, len(ids), width):
            kept: list[Ids] | None = ids[at : at + width]
            if kept and self.truncation:
                room = self.truncation["max_length"] - layout.reserved
                kept = _truncate(kept, room, self.truncation)
            if kept is None:
                return None
            rows.append(Row(layout, kept))
        if self.padding:
            _pad(rows, self.padding)
        inputs: list[Any] = texts if width == 1 else [*zip(texts[::2], texts[1::2], strict=True)]
        self.answered = engine, post_processor, inputs, add_special_tokens
        return rows

    def _ids(self, engine: Engine, texts: list[str]) -> list[Ids]:
        special = not self._split_special
        if len(texts) == 1:
            return [engine.tokenizer.encode(texts[0], bos=False, special=special, backend="host")]
        serial = os.environ.get("TOKENIZERS_PARALLELISM", "true").lower() in _PARALLELISM_OFF
        return engine.tokenizer.encode_batch(
            texts, bos=False, special=special, backend="host", threads=1 if serial else None
        )

    def encodings(self) -> Any:
        """The real Encodings of this call, whatever has happened to the backend since."""
        assert self.answered
        engine, post_processor, inputs, add_special_tokens = self.answered

        def unchanged() -> bool:
            now = Call(self._backend)
            return (
                (now.truncation, now.padding) == (self.truncation, self.padding)
                and now._split_special == self._split_special
                and state(self._backend.post_processor) == post_processor
                and watch(self._backend).holds(engine)
            )

        # A private backend takes long to load, so the tokenizer's own is used where it can be.
        if unchanged():
            encodings = self._backend.encode_batch(inputs, add_special_tokens=add_special_tokens)
            if unchanged():
                return encodings
        with engine.original() as original:
            original.post_processor = _post_processor(post_processor)
            original.encode_special_tokens = self._split_special
            original.no_truncation()
            original.no_padding()
            if self.truncation:
                original.enable_truncation(**self.truncation)
            if self.padding:
                original.enable_padding(**self.padding)
            return original.encode_batch(inputs, add_special_tokens=add_special_tokens)
