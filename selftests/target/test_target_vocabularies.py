# SPDX-License-Identifier: MIT
"""The target with a compiled vocabulary of format 2, against Hugging Face's ids."""

import json
import os
import subprocess
from pathlib import Path

import nvme_tcp as nvme
from test_target_tokenize import OUT, SINK, SOURCE, prepared, result
from tokenizers import Tokenizer, normalizers, pre_tokenizers


def test_normalizers_white_space_and_a_suffix(argv, start, sample, tmp_path):
    spec = json.loads(Path(os.environ["BPE_VOCAB"]).read_text())
    words = spec["model"]["vocab"]
    for char in sorted(pre_tokenizers.ByteLevel.alphabet()):
        words[char + "</w>"] = len(words)
    spec["model"]["end_of_word_suffix"] = "</w>"
    reference = Tokenizer.from_str(json.dumps(spec))
    reference.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    reference.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Whitespace(), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    source, argv[2] = tmp_path / "tokenizer.json", tmp_path / "compiled"
    reference.save(str(source))
    bpe = argv[0].with_name("bpe")
    subprocess.run([bpe, "compile", "--vocab", source, "-o", argv[2]], check=True)

    text = sample + "\ufb01VE \u0130 \ufdfa ".encode() * 1000
    target, host = prepared(start, text)
    assert host.io.ok(nvme.base_form(SOURCE, SINK)).result == 0
    want = result(reference.encode(text.decode()).ids)
    assert target.get(OUT, len(want)) == want
