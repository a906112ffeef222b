# SPDX-License-Identifier: MIT
"""Normalizers, white-space splitters and suffixes, against Hugging Face's tokenizer."""

import functools
import json
import random
import struct
import sys
import unicodedata

import pytest
from test_compiled import FORMAT_AT, compiled, save
from test_parts import prompt, random_prompts
from test_tokenizer_ids import (
    AT_CUTS,
    DECODED,
    SPECIAL,
    STREAMED,
    check,
    encode,
    env,
    fingerprint,
    random_texts,
    refusal,
)
from test_tokenizer_shapes import (
    FAMILIES,
    PREPEND,
    REPLACE,
    SQUEEZE,
    WHITESPACE,
    byte_level,
    forms,
    metaspace,
    shape,
)
from tokenizers import Tokenizer, normalizers

from conformance import parts
from conformance.prompts import NO_BOS, PARTS, ask

NAMES = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase"]
# Each of these depends on the order of the normalizers, grows, shrinks, or joins its neighbour.
ODD = [
    *"  \nAaEeJIiSΣ.<>ℌᴬİẞȺΐᾼǅǰ①ﬁ㌀ﷺ¨´\xa0\u3000▁ｶﾞ가ㄱㅏㄳ＜＞ｓ𝐀\u212b\u2126\u1c90\ua7cb",
    *"\u0301\u0307\u030c\u0323\u0338\u0344\u0345\u0e33\u0f77\u1161\u11a8\U0001d160",
    *["<s>", "<S>", "<n>", "the", "ING"],
]


@pytest.fixture
def write(tmp_path):
    return functools.partial(save, tmp_path / "tokenizer.json")


@functools.cache
def every_character():
    return [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]


@pytest.mark.parametrize("names", [*NAMES[1:], "NFKC Lowercase", "Lowercase NFKD Lowercase NFC"])
def test_every_character_is_normalized_alike(names, write):
    chars = [
        char
        for char in every_character()
        if char < "\U00020000" or "\U0002f800" <= char < "\U00030000"
    ]
    marks = [char for char in chars if unicodedata.combining(char)]
    mapped = [char for char in chars if unicodedata.normalize("NFKD", char).lower() != char]
    rng = random.Random(10)
    kinds = [marks, mapped, ODD, unicodedata.normalize("NFKD", "".join(mapped))]
    texts = [
        "".join(chars),
        "".join(rng.choice(rng.choice(kinds)) for _ in range(20000)),
        "A" + "".join(rng.choices([*marks, *"ﾞ\u0f77" * 99], k=3000)),
    ]
    reference = normalizers.Sequence([getattr(normalizers, name)() for name in names.split()])
    vocab = write(shape(forms(names), [byte_level()]))
    got = encode(vocab, [text.encode() for text in texts], DECODED)
    assert [*map(bytes, got)] == [reference.normalize_str(text).encode() for text in texts]


def test_invalid_bytes_pass_the_normalizers_unchanged(write):
    vocab = write(shape(forms("NFKC Lowercase"), [byte_level()]))
    got = encode(vocab, [b"E\xff\xcc\x81E\xcc\x81\xc3"], DECODED)
    assert got == [[*b"e\xff\xcc\x81\xc3\xa9\xc3"]]


@pytest.mark.parametrize("seed", range(24))
def test_sequences_in_any_order(seed, write):
    rng = random.Random(seed)
    family = FAMILIES[
        ["roberta", "llama2", "gemma", "metaspace_always", "classic", "clip"][seed % 6]
    ]
    norm = [*family.get("norm", []), *forms(" ".join(rng.choices(NAMES, k=rng.randint(1, 4))))]
    flags = ["special", "lstrip", "rstrip", "single_word", *["normalized"] * 3 * (seed % 6 != 1)]
    names = ["<N>", "ﬁ", "E", "é.", ">\u0338", "ㄱ", "i\u0307"]
    tokens = [(name, " ".join(rng.sample(flags, 2))) for name in rng.sample(names, 3)]
    spec = shape(**family | {"norm": rng.sample(norm, len(norm)), "tokens": tokens})
    vocab = write(spec)
    check(vocab, random_texts([*ODD, *names], 80))
    prompts = random_prompts(ODD, names, 40, seed)
    assert parts.one_pass(vocab, [one.all_as(True) for one in prompts], []) == ""
    assert parts.cuts_hold(vocab, prompts) == ""


@pytest.mark.parametrize("name", ["nfkc", "late_spaces"])
def test_the_longest_expansion_keeps_to_the_modules_limit(name, write):
    """bpe_max_tokens() allows 12 ids a byte."""
    spec = shape(**FAMILIES[name])
    text = "ﷺ".encode() * 3000
    results = [encode(write(spec), [text], how)[0] for how in (0, AT_CUTS)]
    assert results[0] == results[1]
    assert 9 * len(text) < len(results[0]) <= 12 * len(text)


def test_untrusted_text_is_no_markup_once_it_is_normalized(write):
    spec = shape(forms("NFKC Lowercase"), [byte_level()], tokens=[("<fi>", "normalized")])
    vocab, token = write(spec), spec["added_tokens"][-1]["id"]
    for texts, matches in [
        (["＜Ｆi＞"], True),
        (["", "ﷺİ", "<ﬁ>", "ﷺ"], True),
        (["", "＜Ｆi＞"], False),
        (["ﷺ<", "ﬁ", ">"], False),
        (["İİ<fi", "＞"], False),
    ]:
        ((got,),) = ask(vocab, ([prompt(*texts)], PARTS | NO_BOS))
        assert (token in got.ids) == matches, texts


@pytest.mark.parametrize("kind", ["Whitespace", "WhitespaceSplit"])
def test_every_character_is_split_alike(kind, write):
    """A run of unknown characters gives one id for each piece."""
    model = {"type": "BPE", "vocab": {"?": 0, "a": 1, "a</w>": 2}, "merges": [], "unk_token": "?"}
    model["end_of_word_suffix"] = "</w>"
    chars = [
        char
        for char in every_character()
        if char < "\U00034000" or "\U000e0000" <= char < "\U000e1000"
    ]
    texts = ["a".join(chars[at : at + 4096]) for at in range(0, len(chars), 4096)]
    vocab = write({"pre_tokenizer": {"type": kind}, "model": model})
    want = Tokenizer.from_file(str(vocab)).encode_batch_fast(texts)
    assert encode(vocab, [text.encode() for text in texts], 0) == [one.ids for one in want]


@pytest.mark.parametrize(
    "options",
    [
        {"fuse_unk": False},
        {"unk_token": None},
        {"pre": []},
        {"end_of_word_suffix": "_"},
        {"pre": [WHITESPACE, byte_level(False)], "ignore_merges": True},
        {"pre": [byte_level()], "lacks": ["$", "Ą</w>"], "unk_token": "<unk>", "fuse_unk": True},
        {"pre": [byte_level()], "lacks": ["$", "Ą</w>"]},
    ],
)
def test_suffixes_with_long_pieces_and_unknown_text(options, write):
    atoms = [*"  abet_語$\x04😀.", "the", "ing", "</w>"]
    texts = [*random_texts(atoms, 100), *random_texts([a for a in atoms if a != " "], 50)]
    check(write(shape(**FAMILIES["classic_suffix"] | options)), [*texts, "ab" * 3000], modes=[0])


def test_a_control_token_that_merging_gives_is_taken_apart_despite_a_suffix(write):
    spec = shape(**FAMILIES["classic_suffix"])
    words = spec["model"]["vocab"]
    made = [left + right for left, right in spec["model"]["merges"] if (left + right)[0].isalpha()]
    texts = [word.removesuffix("</w>") if "</w>" in word else word + "a" for word in made]
    spec["added_tokens"] += [
        spec["added_tokens"][0] | {"content": w, "id": words[w]} for w in {*made}
    ]
    vocab, banned = write(spec), {words[word] for word in made}
    plain = {id for ids in encode(vocab, [text.encode() for text in texts], 0) for id in ids}
    assert {word.endswith("</w>") for word in made if words[word] in plain} == {False, True}
    assert parts.strict(vocab, [prompt("", text) for text in texts], banned) == ""


@pytest.mark.parametrize("name", ["nfkc", "lowercase", "clip", "classic_suffix"])
def test_text_that_is_all_changed_still_has_cuts(name, write):
    vocab, texts = write(shape(**FAMILIES[name])), ["ＴＨＥ ﬁRST ÉTÉ. <S> ".encode() * 900]
    assert encode(vocab, texts, SPECIAL | STREAMED) == encode(vocab, texts, SPECIAL)


def test_fingerprints_and_formats(write, tmp_path):
    """Only a file that 0.1.0 would misread has the format that it refuses."""

    def identity(names, **options):
        vocab = write(shape(forms(names), [byte_level()], **options))
        data = compiled(vocab, tmp_path / "out").read_bytes()
        return fingerprint(vocab), struct.unpack_from("<I", data, FORMAT_AT)[0]

    old = [identity(""), identity("NFC")]
    new = [identity(names) for names in [*NAMES[1:], "NFKC Lowercase", "Lowercase NFKC"]]
    new += [identity("", end_of_word_suffix="</w>")]
    assert len({*old, *new}) == len(old + new)
    assert [format for _, format in old + new] == [1] * len(old) + [2] * len(new)
    assert [identity("", end_of_word_suffix=""), identity("NFD NFC")] == old
    assert identity("NFKD NFC Lowercase Lowercase") == identity("NFKC Lowercase")


@pytest.mark.parametrize(
    "settings, word",
    [
        ({"norm": forms("NFC Lowercase " * 4)}, "Lowercase"),
        ({"norm": [SQUEEZE], "pre": [byte_level()]}, "Replace"),
        (FAMILIES["clip"] | {"tokens": [("a b", "normalized")]}, "Replace"),
        ({"norm": [REPLACE], "pre": [WHITESPACE]}, "Whitespace"),
        ({"norm": [REPLACE, *forms("NFKC")], "pre": [metaspace("never")]}, "Metaspace"),
        (
            {"norm": [PREPEND, REPLACE, *forms("NFKC")], "tokens": [("<n>", "normalized")]},
            "Prepend",
        ),
        (
            {"norm": forms("NFKC"), "pre": [metaspace("first")], "tokens": [("f", "normalized")]},
            "first",
        ),
        (FAMILIES["classic_suffix"] | {"byte_fallback": True}, "byte_fallback"),
        (FAMILIES["classic_suffix"] | {"pre": [metaspace("never")]}, "Metaspace"),
        (FAMILIES["clip"] | {"end_of_word_suffix": "語"}, "end_of_word_suffix"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(settings, word, write):
    assert word in refusal(write(shape(**settings)))


CUT = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
FILL = {"strategy": {"Fixed": 16}, "direction": "Right", "pad_id": 50256, "pad_type_id": 0}


@pytest.mark.parametrize(
    "change, text, want",
    [
        ({"normalizer": {"type": "NFKC"}}, "ﬁve m²", [13261, 285, 17]),
        ({"normalizer": {"type": "Lowercase"}}, "RAIN in ÉVORA", [3201, 287, 38251, 85, 5799]),
        ({"truncation": CUT, "padding": FILL}, "Rain fell.", [31443, 3214, 13]),
    ],
)
def test_gpt2_with_other_settings(change, text, want, write):
    with open(env("BPE_VOCAB"), "rb") as file:
        vocab = write(json.load(file) | change)
    assert encode(vocab, [text.encode()], 0) == [want]
    assert (fingerprint(vocab) == fingerprint(env("BPE_VOCAB"))) == ("padding" in change)


@pytest.mark.parametrize("suffix, want", [(None, [9, 4, 9, 1, 0]), ("</w>", [10, 7, 9, 5, 0])])
def test_classic_bpe(suffix, want, write):
    names = "<unk> a n r , a</w> n</w> ,</w> ra ran ran</w>".split()
    model = {"vocab": {name: id for id, name in enumerate(names)}, "unk_token": "<unk>"}
    model |= {"merges": ["r a", "ra n", "ra n</w>"], "end_of_word_suffix": suffix}
    vocab = write({"pre_tokenizer": WHITESPACE, "model": model})
    assert encode(vocab, [b"ran,  rana z"], 0) == [want]
