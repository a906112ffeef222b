# SPDX-License-Identifier: MIT
"""Each test compares an accelerated tokenizer with an untouched one.

BPE_MODELS names more models to compare: folders or names on the Hub, with spaces between them.
"""

import os
import sys

import pytest

from deps import cache
from vm import build

build.make(build.folder(), "python", f"PYTHON={sys.executable}")
sys.path.insert(0, str(build.folder() / "python"))

# With more threads, chance decides which of a batch's errors the original raises.
os.environ["RAYON_NUM_THREADS"] = "1"

BUILT = ["llama2", "metaspace", "gemma", "qwen", "roberta"]
MODELS = os.environ.get("BPE_MODELS", "").split() or ["gpt2", "llama3", *BUILT]


@pytest.fixture(scope="session")
def sample():
    return (cache.CHECKOUT / "selftests/data/sample.txt").read_bytes().decode()


@pytest.fixture(scope="session", params=MODELS)
def pair(request):
    """The original and the accelerated tokenizer.  Tests must leave them as they are."""
    import adapter_kit

    return adapter_kit.pair(request.param)


@pytest.fixture(params=BUILT)
def own_pair(request):
    """The same of a small model, for a test to change."""
    import adapter_kit

    return adapter_kit.pair(request.param)
