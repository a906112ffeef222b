#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Write forms_table.c to standard output.

Hugging Face's `tokenizers` takes the normalization forms from Unicode 9 and lowercase from a
much later version, so this asks the installed package about every character.
"""

import itertools

from gen_normalize import (
    BLOCK,
    CHARS,
    HANGUL_TAILS,
    LIMIT,
    combining_class,
    decompositions,
    nfc,
    nfd,
    print_array,
    print_head,
    tokenizers,
)

# As in forms_table.h and forms.h.
JOINS, JOINS_COMPAT, GROWTH, CODES = 1 << 0, 1 << 7, 11, 6

nfkc = tokenizers.normalizers.NFKC().normalize_str
nfkd = tokenizers.normalizers.NFKD().normalize_str
lower = tokenizers.normalizers.Lowercase().normalize_str
# In the order of enum tok_form, from 1 on.
FORMS = [nfc, nfd, nfkc, nfkd, lower, lambda text: text.replace(" ", "\u2581")]


def images(char: str, compat: bool) -> set[str]:
    """Everything that some sequence of normalizers makes of the character."""
    forms = [nfc, nfd, lower, *([nfkc, nfkd] if compat else [])]
    found, new = set(), {char}
    while new:
        found |= new
        new = {form(text) for text in new for form in forms} - found
    return found


def info(char: str, seconds: set[int]) -> int:
    """Also checks the limits on growth that the C code relies on."""
    if 0xD800 <= ord(char) < 0xE000:
        return 0
    bits = sum(2 << i for i, form in enumerate(FORMS) if form(char) != char)
    for compat, bit in (False, JOINS), (True, JOINS_COMPAT):
        for text in images(char, compat) if bits else [char]:
            size = len(char.encode())
            if len(text.encode()) > GROWTH * size or len(text) > CODES * size:
                raise ValueError(f"U+{ord(char):04X} grows too much")
            if combining_class(text[0]) or ord(text[0]) in seconds:
                bits |= bit
    return bits


def print_mapping(name: str, mapping: dict[str, str]) -> None:
    starts = itertools.accumulate(map(len, mapping.values()), initial=0)
    rows = zip(mapping.items(), starts, strict=False)
    items = (f"{{ {ord(char):#x}, {start}, {len(text)} }}" for (char, text), start in rows)
    print_array("struct form_entry", f"{name}_entries", items, count=True)
    print_array("uint32_t", f"{name}_codes", (hex(ord(c)) for c in "".join(mapping.values())))


def main() -> None:
    parts = decompositions()
    seconds = {p[1] for code, p in parts.items() if nfc(chr(code)) == chr(code)} | HANGUL_TAILS
    blocks: dict[tuple[int, ...], int] = {}
    index = []
    for first in range(0, LIMIT, BLOCK):
        block = tuple(info(chr(code), seconds) for code in range(first, first + BLOCK))
        index.append(blocks.setdefault(block, len(blocks)))

    print_head("gen_forms.py", "forms_table.h")
    print_array("uint8_t", "form_index", index)
    print_array("uint8_t", "form_info", (value for block in blocks for value in block))
    print_mapping("compat", {char: nfkd(char) for char in CHARS if nfkd(char) != nfd(char)})
    print_mapping("lower", {char: lower(char) for char in CHARS if lower(char) != char})


if __name__ == "__main__":
    main()
