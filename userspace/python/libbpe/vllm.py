# SPDX-License-Identifier: MIT
"""The plug-in behind `vllm serve MODEL --tokenizer-mode bpe`.

vLLM calls register() in each of its processes, whatever the mode, so nothing else is imported or
changed until the mode is used.
"""

import logging
from pathlib import Path
from typing import Any
from weakref import WeakSet

MODE = "bpe"

# vLLM shows only the messages of loggers under its own.
_log = logging.getLogger("vllm.plugins.libbpe")
_tried: WeakSet[Any] = WeakSet()


def register() -> None:
    try:
        from vllm.renderers.registry import RENDERER_REGISTRY
        from vllm.tokenizers.registry import TokenizerRegistry
    except ImportError as error:
        _log.warning("libbpe cannot add --tokenizer-mode %s to this vLLM: %s", MODE, error)
        return
    TokenizerRegistry.register(MODE, __name__, Loader.__name__)
    RENDERER_REGISTRY.register(MODE, __name__, make_renderer.__name__)


def _accelerate(cached: Any) -> Any:
    """vLLM hands out a caching copy of the tokenizer, and makes further copies from the first."""
    from .transformers import accelerate

    if cached not in _tried:
        _tried.add(cached)
        _, (first, *_) = cached.__reduce__()
        stock_class = type(first)
        if type(accelerate(first)) is not stock_class:
            accelerate(cached)
            _log.info("libbpe encodes and decodes for %s.", cached.name_or_path)
    return cached


class Loader:
    @staticmethod
    def from_pretrained(name: str | Path, *args: Any, **kwargs: Any) -> Any:
        """Go through the mode "hf", since vLLM has fixes for some models that only it gets."""
        from vllm.tokenizers.registry import get_tokenizer

        return _accelerate(get_tokenizer(name, *args, tokenizer_mode="hf", **kwargs))


def _warn_of_own_mode(model: Any) -> None:
    """vLLM builds some models' prompts with code of their own, but only if it is given no mode."""
    from vllm.config import ModelConfig
    from vllm.tokenizers.registry import tokenizer_args_from_config

    same = """model tokenizer revision code_revision tokenizer_revision trust_remote_code hf_token
        hf_config_path hf_overrides config_format model_impl runner convert dtype max_model_len"""
    try:
        default = ModelConfig(**{name: getattr(model, name) for name in same.split()})
        mode, *_ = tokenizer_args_from_config(default)
    except Exception as error:  # No fault in this check is a reason to stop the server.
        _log.warning("libbpe cannot tell which tokenizer mode is this model's own: %s", error)
        return
    if mode != "hf":
        _log.warning(
            "--tokenizer-mode bpe gives the ids of the mode hf, but this model's own mode is %s.  "
            "Leave the option out to get the prompts that the model expects.",
            mode,
        )


def make_renderer(config: Any, tokenizer: Any) -> Any:
    """Build the renderer that the mode "hf" would."""
    from vllm.renderers.registry import RENDERER_REGISTRY

    model = config.model_config
    _warn_of_own_mode(model)
    if tokenizer is not None:
        # For a few types of model, vLLM loads the tokenizer without asking Loader.
        _accelerate(tokenizer)
    mode = "unlimited_ocr2" if getattr(model.hf_text_config, "unlimited_ocr2", False) else "hf"
    return RENDERER_REGISTRY.load_renderer(mode, config, tokenizer)
