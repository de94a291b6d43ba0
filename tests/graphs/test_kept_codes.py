"""Int8 networks keep codes between their layers, whether we calibrate them or ONNX Runtime's quantizer does."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from tests.graphs.net import Net, assert_close, ints, oracle
from tests.graphs.runner import array_options
from tests.graphs.test_coded_models import Samples, codes
from tests.graphs.test_int8_networks import save_samples
from tests.oracles.divergence import mean_cosine


def conv(n, x, inputs, outputs, taps=1, stride=1, groups=1, gain=1.4):
    depth = inputs // groups
    weights = n.weights(outputs, depth, taps, taps, scale=gain / taps / depth**0.5)
    return n.Conv(x, weights, n.weights(outputs, scale=0.1), pads=[taps // 2] * 4, strides=[stride] * 2, group=groups)


def pooled(n, x, stride):
    return n.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[stride] * 2)


def resnet50(n):
    """It has ResNet-50's layers, with an eighth of their channels."""
    x, channels = pooled(n, n.Relu(conv(n, n.input("x", 1, 3, 64, 64), 3, 8, 7, 2)), 2), 8
    for stage, blocks in enumerate([3, 4, 6, 3]):
        width = 8 << stage
        for block in range(blocks):
            stride = 2 if stage > 0 and block == 0 else 1
            y = n.Relu(conv(n, n.Relu(conv(n, x, channels, width)), width, width, 3, stride))
            y = conv(n, y, width, 4 * width, gain=0.3)
            x = n.Relu(n.Add(y, conv(n, x, channels, 4 * width, 1, stride) if block == 0 else x))
            channels = 4 * width
    return n.Gemm(n.Flatten(n.GlobalAveragePool(x)), n.weights(10, channels, scale=0.1), n.weights(10), transB=1)


def grouped_blocks(n):
    """The CPU joins groups of 4 channels, and takes those of 6 one by one. No layer is cheap enough to stay in f32."""
    x = conv(n, n.input("x", 1, 3, 9, 8), 3, 24, 3)
    y = conv(n, n.Relu(conv(n, x, 24, 24, 3, groups=6)), 24, 24, 3, groups=4, gain=0.5)
    return conv(n, n.Add(x, y), 24, 12, 3)


def inverted_residuals(n):
    """MobileNetV2's blocks."""
    x = conv(n, n.input("x", 1, 3, 12, 11), 3, 10, 3)
    for _ in range(2):
        y = n.Clip(conv(n, x, 10, 30), 0.0, 6.0)
        y = n.Clip(conv(n, y, 30, 30, 3, groups=30), 0.0, 6.0)
        x = n.Add(x, conv(n, y, 30, 10, gain=0.5))
    return conv(n, x, 10, 12, 3)


def pooling_pyramid(n):
    """A split block and a pyramid of poolings, as YOLO has them."""

    def layer(x, inputs, outputs, taps=1):
        y = conv(n, x, inputs, outputs, taps)
        return n.Mul(y, n.Sigmoid(y))

    a, b = n.Split(layer(n.input("x", 1, 3, 12, 11), 3, 16, 3), ints(8, 8), axis=1, outputs=2)
    levels = [layer(n.Concat(a, b, n.Add(b, layer(b, 8, 8, 3)), axis=1), 24, 12)]
    for _ in range(2):
        levels.append(pooled(n, levels[-1], 1))
    return conv(n, n.Concat(*levels, axis=1), 36, 6)


def enlarging_paths(n):
    """A U-Net's transposed convolution and a detector's repeated pixels, each joined with a result from before."""
    fine = n.Relu(conv(n, n.input("x", 1, 24, 16, 12), 24, 16, 3))
    middle = n.Relu(conv(n, pooled(n, fine, 2), 16, 16, 3))
    coarse = n.Relu(conv(n, pooled(n, middle, 2), 16, 24, 3))
    repeated = n.Resize(coarse, "", np.array([1.0, 1, 2, 2]), mode="nearest")
    joined = n.Relu(conv(n, n.Concat(repeated, middle, axis=1), 40, 48, 3))
    enlarged = n.ConvTranspose(joined, n.weights(48, 16, 2, 2, scale=0.2), n.weights(16, scale=0.1), strides=[2, 2])
    return conv(n, n.Concat(fine, enlarged, axis=1), 32, 64)


def vit_layers(n, count, tokens=37):
    heads, width = 2, 128

    def linear(x, inputs, outputs):
        return n.Add(n.MatMul(x, n.weights(inputs, outputs, scale=inputs**-0.5)), n.weights(outputs, scale=0.1))

    def norm(x):
        return n.LayerNormalization(x, n.random.uniform(0.5, 1.5, width), n.weights(width, scale=0.1))

    def in_heads(x, order):
        return n.Transpose(n.Reshape(linear(x, width, width), ints(1, tokens, heads, -1)), perm=order)

    x = n.input("x", 1, tokens, width)
    for _ in range(count):
        y = norm(x)
        scores = n.Div(n.MatMul(in_heads(y, [0, 2, 1, 3]), in_heads(y, [0, 2, 3, 1])), 8.0)
        y = n.MatMul(n.Softmax(scores, axis=-1), in_heads(y, [0, 2, 1, 3]))
        x = n.Add(x, linear(n.Reshape(n.Transpose(y, perm=[0, 2, 1, 3]), ints(1, tokens, width)), width, width))
        y = linear(norm(x), width, 4 * width)
        y = n.Mul(n.Mul(y, n.Add(n.Erf(n.Div(y, 2**0.5)), 1.0)), 0.5)
        x = n.Add(x, linear(y, 4 * width, width))
    return x


def calibrated(runner, n, y, folder, *more_options):
    samples = save_samples(folder / "samples", [n.samples() for _ in range(20)])
    options = ["--quant", "w8a8", "--calibration", samples, *more_options]
    return runner.convert(n.save(folder / "model.onnx", y), folder / "model.ingot", *options)


def from_quantizer(runner, n, y, folder, form=quantization.QuantFormat.QDQ, codes_type=quantization.QuantType.QUInt8):
    onnx.save(onnx.shape_inference.infer_shapes(n.model(y)), folder / "float.onnx")
    samples = Samples([n.samples() for _ in range(4)])
    # Without VNNI, ONNX Runtime's own sums saturate unless the weights have 7 bits.
    options = {"per_channel": True, "reduce_range": True, "activation_type": codes_type}
    quantization.quantize_static(folder / "float.onnx", folder / "model.onnx", samples, form, **options)
    return runner.convert(folder / "model.onnx", folder / "model.ingot")


def steps_of(runner, model, *kernels):
    steps = json.loads(runner.command("inspect", model, "--json"))["programs"][0]["steps"]
    return [step["details"] for step in steps if step["kernel"] in kernels]


def launches_on_orin(runner, model):
    return json.loads(runner.command("inspect", model, "--board", "jetson-agx-orin", "--json"))["launches"]


@pytest.mark.parametrize("quantize", [calibrated, from_quantizer])
def test_resnet50_needs_no_step_between_its_layers(runner, tmp_path, quantize):
    n = Net(opset=17)
    y = resnet50(n)
    model, inputs = quantize(runner, n, y, tmp_path), n.samples()
    assert runner.kernels(model) == ["fused", "conv", "window", *["conv"] * 52, "fused", "matmul"]
    assert launches_on_orin(runner, model) <= 60
    assert sum("residual is i8" in details for details in steps_of(runner, model, "conv")) >= 12
    assert mean_cosine(oracle(tmp_path / "model.onnx")(inputs)[y], runner.run(model, inputs)[y]) >= 0.999


def test_a_vit_layer_takes_seven_steps(runner, backends, tmp_path):
    n = Net(opset=17)
    y = vit_layers(n, 2)
    model, inputs = calibrated(runner, n, y, tmp_path, "--activation-scales", "static"), n.samples()
    layer = ["fused", "matmul", "attention", "matmul", "fused", "matmul", "matmul"]
    assert runner.kernels(model) == layer * 2
    assert launches_on_orin(runner, model) == 7 * 2
    expected = oracle(tmp_path / "model.onnx")(inputs)[y][0]
    for device in backends:
        assert mean_cosine(expected, runner.run(model, inputs, device)[y][0]) >= 0.999, device


@pytest.mark.parametrize("network", [inverted_residuals, grouped_blocks, pooling_pyramid, enlarging_paths])
@pytest.mark.parametrize("quantize", [calibrated, from_quantizer])
def test_codes_pass_every_convolution_pooling_and_concatenation(runner, backends, tmp_path, quantize, network):
    n = Net(opset=17)
    y = network(n)
    model, inputs = quantize(runner, n, y, tmp_path), n.samples()
    layers = steps_of(runner, model, "conv", "window")
    assert all("gives i8" in details for details in layers[:-1]), layers
    assert all("static i8 activations" in details for details in steps_of(runner, model, "conv")), layers
    expected = oracle(tmp_path / "model.onnx")(inputs)
    for device in backends:
        actual = runner.run(model, inputs, device)
        assert mean_cosine(expected[y].reshape(1, -1), actual[y].reshape(1, -1)) >= 0.999, device
        if quantize is from_quantizer:  # A tie may round the other way, as in test_coded_models.py.
            assert_close(actual, expected, share=2.5 / 255, note=device)


def test_a_layer_behind_a_concat_takes_the_codes_that_its_parts_have(runner, tmp_path):
    """Only the input is quantized by a step of its own. Rounding a part again would take about twenty instructions."""
    n = Net(opset=17)
    model = calibrated(runner, n, enlarging_paths(n), tmp_path)
    lengths = [int(details.split()[0]) for details in steps_of(runner, model, "fused")]
    assert len(lengths) >= 4 and max(lengths[1:]) <= 8, lengths


def test_a_padded_convolution_never_shares_codes_whose_zero_points_differ(runner, tmp_path):
    """The concat's parts have other readers, and unlike signs. A pointwise convolution reads it first."""
    n = Net(opset=17)
    x = n.input("x", 1, 16, 8, 8)
    parts = [n.Relu(conv(n, x, 16, 16, 3)), conv(n, x, 16, 16, 3)]
    others = [conv(n, part, 16, 16, 3) for part in parts]
    joined = n.Concat(*parts, axis=1)
    outputs = [*others, conv(n, joined, 32, 32), conv(n, joined, 32, 16, 3)]
    model, inputs = calibrated(runner, n, outputs, tmp_path), n.samples()
    assert_close(runner.run(model, inputs), oracle(tmp_path / "model.onnx")(inputs), share=0.05)


def test_a_deep_product_of_small_codes_is_exact(runner, convert, backends):
    """As i8, these u8 values lie next to -128, so the zero points' terms are far larger than the result."""
    n = Net()
    left, right = (n.input(name, *shape, dtype=np.uint8) for name, shape in (("a", (3, 4097)), ("b", (4097, 5))))
    model = convert(n, y := n.MatMul(*(n.Cast(x, to=onnx.TensorProto.FLOAT) for x in (left, right))))
    assert steps_of(runner, model, "matmul")[0].startswith("i8 operands")
    a, b = n.random.integers(0, 2, (3, 4097)), n.random.integers(0, 2, (4097, 5))
    for device in backends:
        actual = runner.run(model, {"a": a.astype(np.uint8), "b": b.astype(np.uint8)}, device)
        np.testing.assert_array_equal(actual[y], a @ b, device)


@pytest.mark.parametrize("groups", [1, 16])
def test_a_hard_swish_with_all_its_roundings_is_an_epilogue(runner, backends, tmp_path, groups):
    n = Net(opset=17)
    y = conv(n, conv(n, n.input("x", 1, 3, 12, 11), 3, 16, 3), 16, 16, 3, groups=groups)
    y = conv(n, n.Mul(y, n.HardSigmoid(y, alpha=1 / 6)), 16, 8)
    model, inputs = from_quantizer(runner, n, y, tmp_path), n.samples()
    assert runner.kernels(model) == ["fused", "conv", "conv", "conv", "fused"]
    for device in backends:
        expected = oracle(tmp_path / "model.onnx")(inputs)
        assert_close(runner.run(model, inputs, device), expected, share=2.5 / 255, note=device)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("tokens", [21, "tokens"])
def test_a_product_of_two_activations_multiplies_their_codes(runner, convert, backends, dtype, tokens):
    """Scales are powers of two, so the codes must be those of whole-number arithmetic, with ties to the even."""
    n, shift = Net(), 128 if dtype == np.uint8 else 0

    def heads(name, zero, order):
        x = n.DequantizeLinear(n.input(name, 2, tokens, 3, 10, dtype=dtype), 0.25, np.array(zero + shift, dtype))
        return n.Transpose(x, perm=order)

    scores = n.MatMul(heads("q", -7, [0, 2, 1, 3]), heads("k", 12, [0, 2, 3, 1]))
    model = convert(n, y := n.QuantizeLinear(scores, 16.0, np.array(5 + shift, dtype)))
    assert [details.split(" [")[0] for details in steps_of(runner, model, "matmul")] == ["i8 operands, gives i8"]
    q, k = n.random.integers(-128, 128, (2, 2, 21, 3, 10))
    expected = np.clip(np.round(np.einsum("bihc,bjhc->bhij", q + 7, k - 12) / 256) + 5, -128, 127) + shift
    for device in backends:
        actual = runner.run(model, {"q": (q + shift).astype(dtype), "k": (k + shift).astype(dtype)}, device)
        np.testing.assert_array_equal(actual[y], expected, device)


@pytest.mark.parametrize("tokens, rounded", [(37, 0), (130, 2)])
def test_long_attention_may_use_int8(runner, backends, tmp_path, tokens, rounded):
    n = Net(opset=17)
    y = vit_layers(n, 2, tokens)
    model, inputs = calibrated(runner, n, y, tmp_path), n.samples()
    assert sum("may use int8" in details for details in steps_of(runner, model, "attention")) == rounded
    expected = oracle(tmp_path / "model.onnx")(inputs)[y][0]
    for device in backends:
        assert mean_cosine(expected, runner.run(model, inputs, device)[y][0]) >= 0.999, device


def test_attention_that_int8_would_spoil_stays_in_floats(runner, tmp_path):
    """A bias on the keys changes no result, but would leave few codes for the rest of them."""
    n = Net(opset=17)
    x = n.input("x", 1, 1, 130, 64)
    q, k, v = (n.MatMul(x, n.weights(64, 64, scale=0.125)) for _ in "qkv")
    keys = n.Transpose(n.Add(k, n.weights(64, scale=40)), perm=[0, 1, 3, 2])
    y = n.MatMul(n.Softmax(n.Div(n.MatMul(q, keys), 8.0), axis=-1), v)
    model, inputs = calibrated(runner, n, y, tmp_path), n.samples()
    assert steps_of(runner, model, "attention") == ["1 heads over 130 keys"]
    assert mean_cosine(oracle(tmp_path / "model.onnx")(inputs)[y][0, 0], runner.run(model, inputs)[y][0, 0]) >= 0.999


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_ties_and_saturation_give_the_codes_of_onnx_runtime(runner, convert, backends, dtype):
    """Scales are powers of two, so nothing but the quantizers rounds. The zero points are odd, which moves a tie that
    is broken after they are added. The pooled codes have a second reader, and are an output themselves."""
    n = Net()
    zero = np.array(3 if dtype == np.int8 else 121, dtype)

    def there_and_back(x, scale):
        stored = n.QuantizeLinear(x, scale, zero)
        return stored, n.DequantizeLinear(stored, scale, zero)

    def filters(*shape):
        return n.DequantizeLinear(n.random.integers(-2, 3, shape).astype(np.int8), 0.125, np.int8(0))

    x = n.DequantizeLinear(n.input("x", 2, 5, 6, 7, dtype=dtype), 0.5, zero)
    _, first = there_and_back(n.Conv(x, filters(5, 5, 3, 3), pads=[1] * 4), 0.5)
    _, second = there_and_back(n.Conv(first, filters(5, 5, 1, 1)), 0.25)
    _, total = there_and_back(n.Add(second, first), 1.0)
    stored, largest = there_and_back(pooled(n, total, 2), 1.0)
    last, _ = there_and_back(n.Conv(largest, filters(5, 1, 3, 3), group=5, pads=[1] * 4), 0.25)
    model, inputs = convert(n, [stored, last]), {"x": codes(n, dtype, 2, 5, 6, 7)}
    assert ["gives i8" in details for details in steps_of(runner, model, "conv", "window")] == [True] * 4
    for device in backends:
        assert_close(runner.run(model, inputs, device), oracle(model.with_suffix(".onnx"))(inputs), note=device)


def test_pooling_in_the_operator_form_takes_codes(runner, tmp_path):
    n = Net(opset=17)
    y = conv(n, pooled(n, n.Relu(conv(n, n.input("x", 1, 3, 9, 9), 3, 8, 3)), 2), 8, 4)
    model, inputs = from_quantizer(runner, n, y, tmp_path, quantization.QuantFormat.QOperator), n.samples()
    assert runner.kernels(model) == ["fused", "conv", "window", "conv", "fused"]
    assert_close(runner.run(model, inputs), oracle(tmp_path / "model.onnx")(inputs), share=2.5 / 255)


def test_a_result_that_is_also_read_as_floats_is_not_rounded(runner, tmp_path):
    n = Net()
    first = conv(n, n.input("x", 1, 3, 9, 9), 3, 8, 3)
    model = calibrated(runner, n, [first, conv(n, first, 8, 4)], tmp_path)
    assert not any("gives i8" in details for details in steps_of(runner, model, "conv"))
    assert len(np.unique(runner.run(model, n.samples())[first])) > 600  # of 648


@pytest.mark.parametrize("spread, takes_codes", [(100, True), (1000, False)])
def test_a_depthwise_convolution_keeps_its_small_channels(runner, tmp_path, spread, takes_codes):
    """Its weights undo a spread in its input's channels, as a folded batch norm may. Codes can't hold every spread."""
    n, sizes = Net(), np.geomspace(1 / spread, 1, 24)[:, None, None, None]
    wide = n.Relu(n.Conv(n.input("x", 1, 8, 12, 12), n.random.standard_normal((24, 8, 3, 3)) * sizes))
    y = n.Conv(wide, n.random.standard_normal((24, 1, 3, 3)) / sizes, group=24)
    model, inputs = calibrated(runner, n, y, tmp_path), n.samples()
    assert ("static i8 activations" in steps_of(runner, model, "conv")[1]) == takes_codes
    expected, actual = oracle(tmp_path / "model.onnx")(inputs)[y], runner.run(model, inputs)[y]
    assert mean_cosine(expected.reshape(24, -1), actual.reshape(24, -1)) >= 0.999


def test_a_depthwise_convolution_that_codes_would_spoil_reads_floats(runner, tmp_path):
    """It takes the small differences of neighbours, in channels that have a large bias."""
    n = Net()
    raised = n.Conv(n.input("x", 1, 8, 12, 12), n.weights(24, 8, 3, 3, scale=0.1), np.full(24, 300.0))
    y = n.Conv(raised, np.tile([1.0, -1.0], (24, 1, 1, 1)), group=24)
    model, inputs = calibrated(runner, n, y, tmp_path), n.samples()
    expected, actual = oracle(tmp_path / "model.onnx")(inputs)[y], runner.run(model, inputs)[y]
    assert mean_cosine(expected.reshape(24, -1), actual.reshape(24, -1)) >= 0.999


@pytest.mark.parametrize("network", [inverted_residuals, lambda n: vit_layers(n, 2)])
def test_compare_reads_codes_as_the_values_that_they_stand_for(runner, tmp_path, network):
    n = Net(opset=17)
    model = calibrated(runner, n, network(n), tmp_path, "--activation-scales", "static")
    floats = runner.convert(tmp_path / "model.onnx", tmp_path / "floats.ingot")
    inputs = array_options("--input", n.samples(), tmp_path)
    layers = json.loads(runner.command("compare", model, "--reference", floats, *inputs, "--json"))["layers"]
    assert len(layers) >= 7 and all(0 < layer["relative_error"] < 0.1 for layer in layers), layers
