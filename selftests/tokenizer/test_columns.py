# SPDX-License-Identifier: MIT
"""The Arrow plug-in, against the values that pyarrow and Python's csv wrote."""

import csv
import errno
import io
import os
import random
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PARQUET, ARROW, CSV = 1, 2, 3
STRING, LIST, NULL = 1, 2, 3
TEXTS = ["Rain fell.", "", None, "é語😀 " * 9, "twelve bytes", "thirteen byte", "a\0b\r\n"] * 9
LISTS = [["Rain", "fell, and the river rose"], [], None, [""], [None, "Snow"], ["x"] * 70] * 7


def unframe(data):
    values, at = [], 0
    while at < len(data):
        size, kind = divmod(int.from_bytes(data[at : at + 8], "little"), 256)
        body = data[at + 8 : at + 8 + size]
        assert len(body) == size and kind in (STRING, LIST, NULL)
        text = body.decode(errors="surrogateescape") if kind == STRING else None
        values.append(unframe(body) if kind == LIST else text)
        at += 8 + size
    return values


@pytest.fixture
def read(tmp_path):
    def run(form, data, column="text", first=0, end=2**64 - 1, how="", **env):
        program = Path(os.environ["BPE_BUILD"], "selftests/tokenizer/columns_filter")
        (tmp_path / "table").write_bytes(data)
        with (tmp_path / "table").open("rb") as file:
            argv = [program, str(form), column, str(first), str(end), how]
            done = subprocess.run(argv, stdin=file, capture_output=True, env=os.environ | env)
        assert done.returncode == 0, done.stderr
        groups, nr_read, threads, code, message = done.stderr.decode(errors="replace").split("\n")
        return SimpleNamespace(
            rows=unframe(done.stdout),
            groups=[tuple(map(int, group.split())) for group in groups.split(",")[:-1]],
            nr_read=int(nr_read),
            threads=int(threads),
            errno=int(code),
            message=message,
        )

    return run


def rows(result):
    assert not result.errno, result.message
    return result.rows


def refusal(result):
    assert result.errno == errno.EBADMSG
    return result.message


def table(values, type=None):
    """The columns around the text have nested fields and a dictionary of their own."""
    meta = [{"url": f"u{i}", "tags": ["a"]} for i in range(len(values))]
    lang = pa.array(["en"] * len(values)).dictionary_encode()
    return pa.table({"meta": meta, "text": pa.array(values, type), "lang": lang})


def parquet(source, **options):
    out = io.BytesIO()
    pq.write_table(source, out, **options)
    return out.getvalue()


def ipc(source, new=pa.ipc.new_stream, batch=None, **options):
    out = io.BytesIO()
    with new(out, source.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(source, batch)
    return out.getvalue()


def delta(encoding):
    return {"use_dictionary": False, "column_encoding": {"text": encoding}}


@pytest.mark.parametrize(
    "options",
    [
        *({"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "zstd", "lz4")),
        *map(delta, ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"]),
        {"data_page_version": "2.0", "write_page_checksum": True},
        {"dictionary_pagesize_limit": 20, "version": "1.0"},
    ],
    ids=str,
)
def test_parquet_codecs_and_encodings(read, options):
    data = parquet(table(TEXTS), data_page_size=1, write_batch_size=3, **options)
    assert rows(read(PARQUET, data)) == rows(read(PARQUET, data, how="threads")) == TEXTS


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_large_pages_on_threads(read, version):
    rng = random.Random(3)
    lists = [[rng.randbytes(9).hex() * 500] * rng.randrange(4) for _ in range(600)]
    sizes = {"row_group_size": 250, "write_batch_size": 8, "data_page_size": 1 << 16}
    data = parquet(table(lists), data_page_version=version, **sizes)
    assert rows(read(PARQUET, data, how="threads")) == lists
    assert rows(read(PARQUET, data, first=260, end=270, how="threads")) == lists[260:270]


TYPES = [
    *((TEXTS, type) for type in (pa.large_string(), pa.string_view(), pa.binary())),
    (TEXTS, pa.dictionary(pa.int8(), pa.string())),
    ([None] * 3, pa.null()),
    (LISTS, pa.list_(pa.string())),
    (LISTS, pa.large_list(pa.string_view())),
    (LISTS, pa.list_view(pa.large_string())),
    (LISTS, pa.list_(pa.dictionary(pa.int32(), pa.string()))),
    ([["a"], [], ["b", "c"]], pa.list_(pa.field("item", pa.string(), nullable=False))),
    ([["a", "b"], ["c", None]], pa.list_(pa.string(), 2)),
]


@pytest.mark.parametrize(("values", "type"), TYPES, ids=[str(type) for _, type in TYPES])
def test_types(read, values, type):
    source = table(values, type)
    assert rows(read(PARQUET, parquet(source, row_group_size=25, write_batch_size=2))) == values
    assert rows(read(ARROW, ipc(source, pa.ipc.new_file, 25), first=1)) == values[1:]
    assert rows(read(ARROW, ipc(source, batch=25, compression="zstd"), first=26)) == values[26:]


def test_an_arrow_stream_from_a_pipe(read):
    assert rows(read(ARROW, ipc(table(TEXTS), batch=9), first=11, how="pipe")) == TEXTS[11:]


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_with_lz4_and_in_older_forms(read, new):
    assert rows(read(ARROW, ipc(table(TEXTS), new, 9, compression="lz4"))) == TEXTS
    old = {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4}
    assert rows(read(ARROW, ipc(table(TEXTS), new, 9, **old))) == TEXTS


@pytest.mark.parametrize("form", [PARQUET, ARROW])
def test_only_the_wanted_rows_of_the_column_are_read(read, form):
    rng = random.Random(1)
    texts = [rng.randbytes(500).hex() for _ in range(1000)]
    source = pa.table({"html": [text * 3 for text in texts], "text": texts})
    plain = {"compression": "none", "write_statistics": False, "row_group_size": 100}
    data = parquet(source, **plain) if form == PARQUET else ipc(source, batch=100)
    result = read(form, data, first=350, end=401)
    assert rows(result) == texts[350:401]
    assert [group[:2] for group in result.groups] == [(i, 100) for i in range(0, 1000, 100)]
    assert result.nr_read < 300_000
    for first, _, offset, size in result.groups:
        assert texts[first].encode() in data[offset : offset + size]
    assert rows(read(form, data, first=1000)) == []


@pytest.mark.parametrize("form", [PARQUET, ARROW])
def test_a_table_without_rows(read, form):
    source = pa.table({"text": pa.array([], pa.string())})
    assert rows(read(form, parquet(source) if form == PARQUET else ipc(source))) == []


@pytest.mark.parametrize("form", [PARQUET, ARROW])
def test_a_row_group_larger_than_the_sandbox(read, form):
    """The filter has 64 MiB, one thread and no files.  The one row group has 100 MB."""
    text = "Rain fell. " * 1000
    source = pa.table({"text": pa.repeat(text, 9000)})
    data = parquet(source, use_dictionary=False) if form == PARQUET else ipc(source)
    # LeakSanitizer would open files.
    limit = {"ASAN_OPTIONS": "quarantine_size_mb=1:detect_leaks=0"}
    result = read(form, data, first=8999, how="confined", **limit)
    assert (rows(result), len(result.groups), result.threads) == ([text], 1, 1)


@pytest.mark.parametrize(("form", "write"), [(PARQUET, parquet), (ARROW, ipc)])
def test_a_wrong_column_lists_the_others(read, form, write):
    data = write(pa.table({"id": [1], "body": ["a"], "turns": [[{"role": "user"}]]}))
    columns = '; the columns are "id", "body", "turns"'
    assert refusal(read(form, data)) == 'there is no column "text"' + columns
    assert refusal(read(form, data, "id")) == 'the column "id" holds int64, not text' + columns
    assert "struct<role: string>" in refusal(read(form, data, "turns"))
    twice = write(pa.table([["a"], ["b"]], names=["text", "text"]))
    assert "more than one" in refusal(read(form, twice))


def test_damage_is_named(read):
    source = table(TEXTS)
    for form, data in (PARQUET, parquet(source)), (ARROW, ipc(source, pa.ipc.new_file)):
        assert "cut short" in refusal(read(form, data[:-9]))
        assert "pipe" in refusal(read(form, data, how="pipe"))
    for how in "", "pipe":
        assert "cut short" in refusal(read(ARROW, ipc(source)[:-99], how=how))
        assert "joining" in refusal(read(ARROW, ipc(source) * 2, how=how))
    data = parquet(source, compression="none", write_page_checksum=True, write_statistics=False)
    for how in "", "threads":
        assert "CRC" in refusal(read(PARQUET, data.replace(b"Rain", b"Ruin"), how=how))
    assert read(PARQUET, data, how="flaky").errno == errno.EREMOTEIO


def test_an_offset_outside_an_arrow_buffer(read):
    data = ipc(pa.table({"text": ["a" * 0x1234, "b"]}))
    result = read(ARROW, data.replace(b"\x34\x12\0\0\x35", b"\x34\x12\0\x70\x35"))
    assert "outside" in refusal(result)


def test_without_the_plug_in(read):
    result = read(CSV, b"text\na\n", BPE_ARROW_PLUGIN="/nonexistent")
    assert result.errno == errno.ENOPKG and "install the package bpe-arrow" in result.message


@pytest.mark.parametrize(
    ("dialect", "start"),
    [
        ({}, "\ufeff"),
        ({"lineterminator": "\n", "quoting": csv.QUOTE_ALL}, "\n"),
        ({"delimiter": "\t"}, ""),
        ({"delimiter": ";"}, "sep=;\r\n"),
        ({"delimiter": "|", "lineterminator": "\r", "quoting": csv.QUOTE_ALL}, ""),
    ],
    ids=str,
)
def test_csv_as_it_is_saved(read, dialect, start):
    rng = random.Random(2)
    noise = "".join(rng.choices('a ,;|\t"\r\né', k=2000))
    texts = ["007", "1.50", "NA", "", " a ", "null", '"' * 9]
    texts += [noise[rng.randrange(999) :][: rng.randrange(999)] for _ in range(2500)]
    texts += ['a "very" long field, longer than two blocks\n' * 50_000, "last"]
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([("id", "text"), *enumerate(texts)])
    assert rows(read(CSV, (start + out.getvalue()).encode(), how="pipe")) == texts


@pytest.mark.parametrize(
    ("data", "how", "want"),
    [
        (b"", "", []),
        (b"text", "", []),
        (b'text\na\n""\n\n"b"', "", ["a", "", "b"]),
        (b'id,text\n1,a 5" nail\n,\n \n,,,\n\n2,\xe9', "", ['a 5" nail', "\udce9"]),
        (b'id\ttext\n1\t"Hello," she said\n2\t"b\n', "", ['"Hello," she said', '"b']),
        (b"text\nRain, snow\n", "tabs", ["Rain, snow"]),
        (b"id,text\n0\n1,a\n\n2,b,c\n \n3\n4,d\n5\n", "skip", [None, "a", None, None, "d", None]),
    ],
)
def test_csv_corners(read, data, how, want):
    assert rows(read(CSV, data, how=how)) == want


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'id,text\n1,"a\nb"\n2,c,d\n', "line 4 has 3 fields, but the header has 2"),
        (b"id,text\n" + (b"1," + b"a" * 99 + b"\n") * 20_000 + b"2\n", "line 20002 has 1 field"),
        (b'id,text\n1,a\n2,"cut', "ends inside a quoted field of the row on line 3"),
        (b'id,text\n1,"open\n2,"b"\n', "line 2 goes on after its closing quote"),
        (b'id,text\n1,"say \\"a\\""\n', "must be doubled"),
        (b"id;body\n1;a\n", 'no column "text"; the columns are "id", "body"'),
        ("id,text\n1,a\n".encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_csv_refusals(read, data, message):
    assert message in refusal(read(CSV, data))
