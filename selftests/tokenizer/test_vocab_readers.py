# SPDX-License-Identifier: MIT
"""GGUFs, rank files, tekken.json and folders, all written here."""

import base64
import itertools
import json
import os
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest
import tiktoken
from test_tokenizer_ids import encode as encode_bytes
from test_tokenizer_ids import env, program, run
from tiktoken_ext.openai_public import r50k_pat_str
from tokenizers import Tokenizer

from deps import llama3_json
from deps.vocab_files import (
    CONTROL,
    SPELLING,
    USER_DEFINED,
    byte_level_keys,
    gguf,
    rank_file,
    scored_keys,
)

SPECIAL, NO_BOS = 1, 2
ROOT = Path(__file__).parents[2]
BYTES = [bytes([byte]) for byte in range(256)]
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


def encode(vocab, texts, flags=0):
    return encode_bytes(vocab, [text.encode() for text in texts], flags)


def ids(vocab, text, flags=0):
    return encode(vocab, [text], flags)[0]


def fingerprint(vocab):
    result = run(vocab)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()[0]


def refusal(path):
    result = run(path)
    assert result.returncode == 1, result.stderr
    assert str(path) in result.stderr.decode()
    return result.stderr.decode().split(str(path), 1)[1]


def random_texts(atoms, count=300):
    rng = random.Random(1)
    return ["".join(rng.choices(atoms, k=rng.choice([2, 9, 90]))) for _ in range(count)]


def real_texts():
    atoms = [*"  \n\r\t\xa0'.1語é", "'S", " the", " Merkez", "<|endoftext|>", "<|eot_id|>"]
    return [(ROOT / "selftests/data/sample.txt").read_text(), *random_texts(atoms)]


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="vocab"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write_file


def spec_of(name):
    spec = json.loads(Path(env(name)).read_bytes())
    return spec, sorted(spec["model"]["vocab"], key=spec["model"]["vocab"].get)


def words_of(name, count):
    byte_of = {char: byte for byte, char in enumerate(SPELLING)}
    return [bytes(map(byte_of.get, token)) for token in spec_of(name)[1][:count]]


@pytest.mark.parametrize("name, pre", [("BPE_VOCAB", "gpt-2"), ("BPE_VOCAB_LLAMA3", "llama-bpe")])
def test_a_gguf_gives_the_ids_of_its_tokenizer_json(write, name, pre):
    spec, tokens = spec_of(name)
    added = {token["id"]: token["content"] for token in spec["added_tokens"]}
    tokens += [added[id] for id in sorted(added) if id >= len(tokens)]
    keys = {
        "model": "gpt2",
        "pre": pre,
        "tokens": tokens,
        "token_type": [CONTROL if id in added else 1 for id in range(len(tokens))],
        "merges": [m if isinstance(m, str) else " ".join(m) for m in spec["model"]["merges"]],
        "bos_token_id": min(added),
    }
    path, texts = write(gguf(keys)), real_texts()
    want = Tokenizer.from_file(env(name)).encode_batch_fast(texts)
    assert encode(path, texts, SPECIAL) == [encoding.ids for encoding in want]
    if pre == "llama-bpe":
        assert fingerprint(path) == fingerprint(env(name))


@pytest.mark.parametrize(
    "change, text, flags, want",
    [
        ({}, "abc12", 0, [97, 257, 259]),
        ({"merges": ["b c", "a b", "b c"]}, "abc", 0, [97, 257]),
        ({}, "<s>   [PAD]", 0, [*b"<s>", 262, *b" [PAD]"]),
        ({}, "<s>[PAD]", SPECIAL, [260, *b"[PAD]"]),
        ({}, "cab", 0, [99, 256]),
        ({"pre": "llama-bpe"}, "cab", 0, [260, 258]),
        ({"pre": "llama-bpe", "add_bos_token": False}, "cab", 0, [258]),
        ({"pre": "qwen2"}, "12e\u0301", 0, [*"12e\u0301".encode()]),
        ({"pre": "starcoder"}, "12", 0, [*b"12"]),
        ({"add_bos_token": True, "add_eos_token": True}, "a", 0, [260, 97, 261]),
        ({"general.name": "Phi-3 mini"}, "<s> a</s> a", SPECIAL, [260, 32, 97, 261, 97]),
        ({"other.key": [[1, 2], ["x"], []]}, "ab", 0, [256]),
    ],
)
def test_gguf_settings(write, change, text, flags, want):
    assert ids(write(gguf(byte_level_keys() | change, version=2)), text, flags) == want


def test_every_documented_pre_loads(write):
    manual = (ROOT / "Documentation/vocabularies.rst").read_text()
    source = (ROOT / "userspace/tokenizer/formats/gguf_pre.c").read_text()
    rows = [re.sub(r'["\s]+', " ", row).split() for row in re.findall(r"names = ([^,]*),", source)]
    assert len(rows) > 10
    for names in rows:
        assert all(f"``{name}``" in manual for name in names)
        assert ids(write(gguf(byte_level_keys() | {"pre": names[-1]})), "ab\n", NO_BOS) == [256, 10]


def by_scores(scores, text):
    """SentencePiece: join the neighbours that make the best word, the leftmost of equals."""
    parts, words = list("▁" + text.replace(" ", "▁")), list(scores)
    while True:
        joined = [a + b for a, b in itertools.pairwise(parts)]
        best = max((word for word in joined if word in scores), key=scores.get, default=None)
        if not best:
            break
        at = joined.index(best)
        parts[at : at + 2] = [best]
    spelled = (
        [259 + words.index(p)] if p in scores else [3 + b for b in p.encode()] for p in parts
    )
    return [1, *itertools.chain(*spelled)]


def test_scores_are_followed_or_refused(write):
    """Equal scores must never give other ids."""
    rng, texts, loaded = random.Random(2), random_texts("aabé  語", 150), []
    for ties in [0] * 3 + [1, 2, 3] * 12:
        words = [*"ab▁é"]
        for _ in range(14):
            words.append(rng.choice(words) + rng.choice(words[:6]))
        scores = {word: -rng.randrange(10**6) for word in words}
        for _ in range(ties):
            scores[rng.choice(words[4:])] = scores[rng.choice(words[4:])]
        path = write(gguf(scored_keys(scores)))
        if run(path).returncode:
            assert ties and "equal scores" in refusal(path)
        else:
            assert encode(path, texts) == [by_scores(scores, text) for text in texts]
            loaded.append(ties)
    assert len(loaded) > 12


@pytest.mark.parametrize("lengths", [range(1, 17), [*range(1, 15), 16], [1, 2, 4, 8]])
def test_runs_of_spaces_with_one_score(write, lengths):
    """Llama 2 has every length to 16, and Mistral lacks 15."""
    scores = {"a": -5, "▁a": -1} | {"▁" * n: -1e9 for n in lengths}
    texts = [" " * n + end for n in range(1, 70) for end in ("", "a")]
    assert encode(write(gguf(scored_keys(scores))), texts) == [by_scores(scores, t) for t in texts]


def test_gemma_settings(write):
    keys = scored_keys({"a": -3, "▁": -4, "▁a": -1, "  ": -1000, "\n": -1000})
    keys["token_type"][-2:] = [USER_DEFINED] * 2
    path = write(gguf(keys | {"add_space_prefix": False, "bos_token_id": 2}))
    assert ids(path, "a   a\nb") == [2, 259, 262, 261, 263, 3 + ord("b")]


@pytest.mark.parametrize(
    "change, word",
    [
        ({"pre": "kimi-k2"}, '"kimi-k2"'),
        ({"pre": "gpt-2 phi-2"}, '"gpt-2 phi-2"'),
        ({"pre": None}, "tokenizer.ggml.pre"),
        ({"model": "t5"}, '"t5"'),
        ({"tokens": None}, "no vocabulary"),
        ({"tokens": [1]}, "wrong type"),
        ({"merges": None}, "merges"),
        ({"merges": ["x y"]}, '"x y"'),
        ({"token_type": [1]}, "fewer"),
        ({"add_bos_token": True, "bos_token_id": 999}, "bos_token_id"),
        ({"tokenizer.ggml.pre": "mpt"}, "twice"),
        ({"tokens": None, "split.no": 1}, "later part"),
    ],
)
def test_a_gguf_is_refused_by_name(write, change, word):
    assert word in refusal(write(gguf(byte_level_keys() | change)))


def test_gguf_versions_and_lengths(write):
    assert "version 1" in refusal(write(gguf(byte_level_keys(), 1)))
    assert "big-endian" in refusal(write(gguf(byte_level_keys(), 3 << 24)))
    whole = gguf(byte_level_keys())
    for at in (16, 24, whole.index(b"token_type") + 18):
        for length in (1 << 40, 1 << 62, (1 << 64) - 1):
            path = write(whole[:at] + struct.pack("<Q", length) + whole[at + 8 :])
            assert "truncated" in refusal(path)


def test_a_truncated_gguf_is_named(write):
    whole = gguf(byte_level_keys())
    for size in (*range(1, 40, 3), *range(40, len(whole), 131), len(whole) - 1):
        assert "truncated" in refusal(write(whole[:size]))


def test_only_the_metadata_is_read(write):
    path = write(gguf(byte_level_keys()))
    want = fingerprint(path)
    os.truncate(path, 40 << 30)
    with subprocess.Popen([program(), path], stdin=subprocess.DEVNULL, stdout=-1) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        read = int(Path(f"/proc/{child.pid}/io").read_text().split()[1])
        assert child.stdout.read().startswith(want)
    assert read < 4 << 20


def test_a_gguf_may_be_a_pipe(write):
    whole = gguf(byte_level_keys())
    assert run("/dev/stdin", whole).stdout.startswith(fingerprint(write(whole)))
    assert "truncated" in run("/dev/stdin", whole[:-1]).stderr.decode()


def check_tiktoken(path, words, pattern, specials, texts, bos=()):
    ranks = {word: id for id, word in enumerate(words) if word}
    ref = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
    assert encode(path, texts) == [[*bos, *ref.encode_ordinary(text)] for text in texts]
    want = [ref.encode(text, allowed_special="all") for text in texts]
    assert encode(path, texts, SPECIAL | NO_BOS) == want


@pytest.mark.parametrize(
    "name, count, pattern, specials, bos",
    [
        ("BPE_VOCAB", 50256, r50k_pat_str, {"<|endoftext|>": 50256}, []),
        ("BPE_VOCAB_LLAMA3", 100256, CL100K, {"<|endoftext|>": 100257}, []),
        ("BPE_VOCAB_LLAMA3", 128000, llama3_json.PATTERN, {"<|eot_id|>": 128009}, [128000]),
    ],
    ids=["r50k", "cl100k", "llama3"],
)
def test_known_rank_files(write, name, count, pattern, specials, bos):
    words = words_of(name, count)
    check_tiktoken(write(rank_file(words)), words, pattern, specials, real_texts(), bos)


def test_a_rank_file_is_known_by_its_tokens(write):
    whole = rank_file(words_of("BPE_VOCAB", 50256))
    want = fingerprint(write(whole))
    assert fingerprint(write(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n").strip())) == want
    assert fingerprint(write(b"\n\n".join(reversed(whole.splitlines())))) == want
    assert fingerprint(write({"rank_file": "vocab"}, "named")) == want
    p50k = whole + b"".join(
        b"%s %d\n" % (base64.b64encode(b" " * n), 50255 + n) for n in range(2, 26)
    )
    assert ids(write(p50k), "   ") == [50258]

    last = whole.rindex(b"\n", 0, -1) + 1
    assert "starts as r50k_base does, but has 50255 of 50256" in refusal(write(whole[:last]))
    for size in (*range(1, 16), 700, 5000, *range(last - 1, len(whole) - 1, 2)):
        assert "truncated" in refusal(write(whole[:size]))
    assert "line 2 " in refusal(write(whole.replace(b" 1\n", b" x\n", 1)))
    assert '"rank_file"' in refusal(write(whole.replace(b"IGdhemVk", b"IGdhemVr")))


@pytest.mark.parametrize("pattern", [r"[\s\S]+", CL100K, r"^a|b+$|[ab]{1,5}+| "])
def test_any_ranks_merge_as_in_tiktoken(write, pattern):
    """The ranks are in no order of training, and most words can be split in several ways."""
    rng, specials = random.Random(3), {"<s>": 900}
    longer = [bytes(word) for n in (2, 3, 4) for word in itertools.product(b"ab \n", repeat=n)]
    path = write({"rank_file": "r", "pattern": pattern, "special_tokens": specials, "bos": "<s>"})
    for count in (30, 120, 300):
        words = rng.sample(BYTES + rng.sample(longer, count), 256 + count)
        write(rank_file(words), "r")
        check_tiktoken(path, words, pattern, specials, random_texts([*"aaabb \n", "<s>"]), [900])


@pytest.mark.parametrize(
    "change, word",
    [
        ({"rank_file": "missing"}, "no such file"),
        ({"rank_file": "vocab"}, "not a tiktoken rank file"),
        ({"pattern": None}, '"pattern"'),
        ({"pattern": r"a|\w+"}, r'"\w+"'),
        ({"specials": {}}, '"specials"'),
        ({"special_tokens": {"<s>": 5}}, "taken"),
        ({"bos": "<s>"}, '"bos"'),
        ({"nr_ranks": 257}, "truncated"),
        ({"normalizer": "NFKC"}, "NFKC"),
    ],
)
def test_a_description_is_checked(write, change, word):
    write(rank_file(BYTES), "r")
    assert word in refusal(write({"rank_file": "r", "pattern": "."} | change))


def test_tekken(write):
    words = [base64.b64encode(word).decode() for word in (*BYTES, b"ab", b"abc")]
    spec = {
        "config": {
            "pattern": r"\S+| ",
            "default_vocab_size": 287,
            "default_num_special_tokens": 30,
        },
        "vocab": [{"rank": rank, "token_bytes": word} for rank, word in enumerate(words)],
    }
    assert ids(write(spec), "[INST]abc<SPECIAL_29>", SPECIAL) == [1, 3, 286, 129, 29]
    spec["special_tokens"] = [{"rank": 0, "token_str": "<s>"}, {"rank": 1, "token_str": "[X]"}]
    assert ids(write(spec), "[X]<SPECIAL_3>", SPECIAL) == [0, 1, 3]
    assert "truncated" in refusal(write(json.dumps(spec).encode()[:999]))
    del spec["vocab"][7]
    assert "rank 7" in refusal(write(spec))


def test_a_folder_prefers_in_order(write, tmp_path):
    """The files are empty, so the refusal names the choice."""
    write(b"", "mmproj-f16.gguf")
    write(b"", "._a.gguf")
    assert "this folder has no tokenizer.json" in refusal(tmp_path)
    for name in (
        *("original/tokenizer.model", "tokenizer.model", "tiktoken.model", "a.tiktoken"),
        *("a.gguf", "a.tiktoken.json", "tekken.json", "tokenizer.json"),
    ):
        write(b"", name)
        assert refusal(tmp_path).startswith(f"/{name}: the file is empty")


def test_a_split_gguf_is_one_choice(write, tmp_path):
    first = write(gguf(byte_level_keys()), "m-00001-of-00002.gguf")
    second = write(gguf({"split.no": 1}), "m-00002-of-00002.gguf")
    assert fingerprint(tmp_path) == fingerprint(second) == fingerprint(first)
    write(b"", "n.gguf")
    assert "both m-00001-of-00002.gguf and n.gguf" in refusal(tmp_path)


def test_a_hugging_face_cache(write, tmp_path):
    blob = write(gguf(byte_level_keys()), "blobs/1f")
    write(b"abc123", "refs/main")
    snapshot = write({}, "snapshots/abc123/config.json").parent
    (snapshot / "m.gguf").symlink_to("../../blobs/1f")
    assert fingerprint(tmp_path) == fingerprint(snapshot) == fingerprint(blob)
    (snapshot / "tokenizer.json").symlink_to("../../blobs/gone")
    assert "tokenizer.json: No such file" in refusal(snapshot)


@pytest.mark.parametrize(
    "content, word",
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\r\n<!DOCTYPE html>", "HTML"),
        (b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02", "SentencePiece"),
        (struct.pack("<Q", ord("{")) + b'{"__metadata__"', "safetensors"),
        (b"This is text.\n", "unknown file format"),
    ],
)
def test_a_file_of_another_kind_is_identified(write, content, word):
    assert word in refusal(write(content))
