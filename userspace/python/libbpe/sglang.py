# SPDX-License-Identifier: MIT
"""The plug-in behind `sglang serve --tokenizer-backend bpe`.

SGLang calls register() in each of its processes.  It loads the usual tokenizer for a backend that
it does not know, and the hooks accelerate that tokenizer only if the backend is this one.
"""

from argparse import ArgumentParser
from typing import Any

BACKEND = "bpe"


def register() -> None:
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType

    for target, hook in {
        "server_args.ServerArgs.add_cli_args": _add_choice,
        "utils.hf_transformers.tokenizer.get_tokenizer": _accelerate,
        "utils.hf_transformers.processor.get_processor": _accelerate_processor,
    }.items():
        HookRegistry.register(f"sglang.srt.{target}", hook, HookType.AFTER)


def _add_choice(_result: None, parser: ArgumentParser) -> None:
    for action in parser._actions:
        if action.dest == "tokenizer_backend" and action.choices:
            action.choices = [*action.choices, BACKEND]


def _accelerate(tokenizer: Any, /, *_args: Any, **kwargs: Any) -> None:
    if kwargs.get("tokenizer_backend") == BACKEND:
        from .transformers import accelerate

        accelerate(tokenizer)


def _accelerate_processor(processor: Any, /, *_args: Any, **kwargs: Any) -> None:
    """A multimodal model's processor holds a tokenizer, or is one."""
    _accelerate(getattr(processor, "tokenizer", processor), **kwargs)
