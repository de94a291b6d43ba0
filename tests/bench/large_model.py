"""Converts random weights in the shapes of Llama-3.2-1B, and prints the time and the peak resident memory.

python -m tests.bench.large_model --quant w4a8
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

HIDDEN, INNER, KEYS, VOCABULARY = 2048, 8192, 512, 128256
MOST_BYTES = 6e9


def write_checkpoint(folder: Path, layers: int) -> None:
    shapes: dict[str, tuple[int, ...]] = {"embed_tokens": (VOCABULARY, HIDDEN), "norm": (HIDDEN,)}
    layer: dict[str, tuple[int, ...]] = {"input_layernorm": (HIDDEN,), "post_attention_layernorm": (HIDDEN,)}
    layer |= {f"self_attn.{name}_proj": (KEYS if name in "kv" else HIDDEN, HIDDEN) for name in "qkvo"}
    layer |= {"mlp.gate_proj": (INNER, HIDDEN), "mlp.up_proj": (INNER, HIDDEN), "mlp.down_proj": (HIDDEN, INNER)}
    shapes |= {f"layers.{index}.{name}": shape for index in range(layers) for name, shape in layer.items()}
    stock = (np.random.default_rng(0).standard_normal(10_000_019) * 0.02).astype(np.float16)  # a prime, so rows differ
    tensors = {
        f"model.{name}.weight": np.resize(np.roll(stock, 7919 * index), shape)
        if len(shape) == 2
        else np.ones(shape, np.float16)
        for index, (name, shape) in enumerate(shapes.items())
    }
    save_file(tensors, folder / "model.safetensors")
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "hidden_size": HIDDEN,
        "intermediate_size": INNER,
        "num_hidden_layers": layers,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ingot", default="build/test/bin/ingot")
    parser.add_argument("--quant", default="w8a8c8")
    parser.add_argument("--layers", type=int, default=16)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child begins with its parent's peak.
        writer = multiprocessing.Process(target=write_checkpoint, args=(Path(folder), arguments.layers))
        writer.start()
        writer.join()
        start = time.perf_counter()
        child = subprocess.Popen(
            [arguments.ingot, "convert", folder, "--quant", arguments.quant, "-o", f"{folder}/model.ingot"]
        )
        _, status, usage = os.wait4(child.pid, 0)
    print(f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB resident at the peak")
    return 0 if status == 0 and usage.ru_maxrss * 1024 <= MOST_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
