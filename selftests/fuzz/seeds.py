# SPDX-License-Identifier: MIT
"""Each fuzzer's first inputs and dictionary.  The programs say how an input is laid out."""

import itertools
import json
import random
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from deps import cache, llama3_json

# Content, special, normalized.  They overlap each other, within a pass and across the two.
ADDED = [
    ("<s>", True, False),
    ("s>a", False, False),
    ("<s>b", False, False),
    ("a<", False, True),
    ("  ", False, True),
    ("1 <", True, True),
    ("語\n", False, True),
]
ATOMS = [
    *(atom.encode() for atom in " \n\r\t'.(1a\0\xa0\u3000\u0301\u0663é語。😀\U00020000"),
    *(atom.encode() for atom in "'s 'ſ 'RE 'll the ing 234".split()),
    *(content.encode() for content, _, _ in ADDED),
    *[b"\x80", b"\xc2", b"\xe2\x82", b"\xf0\x9f", b"\xff"],
]
LIMITS = [
    struct.pack("<Q", value + step)[:width]
    for value in (512, 1024, 4096, 16 << 10, 256 << 10, 32 << 20, 1 << 32, 1 << 63, 2**64 - 2)
    for step in (-1, 0, 1)
    for width in (4, 8)
]

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_STAND_INS = map(chr, itertools.count(0x100))
SPELLING = [chr(byte) if byte in _PRINTABLE else next(_STAND_INS) for byte in range(256)]

Spec = dict[str, Any]


def _spec(merges: list[tuple[str, str]], added: list[tuple[str, bool, bool]], llama: bool) -> Spec:
    words = dict.fromkeys([*SPELLING, *(left + right for left, right in merges)])
    tokens = {word: id for id, word in enumerate(words)}
    # An added token that is also a word has that word's id.
    fresh = itertools.count(len(tokens))
    ids = {text: tokens[text] if text in tokens else next(fresh) for text, _, _ in added}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": not llama}
    spec: Spec = {
        "added_tokens": [
            {"id": ids[text], "content": text, "special": special, "normalized": normalized}
            for text, special, normalized in added
        ],
        "pre_tokenizer": byte_level,
        "model": {
            "type": "BPE",
            "ignore_merges": llama,
            "vocab": tokens,
            "merges": merges if llama else [" ".join(merge) for merge in merges],
        },
    }
    if llama:
        regex = {"Regex": llama3_json.PATTERN}
        split = {"type": "Split", "pattern": regex, "behavior": "Isolated"}
        spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, byte_level]}
        spec["post_processor"] = {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
            "special_tokens": {"<s>": {"ids": [len(tokens)]}},
        }
    return spec


def _dump(spec: Spec, ascii_only: bool = False) -> bytes:
    return json.dumps(spec, separators=(",", ":"), ensure_ascii=ascii_only).encode()


def _merges(rng: random.Random, alphabet: list[str]) -> list[tuple[str, str]]:
    """Every pair merges, so a piece that ends in the wrong place shows in the ids."""
    merges = list(itertools.product(alphabet, alphabet))
    rng.shuffle(merges)
    common = [a + b for a, b in itertools.product("aeĠ1", repeat=2)]
    return [*merges, *itertools.product(common, common), *itertools.product(common, "ast")]


def vocabularies() -> Iterator[bytes]:
    """NR_VOCABS of them.  The ids of the last do not fit in 16 bits."""
    rng = random.Random(1)
    few = sorted({SPELLING[byte] for byte in b"".join(ATOMS)})
    yield _dump(_spec(_merges(rng, few), ADDED, llama=True))
    yield _dump(_spec(_merges(rng, few), ADDED, llama=False))
    yield _dump(_spec(_merges(rng, SPELLING), [ADDED[0], ("=" * 1024, False, False)], llama=True))


def _text(rng: random.Random, count: int) -> bytes:
    return b"".join(rng.choices(rng.sample(ATOMS, rng.randint(2, 12)), k=count))


def _encode() -> Iterator[bytes]:
    rng = random.Random(2)
    for vocab, flags, threads in itertools.product(range(3), range(4), (1, 2)):
        yield bytes([vocab, flags, threads, rng.choice([0, 8]), 128]) + _text(rng, 60)
    yield bytes([0, 1, 2, 16, 3]) + _text(rng, 30)
    yield bytes([2, 0, 1, 0, 3]) + b"="


def _vocab() -> Iterator[bytes]:
    merges = [("b", "c"), ("a", "a"), ("Ġ", "a"), ("a", "bc"), ("aa", "aa"), ("ÿ", "!")]
    for llama, ascii_only, count in itertools.product((False, True), (False, True), (1, 7)):
        spec = _spec(merges[:count], ADDED[:count], llama)
        longer = list(spec["model"]["vocab"].items())[256:]
        spec["model"]["vocab"] = {"ALPHABET": 0, **dict(longer)}
        yield _dump(spec, ascii_only).replace(b'"ALPHABET":0', b"\x01")
    yield b"\xef\xbb\xbf" + _dump(_spec([], [], llama=False))
    yield b'{"model":{"vocab":{},"merges":["a b"]},' + (
        b'"pre_tokenizer":{"type":"ByteLevel","add_prefix_space":false}}'
    )
    yield from (b"GGUF\x03\0\0\0", b"IQ== 0\n", b"#version: 0.2\n")


def _vocab_words() -> list[bytes]:
    """The names that the readers look for, taken from their sources."""
    readers = sorted((cache.CHECKOUT / "userspace/tokenizer").glob("read_*.c"))
    names = sorted(set(re.findall(rb'"\w+"', b"".join(path.read_bytes() for path in readers))))
    values = rb'null true false [] {} "" -1 0.5 1e9 2097151 \u0000 \u009b \ud83d\ude00'.split()
    return [*names, *(name + b":true," for name in names), *values, "Ġ".encode(), "語".encode()]


def _pdu() -> Iterator[bytes]:
    def head(kind: int, size: int, data: int, body: bytes) -> bytes:
        common = struct.pack("<4BI", kind, 0, size, size if data else 0, size + data)
        return (common + body).ljust(size, b"\0")

    def command(opcode: int, size: int, sgl: int, data: int) -> bytes:
        return head(4, 72, data, struct.pack("<B31xI3xB", opcode, size, sgl))

    def chunk(offset: int) -> bytes:
        return head(6, 24, 4096, struct.pack("<HHII", 7, 0, offset, 4096))

    transfer = struct.pack("<II", 8192, 7)
    yield transfer + head(0, 128, 0, b"") + head(2, 24, 24, b"")
    yield transfer + command(1, 512, 0x01, 512) + command(2, 512, 0x5A, 0) + command(0x7F, 0, 0, 0)
    yield transfer + command(1, 8192, 0x5A, 0) + chunk(0) + chunk(4096)


def _auth() -> Iterator[bytes]:
    offer = struct.pack("BxBB30s30s", 1, 3, 2, b"\1\2\3", b"\0\1")
    yield struct.pack("<H2xHBB", 0x0000, 7, 0, 1) + offer
    yield struct.pack("<H2xHBxBxHI", 0x0201, 7, 32, 1, 256, 9) + bytes(2 * 32 + 256)
    yield struct.pack("<H2xH10x", 0x0401, 7)
    yield struct.pack("<H2xHBB", 0xF000, 7, 1, 1)


def _command(setup: int, fail_at: int, params: bytes) -> bytes:
    """Three input extents of 12 blocks in all, and three output extents of 30."""
    data = struct.pack("<8Q", 3, 12, 8, 4, 0, 7, 8, 1)
    data += struct.pack("<8Q", 3, 30, 47, 1, 14, 20, 36, 9) + params
    form = (0x31455042, 128) if params else (0, 0)
    sqe = struct.pack("<B3xIII24x6I", 0xD5, 1, *form, 0, 64, 3, 3, 12, 30)
    return struct.pack("<QHHI", 1 << 40, len(data), fail_at, setup) + sqe + data


def _commands() -> Iterator[bytes]:
    rng = random.Random(3)
    mend = 8
    for setup in (0, 1, 4, mend):
        yield _command(setup, 0, b"") + _text(rng, 20) + b"\0"
        yield _command(setup, 0, b"") + b"the 1 a."
    for flags, fail_at in itertools.product((0, 1, 2, 4, 8, 16, 32, 64, 97), (0, 14, 24)):
        result = (0, 0) if flags & 4 else (510, 14000)
        spans = (100, 6000, 1100, rng.choice([40, 900]), *result, 16, 32)
        params = struct.pack("<IIQB15x8Q16x", 112, flags, 2000, rng.randrange(4), *spans)
        yield _command(rng.choice([0, mend, mend | 1]), fail_at, params) + _text(rng, 20)


@dataclass(frozen=True)
class Fuzzer:
    seeds: Callable[[], Iterator[bytes]]
    words: list[bytes]
    sources: list[str]  # whose coverage is printed


FUZZERS = {
    "pdu": Fuzzer(_pdu, LIMITS, ["pdu.c"]),
    "auth": Fuzzer(_auth, LIMITS, ["auth_message.c"]),
    "job": Fuzzer(_commands, LIMITS, ["extents.c", "job.c"]),
    "tokenize": Fuzzer(_commands, LIMITS + ATOMS, ["tokenize.c", "medium.c", "result.c"]),
    "vocab": Fuzzer(_vocab, _vocab_words(), ["load.c", "json.c", "read_hf.c", "model.c"]),
    "encode": Fuzzer(_encode, ATOMS, ["encode.c", "split.c", "merge.c", "cut.c", "stream.c"]),
}
