# SPDX-License-Identifier: MIT
"""The ids around documents, and Megatron's sequences, are those that the trainers expect."""

import csv
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus_kit import TINY, TINY_EOD, jsonl, roberta_like
from table_kit import parquet

from deps import vocab_files

X, Y, Z = b"xyz"
BOS, EOS = 256, 257
VALUES = ["x", "", ["xy", "", "z", ""], [], [""], "y"]
SEQUENCES = [[[X, TINY_EOD]], [], [[X, Y], [Z, TINY_EOD]], [], [], [[Y, TINY_EOD]]]


def ids_of(corpus, *args, values=("x", "y")):
    [name] = corpus.summary("--force", *args, data=jsonl(values))["files"]
    offset = 1024 if "--format=llmc" in args else 0
    return np.frombuffer(corpus.read(name), "<u2", offset=offset).tolist()


def test_megatron_lists_and_empty_texts(corpus):
    plain = corpus.write("in.jsonl", jsonl(VALUES * 500))
    packed = corpus.write("in.jsonl.gz", gzip.compress(corpus.read(plain)))
    assert corpus.sequences("--append-eod", plain, packed) == SEQUENCES * 1000
    assert corpus.sequences(data=jsonl(VALUES)) == [[[X]], [], [[X, Y], [Z]], [], [], [[Y]]]


def test_megatron_lists_and_empty_texts_in_a_table(corpus):
    lists = [value if isinstance(value, list) else [value] for value in VALUES]
    pq.write_table(pa.table({"text": lists * 500}), corpus.folder / "a.parquet", row_group_size=700)
    name = corpus.write("b.parquet", parquet(["x", "", "y"]))
    found = corpus.sequences("--append-eod", "a.parquet", name)
    assert found == [*SEQUENCES * 500, [[X, TINY_EOD]], [], [[Y, TINY_EOD]]]


def test_a_bad_row_has_its_number_in_the_file(corpus):
    rows = [None if row in (2, 350) else ["x", f"{row:100}"] for row in range(400)]
    pq.write_table(pa.table({"text": rows}), corpus.folder / "a.parquet", 50, compression="none")
    args = "--format=megatron", "--force", "a.parquet"
    message = 'a.parquet: row {}: the column "text" is null or not a string'.format
    assert message(2) in corpus.error(*args)
    assert message(350) in corpus.error(*args, "--shard=1/2")
    assert message(350) in corpus.run(*args, "--shard=1/2", "--skip-bad")[1]


def test_an_empty_text_with_a_bos_is_a_sequence(corpus):
    args = "--vocab", corpus.write("v.json", roberta_like()), "--append-eod", "--eod=10"
    found = corpus.sequences(*args, data=jsonl(["", ["x", ""], []]))
    assert found == [[[BOS, EOS, 10]], [[BOS, X, EOS], [BOS, EOS, 10]], []]


def test_a_text_without_ids_has_no_sequence(corpus):
    words = {"type": "BPE", "vocab": {"x": 0, "</s>": 1}, "merges": []}
    model = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    args = "--vocab", corpus.write("v.json", json.dumps(model).encode()), "--append-eod"
    files = corpus.write("a.txt", b" \n"), corpus.write("b.jsonl", jsonl([" ", "x"]))
    assert corpus.sequences(*args, *files) == [[], [], [[0, 1]]]


def test_bad_lists(corpus):
    name = corpus.write("in.jsonl", jsonl([["x", "y", "z"], ["x", None], "y"]))
    message = 'in.jsonl:2: the field "text" is not a string or a list of strings'
    assert message in corpus.error("--format=megatron", name)
    assert corpus.sequences("--skip-bad", name) == [[[X], [Y], [Z]], [[Y]]]
    assert 'in.jsonl:1: the field "text" is not a string' in corpus.error("--force", name)


def test_a_list_with_no_place_to_cut_is_skipped_whole(corpus):
    name = corpus.write("in.jsonl", jsonl([["x", "y"], ["x", "y", "ab" * 1_500_000, "z"], "z"]))
    assert corpus.sequences("--skip-bad", "--max-uncut=1M", name) == [[[X], [Y]], [[Z]]]


@pytest.mark.parametrize("adds_eos", [True, False], ids=["RoBERTa", "OPT"])
def test_an_ordinary_token_is_not_the_end_of_text(corpus, adds_eos):
    vocab = corpus.write("v.json", roberta_like(adds_eos))
    assert ids_of(corpus, "--vocab", vocab, "--no-bos") == [X, EOS, Y, EOS]


@pytest.mark.parametrize(
    "args, before, after",
    [
        ([], [BOS], []),
        (["--eod=<s>"], [BOS], []),
        (["--no-bos"], [EOS], []),
        (["--eod=10"], [10, BOS], [EOS]),
    ],
)
def test_llmc_has_the_bos_alone(corpus, args, before, after):
    args = "--format=llmc", "--vocab", corpus.write("v.json", roberta_like()), *args
    assert ids_of(corpus, *args, values=["x", ""]) == [*before, X, *after, *before, *after]
    corpus.run("--force", *args, corpus.write("in.txt", b"x"))
    assert corpus.read("out_000000.bin")[1024:] == np.array([*before, X, *after], "<u2").tobytes()


def test_llmc_finds_a_bos_that_llama3s_file_does_not_add(corpus):
    tokens = [token.replace("<s>", "<|begin_of_text|>") for token in TINY["tokens"]]
    vocab = corpus.write("v.gguf", vocab_files.gguf(TINY | {"tokens": tokens}))
    assert ids_of(corpus, "--format=llmc", "--vocab", vocab) == [260, X, 260, Y]


def test_eos_as_eod(corpus):
    corpus.write("model/tokenizer.json", roberta_like(adds_eos=False))
    corpus.write("model/config.json", b'{"eos_token_id": 256}')
    gguf = corpus.write("v.gguf", vocab_files.gguf(TINY | {"eos_token_id": 260}))
    for vocab, usual, declared in ("model", EOS, 256), (gguf, TINY_EOD, 260):
        args = "--force", "--vocab", vocab
        assert ids_of(corpus, *args) == [X, usual, Y, usual]
        assert ids_of(corpus, *args, "--eos-as-eod") == [X, declared, Y, declared]
        assert corpus.summary(*args, data=b"x")["declared_eos"] == declared
        note = f"declares EOS {declared}, not {usual}; --eos-as-eod"
        assert note in corpus.run(*args, data=b"x")[1]
        for option in "--eos-as-eod", "--format=megatron":
            assert "declares" not in corpus.run(*args, option, data=b"x")[1]
    error = corpus.error("--vocab=model/tokenizer.json", "--eos-as-eod", data=b"x")
    assert "declares no EOS" in error


def test_special(corpus):
    assert ids_of(corpus, values=["<s>x"]) == [*b"<s>x", TINY_EOD]
    assert ids_of(corpus, "--special", values=["<s>x"]) == [260, X, TINY_EOD]
    text = corpus.write("in.txt", b"x<s>" * 200_000)
    assert corpus.sequences("--special", text) == [[[X, 260] * 200_000]]


@pytest.mark.parametrize("kind", ["lines", "separator", "table"])
def test_a_shards_documents_have_their_rows_in_the_file(corpus, kind):
    """Every seventh record is blank, or null."""
    rows = [row for row in range(300) if row % 7]
    spell, end, args = {
        "lines": ('{{"text": ["x", "{}"]}}'.format, "\n", ["--input=jsonl"]),
        "separator": ("x{}".format, "\r\n-\r\n", [r"--separator=\n-\n"]),
        "table": (str, "", ["--skip-bad"]),
    }[kind]
    text = "\ufeff" + "".join((spell(row) if row % 7 else "") + end for row in range(300))
    values = [f"{row:200}" if row % 7 else None for row in range(300)]
    packed = parquet(values, row_group_size=20, compression="none")
    data = packed if kind == "table" else text.encode()
    names = [corpus.write(name, data) for name in ("a", "b")]
    found = []
    for shard in range(5):
        corpus.run("--format=megatron", "--documents", f"--shard={shard}/5", *args, *names)
        table = corpus.read(f"out-{shard:05}-of-00005.documents.csv").decode()
        found += [(row["file"], int(row["row"])) for row in csv.DictReader(io.StringIO(table))]
    assert found == [(name, row) for name in names for row in rows]
