# SPDX-License-Identifier: MIT
"""The comparisons.  Each returns what differs, or nothing."""

import hashlib
from array import array
from pathlib import Path
from typing import Any

from deps import cache

from .product import Product
from .reference import Mode, Reference, digest, pack
from .shrink import shrink

THREADS = 4
VECTOR_END = b"\n__ggml_vocab_test__\n"
SHOWN = 200


def _ids(ids: bytes) -> str:
    return str(array("I", ids[: 4 * SHOWN]).tolist())


def _difference(text: str | bytes, how: object, got: str, want: str) -> str:
    more = f" and {len(text) - SHOWN} more" if len(text) > SHOWN else ""
    return f"{text[:SHOWN]!a}{more} {how}\n  got  {got}\n  want {want}"


def same_ids(product: Product, reference: Reference, texts: list[str], mode: Mode) -> str:
    """One thread gives the reference's ids, and several give the same."""

    def differs(text: str) -> bool:
        return product.encode(text.encode(), mode) != reference.encode(text, mode)

    got = [product.encode(text.encode(), mode) for text in texts]
    if digest(got) != reference.answer(texts, mode):
        text = next(filter(differs, texts), None)
        if text is None:
            return f"the ids differed with {mode}, but not when tried again"
        text = shrink(text, differs)
        ours, theirs = product.encode(text.encode(), mode), reference.encode(text, mode)
        return _difference(text, mode, _ids(ours), _ids(theirs))
    for text, ids in zip(texts, got, strict=True):
        if (threaded := product.encode(text.encode(), mode, THREADS)) != ids:
            pairs = enumerate(zip(threaded, ids, strict=False))
            at = next((i for i, (a, b) in pairs if a != b), min(len(ids), len(threaded))) // 4 * 4
            near = slice(max(at - 16, 0), at + 16)
            how = f"{mode} -j {THREADS}, at id {at // 4}"
            want = ids[near]
            return _difference(product.decode(want), how, _ids(threaded[near]), _ids(want))
    return ""


def decodes(product: Product, reference: Reference, texts: list[str]) -> str:
    """The text comes back, or where the model loses some of it, what the reference gives."""

    def differs(text: str) -> bool:
        ids = product.encode(text.encode(), Mode())
        back = product.decode(ids)
        if back == text.encode() or back == reference.decode(ids):
            return False
        # The reference also keeps the space that SentencePiece puts after a special token.
        marks_spaces = reference.decode(reference.encode("a▁a", Mode())) == b"a a"
        return not (marks_spaces and back == text.replace("▁", " ").encode())

    text = next(filter(differs, texts), None)
    if text is None:
        return ""
    text = shrink(text, differs)
    ids = product.encode(text.encode(), Mode())
    return _difference(text, "decoded", repr(product.decode(ids)), repr(reference.decode(ids)))


def vectors(product: Product, inp: Path) -> str:
    texts = inp.read_bytes().split(VECTOR_END)[:-1]
    lines = inp.with_suffix(".out").read_text().splitlines()
    if not texts or len(texts) != len(lines):
        return f"{inp} has {len(texts)} texts, and its .out {len(lines)} lines"
    mode = Mode(special=False)
    for text, line in sorted(zip(texts, lines, strict=True), key=lambda pair: len(pair[0])):
        got, want = product.encode(text, mode), pack(map(int, line.split()))
        if got != want:
            return _difference(text, mode, _ids(got), _ids(want))
    return ""


def refuses_a_byte(vocab: Path, data: bytes) -> bool:
    """A model trained on UTF-8 may have no token for the bytes that UTF-8 never uses."""
    if not any(byte in (0xC0, 0xC1) or byte >= 0xF5 for byte in data):
        return False
    product = Product(vocab)
    try:
        product.encode(data, Mode())
        product.close()
    except cache.Error as error:
        return "has no token for one of its bytes" in str(error)
    return False


def case(product: Product, line: dict[str, Any], name: str) -> str:
    """A line of the cases file: bytes must come back, and a text must have NAME's hash."""
    if "hex" in line:
        data = bytes.fromhex(line["hex"])
        back = product.decode(product.encode(data, Mode()))
        return "" if back == data else _difference(data, "decoded", repr(back), repr(data))
    text = line["text"] if "text" in line else line["repeat"]["unit"] * line["repeat"]["count"]
    ids = product.encode(text.encode(), Mode(), THREADS)
    got, want = {"n": len(ids) // 4, "sha256": hashlib.sha256(ids).hexdigest()}, line["want"][name]
    return "" if got == want else _difference(text, Mode(), str(got), str(want))
