# SPDX-License-Identifier: MIT
"""Tokenizer.corpus() from tables and iterables, and how texts are told from paths."""

import itertools
import json
import os
import random
import signal
import subprocess
import sys
import threading

import libbpe
import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pytest
from pyarrow import parquet

EOD = 50256
TEXTS = ["Hello world", "", "two\nlines", "naïve 日本語 🙂", "a\0b", "<|endoftext|> stays text"]
TABLE = pa.table({"number": range(len(TEXTS)), "text": TEXTS})


class Foreign:
    """A table that has nothing but Arrow's interface."""

    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__()


@pytest.fixture
def corpus(gpt2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, **options):
        status = gpt2.corpus(source, "out", format="npy", overwrite=True, **options)
        return np.load(status.files[0]).tolist()

    return run


@pytest.fixture
def joined(gpt2):
    return lambda texts, **options: [
        id for text in texts for id in [*gpt2.encode(text, **options), EOD]
    ]


SOURCES = {
    "table": lambda: TABLE,
    "chunks": lambda: pa.concat_tables([TABLE.slice(0, 1), TABLE.slice(1, 0), TABLE.slice(1)]),
    "batch": lambda: TABLE.to_batches()[0],
    "batches": lambda: TABLE.to_batches(2),
    "reader": lambda: TABLE.to_reader(4),
    "dataset": lambda: pyarrow.dataset.dataset(TABLE),
    "column": lambda: TABLE["text"],
    "views": lambda: pa.array(TEXTS, pa.string_view()),
    "foreign": Foreign,
    "iterator": lambda: iter(TEXTS),
    "list": lambda: TEXTS,
    "dicts": TABLE.to_pylist,
    "bytes": lambda: libbpe.Texts(text.encode() for text in TEXTS),
    "marked table": lambda: libbpe.Texts(TABLE),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_ids(corpus, joined, kind):
    assert corpus(SOURCES[kind]()) == joined(TEXTS)


def test_files_of_tables(corpus, joined):
    parquet.write_table(TABLE.rename_columns(["text", "body"]), "a.parquet", row_group_size=2)
    assert corpus("a.parquet", field="body") == joined(TEXTS)
    os.rename("a.parquet", "a")
    assert corpus(["a"], field="body", input="parquet") == joined(TEXTS)


@pytest.mark.parametrize("source", [TABLE, TABLE.to_pylist(), Foreign()])
def test_a_missing_column_is_named_beside_the_others(corpus, source):
    with pytest.raises(ValueError, match="body.*number"):
        corpus(source, field="body")


def test_many_batches_with_bad_rows(gpt2, corpus, joined, sample):
    rng = random.Random(0)
    lines = [*sample.split("\n"), sample, None, 7]
    rows = [None, *rng.choices(lines, k=9000)]
    bad = [at for at, row in enumerate(rows) if not isinstance(row, str)]
    skipped = []
    ids = corpus(libbpe.Texts(rows), skip_bad=True, on_skip=skipped.append, threads=3)
    assert ids == joined(row for row in rows if isinstance(row, str))
    kinds = {None: "None", 7: "int"}
    assert skipped == [f"the table: row {at}: it is {kinds[rows[at]]}, not a string" for at in bad]


@pytest.mark.parametrize(
    "row, cause",
    [(None, "None"), (1.5, "float"), (["a"], "list"), ("\ud800", "UTF-8"), ({"a": 1}, "field")],
)
def test_a_bad_row_is_named(corpus, row, cause):
    with pytest.raises(ValueError, match=f"row 1: .*{cause}"):
        corpus(libbpe.Texts(["good", row]))
    assert not os.path.exists("out.npy")


def test_lists_are_megatrons_sequences(gpt2, tmp_path):
    rows = [["Hello", " world"], [], ["one"], "two"]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": row}) + "\n" for row in rows))
    for name, source in ("file", tmp_path / "a.jsonl"), ("rows", rows):
        gpt2.corpus(source, tmp_path / name, format="megatron", append_eod=True)
    for ending in ".bin", ".idx":
        got, wanted = (tmp_path / f"{name}{ending}" for name in ("rows", "file"))
        assert got.read_bytes() == wanted.read_bytes()


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array])
def test_paths_stay_paths(corpus, joined, tmp_path, kind):
    names = ["a.txt", "my first story", "two\nlines"]
    for name in names:
        (tmp_path / name).write_text(f"in {name}")
    assert corpus(kind(names)) == joined(f"in {name}" for name in names)
    assert corpus(libbpe.Texts(kind(names))) == joined(names)


@pytest.mark.parametrize("kind", [list, iter])
@pytest.mark.parametrize(
    "names",
    [
        ["missing"],
        ["part-0", "part-1"],
        ["no such file.jsonl"],
        ["/no such/folder"],
        ["a.txt", "a missing folder"],
        ["a missing folder", "a.txt"],
        ["a.txt\n", "a.txt\n"],
        ["a.txt\nb.txt\n"],
        ["a.txt", "A text\nof two lines"],
    ],
)
def test_missing_paths_never_become_texts(corpus, tmp_path, kind, names):
    (tmp_path / "a.txt").write_text("Hello")
    with pytest.raises(FileNotFoundError, match="libbpe.Texts"):
        corpus(kind(names))


def test_texts_that_could_be_paths(corpus, joined):
    short = ["Hello world", "How are you?"]
    assert corpus(iter(short)) == joined(short)
    for source in short, itertools.repeat("word"):
        with pytest.raises(FileNotFoundError, match="libbpe.Texts"):
            corpus(source)
    mostly = [".", "https://example.org/a", *short * 10]
    assert corpus(iter(mostly)) == joined(mostly)
    assert corpus(["x" * 300]) == joined(["x" * 300])


def test_records_are_not_texts(corpus, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "Hello world"}\n')
    with open("a.jsonl") as file, pytest.raises(ValueError, match="JSON lines"):
        corpus(file)
    with pytest.raises(ValueError, match="chat=True"):
        corpus([[{"role": "user", "content": "Hello"}]])
    with pytest.raises(TypeError, match="many texts"):
        libbpe.Texts("Hello")
    with pytest.raises(TypeError, match="differ"):
        corpus([TABLE, pa.table({"text": [1]})])


@pytest.mark.parametrize("source", [[], iter([]), libbpe.Texts([]), TABLE.slice(0, 0)])
def test_no_documents(corpus, source):
    with pytest.raises((OSError, ValueError), match="no (input|document)"):
        corpus(source)
    assert not os.path.exists("out.npy")


@pytest.mark.parametrize("error", [ZeroDivisionError(), FileNotFoundError(2, "mine"), SystemExit()])
@pytest.mark.parametrize("after", [0, 9000])
@pytest.mark.parametrize("reader", [False, True])
def test_an_exception_comes_through(corpus, error, after, reader):
    def rows():
        yield from TABLE.to_batches() * (after // 100) if reader else ["Hello world"] * after
        raise error

    source = pa.RecordBatchReader.from_batches(TABLE.schema, rows()) if reader else rows()
    with pytest.raises(type(error)) as raised:
        corpus(source, skip_bad=True)
    assert raised.value is error and not os.path.exists("out.npy")


def test_ctrl_c_stops_an_endless_source(corpus):
    def rows():
        for number in itertools.count():
            assert threading.current_thread() is threading.main_thread()
            if number == 9000:
                os.kill(os.getpid(), signal.SIGINT)
            yield "Hello world"

    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        corpus(rows())
    signal.signal(signal.SIGINT, old)
    assert not os.path.exists("out.npy")


BOUNDED = """
import libbpe, re, sys
texts = ("Hello world, " * 1000 + str(number) for number in range(15000))
status = libbpe.Tokenizer(sys.argv[1]).corpus(texts, sys.argv[2], format="raw", threads=2)
assert status.documents == 15000 and not {"pyarrow", "numpy"} & {*sys.modules}
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def test_an_iterable_needs_little_memory_and_no_package(gpt2, tmp_path):
    """The texts have 195 MB."""
    argv = [sys.executable, "-c", BOUNDED, gpt2.vocab_path, tmp_path / "out"]
    peak = subprocess.check_output(argv, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    assert int(peak) < 150_000
    os.remove(tmp_path / "out.bin")


def test_the_new_options_arrive(gpt2, corpus, joined, tmp_path):
    assert corpus(TABLE, special=True) == joined(TEXTS, special=True) != joined(TEXTS)

    texts = [f"Document {number}" for number in range(50)]
    status = gpt2.corpus(iter(texts), "table", format="raw", shuffle=0, documents=True)
    rows = np.loadtxt(status.files[1], int, delimiter=",", skiprows=1, usecols=1)
    order = [*rows - rows.min()]
    assert order != sorted(order) == [*range(50)]
    assert corpus(iter(texts), shuffle=0) == joined(texts[row] for row in order)
    assert corpus(iter(texts), shuffle=2**64 - 1) != corpus(iter(texts), shuffle=0)
    with pytest.raises(TypeError, match="seed"):
        corpus(TABLE, shuffle=False)

    status = gpt2.corpus(iter(texts), "llmc", format="llmc", file_tokens=70, min_file_tokens=11)
    assert (status.tokens, len(status.files)) == (150, 2)

    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").symlink_to(gpt2.vocab_path)
    (tmp_path / "model/tokenizer_config.json").write_text('{"eos_token": "!"}')
    status = libbpe.Tokenizer("model").corpus(TABLE, "eos", format="raw", eos_as_eod=True)
    assert status.eod == status.declared_eos == 0
