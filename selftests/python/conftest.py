# SPDX-License-Identifier: MIT
"""These tests import the package that `make python` puts in the build folder."""

import os
import sys

import pytest

from deps import cache
from vm import build

# That folder is for `make test-python`.
collect_ignore = ["slow"]

build.make(build.folder(), "python", f"PYTHON={sys.executable}")
sys.path.insert(0, str(build.folder() / "python"))


def _load(variable):
    import libbpe

    return libbpe.Tokenizer(os.environ[variable])


@pytest.fixture(scope="session")
def gpt2():
    return _load("BPE_VOCAB")


@pytest.fixture(scope="session")
def llama3():
    return _load("BPE_VOCAB_LLAMA3")


@pytest.fixture(scope="session")
def sample():
    return (cache.CHECKOUT / "selftests/data/sample.txt").read_bytes().decode()


@pytest.fixture(scope="session")
def long_text(sample):
    """About 4 MB."""
    return sample.encode() * (4_000_000 // len(sample))
