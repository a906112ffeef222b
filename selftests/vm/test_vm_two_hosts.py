# SPDX-License-Identifier: MIT
"""Two guests have one write-protected namespace mounted, and a user on each builds prompts."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from tokenizers import Tokenizer

RUN = Path(__file__).with_name("run")
SAMPLE = Path(__file__).parents[1] / "data/sample.txt"
NR_PROMPTS = 3
MARKUP, QUESTION = "<|endoftext|>", " Why <|endoftext|>?"

# Neither guest starts before the other has mounted, nor ends before the other is done.
SCRIPT = """
    set -e
    cd /share
    meet() {
        touch "$1.$BPE_TEST_HOST"
        until [ -e "$1.1" ] && [ -e "$1.2" ]; do sleep 0.05; done
    }
    cat /sys/block/nvme0n1/ro /etc/nvme/hostnqn >"host.$BPE_TEST_HOST"
    meet mounted
    for file in prompt."$BPE_TEST_HOST".*; do
        xargs -0 -a "$file" setpriv --reuid tester --regid tester --init-groups \
            bpe prompt --backend device --vocab "$BPE_VOCAB" >"ids.${file#prompt.}" || true
    done
    meet done
    cat /sys/class/misc/bpe/stats/tokens >"tokens.$BPE_TEST_HOST"
    fincore --bytes --noheadings --output RES /mnt/bpe/*.txt >"cached.$BPE_TEST_HOST"
"""


def write_prompt(path, passages, rng):
    """Write the arguments of bpe prompt, and return its untrusted text."""
    args, text = ["--markup", MARKUP], ""
    for name, passage in rng.choices(list(passages.items()), k=32):
        start = rng.randrange(len(passage) - 700)
        quote = passage[start : start + rng.randrange(1, 700)]
        offset, length = len(passage[:start].encode()), len(quote.encode())
        args += ["--range", f"/mnt/bpe/{name}:{offset}:{length}"]
        text += quote
    path.write_text("\0".join([*args, "--text", QUESTION]))
    return text + QUESTION


# suite/host.py gives one of these to `make test`, and the other to `make soak`.
@pytest.mark.parametrize("kernel, fs", [("6.1", "ext4"), ("latest", "xfs")])
def test_both_get_the_references_ids(tmp_path, kernel, fs):
    rng = random.Random(13)
    files, share = tmp_path / "files", tmp_path / "share"
    files.mkdir()
    share.mkdir()
    lines = SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)
    passages = {f"{i}.txt": "".join(rng.choices(lines, k=200)) for i in range(16)}
    for name, passage in passages.items():
        (files / name).write_bytes(passage.encode())
        (files / name).chmod(0o644)
    texts = {
        (host, i): write_prompt(share / f"prompt.{host}.{i}", passages, rng)
        for host in (1, 2)
        for i in range(NR_PROMPTS)
    }

    options = ["--kernel", kernel, "--fs", fs, "--hosts=2", "--timeout=180"]
    folders = ["--read-only", files, "--share", share]
    done = subprocess.run([RUN, *options, *folders, "--", "sh", "-c", SCRIPT], capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")

    reference = Tokenizer.from_file(os.environ["BPE_VOCAB"])
    reference.encode_special_tokens = True
    tokens = {1: 0, 2: 0}
    for (host, i), text in texts.items():
        ids = [int(word) for word in (share / f"ids.{host}.{i}").read_text().split()]
        assert ids == [reference.token_to_id(MARKUP), *reference.encode(text).ids]
        tokens[host] += len(ids)
    for host in tokens:
        assert int((share / f"tokens.{host}").read_text()) == tokens[host]
        assert set((share / f"cached.{host}").read_text().split()) == {"0"}
    first, second = ((share / f"host.{host}").read_text().split() for host in tokens)
    assert first[0] == second[0] == "1"
    assert first[1] != second[1]
