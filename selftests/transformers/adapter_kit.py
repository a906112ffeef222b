# SPDX-License-Identifier: MIT
"""Models of each shape, awkward texts, and ways to compare answers."""

import functools
import json
import os
import random
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import libbpe
import transformers
from tokenizers import (
    AddedToken,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from deps import cache

SPECIAL = ["<unk>", "<s>", "</s>", "<pad>", "<|start|>", "<|end|>", "<|user|>", "<|assistant|>"]
PLAIN = ["<think>", "</think>", "<tool_call>", "\n\n\n"]
WORDS = [
    *"the quick Hello world , . ? n't 's 12345 é e\u0301 naïve 日本語 한글 🙂 ▁ Ġ <0x41>".split(),
    *[" ", " ", " ", "  ", "\n", "\r\n", "\t", "\0", "\ufeff", "\u00a0", "\u3000", "\ufffd", " ."],
]


def _trained(pre_tokenizer: Any, alphabet: list[str], special: list[str]) -> tuple[Any, Any]:
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(
        vocab_size=900, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    lines = (cache.CHECKOUT / "selftests/data/sample.txt").read_text().splitlines()
    backend.train_from_iterator([line for line in lines if line.isascii()], trainer)
    model = json.loads(backend.to_str())["model"]
    return model["vocab"], [tuple(merge) for merge in model["merges"]]


def _byte_level(name: str) -> Any:
    split = pre_tokenizers.ByteLevel(add_prefix_space=name == "roberta")
    backend = Tokenizer(models.BPE(*_trained(split, split.alphabet(), SPECIAL)))
    backend.pre_tokenizer = split
    backend.decoder = decoders.ByteLevel()
    if name == "roberta":
        backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1), True, True)
        backend.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    else:
        backend.normalizer = normalizers.NFC()
    return backend


def _sentencepiece(name: str) -> Any:
    bytes_ = [f"<0x{byte:02X}>" for byte in range(256)]
    trained = _trained(pre_tokenizers.Metaspace(), ["é"], SPECIAL + bytes_)
    backend = Tokenizer(models.BPE(*trained, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    spaces = normalizers.Replace(" ", "▁")
    if name == "gemma":
        backend.normalizer = spaces
    elif name == "llama2":
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), spaces])
    else:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    backend.decoder = decoders.Sequence(steps + [decoders.Strip(" ", 1, 0)] * (name != "gemma"))
    backend.post_processor = processors.TemplateProcessing(
        "<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)]
    )
    return backend


@functools.cache
def _built(name: str) -> Any:
    backend = _byte_level(name) if name in ("qwen", "roberta") else _sentencepiece(name)
    backend.add_special_tokens(SPECIAL)
    backend.add_tokens([AddedToken(token, normalized=False) for token in PLAIN])
    return backend.to_str()


def load(name: str) -> Any:
    fast: Any = transformers.PreTrainedTokenizerFast
    if name == "gpt2":
        file = os.environ["BPE_VOCAB"]
        tokenizer = transformers.GPT2Tokenizer.from_pretrained(os.path.dirname(file))
    elif name == "llama3":
        file = os.environ["BPE_VOCAB_LLAMA3"]
        tokenizer = fast(tokenizer_file=file, bos_token="<|begin_of_text|>", eos_token="<|eot_id|>")
    elif "/" in name:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    else:
        backend = Tokenizer.from_str(_built(name))
        tokenizer = fast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")
    tokenizer.pad_token = tokenizer.eos_token or tokenizer.added_tokens_decoder.popitem()[1].content
    return tokenizer


def pair(name: str) -> tuple[Any, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        return load(name), libbpe.transformers.accelerate(load(name))


def words(tokenizer: Any) -> list[str]:
    added = sorted(tokenizer.get_added_vocab())
    return WORDS + added[:: len(added) // 14 + 1]


def text(rng: random.Random, choices: list[str]) -> str:
    return "".join(rng.choices(choices, k=rng.choice([0, 1, 3, rng.randrange(30)])))


def outcome(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The result or the error, in a form that `==` compares fully."""
    try:
        result = function(*args, **kwargs)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in Rust is not an Exception.
        return type(error).__name__, str(error)
    return _plain(result)


def _plain(value: Any) -> Any:
    if isinstance(value, transformers.BatchEncoding):
        return [(key, _plain(item)) for key, item in value.items()], value.n_sequences
    if not hasattr(value, "dtype"):
        return value
    return value.dtype, list(map(_plain, value)) if value.dtype == object else value.tolist()


def same(pair: Sequence[Any], method: str, *args: Any, **kwargs: Any) -> Any:
    want, got = (outcome(getattr(tokenizer, method), *args, **kwargs) for tokenizer in pair)
    assert got == want, (method, kwargs, args)
    return got


def by_libbpe(tokenizer: Any) -> bool:
    """Whether libbpe encodes for it.  The original's result has its Encodings from the start."""
    return "_encodings" not in vars(tokenizer("Hello"))


def details(batch: Any) -> list[list[Any]]:
    fields = "ids tokens offsets word_ids sequence_ids type_ids attention_mask".split()
    return [
        [getattr(encoding, field) for field in fields]
        for first in batch.encodings
        for encoding in (first, *first.overflowing)
    ]
