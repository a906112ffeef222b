# SPDX-License-Identifier: MIT
"""Which files of a folder bpe corpus reads: all of a plain one, and a data set's records."""

import gzip
import json
import shutil

import pytest
from corpus_kit import jsonl
from table_kit import arrow, parquet

CARD = b"---\nlicense: mit\n---\n# Weather\n"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
NOTES = {
    "README.md": CARD,
    "LICENSE": b"MIT",
    "CITATION.cff": b"title: Weather",
    "dataset_infos.json": b'{\n  "default": {}\n}',
    "data/counts.json": b'{"rows": 2}',
    "data/stats.csv": b"split,rows\ntrain,2\n",
    "data/_SUCCESS": b"",
    "docs/how.md": b"We looked outside.",
    "sources.txt": b"The sky",
    "weather.py": b"import datasets",
    "figures/rain.png": b"\x89PNG\r\n\x1a\n",
}
HIDDEN = {".gitattributes": b"*.bin -text", ".cache/huggingface/download/a.metadata": b"0"}


def write_all(corpus, folder, files):
    for name, data in files.items():
        corpus.write(f"{folder}/{name}", data)
    return folder


def saved(files, **state):
    state["_data_files"] = [{"filename": name} for name in files]
    notes = {"state.json": json.dumps(state, indent=2).encode(), "dataset_info.json": b"{}"}
    return notes | {name: arrow(documents) for name, documents in files.items()}


@pytest.mark.parametrize(
    "name, make",
    [
        ("train.parquet", parquet),
        ("train.arrow", arrow),
        ("train.json.gz", lambda documents: gzip.compress(jsonl(documents))),
        ("train.txt", jsonl),
        ("part-00000", parquet),
    ],
)
def test_a_downloaded_data_set(corpus, name, make):
    write_all(corpus, "hub", NOTES | HIDDEN | {f"data/{name}": make(["x", "y"])})
    assert corpus.documents("hub") == corpus.documents("--field=text", "hub/") == ["x", "y"]
    assert corpus.summary("--force", "hub")["notes"] == len(NOTES)


def test_the_cache_of_the_hub(corpus):
    main, old = "a" * 40, "b" * 40
    blobs = {"0": CARD, "1": parquet(["x"]), "2": parquet(["old"])}
    write_all(corpus, "cache/blobs", blobs)
    corpus.write("cache/refs/main", main.encode())
    for blob, link in enumerate([f"{main}/README.md", f"{main}/a.parquet", f"{old}/a.parquet"]):
        path = corpus.folder / "cache/snapshots" / link
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(f"../../blobs/{blob}")
    assert corpus.documents("cache") == corpus.documents("cache/") == ["x"]
    assert corpus.documents(f"cache/snapshots/{old}") == ["old"]
    for gone in "refs", f"snapshots/{main}":
        shutil.rmtree(corpus.folder / "cache" / gone)
    (corpus.folder / "cache").rename(corpus.folder / "datasets--weather")
    assert corpus.documents("datasets--weather") == ["old"]


def test_a_saved_data_set(corpus):
    corpus.write("saved/dataset_dict.json", b'{"splits": ["test", "train"]}')
    write_all(corpus, "saved/test", saved({"data.arrow": ["w"]}))
    write_all(corpus, "saved/train", saved({"b.arrow": ["x"], "c.arrow": ["y"], "a.arrow": ["z"]}))
    write_all(corpus, "saved/train", dict.fromkeys(["cache-0f.arrow", "old.arrow"], arrow(["no"])))
    assert corpus.documents("saved/train") == ["x", "y", "z"]
    assert corpus.documents("saved") == ["w", "x", "y", "z"]
    (corpus.folder / "saved/train/c.arrow").unlink()
    assert "c.arrow, which state.json lists" in corpus.error("--force", "--skip-bad", "saved")


@pytest.mark.parametrize(
    "files, cause",
    [
        (saved({"a.arrow": ["x"]}, _indices_data_files=[{"filename": "i.arrow"}]), "indices"),
        (saved({"../a.arrow": ["x"]}), "no file of that folder"),
        ({"README.md": CARD, "weather.py": b"import datasets"}, "only a data set's notes"),
        ({"README.md": b"Weather", "get.py": b"pass", "a.parquet": POINTER}, "git lfs pull"),
    ],
)
def test_a_data_set_that_cannot_be_read(corpus, files, cause):
    assert cause in corpus.error("--skip-bad", write_all(corpus, "set", files))
    assert not corpus.names("out.bin")


@pytest.mark.parametrize(
    "files, documents",
    [
        ({"README.md": b"w", "a.md": b"x", "b.py": b"y", "notes.txt": b"z"}, "wxyz"),
        ({"README.md": b"no", "a.jsonl": jsonl("x"), "b.md": b"y", "c.txt": b"z"}, "xyz"),
        ({"a.parquet": parquet(["x"]), "b.txt": b"y"}, "xy"),
        ({"README.md": CARD, "LICENSE": b"MIT", "test.txt": b"x", "train.txt": b"y"}, "xy"),
        ({"a.parquet": parquet(["x"])} | {f"b{n}.md": b"y" for n in range(33)}, "x" + "y" * 33),
        ({"a.arrow": arrow(["x"]), "cache-0f.arrow": arrow(["no"]), "info.json": b"{}"}, "x"),
    ],
)
def test_documents_are_not_taken_for_notes(corpus, files, documents):
    assert corpus.documents(write_all(corpus, "in", files)) == list(documents)


def test_a_readme_is_read_when_it_is_named(corpus):
    write_all(corpus, "hub", {"README.md": CARD, "a.jsonl": jsonl("x")})
    assert corpus.documents("hub/README.md", "hub") == [CARD.decode(), "x"]
