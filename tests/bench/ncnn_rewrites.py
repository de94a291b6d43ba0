"""Fuses and quantizes ncnn's models, in place of ncnnoptimize and ncnn2int8, which none of its packages holds."""

from collections.abc import Collection, Mapping

import numpy as np

from tests.bench.ncnn_file import Layer, Weight
from tests.graphs.runner import Array

CONVOLUTIONS = ("Convolution", "ConvolutionDepthWise")
CALIBRATED = (*CONVOLUTIONS, "InnerProduct")  # the other products scale their inputs as they come
# Keys of a layer's settings.
GROUPS, STATIC_INT8, ACTIVATION, ACTIVATION_VALUES, DYNAMIC_INT8 = 7, 8, 9, -23310, 18
HARD_SWISH, GIVES_INT8 = 6, 100


def fuse_hard_swishes(layers: list[Layer]) -> list[Layer]:
    """pnnx fuses the other activations. A blob has one reader, as a Split copies it for more."""
    writers = {blob: layer for layer in layers for blob in layer.outputs}
    kept = []
    for layer in layers:
        product = writers[layer.inputs[0]] if layer.kind == "HardSwish" else None
        if product and product.kind in CALIBRATED and not product.number(ACTIVATION):
            product.settings[ACTIVATION] = str(HARD_SWISH)
            product.settings[ACTIVATION_VALUES] = f"2,{layer.settings[0]},{layer.settings[1]}"
            product.outputs = layer.outputs
        else:
            kept.append(layer)
    return kept


def fuse_attention(layers: list[Layer]) -> list[Layer]:
    """pnnx leaves BERT's attention, whose mask is one row, as separate layers."""
    writers = {blob: layer for layer in layers for blob in layer.outputs}
    replacements: dict[str, list[Layer]] = {}

    def chain(blob: str, *kinds: str) -> list[Layer]:
        """The layers that lead to a blob through their first inputs, last first; or none, if their kinds differ."""
        found = []
        for kind in kinds:
            if writers[blob].kind != kind:
                return []
            found.append(writers[blob])
            blob = writers[blob].inputs[0]
        return found

    head = ("Permute", "Reshape", "Gemm")
    spine = ("Gemm", "Reshape", "Permute", "MatMul", "Softmax", "BinaryOp", "BinaryOp", "MatMul", *head)
    for last in layers:
        if not (path := chain(last.outputs[0], *spine)):
            continue
        _, _, _, mix, _, masked, divided, scores, _, heads, query = path
        keys, values = chain(scores.inputs[1], *head), chain(mix.inputs[1], *head)
        if not keys or not values:
            continue
        products = [query, keys[-1], values[-1], last]
        width, tokens = last.number(8), str(last.number(7))
        row, mask = f"{last.name}_row", f"{last.name}_mask"
        scale = f"{1 / float(divided.settings[2]):e}"
        settings = {0: width, 1: heads.number(1), 2: width**2, 3: width, 4: width, 5: 1, 6: scale}
        attention = Layer(
            "MultiHeadAttention",
            last.name,
            [*(product.inputs[0] for product in products[:3]), mask],
            last.outputs,
            {key: str(value) for key, value in settings.items()},
            [weight for product in products for weight in (product.weights[0], Weight(product.weights[1].values))],
        )
        replacements |= {layer.name: [] for layer in path + keys + values}
        replacements[last.name] = [
            Layer("Reshape", row, [masked.inputs[1]], [row], {0: tokens, 1: "1"}),
            Layer("Tile", mask, [row], [mask], {0: "0", 1: tokens}),
            attention,
        ]
    return [new for layer in layers for new in replacements.get(layer.name, [layer])]


def scales_for(largest: Array | float) -> Weight:
    return Weight((127 / np.where(largest == 0, 127, largest)).astype(np.float32).reshape(-1))


def to_codes(weight: Weight, groups: int) -> Weight:
    """Rounds the weight, and gives a scale for each group of its rows."""
    rows = weight.values.reshape(groups, -1)
    scales = scales_for(np.abs(rows).max(1))
    weight.values = np.rint(rows * scales.values[:, None]).astype(np.int8).reshape(-1)
    return scales


def quantize(layers: list[Layer], largest: Mapping[str, float], in_floats: Collection[str]) -> None:
    """`largest` has the magnitude of each CALIBRATED layer's input. `in_floats` are kinds to leave alone."""
    for layer in layers:
        if layer.kind in in_floats:
            continue
        if layer.kind in CALIBRATED:
            depthwise = layer.kind == "ConvolutionDepthWise"
            layer.settings[STATIC_INT8] = "1" if depthwise else "2"
            scales = to_codes(layer.weights[0], layer.number(GROUPS if depthwise else 0))
            layer.weights += [scales, scales_for(largest[layer.inputs[0]])]
        elif layer.kind == "Gemm":
            layer.settings[DYNAMIC_INT8] = "2"
            layer.weights.append(to_codes(layer.weights[0], 1))
        elif layer.kind == "MultiHeadAttention":
            layer.settings[DYNAMIC_INT8] = "2"
            *projections, output = layer.weights[::2]
            layer.weights += [*(to_codes(weight, layer.number(0)) for weight in projections), to_codes(output, 1)]
    pass_codes_on(layers, largest)


def pass_codes_on(layers: list[Layer], largest: Mapping[str, float]) -> None:
    """A convolution gives int8 where only int8 convolutions read it."""
    readers = {blob: layer for layer in layers for blob in layer.inputs}

    def takes_codes(layer: Layer | None) -> bool:
        return layer is not None and layer.kind in CONVOLUTIONS and layer.number(STATIC_INT8) > 0

    for layer in filter(takes_codes, layers):
        reader = readers.get(layer.outputs[0])
        blobs = reader.outputs if reader and reader.kind == "Split" else layer.outputs
        if all(takes_codes(readers.get(blob)) for blob in blobs):
            layer.settings[STATIC_INT8] = str(layer.number(STATIC_INT8) + GIVES_INT8)
            layer.weights.append(scales_for(largest[blobs[0]]))
