# SPDX-License-Identifier: MIT
"""The offsets of each id, against Hugging Face's, for a vocabulary of each shape."""

import json
import pickle
import random
import sys
from pathlib import Path

import libbpe
import pytest
import tokenizers

from deps import cache

sys.path.append(str(cache.CHECKOUT / "selftests/tokenizer"))
from test_tokenizer_shapes import ATOMS, FAMILIES, PREPEND, PROSE, REPLACE, byte_level, shape, split

# These are composed, decomposed, reordered or lengthened by some normalizer.
CHANGING = "AEİǅẞΣÉệ각가ﬁ½ｶﾞ㈱ﷺ¨΅\u0301\u0316\u0323\u0327\u0344\u0958\u0f73\u0f81\u11a8\u1161\u2126"
SINGLE_FORMS = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase"]
SEQUENCES = ["NFKC Lowercase", "NFD Lowercase NFC", "NFD NFC", "NFC NFKD"]


def untrimmed(node):
    if isinstance(node, list):
        return [*map(untrimmed, node)]
    if isinstance(node, dict):
        if node.get("type") == "RobertaProcessing":
            node = {"add_prefix_space": False} | node | {"trim_offsets": False}
        return {k: k != "trim_offsets" and untrimmed(v) for k, v in node.items()}
    return node


def random_texts(atoms, nr, seed=1):
    rng = random.Random(seed)
    return ["".join(rng.choices(atoms, k=rng.randint(1, 14))) for _ in range(nr)]


def check(spec, texts):
    ours = libbpe.Tokenizer.from_bytes(json.dumps(spec).encode())
    spec = spec | {"post_processor": untrimmed(spec["post_processor"])}
    theirs = tokenizers.Tokenizer.from_str(json.dumps(spec))
    for special in True, False:
        theirs.encode_special_tokens = not special
        for text in texts:
            want, got = theirs.encode(text), ours.encode(text, special=special, offsets=True)
            assert (got, got.offsets) == (want.ids, want.offsets), ascii(text)
    return ours


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family(name):
    runs = [unit * 1500 for unit in ["a", " ", "😀", "e\u0301\u0323"]]
    check(shape(**FAMILIES[name]), ["", *PROSE, *runs, *random_texts([*ATOMS, *CHANGING], 150)])


@pytest.mark.parametrize("forms", [*SINGLE_FORMS, *SEQUENCES])
def test_normalizers(forms):
    norm = [{"type": form} for form in forms.split()]
    texts = random_texts([*CHANGING, *"ae ▁", "<s>"], 200)
    check(shape(norm=norm, pre=[byte_level(prefix=True)]), texts)
    check(shape(norm=[*norm, PREPEND, REPLACE]), texts)


@pytest.mark.parametrize("seed", range(12))
def test_added_tokens_with_any_flags(seed):
    rng = random.Random(seed)
    base = ["qwen", "roberta", "llama2", "mistral", "metaspace_always", "gemma"][seed % 6]
    flags = ["special", "normalized", "lstrip", "rstrip", "single_word"]
    names = ["<n>", "<m>", "n><", "ab", "e", " t", "a ", "▁b", "e\u0301.", ">\u0338", "語"]
    tokens = [(name, " ".join(rng.sample(flags, rng.randrange(3)))) for name in names]
    spec = shape(**FAMILIES[base] | {"tokens": rng.sample(tokens, 4)})
    check(spec, random_texts([*names, *"  \n\u3000abt_.▁\u0301\u0338", "<s>"], 100, seed))


def test_removed_text_belongs_to_no_id():
    check(shape(pre=[split("Removed", Regex=r"\s"), byte_level()]), random_texts(ATOMS, 100))


@pytest.mark.parametrize("name", ["qwen", "llama2"])
def test_a_text_of_several_chunks(name):
    """Added tokens divide the text, which Hugging Face would otherwise merge as one piece."""
    ours = libbpe.Tokenizer.from_bytes(json.dumps(shape(**FAMILIES[name])).encode())
    unit = "".join(PROSE) + "<s>"
    once = ours.encode(unit, special=True, bos=False, offsets=True).offsets
    got = ours.encode(unit * 3000, special=True, bos=False, offsets=True).offsets
    shifts = range(0, 3000 * len(unit), len(unit))
    assert got == [(start + shift, end + shift) for shift in shifts for start, end in once]


def test_a_real_vocabulary(llama3, sample):
    check(json.loads(Path(llama3.vocab_path).read_bytes()), [sample, "a<|eot_id|> 🦀"])


def test_bytes_count_in_bytes(gpt2):
    assert gpt2.encode("a 🦀", offsets=True).offsets == [(0, 1), (1, 3), (2, 3), (2, 3)]
    assert gpt2.encode("a 🦀".encode(), offsets=True).offsets == [(0, 1), (1, 6), (2, 6), (2, 6)]
    assert gpt2.encode(b"\x80a\xff\xe2", offsets=True).offsets == [(0, 1), (1, 2), (2, 3), (3, 4)]


@pytest.mark.parametrize("name", ["qwen", "llama2", "unk"])
def test_strict_takes_a_control_word_apart(name):
    """Merging makes "the", which is a control token here."""
    spec = shape(**FAMILIES[name] | {"tokens": [("the", "")]})
    ours = libbpe.Tokenizer.from_bytes(json.dumps(spec).encode())
    for text in random_texts([*"ab .", "the", "<s>"], 50):
        got = ours.encode(text, strict=True, bos=False, offsets=True)
        assert got == ours.encode(text, strict=True, bos=False)
        for id, (start, end) in zip(got, got.offsets, strict=True):
            assert start < end
            token = ours.token_bytes(id).decode()
            assert token.strip() in (text[start:end].strip(), "")


def test_offsets_come_only_when_asked_for_and_pickle(gpt2):
    assert gpt2.encode("Hello").offsets is None
    ids = gpt2.encode("Hello world", offsets=True)
    assert pickle.loads(pickle.dumps(ids)).offsets == [(0, 5), (5, 11)]
    assert ids.offsets is ids.offsets
    with pytest.raises(ValueError, match="a device gives no offsets"):
        gpt2.encode("Hello", offsets=True, backend="device")
