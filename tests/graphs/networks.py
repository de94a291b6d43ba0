"""Real networks as ONNX files, with inputs for them. They are exported on first use, and kept between runs."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.graphs.runner import Array
from tests.oracles.cache import cached_folder


@dataclass(frozen=True)
class Network:
    shape: tuple[int, ...]
    small_shape: tuple[int, ...]  # for devices that are emulated
    dynamic: dict[int, str]


_PICTURES = {0: "batch", 2: "height", 3: "width"}
NETWORKS = {
    "resnet": Network((1, 3, 224, 224), (2, 3, 37, 32), _PICTURES),
    "vit": Network((1, 3, 224, 224), (1, 3, 32, 32), {0: "batch"}),
    "minilm": Network((1, 128), (2, 7), {0: "batch", 1: "tokens"}),
    "whisper": Network((1, 80, 3000), (1, 80, 74), {0: "batch"}),
    "mobilenet": Network((1, 3, 224, 224), (2, 3, 67, 64), _PICTURES),
    "detector": Network((1, 3, 640, 640), (1, 3, 64, 96), {2: "height", 3: "width"}),
}
# The benchmarks race these too, with fixed shapes.
FIXED_NETWORKS = {
    name: Network(shape, shape, {})
    for name, shape in {
        **dict.fromkeys(["mobilenet2", "efficientnet", "resnext", "regnet", "densenet"], (1, 3, 224, 224)),
        "unet": (1, 3, 256, 256),
        "yolo": (1, 3, 320, 320),
        **dict.fromkeys(["deeplab", "lraspp"], (1, 3, 384, 384)),
        "wav2vec2": (1, 48000),
    }.items()
}
# Xenova's all-MiniLM-L6-v2 is ONNX already.
EXPORTS = [
    (name, exporter) for name in NETWORKS for exporter in (["hub"] if name == "minilm" else ["torchscript", "dynamo"])
]


def source_of(name: str, exporter: str, small: bool = False) -> Path:
    if exporter == "hub":
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    network = (NETWORKS | FIXED_NETWORKS)[name]
    shape = network.small_shape if small and len(network.dynamic) == 1 else network.shape

    def make(folder: Path) -> None:
        from tests.graphs.torch_networks import export

        export(name, shape, network.dynamic, exporter == "dynamo", folder / "model.onnx")

    code = [path.read_text() for path in sorted(Path(__file__).parent.glob("torch_*.py"))]
    versions = [version(package) for package in ("torch", "transformers", "onnxscript")]
    return cached_folder(f"{name}-{exporter}", [shape, network.dynamic, code, versions], make) / "model.onnx"


def inputs_for(name: str, small: bool = False) -> dict[str, Array]:
    network = (NETWORKS | FIXED_NETWORKS)[name]
    shape = network.small_shape if small else network.shape
    random = np.random.default_rng(0)
    if name != "minilm":
        return {"x": random.standard_normal(shape, np.float32)}
    ids = random.integers(1000, 30000, shape)
    mask = np.ones_like(ids)
    mask[-1, -3:] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
