# SPDX-License-Identifier: MIT
"""Model folders against transformers' AutoTokenizer."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
import transformers
from folders import WHISPER, llama_model, pair, sentencepiece_model, tokenizer_json, write_folder
from test_tokenizer_ids import AT_CUTS, SPECIAL, env, run
from test_vocab_readers import encode, fingerprint, ids, refusal
from transformers.models.auto import tokenization_auto

from deps.vocab_files import byte_level_keys, gguf, rank_file

CONFIG, MAP, ADDED = "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"
TOKENS = ["<s>", "</s>", "<unk>", "<|endoftext|>", "<pad>", "<mask>", "<a>", "<a>b", "[x]", "the"]
ATOMS = [*TOKENS, *"    \n\t.,'s12Aé語", "e\u0301", " the", "ing", "<PAD>", "[SEP]", "<bos>"]
NAMES = [f"{name}_token" for name in "bos eos unk sep pad cls mask image".split()]
FLAGS = ["lstrip", "rstrip", "single_word", "normalized"]
CLASSES = {
    "bytes": "GPT2 CodeGen Roberta Bart Qwen2 Qwen3_5 GPTNeoX Cohere Deberta Blenderbot Whisper"
    " Longformer Llama PreTrained Bloom Unheard",
    "marks": "Llama CodeLlama Gemma PreTrained",
    "suffix": "CLIP",
}
# Folders for each class.  Raise it to search for longer.
ROUNDS = int(os.environ.get("BPE_FOLDER_ROUNDS", "10"))


def check(folder, rng, count=25):
    reference = transformers.AutoTokenizer.from_pretrained(folder)
    texts = ["", *("".join(rng.choices(ATOMS, k=rng.choice([2, 6, 40]))) for _ in range(count))]
    # CodeLlama rewrites a text that holds <FILL_ME>, as the manual says.
    added = [token for token in reference.added_tokens_encoder if token != "<FILL_ME>"]
    texts.append(" a ".join(ATOMS + added))
    want = [reference.encode(text) for text in texts]
    for flags in SPECIAL, SPECIAL | AT_CUTS:
        got = encode(folder, texts, flags)
        wrong = [case for case in zip(texts, got, want, strict=True) if case[1] != case[2]]
        assert not wrong, (folder, min(wrong, key=lambda case: len(case[0])))


def flagged(rng, flags):
    return {"content": rng.choice(TOKENS)} | {f: rng.random() < 0.4 for f in rng.sample(flags, 3)}


def side_files(rng, first_id):
    def some(make, limit=3):
        return [make() for _ in range(rng.randint(0, limit))]

    def plain():
        return rng.choice(TOKENS)

    def typed():
        return rng.choice([plain(), flagged(rng, [*FLAGS, "special"]) | {"__type": "AddedToken"}])

    def maybe(**members):
        return {key: value for key, value in members.items() if rng.random() < 0.35}

    config = {name: typed() for name in rng.sample(NAMES, rng.randint(0, 4))} | maybe(
        add_prefix_space=rng.random() < 0.5,
        legacy=rng.random() < 0.5,
        add_bos_token=rng.random() < 0.7,
        add_eos_token=rng.random() < 0.7,
        pad_token=None,
        additional_special_tokens=some(typed),
        extra_special_tokens=rng.choice([some(typed), {}, {"audio_token": plain()}]),
        added_tokens_decoder={
            str(first_id + rng.randint(0, 9)): token
            for token in some(lambda: flagged(rng, [*FLAGS, "special"]), 5)
        },
    )
    names = {name: rng.choice([plain(), flagged(rng, FLAGS)]) for name in rng.sample(NAMES, 2)}
    files = {
        MAP: names | maybe(additional_special_tokens=some(plain), extra_special_tokens=some(plain)),
        ADDED: {token: first_id + rng.randint(0, 9) for token in some(plain, 4)},
    }
    return maybe(**files) | {CONFIG: config}


def vocabulary(rng, kind, name):
    spec = tokenizer_json(kind)
    for token in WHISPER + ["<|notimestamps|>"] if name == "Whisper" else []:
        spec["model"]["vocab"][token] = len(spec["model"]["vocab"])
    if rng.random() < 0.3:
        spec["post_processor"] = None
    if rng.random() < 0.6 or (kind == "bytes" and name in "Llama PreTrained Bloom Unheard Qwen3_5"):
        return {"tokenizer.json": spec}
    if kind == "marks":
        options = {"user_defined_symbols": "<a>,[x]"} if name != "PreTrained" else {}
        return {"tokenizer.model": llama_model(add_dummy_prefix=rng.random() < 0.7, **options)}
    return pair(spec)


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind, names in CLASSES.items() for name in names.split()]
)
def test_random_side_files(tmp_path, kind, name):
    rng = random.Random(kind + name)
    refused = 0
    for number in range(ROUNDS):
        files = vocabulary(rng, kind, name) | side_files(rng, 1000)
        files[CONFIG]["tokenizer_class"] = name + rng.choice(["Tokenizer", "TokenizerFast"])
        if name == "CLIP":
            # It needs its unknown token, which must be in the vocabulary.
            for side in CONFIG, MAP:
                files.get(side, {}).pop("unk_token", None)
        if name in ("Qwen2", "Qwen3_5", "Cohere"):
            files[CONFIG].pop("add_prefix_space", None)
        if name == "Whisper":
            files[CONFIG] |= rng.choice([{}, {"language": "Chinese", "task": "translate"}])
        folder = write_folder(tmp_path / str(number), files)
        if b"normalized added token" in run(folder).stderr:
            refused += 1
        else:
            check(folder, rng)
    assert refused <= (ROUNDS // 3 if (kind, name) == ("marks", "PreTrained") else 0)


def test_every_model_type_and_class(tmp_path):
    """Each leads to the ids of the class that transformers has for it, or to a refusal."""
    spec = tokenizer_json()

    def load(config, model):
        files = {"tokenizer.json": spec, CONFIG: config, "config.json": model}
        result = run(write_folder(tmp_path, files))
        return result.stdout or b"tokenizer class" in result.stderr or result.stderr

    generic = load({}, {})
    by_class = {"TokenizersBackend": generic, "MistralCommonBackend": generic}
    for model_type, name in tokenization_auto.TOKENIZER_MAPPING_NAMES.items():
        if name and name not in by_class:
            by_class[name] = load({"tokenizer_class": name}, {})
            assert by_class[name] != generic or name == "LlamaTokenizer", name
        if name and model_type in transformers.CONFIG_MAPPING and name != "LlamaTokenizer":
            assert load({}, {"model_type": model_type}) == by_class[name], model_type
    for model_type in tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS:
        got = load({"tokenizer_class": "DebertaTokenizer"}, {"model_type": model_type})
        assert got == by_class[tokenization_auto.TOKENIZER_MAPPING_NAMES[model_type]], model_type


@pytest.mark.parametrize("model_type", [None, "gpt2", "qwen2", "mistral", "phi3", "llama", "new"])
def test_choice_of_class(tmp_path, model_type):
    remote = {"auto_map": {"AutoTokenizer": ["own.Own", None]}}
    configs = [{"tokenizer_class": f"{name}Tokenizer"} for name in ("Roberta", "PreTrained", "X")]
    for number, config in enumerate([{}, *configs, configs[0] | remote]):
        model = {"model_type": model_type} if model_type else {}
        files = {"tokenizer.json": tokenizer_json(), CONFIG: config, "config.json": model}
        check(write_folder(tmp_path / str(number), files), random.Random(1), 3)
    files |= {CONFIG: {}, "config.json": model | configs[0]}
    check(write_folder(tmp_path / "model", files), random.Random(1), 3)


@pytest.fixture
def gpt2():
    return {"tokenizer.json": Path(env("BPE_VOCAB")).read_bytes()}


def test_known_ids(tmp_path, gpt2):
    def ids_with(text, files, **config):
        files = files | {CONFIG: {"tokenizer_class": "GPT2Tokenizer"} | config}
        return ids(write_folder(tmp_path / str(len(os.listdir(tmp_path))), files), text, SPECIAL)

    tool = {"50257": {"content": "<|tool|>", "special": True}}
    assert ids_with("a<|tool|>b", gpt2, added_tokens_decoder=tool) == [64, 50257, 65]
    assert ids_with("x<row>", gpt2 | {ADDED: {"<row>": 50257}}) == [87, 50257]
    assert ids_with("Rain fell.", gpt2, add_prefix_space=True) == [10301, 3214, 13]
    assert ids_with("Rain", gpt2, add_bos_token=True) == [31443]
    model = json.loads(gpt2["tokenizer.json"])["model"]
    two = {"vocab.json": model["vocab"], "merges.txt": "\n".join(model["merges"])}
    assert ids_with("#### Rain fell.", two) == [4242, 10301, 3214, 13]
    assert ids_with("Rain", two, add_bos_token=True) == [50256, 31443]


def test_llama_without_legacy_puts_no_space_after_a_token(tmp_path):
    files = {"tokenizer.json": tokenizer_json("marks")}
    spaced = ids(write_folder(tmp_path, files), "a</s>b", SPECIAL)
    for legacy in False, True:
        write_folder(tmp_path, {CONFIG: {"tokenizer_class": "LlamaTokenizer", "legacy": legacy}})
        assert (ids(tmp_path, "a</s>b", SPECIAL) == spaced) == legacy


def test_unchanged_ids_keep_the_fingerprint(tmp_path, gpt2):
    listed = {"50256": {"content": "<|endoftext|>", "special": True, "normalized": False}}
    config = {"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": listed}
    write_folder(tmp_path, gpt2 | {CONFIG: config, "config.json": {"vocab_size": 50304}})
    assert fingerprint(tmp_path) == fingerprint(tmp_path / "tokenizer.json")


def test_either_file_of_a_pair_can_be_named(tmp_path):
    files = pair(tokenizer_json()) | {"config.json": {"model_type": "roberta"}}
    want = fingerprint(write_folder(tmp_path, files))
    assert fingerprint(tmp_path / "vocab.json") == fingerprint(tmp_path / "merges.txt") == want
    windows = "\ufeff" + files["merges.txt"].replace("\n", "\r\n") + "\r\n"
    model = '\ufeff{"model_type": "roberta",\r\n"limit": [NaN, -Infinity]}'
    write_folder(tmp_path, {"merges.txt": windows, "config.json": model})
    assert fingerprint(tmp_path) == want
    write_folder(tmp_path, {"merges.txt": files["merges.txt"].replace("\n", "\r")})
    assert fingerprint(tmp_path) == want
    write_folder(tmp_path, {"merges.txt": "#version: 0.2\nt h\nthe\n"})
    assert refusal(tmp_path).startswith("/merges.txt: line 3 is not two tokens")
    (tmp_path / "merges.txt").unlink()
    assert "needs its merges.txt" in refusal(tmp_path / "vocab.json")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (CONFIG, {"auto_map": {"AutoTokenizer": ["a.Own", None]}}, '"a.Own".*tokenizer.json it'),
        (CONFIG, {"tokenizer_class": "NougatTokenizer"}, "NougatTokenizer.*not supported"),
        (CONFIG, {"split_special_tokens": True}, "split_special_tokens.*tokenizer.json itself"),
        (CONFIG, {"added_tokens_decoder": {"x": {"content": "y"}}}, "not an id"),
        (CONFIG, {"bos_token": 1}, "bos_token"),
        (CONFIG, '{"bos_token": ', "truncated"),
        (CONFIG, "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (CONFIG, "{}".encode("utf-16"), "UTF-16"),
        ("config.json", {"model_type": "bert"}, 'model type "bert"'),
        (MAP, {"legacy": True}, "legacy"),
        (ADDED, {"<a>": "800"}, "whole number"),
        (ADDED, "[]", "not a JSON object"),
    ],
)
def test_refused_side_file(tmp_path, name, content, cause):
    want = fingerprint(write_folder(tmp_path, {"tokenizer.json": tokenizer_json()}))
    write_folder(tmp_path, {name: content})
    assert re.match(f"/{name}: .*{cause}", refusal(tmp_path))
    assert fingerprint(tmp_path / "tokenizer.json") == want


def test_refused_main_file(tmp_path):
    llama = {CONFIG: {"tokenizer_class": "LlamaTokenizer"}}
    cases = {
        "name tokenizer.model itself": {"tokenizer.model": sentencepiece_model()},
        "does not read vocab.json": pair(tokenizer_json()) | llama,
        "does not say how text is split": pair(tokenizer_json("suffix")),
        "a rank file with": {"tokenizer.model": rank_file([b"a", b"b"])} | llama,
    }
    for cause, files in cases.items():
        assert cause in refusal(write_folder(tmp_path / cause[:10], files))


def declared(vocab):
    program = Path(env("BPE_BUILD")) / "selftests/tokenizer/declared_filter"
    return [int(word) for word in subprocess.check_output([program, vocab]).split()]


def compile_to(out, vocab):
    command = [Path(env("BPE_BUILD")) / "bin/bpe", "compile", "--vocab", vocab, "-o", out]
    subprocess.run(command, check=True, capture_output=True)
    return out


def test_declared_ids(tmp_path):
    folder = write_folder(tmp_path / "model", {"tokenizer.json": tokenizer_json()})
    assert declared(folder) == [0, -1]
    model = {"eos_token_id": -1, "text_config": {"vocab_size": 768, "eos_token_id": 3}}
    assert declared(write_folder(folder, {"config.json": model})) == [768, 3, 3]
    files = {CONFIG: {"eos_token": "</s>"}, "generation_config.json": {"eos_token_id": [9, 2]}}
    assert declared(write_folder(folder, files)) == [768, 2, 2, 9, 3]
    assert declared(compile_to(tmp_path / "compiled", folder)) == [768, 2, 2, 9, 3]
    assert declared(folder / "tokenizer.json") == [0, -1]
    stops = {"eos": 7, "eot": 9, "eom": 8}
    keys = byte_level_keys() | {f"{name}_token_id": n for name, n in stops.items()}
    write_folder(tmp_path, {"a.gguf": gguf(keys), "a.model": llama_model()})
    assert declared(tmp_path / "a.gguf") == [0, 7, 7, 9, 8]
    assert declared(tmp_path / "a.model") == [0, 2, 2]


def test_generation_config_refuses_no_folder(tmp_path):
    want = fingerprint(write_folder(tmp_path, {"tokenizer.json": tokenizer_json()}))
    for content in '{"eos_token_id": 2,}', "", "[]":
        assert fingerprint(write_folder(tmp_path, {"generation_config.json": content})) == want
        assert declared(tmp_path) == [0, -1]
    write_folder(tmp_path, {"generation_config.json": {"eos_token_id": list(range(40))}})
    assert declared(tmp_path) == [0, 0, *range(32)]


@pytest.mark.parametrize("model_type", ["gpt2", "mistral"])
def test_own_code_is_ignored_for_a_known_model_type(tmp_path, model_type):
    config = {"tokenizer_class": "OwnTokenizer", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    files = {"tokenizer.json": tokenizer_json(), "config.json": {"model_type": model_type}}
    check(write_folder(tmp_path, files | {CONFIG: config}), random.Random(1), 3)


def test_side_files_make_a_compiled_vocabulary_stale(tmp_path):
    files = pair(tokenizer_json()) | {"config.json": {"model_type": "gpt2"}}
    folder = write_folder(tmp_path / "model", files)
    out = compile_to(tmp_path / "compiled", folder)
    want = fingerprint(folder)
    for name in CONFIG, MAP, ADDED, "generation_config.json", "tokenizer.json":
        write_folder(folder, {name: {}})
        assert f"{name} has appeared" in refusal(out)
        (folder / name).unlink()
    for name in "config.json", "merges.txt":
        write_folder(folder, {name: {}})
        assert f"{name} has changed" in refusal(out)
        (folder / name).unlink()
        assert f"{name} has gone" in refusal(out)
        write_folder(folder, files)
        assert fingerprint(out) == want
    folder.rename(tmp_path / "moved")
    assert fingerprint(out) == want


@pytest.mark.parametrize(
    ("variable", "below"),
    [
        ("HF_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ],
)
def test_name_of_a_cached_model(tmp_path, monkeypatch, variable, below):
    for other in "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME":
        monkeypatch.delenv(other, raising=False)
    monkeypatch.setenv(variable, str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    assert "hf download org/model" in refusal("org/model")
    assert "hf download" not in refusal("./org/model")
    model = write_folder(tmp_path / "cache" / below / "models--org--model/refs", {"main": "0a"})
    assert "hf download org/model" in refusal("org/model")
    files = {"tokenizer.json": tokenizer_json(), "config.json": {"model_type": "roberta"}}
    snapshot = write_folder(model.parent / "snapshots/0a", files)
    assert fingerprint("org/model") == fingerprint(snapshot)
    assert fingerprint(compile_to(tmp_path / "compiled", "org/model")) == fingerprint(snapshot)
    local = write_folder(tmp_path / "org/model", {"tokenizer.json": tokenizer_json()})
    assert fingerprint("org/model") == fingerprint(local) != fingerprint(snapshot)
