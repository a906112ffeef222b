# SPDX-License-Identifier: MIT
"""The Python environments of the tests and the linters."""

import os
from pathlib import Path

from . import cache, debian

REQUIREMENTS = cache.CHECKOUT / "selftests/requirements.txt"
READERS = cache.CHECKOUT / "selftests/cli/readers.txt"
PIPELINES = cache.CHECKOUT / "selftests/python/slow/requirements.txt"
CONVERTER = cache.CHECKOUT / "selftests/llama/requirements.txt"
BUILDER = cache.CHECKOUT / "selftests/packaging/requirements.txt"
PEERS = cache.CHECKOUT / "selftests/bench/requirements.txt"
PIPELINE_PEERS = cache.CHECKOUT / "selftests/bench/pipelines.txt"
DOCS = cache.CHECKOUT / "Documentation/requirements.txt"


def _make(name: str, *lists: Path) -> Path:
    def fill(path: Path) -> None:
        debian.install(debian.PYTHON)
        cache.run("/usr/bin/python3", "-m", "venv", path)
        requirements = (f"--requirement={file}" for file in lists)
        cache.run(path / "bin/pip", "install", "--only-binary=:all:", *requirements)

    return cache.entry(name, "".join(file.read_text() for file in lists), fill)


def get() -> Path:
    return _make("venv", REQUIREMENTS)


def python() -> Path:
    return get() / "bin/python"


def sphinx() -> Path:
    return _make("venv-docs", DOCS) / "bin/sphinx-build"


def builder() -> Path:
    """A Python that can build sdists and wheels."""
    return _make("venv-build", BUILDER) / "bin/python"


def converter() -> Path:
    """A Python that can write a GGUF with weights."""
    return _make("venv-gguf", CONVERTER) / "bin/python"


def readers() -> Path:
    """A Python that also has Megatron and PyTorch.  They take gigabytes, so are optional."""
    return _make("venv-readers", REQUIREMENTS, READERS) / "bin/python"


def pipelines() -> Path:
    """A Python that also has Ray and Hugging Face's datasets, fetched only on request."""
    return _make("venv-pipelines", REQUIREMENTS, PIPELINES) / "bin/python"


def peers() -> Path:
    """A Python that has the tokenizers that the benchmark races."""
    return _make("venv-peers", PEERS) / "bin/python"


def pipeline_peers() -> Path:
    """A Python that has transformers and datatrove, which need an older tokenizers."""
    return _make("venv-pipeline-peers", PIPELINE_PEERS) / "bin/python"


def engine(name: str) -> Path:
    """A Python that has "vllm" or "sglang".  Each takes about 9 GB, so one may be given instead."""
    if given := os.environ.get(f"{name.upper()}_VENV"):
        return Path(given).absolute() / "bin/python"
    return _make(f"venv-{name}", cache.CHECKOUT / f"selftests/engines/{name}.txt") / "bin/python"
