# SPDX-License-Identifier: MIT
"""Each of Arrow's layouts for text, whole and sliced, gives the files that JSON lines give."""

import json

import pyarrow as pa
import pytest

TEXTS = ["Rain fell.", "", None, "é語😀 " * 9, "twelve bytes", "thirteen byte", "Rain fell."] * 3
LISTS = [["Rain", "fell, and the river rose"], [], None, [""], [None, "Snow"], ["x"] * 3] * 3
PAIRS = [["a", "b"], None, ["c", None], ["d", "e"]] * 3
STRINGS = [pa.string(), pa.large_string(), pa.string_view(), pa.large_binary(), pa.binary_view()]
INDICES = [pa.uint8(), pa.int16(), pa.int32(), pa.int64()]
LIST_KINDS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
CASES = [
    *((TEXTS, type) for type in STRINGS),
    *((TEXTS, pa.dictionary(index, pa.string())) for index in INDICES),
    *((LISTS, kind(pa.string())) for kind in LIST_KINDS),
    (LISTS, pa.list_(pa.dictionary(pa.int32(), pa.string()))),
    (PAIRS, pa.list_(pa.string_view(), 2)),
]


@pytest.mark.parametrize(("values", "type"), CASES, ids=[str(type) for _, type in CASES])
def test_layouts(gpt2, tmp_path, values, type):
    def written(name, source):
        status = gpt2.corpus(source, tmp_path / name, format="megatron", skip_bad=True)
        files = [(tmp_path / f"{name}.{ending}").read_bytes() for ending in ("bin", "idx")]
        return status.skipped, files

    lines = tmp_path / "in.jsonl"
    lines.write_text("".join(json.dumps({"text": value}) + "\n" for value in values + values[9:]))
    whole = pa.table({"number": range(len(values)), "text": pa.array(values, type)})
    assert written("table", pa.concat_tables([whole, whole.slice(9)])) == written("lines", lines)


def test_a_column_of_numbers_is_refused(gpt2, tmp_path):
    table = pa.table({"text": [1], "body": ["a"]})
    cause = 'the column "text" holds numbers, not text'
    with pytest.raises(ValueError, match=f"{cause}$"):
        gpt2.corpus(table, tmp_path / "out", format="raw")

    class Stream:
        """libbpe cannot choose a column from this, so the library sees them all."""

        def __arrow_c_stream__(self, requested_schema=None):
            return table.__arrow_c_stream__()

    with pytest.raises(ValueError, match=f'{cause}; the columns are "text", "body"'):
        gpt2.corpus(Stream(), tmp_path / "out", format="raw")
