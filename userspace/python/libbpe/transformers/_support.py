# SPDX-License-Identifier: MIT
"""Which tokenizers and releases the adapter knows."""

import os
from typing import Any

# The adapter runs these methods of transformers with stand-ins for `self` or an Encoding.  That
# works only if they use these names.
_BORROWED = {
    "_encode_plus": {"_tokenizer", "encode_batch", "set_truncation_and_padding"},
    "set_truncation_and_padding": {"_tokenizer", "enable_truncation", "enable_padding"},
    "_convert_encoding": {"ids", "type_ids", "attention_mask"},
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


def require_conversations(vocab_path: str | None, chat: Any) -> Any:
    """The tokenizer of transformers that the argument `chat` of Tokenizer.corpus() stands for."""
    try:
        import jinja2  # noqa: F401
        import transformers
    except ImportError as error:
        message = "chat needs transformers and Jinja: pip install transformers jinja2"
        raise ImportError(message, name=error.name) from error

    if chat is True:
        if vocab_path and os.path.basename(vocab_path) == "tokenizer.json":
            vocab_path = os.path.dirname(vocab_path)
        if not vocab_path or not os.path.isdir(vocab_path):
            raise ValueError(
                "chat=True needs a vocabulary from a model's folder; "
                "for any other, pass a tokenizer of transformers as chat"
            )
        chat = transformers.AutoTokenizer.from_pretrained(vocab_path, trust_remote_code=False)
    require_support(chat)
    return chat
