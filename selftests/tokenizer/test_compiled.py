# SPDX-License-Identifier: MIT
"""Compiled vocabularies: the same ids, in this release and later ones, or a refusal."""

import ctypes
import hashlib
import json
import lzma
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest
from test_tokenizer_ids import (
    AT_CUTS,
    DECODED,
    SPECIAL,
    STRICT,
    added,
    encode,
    env,
    random_texts,
    run,
)
from test_tokenizer_shapes import (
    ATOMS,
    FAMILIES,
    NFC,
    PREPEND,
    PROSE,
    REPLACE,
    byte_level,
    shape,
    split,
    template,
    usual_decoder,
)
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

from deps import vocab_files

DATA = Path(__file__).parents[1] / "data"
TEXTS = [text.encode() for text in ["", *PROSE, "語" * 300, *random_texts(ATOMS, 40)]]
ORIGINS, SETTINGS, PATTERNS, POOL, TOKENS, MERGES, ADDED, TABLES, EXTRAS = range(9)
FORMAT_AT, TABLES_AT, ABI_AT, SIZE_AT, PARTS_AT = 16, 20, 22, 24, 32

# By COMPILED_TABLES.  Add a line for a new version, and never change one.
TABLE_HASHES = {
    1: {"bytes": "e5fb903b1b8d6415", "chars": "6dc1774d678df2f6"},
    2: {"bytes": "f5215bbd1a42ca63", "chars": "b6869e1ad851bf0d", "seams": "42ed07e1e676eb99"},
}


def bpe(*args, **options):
    command = [Path(env("BPE_BUILD")) / "bin/bpe", *args]
    return subprocess.run(command, capture_output=True, timeout=120, **options)


def compiled(source, out):
    result = bpe("compile", "--vocab", source, "-o", out)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    return out


def part(data, index):
    offset, size = struct.unpack_from("<QQ", data, PARTS_AT + 16 * index)
    return slice(offset, offset + size)


def patched(data, at, new):
    """With the checksum made right again."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    rest = (data[:at] + new + data[at + len(new) :])[FORMAT_AT:]
    return data[:8] + struct.pack("<Q", xxh3(rest, len(rest))) + rest


def foreign(data, field=TABLES_AT):
    """As another build might have written it."""
    tables = part(data, TABLES)
    return patched(patched(data, tables.start, b"\xff" * 4096), field, b"\xff\xff")


def behaviour(vocab):
    modes = [0, SPECIAL | AT_CUTS, SPECIAL | DECODED]
    requests = [struct.pack("II", mode, len(text)) + text for mode in modes for text in TEXTS]
    result = run(vocab, b"".join(requests))
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(vocab):
    result = bpe("encode", "--vocab", vocab, input=b"")
    assert (result.returncode, result.stdout) == (1, b"")
    return result.stderr.decode()


def tiny(kind):
    """The files in data/ were compiled from these, so they never change."""
    space = "▁" if kind == "chars" else "Ġ"
    letters = ["é", "語", "<0x21>"] if kind == "chars" else [*"Ã©èªŀ!"]
    merges = [["a", "b"], [space, "ab"], ["b", "c"], ["a", "bc"], ["ab", "ab"]]
    merges += [["é", "語"]] if kind == "chars" else [["Ã", "©"], ["è", "ª"], ["èª", "ŀ"]]
    merges += [["a", "é" if kind == "chars" else "Ã"], [space + "ab", "abab"]]
    merges += [[space + "ababab", "abab"]]
    names = ["<unk>", "<s>", "</s>", space, *"abc", *letters, *map("".join, merges)]
    tokens = [added(name, id, special=True) for id, name in enumerate(names[:3])]
    tokens.append(added("<n>", len(names), normalized=True) | {"rstrip": True})
    vocab = {name: id for id, name in enumerate(names)}
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": "<unk>"}
    norm, pre = [NFC], [split("MergedWithNext", String="c"), byte_level()]
    if kind == "chars":
        norm, pre = [PREPEND, REPLACE], []
        model |= {"byte_fallback": True, "fuse_unk": True}
    return {
        "added_tokens": tokens,
        "normalizer": {"type": "Sequence", "normalizers": norm},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre},
        "post_processor": template("<s>", "<unk>", "A", "</s>"),
        "decoder": usual_decoder(norm, pre, None),
        "model": model,
    }


@pytest.fixture(params=["bytes", "chars"])
def kind(request):
    return request.param


def save(path, spec):
    path.write_text(json.dumps(spec))
    return path


@pytest.fixture
def source(tmp_path):
    return save(tmp_path / "source", tiny("bytes"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("name", ["BPE_VOCAB", "BPE_VOCAB_LLAMA3"])
def test_a_real_vocabulary_behaves_as_its_source(name, out):
    assert behaviour(compiled(env(name), out)) == behaviour(env(name))


@pytest.mark.parametrize(
    "name", "neox falcon roberta whisper byte_unk phi3 metaspace_always gemma no_unk".split()
)
def test_each_shape_behaves_as_its_source_mapped_and_rebuilt(name, source, out):
    want = behaviour(save(source, shape(**FAMILIES[name])))
    assert behaviour(compiled(source, out)) == want
    out.write_bytes(foreign(out.read_bytes()))
    assert behaviour(out) == want


def test_strict_mode_still_takes_a_merged_control_token_apart(source, out):
    spec = shape(**FAMILIES["qwen"], tokens=[("ing", "special")])
    word = spec["model"]["vocab"]["ing"]
    vocab = compiled(save(source, spec), out)
    assert encode(vocab, [b"ing"], 0) == [[word]]
    assert encode(vocab, [b"ing"], STRICT) == encode(source, [b"ing"], STRICT) != [[word]]


def test_compiling_is_deterministic_and_rebuilds_foreign_tables(source, out, tmp_path):
    data = compiled(source, out).read_bytes()
    assert compiled(source, out).read_bytes() == data
    out.write_bytes(foreign(data, ABI_AT))
    assert behaviour(out) == behaviour(source)
    assert compiled(out, tmp_path / "again").read_bytes() == data


def test_input_and_output_may_be_pipes(source, tmp_path):
    data = bpe("compile", "--vocab", "/dev/stdin", "-o", "-", input=source.read_bytes()).stdout
    assert not data[part(data, ORIGINS)]
    (text := tmp_path / "text").write_text("ab abc")
    want = bpe("encode", "--vocab", source, text, check=True).stdout
    assert bpe("encode", "--vocab", "/dev/stdin", text, input=data).stdout == want


def tiny_with_seams():
    """Only a model that has a token for every byte has seams."""
    spec = tiny("bytes")
    vocab = spec["model"]["vocab"]
    spec["added_tokens"].pop()
    for name in [*sorted(ByteLevel.alphabet()), "èªŀèªŀ"]:
        vocab.setdefault(name, len(vocab))
    spec["model"]["merges"].append(["èªŀ", "èªŀ"])
    return spec


@pytest.mark.parametrize("name", ["bytes", "chars", "seams"])
def test_changed_tables_have_a_new_version(name, source, out):
    spec = tiny_with_seams() if name == "seams" else tiny(name)
    data = compiled(save(source, spec), out).read_bytes()
    (version,) = struct.unpack_from("<H", data, TABLES_AT)
    digest = hashlib.sha256(data[part(data, TABLES)]).hexdigest()[:16]
    assert digest == TABLE_HASHES[version][name], "raise COMPILED_TABLES"


def test_a_file_of_format_1_always_opens(kind, source, out):
    data = lzma.decompress((DATA / f"format1-{kind}.bpe.xz").read_bytes())
    texts = ["", "ab abc ababababab aé語!?? e\u0301<n>  <s>cab <n> c"]
    reference = Tokenizer.from_file(str(save(source, tiny(kind))))
    for file in (data, foreign(data)):
        out.write_bytes(file)
        got = encode(out, [text.encode() for text in texts], SPECIAL)
        assert got == [reference.encode(text).ids for text in texts]
        assert behaviour(out) == behaviour(source)


def test_the_record_of_a_source_keeps_its_layout(source, out):
    assert bpe("compile", "--vocab", "./source", "-o", out, cwd=source.parent).returncode == 0
    data, st = out.read_bytes(), source.stat()
    record = data[part(data, ORIGINS)]
    want = (st.st_size, *divmod(st.st_mtime_ns, 10**9), st.st_size)
    assert struct.unpack_from("<4Q", record) == want
    assert record[40:] == bytes(source) + b"\0"


def test_a_newer_format_is_refused_by_name(source, out):
    out.write_bytes(compiled(source, out).read_bytes()[:FORMAT_AT] + struct.pack("<I", 3))
    assert "has format 3" in refusal(out)


def test_only_other_content_makes_it_stale(source, out):
    want, text = behaviour(compiled(source, out)), source.read_text()
    os.utime(source, (1, 1))
    assert behaviour(out) == want
    for other in (text.replace("<n>", "<m>"), text + " "):
        source.write_text(other)
        os.utime(source, (2, 2))
        assert f"stale: {source} has changed; run `bpe compile` again" in refusal(out)
    source.unlink()
    assert behaviour(out) == want
    assert behaviour(out.rename(source)) == want


def test_a_link_to_another_vocabulary_makes_it_stale(source, out, tmp_path):
    (link := tmp_path / "tokenizer.json").symlink_to(source)
    compiled(tmp_path, out)
    link.unlink()
    link.symlink_to(save(tmp_path / "other", tiny("chars")))
    assert "stale" in refusal(out)


def test_a_ggufs_vocabulary_counts_and_not_its_weights(source, out):
    keys, weights = vocab_files.byte_level_keys(), 8 << 20
    source.write_bytes(vocab_files.gguf(keys | {"pre": "gpt-2"}) + bytes(weights))
    want = behaviour(compiled(source, out))
    source.write_bytes(source.read_bytes()[:-1] + b"\1")
    os.utime(source, (1, 1))
    assert behaviour(out) == want
    source.write_bytes(vocab_files.gguf(keys | {"pre": "qwen2"}) + bytes(weights))
    os.utime(source, (2, 2))
    assert "stale" in refusal(out)


def test_a_described_rank_file_is_a_source_too(source, out, tmp_path):
    tokens = [bytes([byte]) for byte in range(256)]
    (ranks := tmp_path / "ranks").write_bytes(vocab_files.rank_file([*tokens, b"ab"]))
    save(source, {"rank_file": "ranks", "pattern": r"\S+|\s+"})
    assert behaviour(compiled(source, out)) == behaviour(source)
    before = {path: path.read_bytes() for path in (source, ranks, out)}
    for vocab, dest in [(source, source), (source, ranks), (out, out), (out, source)]:
        result = bpe("compile", "--vocab", vocab, "-o", dest)
        assert result.returncode == 1 and b"is the vocabulary" in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    ranks.write_bytes(vocab_files.rank_file([*tokens, b"ab", b"abc"]))
    assert f"{ranks} has changed" in refusal(out)


def test_a_failure_keeps_the_old_output(source, out):
    data = compiled(source, out).read_bytes()
    source.write_text("{")
    assert bpe("compile", "--vocab", source, "-o", out).returncode == 1
    assert bpe("compile", "--vocab", source).returncode == 2
    assert out.read_bytes() == data


def test_damage_anywhere_is_refused(source, out):
    data, rng = compiled(source, out).read_bytes(), random.Random(1)
    for size in (8, 19, 100, 4096, len(data) - 1):
        out.write_bytes(data[:size])
        assert "is truncated" in refusal(out)
    spots = [rng.randrange(span.start, span.stop) for span in (part(data, i) for i in range(8))]
    for at in [8, TABLES_AT, ABI_AT, PARTS_AT, *spots, len(data) - 1]:
        out.write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :])
        assert "is damaged" in refusal(out), at
    out.write_bytes(data + b"\0")
    assert "is damaged" in refusal(out)


def test_impossible_tables_are_refused(source, out):
    data = compiled(source, out).read_bytes()
    tables = part(data, TABLES)
    slots, shift, order = struct.unpack_from("<IH2xI", data, tables.start + 24)
    words = tables.start + 1088
    pairs = words + (16 << order)
    chars = pairs + (8 * slots + (2 << 64 - shift) + 63) // 64 * 64
    results = tables.stop - 128
    for at, new in [
        (tables.start + 24, struct.pack("<I", 0)),
        (tables.start + 28, struct.pack("<H", 64)),
        (tables.start + 28, struct.pack("<H", 1)),
        (tables.start + 32, struct.pack("<I", 64)),
        (tables.start + 36, struct.pack("<I", 1)),
        (tables.start + 40, struct.pack("<I", 999)),
        (words, struct.pack("<QQ", 0, 1 << 26) * (1 << order)),
        (words, struct.pack("<QQ", 0, 1 << 26 | 9999)),
        (words, struct.pack("<QQ", 0, 1 << 26 | 999 << 42)),
        (pairs, struct.pack("<Q", 999)),
        (chars, struct.pack("<Q", 999)),
        (results - 4, struct.pack("<I", 999)),
        (results, struct.pack("<I", 999)),
    ]:
        out.write_bytes(patched(data, at, new))
        assert "its tables" in refusal(out), at


def test_an_impossible_table_of_seams_is_refused(source, out):
    data = compiled(save(source, tiny_with_seams()), out).read_bytes()
    out.write_bytes(patched(data, part(data, TABLES).stop - 64 - (1 << 17) - 1, b"\x10"))
    assert "its tables" in refusal(out)


def test_an_impossible_model_does_not_crash(kind, source, out):
    data, rng = compiled(save(source, tiny(kind)), out).read_bytes(), random.Random(2)
    request = struct.pack("II", SPECIAL | DECODED, 400) + b"ab <n> abc" * 20 + b"ab" * 100
    data, refused = foreign(data), 0
    for _ in range(15):
        at = rng.randrange(SIZE_AT, part(data, ADDED).stop)
        out.write_bytes(patched(data, at, bytes([rng.choice([0, 1, 3, 0x80, 0xFF])])))
        result = run(out, request)
        assert not result.returncode or result.stderr.count(b"\n") == 1, (at, result.stderr)
        assert result.returncode >= 0
        refused += bool(result.returncode)
    assert refused
