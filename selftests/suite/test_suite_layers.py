# SPDX-License-Identifier: MIT
"""Lint refuses includes that point the wrong way, and files that call one another in a circle."""

from pathlib import Path

import pytest

from deps import cache
from suite import cycles, layers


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


@pytest.mark.parametrize("last_calls", ["abort", "a"])
def test_call_cycles(tmp_path, last_calls):
    objects = []
    for name, callee in ("a", "b"), ("b", "c"), ("c", last_calls):
        source = tmp_path / f"{name}.c"
        source.write_text(f"void {callee}(void); void {name}(void) {{ {callee}(); }}\n")
        objects.append(source.with_suffix(".o"))
        cache.run("cc", "-c", source, "-o", objects[-1])
    if last_calls == "a":
        with pytest.raises(cache.Error, match="c.c uses a of a.c"):
            cycles.check(objects)
    else:
        cycles.check(objects)
