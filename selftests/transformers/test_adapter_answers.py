# SPDX-License-Identifier: MIT
"""Encoding and decoding give the original's answers and errors."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import tokenizers
import transformers
from adapter_kit import by_libbpe, details, outcome, same, text, words

OPTIONS = {
    "add_special_tokens": [False, True],
    "padding": [True, "max_length"],
    "padding_side": ["left", "right"],
    "pad_to_multiple_of": [2, 8],
    "truncation": [True, True, "only_first", "only_second"],
    "stride": [0, 2],
    "return_tensors": ["np"],
    "return_token_type_ids": [True],
    "return_attention_mask": [False, True],
    "return_special_tokens_mask": [True],
    "return_length": [True],
    "split_special_tokens": [False, True],
}


def arguments(rng, choices):
    count = rng.choice([None, None, 1, 4])
    texts = [[text(rng, choices) for _ in range(count or 1)] for _ in range(rng.choice([1, 1, 2]))]
    options = {key: rng.choice(values) for key, values in OPTIONS.items() if rng.random() < 0.35}
    if "truncation" in options or options.get("padding") == "max_length":
        options["max_length"] = rng.choice([8, 8, 16, 24, 64, 7])
    for rare in "return_offsets_mapping", "return_overflowing_tokens", "is_split_into_words":
        if rng.random() < 0.07:
            options[rare] = True
    return [column if count else column[0] for column in texts], options


@pytest.mark.parametrize("side", ["left", "right"])
def test_random_calls(pair, side, monkeypatch):
    rng, choices = random.Random(side), words(pair[0])
    assert by_libbpe(pair[1])
    for tokenizer in pair:
        monkeypatch.setattr(tokenizer, "truncation_side", side)
    for _ in range(300):
        args, options = arguments(rng, choices)
        same(pair, "__call__", *args, **options)
        settings = [(it._tokenizer.truncation, it._tokenizer.padding) for it in pair]
        assert settings[0] == settings[1]


def test_one_text_with_the_default_options(pair, monkeypatch):
    rng, choices = random.Random(4), words(pair[0])
    for names in ["input_ids"], ["input_ids", "token_type_ids", "attention_mask"]:
        for tokenizer in pair:
            monkeypatch.setattr(tokenizer, "model_input_names", names)
        # The first call leaves the backend set to truncate, which the next one must undo.
        same(pair, "__call__", "a b c", truncation=True, max_length=4)
        for given in "", *(text(rng, choices) for _ in range(5)):
            for add in False, True:
                want, got = (tokenizer(given, add_special_tokens=add) for tokenizer in pair)
                assert (repr(got), got.n_sequences) == (repr(want), want.n_sequences)
                assert details(got) == details(want)


def test_a_long_text(pair, sample):
    ids = same(pair, "encode", sample)
    assert len(ids) > 500
    same(pair, "decode", ids)
    same(pair, "__call__", sample[:99], text_target=sample[99:300])
    same(pair, "__call__", [("a", "b c"), ["", "d"]])
    same(pair, "tokenize", sample[:300])
    same(pair, "encode", " ".join(pair[0].get_added_vocab()))
    for length in range(5):
        same(pair, "encode", sample[:99], add_special_tokens=bool(length % 2))
        same(pair, "encode", sample[:99], add_special_tokens=bool(length % 2))
        same(pair, "encode", sample[:99], truncation=True, max_length=length)


def test_encodings_are_real_and_belong_to_their_call(pair):
    rng, choices = random.Random(2), words(pair[0])
    texts = [[text(rng, choices) + " the end" for _ in range(5)] for _ in range(2)]
    calls = [(texts[:1], {"truncation": True, "max_length": 9}), (texts, {"padding": True})]
    results = [[tokenizer(*args, **options) for args, options in calls] for tokenizer in pair]
    for want, got in zip(*results, strict=True):
        assert isinstance(got, transformers.BatchEncoding) and got.is_fast
        assert repr(got) == repr(want)
        assert got.word_ids(1) == want.word_ids(1)
        assert got.char_to_token(2, 3) == want.char_to_token(2, 3)
        assert type(got.encodings) is list and type(got[0]) is tokenizers.Encoding
        assert details(got) == details(want)
    copied = pickle.loads(pickle.dumps(pair[1]("Hello world")))
    assert type(copied) is transformers.BatchEncoding
    assert details(copied) == details(pair[0]("Hello world"))


def test_bad_texts(pair):
    for bad in "a\ud800", "\udc80", ["a", "\udc80"], b"a", 5, None, [], [[]], ["a", 5], ["a", b"b"]:
        same(pair, "__call__", bad)
        same(pair, "encode", bad)
        same(pair, "encode", "a", bad)
    same(pair, "__call__", "a", add_special_tokens=None)
    same(pair, "__call__", "a", split_special_tokens="yes")
    same(pair, "__call__", "a", truncation=True, max_length=-1)


def test_random_ids(pair):
    rng, choices = random.Random(3), words(pair[0])
    added = list(pair[0].added_tokens_decoder)
    for _ in range(150):
        ids = pair[0].encode("".join(rng.choices(choices, k=40)))[rng.randrange(3) :]
        for _ in range(rng.choice([0, 0, 1, 9])):
            other = [rng.randrange(len(pair[0])), rng.randrange(300), rng.choice(added)]
            ids.insert(rng.choice([0, 1, rng.randrange(len(ids))]), rng.choice(other))
        options = {
            "skip_special_tokens": rng.random() < 0.5,
            "clean_up_tokenization_spaces": rng.choice([None, False, True]),
        }
        same(pair, "decode", rng.choice([ids, tuple(ids), numpy.array(ids)]), **options)
        same(pair, "batch_decode", [ids, ids[5:], ids[:3], []], **options)


def test_decoding_is_done_by_libbpe(own_pair, sample):
    original, tokenizer = own_pair
    ids = original.encode(sample)
    tokenizer.decode(ids)
    tokenizer._tokenizer.decode = None
    assert tokenizer.decode(ids) == original.decode(ids)


def test_bad_ids(pair):
    good = pair[0].encode("one two three " * 20)
    for bad in len(pair[0]), 10**7, 2**32 - 1, 2**32, -100, 1.0, "1", None, True, [1]:
        same(pair, "decode", [*good, bad])
        same(pair, "batch_decode", [good, [bad, *good]])
    for ids in [], 5, None, "text", {"input_ids": good}, [[good]], good:
        same(pair, "decode", ids)
        same(pair, "batch_decode", ids)
    same(pair, "decode", good, skip_special_tokens=None)


def test_decode_stream(pair, sample):
    ids = pair[0].encode(sample[-300:])
    steps = []
    for tokenizer in pair:
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
        steps.append([stream.step(tokenizer._tokenizer, id) for id in ids])
    assert steps[0] == steps[1] and any(steps[1])


def test_chat_and_assistant_mask(pair):
    template = (
        "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}{% generation %}"
        "{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}{{ pad_token }}"
        "{% endfor %}"
    )
    chat = [{"role": "user", "content": "Où?"}, {"role": "assistant", "content": "Here 🙂 it is"}]
    options = {"chat_template": template, "return_assistant_tokens_mask": True}
    fields, _ = same(pair, "apply_chat_template", chat, **options)
    assert 1 in dict(fields)["assistant_masks"]
    same(pair, "apply_chat_template", [chat, chat[:1]], padding=True, **options)
    same(pair, "apply_chat_template", chat, chat_template=template, sanitize_control_tokens=True)
    if pair[0].chat_template:
        same(pair, "apply_chat_template", chat, add_generation_prompt=True)


def test_threads_keep_their_own_settings(pair, sample):
    def call(tokenizer, length):
        return outcome(tokenizer, sample, truncation=True, max_length=length)

    lengths = list(range(10, 50))
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(call, [pair[1]] * len(lengths), lengths))
    assert got == [call(pair[0], length) for length in lengths]
