# SPDX-License-Identifier: MIT
"""The tokenizer as an object: changes to it, copies of it, and those that are refused."""

import copy
import gc
import json
import pickle
import random
import subprocess
import sys
import weakref

import libbpe
import pytest
import tokenizers
import transformers
from adapter_kit import by_libbpe, details, load, same, text, words
from libbpe.transformers import accelerate
from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, processors


def with_half_the_merges(tokenizer):
    described = json.loads(tokenizer._tokenizer.to_str())
    del described["model"]["merges"][len(described["model"]["merges"]) // 2 :]
    return tokenizers.Tokenizer.from_str(json.dumps(described))


def with_more_tokens(tokenizer):
    model = json.loads(tokenizer._tokenizer.to_str())["model"]
    vocab = {**model["vocab"], "zzz": len(model["vocab"])}
    merges = [tuple(merge) for merge in model["merges"]]
    tokenizer._tokenizer.model = models.BPE(vocab, merges, byte_fallback=model["byte_fallback"])


def on_backend(name, value):
    return lambda tokenizer: setattr(tokenizer.backend_tokenizer, name, value)


CHANGES = {
    "tokens": lambda it: it.add_tokens(["quick", "naïve", "Ġx", "é", "<0x42>", " ."]),
    "special": lambda it: it.add_special_tokens({"extra_special_tokens": ["world", "<think>"]}),
    "flags": lambda it: it._tokenizer.add_tokens([AddedToken("<think>", lstrip=True, rstrip=True)]),
    "not special": lambda it: it._tokenizer.add_tokens([AddedToken("<|end|>", special=False)]),
    "bos": lambda it: setattr(it, "add_bos_token", not it.add_bos_token),
    "eos": lambda it: setattr(it, "add_eos_token", True),
    "post-processor": on_backend("post_processor", processors.BertProcessing(("a", 7), ("b", 8))),
    "no post-processor": on_backend("post_processor", None),
    "normalizer": on_backend("normalizer", normalizers.NFD()),
    "tokens, then normalizer": lambda it: (
        it.add_tokens(["e\u0301", "a b"]),
        on_backend("normalizer", normalizers.NFC())(it),
    ),
    "no normalizer": on_backend("normalizer", None),
    "pre-tokenizer": on_backend("pre_tokenizer", pre_tokenizers.ByteLevel(use_regex=False)),
    "decoder": on_backend("decoder", decoders.Metaspace()),
    "other decoder": on_backend("decoder", decoders.ByteLevel()),
    "no decoder": on_backend("decoder", None),
    "model setting": lambda it: setattr(it._tokenizer.model, "continuing_subword_prefix", ""),
    "model": lambda it: setattr(it._tokenizer, "model", with_half_the_merges(it).model),
    "larger model": with_more_tokens,
    "backend": lambda it: setattr(it, "_tokenizer", with_half_the_merges(it)),
}


def compare(pair):
    rng, choices = random.Random(1), words(pair[0])
    for _ in range(20):
        one = text(rng, choices) + "".join(choices)
        same(pair, "__call__", one, text(rng, choices), return_token_type_ids=True)
        ids = same(pair, "encode", one, split_special_tokens=rng.random() < 0.5)
        same(pair, "decode", ids, skip_special_tokens=rng.random() < 0.5)


@pytest.mark.filterwarnings("ignore:libbpe leaves")
@pytest.mark.parametrize("change", CHANGES)
def test_a_later_change(own_pair, change):
    same(own_pair, "decode", own_pair[1].encode("the quick world " * 20))
    earlier = [tokenizer("the quick <think> world") for tokenizer in own_pair]
    for tokenizer in own_pair:
        CHANGES[change](tokenizer)
    compare(own_pair)
    compare([copy.deepcopy(tokenizer) for tokenizer in own_pair])
    assert details(earlier[1]) == details(earlier[0])


def test_a_step_that_is_changed_in_place():
    pair = load("qwen"), accelerate(load("qwen"))
    before = pair[1].encode("the")
    for tokenizer in pair:
        tokenizer.backend_tokenizer.pre_tokenizer.add_prefix_space = True
        tokenizer.add_tokens(["quick"])
    assert same(pair, "encode", "the") != before
    assert by_libbpe(pair[1])


def test_a_change_that_cannot_be_reproduced_warns_once():
    tokenizer = accelerate(load("qwen"))
    tokenizer.backend_tokenizer.model.dropout = 0.5
    with pytest.warns(RuntimeWarning, match="dropout") as caught:
        assert not by_libbpe(tokenizer) and not by_libbpe(tokenizer)
    assert len(caught) == 1
    tokenizer.backend_tokenizer.model.dropout = None
    assert by_libbpe(tokenizer)


def test_identity_and_saved_files(pair, tmp_path):
    original, tokenizer = pair
    assert accelerate(tokenizer) is tokenizer and isinstance(tokenizer, type(original))
    assert repr(type(tokenizer)) == repr(type(original)) and repr(tokenizer) == repr(original)
    saved = []
    for it, folder in (original, tmp_path / "a"), (tokenizer, tmp_path / "b"):
        it("Hello", padding=True)
        it.save_pretrained(folder)
        saved.append({path.name: path.read_bytes() for path in folder.iterdir()})
    assert saved[0] == saved[1]


def test_copies_load_nothing_and_are_independent(own_pair, monkeypatch):
    original, tokenizer = own_pair
    with monkeypatch.context() as patch:
        patch.delattr(libbpe.Tokenizer, "from_bytes")
        copies = [copy.deepcopy(tokenizer), pickle.loads(pickle.dumps(tokenizer))]
        shallow = copy.copy(tokenizer)
        for other in *copies, shallow:
            assert type(other) is type(tokenizer) and by_libbpe(other)
    for other in copies:
        other.add_tokens(["quick"])
        assert other.encode("quick", add_special_tokens=False) == [len(original)]
        assert by_libbpe(other)
    compare(own_pair)
    for it in original, shallow:
        it.add_tokens(["quick"])
    compare(own_pair)


def test_the_vocabulary_is_freed():
    tokenizer = load("qwen")
    tokenizer.add_tokens(["<only here>"])
    accelerate(tokenizer).decode(list(range(99)))
    engine = weakref.ref(tokenizer._tokenizer._libbpe_watch.engine())
    del tokenizer
    gc.collect()
    assert engine() is None


def test_another_process():
    script = """
import pickle, sys
sys.path.insert(0, sys.argv[1])
import libbpe
assert libbpe.transformers.accelerate and "transformers" not in sys.modules
batch = pickle.load(sys.stdin.buffer)("Hello")
print("_encodings" in vars(batch), batch.input_ids)
"""
    tokenizer = accelerate(load("qwen"))
    command = [sys.executable, "-c", script, f"{libbpe.__path__[0]}/.."]
    done = subprocess.run(command, input=pickle.dumps(tokenizer), capture_output=True, check=True)
    assert done.stdout.decode() == f"False {tokenizer.encode('Hello')}\n"


def refused(tokenizer, reason):
    kind = type(tokenizer)
    with pytest.warns(RuntimeWarning, match=reason) as caught:
        assert accelerate(tokenizer) is tokenizer
    assert len(caught) == 1 and type(tokenizer) is kind
    assert not getattr(getattr(tokenizer, "_tokenizer", None), "__dict__", None)


def test_refusals(monkeypatch):
    class Custom:
        def pre_tokenize(self, _text):
            pass

    backend = tokenizers.Tokenizer(models.WordPiece({"[UNK]": 0}))
    refused(transformers.PreTrainedTokenizerFast(tokenizer_object=backend), "WordPiece")
    refused(transformers.ByT5Tokenizer(), "backed by `tokenizers`")
    refused(None, "backed by `tokenizers`")
    tokenizer = load("qwen")
    tokenizer._tokenizer.normalizer = normalizers.StripAccents()
    refused(tokenizer, "StripAccents")
    tokenizer._tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(Custom())
    refused(tokenizer, "written in Python")
    tokenizer = load("qwen")
    with monkeypatch.context() as patch:
        patch.setattr(transformers.PreTrainedTokenizerFast, "_encode_plus", lambda self: None)
        refused(tokenizer, "does not know _encode_plus")
    monkeypatch.setattr(sys.modules["transformers"], "__version__", "6.0.0")
    refused(tokenizer, "does not know transformers 6.0.0")
