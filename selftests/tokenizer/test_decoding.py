# SPDX-License-Identifier: MIT
"""Decoding and the names of tokens, against Hugging Face's tokenizer."""

import io
import lzma
import random
import struct
import subprocess

import pytest
from test_compiled import DATA, EXTRAS, compiled, foreign, part, patched, refusal, save, tiny
from test_tokenizer_ids import env, program
from test_tokenizer_shapes import FALLBACK, FAMILIES, FUSE, UNMARK, metaspace, shape, strip
from tokenizers import Tokenizer

DECODE, DECODE_SKIPPING, NAME_OF, ID_OF = range(4)
TOKENS = [
    *[("<n>", "normalized"), ("<M>", "special normalized"), ("▁x y", "normalized"), ("▁▁z▁", "")],
    *[("café", ""), ("Ġ語", ""), ("ĠĠq", "special"), ("<0x0a>", ""), ("  ", ""), ("q</w>", "")],
]


def ask(vocab, question, payloads):
    requests = b"".join(struct.pack("II", question, len(data)) + data for data in payloads)
    command = [program().with_name("decode_filter"), vocab]
    result = subprocess.run(command, input=requests, capture_output=True, timeout=120, check=True)
    out = io.BytesIO(result.stdout)
    sizes = (struct.unpack("i", out.read(4))[0] for _ in payloads)
    return [None if size < 0 else out.read(size) for size in sizes]


def packed(ids):
    return struct.pack(f"{len(ids)}I", *ids)


def decode(vocab, *lists, skip=False):
    return ask(vocab, DECODE_SKIPPING if skip else DECODE, [packed(ids) for ids in lists])


def check_decoding(vocab, reference, lists):
    """Hugging Face gives U+FFFD for what is not UTF-8, and ByteFallback for bytes beside it too."""
    for skip in False, True:
        want = reference.decode_batch(lists, skip_special_tokens=skip)
        for ids, text, got in zip(lists, want, decode(vocab, *lists, skip=skip), strict=True):
            assert got.decode(errors="replace") == text, [*map(reference.id_to_token, ids)]


def check_names(vocab, reference, more=()):
    ids = range(reference.get_vocab_size() + 1)
    names = [reference.id_to_token(id) for id in ids]
    assert ask(vocab, NAME_OF, [packed([id]) for id in ids]) == [
        name and name.encode() for name in names
    ]
    names = [*names[:-1], *more, "", " ", " a", "<0x4g>", "no such token", "x" * 70000]
    want = [None if id is None else packed([id]) for id in map(reference.token_to_id, names)]
    assert ask(vocab, ID_OF, [name.encode() for name in names]) == want


def check(spec, tmp_path):
    """The source, its compiled form, and that as another build would read it."""
    source = save(tmp_path / "source", spec)
    reference, rng = Tokenizer.from_file(str(source)), random.Random(8)
    names = reference.get_vocab()
    rare = [token["id"] for token in spec["added_tokens"]]
    rare += [names[name] for name in ("▁", "▁▁", "Ġ", "<0x20>", "</w>") if name in names]
    usual = sorted(id for name, id in names.items() if not "<0x80>" <= name <= "<0xFF>")
    lists = [[id] for id in usual]
    lists += [[rng.choice(rng.choice([rare, usual])) for _ in range(n % 7)] for n in range(700)]
    image = compiled(source, tmp_path / "out")
    (tmp_path / "foreign").write_bytes(foreign(image.read_bytes()))
    for vocab in source, image, tmp_path / "foreign":
        check_decoding(vocab, reference, lists)
        check_names(vocab, reference, [token["content"] for token in spec["added_tokens"]])


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - {"whisper", "late_spaces"}))
def test_each_shape_with_odd_added_tokens(name, tmp_path):
    tokens = [token for token in TOKENS if name != "clip" or token[0] != "▁x y"]
    check(shape(**FAMILIES[name] | {"tokens": tokens}), tmp_path)


@pytest.mark.parametrize(
    "family, steps",
    [
        *((family, None) for family in ("qwen", "llama2", "classic", "classic_suffix")),
        *(("mistral", [metaspace(scheme)]) for scheme in ("first", "always", "never")),
        ("mistral", [FALLBACK, metaspace("first")]),
        ("mistral", [FUSE, metaspace("first")]),
        ("llama2", []),
        ("llama2", [UNMARK, FUSE, strip(2)]),
        ("llama2", [UNMARK, strip(1), FALLBACK]),
        ("gemma", [UNMARK, FALLBACK, FUSE, strip(1)]),
        (
            "roberta",
            [{"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}, strip(1)],
        ),
        ("clip", [{"type": "BPEDecoder", "suffix": "</w>"}]),
        ("classic_suffix", [UNMARK | {"pattern": {"String": "</w>"}}, FUSE]),
    ],
)
def test_the_decoder_is_the_files_own(family, steps, tmp_path):
    spec = shape(**FAMILIES[family] | {"tokens": TOKENS[3:]})
    spec["decoder"] = None if steps is None else {"type": "Sequence", "decoders": steps}
    check(spec, tmp_path)


@pytest.mark.parametrize("name", ["BPE_VOCAB", "BPE_VOCAB_LLAMA3"])
def test_real_vocabularies(name):
    reference, rng = Tokenizer.from_file(env(name)), random.Random(9)
    ids = range(reference.get_vocab_size())
    lists = [[*rng.sample(ids, 8), *rng.sample(ids[-9:], 2)] for _ in range(500)]
    check_decoding(env(name), reference, lists)
    check_names(env(name), reference)


def test_a_decoder_that_cannot_be_followed_gives_the_bytes(tmp_path):
    spec = tiny("chars") | {"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True}}
    ids = [spec["model"]["vocab"][name] for name in ("▁ab", "<0x21>", "▁ab")]
    assert decode(save(tmp_path / "source", spec), ids) == [b"ab! ab"]


def test_the_space_after_the_bos_also_in_a_file_of_the_first_release(tmp_path):
    spec = tiny("chars")
    old = tmp_path / "old"
    old.write_bytes(lzma.decompress((DATA / "format1-chars.bpe.xz").read_bytes()))
    ids = [spec["model"]["vocab"][name] for name in ("<s>", "▁ab", "</s>", "<s>", "ab")]
    for vocab in save(tmp_path / "source", spec), old:
        assert decode(vocab, ids, ids[1:]) == [b"<s> ab</s><s>ab", b"ab</s><s>ab"]
        assert decode(vocab, ids, skip=True) == [b"abab"]


def test_gaps_and_the_padded_range_give_nothing(tmp_path):
    spec = shape(**FAMILIES["llama2"])
    words = spec["model"]["vocab"]
    gap, word = len(words), len(words) + 5
    words["▁zz"] = word
    source = save(tmp_path / "source", spec)
    assert decode(source, [gap, word, gap, word], [word + 1]) == [b"zz zz", None]

    image = compiled(source, tmp_path / "out")
    data = image.read_bytes()
    image.write_bytes(patched(data, part(data, EXTRAS).start, packed([word + 9])))
    assert decode(image, [word + 8, word, word + 1], [word + 9]) == [b"zz", None]


@pytest.mark.parametrize("field", [2, 38, 39, 40, 41, 42, 51, 52, 53, 54, 55, 56, -3, -2, -1])
def test_damaged_extras_are_refused(field, tmp_path):
    """The part is an array of 32-bit words, and these have limits."""
    spec = shape(**FAMILIES["clip"], tokens=[("<N>", "normalized"), ("café", "")])
    image = compiled(
        save(tmp_path / "source", spec | {"normalizer": {"type": "Lowercase"}}), tmp_path / "out"
    )
    data = image.read_bytes()
    extras = part(data, EXTRAS)
    at = (extras.stop if field < 0 else extras.start) + 4 * field
    image.write_bytes(patched(data, at, b"\xff\xff\xff\x7f"))
    assert "damaged" in refusal(image)
