# SPDX-License-Identifier: MIT
"""bpe corpus reads Parquet, Arrow and CSV as it reads the same documents in JSON lines."""

import csv
import gzip
import io
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus_kit import jsonl, texts
from table_kit import arrow, parquet

DOCUMENTS = texts(1200)
TWO = ["Rain fell.", 'It said, "no".\nThen it left.']


def separated(documents, delimiter=",", header=("id", "text")):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([header, *enumerate(documents)])
    return out.getvalue().encode()


def test_every_table_gives_the_bytes_of_json_lines(corpus):
    documents = DOCUMENTS[:600]
    assert corpus.documents(corpus.write("in.jsonl", jsonl(documents))) == documents
    expected = corpus.read("out.bin")
    for name, data in {
        "in.parquet": parquet(documents, row_group_size=500),
        "stream.arrow": arrow(documents),
        "file.arrow": arrow(documents, pa.ipc.new_file),
        "in.csv": separated(documents),
        "in.tsv": separated(documents, "\t"),
    }.items():
        packed = gzip.compress(data, 1)
        for args, piped in [
            (["-j7", "--field=text", corpus.write("misnamed.txt", data)], b""),
            ([corpus.write(f"{name}.gz", packed)], b""),
            (["-"], data),
        ]:
            corpus.run("--force", *args, data=piped)
            assert corpus.read("out.bin") == expected, (name, args)


@pytest.mark.parametrize(
    "name, data",
    [
        ("in.parquet", parquet(DOCUMENTS, row_group_size=100)),
        ("in.arrow", arrow(DOCUMENTS, batch=100)),
    ],
    ids=["parquet", "arrow"],
)
def test_shards_divide_a_table_by_row_group(corpus, name, data):
    corpus.write(name, data)
    counts = [corpus.summary(f"--shard={k}/5", name)["documents"] for k in range(5)]
    assert all(count and count % 100 == 0 for count in counts)
    joined = b"".join(map(corpus.read, corpus.names("out-*.bin")))
    assert corpus.documents(name) == DOCUMENTS
    assert joined == corpus.read("out.bin")


def test_more_shards_than_row_groups(corpus):
    names = corpus.write("a.parquet", parquet(TWO)), corpus.write("b.csv", separated(TWO))
    counts = [corpus.summary(f"--shard={k}/9", *names)["documents"] for k in range(9)]
    assert sum(counts) == 4
    assert counts.count(0) >= 7


@pytest.mark.parametrize("make", [parquet, arrow])
def test_a_run_resumes_inside_a_table(corpus, make):
    name = corpus.write("in", make([*DOCUMENTS[:1150], None, *DOCUMENTS[1150:]]))
    assert re.search(r"in: row 1150: .*null", corpus.error(name))
    summary = corpus.summary("--resume", "--skip-bad", name)
    assert summary["skipped"] == 1
    assert summary["text_bytes"] == len("".join(DOCUMENTS).encode())
    assert 0 < summary["host_bytes"] < summary["text_bytes"]
    resumed = corpus.read("out.bin")
    assert corpus.documents("--skip-bad", name) == DOCUMENTS
    assert resumed == corpus.read("out.bin")


def test_a_later_shard_counts_rows_from_the_start_of_the_file(corpus):
    name = corpus.write("in.parquet", parquet([*DOCUMENTS[:399], None], row_group_size=100))
    assert "row 399: " in corpus.error("--shard=1/2", name)


def test_the_field_names_a_column(corpus):
    pq.write_table(pa.table({"text": ["no", "no"], "body": TWO}), corpus.folder / "a.parquet")
    corpus.write("b.csv", separated(TWO, ";", ("id", "body")))
    corpus.write("c.txt", b'{"body": "x"}')
    assert corpus.documents("--field=body", "a.parquet", "b.csv", "c.txt") == [*TWO, *TWO, "x"]
    message = corpus.error("--force", "--skip-bad", "b.csv")
    assert re.search('b.csv: .*"text".*body.*--field', message)


def test_only_what_can_be_skipped_suggests_skipping(corpus):
    name = corpus.write("in.csv", b"id,text\n1,x\n2,no,no\n3,y\n")
    assert "use --skip-bad" in corpus.error(name)
    assert corpus.documents("--skip-bad", name) == ["x", "y"]
    assert "use --skip-bad" not in corpus.error("--force", corpus.write("cut", parquet(TWO)[:-9]))


def test_a_piped_csv_of_one_column(corpus):
    assert corpus.documents("-", data=b'text\r\nx\r\n"y, z"\r\n') == ["x", "y, z"]


@pytest.mark.parametrize(
    "name, data, args, cause",
    [
        ("in.parquet", parquet(TWO)[:-9], ["--skip-bad"], "Parquet"),
        ("in.parquet", b"<html>Not found</html>", [], "Parquet"),
        ("in.parquet", b"", [], "empty"),
        ("in.parquet", parquet(TWO), ["--input=text"], "Parquet"),
        ("in.arrow", arrow(DOCUMENTS)[:-5000], ["--skip-bad"], "cut short"),
        ("in.arrow", arrow(TWO), ["--separator=x"], "Arrow"),
        ("in.csv.gz", gzip.compress(separated(DOCUMENTS), 1)[:-99], [], "gzip.*truncated"),
    ],
    ids=range(7),
)
def test_bad_table(corpus, name, data, args, cause):
    assert re.search(f"{name}.*{cause}", corpus.error(*args, corpus.write(name, data)))
    assert not corpus.names("out.bin")
