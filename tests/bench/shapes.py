"""Language models for timing: the real one, and random weights in the shapes of larger ones."""

import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file, save_file


@dataclass(frozen=True)
class Shape:
    family: str  # as both transformers and GGUF name it
    vocabulary: int
    hidden: int
    inner: int
    layers: int
    heads: int
    kv_heads: int


SHAPES = {
    "Qwen2.5-0.5B": Shape("qwen2", 151936, 896, 4864, 24, 14, 2),
    "Llama-3.2-1B": Shape("llama", 128256, 2048, 8192, 16, 32, 8),
}
CONTEXT = 8192


def write_checkpoint(folder: Path, shape: Shape) -> None:
    hidden, keys = shape.hidden, shape.hidden // shape.heads * shape.kv_heads
    sizes: dict[str, tuple[int, ...]] = {"embed_tokens.weight": (shape.vocabulary, hidden), "norm.weight": (hidden,)}
    layer: dict[str, tuple[int, ...]] = {f"{name}_layernorm.weight": (hidden,) for name in ("input", "post_attention")}
    layer |= {f"self_attn.{name}_proj.weight": (keys if name in "kv" else hidden, hidden) for name in "qkvo"}
    layer |= {f"mlp.{name}_proj.weight": (shape.inner, hidden) for name in ("gate", "up")}
    layer["mlp.down_proj.weight"] = (hidden, shape.inner)
    if shape.family == "qwen2":
        layer |= {f"self_attn.{name}_proj.bias": (keys if name in "kv" else hidden,) for name in "qkv"}
    sizes |= {f"layers.{index}.{name}": size for index in range(shape.layers) for name, size in layer.items()}
    stock = (np.random.default_rng(0).standard_normal(10_000_019) * 0.02).astype(np.float16)  # a prime, so rows differ
    tensors = {
        f"model.{name}": np.ones(size, np.float16) if "norm" in name else np.resize(np.roll(stock, 7919 * index), size)
        for index, (name, size) in enumerate(sizes.items())
    }
    save_file(tensors, folder / "model.safetensors")
    config = {
        "architectures": [f"{shape.family.capitalize()}ForCausalLM"],
        "model_type": shape.family,
        "vocab_size": shape.vocabulary,
        "hidden_size": hidden,
        "intermediate_size": shape.inner,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "max_position_embeddings": CONTEXT,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))


def write_gguf(checkpoint: Path, shape: Shape, path: Path) -> None:
    """llama.cpp's converter insists on a tokenizer, and these have none."""
    writer = gguf.GGUFWriter(path, shape.family)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.inner)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-6)
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == shape.family)
    names = gguf.get_tensor_name_map(architecture, shape.layers)
    for name, values in load_file(checkpoint / "model.safetensors").items():
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), values.astype("f2" if values.ndim > 1 else "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
