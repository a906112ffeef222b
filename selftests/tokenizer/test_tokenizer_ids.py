# SPDX-License-Identifier: MIT
"""The tokenizer against Hugging Face's, and the reader against files good and bad."""

import json
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest
from tokenizers import Tokenizer, pre_tokenizers

SPECIAL, NO_BOS, STRICT, AT_CUTS, STREAMED, DECODED = 1, 2, 16, 1 << 8, 1 << 9, 1 << 10

TEXTS = [
    "",
    "\ufeffa\0b\r\n",
    "Tento soubor má název. Merkez благодаря nhiều việc.",
    "re\u0301sume\u0301 \u1112\u1161\u11ab 5 \u212b \u304b\u3099",
    "आज मौसम अच्छा है। วันนี้อากาศดี 今天天气很好，我们去公园散步吧。",
    "ok \U0001fae9 ok \U0001faea \u1c89's \U0002ebf0's \U000323b0's 1\U00010d40234",
    "say <|start|>user <|eot_id|> <|endoftext|><|endoftext|",
    "self.items[1234567].value\r\n\r\nHE'LL parseHTTPReply//\n",
    *(unit * 4000 for unit in ["gattaca", " \n", "xo", "\t ", "=", "7", "語"]),
]
ATOMS = [
    *"   \n\n\r\t\v\x1c\x85\xa0\u2028\u3000\u180e\u200b'''.,(-_ast0123٣²éяЖ語の。\u0301😀\0",
    *"'s 'S 'ſ 're 'Ve 'll 'd 'm the ing Hello <| |> <|endoftext|> <|eot_id|>".split(),
]


def env(name):
    return os.environ.get(name) or pytest.skip(f"{name} is not set")


def program():
    return Path(env("BPE_BUILD")) / "selftests/tokenizer/tokenize_filter"


def run(vocab, requests=b""):
    return subprocess.run([program(), vocab], input=requests, capture_output=True, timeout=120)


def encode(vocab, texts, flags):
    result = run(vocab, b"".join(struct.pack("II", flags, len(text)) + text for text in texts))
    assert result.returncode == 0, result.stderr
    words = iter(memoryview(result.stdout.split(b"\n", 1)[1]).cast("I"))
    return [[next(words) for _ in range(count)] for count in words]


def fingerprint(vocab):
    return run(vocab).stdout.split()[0].decode()


def check(vocab, texts, modes=(0, SPECIAL | NO_BOS)):
    reference = Tokenizer.from_file(str(vocab))
    for flags in modes:
        reference.encode_special_tokens = not flags & SPECIAL
        want = reference.encode_batch_fast(texts, add_special_tokens=not flags & NO_BOS)
        for how in (0, AT_CUTS):
            got = encode(vocab, [text.encode() for text in texts], flags | how)
            wrong = [t for t, w, g in zip(texts, want, got, strict=True) if w.ids != g]
            assert not wrong, (flags | how, min(wrong, key=len)[:200])


def random_texts(atoms, count):
    rng = random.Random(1)
    return [
        "".join(rng.choices(rng.sample(atoms, rng.randint(2, 12)), k=rng.choice([3, 30, 300])))
        for _ in range(count)
    ]


@pytest.fixture(params=["BPE_VOCAB", "BPE_VOCAB_LLAMA3"])
def vocab(request):
    return env(request.param)


def test_ids_equal_the_reference(vocab):
    sample = (Path(__file__).parents[1] / "data/sample.txt").read_text()
    chars = [chr(code) for code in range(0, 0x33000, 47) if not 0xD800 <= code < 0xE000]
    in_context = "".join(f"a{char}'s 1{char}234 " for char in chars)
    check(vocab, [*TEXTS, sample, in_context, *random_texts(ATOMS, 1500)])


def test_any_bytes_decode_to_themselves(vocab):
    rng = random.Random(2)
    texts = [*(rng.randbytes(size) for size in range(600)), *(text.encode() for text in TEXTS)]
    assert list(map(bytes, encode(vocab, texts, SPECIAL | NO_BOS | DECODED))) == texts


def added(content, id, special=False, normalized=False):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip"], False)
    return {"id": id, "content": content, "special": special, "normalized": normalized, **flags}


@pytest.fixture
def spec():
    """No merge makes "cab", and merges are not in the order of their ids."""
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab", "bc", "abc", "cab", "aa", "ÿ!"]
    return {
        "added_tokens": [
            added("<s>", 262, special=True),
            added("s>a", 263),
            added("a<", 264, normalized=True),
            added("<s>b", 265),
            added("  ", 266, normalized=True),
        ],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        "model": {
            "type": "BPE",
            "vocab": {token: id for id, token in enumerate(tokens)},
            "merges": ["b c", "a a", "a b", "a bc", "ÿ !"],
        },
    }


@pytest.fixture
def write(tmp_path):
    def write_file(content):
        path = tmp_path / "tokenizer.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write_file


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_added_tokens_and_merge_order(spec, write, ignore_merges):
    spec["model"]["ignore_merges"] = ignore_merges
    check(write(spec), random_texts([*"aabbc <s>\n", "<s>", "cab", "abc"], 500))


def test_added_tokens_that_the_model_lists(spec, write):
    """They are not byte-level spellings, so they are not found among the words."""
    listed = {"z z": 264, "語": 262, "z ": 263}
    spec["model"]["vocab"].update(listed)
    spec["added_tokens"] = [*(added(*item) for item in listed.items()), added("z  ", 265)]
    check(write(spec), random_texts([*"zz  語a"] * 2, 100))

    # The reference keeps the later of two equal keys, and would give 265.
    spec["added_tokens"].pop()
    twice = json.dumps(spec).replace('"z ": 263', '"z ": 263, "z ": 265')
    assert "tokens 263 and 265 are the same" in refusal(write(twice.encode()))


def test_an_invalid_byte_is_punctuation(spec, write):
    ids = spec["model"]["vocab"]
    assert encode(write(spec), [b"a\xff!b"], 0) == [[ids["a"], ids["ÿ!"], ids["b"]]]


def test_fingerprint_is_permanent():
    assert fingerprint(env("BPE_VOCAB")) == "c52651d0bbadc9fab65a5ba30733b9b3"


def test_fingerprint_follows_the_ids_and_not_the_layout(spec, write):
    model, first = spec["model"], fingerprint(write(spec))
    model["merges"] = [merge.split() for merge in model["merges"]]
    text = json.dumps(spec, indent=2, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    assert fingerprint(write(text.encode("utf-8-sig"))) == first

    seen = {first}
    for change in (
        model["merges"].reverse,
        lambda: model.update(ignore_merges=True),
        lambda: spec["added_tokens"][1].update(special=True),
    ):
        change()
        seen.add(fingerprint(write(spec)))
    assert len(seen) == 4


def refusal(path):
    result = run(path)
    assert result.returncode == 1 and f"{path}: " in result.stderr.decode()
    return result.stderr.decode().split(f"{path}: ")[1]


@pytest.mark.parametrize(
    "change, word",
    [
        (lambda s: s.update(normalizer={"type": "Precompiled"}), "Precompiled"),
        (lambda s: s.update(pre_tokenizer={"type": "UnicodeScripts"}), "UnicodeScripts"),
        (lambda s: s.update(post_processor={"type": "BertProcessing"}), "BertProcessing"),
        (lambda s: s["model"].update(continuing_subword_prefix="##"), "continuing_subword_prefix"),
        (lambda s: s["model"].update(type="Unigram"), "Unigram"),
        (lambda s: s.update(model={"vocab": [["a", 0.0]], "unk_id": 0}), "Unigram"),
        (lambda s: s.update(model={"vocab": {}, "max_input_chars_per_word": 9}), "WordPiece"),
        (lambda s: s["model"].update(dropout=0.1), "dropout"),
        (lambda s: s["model"]["merges"].append("x y"), '"x y"'),
        (lambda s: s["model"]["vocab"].update(zz=0), "id 0"),
        (lambda s: s["model"]["vocab"].update(zz=-1), '"zz"'),
        (lambda s: s["added_tokens"].append(added("  ", 267)), "the same"),
        (lambda s: s["added_tokens"][0].update(lstrip=1), "lstrip"),
        (lambda s: s["added_tokens"][0].update(id=900), "id 900"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(spec, write, change, word):
    change(spec)
    assert word in refusal(write(spec))


@pytest.mark.parametrize(
    "name, quoted",
    [
        ("a\x1b[2J\x7f\x9b2J語", "a?[2J???2J語"),
        ("語" * 30, "語" * 21 + "?"),
    ],
)
def test_a_refusal_is_printable_utf8(spec, write, name, quoted):
    spec["normalizer"] = {"type": name}
    assert f'"{quoted}"' in refusal(write(spec))


def test_broken_files_are_named(spec, write, tmp_path):
    assert "folder" in refusal(tmp_path)
    assert "No such file" in refusal(tmp_path / "missing")
    assert "empty" in refusal(write(b""))
    assert "Git LFS" in refusal(write(b"version https://git-lfs.github.com/spec/v1\n"))
    assert "HTML" in refusal(write(b"\n<!DOCTYPE html>"))
    assert "tokenizer.json" in refusal(write({"model_type": "gpt2"}))
    assert "invalid JSON" in refusal(write(b'{"a":' + b"[" * 100000))
    whole = json.dumps(spec, ensure_ascii=False).encode()
    for size in range(1, len(whole), 61):
        assert "truncated" in refusal(write(whole[:size]))
