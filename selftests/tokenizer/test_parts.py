# SPDX-License-Identifier: MIT
"""Parts and strict mode: what matches where, where each part starts, and the cuts."""

import json
import os
import random
from itertools import accumulate
from pathlib import Path

import pytest
from test_tokenizer_ids import env, program
from test_tokenizer_shapes import ATOMS, FAMILIES, PROSE, byte_level, metaspace, shape, split
from tokenizers import Tokenizer

from conformance import parts
from conformance.prompts import (
    DECODED,
    NO_BOS,
    PARTS,
    SPECIAL,
    STREAMED,
    STRICT,
    Prompt,
    ask,
    divide,
)
from deps import cache

# Raise it for a longer search.
ROUNDS = int(os.environ.get("BPE_PARTS_ROUNDS", "1"))
FLAGS = ["special", "normalized", "lstrip", "rstrip", "single_word"]
# Hugging Face's offsets slip after text that it drops, or whose unknown token it holds back.
NO_TOKEN = {"smollm": "\0\x04", "some_bytes": "😀\x04", "no_unk": "😀\x04"}


@pytest.fixture
def write(tmp_path):
    program()

    def write_file(spec):
        path = tmp_path / "tokenizer.json"
        path.write_text(json.dumps(spec))
        return path

    return write_file


def random_prompts(atoms, tokens, count, seed=0):
    rng = random.Random(seed)
    prompts = []
    for _ in range(count * ROUNDS):
        some = [*rng.sample(atoms, rng.randint(2, 10)), *rng.choices(tokens, k=2)]
        prompts.append(
            divide("".join(rng.choices(some, k=rng.choice([0, 3, 8, 40]))).encode(), rng)
        )
    return prompts


def prompt(*texts):
    """The texts take turns as markup and as untrusted text."""
    return Prompt([(text.encode(), not i % 2) for i, text in enumerate(texts)])


def encode(vocab, one, flags=PARTS | NO_BOS):
    return ask(vocab, ([one], flags))[0][0]


def banned(spec):
    """A single symbol cannot be taken apart, and the unknown token stands for other text too."""
    added = [token for token in spec["added_tokens"] if parts.is_control(token["content"])]
    words = spec["model"]["vocab"]
    exempt = [spec["model"].get("unk_token"), *(word for word in words if len(word) == 1)]
    return {token["id"] for token in added} - set(map(words.get, exempt))


def check(vocab, spec, prompts, no_token=""):
    oracle = parts.Oracle(spec)
    assert oracle.compare(vocab, prompts, set(no_token).isdisjoint) == ""
    assert parts.one_pass(vocab, prompts, oracle.controls) == ""
    assert parts.cuts_hold(vocab, prompts) == ""
    assert parts.strict(vocab, prompts, banned(spec)) == ""


@pytest.mark.parametrize("name", FAMILIES)
def test_each_shape_against_the_reference(name, write):
    spec = shape(**FAMILIES[name])
    prompts = random_prompts([*ATOMS, *PROSE], ["<s>", "</s>", "<n>", "<m>", "<12>"], 100)
    check(write(spec), spec, prompts, NO_TOKEN.get(name, ""))


@pytest.mark.parametrize("name", ["BPE_VOCAB", "BPE_VOCAB_LLAMA3"])
def test_real_vocabularies_against_the_reference(name):
    program()
    vocab = Path(env(name))
    spec = json.loads(vocab.read_text())
    tokens = [token["content"] for token in spec["added_tokens"][:10]]
    prompts = random_prompts([*ATOMS, *PROSE, "<|", "|>", "gattaca" * 9], tokens, 200)
    check(vocab, spec, prompts)

    # Inside a character, the ids' own bytes say which of them holds the part's first.
    reference = Tokenizer.from_file(str(vocab))
    for one, got in zip(prompts, *ask(vocab, (prompts, PARTS | NO_BOS)), strict=True):
        ends = list(accumulate(len(reference.id_to_token(id)) for id in got.ids))
        assert got.starts == [sum(end <= offset for end in ends) for offset in one.offsets]


@pytest.mark.parametrize("seed", range(12))
def test_added_tokens_with_any_flags(seed, write):
    """Merging can make "ing" and "12", so those are taken apart outside markup."""
    rng = random.Random(seed)
    base = ["qwen", "roberta", "llama2", "mistral", "metaspace_always", "gemma"][seed % 6]
    names = ["<n>", "<m>", "ing", "12", "語"]
    tokens = [(name, " ".join(rng.sample(FLAGS, rng.randrange(3)))) for name in names]
    spec = shape(**FAMILIES[base] | {"tokens": [*tokens, ("\n\n", "special")]})
    atoms = [*"  \n\n\u3000abt_.▁3\u0301\u0338", "<s>", "e\u0301", "\u212b"]
    check(write(spec), spec, random_prompts(atoms, names, 80, seed))


@pytest.mark.parametrize("seed", range(12))
def test_cuts_hold_for_overlapping_tokens_and_invalid_bytes(seed, write):
    rng = random.Random(seed)
    base = ["qwen", "roberta", "llama2", "mistral", "metaspace_always", "gemma"][seed % 6]
    names = ["<n>", "n><", "ab", "e", " t", "a ", "▁b", "e\u0301.", ">\u0338", "\n", "\n\n", "\na"]
    chosen = rng.sample(FLAGS, 3)
    tokens = [(name, " ".join(rng.sample(chosen, rng.randrange(3)))) for name in names]
    spec = shape(**FAMILIES[base] | {"tokens": rng.sample(tokens, 5)})
    prompts = random_prompts([*names, *"  \n\u3000abt_.▁\u0301\u0338"], ["<s>", "<n>"], 100, seed)
    prompts += [Prompt(rng.sample(one.parts, len(one.parts))) for one in prompts]
    vocab = write(spec)
    assert parts.one_pass(vocab, [one.all_as(True) for one in prompts], []) == ""
    assert parts.cuts_hold(vocab, prompts) == ""
    assert parts.strict(vocab, prompts, banned(spec)) == ""


@pytest.mark.parametrize("family", ["qwen", "llama2"])
def test_removed_text_starts_at_the_next_id(family, write):
    pre = [split("Removed", String="."), *([byte_level(False)] if family == "qwen" else [])]
    spec = shape(**FAMILIES[family] | {"pre": pre})
    check(write(spec), spec, random_prompts([*"....ab \n語", "the"], ["<s>"], 60))


@pytest.mark.parametrize("flags", ["", "normalized"])
def test_untrusted_text_neither_completes_nor_hides_a_token(flags, write):
    names = ["<n>", "<n>!", "!<n", "\n", "\n!"]
    spec = shape(**FAMILIES["qwen"], tokens=[(name, flags) for name in names])
    vocab, ids = write(spec), {token["content"]: token["id"] for token in spec["added_tokens"]}
    for texts, want in [
        (["<n>!"], ["<n>!"]),
        (["<", "", "n>"], ["<n>"]),
        (["<n>", "!"], ["<n>"]),
        (["", "!", "<n>"], ["<n>"]),
        (["", "\n!"], ["\n"]),
        (["<n", ">"], []),
        (["<", "n", ">"], []),
        (["", "<n>"], []),
        (["e\u0301\u212b<n>", "\u0301\u0323"], ["<n>"]),
        (["", "e\u0301" * 3 + "<", "n>"], []),
        (["", "\u0344" * 3, "<n>", "<n>"], ["<n>"]),
    ]:
        got = [id for id in encode(vocab, prompt(*texts)).ids if id in ids.values()]
        assert got == [ids[name] for name in want], texts


def test_a_character_that_nfc_makes_from_untrusted_text_is_no_markup(write):
    spec = shape(**FAMILIES["qwen"], tokens=[("<ệ", "normalized"), ("ệ>", "normalized")])
    vocab, ids = write(spec), {token["id"] for token in spec["added_tokens"]}
    for texts, matches in [
        (["<e\u0323", "", "\u0302"], True),
        (["<e\u0323\u0302", "\u0316"], True),
        (["<e\u0323", "\u0302"], False),
        (["<e", "\u0302", "\u0323"], False),
        (["", "e", "\u0323\u0302>"], False),
    ]:
        assert bool(ids & {*encode(vocab, prompt(*texts)).ids}) == matches, texts
    assert encode(vocab, prompt("\0e", "\u0301", "\0")).starts[1] == 1


def test_a_word_that_only_ignore_merges_gives_is_taken_apart(write):
    spec = shape(pre=[byte_level()], ignore_merges=True)
    word = spec["model"]["vocab"]["tool"] = len(spec["model"]["vocab"])
    spec["added_tokens"].append(spec["added_tokens"][0] | {"content": "tool", "id": word})
    vocab = write(spec)
    assert encode(vocab, prompt("tool"), NO_BOS).ids == [word]
    assert word not in encode(vocab, prompt("tool"), STRICT).ids
    check(vocab, spec, random_prompts([*" .\n1", "to", "ol"] * 2, ["tool"], 60))


def test_an_unknown_token_that_is_also_a_word(write):
    spec = shape(pre=[metaspace("never")], byte_fallback=False, unk_token="ing", fuse_unk=False)
    word = spec["model"]["vocab"]["ing"]
    spec["added_tokens"].append(spec["added_tokens"][0] | {"content": "ing", "id": word})
    merges = spec["model"]["merges"]
    spec["model"]["merges"] = [pair for pair in merges if "ing" not in pair]
    vocab = write(spec)
    assert encode(vocab, prompt("ing"), 0).ids == [word]
    assert encode(vocab, prompt("ing😀"), STRICT | DECODED).ids == [*b"inging"]
    assert encode(vocab, prompt("ing😀"), STRICT).ids.count(word) == 1


def test_starts_around_text_without_a_token(write):
    """Ж becomes two byte tokens, and 😀 and U+0004 have no token."""
    texts = ["Ж", "😀", "Ж", "\x04", "😀", "", "Ж", "😀"]
    assert encode(write(shape(**FAMILIES["no_unk"])), prompt(*texts)).starts == [
        *[0, 2, 2, 4, 4, 4, 4, 6]
    ]
    texts = ["a", "😀", "\x04", "a", "😀"]
    assert encode(write(shape(**FAMILIES["some_bytes"])), prompt(*texts)).starts == [0, 1, 1, 2, 3]


@pytest.mark.parametrize("text", ["<s>", "Ж"])
def test_hundreds_of_parts_start_in_one_piece(text, write):
    one = Prompt(
        [(b"\n" + text.encode()[:1], True), *[(b"", True)] * 300, (text.encode()[1:], True)]
    )
    got = encode(write(shape(**FAMILIES["qwen"])), one)
    assert got.starts == [0, *[len(got.ids) - 1] * 301]


def test_starts_count_the_bos_and_not_the_eos(write):
    vocab = write(shape(**FAMILIES["whisper"]))
    got = encode(vocab, prompt("", "\0", "<s>", ""), PARTS)
    assert (len(got.ids), got.starts) == (6, [2, 2, 3, 4])
    assert encode(vocab, prompt(""), PARTS).starts == [2]


@pytest.mark.parametrize("flags", [SPECIAL | STRICT, SPECIAL | PARTS, STRICT | PARTS])
def test_modes_do_not_combine(flags, write):
    with pytest.raises(cache.Error, match="Invalid argument"):
        encode(write(shape(**FAMILIES["qwen"])), prompt("a"), flags)


@pytest.mark.parametrize("name", ["qwen", "llama2"])
def test_long_texts_and_many_parts(name, write):
    """Quadratic work on any of these would outlast the test's time limit."""
    spec = shape(**FAMILIES[name] | {"tokens": [("<n>", "normalized"), ("ing", ""), ("\n", "")]})
    vocab = write(spec)
    for unit in ["a", "\u0301\u0323", "<s>", " <n>\n", "e\u0301▁sing "]:
        many = Prompt([(unit.encode(), True)] * 100_000)
        mixed = Prompt([(unit.encode(), bool(i % 2)) for i in range(100_000)])
        (got, other), (want,) = ask(vocab, ([many, mixed], PARTS), ([many], SPECIAL))
        assert got.ids == want.ids
        assert other.starts == sorted(other.starts)
    assert other.ids.count(spec["model"]["vocab"]["ing"]) == 50_000
    assert len(set(other.starts)) == 100_000
    assert encode(vocab, many, STRICT | STREAMED) == encode(vocab, many, STRICT)
