# SPDX-License-Identifier: MIT
"""convert.py FOLDER OUT.gguf: SmolLM2 from safetensors, since libllama ships no converter."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """safetensors cannot give NumPy a bfloat16, which is the upper half of a float32."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            first, end = entry["data_offsets"]
            halves = data[start + first : start + end].view("<u2").reshape(entry["shape"])
            yield name, (halves.astype(np.uint32) << 16).view(np.float32)


def _add_weights(out: Any, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in _tensors(path):
        rows = tensor
        # llama.cpp rotates a head's neighbouring rows, and Transformers its two halves.
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            halves = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1])
            rows = halves.swapaxes(1, 2).reshape(tensor.shape)
        stored = rows.astype(np.float16) if rows.ndim > 1 else rows
        out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)


def _add_shape(out: Any, config: dict[str, Any]) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(out: Any, config: dict[str, Any], path: Path) -> None:
    tokenizer = json.loads(path.read_bytes())
    ids = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    kind = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(ids, key=ids.get))
    out.add_token_types([kind.CONTROL if i in special else kind.NORMAL for i in range(len(ids))])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def main(folder: Path, path: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    out = gguf.GGUFWriter(path, "llama")
    _add_shape(out, config)
    _add_vocabulary(out, config, folder / "tokenizer.json")
    _add_weights(out, config, folder / "model.safetensors")
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
