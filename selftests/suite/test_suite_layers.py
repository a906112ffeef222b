# SPDX-License-Identifier: MIT
"""The check on includes refuses those that point the wrong way."""

from pathlib import Path

import pytest

from deps import cache
from suite import layers


@pytest.mark.parametrize(
    "source, header, allowed",
    [
        ("tokenizer/encode/a.c", "tokenizer/base/b.h", True),
        ("tokenizer/base/a.c", "tokenizer/encode/b.h", False),
        ("tokenizer/base/a.c", "lib/internal.h", False),
        ("target/tcp/a.c", "tokenizer/tokenizer.h", True),
        ("target/tcp/a.c", "tokenizer/base/b.h", False),
        ("target/tokenize/a.c", "target/nvme/b.h", False),
        ("cli/a.c", "lib/include/bpe/bpe.h", True),
        ("cli/a.c", "lib/internal.h", False),
    ],
)
def test_includes(tmp_path, monkeypatch, source, header, allowed):
    monkeypatch.chdir(tmp_path)
    for name in source, header:
        Path("userspace", name).parent.mkdir(parents=True, exist_ok=True)
        Path("userspace", name).write_text(f'#include "{header}"\n')
    if allowed:
        layers.check([Path("userspace", source)])
    else:
        with pytest.raises(cache.Error, match="may not include"):
            layers.check([Path("userspace", source)])
