# SPDX-License-Identifier: MIT
"""SentencePiece models on their own, against sentencepiece."""

import itertools
import random
import subprocess
from pathlib import Path

import pytest
from folders import SAMPLE, llama_model, sentencepiece_model, write_folder
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from test_folders import compile_to
from test_tokenizer_ids import AT_CUTS, DECODED, SPECIAL, STREAMED, env, random_texts
from test_vocab_readers import encode, fingerprint, ids, refusal

SYMBOLS = "<sep>,<sep>>,\ufb01x,▁of▁,\n,ab"
ATOMS = [
    *"     \n\t\r\0\x01\x7f\xa0\u3000\u200b\ufeff▁▁.，aeAEÉ1²語ｶﾞ\u0301\u0323\u0338¨\ufdfa😀",
    *"\u1112\u1161\u11ab\ufb01x<>",
    *["<sep>", "<s>", "<unk>", "<ctl>", "<0x41>", " of ", " the", "ing", "ab", "ａb"],
]
OPTIONS = [
    {},
    {"byte_fallback": True, "user_defined_symbols": SYMBOLS, "control_symbols": "<ctl>"},
    {"add_dummy_prefix": False, "normalization_rule_name": "nmt_nfkc_cf", "unk_id": 5},
    {"remove_extra_whitespaces": False, "normalization_rule_name": "nfkc", "byte_fallback": True},
    {"normalization_rule_name": "identity", "user_defined_symbols": SYMBOLS},
    {"split_by_whitespace": False, "split_by_unicode_script": False},
    {
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "user_defined_symbols": SYMBOLS,
        "byte_fallback": True,
    },
]


@pytest.fixture
def write(tmp_path):
    return lambda model: write_folder(tmp_path, {"a.model": model}) / "a.model"


@pytest.mark.parametrize("options", OPTIONS)
def test_ids(write, options):
    model = sentencepiece_model(**options)
    path, reference = write(model), SentencePieceProcessor(model_proto=model)
    compiled = compile_to(path.with_name("compiled"), path)
    texts = ["", *ATOMS, *SAMPLE, *random_texts(ATOMS, 400)]
    want = reference.encode(texts)
    for vocab, flags in (path, 0), (path, AT_CUTS), (compiled, 0):
        got = encode(vocab, texts, flags)
        wrong = [text for text, a, b in zip(texts, got, want, strict=True) if a != b]
        assert not wrong, (flags, min(wrong, key=len))
    assert fingerprint(compiled) == fingerprint(path)
    long = "\n".join(SAMPLE) * 20
    assert ids(path, long, STREAMED) == reference.encode(long)


def test_control_symbols_match_only_as_special_tokens(write):
    model = sentencepiece_model(**OPTIONS[1])
    path, reference = write(model), SentencePieceProcessor(model_proto=model)
    want = [*reference.encode("a "), reference.piece_to_id("<ctl>"), *reference.encode(" b"), 2]
    assert ids(path, "a <ctl> b</s>", SPECIAL) == want
    texts = random_texts(ATOMS, 200)
    assert encode(path, texts, SPECIAL | AT_CUTS) == encode(path, texts, SPECIAL)
    assert bytes(ids(path, "  the   \ufb01rst ", DECODED)) == b"the first"


def test_offsets_and_parts_follow_the_normalizer(write):
    path = write(sentencepiece_model(**OPTIONS[1]))

    def bpe(command, *args, text=""):
        argv = [Path(env("BPE_BUILD")) / "bin/bpe", command, "--vocab", path, *args]
        return [int(word) for word in subprocess.check_output(argv, input=text.encode()).split()]

    found = bpe("encode", "--offsets", text="  \uff54he   \uff54he \t")
    assert found[::3] == ids(path, "the the")
    assert (found[2], found[-1]) == (7, 15)
    for text in random_texts([atom for atom in ATOMS if atom != "\0"], 30):
        want = ids(path, text)
        found = bpe("encode", "--offsets", text=text)
        assert found[::3] == want
        for offsets in found[1::3], found[2::3]:
            assert all(a <= b for a, b in itertools.pairwise([*offsets, len(text.encode())]))
        middle = len(text) // 2
        parts = "--markup", text[:middle], "--markup", text[middle:]
        assert bpe("prompt", *parts) == ids(path, text, SPECIAL)


def edited(model, edit):
    proto = sentencepiece_model_pb2.ModelProto.FromString(model)
    edit(proto)
    return proto.SerializeToString()


def test_the_normalizer_is_in_the_fingerprint(write):
    edits = [
        lambda proto: None,
        lambda proto: proto.normalizer_spec.ClearField("precompiled_charsmap"),
        lambda proto: setattr(proto.normalizer_spec, "remove_extra_whitespaces", False),
        lambda proto: setattr(proto.normalizer_spec, "add_dummy_prefix", False),
    ]
    assert len({fingerprint(write(edited(sentencepiece_model(), edit))) for edit in edits}) == 4


def test_refusals(write):
    for kind, name in ("unigram", "Unigram"), ("word", "word"), ("char", "char"):
        assert f'model type "{name}"' in refusal(write(sentencepiece_model(model_type=kind)))
    suffix = sentencepiece_model(treat_whitespace_as_suffix=True)
    assert "treat_whitespace_as_suffix" in refusal(write(suffix))
    edits = {
        "unused piece 300": lambda proto: setattr(proto.pieces[300], "type", 5),
        "escape_whitespaces": lambda proto: setattr(proto.normalizer_spec, "escape_whitespaces", 0),
        "character map": lambda proto: setattr(proto.normalizer_spec, "precompiled_charsmap", b"x"),
    }
    for cause, edit in edits.items():
        assert cause in refusal(write(edited(llama_model(), edit)))
    for size in random.Random(1).sample(range(16, len(llama_model())), 40):
        assert "truncated" in refusal(write(llama_model()[:size]))
