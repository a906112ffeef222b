# SPDX-License-Identifier: MIT
"""vLLM's real server gives the same answers with --tokenizer-mode bpe as without it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from deps import llama, venv
from engines import launch, samples

RENDER = "/v1/chat/completions/render"
LONG_CHAT = samples.chat(200_000)


def interview(mode, calls):
    with launch.vllm(llama.folder(), mode, calls) as server:
        kept = samples.Transcript(server, calls)
        for text in samples.TEXTS:
            ids = kept.ask("tokenize", "/tokenize", prompt=text, return_token_strs=True)["tokens"]
            kept.ask("detokenize", "/detokenize", tokens=ids)
            kept.ask("detokenize", "/detokenize", tokens=ids[1:-1])
            messages = [{"role": "user", "content": text}]
            kept.ask("tokenize chat", "/tokenize", messages=messages)
            kept.ask("render", RENDER, messages=messages)
            kept.ask("offsets", RENDER, messages=messages, return_token_offsets=True)
        ids = kept.ask("long chat", RENDER, messages=LONG_CHAT)["token_ids"]
        kept.ask("long detokenize", "/detokenize", tokens=ids)
        for side in None, "left", "right":
            cut = {"truncate_prompt_tokens": 100, "truncation_side": side}
            kept.ask("truncated", RENDER, messages=LONG_CHAT, **cut)
        kept.ask("refused", RENDER, messages=LONG_CHAT * 4)
        kept.ask("refused", "/detokenize", tokens=[-1] * 40)
        kept.ask("odd", "/detokenize", tokens=[*range(100, 140), 10**6])
        kept.ask("odd", "/tokenize", prompt="a lone \ud800 surrogate")
        kept.ask("odd", "/tokenize", prompt="")
        with ThreadPoolExecutor(8) as pool:
            chats = [{"messages": samples.chat(1000 * size)} for size in range(1, 33)]
            for status, answer in pool.map(server.post, [RENDER] * len(chats), chats):
                kept.keep("at once", status, answer["token_ids"])
        return kept, server.log.read_text()


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    return interview("auto", tmp_path_factory.mktemp("stock") / "calls")


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return interview("bpe", tmp_path_factory.mktemp("ours") / "calls")


@pytest.mark.parametrize(
    "case",
    [
        *["tokenize", "detokenize", "tokenize chat", "render", "offsets", "long chat"],
        *["long detokenize", "truncated", "at once"],
    ],
)
def test_the_answers_are_the_same(stock, ours, case):
    assert {status for status, _ in ours[0].answers[case]} == {200}
    assert ours[0].answers[case] == stock[0].answers[case]


def test_bad_requests_get_the_same_answers(stock, ours):
    assert [status for status, _ in ours[0].answers["refused"]] == [400, 400]
    for case in "refused", "odd":
        assert ours[0].answers[case] == stock[0].answers[case]


def test_libbpe_does_the_work(ours):
    kept, log = ours
    ((_, long_chat),) = kept.answers["long chat"]
    assert f"encode {len(long_chat['token_ids'])}" in kept.calls["long chat"]
    decoded = [int(call.split()[1]) for call in kept.calls["long detokenize"]]
    assert len(long_chat["token_ids"]) in decoded or len(long_chat["token_ids"]) + 1 in decoded
    for case in "tokenize chat", "render", "truncated", "at once":
        assert len(kept.calls[case]) >= len(kept.answers[case])
    (line,) = [line for line in log.splitlines() if "libbpe" in line]
    assert "libbpe encodes and decodes for" in line


def test_the_stock_mode_does_not_use_libbpe(stock):
    kept, log = stock
    assert not any(kept.calls.values()) and "libbpe" not in log


def test_inside_the_engine(tmp_path):
    script = Path(__file__).with_name("inside_vllm.py")
    command = [venv.engine("vllm"), "-P", script, llama.folder(), tmp_path]
    done = subprocess.run(command, env=launch.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith("all agree\n")
