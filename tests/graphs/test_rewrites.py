"""Each rewrite of the converter, on the values for which its short cut would not hold."""

import numpy as np
import pytest

from tests.graphs.net import Net, assert_close, ints

LOWEST = float(np.finfo(np.float32).min)


def test_a_masked_key_may_hold_nan(runner, convert, backends):
    n = Net()
    q, k, v = n.input("q", 1, 4), n.input("k", 3, 4), n.input("v", 3, 4)
    y = n.MatMul(n.Softmax(n.Where(n.input("keep", 3, dtype=bool), n.MatMul(q, n.Transpose(k)), -np.inf)), v)
    inputs = {"q": np.ones((1, 4), np.float32), "k": np.array([[0] * 4, [0] * 4, [np.nan] * 4], np.float32)}
    inputs |= {"v": np.arange(12, dtype=np.float32).reshape(3, 4), "keep": np.array([1, 1, 0], bool)}
    model = convert(n, y)
    assert "attention" in runner.kernels(model)
    for device in backends:
        assert_close(runner.run(model, inputs, device), {y: np.array([[2.0, 3, 4, 5]])}, note=device)


@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -1e4])
@pytest.mark.parametrize("spelling", ["where", "where, then a scale", "where, then a mask", "a mask alone", "twice"])
def test_a_mask_that_replaces_scores_hides_them_and_one_that_is_added_does_not(agrees, backends, fill, spelling):
    n = Net()
    q, k, v = (n.input(name, 4, 2, "s", 8) for name in "qkv")
    hidden, mask = n.input("hidden", 4, 1, "s", "s", dtype=bool), n.input("mask", 4, 1, 1, "s")
    scores = n.MatMul(q, n.Transpose(k, perm=[0, 1, 3, 2]))
    scores = n.Add(scores, mask) if spelling == "a mask alone" else n.Where(hidden, fill, scores)
    if spelling == "where, then a scale":
        scores = n.Mul(scores, 0.25)
    if spelling == "where, then a mask":
        scores = n.Add(scores, mask)
    if spelling == "twice":
        scores = n.Where(n.Less(-1.0, mask), scores, fill)
    inputs = n.samples(s=21)
    inputs["mask"][:] = 0
    inputs["hidden"][..., 18:], inputs["mask"][..., 17] = True, fill
    inputs["k"][0, :, 18], inputs["k"][0, :, 19, 0], inputs["k"][1, :, 20] = np.nan, np.inf, 1e36
    inputs["k"][2, :, 17], inputs["hidden"][3, :, 5] = np.nan, True
    kernels = agrees(n, n.MatMul(n.Softmax(scores), v), inputs, devices=backends)
    assert kernels.count("attention") == 1 and "matmul" not in kernels


@pytest.mark.parametrize("operator, row", [("Mul", [np.inf, 3e38]), ("Div", [0.0, 1e-39]), ("Sub", [1e30, 0.0])])
def test_an_extreme_factor_stays_out_of_the_weights(agrees, operator, row):
    n = Net()
    product = n.MatMul(n.input("x", 1, 2), [[4.0, 4.0], [-2.0, -3.5]])
    y = getattr(n, operator)(n.Add(product, row) if operator == "Sub" else product, row)
    agrees(n, y, {"x": np.array([[0.25, 0.25]], np.float32)}, share=0)


def test_a_quotient_that_is_rounded_or_compared_keeps_its_last_bit(agrees):
    n, divisors = Net(), np.arange(3.0, 131.0)
    x, y = n.input("x", 64, 1), n.input("y", 64, 128)
    share = n.Div(n.MatMul(x, divisors[None] * 3), divisors * 7)
    by_root = n.Div(n.Transpose(y), n.Sqrt(n.input("squares", 128, 1)))
    counts = np.arange(1, 65, dtype=np.float32)[:, None]
    inputs = {"x": counts * 7, "y": counts * divisors.astype("f"), "squares": (divisors[:, None] ** 2).astype("f")}
    agrees(n, [n.Floor(share), n.Cast(by_root, to=7), n.Equal(by_root, 3.0)], inputs, share=0)


def test_adding_zero_clears_the_sign_of_zero(agrees):
    n = Net()
    agrees(n, n.Reciprocal(n.Add(n.input("x", 2), 0.0)), {"x": np.array([-0.0, 0.0], np.float32)})


def test_a_second_reader_sees_the_scores_before_their_mask(agrees):
    n = Net()
    q, k = n.input("q", 5, 4), n.input("k", 5, 4)
    scores = n.MatMul(q, n.Transpose(k))
    weights = n.Softmax(n.Where(np.tri(5, dtype=bool), scores, -np.inf))
    agrees(n, [n.MatMul(weights, k), n.ReduceSum(scores, ints(0))])


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("strides, transposes", [([2, 1], 0), ([1, 2], 1)])
def test_a_pooling_alone_needs_no_transposes_if_its_lines_are_dense(agrees, backends, operator, strides, transposes):
    n = Net()
    y = getattr(n, operator)(n.input("x", "batch", 5, 9, 37), kernel_shape=[3, 4], pads=[1, 2, 0, 1], strides=strides)
    assert agrees(n, y, n.samples(batch=2), devices=backends).index("window") == transposes
