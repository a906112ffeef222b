# SPDX-License-Identifier: MIT
"""Each fuzzer's first inputs and dictionary.  The programs say how an input is laid out."""

import itertools
import json
import lzma
import random
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deps import cache, llama3_json, vocab_files
from deps.vocab_files import SPELLING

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
    *(atom.encode() for atom in "e▁\u0323\u0338\u0344\u212b\u1112\u1161\u11ab"),
    *(content.encode() for content, _, _ in ADDED),
    *[b"\x80", b"\xc2", b"\xe2\x82", b"\xf0\x9f", b"\xff"],
]
LIMITS = [
    struct.pack("<Q", value + step)[:width]
    for value in (512, 1024, 4096, 16 << 10, 256 << 10, 32 << 20, 1 << 32, 1 << 63, 2**64 - 2)
    for step in (-1, 0, 1)
    for width in (4, 8)
]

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


def _shapes(words: list[str]) -> Iterator[Spec]:
    """Normalizers, prefix spaces and flags.  Pairs of the characters in words merge."""
    nfc, prepend = {"type": "NFC"}, {"type": "Prepend", "prepend": "▁"}
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
    byte_level = {"type": "ByteLevel", "add_prefix_space": True}
    steps = [{"type": "Punctuation"}, byte_level | {"add_prefix_space": False}, {"type": "Digits"}]
    shapes: list[tuple[list[Any], list[Any], list[str], int]] = [
        ([nfc], [byte_level], ["lstrip", "rstrip"], 256),
        ([nfc], steps, ["single_word"], 250),
        ([prepend, replace], [], [], 256),
        ([nfc, prepend, replace], [], ["rstrip", "single_word", "lstrip"], 256),
        ([], [metaspace | {"split": False}], ["lstrip"], 0xE0),
        ([], [metaspace | {"prepend_scheme": "always"}], [], 0),
    ]
    for normalizers, pre_tokenizers, flags, nr_bytes in shapes:
        chars = not any(step["type"] == "ByteLevel" for step in pre_tokenizers)
        spelled = [SPELLING[byte] for byte in "".join(words).replace("▁", " ").encode()]
        alphabet = sorted(set(words if chars else spelled))
        pairs = list(itertools.product(alphabet, alphabet))[::3]
        merges = [(a, b) for a, b in pairs if all(a + b != text for text, _, _ in ADDED)]
        fallback = [f"<0x{byte:02X}>" for byte in range(256)] if chars else SPELLING
        tokens = dict.fromkeys(["<unk>", *fallback[:nr_bytes], *alphabet, *map("".join, merges)])
        spec = _spec([], ADDED, llama=False)
        for index, token in enumerate(spec["added_tokens"]):
            token |= {"id": len(tokens) + index} | dict.fromkeys(flags[index % 4 :][:1], True)
        ends = ["<s>", len(tokens)]
        yield spec | {
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
            "post_processor": {"type": "RobertaProcessing", "cls": ends, "sep": ends},
            "model": {
                "vocab": {token: id for id, token in enumerate(tokens)},
                "merges": merges,
                "byte_fallback": chars,
                "fuse_unk": not nr_bytes,
                "unk_token": "<unk>" if chars else None,
            },
        }


def vocabularies() -> Iterator[bytes]:
    """NR_VOCABS of them.  The ids of the third do not fit in 16 bits."""
    rng = random.Random(1)
    few = sorted({SPELLING[byte] for byte in b"".join(ATOMS)})
    yield _dump(_spec(_merges(rng, few), ADDED, llama=True))
    yield _dump(_spec(_merges(rng, few), ADDED, llama=False))
    yield _dump(_spec(_merges(rng, SPELLING), [ADDED[0], ("=" * 1024, False, False)], llama=True))
    yield from map(_dump, _shapes([*"▁\n.(1aeths<>é語\u0301"]))


def _text(rng: random.Random, count: int) -> bytes:
    return b"".join(rng.choices(rng.sample(ATOMS, rng.randint(2, 12)), k=count))


def _encode() -> Iterator[bytes]:
    rng = random.Random(2)
    for vocab, flags, threads in itertools.product(range(9), range(4), (1, 2)):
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
    for spec in _shapes([*"▁aé"]):
        # Without most of its bytes a model fits the limit on an input.
        tokens = spec["model"]["vocab"]
        kept = [token for token, id in tokens.items() if id < 4 or id >= len(tokens) - 12]
        kept = list(dict.fromkeys([*kept, *itertools.chain(*spec["model"]["merges"]), "▁"]))
        spec["model"]["vocab"] = {token: id for id, token in enumerate(kept)}
        for index, token in enumerate(spec["added_tokens"]):
            token["id"] = len(kept) + index
        spec["post_processor"]["cls"][1] = len(kept)
        yield _dump(spec)
    yield from (b"GGUF\x03\0\0\0", b"IQ== 0\n", b"#version: 0.2\n")
    yield from _other_formats()
    yield from (_sentencepiece(rules) for rules in (False, True))
    yield from _folders()
    for path in sorted((Path(__file__).parents[1] / "data").glob("*.bpe.xz")):
        # A compiled vocabulary, without the tables, which come last.
        data = lzma.decompress(path.read_bytes())
        yield data[: struct.unpack_from("<Q", data, 144)[0]]


def _other_formats() -> Iterator[bytes]:
    """The lists of scores and types are short, so that an input stays within its limit."""
    keys = vocab_files.byte_level_keys()
    yield vocab_files.gguf(keys)
    yield vocab_files.gguf(keys | {"pre": "llama-bpe", "token_type": None, "a.b": [[1], ["x"]]})
    few = {"tokens": ["<unk>", "<s>", "<0x41>", *"ab▁", "ab", "▁▁", "▁▁▁", "▁a", "bab", "  "]}
    types = {"token_type": [2, 3, 6, *[1] * 8, 4], "general.name": "Phi3"}
    scores = [0.0] * 6 + [-1.0, -9.0, -9.0, -2.0, -3.0, 0.0]
    yield vocab_files.gguf({"model": "llama", **few, **types, "scores": scores})
    yield vocab_files.gguf({"model": "gemma4", **few, "merges": ["a b"], "bos_token_id": 1})
    yield vocab_files.rank_file([*(bytes([byte]) for byte in range(256)), b"ab", b"abc"])
    yield _dump({"rank_file": "", "pattern": "a$", "special_tokens": {"<s>": 300}, "bos": "<s>"})
    config = {"pattern": "^[a]{2}+|$", "default_vocab_size": 3, "default_num_special_tokens": 2}
    yield _dump({"config": config, "vocab": [{"rank": 0, "token_bytes": "YQ=="}]})


def _field(number: int, value: bytes | int) -> bytes:
    """One field of a protobuf."""

    def varint(n: int) -> bytes:
        return bytes([n]) if n < 0x80 else bytes([n & 0x7F | 0x80]) + varint(n >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def _sentencepiece(rules: bool) -> bytes:
    """With rules, it squeezes spaces and has a user-defined symbol, and turns b into "a "."""
    types = {"<unk>": 2, "<s>": 3, "</s>": 3, "b▁a": 4 if rules else 1}
    types |= dict.fromkeys(["ab", "▁a", "▁▁", "▁ab", *"ab▁é"], 1)
    model = b""
    for rank, (text, kind) in enumerate(types.items()):
        score = b"\x15" + struct.pack("<f", -rank)
        model += _field(1, _field(1, text.encode()) + score + _field(3, kind))
    units = {0: 1 << 10, 1 ^ ord("b"): (1 ^ ord("b") ^ 2) << 10 | 1 << 8 | ord("b"), 2: 1 << 31}
    charsmap = struct.pack("<257I", 1024, *(units.get(n, 0) for n in range(256))) + b"a \0"
    return model + _field(2, _field(3, 2)) + _field(3, _field(2, charsmap) if rules else b"\x20\0")


def _folders() -> Iterator[bytes]:
    vocab = b'{\x01,"ab":256,"<|endoftext|>":257,"<|startoftranscript|>":258,"<|translate|>":259}'
    whole = b'{"model":{"vocab":%s,"merges":["a b"]},"added_tokens":[{"id":260,"content":"<a>"}],'
    whole = whole % vocab + b'"pre_tokenizer":{"type":"ByteLevel"}}'
    token = {"content": "<a>", "lstrip": True, "__type": "AddedToken"}
    settings = {"add_bos_token": True, "extra_special_tokens": ["<b>"], "image_token": token}
    settings |= {"language": "zh", "task": "translate", "predict_timestamps": True}
    others: list[Spec] = [
        {"model_type": "llama", "text_config": {"vocab_size": 300}},
        {"mask_token": token, "additional_special_tokens": ["<c>"]},
        {"<d>": 261},
        {"eos_token_id": [1, 2]},
    ]
    for name in "GPT2 Roberta Qwen2 Whisper CLIP Cohere Llama Gemma PreTrained".split():
        for listed in {}, {"added_tokens_decoder": {"260": token}}:
            config = {"tokenizer_class": f"{name}Tokenizer"} | settings | listed
            sides = [_dump(side) for side in (config, *others)]
            yield b"\x1e".join([b"", whole, b"", b"", *sides])
            if name in ("Llama", "Gemma", "PreTrained"):
                yield b"\x1e".join([b"", b"", b"", b"", *sides, _sentencepiece(False)])
            else:
                yield b"\x1e".join([b"", b"", vocab, b"#version: 0.2\na b\n", *sides])


def _vocab_words() -> list[bytes]:
    """The names that the readers look for, taken from their sources."""
    formats = cache.CHECKOUT / "userspace/tokenizer/formats"
    readers = [*formats.glob("read_*.c"), *formats.glob("folder_*.c")]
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
    with_digests = struct.pack("<4BIB31xI3xB28x", 4, 3, 72, 76, 592, 1, 512, 0x01)
    yield struct.pack("<IHH", 8192, 7, 3) + head(0, 128, 0, b"") + with_digests


def _auth() -> Iterator[bytes]:
    offer = struct.pack("BxBB30s30s", 1, 3, 2, b"\1\2\3", b"\0\1")
    yield struct.pack("<H2xHBB", 0x0000, 7, 0, 1) + offer
    yield struct.pack("<H2xHBxBxHI", 0x0201, 7, 32, 1, 256, 9) + bytes(2 * 32 + 256)
    yield struct.pack("<H2xH10x", 0x0401, 7)
    yield struct.pack("<H2xHBB", 0xF000, 7, 1, 1)


def _command(setup: int, fail_at: int, params: bytes, has_input: bool = True) -> bytes:
    """Three input extents of 12 blocks in all, and three output extents of 30."""
    extents, blocks = (3, 12) if has_input else (0, 0)
    data = struct.pack("<8Q", extents, blocks, 8, 4, 0, 7, 8, 1)
    data += struct.pack("<8Q", 3, 30, 47, 1, 14, 20, 36, 9) + params
    form = (0x31455042, 128) if params else (0, 0)
    sqe = struct.pack("<B3xIII24x6I", 0xD5, 1, *form, 0, 64, extents, 3, blocks, 30)
    return struct.pack("<QHHI", 1 << 40, len(data), fail_at, setup) + sqe + data


def _commands() -> Iterator[bytes]:
    rng = random.Random(3)
    fix = 8  # SETUP_FIX_TOTALS
    for setup in (0, 1, 4, fix):
        yield _command(setup, 0, b"") + _text(rng, 20) + b"\0"
        yield _command(setup, 0, b"") + b"the 1 a."
    for flags, fail_at in itertools.product((0, 1, 2, 4, 8, 16, 32, 64, 97), (0, 14, 24)):
        result = (0, 0) if flags & 4 else (510, 14000)
        spans = (100, 6000, 1100, rng.choice([40, 900]), *result, 16, 32)
        params = struct.pack("<IIQB15x8Q16x", 112, flags, 2000, rng.randrange(11), *spans)
        yield _command(rng.choice([0, fix, fix | 1]), fail_at, params) + _text(rng, 20)
    lines = b'{"text": "the 1\\n a."}\n\n'
    modes = [(1, b"\n\n", lines), (2, b"text", lines), (2, b"text", lines * 9 + b"[]\n")]
    for flags, (mode, key, text) in itertools.product((0, 4, 96, 128 | 16, 256 | 512 | 8), modes):
        spans = (0, 6000, 1100, 900, *((0, 0) if flags & 4 else (2510, 12000)), 16, 2000)
        params = struct.pack("<IIQ16x8Q4I", 112, flags, 2000, *spans, mode, 240, len(key), 0)
        yield _command(fix, rng.choice([0, 0, 24]), params + key) + text
    for flags in 1 << 13, 1 << 13 | 256 | 512:
        spans = (0, 2000, 0, 2000, 2510, 12000, 16, 2000)
        params = struct.pack("<IIQ16x8Q4I", 112, flags, 2000, *spans, 2, 240, 1, 0)
        yield _command(fix, 0, params + b"t") + b'{"t": ["a", "", "the 1"]}\n{"t": ""}\n'
    yield from _staged_commands(rng)
    yield from _steps()
    for flags, fence_id in itertools.product((0, 1 << 14), (0, 1)):
        spans = (0, 2000, 0, 2000, 510, 14000, 16, 32)
        params = struct.pack("<IIQ16x8Q96xB15xB15x", 224, flags, 2000, *spans, fence_id, 2)
        yield _command(fix | 128, 0, params) + b"the 1 a."


def _steps() -> Iterator[bytes]:
    """Steps of streams, for a device that offers every codec."""
    flags, spans = 4 | 512 | 1 << 11, (9, 3000, 0, 1 << 20, 0, 0, 0, 0)
    for codec, previous in itertools.product((1, 2, 3), (b"", b"p")):
        params = struct.pack("<IIQ16x8Q4I16s8x", 192, flags, 2000, *spans, 2, 320, 1, 0, b"h")
        params += struct.pack("<2I4Q16s", codec, 7, 4000, 1000, 5, 9 * (codec == 3), previous)
        yield _command(8 | 32 | 64, 0, params + b"t")


def _staged_commands(rng: random.Random) -> Iterator[bytes]:
    count_only, strict, stage, commit = 4, 1 << 10, 1 << 11, 1 << 12

    def params(flags: int, spans: tuple[int, ...], *rest: int, vocab: int = 0) -> bytes:
        """REST is the record mode, the key's length and the number of segments."""
        mode, key_len, count = rest or (0, 0, 0)
        head = struct.pack("<IIQB15x8Q", 136, flags, 2000, vocab, *spans)
        tail = (mode, 264 * bool(key_len), key_len, 0, b"h", 264 * bool(count), count)
        return head + struct.pack("<4I16sII", *tail)

    for vocab, count, after in itertools.product(range(1, 10), (3, 40), (0, 64)):
        literal = _text(rng, 20)
        ranges = [(rng.randrange(4000), rng.randrange(1, 200), i % 2 * 2) for i in range(count)]
        ranges += [(264 + 16 * (count + 2), len(literal), rng.choice([1, 3])), (7, 2500, 2)]
        size = sum(length for _, length, _ in ranges)
        spans = (0, size, *((1100, 300) if after else (0, size)), 0, 0, 0, 0)
        block = params(stage | count_only | after, spans, 0, 0, count + 2, vocab=vocab)
        block += b"".join(struct.pack("<QII", *segment) for segment in ranges) + literal
        yield _command(rng.choice([8, 9, 8 | 16]), 0, block) + _text(rng, 20)
    for flags, room in ((count_only, 0), (strict, 40), (0, 14000)):
        spans = (0, 3000, 0, 3000, 0, room, 0, 0)
        yield _command(8, 0, params(stage | flags, spans)) + _text(rng, 20)
        yield _command(8, 0, params(stage | flags, spans, 1, 1, 0) + b"\n") + b"a<s>\n\nthe"
    for flags, table, fail_at in itertools.product((0, 8, 16), (0, 2000), (0, 9)):
        block = params(commit | flags, (0, 0, 0, 0, 2510, 12000, 16, table))
        yield _command(8, fail_at, block, has_input=False) + bytes([200, 8, 1, 9, 99, 9, 50])


def _staging() -> Iterator[bytes]:
    begin, end, fail, fetch, copy, drop, cancel, tick = range(8)

    def steps(actions: list[int], host: int = 0, handle: int = 0, size: int = 400) -> bytes:
        return b"".join(
            struct.pack("<4BIIH2x", action, host, handle, 0, *numbers, size)
            for action in actions
            for numbers in [(128256, 7919) if action == end else (1, 0)]
        )

    yield steps([begin, end, fetch, copy, fetch, tick])
    yield steps([fetch, begin, tick, tick, tick, end, drop, fetch, copy])
    yield steps([fetch, begin, fail, fetch, begin, fetch, cancel], size=8)
    yield b"".join(steps([begin, end], i // 3, i % 4, 4000) for i in range(18))


RECORD_WORDS = [
    *rb'"text": {"text":" "} \u0074 \ud83d \ude00 \u0000 \n \" \\ [[[[ ]]]] {"a": -0.5e+1'.split(),
    *b"null true false NaN -Infinity \xef\xbb\xbf".split(),
    b"\r\n",
]


def _records() -> Iterator[bytes]:
    def head(mode: int, key: bytes, stretch: int) -> bytes:
        return struct.pack("<4B3H", 0, mode, stretch % 4, len(key) - 1, 12, stretch, 0) + key

    row = {"id": [1.5e30, None, True, {"text": False}], "text": 'a\n"é😀<s>', "n": float("-inf")}
    for stretch in (0, 470, 1501):
        for ascii_only in (False, True):
            yield head(0, b"text", stretch) + (_dump(row, ascii_only) + b"\r\n\n") * 2
        yield head(0, b"text", stretch) + b'{"text":"the cat\\t"}\n[]\n1\n{"text":1}\n{}}'
        yield head(0, b"text", stretch) + b'{"a":' + b"[" * 20
        for key in (b"\n", b"\n\n", b"aba", b"\n-\r\n"):
            yield head(1, key, stretch) + b"the cat sat on" + key * 3 + b"ab\r\n\r\n\r\nba" + key


@dataclass(frozen=True)
class Fuzzer:
    seeds: Callable[[], Iterator[bytes]]
    words: list[bytes]
    sources: list[str]  # whose coverage is printed


FUZZERS = {
    "pdu": Fuzzer(_pdu, LIMITS, ["pdu.c"]),
    "auth": Fuzzer(_auth, LIMITS, ["auth_message.c"]),
    "job": Fuzzer(_commands, LIMITS, ["extents.c", "segments.c", "job.c"]),
    "tokenize": Fuzzer(
        _commands,
        LIMITS + ATOMS,
        "tokenize.c window.c prompt.c medium.c result.c table.c packed.c bits.c".split(),
    ),
    "staging": Fuzzer(_staging, LIMITS, ["staging.c", "fetch.c", "packed.c"]),
    "vocab": Fuzzer(
        _vocab,
        _vocab_words(),
        "load.c json.c read_hf.c gguf.c read_gguf.c derive.c read_tiktoken.c model.c".split(),
    ),
    "encode": Fuzzer(
        _encode,
        ATOMS,
        "encode.c added.c normalize.c split.c words.c merge.c cut.c stream.c".split(),
    ),
    "records": Fuzzer(
        _records,
        ATOMS + RECORD_WORDS,
        ["records.c"]
        + [f"records_{part}.c" for part in "json string blocks separator cut reader".split()],
    ),
}
