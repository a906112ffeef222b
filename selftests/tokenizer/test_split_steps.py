# SPDX-License-Identifier: MIT
"""Split steps against Hugging Face's: syntax, behaviours, classes and cuts."""

import itertools
import os
import random
import subprocess
from pathlib import Path

import pytest
from tokenizers import Regex, pre_tokenizers

FILTER = Path(os.environ.get("BPE_BUILD", "build")) / "selftests/tokenizer/split_filter"
# As enum tok_behavior.
BEHAVIORS = ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
ATOMS = [*"aaabbsSkA  \n\n\r\t12-.,'_/{}]^$&é語Я²\u017f\u212a\u0301\u3002\u00a0\U0001f600", "'s"]
PATTERNS = [
    *r"""
    - a* a*? \s* (?:) a| |a \b \B ^ $ ^a a$ \n^ \Aa a\z a\Z \s+$ . .+ \w+|[^\w\s]+ \W \d{2} \h+
    a{2}? a{,2} a{1,2}+ a{1,2}? a{2,} a{ a{,} {} a++b a?+a (?>a|ab)b (a|b)+ (?:ab?)+? a+*
    (?i:'s|k) a(?i)b|s (?i:[a-k]+) (?i:a(?-i:a)) (?<=a)b (?<!\s)\s a(?=b) a(?!b|\s) (?=a)
    [a-] [-a] [\]^] [a&b] [^a[b\d]] [\w&&[^a-z]] [^\s&&\S] [\P{L}] \p{^Lu}+ \p{lu}\p{Ll}*
    \x61\x{8a9e}? \u00e9 \.\$ \p{Han}+|\p{N}{1,3}+ [0-9][0-9] aa{1,2} a{0}b \s?\p{P}+
    (?>\p{L}+|a{1,2}[^a]{1,2})a++ (?>b+a*[^a]{1,2}|\S+?)\p{P} (?>.+?|[^a]+\p{P})\s|a
    """.split(),
    r" ?[^(\s|[.,!?…。，、।۔،])]+",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s+",
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)",
]


def run(steps, texts, spelled=0):
    argv = [FILTER, str(spelled)]
    for regex, behavior, invert in steps:
        argv += [regex, str(BEHAVIORS.index(behavior)), str(int(invert))]
    lines = "".join(text.encode().hex() + "\n" for text in texts)
    return subprocess.run(argv, input=lines, capture_output=True, text=True, check=False)


def ours(steps, texts, spelled=0):
    """For each text, its pieces and its cuts."""
    done = run(steps, texts, spelled)
    assert done.returncode == 0, done.stderr
    for text, line in zip(texts, done.stdout.splitlines(), strict=True):
        bounds, cuts = ([int(n) for n in part.split()] for part in line.split("|"))
        data = text.encode()
        yield [data[a:b] for a, b in zip(bounds[::2], bounds[1::2], strict=True)], cuts


def reference(steps):
    return pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(r), b, i) for r, b, i in steps])


def pieces(splitter, text):
    return [piece.encode() for piece, _ in splitter.pre_tokenize_str(text)]


def random_texts(rng, count):
    return [
        "".join(rng.choices(rng.sample(ATOMS, rng.randint(2, 9)), k=rng.randint(0, 14)))
        for _ in range(count)
    ]


def check(steps, texts):
    splitter = reference(steps)
    for text, (got, cuts) in zip(texts, ours(steps, texts), strict=True):
        assert got == pieces(splitter, text), (steps, text)
        data = text.encode()
        parts = [data[a:b].decode() for a, b in itertools.pairwise([0, *cuts, len(data)])]
        assert got == [p for part in parts for p in pieces(splitter, part)], (steps, parts)


@pytest.mark.parametrize("regex", PATTERNS)
def test_syntax(regex):
    check([(regex, "isolated", False)], random_texts(random.Random(regex), 300))


@pytest.mark.parametrize("behavior", BEHAVIORS)
@pytest.mark.parametrize("invert", [False, True])
def test_behaviors(behavior, invert):
    for regex in [r"\s", "a*", r"\b", r"\p{L}+", "ab?|$", PATTERNS[-1], PATTERNS[-1] + r"|\s+"]:
        check([(regex, behavior, invert)], random_texts(random.Random(regex), 200))


def random_regex(rng, depth=2):
    def term():
        if depth and rng.random() < 0.3:
            opening = rng.choice(["(?:", "(?:", "(?>", "(?=", "(?!"])
            atom = opening + random_regex(rng, depth - 1) + ")"
            return atom + (rng.choice(["", "?", "+"]) if opening in "(?:(?>" else "")
        atom = rng.choice(["a", "b", " ", r"\s", r"\S", r"\p{L}", r"\d", "[^a]", ".", r"\p{P}"])
        return atom + rng.choice(["", "", "", "+", "+", "*", "?", "++", "?+", "+?", "{1,2}"])

    return "|".join(
        "".join(term() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3))
    )


def is_valid(steps):
    try:
        reference(steps)
    except Exception as error:
        assert "target of repeat operator" in str(error)
        return False
    return True


def test_random_sequences():
    checked = 0
    count = int(os.environ.get("BPE_SPLIT_SEQUENCES", "100"))
    for seed in range(count):
        rng = random.Random(seed)
        steps = [
            (random_regex(rng), rng.choice(BEHAVIORS + BEHAVIORS[:1] * 4), rng.random() < 0.3)
            for _ in range(rng.randint(1, 3))
        ]
        if "what may be empty" not in run(steps, []).stderr and is_valid(steps):
            check(steps, random_texts(rng, 100))
            checked += 1
    assert checked > count / 2


def test_steps_after_byte_level_see_spelled_bytes():
    steps = [(r"\s", "isolated", False), (r"\p{N}|\p{Lu}\p{S}?", "contiguous", False)]
    first, second = (reference([step]) for step in steps)
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    texts = random_texts(random.Random(1), 300)
    for text, (got, _) in zip(texts, ours(steps, texts, spelled=1), strict=True):
        want = pre_tokenizers.Sequence([first, spell, second]).pre_tokenize_str(text)
        assert [len(piece) for piece in got] == [len(piece) for piece, _ in want], text


def test_classes_of_every_assigned_plane():
    planes = itertools.chain(range(0xD800), range(0xE000, 0x32400), range(0xE0000, 0xE0200))
    text = "".join(map(chr, planes))
    names = "Lu Lt Ll Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Z Cc Cf Co"
    for regex in ["|".join(rf"\p{{{n}}}+" for n in names.split()), r"\w+|\s+", r"\p{Han}+|[\w]+"]:
        steps = [(regex, "isolated", False)]
        assert next(ours(steps, [text]))[0] == pieces(reference(steps), text), regex


@pytest.mark.parametrize(
    ("regex", "named"),
    [
        (r"(a)\1", r'the escape at "\1"'),
        (r"\X", r'the escape at "\X"'),
        (r"\p{Thai}", r'the property at "\p{Thai}"'),
        (r"\pL", "without braces"),
        ("[[:alpha:]]", "POSIX class"),
        ("(?m:.)", 'the group at "(?m:.)"'),
        ("(?i:é)", "ignoring case"),
        ("(?i:ss)", "ignoring case"),
        ("(?<=a+)b", "lookbehind"),
        ("(a*)*", "what may be empty"),
        ("(" * 99 + ")" * 99, "nesting"),
        ("[" * 99, "nesting"),
        ("|".join(map(chr, range(0x4E00, 0x4F10))), "distinct characters"),
        *[(bad, "not supported") for bad in r"( ) [ [a- [b-a] \ * a{3,1} \xff \u12 \p{L".split()],
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_refusals_name_the_construct(regex, named):
    done = run([(regex, "isolated", False)], [])
    assert done.returncode == 2
    assert named in done.stderr


def test_a_deep_match_grows_the_stack():
    text = "ab" * 500_000
    assert next(ours([("(?:a|bb?)+", "isolated", False)], [text + "c"]))[0] == [text.encode(), b"c"]


def test_endless_backtracking_is_an_error():
    done = run([(r"(?:a|aa)+\d", "isolated", False)], ["a" * 80 + " 1"])
    assert done.returncode == 1
