# SPDX-License-Identifier: MIT
"""The texts to compare on.  All are the same from run to run, so answers can be kept."""

import random
from functools import cache as once

from bench import corpora
from deps import cache

CORPUS_SIZE = 2_500_000
PLANE = 0x10000
SURROGATES = range(0xD800, 0xE000)
# The other planes are unassigned or private, and only need to be shown not to be letters or digits.
ASSIGNED_PLANES = (0, 1, 2, 3, 14)

ATOMS = [
    *[" "] * 8,
    *"\n \n\n \r\n \r \t \v \f \0 \x1c \x7f \x85 \xa0 \xad \u180e \u2003 \u2028 \u3000".split(" "),
    *["  ", "    ", " \n", "\n ", "\u200b", "\u200d", "\ufeff", "\ufffd", "▁", "▁▁", "Ġ", "<0x41>"],
    *"'s 'S 't 're 'VE 'm 'll 'Ll 'd 'ſ ' ’s . , ... ?! / // -> <| |> < > $ + _ ` ~ ^ ( )".split(),
    *"€ a I the The THE parseHTTPReply ǅ ʰ ß İ K é 0 7 12 123 1234567 ٣ ² Ⅷ ½".split(),
    *"中 文字 あ カー 한 ไทย हिन्दी мир 。 、 😀 👍🏽".split(),
    # What NFC composes, reorders, replaces or leaves alone.
    *"e\u0301 \u0301 \u0323 \u0307 \u0338 \u0344 \u0958 \u212b \u3099 \uf900".split(),
    *"\u1112 \u1161 \u11ab \u0b47 \u0b3e \U00011935\U00011930 \u1df6".split(),
]


@once
def corpus(name: str) -> str:
    """Ten stretches, so that each of the corpus's sources has its share."""
    folder = cache.root() / "bench"
    folder.mkdir(exist_ok=True)
    with cache.locked(cache.root() / "locks/corpora"):
        data = corpora.get(name, folder).read_bytes()
    starts = [len(data) * i // 10 for i in range(10)]
    return b"".join(data[at : at + CORPUS_SIZE // 10] for at in starts).decode(errors="ignore")


def _in_context(point: int) -> str:
    char = chr(point)
    if point // PLANE in ASSIGNED_PLANES:
        return f"a{char}'s {char}123.{char}Th\n"
    return f"{char}'s"


@once
def code_points(step: int) -> list[str]:
    """Every STEPth one, in several texts, since Hugging Face needs much memory for a long one."""
    points = [point for point in range(0, 17 * PLANE, step) if point not in SURROGATES]
    size = PLANE // 8
    return ["".join(map(_in_context, points[at : at + size])) for at in range(0, len(points), size)]


@once
def _sample() -> str:
    return (cache.CHECKOUT / "selftests/data/sample.txt").read_text(encoding="utf-8")


def _fragment(rng: random.Random, added: list[str]) -> str:
    kind = rng.randrange(100)
    if kind < 8 and added:
        token = rng.choice(added)
        return token if kind else token[: rng.randrange(len(token) + 1)]
    if kind < 20:
        start = rng.randrange(len(_sample()))
        return _sample()[start : start + rng.randrange(30)]
    if kind < 24:
        point = rng.randrange(rng.choice([0x80, 0x3000, 2 * PLANE]))
        return "" if point in SURROGATES else chr(point)
    return rng.choice(ATOMS) * (rng.randrange(2, 40) if kind < 26 else 1)


def mixed(added: list[str], nr_short: int, fragments: int) -> list[str]:
    """Short texts, which try the rules for a text's two ends, and then a long one."""
    rng = random.Random(0xD5)
    # Neither kind should drown in thousands of numbered placeholders.
    added = added[:12] + added[-12:] + rng.sample(added, min(len(added), 24))
    sizes = [0, *(rng.randrange(1, 8) for _ in range(nr_short)), fragments]
    return ["".join(_fragment(rng, added) for _ in range(size)) for size in sizes]
