"""Embedding tables in f64, from FBGEMM's row layouts and its rules for bags."""

from collections.abc import Sequence

import numpy as np

from tests.graphs.runner import Array

BITS = {"int2": 2, "int4": 4, "int8": 8, "fp8": 8, "f16": 16, "bf16": 16, "f32": 32}


def decode(kind: str, rows: Array) -> tuple[Array, Array]:
    """The values of packed rows, and for each the magnitudes of the terms that make it up."""
    if kind.startswith("int"):
        scale, bias = rows[:, :4].copy().view(np.float16).astype(float).T[:, :, None]
        codes = rows[:, 4:, None] >> np.arange(0, 8, BITS[kind]) & (1 << BITS[kind]) - 1
        scaled = codes.reshape(len(rows), -1) * scale
        return scaled + bias, np.abs(scaled) + np.abs(bias)
    if kind == "fp8":
        exponent, fraction = (rows >> 3 & 15).astype(int), (rows & 7) / 8
        values = np.where(rows > 127, -1, 1) * (fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - 7)
    elif kind == "bf16":
        values = (rows.view(np.uint16).astype(np.uint32) << 16).view(np.float32).astype(float)
    else:
        values = rows.view(np.float16 if kind == "f16" else np.float32).astype(float)
    return values, np.abs(values)


def pool(
    features: Sequence[Array], indices: Array, offsets: Array, pooling: str, weights: Array | None = None
) -> Array:
    """`features` has the values of each feature's table. An index of -1 adds nothing, and counts in a mean."""
    batch, slices = (len(offsets) - 1) // len(features), []
    for feature, table in enumerate(features):
        edges = offsets[feature * batch : (feature + 1) * batch + 1]
        chosen = indices[edges[0] : edges[-1]]
        rows = np.where(chosen[:, None] < 0, 0, table[chosen])
        if weights is not None:
            rows = rows * weights[edges[0] : edges[-1], None]
        if pooling != "none":
            bags = np.split(rows, edges[1:] - edges[0])[:-1]
            sums = [bag.sum(0) / (max(len(bag), 1) if pooling == "mean" else 1) for bag in bags]
            rows = np.reshape(sums, (batch, table.shape[1]))
        slices.append(rows)
    return np.concatenate(slices, 0 if pooling == "none" else 1)


def allowed_error(expected: Array, magnitudes: Array, longest_bag: int, output: str) -> Array:
    """A term is rounded at most once for each that follows it, and 4 times more: scale, weight, bias and mean."""
    summing = (longest_bag + 4) * 2.0**-24 * magnitudes
    relative, least = {"f32": (0, 0), "f16": (2.0**-11, 2.0**-25), "bf16": (2.0**-8, 0)}[output]
    return np.asarray(summing + relative * (np.abs(expected) + summing) + least)


def random_request(random: np.random.Generator, rows: Sequence[int], batch: int, longest: int) -> dict[str, Array]:
    """Ragged bags, some of them empty, for features with so many rows."""
    lengths = random.integers(0, longest + 1, (len(rows), batch))
    indices = np.concatenate(
        [random.integers(0, count, total) for count, total in zip(rows, lengths.sum(1), strict=True)]
    )
    return {"indices": indices, "offsets": np.concatenate([[0], lengths.cumsum()])}
