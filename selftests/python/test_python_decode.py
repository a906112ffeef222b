# SPDX-License-Identifier: MIT
"""Decoding, whole and in steps, and looking up tokens."""

import array
import gc
import random
import sys

import libbpe
import numpy as np
import pytest
import tokenizers


@pytest.mark.parametrize("name", ["gpt2", "llama3"])
def test_texts_and_names_are_hugging_faces(request, name):
    ours = request.getfixturevalue(name)
    theirs = tokenizers.Tokenizer.from_file(ours.vocab_path)
    rng, size = random.Random(1), ours.vocab_size
    pool = [*range(256), *rng.sample(range(size), 200), *[size - 1] * 40]
    for id in pool:
        assert ours.id_to_token(id) == theirs.id_to_token(id)
        assert ours.token_to_id(theirs.id_to_token(id)) == id
    assert (ours.id_to_token(size), ours.token_to_id(" no\0"), ours.token_to_id("")) == (None,) * 3
    for skip in False, True:
        decoder = ours.decoder(skip_special=skip)
        for length in [0, 600, 5000, *[8] * 100]:
            ids = rng.choices(pool, k=length)
            want = theirs.decode(ids, skip_special_tokens=skip)
            assert ours.decode(ids, skip_special=skip) == want
            assert ours.decode_bytes(ids, skip_special=skip).decode(errors="replace") == want
            assert "".join(map(decoder.step, ids)) + decoder.finish() == want


def test_a_decoder_holds_back_part_of_a_character_and_outlives_its_tokenizer(gpt2):
    decoder = libbpe.Tokenizer(gpt2.vocab_path).decoder()
    gc.collect()
    first, second, third = gpt2.encode(" 🦀")
    assert (decoder.step(first), decoder.step(np.int64(second))) == (" ", "")
    for error, bad in (ValueError, 50257), (ValueError, -1), (ValueError, 2**70), (TypeError, 1.0):
        with pytest.raises(error):
            decoder.step(bad)
    assert (decoder.step(third), decoder.finish()) == ("🦀", "")
    assert (decoder.step(first), decoder.finish()) == (" ", "\ufffd")
    with pytest.raises(TypeError):
        libbpe.Decoder()


def test_lists_and_arrays_of_any_integers(gpt2):
    hello = [15496, 11, 995]
    arrays = [np.array(hello, dtype) for dtype in ("i2", "u2", "i4", "u4", "i8", "u8", ">i4")]
    for ids in *arrays, np.repeat(hello, 2)[::2], [15496, np.int32(11), 995], iter(hello):
        assert gpt2.decode(ids) == "Hello, world"
    for ids in [1, -100], [1, 2**32], [1, 2**64], np.array([1, -100]):
        with pytest.raises(ValueError, match="at index 1, is not an id"):
            gpt2.decode(ids)


def test_a_str_is_what_pythons_own_decoder_makes(gpt2):
    def outcome(decode, *args, **keywords):
        try:
            return decode(*args, **keywords)
        except (UnicodeDecodeError, LookupError) as error:
            return repr(error)

    rng = random.Random(2)
    edges = "\0\x7f\x80\xff\u0100\u07ff\u0800\u0fff\ud000\ud7ff\ue000\ufeff\uffff"
    alphabets = ["é e", "мир ", "日本語한", edges, edges + "🦀\U00010000\U0010ffff"]
    bad = "80 bf c0af c1bf c2 e0 e09fbf e2 e282 eda080 edbfbf f08fbfbf f09f98 f4908080 f5 ff"
    byte_ids = {gpt2.token_bytes(id)[0]: id for id in range(256)}
    for _ in range(3000):
        data = bytearray("".join(rng.choices(rng.choice(alphabets), k=rng.randrange(200))).encode())
        for _ in range(rng.choice([0, 1, 1, 5])):
            at = rng.randint(0, len(data))
            data[at : at + rng.randrange(2)] = bytes.fromhex(rng.choice(bad.split()))
        ids = [byte_ids[byte] for byte in data]
        for errors in "replace", "strict", "ignore", "surrogateescape", "unknown":
            assert outcome(gpt2.decode, ids, errors=errors) == outcome(data.decode, errors=errors)


def test_every_token_decodes_to_its_bytes(llama3):
    ids = range(llama3.vocab_size)
    assert llama3.decode_bytes(ids) == b"".join(map(llama3.token_bytes, ids))
    longest = max(ids, key=lambda id: len(llama3.token_bytes(id)))
    assert llama3.decode_bytes([longest, 0] * 999) == (llama3.token_bytes(longest) + b"!") * 999


def test_an_array_is_read_in_place_only_if_it_suits(gpt2):
    hello = np.array([15496, 11, 995], np.uint32)
    unaligned = np.frombuffer(b"\0" + hello.tobytes(), np.uint32, offset=1)
    strided = hello.repeat(2)[::2], hello[::-1].copy()[::-1]
    for ids in hello, unaligned, *strided, hello.astype(">u4"):
        assert gpt2.decode(ids) == "Hello, world"
    growing = array.array("I", [11, 50257])
    with pytest.raises(ValueError, match="id 50257, at index 1, is not in the vocabulary"):
        gpt2.decode(growing)
    # This fails if the buffer was not released.
    growing.append(0)


def test_lists_share_their_ints_and_leak_none():
    ids = libbpe.Ids([70000, 70000, 2**32 - 1])
    first = ids.tolist()
    assert first == [70000, 70000, 2**32 - 1] and first[0] is first[1]
    before = sys.getrefcount(first[0])
    ids.tolist()
    after = sys.getrefcount(first[0])
    assert after == before
