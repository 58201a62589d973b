"""Turns SmolLM2, as its publisher ships it, into the 8-bit GGUF file that llama.cpp reads."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf  # type: ignore[import-not-found, unused-ignore]
import numpy as np  # type: ignore[import-not-found, unused-ignore]

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_Q8 = gguf.GGMLQuantizationType.Q8_0


def convert(files: Mapping[str, Path], target: Path) -> None:
    """`files` holds each of `FILES`. The target appears whole or not at all."""
    config, tokenizer, chat = (json.loads(files[name].read_bytes()) for name in FILES[:3])
    partial = target.with_suffix(f".{os.getpid()}.part")
    writer = gguf.GGUFWriter(partial, "llama")
    try:
        _add_shape(writer, config)
        _add_vocabulary(writer, tokenizer, config)
        writer.add_chat_template(chat["chat_template"])
        _add_weights(writer, files["model.safetensors"], config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _add_shape(writer: Any, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: Any, tokenizer: dict[str, Any], config: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: Any, path: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, values in _tensors(path):
        if heads := rotated.get(name.split(".")[-2]):
            # transformers rotates a head's two halves against each other, and llama.cpp its neighbours.
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        renamed = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(renamed, values)
        else:
            writer.add_tensor(renamed, gguf.quantize(values, _Q8), raw_dtype=_Q8)


def _tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """The weights are bfloat16, which numpy lacks: each is the upper half of a float32."""
    with gguf.utility.SafetensorsLocal(path) as tensors:
        for name, tensor in tensors.items():
            halves = tensor.mmap_bytes().view("<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor.shape)
