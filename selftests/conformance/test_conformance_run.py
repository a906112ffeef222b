# SPDX-License-Identifier: MIT
"""The comparison itself: it must notice a wrong id, and say where."""

import hashlib
import json
import os
import struct
import subprocess
from pathlib import Path

import pytest

from conformance import checks
from conformance.product import Product
from conformance.reference import HuggingFace, Mode

RUN = Path(__file__).with_name("run")
VOCAB = os.environ.get("BPE_VOCAB")

pytestmark = pytest.mark.skipif(not VOCAB, reason="BPE_VOCAB is not set")


def test_a_difference_is_found_and_reduced(tmp_path):
    model = json.loads(Path(VOCAB).read_text(encoding="utf-8"))
    model["model"]["merges"].remove("z z")
    (tmp_path / "tokenizer.json").write_text(json.dumps(model))
    product, reference = Product(tmp_path / "tokenizer.json"), HuggingFace(Path(VOCAB))
    assert checks.same_ids(product, reference, ["all is well"], Mode()) == ""
    failure = checks.same_ids(product, reference, ["well", "so " * 99 + "1zz2 on"], Mode())
    assert failure == "'zz' --special --no-bos\n  got  [89, 89]\n  want [3019]"
    product.close()


def test_a_wrong_hash_and_a_refusal_fail_the_run(tmp_path):
    want = {"gpt2": {"n": 1, "sha256": hashlib.sha256(struct.pack("<I", 15496)).hexdigest()}}
    cases = [{"name": text, "text": text, "want": want} for text in ("Hello", "world")]
    (tmp_path / "cases").write_text("\n".join(map(json.dumps, cases)))
    (tmp_path / "gpt2").mkdir()
    (tmp_path / "gpt2/tokenizer.json").symlink_to(VOCAB)
    (tmp_path / "empty.gguf").touch()
    argv = [RUN, "--quick", "--cases", tmp_path / "cases", tmp_path]
    done = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=False)
    lines = done.stdout.splitlines()
    assert [line for line in lines if line.startswith("FAILED")] == [
        "FAILED empty.gguf: loads and runs",
        "FAILED gpt2/tokenizer.json: world",
    ]
    assert (done.returncode, lines[-1]) == (1, "8 passed, 2 failed")
