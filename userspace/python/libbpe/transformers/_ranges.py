# SPDX-License-Identifier: MIT
"""Reads the little of a range that a chat template must see.

Bytes that are not UTF-8 become lone surrogates, which stand for them exactly.
"""

import errno
import os
import stat
from typing import Any

from .._options import opened
from .._parts import Range

_PAST_END = "the range ends past the end of the file"


def _file(part: Range) -> Any:
    return part.path if isinstance(part.path, str | bytes | int) else part.path.fileno()


def _has_a_byte(part: Range) -> bool:
    file = _file(part)
    with open(file, "rb", buffering=0, closefd=not isinstance(file, int)) as stream:
        return bool(os.pread(stream.fileno(), 1, 0))


def measure(part: Range) -> Range:
    """Give a range its length, and refuse one that encode_parts() would refuse."""
    status = os.stat(_file(part))
    length = status.st_size - part.offset if part.length is None else part.length
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "a range must lie in a regular file", part.path)
    if length < 0 or part.offset + length > status.st_size:
        raise OSError(errno.EINVAL, _PAST_END, part.path)
    # Files such as those in /proc claim to be empty.
    if part.length is None and not status.st_size and _has_a_byte(part):
        raise OSError(errno.EINVAL, "the file does not report a size; pass it as text", part.path)
    return Range(part.path, part.offset, length)


def read(part: Range, limit: int | None = None, *, left: bool = True) -> str:
    """The text of a measured range, or at most `limit` bytes of its left or right end."""
    length = part.length or 0
    size = length if limit is None else min(limit, length)
    with opened(_file(part)) as fd:
        data = os.pread(fd, size, part.offset + (0 if left else length - size))
    if len(data) != size:
        raise OSError(errno.EINVAL, _PAST_END, part.path)
    return data.decode(errors="surrogateescape")


def raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
