"""Subgraphs of primitives, with symbolic sizes, that must be one step on every backend."""

import functools
import itertools

import numpy as np
import pytest

from tests.graphs.net import Net, assert_close, ints, oracle

F16, F32 = np.float16, np.float32
SIZES = [{"b": 1, "s": 1, "w": 1}, {"b": 3, "s": 7, "w": 13}, {"b": 2, "s": 5, "w": 67}]


def silu(n, x):
    return n.Mul(x, n.Sigmoid(x))


def score_update(n):
    logits, score = n.input("logits", "b", 32000), n.input("score", "b", 1)
    token, length = n.input("token", "b", 1, dtype=np.int64), n.input("length", 1, dtype=np.int64)
    shifted = n.Sub(logits, n.ReduceMax(logits, ints(-1)))
    log_softmax = n.Sub(shifted, n.Log(n.ReduceSum(n.Exp(shifted), ints(-1))))
    total = n.Add(n.Mul(score, n.CastLike(length, score)), n.GatherElements(log_softmax, token, axis=1))
    return n.Div(total, n.CastLike(n.Add(length, ints(1)), score))


def swiglu(n):
    return n.Mul(silu(n, n.input("x", "b", "s", 11008)), n.input("y", "b", "s", 11008))


def swiglu_of_halves(n):
    x, y = n.Split(n.input("x", "b", "s", 70), axis=-1, num_outputs=2, outputs=2)
    return n.Mul(silu(n, x), y)


def rms_norm(n):
    x = n.input("x", 1, "s", 768)
    mean = n.Div(n.ReduceSum(n.Mul(x, x), ints(-1)), 768.0)
    return n.Mul(n.Mul(x, n.Reciprocal(n.Sqrt(n.Add(mean, 1e-6)))), n.weights(768))


def rope(n):
    positions = n.input("positions", 1, "s", dtype=np.int64)
    cos, sin = (
        n.Unsqueeze(n.Gather(n.Squeeze(n.input(name, 1, "w", 1, 96), ints(0, 2)), positions), ints(2))
        for name in ("cos", "sin")
    )

    def turn(t):
        low, high = n.Slice(t, ints(0), ints(48), ints(-1)), n.Slice(t, ints(48), ints(96), ints(-1))
        return n.Add(n.Mul(t, cos), n.Mul(n.Concat(n.Neg(high), low, axis=-1), sin))

    return [turn(n.input(name, 1, "s", 8, 96)) for name in "qk"]


def repeat_kv(n):
    x = n.input("x", "b", "s", 8, 96)
    tiled = n.Tile(n.Unsqueeze(x, ints(3)), ints(1, 1, 1, 4, 1))
    return n.Reshape(tiled, n.Concat(n.Shape(x, end=2), ints(32, 96), axis=0))


def mlp(n):
    x = n.input("x", 1, "s", 768)
    gate, up = (n.MatMul(x, n.weights(768, 1008, scale=0.03)) for _ in range(2))
    return n.MatMul(n.Mul(silu(n, gate), up), n.weights(1008, 768, scale=0.03))


def transpose_reshape(n):
    return n.Reshape(n.Transpose(n.input("x", "b", 32, "s", "w"), perm=[0, 2, 1, 3]), ints(0, 0, -1))


def exp_sub(n):
    x = n.input("x", "s", 128)
    return n.Sub(n.Exp(x), x)


def softmax(n):
    x = n.input("x", "s", "w")
    e = n.Exp(n.Sub(x, n.ReduceMax(x, ints(-1))))
    return n.Div(e, n.ReduceSum(e, ints(-1)))


def spelled_norm(n, x, scale, shift, axes):
    centred = n.Sub(x, n.ReduceMean(x, axes))
    deviation = n.Sqrt(n.Add(n.ReduceMean(n.Pow(centred, 2.0), axes), 2.0**-10))
    return n.Add(n.Mul(n.Div(centred, deviation), scale), shift)


def activated_norm(axis, spelled, activation, n):
    shape = ["b", "s", 5, 37] if axis >= 2 else ["b", 3, 5, 37] if axis == 1 else ["b", "s", "w"]
    x = n.input("x", *shape)
    scale, shift = (n.weights(*shape[axis:]) if axis else n.input(name, *shape) for name in ("scale", "shift"))
    if spelled:
        return getattr(n, activation)(spelled_norm(n, x, scale, shift, ints(*range(axis, len(shape)))))
    return getattr(n, activation)(n.LayerNormalization(x, scale, shift, axis=axis - len(shape)))


def residual_norm(n):
    total = n.Add(n.input("x", "b", "s", 96), n.input("y", "b", "s", 96))
    return [spelled_norm(n, total, n.weights(96), n.weights(96), ints(-1)), total]


def conv_norm_relu(n, x):
    y = n.Conv(x, n.weights(12, 12, 3, 3, scale=0.1), pads=[1] * 4)
    return n.Relu(n.BatchNormalization(y, n.weights(12), n.weights(12), n.weights(12), n.random.uniform(0.5, 2, 12)))


def conv_block(n):
    """Convolutions have their channels last. So has this graph at its edges, which leaves nothing to transpose."""
    x = n.Transpose(n.input("x", "b", "s", "w", 12), perm=[0, 3, 1, 2])
    return n.Transpose(n.Add(conv_norm_relu(n, x), x), perm=[0, 2, 3, 1])


def conv_blocks_with_channels_first(n):
    x = conv_norm_relu(n, n.input("x", "b", 12, "s", "w"))
    return n.Add(conv_norm_relu(n, x), x)


def matmul_gelu(n):
    y = n.Add(n.MatMul(n.input("x", "b", "s", 40), n.weights(40, 53, scale=0.2)), n.weights(53))
    return n.Mul(n.Mul(y, n.Add(n.Erf(n.Div(y, 2**0.5)), 1.0)), 0.5)


def norm_with_a_second_reader(n):
    normal = n.LayerNormalization(n.input("x", "b", "s", 37), n.weights(37), n.weights(37))
    return [n.Relu(normal), n.Neg(normal), normal]


def norm_whose_statistics_are_used(n):
    y, mean, factor = n.LayerNormalization(n.input("x", "b", "s", 37), n.weights(37), n.weights(37), outputs=3)
    return [n.Relu(y), mean, n.Mul(factor, mean)]


def norm_with_a_computed_scale(n):
    return n.Relu(n.LayerNormalization(n.input("x", "b", "w"), n.Tanh(n.input("scale", "w")), n.input("shift", "w")))


def conv_read_before_its_norm(n):
    y = n.Conv(n.Transpose(n.input("x", "b", "s", "w", 5), perm=[0, 3, 1, 2]), n.weights(7, 5, 1, 1))
    normal = n.BatchNormalization(y, n.input("scale", 7), n.weights(7), n.weights(7), n.random.uniform(0.5, 2, 7))
    return [n.Transpose(each, perm=[0, 2, 3, 1]) for each in (y, n.Relu(normal))]


CASES = [
    pytest.param(build, real, kernels.split(), id=build.__name__)
    for build, real, kernels in [
        (score_update, F16, "fused"),
        (swiglu, F16, "fused"),
        (swiglu_of_halves, F16, "fused"),
        (rms_norm, F32, "fused"),
        (rope, F32, "fused"),
        (repeat_kv, F32, "fused"),
        (mlp, F32, "matmul matmul"),
        (transpose_reshape, F16, "fused"),
        (exp_sub, F32, "fused"),
        (softmax, F32, "fused"),
        (residual_norm, F32, "fused"),
        (conv_block, F32, "conv"),
        (conv_blocks_with_channels_first, F32, "fused conv conv fused"),
        (matmul_gelu, F32, "matmul"),
        (norm_with_a_second_reader, F32, "fused"),
        (norm_whose_statistics_are_used, F32, "fused"),
        (norm_with_a_computed_scale, F32, "fused"),
        (conv_read_before_its_norm, F32, "conv fused"),
    ]
] + [
    pytest.param(
        functools.partial(activated_norm, axis, spelled, activation),
        real,
        ["fused"],
        id=f"{'spelled' if spelled else 'operator'}-{activation}-axis{axis}-{real.__name__}",
        marks=[] if (spelled + (real == F16) * 2 + (activation == "Relu")) % 4 == axis else [pytest.mark.slow],
    )
    for axis, spelled, activation, real in itertools.product(range(4), (False, True), ("Relu", "LeakyRelu"), (F32, F16))
]


@pytest.mark.parametrize("build, real, kernels", CASES)
def test_it_fuses_and_is_right_at_several_shapes(runner, convert, backends, tmp_path, build, real, kernels):
    net, twin = Net(real=real), Net(rounded_to=real)
    model = convert(net, build(net))
    assert runner.kernels(model) == kernels
    expected = oracle(twin.save(tmp_path / "twin.onnx", build(twin)))
    for sizes in SIZES:
        inputs = net.samples(**sizes)
        for name, limit in (("token", 32000), ("length", 9), ("positions", sizes["w"])):
            if name in inputs:
                inputs[name] = net.random.integers(0, limit, inputs[name].shape)
        want = expected({name: array.astype(F32) if array.dtype == F16 else array for name, array in inputs.items()})
        for device in backends:
            got = runner.run(model, inputs, device)
            assert all(array.dtype == real for array in got.values())
            assert_close(got, want, note=f"{device} {sizes}")
