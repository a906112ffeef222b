# SPDX-License-Identifier: MIT
"""Which tokenizers and releases the adapter knows."""

from typing import Any

# The adapter runs these methods of transformers with a stand-in for `self`.  That works only if
# they reach the backend by these names.
_BORROWED = {
    "_encode_plus": {"_tokenizer", "encode_batch", "set_truncation_and_padding"},
    "set_truncation_and_padding": {"_tokenizer", "enable_truncation", "enable_padding"},
    "_decode": {"_tokenizer", "decode"},
}


class UnsupportedError(ValueError):
    """libbpe cannot stand in for this tokenizer.  The message says why."""


def require_support(tokenizer: Any) -> None:
    try:
        import tokenizers
        import transformers
    except ImportError as error:
        raise UnsupportedError(str(error)) from error

    for module, known in (transformers, "5."), (tokenizers, ("0.22.", "0.23.")):
        if not module.__version__.startswith(known):
            raise UnsupportedError(f"it does not know {module.__name__} {module.__version__}")
    base = transformers.PreTrainedTokenizerFast
    for name, uses in _BORROWED.items():
        code = getattr(getattr(base, name, None), "__code__", None)
        if code is None or "super" in code.co_names or not uses.issubset(code.co_names):
            raise UnsupportedError(
                f"it does not know {name}() of transformers {transformers.__version__}"
            )
    backend = tokenizer._tokenizer if isinstance(tokenizer, base) else None
    if not isinstance(backend, tokenizers.Tokenizer):
        raise UnsupportedError("it is not a transformers tokenizer that is backed by `tokenizers`")
    if type(tokenizer).set_truncation_and_padding is not base.set_truncation_and_padding:
        raise UnsupportedError("its class has its own set_truncation_and_padding()")
