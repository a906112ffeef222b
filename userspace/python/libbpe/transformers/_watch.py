# SPDX-License-Identifier: MIT
"""Notices every change to a backend, so that libbpe never answers from an old vocabulary.

The backend must stay a real `tokenizers.Tokenizer`, since DecodeStream takes nothing else, and that
class cannot be subclassed.  Reading its whole state takes far too long to do for each call.  So the
small parts are compared each time, and the methods that change the large parts are wrapped.
"""

import copy
import ctypes
import warnings
from functools import partial
from operator import attrgetter
from typing import Any

import tokenizers

from . import _engine
from ._engine import Engine
from ._support import UnsupportedError

_CHANGING = ("add_tokens", "add_special_tokens", "train", "train_from_iterator", "__setstate__")
_FIRST_FIELD = object.__basicsize__
_pointer_at = ctypes.c_void_p.from_address
_model_settings = attrgetter(
    "dropout",
    "unk_token",
    "continuing_subword_prefix",
    "end_of_word_suffix",
    "fuse_unk",
    "byte_fallback",
    "ignore_merges",
)


def state(component: Any) -> bytes | None:
    """The JSON of a normalizer, pre-tokenizer, post-processor or decoder."""
    try:
        return None if component is None else component.__getstate__()
    except Exception as error:  # tokenizers raises no narrower class.
        raise UnsupportedError(f"one of its steps is written in Python ({error})") from error


def _address(model: Any) -> int | None:
    """Tell models apart.

    `backend.model` is a new Python object each time, whose only field points to the Rust model.
    Nothing else shows that the model was replaced by another of the same size.
    """
    return _pointer_at(id(model) + _FIRST_FIELD).value


class Watch:
    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._changes = 0
        # The signature, its engine or the reason that it has none, and the model.  Holding the
        # model keeps its address from being used again.
        self._seen: tuple[object, Engine | str, object] = None, "", None
        self._splits_alike: tuple[object, bool] = None, False
        self._warned = ""

    def _signature(self) -> object:
        backend = self._backend
        model = backend.model
        if not isinstance(model, tokenizers.models.BPE):
            raise UnsupportedError(f"its model is {type(model).__name__}, and not BPE")
        return (
            self._changes,
            _address(model),
            _model_settings(model),
            state(backend.normalizer),
            state(backend.pre_tokenizer),
        )

    def engine(self) -> Engine:
        """The engine for the backend as it is at this moment."""
        signature = self._signature()
        seen, engine, _ = self._seen
        if signature != seen:
            model = self._backend.model
            state(self._backend.post_processor)
            state(self._backend.decoder)
            try:
                engine = _engine.load(self._backend)
            except UnsupportedError as error:
                engine = str(error)
            self._seen = signature, engine, model
        if isinstance(engine, str):
            raise UnsupportedError(engine)
        return engine

    def holds(self, engine: Engine) -> bool:
        """Whether `engine` still fits the backend.  This loads nothing."""
        seen, latest, _ = self._seen
        try:
            return latest is engine and seen == self._signature()
        except UnsupportedError:
            return False

    def splits_alike(self) -> bool:
        """Whether the backend, which is set to split special tokens, still matches the others.

        It goes on splitting a special token that was added again as an ordinary one, although its
        JSON does not say so.
        """
        if self._splits_alike[0] != self._changes:
            encode = partial(self._backend.encode, add_special_tokens=False)
            added = self._backend.get_added_tokens_decoder().items()
            try:
                alike = all(it.special or id in encode(it.content).ids for id, it in added)
            except Exception:  # The call's truncation does not suit a single text.
                return False
            self._splits_alike = self._changes, alike
        return self._splits_alike[1]

    def warn(self, error: UnsupportedError) -> None:
        if self._warned != str(error):
            self._warned = str(error)
            message = f"libbpe leaves this tokenizer's work to the original: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def attach(self) -> None:
        attributes = vars(self._backend)
        for name in _CHANGING:
            attributes[name] = partial(self._change, getattr(self._backend, name))
        attributes["__deepcopy__"] = self._copy_backend
        attributes["_libbpe_watch"] = self

    def _change(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        finally:
            self._changes += 1

    def _copy_backend(self, _memo: object) -> Any:
        """Hand the engine to a deep copy, which then has nothing to load."""
        engine = self._seen[1]
        backend = copy.copy(self._backend)  # This goes through JSON, so it shares nothing.
        if isinstance(engine, Engine) and self.holds(engine):
            other = watch(backend)
            other._seen = other._signature(), engine, backend.model
        return backend


def watch(backend: Any) -> Watch:
    found: Watch | None = backend.__dict__.get("_libbpe_watch")
    if found is None:
        found = Watch(backend)
        found.attach()
    return found


def require_engine(backend: Any) -> Engine:
    """Like watch(backend).engine(), but a backend that is refused is left untouched."""
    if "_libbpe_watch" in vars(backend):
        return watch(backend).engine()
    first, second = tokenizers.models.BPE(), tokenizers.models.BPE()
    again = tokenizers.Tokenizer(first).model
    if _address(first) != _address(again) or _address(first) == _address(second):
        raise UnsupportedError("it does not know this build of `tokenizers`")
    found = Watch(backend)
    engine = found.engine()
    found.attach()
    return engine
