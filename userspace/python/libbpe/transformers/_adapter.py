# SPDX-License-Identifier: MIT
"""The class that an accelerated tokenizer is given.

It overrides as little as it can.  transformers' own methods still check the arguments and shape the
results, and only the backend that they see is replaced.
"""

from functools import cache, cached_property
from operator import is_, itemgetter
from typing import Any

import transformers
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.utils.generic import PaddingStrategy

from . import _decode, _encode
from ._watch import require_engine

# These are Any because their methods are called with stand-ins, and differ between releases.
Base: Any = transformers.PreTrainedTokenizerFast
BatchEncoding: Any = transformers.BatchEncoding

_NEED_OFFSETS = ("return_offsets_mapping", "return_overflowing_tokens")
# What tokenizer(text) passes to _encode_plus(), apart from the options for special tokens.
_DEFAULTS = {
    "text_pair": None,
    "padding_strategy": PaddingStrategy.DO_NOT_PAD,
    "truncation_strategy": TruncationStrategy.DO_NOT_TRUNCATE,
    "max_length": None,
    "stride": 0,
    "is_split_into_words": False,
    "pad_to_multiple_of": None,
    "padding_side": None,
    "return_tensors": None,
    "return_token_type_ids": None,
    "return_attention_mask": None,
    "return_overflowing_tokens": False,
    "return_special_tokens_mask": False,
    "return_offsets_mapping": False,
    "return_length": False,
    "verbose": True,
}
_PLAIN_NAMES = {*_DEFAULTS, "add_special_tokens", "split_special_tokens"}
_given_values = itemgetter(*_DEFAULTS)
_convert = Base._convert_encoding


class _View:
    """A tokenizer as one call sees it, with a stand-in for its backend."""

    set_truncation_and_padding = Base.set_truncation_and_padding

    def __init__(self, tokenizer: Any, backend: object) -> None:
        self._libbpe_tokenizer = tokenizer
        self._tokenizer = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._libbpe_tokenizer, name)

    # Messages name the tokenizer's class.
    __class__: Any = property(lambda self: type(self._libbpe_tokenizer))


class _LazyBatch(BatchEncoding):  # type: ignore[misc]
    """Has the original compute the Encodings, with their words and offsets, at their first use."""

    @cached_property
    def _encodings(self) -> Any:
        return self._libbpe_call.encodings()

    @property
    def is_fast(self) -> bool:
        return vars(self).get("_encodings", True) is not None

    def __reduce__(self) -> tuple[object, ...]:
        return object.__new__, (BatchEncoding,), self.__getstate__()


_LazyBatch.__name__ = BatchEncoding.__name__


def _one_text(tokenizer: Any, call: _encode.Call, text: str, options: dict[str, Any]) -> Any:
    """What _encode_plus() gives for the default options, without making a batch.  Else None."""
    if options.keys() != _PLAIN_NAMES or type(tokenizer)._convert_encoding is not _convert:
        return None
    add = options["add_special_tokens"]
    if type(add) is not bool or not all(map(is_, _given_values(options), _DEFAULTS.values())):
        return None
    row = call.plain(text, add, options["split_special_tokens"])
    if not row:
        return None
    tokenizer._eventual_warn_about_too_long_sequence(row.ids, None, True)
    columns, _ = _convert(tokenizer, row)
    fields = {name: rows[0] for name, rows in columns.items()}
    return BatchEncoding(fields, n_sequences=row.n_sequences)


class _Checked:
    """Hides a list of integers from decode(), which would check each item's type in Python."""

    def __init__(self, ids: list[int]) -> None:
        self.ids = ids


def _hide(ids: Any) -> Any:
    if type(ids) is not list or not ids:
        return ids
    if type(ids[0]) is list:
        return [_hide_row(row) for row in ids]
    return _hide_row(ids)


def _hide_row(ids: Any) -> Any:
    return [_Checked(ids)] if _decode.are_integers(ids) and len(ids) >= _decode.MIN_IDS else ids


class Accelerated(Base):  # type: ignore[misc]
    """Comes just before transformers' own class, so a model's overrides still run first."""

    _libbpe_class: Any

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """How a folder is read depends on the exact class that is asked."""
        return cls._libbpe_class.from_pretrained(*args, **kwargs)

    def encode(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        # For a short text, transformers' handling of arguments costs more than all the rest.
        add = kwargs.get("add_special_tokens", True)
        plain = not args and len(kwargs) == ("add_special_tokens" in kwargs) and type(add) is bool
        if plain and type(text) is str and type(self)._encode_plus is Accelerated._encode_plus:
            row = _encode.Call(self._tokenizer).plain(text, add, self.split_special_tokens)
            if row:
                self._eventual_warn_about_too_long_sequence(row.ids, None, True)
                return row.ids
        return super().encode(text, *args, **kwargs)

    def _encode_plus(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 or any(map(kwargs.get, _NEED_OFFSETS)):
            return super()._encode_plus(text, *args, **kwargs)
        call = _encode.Call(self._tokenizer)
        batch = _one_text(self, call, text, kwargs) if type(text) is str and not args else None
        if batch is None:
            batch = Base._encode_plus(_View(self, call), text, *args, **kwargs)
        if call.answered:
            del batch._encodings
            batch._libbpe_call = call
            batch.__class__ = _LazyBatch
        return batch

    def _decode(self, token_ids: Any, *args: Any, **kwargs: Any) -> Any:
        if type(token_ids) is list and token_ids and type(token_ids[0]) is _Checked:
            token_ids = token_ids[0].ids
        if type(token_ids) is not list or len(token_ids) < _decode.MIN_IDS:
            return super()._decode(token_ids, *args, **kwargs)
        return Base._decode(_View(self, _decode.Call(self._tokenizer)), token_ids, *args, **kwargs)

    def decode(self, token_ids: Any, *args: Any, **kwargs: Any) -> Any:
        if type(self)._decode is Accelerated._decode:
            token_ids = _hide(token_ids)
        return super().decode(token_ids, *args, **kwargs)

    def batch_decode(self, sequences: Any, *args: Any, **kwargs: Any) -> Any:
        if (type(self)._decode, type(self).decode) == (Accelerated._decode, Accelerated.decode):
            sequences = _hide(sequences)
        return super().batch_decode(sequences, *args, **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        get_state = getattr(self, "__getstate__", None)
        return _blank, (self._libbpe_class,), get_state() if get_state else vars(self)


@cache
def _accelerated(original: Any) -> Any:
    # `datasets` hashes this class by value, so it holds no functions.
    attributes = {
        "_libbpe_class": original,
        "__module__": original.__module__,
        "__qualname__": original.__qualname__,
        "__doc__": original.__doc__,
    }
    bases = (Accelerated,) if original is Base else (original, Accelerated)
    return type(original)(original.__name__, bases, attributes)


def _blank(original: type) -> Any:
    """Pickles name this function."""
    return object.__new__(_accelerated(original))


def install(tokenizer: Any) -> None:
    if not isinstance(tokenizer, Accelerated):
        require_engine(tokenizer._tokenizer)
        tokenizer.__class__ = _accelerated(tokenizer.__class__)
