"""Operators, in the forms that exporters write and that converters have got wrong."""

import itertools

import numpy as np
import onnx.reference
import pytest
from onnx import helper

from tests.graphs.net import Net, assert_close, ints

INT64 = np.iinfo(np.int64)


@pytest.mark.parametrize("opset", [7, 11, 13])
@pytest.mark.parametrize("axis", [{}, {"axis": -2}])
def test_softmax_means_what_its_opset_says(agrees, opset, axis):
    n = Net(opset)
    x = n.input("x", 2, 3, 4, 5)
    agrees(n, [n.Softmax(x, **axis), n.LogSoftmax(x, **axis)])


@pytest.mark.parametrize("opset", [7, 9])
def test_old_attributes(agrees, opset):
    n = Net(opset)
    x = n.input("x", 2, 3, 4, 5)
    outputs = [n.Clip(x, min=-0.5), n.ReduceSum(x, axes=[1]), n.Slice(x, starts=[1], ends=[-1], axes=[3])]
    outputs += [n.Pad(x, pads=[0, 0, 1, 2, 0, 0, 2, 1], value=3.0), n.Unsqueeze(x, axes=[0, 2])]
    outputs += [n.Upsample(x, scales=[1.0, 1.0, 2.0, 3.0]) if opset == 7 else n.Upsample(x, [1.0, 1.0, 2.0, 3.0])]
    agrees(n, outputs + n.Split(x, axis=3, split=[2, 3], outputs=2) + n.TopK(x, k=2, outputs=2))


def test_attributes_that_became_inputs(agrees):
    n = Net(18)
    x = n.input("x", 2, 3, 7)
    outputs = [n.Clip(x, "", 0.5), n.ReduceMax(x, ints(1)), n.ReduceSum(x), n.ReduceSum(x, noop_with_empty_axes=1)]
    agrees(n, outputs + n.Split(x, axis=2, num_outputs=3, outputs=3))


def test_resize_takes_empty_placeholders(agrees):
    n = Net(11)
    agrees(n, n.Resize(n.input("x", 1, 2, 3, 5), np.zeros(0), np.zeros(0), ints(1, 2, 7, 4)))


@pytest.mark.parametrize("step", [1, 3, -1, -2])
def test_slices_clamp_at_every_size(agrees, step):
    n = Net()
    x = n.input("x", "n")
    ends = [-(2**40), -4, -1, 0, 2, 5, 2**40]
    limits = [*itertools.product(ends, ends), (0, INT64.max) if step > 0 else (-1, INT64.min)]
    outputs = [n.Slice(x, ints(start), ints(end), ints(0), ints(step)) for start, end in limits]
    agrees(n, outputs, *[n.samples(n=size) for size in (1, 3, 7)])


def test_negative_indices_count_from_the_end(agrees, backends):
    n = Net()
    x, i = n.input("x", "n", 3), n.input("i", 2, 3, dtype=np.int64)
    outputs = [n.Gather(x, i), n.GatherElements(x, i), n.ScatterElements(x, i, n.weights(2, 3))]
    agrees(n, outputs, n.samples(n=5) | {"i": np.array([[-1, 0, -5], [3, -2, 4]])}, devices=backends)


@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "asymmetric", "half_pixel_symmetric"])
def test_resize_follows_the_specification_at_odd_sizes(runner, convert, coordinates):
    n = Net()
    x = n.input("x", 1, 2, "h", "w")
    # In the symmetric mode ONNX's evaluator misses whole coordinates by a rounding, and is then a pixel off.
    scales = [1.375, 0.6875] if coordinates == "half_pixel_symmetric" else [1.5, 0.75]
    kinds = [{"mode": "linear"}, {"mode": "cubic"}]
    kinds += [{"nearest_mode": ties} for ties in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")]
    outputs = [
        n.Resize(x, "", *target, coordinate_transformation_mode=coordinates, **kind)
        for kind in kinds
        for target in ([[1.0, 1.0, *scales]], ["", ints(1, 2, 10, 4)])
    ]
    inputs = n.samples(h=5, w=7)
    model = convert(n, outputs)
    expected = dict(zip(outputs, onnx.reference.ReferenceEvaluator(n.model(outputs)).run(None, inputs), strict=True))
    assert_close(runner.run(model, inputs), expected)


def test_ceil_mode_drops_a_window_in_the_padding_and_leaves_the_overhang_uncounted(runner, convert):
    import torch

    n = Net(22)
    x = n.input("x", 1, 2, "w")
    cases = list(itertools.product([(2, 2), (3, 2), (3, 3)], [None, False, True]))
    outputs = []
    for (taps, stride), padding in cases:
        window = {"kernel_shape": [taps], "strides": [stride], "pads": [1, 1], "ceil_mode": 1}
        outputs.append(
            n.MaxPool(x, **window) if padding is None else n.AveragePool(x, count_include_pad=int(padding), **window)
        )
    model = convert(n, outputs)
    for width in (3, 4, 5, 6):
        inputs = n.samples(w=width)
        tensor = torch.from_numpy(inputs["x"])
        expected = [
            torch.max_pool1d(tensor, taps, stride, 1, ceil_mode=True)
            if padding is None
            else torch.avg_pool1d(tensor, taps, stride, 1, True, padding)
            for (taps, stride), padding in cases
        ]
        assert_close(runner.run(model, inputs), {name: y.numpy() for name, y in zip(outputs, expected, strict=True)})


@pytest.mark.parametrize("side", ["SAME_UPPER", "SAME_LOWER"])
def test_auto_pad_puts_the_spare_cell_on_its_side(agrees, side):
    n = Net()
    x, options = n.input("x", 1, 2, "h", "w"), {"auto_pad": side, "strides": [2, 2]}
    outputs = [n.Conv(x, n.weights(3, 2, 3, 4), **options), n.ConvTranspose(x, n.weights(2, 3, 3, 4), **options)]
    outputs.append(n.AveragePool(x, kernel_shape=[3, 4], **options))
    agrees(n, outputs, n.samples(h=6, w=7), n.samples(h=5, w=4))


@pytest.mark.parametrize("shape, options", [((), {}), ((6,), {"axis": 1}), ((4, 2), {"axis": 1, "block_size": 4})])
def test_quantizing_uses_every_scale_and_rounds_ties_to_even(agrees, backends, shape, options):
    n = Net()
    scales, zeros = 2.0 ** n.random.integers(-2, 2, shape), n.random.integers(-9, 9, shape).astype(np.int8)
    codes = n.QuantizeLinear(n.input("x", 4, 6), scales, zeros, **options)
    ties = {"x": (np.arange(24, dtype=np.float32).reshape(4, 6) - 12) ** 3 / 8}
    agrees(n, [codes, n.DequantizeLinear(codes, scales, zeros, **options)], ties, devices=backends, share=0)


def test_an_empty_scene_gives_empty_outputs(runner, convert, backends):
    n = Net()
    boxes, scores = n.input("boxes", 1, "n", 4), n.input("scores", 1, 1, "n")
    kept = n.Gather(n.NonMaxSuppression(boxes, scores, ints(9), [0.5], [0.25]), np.int64(2), axis=1)
    found = n.Mul(n.Gather(boxes, kept, axis=1), 2.0)
    count = n.Shape(kept)
    model = convert(n, [found, count])
    corners = np.array([[[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]], np.float32)
    for device, (given, taken) in itertools.product(backends, [([0.5, 0.9, 0.3], [1, 2]), ([0.1, 0.2, 0], [])]):
        actual = runner.run(model, {"boxes": corners, "scores": np.array([[given]], np.float32)}, device)
        assert_close(actual, {found: 2 * corners[:, taken], count: ints(len(taken))}, 0)


def test_a_shared_weight_survives_the_folding_of_a_batch_norm(agrees):
    n = Net()
    x, weights = n.input("x", 1, 4, 5, 5), n.weights(4, 4, 3, 3)
    normal = n.BatchNormalization(n.Conv(x, weights), *[n.weights(4) for _ in range(3)], n.random.uniform(1, 2, 4))
    agrees(n, [n.Conv(normal, weights), n.Identity(weights)])


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_padding_from_the_image_itself_agrees_at_fixed_and_free_sizes(agrees, mode):
    n = Net()
    fixed, free = n.input("fixed", 1, 3, 4, 37), n.input("free", 1, 3, "h", 37)
    outputs = [n.Pad(x, ints(0, 0, 3, 2, 0, 0, 0, 19), mode=mode) for x in (fixed, free)]
    agrees(n, [*outputs, n.Conv(outputs[0], n.weights(2, 3, 3, 3))], n.samples(h=5))


def test_a_pad_is_not_the_padding_of_a_pool(agrees):
    n = Net()
    x = n.Neg(n.Abs(n.input("x", 1, 2, 6, 6)))
    padded = [n.Pad(x, ints(0, 0, 1, before, 0, 0, 2, 1), value) for before in (1, -2) for value in (0.0, 1.5)]
    outputs = [n.MaxPool(each, kernel_shape=[2, 2]) for each in padded]
    agrees(n, outputs + [n.Conv(each, n.weights(3, 2, 3, 3), pads=[1, 0, 0, 1]) for each in padded])


def test_shape_arithmetic_leaves_no_step(agrees):
    n = Net()
    x = n.input("x", "b", "s", 12)
    size = [n.Unsqueeze(n.Gather(n.Shape(x), np.int64(axis)), ints(0)) for axis in range(3)]
    third = n.Cast(n.Div(n.Cast(size[2], to=1), 3.0), to=7)
    y = n.Reshape(n.Relu(x), n.Concat(n.Mul(size[0], size[1]), ints(3), third, axis=0))
    assert agrees(n, y, n.samples(b=1, s=1), n.samples(b=3, s=7)) == ["fused"]


def squeezed_if_one(n, x):
    def branch(*node):
        return helper.make_graph(
            [helper.make_node(*node, ["inner"])], "branch", [], [onnx.ValueInfoProto(name="inner")]
        )

    is_one = n.Equal(n.Shape(x, start=1, end=2), ints(1))
    return n.If(is_one, then_branch=branch("Squeeze", [x, n.constant(ints(1))]), else_branch=branch("Identity", [x]))


@pytest.mark.parametrize("size, shape", [(1, (3, 4)), (2, (3, 2, 4))])
def test_an_if_on_a_size_folds_once_it_is_pinned(runner, convert, refusal, size, shape):
    n = Net()
    y = n.Neg(squeezed_if_one(n, n.input("x", "b", "channels", 4)))
    assert "--dim" in refusal(n, y)
    inputs = n.samples(b=3, channels=size)
    assert_close(runner.run(convert(n, y, "--dim", f"channels={size}"), inputs), {y: -inputs["x"].reshape(shape)}, 0)


def heads(n, x, order):
    return n.Transpose(n.Reshape(x, ints(0, 0, 3, 8)), perm=order)


@pytest.mark.parametrize("spelling", ["scaled scores", "scaled operands", "where", "einsum", "operator"])
def test_attention_is_recognized_however_it_is_spelled(agrees, backends, spelling):
    n = Net(23)
    inputs = [n.input(name, "b", "s", 24) for name in "qkv"]
    mask = n.input("mask", "b", 1, 1, "s")
    q, k, v = (heads(n, x, [0, 2, 1, 3]) for x in inputs)
    turned = heads(n, inputs[1], [0, 2, 3, 1])
    scores = {
        "scaled operands": lambda: n.Add(mask, n.MatMul(n.Mul(q, 0.6), n.Mul(turned, 0.6))),
        "where": lambda: n.Where(n.Less(mask, -9.0), -np.inf, n.Mul(n.MatMul(q, turned), 0.3)),
        "einsum": lambda: n.Mul(n.Einsum(q, k, equation="bhtd,bhsd->bhts"), 0.3),
    }.get(spelling, lambda: n.Add(n.Div(n.MatMul(q, turned), 3.0), mask))()
    y = n.Attention(q, k, v, is_causal=1) if spelling == "operator" else n.MatMul(n.Softmax(scores), v)
    arrays = n.samples(b=2, s=7)
    arrays["mask"][1, ..., 4:] = -1e4
    kernels = agrees(n, n.Reshape(n.Transpose(y, perm=[0, 2, 1, 3]), ints(0, 0, 24)), arrays, devices=backends)
    assert kernels.count("attention") == 1 and "matmul" not in kernels


def test_contrib_norms_and_activations(agrees):
    n, contrib = Net(), {"domain": "com.microsoft"}
    x, y = n.input("x", "b", "s", 24), n.input("y", "b", "s", 24)
    scale, shift, bias = (n.weights(24) for _ in range(3))
    outputs = [n.BiasGelu(x, bias, **contrib), n.FastGelu(x, bias, **contrib), n.Gelu(x, **contrib)]
    outputs += [n.QuickGelu(x, **contrib), n.FusedMatMul(x, y, transB=1, alpha=0.5, **contrib)]
    outputs += n.SkipLayerNormalization(x, y, scale, shift, bias, outputs=4, **contrib)[::3]
    outputs += [n.SkipSimplifiedLayerNormalization(x, y, scale, bias, **contrib)]
    agrees(n, [*outputs, n.SimplifiedLayerNormalization(x, scale)], n.samples(b=2, s=5))


@pytest.mark.parametrize("causal", [0, 1])
def test_contrib_embedding_and_attention(agrees, causal):
    n, contrib = Net(), {"domain": "com.microsoft"}
    ids, kinds, mask = (n.input(name, "b", "s", dtype=np.int32) for name in ("ids", "kinds", "mask"))
    tables = [n.weights(rows, 24) for rows in (50, 16, 2)]
    x, lengths = n.EmbedLayerNormalization(
        ids, kinds, *tables, n.weights(24), n.weights(24), mask, outputs=2, **contrib
    )
    options = {"num_heads": 3, "unidirectional": causal, **contrib}
    outputs = [n.Attention(x, n.weights(24, 72, scale=0.2), n.weights(72), kept, **options) for kept in (lengths, mask)]
    outputs.append(n.MultiHeadAttention(x, n.Tanh(x), n.Neg(x), n.weights(72), mask, **options))
    arrays = {name: n.random.integers(0, limit, (2, 5), np.int32) for name, limit in (("ids", 50), ("kinds", 2))}
    arrays["mask"] = np.array([[1] * 5, [1, 1, 1, 0, 0]], np.int32)
    assert agrees(n, [lengths, *outputs], arrays).count("attention") == 3
