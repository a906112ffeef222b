# SPDX-License-Identifier: MIT
"""How vLLM and SGLang are started without a GPU."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from deps import cache, venv

from .server import Server, running

SETTINGS = {
    "CUDA_VISIBLE_DEVICES": "",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "SGLANG_HOST_IP": "127.0.0.1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_TARGET_DEVICE": "cpu",
    # A chat of 200 KB is longer than SmolLM2's context, which does not matter for rendering it.
    "VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1",
}


def environment(calls: Path | None = None) -> dict[str, str]:
    """With `calls`, each of the engine's processes lists its calls to libbpe in that file."""
    if len(cache.run("ip", "-o", "link", "show", "up").splitlines()) != 1:
        raise cache.Error("an engine may have no network but loopback; use `make test-engines`")
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | SETTINGS
    if calls:
        calls.touch()
        env |= {"PYTHONPATH": str(Path(__file__).with_name("witness")), "BPE_CALLS": str(calls)}
    return env


def vllm(model: Path, mode: str, calls: Path | None = None) -> AbstractContextManager[Server]:
    command = [venv.engine("vllm").with_name("vllm"), "launch", "render", model]
    options = f"--host 127.0.0.1 --max-model-len 131072 --tokenizer-mode {mode}".split()
    return running([*map(str, command), *options], environment(calls))


def sglang(model: Path, backend: str, calls: Path | None = None) -> AbstractContextManager[Server]:
    command = [venv.engine("sglang").with_name("sglang"), "serve", "--model-path", model]
    options = f"""--host 127.0.0.1 --device cpu --attention-backend torch_native --dtype float32
        --max-total-tokens 4096 --disable-overlap-schedule --skip-server-warmup
        --load-format dummy --random-seed 1 --tokenizer-backend {backend}""".split()
    return running([*map(str, command), *options], environment(calls), "/v1/models")
