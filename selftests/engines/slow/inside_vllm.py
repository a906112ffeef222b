# SPDX-License-Identifier: MIT
"""inside_vllm.py MODEL SCRATCH: check the parts of vLLM that its render server does not reach."""

import copy
import json
import logging.handlers
import pickle
import random
import shutil
import sys
import warnings
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import libbpe
import numpy as np
import tokenizers
from vllm import SamplingParams
from vllm.config import ModelConfig, VllmConfig
from vllm.plugins import load_general_plugins
from vllm.renderers import renderer_from_config
from vllm.tokenizers import get_tokenizer
from vllm.v1.engine import EngineCoreRequest
from vllm.v1.engine.detokenizer import (
    FastIncrementalDetokenizer,
    IncrementalDetokenizer,
    SlowIncrementalDetokenizer,
)

MODEL, SCRATCH = map(Path, sys.argv[1:])
TEXT = "Hello 語🦙 e\u0301, हिन्दी<|im_end|><|im_start|> 👍🏽 \ufffd 12345\r\n  the END. " * 3


def uses_libbpe(tokenizer: Any) -> bool:
    real = libbpe.Tokenizer.encode
    with mock.patch.object(libbpe.Tokenizer, "encode", autospec=True, side_effect=real) as spy:
        tokenizer.encode(TEXT)
    return bool(spy.called)


def variant(name: str, file: str, **changes: object) -> Path:
    """A copy of the model without weights, with these members of one file replaced."""
    folder = shutil.copytree(MODEL, SCRATCH / name, ignore=shutil.ignore_patterns("*.safetensors"))
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_bytes()) | changes))
    return folder


def renderer(folder: Path) -> Any:
    model = ModelConfig(str(folder), tokenizer_mode="bpe")
    return renderer_from_config(VllmConfig(model_config=model))


def stream(make: Any, tokenizer: Any, ids: list[int], start: int, **options: Any) -> list[object]:
    """What a client gets for each id, if the first `start` are the prompt."""
    unused = dict.fromkeys("mm_features pooling_params lora_request cache_salt".split())
    request = EngineCoreRequest(
        request_id="r",
        prompt_token_ids=ids[:start],
        sampling_params=SamplingParams(**options),
        arrival_time=0.0,
        data_parallel_rank=None,
        **unused,
    )
    detokenizer, deltas = make(tokenizer, request), []
    for at in range(start, len(ids)):
        stop = detokenizer.update([ids[at]], False)
        deltas.append(detokenizer.get_next_output_text(bool(stop) or at == len(ids) - 1, True))
        if stop:
            break
    return deltas


def check_streams(stock: Any, ours: Any) -> None:
    rng = random.Random(1)
    text = stock.encode(TEXT)
    # Random ids give broken characters, and the largest have no token.
    noise = [rng.choices(range(top), k=200) for top in (300, 300, len(stock) + 2000)]
    kinds = FastIncrementalDetokenizer, SlowIncrementalDetokenizer
    both = True, False
    for make, ids, start, skip, spaces, stop in product(
        kinds, [text, *noise], (1, 3, 4, 50), both, both, ([], ["END"])
    ):
        options = {"skip_special_tokens": skip, "spaces_between_special_tokens": spaces}
        want = stream(make, stock, ids, start, stop=stop, **options)
        assert stream(make, ours, ids, start, stop=stop, **options) == want
    chosen = IncrementalDetokenizer.from_new_request
    deltas = stream(chosen, ours, text, 1, skip_special_tokens=False)
    assert "Hello" + "".join(map(str, deltas)) == TEXT


def check_copies(stock: Any, ours: Any) -> None:
    for made in ours, copy.copy(ours), copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)):
        assert uses_libbpe(made) and made.encode(TEXT) == stock.encode(TEXT)
        assert made.decode(np.array(stock.encode(TEXT))) == TEXT
        for name in "max_token_id max_chars_per_token all_special_ids truncation_side".split():
            assert getattr(made, name) == getattr(stock, name)


def check_a_refused_vocabulary() -> None:
    folder = variant("refused", "tokenizer_config.json", tokenizer_class="TokenizersBackend")
    words = tokenizers.models.WordPiece({"<|endoftext|>": 0, "a": 1}, unk_token="<|endoftext|>")
    tokenizers.Tokenizer(words).save(str(folder / "tokenizer.json"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tokenizer = renderer(folder).tokenizer
    (warning,) = [str(found.message) for found in caught if "libbpe" in str(found.message)]
    assert "WordPiece" in warning and tokenizer.encode("a") == [1]


def check_models_that_vllm_treats_apart() -> None:
    log = logging.handlers.BufferingHandler(100)
    logging.getLogger("vllm.plugins.libbpe").addHandler(log)
    mistral = variant("mistral", "config.json")
    (mistral / "tekken.json").write_text("{}")
    (mistral / "consolidated.safetensors").symlink_to(MODEL / "model.safetensors")
    renderer(mistral)
    assert any("own mode is mistral" in record.getMessage() for record in log.buffer)
    loaded_apart = "vllm.tokenizers.registry._MODEL_TYPES_WITH_INCORRECT_TOKENIZER_CLASS"
    with mock.patch(loaded_apart, {"llama"}):
        assert uses_libbpe(renderer(variant("other class", "config.json")).tokenizer)


def main() -> None:
    load_general_plugins()
    stock = get_tokenizer(MODEL)
    assert "libbpe.vllm" in sys.modules and not uses_libbpe(stock)
    # This is the tokenizer that the engine's own detokenizer is given.
    pooled = renderer(MODEL).tokenizer
    check_copies(stock, get_tokenizer(MODEL, tokenizer_mode="bpe"))
    check_copies(stock, pooled)
    check_streams(stock, pooled)
    check_a_refused_vocabulary()
    check_models_that_vllm_treats_apart()
    print("all agree")


main()
