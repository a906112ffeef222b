# SPDX-License-Identifier: MIT
"""Small vocabularies in the shape of each family, against Hugging Face's tokenizer."""

import errno
import functools
import json
import os
import random
import unicodedata

import pytest
from test_tokenizer_ids import (
    AT_CUTS,
    DECODED,
    NO_BOS,
    SPECIAL,
    STREAMED,
    added,
    check,
    encode,
    fingerprint,
    random_texts,
    refusal,
)
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CLIP = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
ATOMS = [
    *"    \n\n\t\r\xa0\u3000▁▁'.,<>_$abet012²½٣éяЖ語の。😀\0\x04\U00011de0\u2e43",
    *"\u0301\u0323\u0338\u0344\u212b\u1112\u1161\u11ab\u0f73",
    *"'s 're the ing <s> </s> <n> <m> <unk> <0x41> 123".split(),
]
PROSE = [
    "The kettle is on, and it's 12:30.\n",
    "今天天气很好，我们去公园散步吧。",
    "วันนี้อากาศดี เราไปสวนกัน ",
    unicodedata.normalize("NFD", "오늘은 날씨가 좋다. Tiếng Việt rất đẹp. "),
]

NFC = {"type": "NFC"}
PREPEND = {"type": "Prepend", "prepend": "▁"}
REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
SQUEEZE = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}
WHITESPACE = {"type": "Whitespace"}
UNMARK = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
FALLBACK, FUSE = {"type": "ByteFallback"}, {"type": "Fuse"}
ROBERTA = {"type": "RobertaProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]}


def forms(names):
    return [{"type": name} for name in names.split()]


def strip(count):
    return {"type": "Strip", "content": " ", "start": count, "stop": 0}


def byte_level(regex=True, prefix=False):
    options = {"add_prefix_space": prefix, "use_regex": regex, "trim_offsets": True}
    return {"type": "ByteLevel", **options}


def split(behavior="Isolated", invert=False, **pattern):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def metaspace(scheme, split=False):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def digits(each):
    return {"type": "Digits", "individual_digits": each}


def punctuation(behavior):
    return {"type": "Punctuation", "behavior": behavior}


def template(*names):
    def item(name):
        return {"Sequence" if name == "A" else "SpecialToken": {"id": name, "type_id": 0}}

    ids = {"<unk>": 0, "<s>": 1, "</s>": 2}
    tokens = {name: {"id": name, "ids": [id], "tokens": [name]} for name, id in ids.items()}
    single = [item(name) for name in names]
    return {"type": "TemplateProcessing", "single": single, "pair": [], "special_tokens": tokens}


@functools.cache
def trained(chars):
    """Nothing is split first, so tokens span any boundary, and one in the wrong place shows."""
    tokenizer = Tokenizer(models.BPE())
    if chars:
        tokenizer.normalizer = normalizers.Replace(" ", "▁")
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    rng = random.Random(3)
    atoms = [atom for atom in ATOMS if atom not in [*"😀Ж\0\x04$", "<0x41>", "<unk>"]]
    texts = ["".join(rng.choices(atoms, k=4)) for _ in range(6000)]
    trainer = trainers.BpeTrainer(vocab_size=900, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"]), sorted(model["merges"])


def usual_decoder(norm, pre, suffix):
    if any(step["type"] == "ByteLevel" for step in pre):
        return byte_level()
    if suffix:
        return {"type": "BPEDecoder", "suffix": suffix}
    prepends = PREPEND in norm or any(s.get("prepend_scheme", "never") != "never" for s in pre)
    return {"type": "Sequence", "decoders": [UNMARK, FALLBACK, FUSE, *[strip(1)] * prepends]}


def shape(norm=(), pre=(), post=None, tokens=(), lacks=(), **options):
    """Merges come in any order: even before those that make their halves."""
    chars = not any(step["type"] == "ByteLevel" for step in pre)
    words, merges = trained(chars)
    alphabet = [f"<0x{byte:02X}>" for byte in range(256)]
    alphabet = alphabet if chars else sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [pair for pair in merges if "".join(pair) not in ("<s>", "</s>")]
    if suffix := options.get("end_of_word_suffix"):
        ends = [word for word in [*alphabet * (not chars), *words] if not chars or word != "b"]
        words = [*words, *(word + suffix for word in ends)]
        merges += [[left, right + suffix] for left, right in merges[::2] if right != "b"]
    names = dict.fromkeys(["<unk>", "<s>", "</s>", *alphabet, *words])
    vocab = {name: id for id, name in enumerate(name for name in names if name not in lacks)}
    merges = random.Random(4).sample(merges, len(merges))

    specials = [(name, "special") for name in ("<unk>", "<s>", "</s>")]
    entries, fresh = [], iter(range(len(vocab), 1 << 20))
    for name, flags in dict([*specials, *tokens]).items():
        id = vocab[name] if name in vocab else next(fresh)
        entries.append(added(name, id) | dict.fromkeys(flags.split(), True))
    fallback = {"byte_fallback": True, "fuse_unk": True, "unk_token": "<unk>"} if chars else {}
    return {
        "added_tokens": entries,
        "normalizer": {"type": "Sequence", "normalizers": list(norm)},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": list(pre)},
        "post_processor": post,
        "decoder": usual_decoder(norm, pre, suffix),
        "model": {"type": "BPE", "vocab": vocab, "merges": merges, **fallback, **options},
    }


BOS = template("<s>", "A")
BLANKS = [(" " * count, "normalized") for count in range(2, 25)]
FAMILIES = {
    "qwen": {"norm": [NFC], "pre": [split(Regex=QWEN), byte_level(False)]},
    "neox": {"norm": [NFC], "pre": [byte_level()], "tokens": BLANKS, "lacks": "ÀÁõÿ"},
    "smollm": {"pre": [digits(True), byte_level()], "lacks": "ĄĀ"},
    "falcon": {
        "pre": [punctuation("Contiguous"), byte_level(), digits(False), split(Regex="[0-9]{3}")]
    },
    "roberta": {
        "pre": [byte_level(prefix=True)],
        "post": ROBERTA,
        "tokens": [("<m>", "special normalized lstrip")],
    },
    "whisper": {
        "pre": [byte_level()],
        "post": {"type": "Sequence", "processors": [template("<s>", "<unk>", "A", "</s>", "<s>")]},
        "tokens": [(f"<{n}>", "normalized") for n in range(3000)],
    },
    "byte_unk": {"pre": [byte_level()], "lacks": "ĄĀ$", "unk_token": "<unk>", "fuse_unk": True},
    "llama2": {"norm": [PREPEND, REPLACE], "post": BOS},
    "phi3": {
        "norm": [PREPEND, REPLACE],
        "tokens": [("</s>", "special rstrip"), ("<n>", "normalized"), ("<m>", "rstrip")],
    },
    "mistral": {"pre": [metaspace("first")], "post": BOS},
    "metaspace_always": {"pre": [metaspace("always", split=True)], "norm": [NFC]},
    "metaspace_never": {"pre": [digits(True), metaspace("never"), punctuation("MergedWithNext")]},
    "gemma": {
        "norm": [REPLACE],
        "pre": [split("MergedWithPrevious", String=" ")],
        "tokens": [("\n", ""), ("\n\n", ""), ("▁▁", ""), ("<n>", "")],
    },
    "unk": {"pre": [metaspace("first")], "byte_fallback": False, "fuse_unk": False},
    "unk_fused": {"pre": [metaspace("always", split=True)], "byte_fallback": False},
    "some_bytes": {"norm": [REPLACE], "lacks": ["<0x98>", "<0x04>"]},
    "no_unk": {"norm": [REPLACE], "lacks": ["<0x98>", "<0x04>"], "unk_token": None},
    "nfkc": {"norm": forms("NFKC"), "pre": [byte_level()], "tokens": [("<n>", "normalized")]},
    "lowercase": {"norm": [PREPEND, *forms("NFD Lowercase"), REPLACE], "post": BOS},
    "late_spaces": {"norm": [PREPEND, REPLACE, *forms("NFKC")]},
    "classic": {"pre": [{"type": "WhitespaceSplit"}], "byte_fallback": False, "fuse_unk": False},
    "classic_suffix": {"pre": [WHITESPACE], "byte_fallback": False, "end_of_word_suffix": "</w>"},
    "clip": {
        "norm": [NFC, SQUEEZE, *forms("Lowercase")],
        "pre": [split("Removed", True, Regex=CLIP), byte_level()],
        "post": ROBERTA,
        "unk_token": "</s>",
        "end_of_word_suffix": "</w>",
    },
}


@pytest.fixture
def write(tmp_path):
    def write_file(spec):
        path = tmp_path / "tokenizer.json"
        path.write_text(json.dumps(spec))
        return path

    return write_file


@pytest.mark.parametrize("name", FAMILIES)
def test_ids_whole_and_cut_everywhere(name, write):
    long_runs = [unit * 700 for unit in ["a", " ", "語", "😀", "e\u0301\u0323", "<s>"]]
    check(write(shape(**FAMILIES[name])), ["", *PROSE, *long_runs, *random_texts(ATOMS, 150)])


@pytest.mark.parametrize("name", FAMILIES)
def test_prose_and_invalid_bytes_stream_as_in_one_pass(name, write):
    """A stream fails where a few kilobytes have no cut."""
    rng = random.Random(5)
    atoms = [*(atom.encode() for atom in ATOMS), b"\x80", b"\xcc", b"\xe2\x96", b"\xfe"]
    texts = [(line * 120).encode() for line in PROSE]
    texts += [b"".join(rng.choices(atoms, k=size)) for size in [0, 9000, *[20] * 50]]
    vocab = write(shape(**FAMILIES[name]))
    want = encode(vocab, texts, SPECIAL)
    assert encode(vocab, texts, SPECIAL | AT_CUTS) == want
    assert encode(vocab, texts, SPECIAL | STREAMED) == want


@pytest.mark.parametrize("seed", range(24))
def test_added_tokens_with_any_flags(seed, write):
    rng = random.Random(seed)
    base = rng.choice(["qwen", "roberta", "llama2", "mistral", "metaspace_always", "gemma"])
    flags = ["special", "normalized", "lstrip", "rstrip", "single_word"]
    names = ["<n>", "<m>", "n><", "ab", "e", " t", "a ", "▁b", "e\u0301.", ">\u0338", "語"]
    chosen = rng.sample(flags, 3)
    tokens = [(name, " ".join(rng.sample(chosen, rng.randrange(3)))) for name in names]
    spec = shape(**FAMILIES[base] | {"tokens": rng.sample(tokens, 4)})
    check(write(spec), random_texts([*names, *"  \n\u3000abt_.▁\u0301\u0338", "<s>"], 80))


@pytest.mark.parametrize("joined", [[], [[".", "\n"]], [["\n", "\t"], ["\t", "▁"]]])
def test_added_tokens_that_merging_gives_too(joined, write):
    """The encoder leaves such a token in the text, unless a merge can join it to a neighbour."""
    merges = [["\n", "\n"], ["\t", "\t"], ["\n\n", "\n"], ["\t\t", "\t\t"], *joined]
    spec = shape(**FAMILIES["gemma"] | {"tokens": []})
    vocab = spec["model"]["vocab"]
    for name in [*"\n\t.", *map("".join, merges), "\t\t\t"]:
        vocab.setdefault(name, len(vocab))
    spec["model"]["merges"] += merges
    for name in ["\n", "\n\n", "\n\n\n", "\t", "\t\t", "\t\t\t", "\t\t\t\t", "e"]:
        spec["added_tokens"].append(added(name, vocab[name]))
    check(write(spec), random_texts([*"\n\n\n\t\t\t .▁é", "the", "<s>"], 150))


def test_a_token_in_stripped_white_space_still_matches(write):
    spec = shape(**FAMILIES["llama2"], tokens=[("<n>", "rstrip"), ("\n", ""), ("\t", "rstrip")])
    check(write(spec), random_texts([*"  \n\n\t\taabb", "<n>", "<n>"], 100))


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
)
def test_split_behaviors(behavior, invert, write):
    texts = random_texts(ATOMS, 60)
    steps = [split(behavior, invert, String="."), split(behavior, invert, Regex=r"\s|[ab]+|\.")]
    check(write(shape(pre=[*steps, byte_level(False)])), texts, modes=[0])
    check(write(shape([REPLACE], [split(behavior, invert, String="▁")])), texts, modes=[0])


def test_nfc_of_every_character_that_it_may_touch(write):
    chars = [chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000]
    marks = [char for char in chars if unicodedata.combining(char)]
    composed = [char for char in chars if unicodedata.normalize("NFD", char) != char]
    apart = [unicodedata.normalize("NFD", char) for char in composed]
    rng = random.Random(6)
    kinds = [marks, composed, "".join(apart)]
    texts = [
        " ".join(composed + apart),
        "".join(f"a\u0345{mark}\u0334" for mark in marks),
        "".join(rng.choice(rng.choice(kinds)) for _ in range(10000)),
        "a" + "".join(rng.choices(marks, k=5000)),
    ]
    want = [list(normalizers.NFC().normalize_str(text).encode()) for text in texts]
    vocab = write(shape(**FAMILIES["qwen"]))
    assert encode(vocab, [text.encode() for text in texts], DECODED) == want
    invalid = b"e\xff\xcc\x81%b\xcc"
    assert encode(vocab, [invalid % b"e\xcc\x81"], DECODED) == [[*invalid % "é".encode()]]


@pytest.mark.parametrize("name", ["falcon", "whisper", "llama2", "gemma", "mistral"])
def test_ids_decode_to_the_text(name, write):
    """A mark comes back as a space, and Metaspace cannot tell " a" from "a"."""
    rng = random.Random(7)
    texts = [text.replace("▁", "").encode() for text in random_texts(ATOMS, 100)]
    # The space that Llama 2 puts after a special token stays.
    texts = [text.replace(b">", b"") for text in texts] if name == "llama2" else texts
    texts += [rng.randbytes(size) for size in range(100)]
    texts = [b"a" + text for text in texts] if name == "mistral" else texts
    got = encode(write(shape(**FAMILIES[name])), texts, SPECIAL | NO_BOS | DECODED)
    assert list(map(bytes, got)) == texts


@pytest.mark.parametrize("name", ["llama2", "mistral"])
def test_the_prefix_space_stays_after_the_bos(name, write):
    assert encode(write(shape(**FAMILIES[name])), [b"a b"], DECODED) == [[*b"<s> a b"]]


def test_an_invalid_byte_without_a_token_is_refused(write):
    vocab = write(shape(**FAMILIES["neox"]))
    assert encode(vocab, [b"a\xfe."], DECODED) == [[*b"a\xfe."]]
    for how in 0, STREAMED:
        with pytest.raises(AssertionError, match=os.strerror(errno.EILSEQ)):
            encode(vocab, [b"a\xff\xfe."], how)


@pytest.mark.parametrize("name", ["neox", "phi3"])
def test_long_runs_end(name, write):
    """Quadratic work on any of these would outlast the test's time limit."""
    units = ["a", " ", "\t", "</s>", "\u0301\u0323"]
    spec = shape(**FAMILIES[name] | {"tokens": [("\t", "lstrip rstrip"), *BLANKS]})
    texts = [unit.encode() * (300_000 // len(unit.encode())) for unit in units]
    assert all(encode(write(spec), texts, SPECIAL))


def test_each_setting_has_its_own_fingerprint(write):
    base = {"norm": [REPLACE], "lacks": ["<0x04>"], "tokens": [("<n>", "normalized")]}
    changes = [
        {},
        {"norm": [REPLACE, NFC]},
        {"norm": [], "pre": [metaspace("never")]},
        *({"pre": [metaspace(scheme)]} for scheme in ("first", "always")),
        *({"pre": [split(how, String="a")]} for how in ("Isolated", "Removed")),
        {"pre": [split("Removed", True, String="a")]},
        *({"post": template(*names.split())} for names in ("<s> A", "A <s>", "<s> <s> A")),
        *({"tokens": [("<n>", f"normalized {flag}")]} for flag in ("lstrip", "single_word")),
        {"fuse_unk": False},
        {"unk_token": None},
        {"byte_fallback": False},
    ]
    assert len({fingerprint(write(shape(**base | change))) for change in changes}) == len(changes)


def test_a_setting_that_never_applies_leaves_the_fingerprint(write):
    plain = fingerprint(write(shape([REPLACE])))
    assert fingerprint(write(shape([REPLACE], unk_token=None, fuse_unk=False))) == plain
    assert fingerprint(write(shape([REPLACE], FAMILIES["gemma"]["pre"]))) == plain


@pytest.mark.parametrize(
    "settings, word",
    [
        ({"norm": [PREPEND], "pre": [metaspace("never")]}, "Prepend"),
        ({"norm": [REPLACE | {"content": "_"}]}, "Replace"),
        ({"norm": [REPLACE], "pre": [split(Regex=r"\s+")]}, "Split"),
        ({"norm": [REPLACE], "ignore_merges": True}, "ignore_merges"),
        ({"norm": [REPLACE], "unk_token": "?!", "byte_fallback": False}, "unk_token"),
        ({"pre": [metaspace("first") | {"replacement": "_"}]}, "replacement"),
        ({"pre": [digits(True), metaspace("always")]}, "Metaspace"),
        ({"pre": [digits(True), byte_level(prefix=True)]}, "add_prefix_space"),
        ({"pre": [byte_level()], "lacks": "Ą", "byte_fallback": True}, "byte_fallback"),
        ({"pre": [byte_level()], "post": template("A", "A")}, "template"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(settings, word, write):
    assert word in refusal(write(shape(**settings)))
