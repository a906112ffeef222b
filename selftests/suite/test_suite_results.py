# SPDX-License-Identifier: MIT
"""A broken test program must never be counted as passing."""

import pytest

from suite import link, results


@pytest.mark.parametrize(
    "output, status, want",
    [
        ("TAP version 13\n1..2\nok 1 a\n# noise\nok 2 b\n", 0, "2 passed, 0 failed"),
        ("ok 1 - a\n1..1\n", 0, "1 passed, 0 failed"),
        ("1..2\nok 1 a\nnot ok 2 b\n", 1, "1 passed, 1 failed"),
        ("1..1\nnot ok 1 a\n", 0, "0 passed, 1 failed"),
        ("1..1\nnot ok 1 a # SKIP\n", 0, "0 passed, 1 failed"),
        ("1..2\nok 1 a\nok 2 b # SKIP why\n", 0, "1 passed, 0 failed, 1 skipped"),
        ("1..0 # SKIP no device\n", 4, "0 passed, 0 failed, 1 skipped"),
        ("1..3\nok 1 a\n", 0, "1 passed, 1 failed"),
        ("1..3\nok 1 a\n", 4, "1 passed, 1 failed"),
        ("ok 1 a\n", 0, "1 passed, 1 failed"),
        ("1..1\nok 1 a\n", -11, "1 passed, 1 failed"),
        ("", 0, "0 passed, 1 failed"),
        ("", 127, "0 passed, 1 failed"),
    ],
)
def test_tap(output, status, want):
    assert results.summary(results.from_tap("program", output, status)) == want


@pytest.mark.parametrize(
    "cases, status, want",
    [
        ("<testcase/><testcase><skipped/></testcase>", 0, "1 passed, 0 failed, 1 skipped"),
        ("<testcase><failure/></testcase><testcase><error/></testcase>", 1, "0 passed, 2 failed"),
        ("<testcase/>", 2, "1 passed, 1 failed"),
        ("", 5, "0 passed, 1 failed"),
        ("<testcase", 0, "0 passed, 1 failed"),
    ],
)
def test_pytest(tmp_path, cases, status, want):
    (tmp_path / "report").write_text(f"<testsuite>{cases}</testsuite>")
    assert results.summary(results.from_pytest("pytest", tmp_path / "report", status)) == want


@pytest.mark.parametrize(
    "cached, tokenized, read, stayed",
    [
        (0, 400_000, 4096, True),
        (4096, 400_000, 4096, False),
        (0, 0, 4096, False),
        (0, 400_000, 405_504, False),
    ],
)
def test_text_on_the_link_is_noticed(cached, tokenized, read, stayed):
    counters = {"text_bytes": tokenized, "read_bytes": read}
    assert link.Measurement(400_000, [0] * 100_000, cached, counters).text_stayed() is stayed
