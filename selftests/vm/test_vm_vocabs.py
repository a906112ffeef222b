# SPDX-License-Identifier: MIT
"""One target with several vocabularies, through the module, against Hugging Face."""

import os
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from deps import gguf
from suite.guests import multilingual_text
from vm import model

RUN = Path(__file__).with_name("run")
# Enough for --backend auto to try the device, if it is not in the page cache.
TEXT = multilingual_text()[:70_000].decode(errors="ignore").replace("<|eot_id|>", "</s>")
PART = 2048
SERVED = ["older", "newer", "bytes"]

SCRIPT = f"""
    cp /share/text /mnt/bpe/text
    sync /mnt/bpe/text
    cd /share
    encode() {{
        out=$1
        shift
        dd if=/mnt/bpe/text iflag=nocache count=0 status=none
        bpe encode -v --special "$@" /mnt/bpe/text >$out.ids 2>$out.said
        echo $? >$out.status
    }}
    commands() {{ cat /sys/class/misc/bpe/stats/commands; }}

    encode default --backend device
    encode folder --backend device --vocab "$BPE_VOCAB"
    encode lacking-device --backend device --vocab lacking.json
    encode lacking-auto --vocab lacking.json
    for name in {" ".join(SERVED)}; do encode $name --vocab $name.json; done
    encode spare --backend device --vocab spare.json
    ls "$BPE_VOCAB" >listing

    touch swap
    for _ in $(seq 100); do
        encode added --backend device --vocab lacking.json
        [ "$(cat added.status)" != 0 ] || break
    done
    encode removed --backend device --vocab spare.json

    echo {PART} >/sys/module/bpe/parameters/max_request
    for name in older newer; do
        before=$(commands)
        encode $name-parts --backend device --vocab $name.json
        echo $(($(commands) - before)) >$name.commands
    done
    encode bare-parts --backend device --no-bos

    printf 'a\\377' >/mnt/bpe/text
    for backend in device host; do encode bad-$backend --backend $backend --vocab bytes.json; done
"""


def byte_level(size):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = [char for char in pre_tokenizers.ByteLevel.alphabet() if char != "ÿ"]
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([TEXT], trainer)
    return tokenizer


def sentencepiece(newer):
    """Words of up to five letters from the text, byte fallback, a prefix space, BOS and EOS."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    words = [f"▁{word[:5]}" for word in TEXT[:3000].split()] + ["▁▁"]
    merges = [(word[:n], word[n]) for n in range(1, 6) for word in words if n < len(word)]
    tokens += [*"".join(words), *map("".join, merges)]
    vocab = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    options = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    tokenizer = Tokenizer(models.BPE(vocab, list(dict.fromkeys(merges)), **options))
    tokenizer.add_special_tokens(tokens[:3])
    if newer:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return tokenizer


def run_and_swap(folder, options):
    """When the guest asks for it, the target's folder gains "lacking" and loses "spare"."""
    served, launcher = folder / "served", folder / "launcher"
    served.mkdir()
    (served / "spare").symlink_to(folder / "spare.json")
    program = Path(os.environ["BPE_BUILD"]) / "bin/bpe-target"
    launcher.write_text(f'#!/bin/sh\necho $$ >"$0.pid"\nexec "{program}" "$@"\n')
    launcher.chmod(0o755)
    argv = [RUN, *options, f"--target={launcher}", f"--target-arg=--vocab-dir={served}"]
    with subprocess.Popen([*argv, "--", "sh", "-c", SCRIPT]) as guest:
        while not (folder / "swap").exists():
            assert guest.poll() is None
            time.sleep(0.05)
        (served / "spare").unlink()
        (served / "lacking").symlink_to(folder / "lacking.json")
        os.kill(int(launcher.with_suffix(".pid").read_text()), signal.SIGHUP)
    assert guest.returncode == 0


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    folder, default = tmp_path_factory.mktemp("share"), tmp_path_factory.mktemp("model")
    made = [sentencepiece(False), sentencepiece(True), *map(byte_level, [400, 401, 402])]
    for name, tokenizer in zip([*SERVED, "lacking", "spare"], made, strict=True):
        tokenizer.save(str(folder / f"{name}.json"))
    (folder / "text").write_bytes(TEXT.encode())
    (default / "tokenizer.json").symlink_to(folder / "older.json")
    (default / "model.safetensors").write_bytes(b"weights")
    more = [f"--target-arg=--vocab={folder / name}.json" for name in SERVED[1:]]
    options = ["--timeout=200", "--share", folder, "--vocab", default, *more]
    run_and_swap(folder, options)
    return folder


def want(share, name, **options):
    return Tokenizer.from_file(str(share / f"{name}.json")).encode(TEXT, **options).ids


def got(share, run, said="on the device", status=0):
    assert said in (share / f"{run}.said").read_text()
    assert int((share / f"{run}.status").read_text()) == status
    return [int(word) for word in (share / f"{run}.ids").read_text().split()]


def test_the_vocabularies_can_be_told_apart(share):
    assert len({tuple(want(share, name)) for name in [*SERVED, "lacking"]}) == len(SERVED) + 1


@pytest.mark.parametrize("name", SERVED)
def test_each_is_chosen_by_its_fingerprint(share, name):
    assert got(share, name) == want(share, name)


def test_the_first_is_the_default_and_may_be_a_folder(share):
    assert got(share, "default") == got(share, "folder") == want(share, "older")
    assert (share / "listing").read_text() == "tokenizer.json\n"


def test_a_missing_vocabulary_is_an_error_or_goes_to_the_host(share):
    assert got(share, "lacking-device", "does not have this vocabulary", status=1) == []
    assert got(share, "lacking-auto", "on the host") == want(share, "lacking")
    assert "does not have this vocabulary" in (share / "lacking-auto.said").read_text()


def test_vocabularies_come_and_go_without_a_new_attach(share):
    assert got(share, "spare") == want(share, "spare")
    assert got(share, "added") == want(share, "lacking")
    assert got(share, "removed", "does not have this vocabulary", status=1) == []


@pytest.mark.parametrize("name", ["older", "newer"])
def test_many_commands_give_the_ids_of_one_pass(share, name):
    assert int((share / f"{name}.commands").read_text()) >= len(TEXT.encode()) // PART
    assert got(share, f"{name}-parts") == want(share, name)


@pytest.mark.parametrize("backend", ["device", "host"])
def test_a_byte_without_a_token_is_an_error(share, backend):
    assert got(share, f"bad-{backend}", "no token for one of its bytes", status=1) == []


def test_no_bos_drops_eos_too(share):
    assert got(share, "bare-parts") == want(share, "older", add_special_tokens=False)


def test_a_gguf_is_copied_without_its_weights(tmp_path):
    key = b"tokenizer.ggml.tokens"
    head = struct.pack("<4sIQQQ", b"GGUF", 3, 0, 1, len(key)) + key
    head += struct.pack("<IIQQ2s", gguf.ARRAY, gguf.STRING, 1, 2, b"hi")
    source, copy = tmp_path / "model", tmp_path / "copy"
    source.write_bytes(head + b"weights")
    os.truncate(source, 8 << 30)
    model.copy(source, copy)
    assert gguf.tokens(copy) == [b"hi"]
    assert copy.stat().st_size == 8 << 30 and copy.stat().st_blocks < 2048
    with copy.open("rb") as file:
        assert file.read(len(head) + 7) == head + bytes(7)
