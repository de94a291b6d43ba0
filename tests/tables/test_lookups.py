"""Lookups in tables that FBGEMM packed, against FBGEMM and against f64."""

import numpy as np
import pytest
import torch

from tests.tables import oracle, peer

PEER_TYPES = [kind for kind in oracle.BITS if kind != "bf16"]


def random_case(seed, types, most_tables, most_batch, widest):
    """Tables, a manifest's keys, and a request. The ranges of FBGEMM's own tests are the limits."""
    random = np.random.default_rng(seed)
    pooling, output = ["sum", "mean", "sum", "none"][seed % 4], ["f32", "f16", "bf16"][seed % 3]
    count, width = int(random.integers(1, most_tables + 1)), int(2 ** random.uniform(1, np.log2(widest)))
    tables = []
    for kind in random.choice(types, count):
        own = width if pooling == "none" else int(random.integers(width // 2, width)) + 1
        unit = 4 if pooling == "none" else max(8 // oracle.BITS[kind], 1)
        rows = int(10 ** random.uniform(2, 4 if width < 128 else 2.5))
        tables.append((str(kind), peer.pack(kind, random.standard_normal((rows, -(-own // unit) * unit), np.float32))))
    features = random.permutation([*range(count), *random.integers(0, count, seed % 3)]).tolist()
    batch = int(random.integers(0, (most_batch // 8 if pooling == "none" else most_batch) + 1))
    request = oracle.random_request(random, [len(tables[table][1]) for table in features], batch, random.integers(33))
    request = {name: array.astype([np.int64, np.int32][seed // 4 % 2]) for name, array in request.items()}
    if seed % 4 == 2:
        request["per_sample_weights"] = random.standard_normal(len(request["indices"]), np.float32)
    keys = {"feature_table_map": features, "pooling": pooling, "output": output, "weighted": seed % 4 == 2}
    return tables, keys, request


def expectation(tables, keys, request):
    """The exact result, and the error allowed."""
    values, magnitudes = zip(*(oracle.decode(*tables[table]) for table in keys["feature_table_map"]), strict=True)
    bags, weights = (request["indices"], request["offsets"], keys["pooling"]), request.get("per_sample_weights")
    exact = oracle.pool(values, *bags, weights)
    total = oracle.pool(magnitudes, *bags, None if weights is None else np.abs(weights))
    return exact, oracle.allowed_error(exact, total, np.diff(request["offsets"]).max(initial=0), keys["output"])


def assert_within(actual, expected, allowed, note):
    assert actual.shape == expected.shape, note
    assert (np.abs(actual - expected) <= allowed).all(), note


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 12)) for seed in range(120)])
def test_the_cpu_agrees_with_fbgemm_and_with_f64(runner, convert_packed, seed):
    tables, keys, request = random_case(seed, PEER_TYPES, 50, 128, 2048)
    ours = runner.run(convert_packed(tables, **keys), request)["embeddings"]
    exact, allowed = expectation(tables, keys, request)
    assert_within(ours, exact, allowed, "f64")
    # On the CPU, FBGEMM miscounts the rows of tables that its map reorders, so it gets a table for each feature.
    module = peer.lookup([tables[table] for table in keys["feature_table_map"]], keys["pooling"], keys["output"])
    theirs = module(*map(torch.from_numpy, request.values())).double().numpy()
    assert_within(ours, theirs, 2 * allowed, "FBGEMM")


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 4)) for seed in range(36)])
def test_every_backend_agrees_with_f64(runner, backends, convert_packed, seed):
    tables, keys, request = random_case(seed, list(oracle.BITS), 12, 16, 300)
    model = convert_packed(tables, **keys)
    assert runner.kernels(model) == ["embedding_bag"]
    for device in backends:
        assert_within(runner.run(model, request, device)["embeddings"], *expectation(tables, keys, request), device)


def test_bf16_has_the_same_bits_on_every_backend(runner, backends, convert):
    """Each column has two terms with an exact sum."""
    largest, tie = np.finfo(np.float32).max, 2.0**-8
    pairs = [(1, tie), (1 + 2 * tie, tie), (-1, -tie), (1, tie + 2.0**-23), (1, tie - 2.0**-23), (2 - 2 * tie, tie)]
    pairs += [(largest, 0), (-largest, 0), (np.inf, 1), (-np.inf, 1), (np.inf, -np.inf), (1, -1)]
    bits = [0x3F80, 0x3F82, 0xBF80, 0x3F81, 0x3F80, 0x4000, 0x7F80, 0xFF80, 0x7F80, 0xFF80, 0x7FC0, 0]
    rows = np.tile(np.array(pairs, np.float32).T, 3).copy()
    model = convert({"t": rows}, [{"tensor": "t", "type": "f32"}], output="bf16", weighted=True)
    weights = np.array([0x3F800000, 0x3F800000, 0x7F800001], np.uint32).view(
        np.float32
    )  # a NaN that could round to infinity
    request = {"indices": np.array([0, 1, 0]), "offsets": np.array([0, 2, 3]), "per_sample_weights": weights}
    for device in backends:
        actual = runner.run(model, request, device)["embeddings"].view(np.uint32) >> 16
        assert actual.tolist() == [bits * 3, [0x7FC0] * 36], device


def test_int8_output_is_fbgemm_s_packing_of_the_sums(runner, backends, convert):
    random = np.random.default_rng(0)
    tables = {name: random.integers(-99, 99, (20, width)).astype(np.float32) for name, width in (("a", 7), ("b", 40))}
    model = convert(tables, [{"tensor": name, "type": "f16"} for name in tables], output="int8")
    request = oracle.random_request(random, [20, 20], 6, 3)
    sums = torch.from_numpy(oracle.pool(list(tables.values()), *request.values(), "sum")).float()
    expected = torch.cat(
        [torch.ops.fbgemm.FloatToFused8BitRowwiseQuantized(part.contiguous()) for part in sums.split([7, 40], 1)], 1
    )
    for device in backends:
        np.testing.assert_array_equal(
            runner.run(model, request, device)["embeddings"], expected.numpy(), device, strict=True
        )


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_remapped_rows_agree_with_fbgemm(runner, backends, convert, pooling):
    random = np.random.default_rng(0)
    rows = peer.pack("int4", random.standard_normal((30, 16)))
    remap = random.permutation([*range(30), *[-1] * 20]).astype(np.int32)
    entry = {"tensor": "t", "type": "int4", "packed": "fbgemm", "remap": "r"}
    model = convert({"t": rows, "r": remap}, [entry], pooling=pooling)
    request = {name: array.astype(np.int32) for name, array in oracle.random_request(random, [50], 9, 6).items()}
    keys = {"feature_table_map": [0], "pooling": pooling, "output": "f32"}
    exact, allowed = expectation([("int4", rows)], keys, request | {"indices": remap[request["indices"]]})
    theirs = peer.lookup([("int4", rows)], pooling, remaps=[remap])(*map(torch.from_numpy, request.values()))
    assert_within(theirs.numpy(), exact, allowed, "FBGEMM")
    for device in backends:
        assert_within(runner.run(model, request, device)["embeddings"], exact, allowed, device)


@pytest.mark.parametrize(("offsets", "shape"), [([0], (0, 6)), ([0, 0, 0], (1, 6))])
def test_a_request_may_be_empty(runner, backends, convert, offsets, shape):
    model = convert({"t": np.ones((2, 3), np.float32)}, [{"tensor": "t", "type": "int8"}], feature_table_map=[0, 0])
    for device in backends:
        actual = runner.run(model, {"indices": np.zeros(0, np.int64), "offsets": np.array(offsets)}, device)
        np.testing.assert_array_equal(actual["embeddings"], np.zeros(shape, np.float32), device, strict=True)
