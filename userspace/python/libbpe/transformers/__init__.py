# SPDX-License-Identifier: MIT
"""libbpe inside a tokenizer of Hugging Face transformers.

Importing this package does not import transformers.  The first call does.
"""

import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

from .._native import Ids
from .._options import Backend
from ._support import UnsupportedError, require_support

__all__ = ["accelerate", "encode_chat"]

AnyTokenizer = TypeVar("AnyTokenizer")


def accelerate(tokenizer: AnyTokenizer) -> AnyTokenizer:
    """Make libbpe do the tokenizer's encoding and decoding, and return the same tokenizer.

    Every answer stays the same.  A tokenizer that libbpe cannot reproduce is left as it is, with a
    RuntimeWarning that gives the reason.
    """
    try:
        require_support(tokenizer)
        from ._adapter import install

        install(tokenizer)
    except UnsupportedError as error:
        message = f"libbpe does not accelerate this {type(tokenizer).__name__}: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return tokenizer


def encode_chat(
    tokenizer: Any,
    messages: Iterable[Any],
    add_generation_prompt: bool = False,
    max_tokens: int | None = None,
    backend: Backend | None = None,
    **template_arguments: Any,
) -> Ids:
    """Apply the tokenizer's chat template, trusting only the template's own text and Markup.

    A message's content is a str, or a list of str, Text, Range, Markup and {"type": "text"} items.
    `max_tokens` and `backend` are as for Tokenizer.encode_parts().  The result's `starts` and
    `dropped` count the parts of all contents in order, and a str content is one part.

    It raises ValueError if libbpe cannot reproduce the tokenizer.
    """
    require_support(tokenizer)
    from ._chat import Chat

    chat = Chat(tokenizer, messages, add_generation_prompt, template_arguments)
    return chat.encode(max_tokens, backend)
