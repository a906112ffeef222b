# SPDX-License-Identifier: MIT
"""The JSON parser scans strings sixteen bytes at a time, and must agree with Python's."""

import json

import pytest
from test_compiled import tiny
from test_tokenizer_ids import run

ODD = [b"\xc3", b"\xa9", b"\xc3\xa9\xa9", b"\xc1\x80", b"\x1f", b'"', b'\\"', "é語é".encode()]


@pytest.mark.parametrize("odd", ODD)
def test_any_byte_at_the_edge_of_a_block(odd, tmp_path):
    path, rest = tmp_path / "tokenizer.json", json.dumps(tiny("bytes")).encode()[1:]
    for before in (0, 14, 15, 16):
        string = b"a" * (before % 2) + "é".encode() * (before // 2) + odd + b"a" * 20
        path.write_bytes(b'{"note": "' + string + b'", ' + rest)
        try:
            valid = bool(json.loads(path.read_bytes()))
        except ValueError:
            valid = False
        assert (run(path).returncode == 0) == valid, string
