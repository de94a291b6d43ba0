"""Reads and writes ncnn's models: a text of layers, and a file of their weights, in the same order."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tests.graphs.runner import Array

MAGIC = "7767517"
TAGS = {"float32": 0, "int8": 0x000D4B38}
WEIGHTLESS = {
    *("BinaryOp", "Concat", "Crop", "GELU", "HardSigmoid", "HardSwish", "Input", "MatMul", "Noop", "Permute"),
    *("Pooling", "ReLU", "Reshape", "Softmax", "Split", "Squeeze", "Tensor.to", "Tile"),
}


class Unsupported(Exception):
    """ncnn can't run this network, for this reason."""


@dataclass
class Weight:
    values: Array
    tagged: bool = False  # a word in front of it gives its type


@dataclass
class Layer:
    kind: str
    name: str
    inputs: list[str]
    outputs: list[str]
    settings: dict[int, str]
    weights: list[Weight] = field(default_factory=list)

    def number(self, key: int) -> int:
        return int(self.settings.get(key, 0))


def weight_sizes(layer: Layer) -> list[tuple[int, bool]]:
    """The count of each of a float layer's weights, and whether it is tagged."""
    n = layer.number
    match layer.kind:
        case "Convolution" | "ConvolutionDepthWise":
            return [(n(6), True), *[(n(0), False)] * n(5)]
        case "InnerProduct":
            return [(n(2), True), *[(n(0), False)] * n(1)]
        case "Embed":
            return [(n(3), True), *[(n(0), False)] * n(2)]
        case "LayerNorm":
            return [(n(0), False)] * 2 * n(2)
        case "MemoryData":
            return [(math.prod(n(key) or 1 for key in (0, 1, 2, 11)), False)]
        case "Gemm" if (n(4), n(5), n(6), n(10)) == (0, 1, 1, 4):  # constant B, and a bias for each column
            return [(n(8) * n(9), True), (n(8), True)]
        case "MultiHeadAttention" if n(2) == n(0) ** 2 and n(0) == n(3) == n(4):
            return [(n(2), True), (n(0), False)] * 4
    if layer.kind not in WEIGHTLESS:
        raise Unsupported(f"the weights of {layer.name}, a {layer.kind}, have an unknown layout")
    return []


def read(stem: Path) -> list[Layer]:
    """A model in f32."""
    words, position, layers = np.fromfile(f"{stem}.bin", np.float32), 0, []
    for line in Path(f"{stem}.param").read_text().splitlines()[2:]:
        kind, name, input_count, output_count, *rest = line.split()
        middle, end = int(input_count), int(input_count) + int(output_count)
        settings = {int(key): value for key, value in (setting.split("=") for setting in rest[end:])}
        layers.append(Layer(kind, name, rest[:middle], rest[middle:end], settings))
        for count, tagged in weight_sizes(layers[-1]):
            if tagged and words.view(np.uint32)[position] != TAGS["float32"]:
                raise ValueError(f"{stem}.bin: a weight of {name} is not in f32")
            position += tagged + count
            layers[-1].weights.append(Weight(words[position - count : position], tagged))
    if position != len(words):
        raise ValueError(f"{stem}.bin has {len(words)} words, and its layers take {position}")
    return layers


def write(layers: list[Layer], stem: Path) -> None:
    with open(f"{stem}.param", "w") as text, open(f"{stem}.bin", "wb") as weights:
        print(MAGIC, file=text)
        print(len(layers), sum(len(layer.outputs) for layer in layers), file=text)
        for layer in layers:
            ports = [len(layer.inputs), len(layer.outputs), *layer.inputs, *layer.outputs]
            settings = [f"{key}={value}" for key, value in layer.settings.items()]
            print(layer.kind, layer.name, *ports, *settings, file=text)
            for weight in layer.weights:
                if weight.tagged:
                    weights.write(TAGS[weight.values.dtype.name].to_bytes(4, "little"))
                weights.write(weight.values.tobytes() + bytes(-weight.values.nbytes % 4))
