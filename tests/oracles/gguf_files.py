"""Writes checkpoints as GGUF files, with llama.cpp's own Python package."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# Gives a matrix's bytes and their type, from its name in GGUF.
Encode = Callable[[str, Floats], tuple[NDArray[Any], Any]]


def pairs_side_by_side(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """The order of query and key rows in a file of the llama architecture."""
    return rows.reshape(heads, 2, -1, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


def write_gguf(
    path: Path,
    config: Mapping[str, Any],
    tensors: Mapping[str, Floats],
    encode: Encode | None = None,
    edit: Callable[[Any], object] = lambda _: None,
) -> dict[str, Floats]:
    """Returns the tensors as the package reads them back, in a checkpoint's names and order."""
    family, heads = config["model_type"], config["num_attention_heads"]
    kv_heads = config["num_key_value_heads"] or heads
    writer = gguf.GGUFWriter(path, family)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_layer_norm_rms_eps(config.get("rms_norm_eps", 1e-6))
    if "rope_theta" in config:
        writer.add_rope_freq_base(config["rope_theta"])
    if "head_dim" in config:
        writer.add_key_length(config["head_dim"])
        writer.add_value_length(config["head_dim"])

    names = gguf.get_tensor_name_map(getattr(gguf.MODEL_ARCH, family.upper()), config["num_hidden_layers"])
    decoded = {}
    for name, values in tensors.items():
        order: Any = np.arange(len(values))
        if family == "llama" and (".q_proj." in name or ".k_proj." in name):
            order = pairs_side_by_side(order, heads if ".q_proj." in name else kv_heads)
        own_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        data, kind = values[order], gguf.GGMLQuantizationType.F32
        if encode and values.ndim == 2:
            data, kind = encode(own_name, data)
        writer.add_tensor(own_name, data, raw_dtype=kind)
        decoded[name] = gguf.dequantize(data, kind)[np.argsort(order)]
    edit(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return decoded


def add_tokenizer(writer: Any, tokenizer: Any, pre: str | None, rows: int) -> None:
    """A BPE tokenizer of the tokenizers library. Without `pre`, it is stored as SentencePiece's."""
    described, types = json.loads(tokenizer.to_str()), gguf.TokenType
    tokens = [tokenizer.id_to_token(index) or f"[PAD{index}]" for index in range(rows)]
    kinds = [types.NORMAL if index < tokenizer.get_vocab_size() else types.UNUSED for index in range(rows)]
    for added in described["added_tokens"]:
        kinds[added["id"]] = types.CONTROL if added["special"] else types.USER_DEFINED
    writer.add_tokenizer_model("gpt2" if pre else "llama")
    writer.add_token_list(tokens)
    if pre:
        writer.add_tokenizer_pre(pre)
        writer.add_token_merges([" ".join(pair) for pair in described["model"]["merges"]])
    else:
        kinds = [types.BYTE if token.startswith("<0x") else kind for token, kind in zip(tokens, kinds, strict=True)]
        writer.add_token_scores([-float(index) for index in range(rows)])
    writer.add_token_types(kinds)
    writer.add_bos_token_id(tokens.index("<s>"))
    writer.add_eos_token_id(tokens.index("</s>"))
