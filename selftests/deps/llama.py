# SPDX-License-Identifier: MIT
"""libllama and a small real model, fetched only on request."""

import hashlib
import os
import shutil
from pathlib import Path

from . import cache, venv, vocab

PACKAGE = "llama.cpp=9222=cpu*"
CONVERTER = cache.CHECKOUT / "selftests/llama/convert.py"
MODEL_URL = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main"
MODEL_FILES = {
    "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
    "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
}


def prefix() -> Path:
    def fill(path: Path) -> None:
        if not shutil.which("micromamba"):
            raise cache.Error("set LLAMA_PREFIX to where llama.cpp is, or install micromamba")
        channel = ["--override-channels", "-c", "conda-forge"]
        cache.run("micromamba", "create", "-qy", "-p", path / "env", *channel, PACKAGE)

    if given := os.environ.get("LLAMA_PREFIX"):
        return Path(given).absolute()
    return cache.entry("llama.cpp", PACKAGE, fill) / "env"


def folder() -> Path:
    """The model as Hugging Face has it."""

    def fill(path: Path) -> None:
        for name, sha256 in MODEL_FILES.items():
            vocab.download(f"{MODEL_URL}/{name}", sha256, path / name)

    return cache.entry("smollm2-folder", str(MODEL_FILES), fill)


def model() -> Path:
    """The model as a GGUF."""

    def fill(path: Path) -> None:
        cache.run(venv.converter(), CONVERTER, folder(), path / "model.gguf")

    recipe = f"{MODEL_FILES} {hashlib.sha256(CONVERTER.read_bytes()).hexdigest()}"
    return cache.entry("smollm2", recipe, fill) / "model.gguf"
