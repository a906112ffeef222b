# SPDX-License-Identifier: MIT
"""A machine without the -dev packages builds with packaging/runtime in place of their headers."""

import re

from deps import cache

RUNTIME = cache.CHECKOUT / "userspace/python/packaging/runtime"
HEADERS = sorted(RUNTIME.glob("*/*.h"))
OURS = [f"-I{folder}" for folder in RUNTIME.iterdir()]
TYPES = "z_stream ZSTD_inBuffer ZSTD_outBuffer ZSTD_bounds XXH128_hash_t XXH128_canonical_t"
MEMBERS = "next_in avail_in total_in next_out avail_out total_out"


def test_they_declare_all_that_libbpe_uses():
    folders = [cache.CHECKOUT / "userspace" / name for name in ("lib", "tokenizer")]
    sources = [path for folder in folders for path in folder.rglob("*.c")]
    users = [s for s in sources if any(f"<{header.name}>" in s.read_text() for header in HEADERS)]
    flags = "-fsyntax-only -Wall -Werror -D_GNU_SOURCE -Iuapi -Iuserspace -Iuserspace/lib/include"
    assert users
    cache.run("cc", *flags.split(), *OURS, *users, cwd=cache.CHECKOUT)


def test_they_agree_with_the_real_ones(tmp_path):
    facts = [
        *re.findall(r"^#define (\w+)\t", "".join(h.read_text() for h in HEADERS), re.M),
        *(f"sizeof({name})" for name in TYPES.split()),
        *(f"offsetof(z_stream, {name})" for name in MEMBERS.split()),
        "sizeof(XXH3_state_t) <= 4096 && _Alignof(XXH3_state_t) <= 64",
    ]
    lines = [
        "#define PCRE2_CODE_UNIT_WIDTH 8\n#define XXH_STATIC_LINKING_ONLY\n#include <stdio.h>",
        *(f"#include <{header.name}>" for header in HEADERS),
        "int main(void) {",
        *(f'printf("{fact} %lld\\n", (long long)({fact}));' for fact in facts),
        "}",
    ]
    (tmp_path / "facts.c").write_text("\n".join(lines))

    def values(*flags):
        cache.run("cc", *flags, "facts.c", cwd=tmp_path)
        return cache.run(tmp_path / "a.out")

    assert values(*OURS) == values()
