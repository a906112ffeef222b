# SPDX-License-Identifier: MIT
"""Reduce a text that shows a failure to one that a person can read."""

import time
from collections.abc import Callable

TIME_LIMIT = 20


def shrink(text: str, fails: Callable[[str], bool]) -> str:
    """Drop ever smaller stretches, until no character can go or TIME_LIMIT seconds have passed."""
    deadline = time.monotonic() + TIME_LIMIT
    size = len(text) // 2
    while size:
        before, start = len(text), 0
        while start < len(text) and time.monotonic() < deadline:
            if fails(shorter := text[:start] + text[start + size :]):
                text = shorter
            else:
                start += size
        size = min(size if len(text) < before else size // 2, (len(text) + 1) // 2)
    return text
