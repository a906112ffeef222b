# SPDX-License-Identifier: MIT
"""Finding a model's tokenizer files, on the Hugging Face Hub or in a local folder."""

import glob
import os
from functools import partial
from typing import Any

from ._options import PathName

# What a model's folder is read from.  Weights match none of these.
FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "config.json",
    "generation_config.json",
    "vocab.json",
    "merges.txt",
    "tokenizer.model",
    "tiktoken.model",
    "tekken.json",
    "*.tiktoken",
    "*.tiktoken.json",
)
# What corpus(chat=True) needs too.
TEMPLATES = ("chat_template.jinja", "additional_chat_templates/*.jinja")


def patterns(subfolder: str | None, files: tuple[str, ...] = FILES + TEMPLATES) -> list[str]:
    prefix = glob.escape(subfolder.strip("/")) + "/" if subfolder else ""
    return [prefix + file for file in files]


def locate(name: PathName, subfolder: str | None, **hub_arguments: Any) -> str:
    """The path of a model's folder, which is downloaded if `name` is not a local path."""
    name = os.fsdecode(name)
    # No name on the Hub looks like this, so a mistyped path is reported as a missing file.
    if os.path.exists(name) or not name or name.startswith(("/", ".", "~")):
        folder = os.path.expanduser(name)
    else:
        folder = _download(name, subfolder, hub_arguments)
    return os.path.join(folder, subfolder) if subfolder else folder


def _download(name: str, subfolder: str | None, hub_arguments: dict[str, Any]) -> str:
    try:
        import huggingface_hub
    except ImportError as error:
        raise ImportError(
            f"{name} is not a local folder, and downloading it needs huggingface_hub: "
            "pip install huggingface_hub",
            name="huggingface_hub",
        ) from error

    download = partial(huggingface_hub.snapshot_download, name, **hub_arguments)
    try:
        folder = str(download(allow_patterns=patterns(subfolder)))
    except FileNotFoundError:
        # Without the Hub, a cached model that lacks only its templates must still load.
        folder = str(download(allow_patterns=patterns(subfolder, FILES)))
    if not os.path.isdir(os.path.join(folder, subfolder or "")):
        where = f"{name}/{subfolder}" if subfolder else name
        raise FileNotFoundError(
            f"{where} has no tokenizer files; if it has only GGUF files, "
            "download one and pass its path"
        )
    return folder
