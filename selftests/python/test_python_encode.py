# SPDX-License-Identifier: MIT
"""Ids and errors of the calls that block."""

import array
import errno
import gc
import inspect
import itertools
import os
import pickle
import sys
import tracemalloc
import weakref

import libbpe
import numpy as np
import pytest
import tokenizers
from libbpe import Ids


@pytest.mark.parametrize("name", ["gpt2", "llama3"])
def test_ids_are_hugging_faces(request, name, sample):
    ours = request.getfixturevalue(name)
    theirs = tokenizers.Tokenizer.from_file(ours.vocab_path)
    texts = ["", "a\0b", "<|endoftext|> <|eot_id|>", sample, *sample.splitlines()[:100]]
    for special in False, True:
        theirs.encode_special_tokens = not special
        for bos in None, False:
            want = [theirs.encode(text, add_special_tokens=bos is None).ids for text in texts]
            assert [ours.encode(text, bos=bos, special=special) for text in texts] == want
            assert ours.encode_batch(iter(texts), bos=bos, special=special) == want
            assert [ours.count(text, bos=bos, special=special) for text in texts] == [
                *map(len, want)
            ]
    assert ours.vocab_size == theirs.get_vocab_size()
    assert ours.decode(ours.encode(sample, bos=False)) == sample


def test_vocabulary_facts(gpt2, llama3):
    assert (gpt2.bos_id, gpt2.eos_id, llama3.bos_id) == (None, None, 128000)
    assert llama3.encode("", bos=True) == [128000]
    assert len(bytes.fromhex(gpt2.fingerprint)) == 16
    assert gpt2.token_bytes(np.int64(995)) == b" world"


def test_any_bytes_are_a_text(gpt2):
    data = b"Hello \xff\0world"
    ids = gpt2.encode(data)
    assert gpt2.decode_bytes(ids) == data
    assert gpt2.decode(ids) == "Hello \ufffd\0world"
    assert gpt2.decode(ids, errors="ignore") == "Hello \0world"
    backwards = memoryview(data[::-1])[::-1]
    for text in bytearray(data), backwards, array.array("B", data), np.frombuffer(data, np.uint8):
        assert gpt2.encode(text) == ids


def test_files(gpt2, long_text, tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.txt")
    path.write_bytes(long_text)
    ids = gpt2.encode(long_text)
    assert gpt2.encode_file(path) == gpt2.encode_file(bytes(path), threads=3) == ids
    assert gpt2.count_file(path) == len(ids)
    with path.open("rb", buffering=0) as file:
        file.seek(len(long_text) - 99)
        assert gpt2.encode_file(file.fileno()) == gpt2.encode(file.read())
    reader, writer = os.pipe()
    os.write(writer, b"Hello world")
    os.close(writer)
    assert gpt2.encode_file(reader) == [15496, 995]
    os.close(reader)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", ">i4", "O"])
def test_decode_takes_any_integers(gpt2, dtype):
    ids = np.array([39, 0, 72, 0], dtype)
    assert gpt2.decode(ids) == "H!i!"
    assert gpt2.decode(ids[::2]) == gpt2.decode(ids[2::-2])[::-1] == "Hi"
    assert gpt2.decode(iter(ids)) == "H!i!"
    assert gpt2.decode(ids[:0]) == ""


def test_ids_are_a_sequence():
    values = [5, 0, 2**32 - 1, 7]
    ids = Ids(values)
    assert (len(ids), ids[0], ids[-2], list(ids), ids.tolist()) == (4, 5, 2**32 - 1, values, values)
    for part in slice(1, 3), slice(None, None, -2), slice(9, 1):
        assert type(ids[part]) is Ids and ids[part] == values[part]
    assert ids == tuple(values) and values == ids and ids != ids[:3] and ids != "x"
    assert 7 in ids and not Ids() and list(reversed(ids)) == values[::-1]
    assert repr(ids[:2]) == "Ids([5, 0])" and repr(Ids(range(99))).endswith("31] and 67 more>")
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert pickle.loads(pickle.dumps(ids, protocol)) == ids


@pytest.mark.parametrize("words", [0, 3, 10_000])
def test_numpy_shares_the_ids(gpt2, words):
    ids = gpt2.encode(" world" * words)
    view = memoryview(ids)
    assert (view.format, view.shape, view.strides, view.nbytes) == ("I", (words,), (4,), 4 * words)
    arrays = [np.asarray(ids), np.frombuffer(ids, np.uint32), ids.__array__()]
    assert {(a.dtype.name, a.ctypes.data) for a in arrays} == {("uint32", arrays[0].ctypes.data)}
    del ids, view
    assert arrays[0].tolist() == [995] * words


FAILURES = [
    (FileNotFoundError, lambda t: libbpe.Tokenizer("/no/such/vocabulary")),
    (ValueError, lambda t: libbpe.Tokenizer(__file__)),
    (ValueError, lambda t: libbpe.Tokenizer(os.devnull)),
    (ValueError, lambda t: libbpe.Tokenizer("a\0b")),
    (TypeError, lambda t: libbpe.Tokenizer(None)),
    (UnicodeEncodeError, lambda t: t.encode("a\ud800")),
    (TypeError, lambda t: t.encode(None)),
    (TypeError, lambda t: t.encode(["a"])),
    (TypeError, lambda t: t.encode(np.array(["a"]))),
    (TypeError, lambda t: t.encode(np.array(["a"], object))),
    (TypeError, lambda t: t.encode("a", special={"<|endoftext|>"})),
    (ValueError, lambda t: t.encode("a", bos=True)),
    (ValueError, lambda t: t.encode("a", backend="gpu")),
    (ValueError, lambda t: t.encode("a", threads=-1)),
    (OSError, lambda t: t.encode("a", backend="device")),
    (OSError, lambda t: t.encode_batch(["a"], backend="device")),
    (TypeError, lambda t: t.encode_batch("abc")),
    (TypeError, lambda t: t.encode_batch(["a", b"b", None])),
    (FileNotFoundError, lambda t: t.encode_file("/no/such/text")),
    (IsADirectoryError, lambda t: t.encode_file("/")),
    (OSError, lambda t: t.encode_file(-1)),
    (ValueError, lambda t: t.decode([50257])),
    (ValueError, lambda t: t.decode([-1])),
    (ValueError, lambda t: t.decode([2**70])),
    (ValueError, lambda t: t.decode(np.array([2**32]))),
    (ValueError, lambda t: t.decode(np.array([-100], np.int8))),
    (TypeError, lambda t: t.decode(np.array([1.0]))),
    (TypeError, lambda t: t.decode(np.ones((2, 2), int))),
    (TypeError, lambda t: t.decode(b"abcd")),
    (UnicodeDecodeError, lambda t: t.decode(t.encode(b"\xff"), errors="strict")),
    (ValueError, lambda t: t.token_bytes(2**32)),
    (ValueError, lambda t: Ids.frombytes(b"abc")),
    (IndexError, lambda t: Ids([1])[-2]),
]


@pytest.mark.parametrize(("kind", "call"), FAILURES)
def test_errors_are_ordinary_and_pickle(gpt2, kind, call):
    with pytest.raises(kind) as caught:
        call(gpt2)
    error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_a_call_overrides_the_back_end(gpt2):
    on_device = libbpe.Tokenizer(gpt2.vocab_path, backend="device")
    assert on_device.encode("Hello", backend="host") == [15496]
    with pytest.raises(OSError) as caught:
        on_device.encode("Hello")
    assert caught.value.errno in errno.errorcode and isinstance(caught.value.reason, int)


def test_nothing_leaks(gpt2):
    text, data, numbers = "héllo " * 9, bytearray(b"hello"), [1000, 2000]

    def use():
        ids = gpt2.encode(text)
        gpt2.encode_batch([text, data]), gpt2.count(data), gpt2.encode_file(os.devnull)
        gpt2.decode(ids), gpt2.decode(numbers), repr(ids), np.asarray(ids), ids.__array__()
        assert pickle.loads(pickle.dumps(ids[::2])) != numbers
        for kind, call in [*FAILURES[5:], (TypeError, lambda t: t.encode_batch([text, data, 1]))]:
            try:
                call(gpt2)
            except kind:
                pass

    def held():
        for _ in range(100):
            use()
        # The type cache keeps the names of attributes looked up from C, in slots chosen by address.
        sys._clear_type_cache()
        gc.collect()
        counts = [sys.getrefcount(each) for each in (text, data, numbers, numbers[0], Ids)]
        return tracemalloc.get_traced_memory()[0], counts, len(os.listdir("/proc/self/fd"))

    tracemalloc.start()
    try:
        _, before, after = held(), held(), held()
    finally:
        tracemalloc.stop()
    assert after[1:] == before[1:]
    assert after[0] - before[0] < 100 * 24


NATIVE_METHODS = ["encode", "count", "decode", "decode_bytes", "token_bytes"]


@pytest.mark.parametrize("name", NATIVE_METHODS)
def test_native_methods_take_arguments_as_their_signatures_say(gpt2, name):
    method = getattr(gpt2, name)
    first, *others = inspect.signature(method).parameters.values()
    value = {"text": "Hello", "ids": [15496], "id": 15496}[first.name]
    want = method(value)
    # These keywords are made at run time, so they are not interned.
    defaults = {"".join(list(other.name)): other.default for other in others}
    assert method(**defaults, **{first.name: value}) == want
    assert pickle.loads(pickle.dumps(method))(value) == want
    assert method.__doc__
    for message, args, keywords in [
        (f"missing 1 required positional argument: '{first.name}'", (), defaults),
        ("takes 2 positional arguments but 3 were given", (value, True), {}),
        (f"got multiple values for argument '{first.name}'", (value,), {first.name: value}),
        ("got an unexpected keyword argument 'bós'", (value,), {"bós": 1}),
    ]:
        with pytest.raises(TypeError, match=rf"^Tokenizer.{name}\(\) {message}$"):
            method(*args, **keywords)


def test_one_text_takes_the_options_that_a_batch_takes(gpt2, llama3):
    def outcome(call, given, options):
        try:
            return call(given, **options)
        except (TypeError, ValueError) as error:
            return [repr(error)]

    text, flags = "a<|endoftext|><|eot_id|>", [False, True, 1, None]
    names = ["bos", "special", "strict", "backend", "threads"]
    for values in itertools.product(flags, flags, flags, [None, "host", "hos"], [1, 0, None]):
        options = dict(zip(names, values, strict=True))
        for ours in gpt2, llama3:
            [want] = outcome(ours.encode_batch, [text], options)
            assert outcome(ours.encode, text, options) in (want, [want])


def test_a_subclass_overrides_and_must_initialize(gpt2):
    class Loud(libbpe.Tokenizer):
        def encode(self, text, **options):
            return super().encode(text.upper(), **options)

    loud = Loud(gpt2.vocab_path)
    assert loud.encode("hello", bos=False) == gpt2.encode("HELLO")
    loud.cycle, gone = loud, weakref.ref(loud)
    del loud
    gc.collect()
    assert gone() is None
    with pytest.raises(AttributeError, match="__init__"):
        Loud.__new__(Loud).encode("hello")
