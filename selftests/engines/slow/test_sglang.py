# SPDX-License-Identifier: MIT
"""SGLang's real server gives the same answers with --tokenizer-backend bpe as without it."""

import json
import shutil

import pytest

from deps import llama
from engines import launch, samples

# SGLang's wheels have no rotary embedding for a CPU, and GPT-2 needs none.  The weights are random.
CONFIG = {
    "architectures": ["GPT2LMHeadModel"],
    "model_type": "gpt2",
    "n_embd": 64,
    "n_head": 1,
    "n_layer": 1,
    "n_positions": 4096,
    "vocab_size": 49152,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
CHAT = samples.chat(4000)
SAMPLING = {"max_new_tokens": 80, "ignore_eos": True}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    for file in llama.folder().glob("tokenizer*"):
        shutil.copy(file, folder)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    return folder


def events(server, path, **body):
    status, stream = server.send(path, json.dumps(body | {"stream": True}).encode())
    lines = [line for line in stream.splitlines() if line.startswith(b"data: {")]
    return status, [json.loads(line.removeprefix(b"data: ")) for line in lines]


def interview(model, backend, calls):
    with launch.sglang(model, backend, calls) as server:
        kept = samples.Transcript(server, calls)
        for text in samples.TEXTS[:2] + samples.TEXTS[3:]:
            ids = kept.ask("tokenize", "/tokenize", prompt=text)["tokens"]
            kept.ask("detokenize", "/detokenize", tokens=ids, skip_special_tokens=False)
            kept.ask("detokenize", "/detokenize", tokens=ids[1:])
        kept.ask("batch", "/tokenize", prompt=samples.TEXTS[:2])

        prompt = {"text": CHAT[0]["content"], "sampling_params": SAMPLING}
        status, reply = server.post("/generate", prompt)
        kept.keep("generate", status, (reply["text"], reply["output_ids"]))
        status, chunks = events(server, "/generate", **prompt)
        kept.keep("stream", status, (chunks[-1]["text"], chunks[-1]["output_ids"]))
        chat = {"model": "default", "messages": CHAT, "max_tokens": 80, "ignore_eos": True}
        usage = {"include_usage": True}
        status, chunks = events(server, "/v1/chat/completions", stream_options=usage, **chat)
        deltas = [each["delta"].get("content") for chunk in chunks for each in chunk["choices"]]
        kept.keep("chat", status, ("".join(filter(None, deltas)), chunks[-1]["usage"]))
        return kept


@pytest.fixture(scope="module")
def ours(model, tmp_path_factory):
    return interview(model, "bpe", tmp_path_factory.mktemp("ours") / "calls")


@pytest.fixture(scope="module")
def stock(model, tmp_path_factory):
    return interview(model, "huggingface", tmp_path_factory.mktemp("stock") / "calls")


def test_libbpe_does_the_work(ours):
    ((_, (text, usage)),) = ours.answers["chat"]
    assert len(text) > 80 and f"encode {usage['prompt_tokens']}" in ours.calls["chat"]
    for case, call in [
        ("tokenize", "encode"),
        ("detokenize", "decode_bytes"),
        ("generate", "encode"),
        # This call comes from the detokenizer, which is a process of its own.
        ("generate", "decode_bytes"),
    ]:
        assert call in {line.split()[0] for line in ours.calls[case]}


@pytest.mark.parametrize("case", ["tokenize", "detokenize", "batch", "generate", "stream", "chat"])
def test_the_answers_are_the_same(ours, stock, case):
    assert {status for status, _ in ours.answers[case]} == {200}
    assert ours.answers[case] == stock.answers[case]


def test_the_stock_backend_does_not_use_libbpe(stock):
    assert not any(stock.calls.values())
