# SPDX-License-Identifier: MIT
"""`bpe compile --sample`: the stored word cache is used, and changes no id."""

import gzip
import hashlib
import os
import random
import struct

import pytest
from test_compiled import TABLES, TABLES_AT, behaviour, bpe, foreign, part, patched, refusal, save
from test_tokenizer_ids import SPECIAL, STRICT, encode, env, random_texts
from test_tokenizer_shapes import ATOMS, FAMILIES, PROSE, shape

CACHE_SIZE, ENTRY_SIZE, KEY_SIZE = 2 << 20, 32, 16
WORD = b" zqx"
# By COMPILED_TABLES.  Add a line for a new version, and never change one.
CACHE_HASHES = {2: "7bf802995514e318"}


def new_words(seed, count=3000):
    """Enough for an encoder to outgrow its first cache, and so take the stored one."""
    rng = random.Random(seed)
    return b"".join(b" " + bytes(rng.choices(b"aeinrstlo", k=6)) for _ in range(count))


def mixed(seed):
    texts = [*PROSE, *random_texts(ATOMS, 100)]
    return new_words(seed) + " ".join(texts).replace("\0", "").encode()


def compiled(source, sample, out):
    result = bpe("compile", "--vocab", source, "--sample", "-", "-o", out, input=sample)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    return out


def cache_at(data):
    return part(data, TABLES).stop - CACHE_SIZE


def entry_at(data, word):
    return data.index(word.ljust(KEY_SIZE, bytes([len(word)])), cache_at(data))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("name", ["BPE_VOCAB_LLAMA3", "roberta", "qwen", "phi3", "gemma", "no_unk"])
def test_the_ids_are_those_of_the_source(name, tmp_path, out):
    source = save(tmp_path / "source", shape(**FAMILIES[name])) if name in FAMILIES else env(name)
    compiled(source, mixed(1), out)
    for mode in (0, SPECIAL, STRICT):
        texts = [mixed(2), mixed(1)]
        assert encode(out, texts, mode) == encode(source, texts, mode)


def test_an_encoder_takes_its_ids_from_the_stored_cache(out):
    data = compiled(env("BPE_VOCAB"), WORD, out).read_bytes()
    out.write_bytes(patched(data, entry_at(data, WORD) + KEY_SIZE, struct.pack("<I", 7)))
    assert encode(out, [new_words(1), WORD], 0)[1][0] == 7


def test_an_entry_shows_nothing_of_the_words_beside_it(out):
    data = compiled(env("BPE_VOCAB"), mixed(1), out).read_bytes()
    for entry in struct.iter_unpack("<16x3I3sb", data[cache_at(data) :][:CACHE_SIZE]):
        *ids, last, fewer = entry
        assert not any([*ids, int.from_bytes(last, "little")][4 + fewer :])


def test_a_changed_cache_has_a_new_version(out):
    data = compiled(env("BPE_VOCAB"), new_words(1), out).read_bytes()
    (version,) = struct.unpack_from("<H", data, TABLES_AT)
    digest = hashlib.sha256(data[cache_at(data) :][:CACHE_SIZE]).hexdigest()[:16]
    assert digest == CACHE_HASHES[version], "raise COMPILED_TABLES"


def test_another_build_opens_it_and_compiling_again_drops_the_words(out):
    source = env("BPE_VOCAB")
    data = compiled(source, WORD, out).read_bytes()
    plain = bpe("compile", "--vocab", source, "-o", "-", check=True).stdout
    assert bpe("compile", "--vocab", out, "-o", "-", check=True).stdout == plain
    out.write_bytes(foreign(data))
    assert behaviour(out) == behaviour(source)


def test_an_impossible_entry_is_refused(out):
    data = compiled(env("BPE_VOCAB"), b"a", out).read_bytes()
    entry = entry_at(data, b"a")
    ids, count = entry + KEY_SIZE, entry + ENTRY_SIZE - 1
    for at, new in [
        *((ids + 4 * i, struct.pack("<I", 50257)[:3]) for i in range(4)),
        *((count, struct.pack("b", nr - 4)) for nr in (0, 2, 5)),
        (ids - 1, bytes([KEY_SIZE])),
    ]:
        out.write_bytes(patched(data, at, new))
        assert "its tables" in refusal(out), (at, new)


def test_a_bad_sample_is_refused_and_nothing_is_lost(out, tmp_path):
    (empty := tmp_path / "empty").touch()
    (large := tmp_path / "large").touch()
    os.truncate(large, (64 << 20) + 1)
    (wide := tmp_path / "wide").write_text("Some words", "utf-16")
    (packed := tmp_path / "packed").write_bytes(gzip.compress(b"Some words"))
    out.write_text("old")
    for sample, said in [
        (empty, "empty: the sample is empty"),
        (large, "large: the sample is over 64 MiB"),
        (wide, "wide: the sample is not plain UTF-8 text"),
        (packed, "packed: the sample is not plain UTF-8 text"),
        (tmp_path / "missing", "missing: No such file"),
        (tmp_path, "Is a directory"),
        (out, "input"),
    ]:
        result = bpe("compile", "--vocab", env("BPE_VOCAB"), "--sample", sample, "-o", out)
        assert result.returncode == 1 and said in result.stderr.decode(), result.stderr
    assert out.read_text() == "old"
