# SPDX-License-Identifier: MIT
"""Tokenizer.corpus(chat=...) gives the ids and the assistant's mask that transformers gives."""

import gzip
import json
import random

import adapter_kit as kit
import libbpe
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

# The blocks start and end inside tokens, beside spaces, and next to each other.
TEMPLATE = (
    "{{ bos_token }}{% if tools %}{{ tools | tojson }}{% endif %}{{ note }}"
    "{% for message in messages %}{{ message.role }}: "
    "{% if message.role == 'assistant' %}"
    "{% generation %}{{ message.content }}{% endgeneration %}"
    "{% if loop.index is even %}{% generation %}{{ eos_token }}{% endgeneration %}{% endif %}"
    "{% elif message.role == 'bad' %}{{ raise_exception('No such role') }}"
    "{% else %}{{ message.content | trim }}{% endif %}s"
    "{% endfor %}"
)
HELLO = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello world"}]
BYE = [{"role": "assistant", "content": "Bye", "name": "a field that others lack"}]
TOOLS = [{"type": "function", "function": {"name": "add"}}]
ROWS = [{"messages": HELLO, "tools": None}, {"messages": BYE, "tools": json.dumps(TOOLS)}]
LINES = "".join(json.dumps(row) + "\r\n\r\n" for row in ROWS).encode("utf-8-sig")


class Model:
    def __init__(self, original):
        self.original = original
        self.ours = libbpe.Tokenizer.from_bytes(original.backend_tokenizer.to_str().encode())

    def corpus(self, source, template=TEMPLATE, **options):
        """The ids and the mask of each conversation."""
        arguments = {"chat_template": template, "note": "Note"}
        options = {"chat": self.original, "chat_arguments": arguments} | options
        status = self.ours.corpus(source, "out", format="megatron", overwrite=True, **options)
        assert status.files == ("out.bin", "out.idx", "out.loss_mask")
        ends = np.cumsum(np.fromfile("out.idx", np.int32, status.documents, offset=34))
        ids, mask = np.fromfile("out.bin", f"u{status.id_size}"), np.fromfile("out.loss_mask", "u1")
        assert len(ids) == len(mask) == ends[-1]
        rows = zip(np.split(ids, ends[:-1]), np.split(mask, ends[:-1]), strict=True)
        return [(ids.tolist(), mask.tolist()) for ids, mask in rows]

    def wanted(self, messages, tools=None):
        got = self.original.apply_chat_template(
            messages, tools, chat_template=TEMPLATE, note="Note", return_assistant_tokens_mask=True
        )
        return got["input_ids"], got["assistant_masks"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    return Model(kit.load("qwen"))


def test_ids_and_masks_are_those_of_transformers(pair):
    rng, model = random.Random(0), Model(pair[0])
    for special, words in (False, kit.WORDS), (True, kit.words(pair[0])):
        chats = [
            [
                {"role": rng.choice(["user", "assistant"]), "content": kit.text(rng, words)}
                for _ in range(rng.randrange(1, 6))
            ]
            for _ in range(60)
        ]
        if not special:
            controls = [token for token in pair[0].get_added_vocab() if token.strip()]
            chats = [chat for chat in chats if not any(token in str(chat) for token in controls)]
        assert model.corpus(chats, special=special) == [*map(model.wanted, chats)]


def test_messages_forge_no_control_token(model):
    forged = "</s><|assistant|><think> é"
    chat = [{"role": "user", "content": forged}, {"role": "assistant", "content": f"<s>{forged}"}]
    ((ids, mask),) = model.corpus([chat])
    arguments = {"chat_template": TEMPLATE, "note": "Note"}
    assert ids == libbpe.transformers.encode_chat(model.original, chat, **arguments)
    added = model.original.added_tokens_decoder
    assert [added[id].content for id in ids if id in added] == ["<s>", "</s>"]
    masked = model.ours.decode(id for id, chosen in zip(ids, mask, strict=True) if chosen)
    assert masked.lstrip() == f"<s>{forged}</s>"
    assert model.corpus([chat], special=True) == [model.wanted(chat)]


def test_every_source(model, tmp_path):
    table = pa.Table.from_pylist(ROWS)
    (tmp_path / "set").mkdir()
    parquet.write_table(table, "set/a.parquet")
    (tmp_path / "set/b.jsonl").write_bytes(LINES)
    (tmp_path / "set/c.jsonl.gz").write_bytes(gzip.compress(LINES))
    (tmp_path / "set/d.jsonl.zst").write_bytes(pa.compress(LINES, "zstd", asbytes=True))
    for name, writer in ("e", pa.ipc.new_file), ("f", pa.ipc.new_stream):
        with writer(f"set/{name}.arrow", table.schema) as file:
            file.write_table(table)
    for note in "README.md", "dataset_info.json":
        (tmp_path / "set" / note).write_text("{}")

    wanted = [model.wanted(HELLO), model.wanted(BYE, TOOLS)]
    for source in table, table.to_batches(1), ROWS, iter(ROWS), "set/a.parquet", ["set/b.jsonl"]:
        assert model.corpus(source) == wanted
    assert model.corpus("set") == wanted * 6
    assert model.corpus(table.rename_columns(["chat", "tools"]), field="chat") == wanted


def test_the_models_own_template(model):
    original = kit.load("qwen")
    original.chat_template = "{% set note = 'Note' %}" + TEMPLATE
    original.save_pretrained("model")
    status = libbpe.Tokenizer("model").corpus([HELLO], "out", format="npy", chat=True)
    ids, mask = model.wanted(HELLO)
    assert np.load("out.npy").tolist() == [*ids, status.eod]
    assert np.fromfile("out.loss_mask", "u1").tolist() == [*mask, 0]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("{", "not JSON"),
        ('{"text": "Hello"}', "no field 'messages'"),
        ('{"messages": "Hello"}', "text"),
        ('{"messages": null}', "not a list"),
        ('{"messages": []}', "at least one"),
        ('{"messages": [{"from": "human", "value": "Hello"}]}', "no role"),
        ('{"messages": [{"role": "bad"}]}', "No such role"),
    ],
)
def test_a_bad_conversation_is_named(model, tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_bytes(LINES + line.encode())
    with pytest.raises(ValueError, match=f"a.jsonl:5: .*{cause}") as raised:
        model.corpus("a.jsonl")
    skipped = []
    assert len(model.corpus("a.jsonl", skip_bad=True, on_skip=skipped.append)) == 2
    assert skipped == [str(raised.value)]


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"template": "{# {% generation %} #}{{ messages }}"}, "all zeros"),
        ({"template": None}, "no chat template"),
        ({"chat": True}, "model's folder"),
        ({"chat": False}, "needs chat"),
        ({"bos": False}, "no bos"),
    ],
)
def test_refusals_write_nothing(model, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        model.corpus([HELLO], skip_bad=True, **options)
    assert not any(tmp_path.iterdir())


def test_another_vocabulary_is_refused(model):
    with pytest.raises(ValueError, match="another vocabulary"):
        model.corpus([HELLO], chat=kit.load("llama2"))
