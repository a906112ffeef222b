# SPDX-License-Identifier: MIT
"""Text to token ids and back, on the NVMe device that stores the text or on the host.

>>> import libbpe
>>> tokenizer = libbpe.Tokenizer("tokenizer.json")  # GPT-2's
>>> tokenizer.encode("Hello world")
Ids([15496, 995])
"""

from . import transformers as transformers
from ._corpus import CorpusStatus
from ._native import VERSION as __version__
from ._native import Decoder, Ids, PromptTooLongError
from ._options import Backend
from ._parts import Markup, Part, Range, Text
from ._paths import Texts
from ._queue import Queue
from ._tokenizer import Tokenizer

__all__ = [
    "Backend",
    "CorpusStatus",
    "Decoder",
    "Ids",
    "Markup",
    "Part",
    "PromptTooLongError",
    "Queue",
    "Range",
    "Text",
    "Texts",
    "Tokenizer",
    "__version__",
]
