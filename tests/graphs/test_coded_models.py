"""Models that are quantized already keep their codes, and run on the integer kernels. ONNX Runtime is the oracle."""

import json

import numpy as np
import pytest
from onnxruntime import quantization

from tests.graphs.net import Net, assert_close, oracle


def products_of(runner, model):
    """What `inspect` says of each matmul and convolution."""
    steps = json.loads(runner.command("inspect", model, "--json"))["programs"][0]["steps"]
    return [step["details"] for step in steps if step["kernel"] in ("matmul", "conv")]


def codes(n, dtype, *shape):
    return n.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def check(runner, model, inputs, backends, **tolerance):
    expected = oracle(model.with_suffix(".onnx"))(inputs)
    for device in backends:
        assert_close(runner.run(model, inputs, device), expected, note=device, **tolerance)


@pytest.mark.parametrize("weight_type", [np.int8, np.uint8])
@pytest.mark.parametrize("input_type", [np.int8, np.uint8])
def test_qdq_products_meet_as_integers(runner, convert, backends, input_type, weight_type):
    n = Net()

    def dequantized(values, dtype, axis=None, count=()):
        """Signed weights are symmetric, as quantizers make them."""
        zero = codes(n, dtype, *count) if dtype == np.uint8 or axis is None else np.zeros(count, dtype)
        return n.DequantizeLinear(values, n.random.uniform(0.01, 0.02, count), zero, axis=axis or 0)

    image, rows = n.input("image", 2, 5, 7, "width", dtype=input_type), n.input("rows", "count", 70, dtype=input_type)
    filters = dequantized(codes(n, weight_type, 19, 5, 3, 3), weight_type, 0, (19,))
    conv = n.Conv(dequantized(image, input_type), filters, n.weights(19), pads=[1, 2, 0, 1], strides=[2, 1])
    matrix = n.Transpose(dequantized(codes(n, weight_type, 21, 70), weight_type, 0, (21,)))
    model = convert(n, [n.Relu(conv), n.MatMul(dequantized(rows, input_type), matrix)])
    assert [("weights i8" in it, "static i8 activations" in it) for it in products_of(runner, model)] == [
        (True, True)
    ] * 2
    check(runner, model, {"image": codes(n, input_type, 2, 5, 7, 9), "rows": codes(n, input_type, 6, 70)}, backends)


def test_weights_alone_keep_their_codes_behind_a_scale(runner, convert, backends):
    n = Net()
    filters = n.DequantizeLinear(codes(n, np.int8, 6, 2, 3), n.random.uniform(0.01, 0.02, 6), axis=0)
    blocked = n.DequantizeLinear(
        codes(n, np.int8, 100, 5), n.random.integers(1, 99, (4, 5)) / 2048, axis=0, block_size=32
    )
    model = convert(
        n,
        [
            n.Mul(n.Conv(n.input("line", 1, 4, 9), filters, group=2), n.weights(6, 1)),
            n.MatMul(n.input("x", 3, 100), blocked),
        ],
    )
    assert all("weights i8" in details for details in products_of(runner, model))
    check(runner, model, n.samples(), backends)


def test_integer_products_with_zero_points_from_the_run_are_exact(runner, convert, backends):
    n = Net()
    rows, _, row_zero = n.DynamicQuantizeLinear(n.input("x", 5, 300), outputs=3)
    image, _, image_zero = n.DynamicQuantizeLinear(n.input("image", 1, 3, 6, 5), outputs=3)
    product = n.MatMulInteger(rows, codes(n, np.uint8, 300, 18), row_zero, np.uint8(90))
    conv = n.ConvInteger(image, codes(n, np.uint8, 4, 3, 3, 3), image_zero, np.uint8(200), pads=[1, 1, 1, 1])
    model = convert(n, [product, conv])
    assert ["static i8 activations" in details for details in products_of(runner, model)] == [True, True]
    check(runner, model, n.samples(), backends)


@pytest.mark.parametrize(
    ("bits", "block", "zero_points"),
    [(4, 32, None), (4, 128, "packed"), (4, 64, "float"), (8, 32, "packed"), (4, 16, None)],
)
def test_n_bit_matmuls_keep_their_blocks(runner, convert, backends, bits, block, zero_points):
    """Scales and zero points are ones that f16 holds, so nothing is rounded."""
    n, depth, width = Net(rounded_to=np.float16), 300, 21
    blocks = -(-depth // block)
    inputs = [
        n.input("x", "rows", depth),
        codes(n, np.uint8, width, blocks, block * bits // 8),
        n.random.uniform(-1, 1, width * blocks),
    ]
    if zero_points:
        packed = codes(n, np.uint8, width * -(-blocks * bits // 8))
        inputs.append(packed if zero_points == "packed" else n.random.integers(0, 60, width * blocks) / 4)
    model = convert(n, n.MatMulNBits(*inputs, domain="com.microsoft", K=depth, N=width, bits=bits, block_size=block))
    assert products_of(runner, model) == [
        f"weights i{bits} [21, 300] in groups of {block}" if block >= 32 else "weights f32 [21, 300]"
    ]
    check(runner, model, n.samples(rows=7), backends)


def test_an_n_bit_matmul_that_allows_it_takes_int8_activations(runner, convert):
    n = Net()
    inputs = [n.input("x", 3, 64), codes(n, np.uint8, 9, 2, 16), n.random.uniform(0.5, 1, 18)]
    model = convert(
        n, n.MatMulNBits(*inputs, domain="com.microsoft", K=64, N=9, bits=4, block_size=32, accuracy_level=4)
    )
    assert "i8 activations in blocks of 32" in products_of(runner, model)[0]
    # Whole activations with 127 in each block are their own codes. What is left is the scales' rounding to f16.
    x = n.random.integers(-127, 127, (3, 64)).astype(np.float32)
    x[:, ::32] = 127
    check(runner, model, {"x": x}, ["cpu"], share=2**-10)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator], ids=str)
def test_a_network_from_the_quantizer_of_onnx_runtime(runner, backends, tmp_path, form):
    import onnx

    n = Net(opset=17)
    first = n.Relu(n.Conv(n.input("x", 2, 3, 12, 12), n.weights(16, 3, 3, 3, scale=0.2), n.weights(16), pads=[1] * 4))
    second = n.Conv(first, n.weights(16, 16, 3, 3, scale=0.1), n.weights(16), pads=[1] * 4)
    joined = n.Concat(n.Add(first, second), n.Mul(second, n.Sigmoid(second)), axis=1)
    y = n.Gemm(n.Flatten(n.GlobalAveragePool(joined)), n.weights(10, 32, scale=0.2), n.weights(10), transB=1)
    onnx.save(onnx.shape_inference.infer_shapes(n.model(y)), tmp_path / "float.onnx")
    types = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QInt8}
    # Without VNNI, ONNX Runtime's own sums saturate unless the weights have 7 bits.
    quantization.quantize_static(
        tmp_path / "float.onnx",
        tmp_path / "model.onnx",
        Samples([n.samples() for _ in range(4)]),
        form,
        per_channel=True,
        reduce_range=True,
        **types,
    )
    model = runner.convert(tmp_path / "model.onnx", tmp_path / "model.ingot")
    assert ["static i8 activations" in details for details in products_of(runner, model)] == [True] * 3
    # A tie may round the other way, which is one of the output's 255 steps. They span at most twice its largest value.
    check(runner, model, n.samples(), backends, share=2.5 / 255)
