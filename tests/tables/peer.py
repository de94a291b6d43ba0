"""FBGEMM's packing and its table-batched lookup, on the CPU."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fbgemm_gpu.split_embedding_configs import FP8QuantizationConfig, SparseType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import BoundsCheckMode, EmbeddingLocation, PoolingMode
from fbgemm_gpu.split_table_batched_embeddings_ops_inference import IntNBitTableBatchedEmbeddingBagsCodegen
from fbgemm_gpu.tbe.utils import quantize_embs

from tests.graphs.runner import Array
from tests.tables.oracle import BITS


def sparse_type(kind: str) -> Any:
    return SparseType({"f16": "fp16", "f32": "fp32"}.get(kind, kind))


def pack(kind: str, values: Array) -> Array:
    """Rows of bytes. FBGEMM has no bf16 rows, so those are PyTorch's."""
    floats = torch.from_numpy(np.ascontiguousarray(values, np.float32))
    if kind == "bf16":
        return np.asarray(floats.bfloat16().view(torch.uint8))
    # Its packer takes only some widths. Repeating a column changes no row's range.
    width = floats.shape[1]
    padded = floats[:, torch.arange(width + -width % 16).clamp(max=width - 1)].contiguous()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "To copy construct")
        codes, header = quantize_embs(padded, sparse_type(kind), FP8QuantizationConfig(4, 7))
    codes = codes[:, : width * BITS[kind] // 8].contiguous()
    return np.asarray(codes if header is None else torch.cat([header, codes], 1))


def lookup(
    tables: Sequence[tuple[str, Array]],
    pooling: str = "sum",
    output: str = "f32",
    bounds: str = "FATAL",
    remaps: Sequence[Array] | None = None,
) -> Any:
    """A module that takes indices, offsets and weights. Each table is a type and its packed rows."""
    widths = [(rows.shape[1] - 4 * kind.startswith("int")) * 8 // BITS[kind] for kind, rows in tables]
    module = IntNBitTableBatchedEmbeddingBagsCodegen(
        [
            ("", len(rows), width, sparse_type(kind), EmbeddingLocation.HOST)
            for (kind, rows), width in zip(tables, widths, strict=True)
        ],
        index_remapping=remaps and [torch.from_numpy(remap) for remap in remaps],
        pooling_mode=PoolingMode[pooling.upper()],
        device="cpu",
        bounds_check_mode=BoundsCheckMode[bounds],
        output_dtype=sparse_type(output),
    )
    module.initialize_weights()
    for (target, _), (_, rows) in zip(module.split_embedding_weights(split_scale_shifts=False), tables, strict=True):
        target.copy_(torch.from_numpy(rows))
    return module
