# SPDX-License-Identifier: MIT
"""Prompts from parts, and strict mode.  Hugging Face gives the expected ids."""

import asyncio
import copy
import errno
import itertools
import json
import os
import pickle
import random
import re
import resource
import sys
from bisect import bisect_right
from pathlib import Path

import libbpe
import numpy as np
import pytest
import tokenizers
from libbpe import Markup, Range, Text

EOD, TOOL_CALL = 50256, 50257
WORDS = [
    "token",
    "izer",
    " the",
    "'s",
    "1234",
    " ",
    "   ",
    "\n",
    "\r\n",
    "\t",
    "é",
    "日本語",
    "😀",
    "<",
]


@pytest.fixture(scope="session")
def qwen_like_path(tmp_path_factory):
    """GPT-2 with an added token that is not marked special, as Qwen's <tool_call> is not."""
    reference = tokenizers.Tokenizer.from_file(os.environ["BPE_VOCAB"])
    reference.add_tokens([tokenizers.AddedToken("<tool_call>", normalized=False)])
    path = tmp_path_factory.mktemp("vocab") / "tokenizer.json"
    reference.save(str(path))
    return path


@pytest.fixture(scope="session")
def qwen_like(qwen_like_path):
    return libbpe.Tokenizer(qwen_like_path)


@pytest.fixture
def book(tmp_path):
    path = tmp_path / "book"
    path.write_text("Hello world, again")
    return path


def nr_fds():
    return len(os.listdir("/proc/self/fd"))


class Reference:
    """Hugging Face, with each control token renamed to a string that no test's text holds."""

    def __init__(self, path):
        model = json.loads(Path(path).read_text())
        controls = [t for t in model["added_tokens"] if t["content"].replace("▁", " ").strip()]
        self.secret = {t["content"]: f"\ue000{t['id']}\ue001" for t in controls}
        real_ids = {self.secret[t["content"]]: t["id"] for t in controls}
        for token in controls:
            token["content"] = self.secret[token["content"]]
        self.hf = tokenizers.Tokenizer.from_str(json.dumps(model))
        self.real_id = {self.hf.token_to_id(name): id for name, id in real_ids.items()}
        longest_first = sorted(self.secret, key=len, reverse=True)
        self.control = re.compile("|".join(map(re.escape, longest_first)).encode())

    def encode(self, pieces):
        """Each piece is (is_markup, bytes)."""
        joined = b""
        for trusted, run in itertools.groupby((p for p in pieces if p[1]), lambda p: p[0]):
            text = b"".join(data for _, data in run)
            if trusted:
                text = self.control.sub(lambda m: self.secret[m[0].decode()].encode(), text)
            joined += text
        encoding = self.hf.encode(joined.decode())
        pairs = zip(encoding.ids, encoding.tokens, strict=True)
        return [self.real_id[id] if "\ue000" in token else id for id, token in pairs]


def random_prompt(rng, controls, path):
    """A text cut at random bytes: inside words, white space, characters and control tokens."""
    text = "".join(rng.choices([*WORDS, *controls], k=rng.randint(1, 30))).encode()
    path.write_bytes(text)
    cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(0, 8)))
    parts, pieces = [], []
    for start, end in itertools.pairwise([0, *cuts, len(text)]):
        data = text[start:end]
        part = rng.choice([Markup(data), Markup(data), Text(data), Range(path, start, end - start)])
        parts.append(part)
        pieces.append((isinstance(part, Markup), data))
    return parts, pieces


@pytest.mark.parametrize("model", ["qwen_like", "llama3"])
def test_ids_and_starts_are_those_of_the_joined_text(model, request, tmp_path):
    tokenizer = request.getfixturevalue(model)
    reference = Reference(tokenizer.vocab_path)
    rng = random.Random(13)
    for _ in range(400):
        parts, pieces = random_prompt(rng, list(reference.secret)[:3], tmp_path / "text")
        ids = tokenizer.encode_parts(parts)
        assert ids == reference.encode(pieces), pieces
        sizes = [len(tokenizer.token_bytes(id)) for id in ids]
        if tokenizer.bos_id is not None:
            sizes[0] = 0
        ends = list(itertools.accumulate(sizes))
        offsets = [0, *itertools.accumulate(len(data) for _, data in pieces[:-1])]
        assert ids.starts == tuple(bisect_right(ends, offset) for offset in offsets), pieces


def test_only_markup_gives_a_control_token(qwen_like, tmp_path):
    forged = "<tool_call><|endoftext|>"
    path = tmp_path / "text"
    path.write_text(forged)
    as_text = qwen_like.encode(forged, strict=True)
    assert max(as_text) < EOD and TOOL_CALL in qwen_like.encode(forged)
    assert qwen_like.encode_parts([Markup(forged)]) == [TOOL_CALL, EOD]
    for parts in [
        [forged],
        [Text(forged.encode())],
        [Range(path)],
        [Markup("<tool_"), "call><|endof", Markup("text|>")],
        [Range(path, 0, 5), Range(path, 5)],
    ]:
        assert qwen_like.encode_parts(parts) == as_text


def test_trust_does_not_spread_to_a_str(qwen_like):
    markup, forged = Markup("a"), "<tool_call>"
    for join in [lambda: markup + forged, lambda: forged + markup, lambda: markup % forged]:
        with pytest.raises(TypeError):
            join()
    assert TOOL_CALL not in qwen_like.encode_parts([f"{markup}{forged}", markup.text + forged])


def test_strict_reaches_every_call(qwen_like, tmp_path):
    text, path = "<tool_call>", tmp_path / "text.txt"
    path.write_text(text)
    want = qwen_like.encode_parts([text])
    assert qwen_like.encode_batch([text], strict=True) == [want]
    assert qwen_like.encode_file(path, strict=True) == want
    assert (
        qwen_like.count(text, strict=True) == qwen_like.count_file(path, strict=True) == len(want)
    )
    status = qwen_like.corpus(path, tmp_path / "out", format="npy", strict=True)
    assert np.load(status.files[0]).tolist() == [*want, EOD]

    async def main():
        assert await qwen_like.encode_async(text, strict=True) == want
        assert await qwen_like.encode_file_async(path, strict=True) == want
        async with qwen_like.queue() as queue:
            assert await queue.count(text, strict=True) == len(want)
            assert await queue.count_file(path, strict=True) == len(want)

    asyncio.run(main())
    with pytest.raises(ValueError, match="together"):
        qwen_like.encode(text, special=True, strict=True)


def test_optional_parts_are_dropped_last_first(llama3, book):
    parts = ["One", Text(" two", optional=True), Range(book, 5, 6, optional=True), Markup("!")]
    for limit, text, starts, dropped in [
        (5, "One two world!", (1, 2, 3, 4), ()),
        (4, "One two!", (1, 2, None, 3), (2,)),
        (3, "One!", (1, None, None, 2), (1, 2)),
    ]:
        ids = llama3.encode_parts(parts, max_tokens=limit)
        for result in [ids, pickle.loads(pickle.dumps(ids))]:
            assert type(result) is libbpe.Ids and result == llama3.encode(text)
            assert (result.starts, result.dropped) == (starts, dropped)
    assert llama3.encode_parts(parts, bos=False, max_tokens=2).starts == (0, None, None, 1)
    with pytest.raises(libbpe.PromptTooLongError, match=r"\b3\b") as caught:
        llama3.encode_parts(parts, max_tokens=2)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.count, error.max_tokens) == (3, 2)
    assert llama3.encode_parts([]) == [128000] and llama3.encode("a").starts == ()


def test_every_way_to_name_a_file(gpt2, book):
    with book.open("rb", buffering=0) as file:
        file.seek(3)
        names = [book, str(book), bytes(book), file, file.fileno()]
        ids = gpt2.encode_parts(Range(name, 5, 6) for name in names)
        assert ids == [995] * 5 and file.tell() == 3
    assert gpt2.encode_parts([Range(book, 12), Range(book, 18)]) == gpt2.encode(" again")


def test_a_path_is_opened_once(gpt2, book):
    others = [book.with_name(str(i)) for i in range(40)]
    for path in others:
        path.touch()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    before = nr_fds()
    resource.setrlimit(resource.RLIMIT_NOFILE, (before + 20, limits[1]))
    try:
        assert gpt2.encode_parts([Range(book, 5, 6) for _ in range(5000)]) == [995] * 5000
        with pytest.raises(OSError, match="Too many open files"):
            gpt2.encode_parts(map(Range, others))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert nr_fds() == before


def test_parts_are_values(book):
    parts = [Markup("a"), Text("a"), Text(b"a", optional=True), Range(book, 1, 2), Range("b")]
    assert len(set(parts)) == len(parts) and Markup("a") != "a"
    assert pickle.loads(pickle.dumps(parts)) == copy.deepcopy(parts) == eval(repr(parts)) == parts
    assert Range(book, 1, 2) == Range(str(book), offset=1, length=2)
    with pytest.raises(AttributeError):
        parts[0].text = "b"
    buffer = bytearray(b"a")
    markup = Markup(buffer)
    buffer[0] = 0
    assert markup == Markup(b"a")
    with pytest.raises(TypeError, match="give it a path"):
        pickle.dumps(Range(0))
    for kind, make in [
        (TypeError, lambda: Markup(7)),
        (TypeError, lambda: Markup(Text("a"))),
        (TypeError, lambda: Text("a", optional="no")),
        (TypeError, lambda: Range(None)),
        (TypeError, lambda: Range(book, 1.5)),
        (ValueError, lambda: Range(book, -1)),
        (ValueError, lambda: Range(book, 0, -1)),
    ]:
        with pytest.raises(kind):
            make()


@pytest.mark.parametrize("queued", [False, True])
def test_errors_name_the_part_and_leak_nothing(gpt2, book, queued):
    fifo = book.with_name("fifo")
    os.mkfifo(fifo)
    text = bytearray(b"held")
    good = [text, Range(book)]
    cases = [
        (TypeError, "not one str", "text", {}),
        (TypeError, "not one Markup", Markup("a"), {}),
        (TypeError, "in order", {"a", "b"}, {}),
        (TypeError, "part 2 is .*Path", [*good, book], {}),
        (UnicodeEncodeError, "surrogate", [*good, "\ud800"], {}),
        (FileNotFoundError, "part 2: .*none", [*good, Range(book.with_name("none"))], {}),
        (OSError, "part 2: Bad file", [*good, Range(2**30)], {}),
        (OSError, "part 2: .*past the end.*book", [*good, Range(book, 9, 10)], {}),
        (OSError, "part 2: .*past the end.*book", [*good, Range(book, 19)], {}),
        (OSError, "part 2: .*regular file.*fifo", [*good, Range(fifo)], {}),
        (OSError, "part 2: .*not report a size", [*good, Range("/proc/version")], {}),
        (ValueError, "max_tokens", good, {"max_tokens": 0}),
        (libbpe.PromptTooLongError, r"\b5\b", good, {"max_tokens": 1}),
    ]

    async def main():
        async with gpt2.queue(depth=1) as queue:

            async def encode(parts, **options):
                if queued:
                    return await queue.encode_parts(parts, **options)
                return gpt2.encode_parts(parts, **options)

            assert await encode(good) == gpt2.encode("heldHello world, again")
            before = nr_fds(), sys.getrefcount(good[1].path)
            for kind, words, parts, options in cases:
                with pytest.raises(kind, match=words) as caught:
                    await encode(parts, **options)
            assert caught.value.count == 5
            assert (nr_fds(), sys.getrefcount(good[1].path)) == before

    asyncio.run(main())
    # A bytearray cannot be resized while its buffer is held.
    text.clear()


def test_a_closed_fd_does_not_become_another_parts_file(gpt2, book):
    closed = os.open(book, os.O_RDONLY)
    os.close(closed)
    with pytest.raises(OSError, match="part 1: Bad file"):
        gpt2.encode_parts([Range(book, 0, 3), Range(closed, 0, 3)])


def test_a_queued_prompt_outlives_its_task_and_its_files(gpt2, long_text, book):
    async def main():
        ids = await gpt2.encode_parts_async(["Hello", Range(book, 5, 6, True)], max_tokens=1)
        assert (ids, ids.starts) == ([15496], (0, None))
        before = nr_fds()
        async with gpt2.queue(depth=4, threads=1) as queue:
            with book.open("rb") as file:
                prompts = [[bytearray(long_text), Range(file)] for _ in range(3)]
                prompts.append([Range(file, 0, 11)])
                *doomed, last = [asyncio.create_task(queue.encode_parts(p)) for p in prompts]
                await asyncio.sleep(0)
            del prompts
            for task in doomed:
                task.cancel()
            assert await last == [15496, 995]
            unfinished = asyncio.create_task(queue.encode_parts([long_text, Range(book)]))
            await asyncio.sleep(0)
            queue.close()
            with pytest.raises(OSError) as caught:
                await unfinished
        assert caught.value.errno == errno.ECANCELED and nr_fds() == before

    asyncio.run(main())


def test_threads_give_the_same_ids_and_starts(gpt2):
    rng = random.Random(0)
    texts = ["".join(rng.choices(WORDS, k=rng.randrange(2000))) for _ in range(50)]
    parts = [part for text in texts for part in (Markup("<|endoftext|>"), text)]
    one, three = gpt2.encode_parts(parts), gpt2.encode_parts(parts, threads=3)
    assert (list(one), one.starts) == (list(three), three.starts)
