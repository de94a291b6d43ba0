"""Bad indices and offsets, in each mode and on each backend."""

import numpy as np
import pytest
import torch

from tests.graphs.runner import Refused, array_options
from tests.tables import oracle, peer

TABLES = [("f32", peer.pack("f32", 2.0 ** np.arange(rows * 4).reshape(4, rows).T)) for rows in (5, 3)]
INDICES, OFFSETS = [4, 1, 2, 0, 2, 1], [0, 2, 3, 4, 6]
FAULTS = {
    "too large": ([4, 1, 2, 0, 3, 1], OFFSETS, "table 't1': 'indices' has 3 at position 4 .sample 1.*3 rows"),
    "negative": ([4, -2, 2, 0, 2, 1], OFFSETS, "table 't0': 'indices' has -2 at position 1 "),
    "past 32 bits": ([4, 1, 2**32 + 1, 0, 2, 1], OFFSETS, "table 't0': 'indices' has 4294967297 at position 2 "),
    "decreasing": ([2, 1, 2, 0, 2, 1], [0, 2, 1, 4, 6], "table 't0': 'offsets' has 1 at position 2, after 2"),
    "overrun": (INDICES, [0, 2, 3, 99, 6], "table 't1': 'offsets' has 99 at position 3, and there are 6 indices"),
    "short": (INDICES, [0, 2, 3, 4, 5], "table 't1': 'offsets' has 5 at position 4, and there are 6 indices"),
    "below zero": (INDICES, [-3, 2, 3, 4, 6], "table 't0': 'offsets' has -3 at position 0, which is below 0"),
}


def request(indices, offsets):
    return {"indices": np.array(indices), "offsets": np.array(offsets)}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_names_the_table_and_the_position(runner, backends, convert_packed, fault):
    *arrays, message = FAULTS[fault]
    model = convert_packed(TABLES)
    for device in backends:
        with pytest.raises(Refused, match=message):
            runner.run(model, request(*arrays), device)


@pytest.mark.parametrize("fault", FAULTS)
def test_repairs_are_fbgemm_s(runner, backends, convert_packed, fault):
    arrays = FAULTS[fault][:2]
    expected = peer.lookup(TABLES, bounds="IGNORE")(*map(torch.tensor, arrays)).numpy()
    model = convert_packed(TABLES, bounds="ignore")
    for device in backends:
        np.testing.assert_array_equal(runner.run(model, request(*arrays), device)["embeddings"], expected, device)


@pytest.mark.parametrize("bounds", ["warn", "ignore"])
@pytest.mark.parametrize("indices", [INDICES, [9, 1, 2, 0, 7, 1]])
def test_only_warn_tells_of_a_repair(ingot, device, convert_packed, tmp_path, bounds, indices):
    inputs = array_options("--input", request(indices, OFFSETS), tmp_path)
    said = ingot(
        "run", convert_packed(TABLES, bounds=bounds), *inputs, "--output-dir", tmp_path, "--device", device
    ).stderr
    words = ["warning: repaired table 't0': 'indices' has 9 at position 0", "In all, 2 values are bad."]
    assert [part in said for part in words] == [bounds == "warn" and indices != INDICES] * 2


@pytest.mark.parametrize("bounds", ["error", "warn", "ignore"])
def test_minus_one_is_a_pruned_entry(runner, backends, convert_packed, bounds):
    arrays = request([4, -1, -1, 0, -1, 1], OFFSETS)
    expected = oracle.pool([oracle.decode(*table)[0] for table in TABLES], *arrays.values(), "mean")
    model = convert_packed(TABLES, bounds=bounds, pooling="mean")
    for device in backends:
        np.testing.assert_array_equal(runner.run(model, arrays, device)["embeddings"], expected, device)


@pytest.mark.parametrize(
    ("keys", "arrays", "message"),
    [
        ({}, request(INDICES, [0, 2, 3, 6]), "a bag for each of 2 features"),
        ({"max_batch": 1}, request(INDICES, OFFSETS), "'offsets'.*5"),
        ({"max_indices": 5}, request(INDICES, OFFSETS), "'indices'.*6"),
        (
            {"weighted": True},
            request(INDICES, OFFSETS) | {"per_sample_weights": np.ones(5, np.float32)},
            "per_sample_weights",
        ),
    ],
)
def test_wrong_lengths_are_errors_in_any_mode(runner, convert_packed, keys, arrays, message):
    with pytest.raises(Refused, match=message):
        runner.run(convert_packed(TABLES, bounds="ignore", **keys), arrays)
