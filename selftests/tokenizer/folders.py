# SPDX-License-Identifier: MIT
"""Small vocabularies that are trained here, and model folders that hold them."""

import functools
import io
import json
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

SAMPLE = (Path(__file__).parents[1] / "data/sample.txt").read_text().splitlines()
WHISPER = [f"<|{name}|>" for name in "startoftranscript en zh translate transcribe".split()]


def write_folder(path: Path, files: dict[str, Any]) -> Path:
    """Each file is bytes, a string, or anything else as JSON."""
    path.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (path / name).write_bytes(content)
    return path


@functools.cache
def sentencepiece_model(**options: Any) -> bytes:
    model = io.BytesIO()
    defaults: dict[str, Any] = {"model_type": "bpe", "vocab_size": 1000, "hard_vocab_limit": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SAMPLE), model_writer=model, minloglevel=2, **defaults | options
    )
    return model.getvalue()


def llama_model(**options: Any) -> bytes:
    plain = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    return sentencepiece_model(byte_fallback=True, **plain | options)


@functools.cache
def _trained(kind: str) -> str:
    """Its pipeline is one that no class builds, so that a test can tell which was used."""
    tokenizer = Tokenizer(models.BPE(byte_fallback=kind == "marks"))
    steps: list[Any]
    options: dict[str, Any] = {"special_tokens": ["<unk>", "<s>", "</s>", "<|endoftext|>"]}
    if kind == "marks":
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
        options["special_tokens"] += [f"<0x{byte:02X}>" for byte in range(256)]
    else:
        steps = [pre_tokenizers.Punctuation(), pre_tokenizers.ByteLevel(add_prefix_space=False)]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
        options["initial_alphabet"] = pre_tokenizers.ByteLevel.alphabet()
    if kind == "suffix":
        options["end_of_word_suffix"] = "</w>"
    tokenizer.train_from_iterator(
        SAMPLE, trainers.BpeTrainer(vocab_size=700, show_progress=False, **options)
    )
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    spec = json.loads(tokenizer.to_str())
    del spec["added_tokens"][4:]
    return json.dumps(spec)


def tokenizer_json(kind: str = "bytes") -> Any:
    """The kinds are "bytes", "marks" for SentencePiece's style, and "suffix" for CLIP's."""
    return json.loads(_trained(kind))


def pair(spec: Any) -> dict[str, Any]:
    merges = "".join(f"{left} {right}\n" for left, right in spec["model"]["merges"])
    return {"vocab.json": spec["model"]["vocab"], "merges.txt": "#version: 0.2\n" + merges}
