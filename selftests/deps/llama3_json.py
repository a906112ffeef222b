# SPDX-License-Identifier: MIT
"""Turn Llama 3's list of ranks into a Hugging Face tokenizer.json."""

import base64

PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BOS = "<|begin_of_text|>"
NR_SPECIAL = 256
NAMED_SPECIAL = {
    0: BOS,
    1: "<|end_of_text|>",
    6: "<|start_header_id|>",
    7: "<|end_header_id|>",
    9: "<|eot_id|>",
}


def _alphabet() -> dict[int, int]:
    """Byte-level BPE writes each unprintable byte as a character from U+0100 upwards."""
    hidden = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return {byte: 0x100 + i for i, byte in enumerate(hidden)}


def _merges(ranks: dict[str, int]) -> list[str]:
    """List every pair of tokens that joins into another, ordered by the joined token's rank."""
    merges = []
    for token, rank in ranks.items():
        for cut in range(1, len(token)):
            left, right = token[:cut], token[cut:]
            if left in ranks and right in ranks:
                merges.append((rank, ranks[left], ranks[right], f"{left} {right}"))
    return [merge[-1] for merge in sorted(merges)]


def _added_tokens(first_id: int) -> list[dict[str, object]]:
    reserved = (f"<|reserved_special_token_{i}|>" for i in range(NR_SPECIAL))
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return [
        {
            "id": first_id + i,
            "content": NAMED_SPECIAL.get(i) or next(reserved),
            **flags,
            "special": True,
        }
        for i in range(NR_SPECIAL)
    ]


def _byte_level(prefix: bool, trim: bool, regex: bool) -> dict[str, object]:
    return {
        "type": "ByteLevel",
        "add_prefix_space": prefix,
        "trim_offsets": trim,
        "use_regex": regex,
    }


def _template(bos_id: int) -> dict[str, object]:
    def part(name: str, type_id: int) -> list[object]:
        return [
            {"SpecialToken": {"id": BOS, "type_id": type_id}},
            {"Sequence": {"id": name, "type_id": type_id}},
        ]

    return {
        "type": "TemplateProcessing",
        "single": part("A", 0),
        "pair": part("A", 0) + part("B", 1),
        "special_tokens": {BOS: {"id": BOS, "ids": [bos_id], "tokens": [BOS]}},
    }


def convert(model: bytes) -> dict[str, object]:
    alphabet = _alphabet()
    ranks = {
        base64.b64decode(token).decode("latin-1").translate(alphabet): int(rank)
        for token, rank in map(bytes.split, model.splitlines())
    }
    split = {
        "type": "Split",
        "pattern": {"Regex": PATTERN},
        "behavior": "Isolated",
        "invert": False,
    }
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": _added_tokens(len(ranks)),
        "normalizer": None,
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [split, _byte_level(prefix=False, trim=True, regex=False)],
        },
        "post_processor": {
            "type": "Sequence",
            "processors": [_byte_level(prefix=True, trim=False, regex=True), _template(len(ranks))],
        },
        "decoder": _byte_level(prefix=True, trim=True, regex=True),
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
            "ignore_merges": True,
            "vocab": ranks,
            "merges": _merges(ranks),
        },
    }
