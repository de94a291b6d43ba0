"""One small graph for each ONNX operator that does work at run time, and for the shapes that have been slow.

Operators that only rename their input, such as Reshape, or that the converter folds, such as Shape and If, have none.
Nor have Swish, Scatter, Upsample and SimplifiedLayerNormalization, which share their code with a case here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import TensorProto

from tests.graphs.net import Net, ints
from tests.graphs.runner import Array

ROWS, WIDTH = 128, 768
MICROSOFT = {"domain": "com.microsoft"}


class Sized(Net):
    """A graph with values for its inputs. Their sizes are `scale` times the usual ones."""

    def __init__(self, scale: int) -> None:
        super().__init__(opset=23)
        self.scale, self.rows = scale, ROWS * scale
        self.values: dict[str, Array] = {}

    def given(self, array: Array) -> str:
        name = f"x{len(self.values)}"
        self.values[name] = np.ascontiguousarray(array)
        return self.input(name, *array.shape, dtype=array.dtype)

    def x(self, *shape: int) -> str:
        """Normal values, by default a transformer's activations."""
        return self.given(self.random.standard_normal(shape or (self.rows, WIDTH), np.float32))

    def between(self, low: float, high: float, *shape: int, dtype: npt.DTypeLike = np.float32) -> str:
        return self.given(self.random.uniform(low, high, shape or (self.rows, WIDTH)).astype(dtype))

    def whole(self, end: int, *shape: int, dtype: npt.DTypeLike = np.int64) -> str:
        return self.between(0, end, *shape, dtype=dtype)

    def flags(self, *shape: int) -> str:
        return self.given(self.random.random(shape or (self.rows, WIDTH)) < 0.5)

    def image(self, channels: int = 64, side: int = 56) -> str:
        return self.x(1, channels, side * self.scale, side)

    def tokens(self, width: int = WIDTH) -> str:
        return self.x(self.scale, ROWS, width)

    def codes(self, *shape: int) -> tuple[str, float, Any]:
        """Unsigned codes, with their scale and their zero point."""
        return self.whole(256, *shape, dtype=np.uint8), 0.02, np.uint8(128)

    def weight_codes(self, *shape: int) -> tuple[Array, float, Any]:
        """They take 7 bits, because without VNNI ONNX Runtime's products of larger ones saturate."""
        return self.random.integers(-63, 64, shape, np.int8), 0.002, np.int8(0)

    def norm_weights(self, count: int = WIDTH) -> tuple[str, str]:
        return self.weights(count), self.weights(count)

    def recurrent(self, gates: int) -> tuple[str, ...]:
        return self.x(32 * self.scale, 1, 256), *(self.weights(1, gates * 256, 256, scale=0.05) for _ in "WR")


Case = Callable[[Sized], Any]
RESULT = 0.1, np.uint8(128)  # These are the scale and the zero point of a quantized operator's output.


def each(operators: str, arguments: Callable[[Sized], tuple[Any, ...]], **attributes: Any) -> dict[str, Case]:
    def case(operator: str) -> Case:
        return lambda n: getattr(n, operator)(*arguments(n), **attributes)

    return {operator: case(operator) for operator in operators.split()}


def conv(inputs: int, outputs: int, side: int, group: int = 1) -> Case:
    shape = outputs, inputs // group, side, side
    return lambda n: n.Conv(n.image(inputs), n.weights(*shape), group=group, pads=[side // 2] * 4)


def resize(mode: str, factor: float) -> Case:
    return lambda n: n.Resize(n.image(64, 40), "", np.array([1.0, 1, factor, factor]), mode=mode)


def suppression(n: Sized) -> Any:
    count = 1000 * n.scale
    corners = n.random.uniform(0, 600, (1, count, 2))
    boxes = np.concatenate([corners, corners + n.random.uniform(10, 100, corners.shape)], 2).astype(np.float32)
    return n.NonMaxSuppression(
        n.given(boxes), n.between(0, 1, 1, 4, count), ints(100), np.array([0.5]), np.array([0.5])
    )


def scatter_elements(n: Sized) -> Any:
    places = n.random.permuted(np.tile(np.arange(WIDTH), (n.rows, 1)), axis=1)[:, :64]
    return n.ScatterElements(n.x(), n.given(places), n.x(n.rows, 64), axis=1)


def scatter_rows(n: Sized) -> Any:
    return n.ScatterND(n.x(), n.given(n.random.permutation(n.rows)[::2, None]), n.x(n.rows // 2, WIDTH))


def four_bit_product(n: Sized) -> Any:
    codes = n.random.integers(0, 256, (WIDTH, WIDTH // 32, 16), np.uint8)
    scales = np.full(WIDTH * WIDTH // 32, 2.0**-6)
    return n.MatMulNBits(n.x(), codes, scales, K=WIDTH, N=WIDTH, bits=4, block_size=32, **MICROSOFT)


def embedding_norm(n: Sized) -> Any:
    ids, tables = n.whole(3000, n.scale, ROWS, dtype=np.int32), (n.weights(3000, WIDTH), n.weights(ROWS, WIDTH))
    return n.EmbedLayerNormalization(ids, "", *tables, "", *n.norm_weights(), outputs=2, **MICROSOFT)[0]


def loop(n: Sized) -> Any:
    body = Net()
    body.input("step", dtype=np.int64)
    going, state = body.input("going", dtype=np.bool_), body.input("state", ROWS, WIDTH)
    graph = body.model([body.Identity(going), body.Tanh(state)]).graph
    return n.Loop(np.int64(8 * n.scale), np.bool_(True), n.x(ROWS, WIDTH), body=graph)


def quantized_product(n: Sized) -> tuple[Any, ...]:
    return *n.codes(), *n.weight_codes(WIDTH, WIDTH)


def quantized_image(n: Sized) -> tuple[Any, ...]:
    return n.codes(1, 64, 56 * n.scale, 56)


REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare"
POOL: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1] * 4}

CASES: dict[str, Case] = {
    # Arithmetic and logic.
    **each("Abs Asinh Atan Ceil Cos Cosh Erf Exp Floor Neg Round Sign Sin Sinh Tanh IsInf IsNaN", lambda n: (n.x(),)),
    **each("Acos Asin Atanh Tan", lambda n: (n.between(-0.9, 0.9),)),
    **each("Acosh Log Reciprocal Sqrt", lambda n: (n.between(1, 9),)),
    **each("Add Sub Mul Max Min Mean Sum Greater GreaterOrEqual Less LessOrEqual Equal", lambda n: (n.x(), n.x())),
    **each("Div Pow", lambda n: (n.between(1, 2), n.between(1, 2))),
    **each("And Or Xor", lambda n: (n.flags(), n.flags())),
    **each("BitwiseAnd BitwiseOr BitwiseXor", lambda n: (n.whole(999, dtype=np.int32), n.whole(999, dtype=np.int32))),
    "BitwiseNot": lambda n: n.BitwiseNot(n.whole(999, dtype=np.int32)),
    "Not": lambda n: n.Not(n.flags()),
    "Add of int64": lambda n: n.Add(n.whole(2**40), n.whole(2**40)),
    "Add of a bias": lambda n: n.Add(n.x(), n.weights(WIDTH)),
    "Mod": lambda n: n.Mod(n.whole(99999, dtype=np.int32), n.between(1, 99, dtype=np.int32)),
    "Cast to f16": lambda n: n.Cast(n.x(), to=TensorProto.FLOAT16),
    "Cast to int32": lambda n: n.Cast(n.between(-999, 999), to=TensorProto.INT32),
    "Cast from int64": lambda n: n.Cast(n.whole(99999), to=TensorProto.FLOAT),
    "CastLike": lambda n: n.CastLike(n.whole(256, dtype=np.uint8), 0.0),
    "Clip": lambda n: n.Clip(n.x(), 0.0, 6.0),
    "Where": lambda n: n.Where(n.flags(), n.x(), n.x()),
    # Activations and norms.
    **each("Celu Elu Gelu HardSigmoid HardSwish LeakyRelu LogSoftmax Mish Relu Selu", lambda n: (n.x(),)),
    **each("Sigmoid Softmax Softplus Softsign ThresholdedRelu LpNormalization", lambda n: (n.x(),)),
    "PRelu": lambda n: n.PRelu(n.image(), n.weights(64, 1, 1)),
    "Softmax over channels": lambda n: n.Softmax(n.image(21), axis=1),
    "BatchNormalization": lambda n: n.BatchNormalization(n.image(), *n.norm_weights(64), n.weights(64), np.ones(64)),
    "GroupNormalization": lambda n: n.GroupNormalization(n.image(), *n.norm_weights(64), num_groups=8),
    "InstanceNormalization": lambda n: n.InstanceNormalization(n.image(), *n.norm_weights(64)),
    "LayerNormalization": lambda n: n.LayerNormalization(n.x(), *n.norm_weights()),
    **each("RMSNormalization", lambda n: (n.x(), n.weights(WIDTH))),
    "LRN": lambda n: n.LRN(n.image(), size=5),
    # Products.
    "Attention": lambda n: n.Attention(*(n.x(n.scale, 12, ROWS, 64) for _ in "QKV")),
    "Conv": conv(64, 64, 3),
    "Conv, pointwise": conv(64, 128, 1),
    "Conv, depthwise": conv(64, 64, 3, 64),
    "Conv, depthwise with a multiplier of 2": conv(64, 128, 3, 64),
    "Conv, 32 groups": conv(128, 128, 3, 32),
    "Conv, a 5 x 5 blur of 3 channels": lambda n: n.Conv(n.image(3, 224), n.weights(3, 1, 5, 5), group=3, pads=[2] * 4),
    "Conv, 1-D from one channel to 512": lambda n: n.Conv(
        n.x(1, 1, 16000 * n.scale), n.weights(512, 1, 10), strides=[5]
    ),
    "ConvTranspose": lambda n: n.ConvTranspose(n.image(64, 28), n.weights(64, 32, 2, 2), strides=[2, 2]),
    "ConvTranspose, depthwise": lambda n: n.ConvTranspose(
        n.image(64, 28), n.weights(64, 1, 4, 4), strides=[2, 2], pads=[1] * 4, group=64
    ),
    "Einsum": lambda n: n.Einsum(*(n.x(12 * n.scale, ROWS, 64) for _ in "QK"), equation="bik,bjk->bij"),
    "Gemm": lambda n: n.Gemm(n.x(), n.weights(WIDTH, WIDTH), n.weights(WIDTH), transB=1),
    "MatMul": lambda n: n.MatMul(n.x(), n.weights(WIDTH, WIDTH)),
    "RotaryEmbedding": lambda n: n.RotaryEmbedding(
        n.x(n.scale, 12, ROWS, 64), n.weights(512, 32), n.weights(512, 32), n.whole(512, n.scale, ROWS)
    ),
    # Windows.
    **each("AveragePool MaxPool", lambda n: (n.image(),), **POOL),
    **each("GlobalAveragePool GlobalMaxPool", lambda n: (n.x(n.scale, 512, 14, 14),)),
    "MaxPool, 9 x 9 of one channel": lambda n: n.MaxPool(n.x(n.scale, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4),
    "GridSample": lambda n: n.GridSample(n.x(n.scale, 32, 64, 64), n.between(-1, 1, n.scale, 64, 64, 2)),
    "GridSample of 3 channels": lambda n: n.GridSample(
        n.x(n.scale, 3, 224, 224), n.between(-1, 1, n.scale, 224, 224, 2)
    ),
    "Resize, nearest": resize("nearest", 2),
    "Resize, nearest by 1.5": resize("nearest", 1.5),
    "Resize, linear": resize("linear", 2),
    "Resize, cubic": resize("cubic", 2),
    # Reductions.
    **each(REDUCTIONS, lambda n: (n.between(0, 1), ints(1))),
    **each("ArgMax ArgMin", lambda n: (n.x(),), axis=1),
    "ReduceProd": lambda n: n.ReduceProd(n.between(0.99, 1.01), ints(1)),
    "ReduceSum on the first axis": lambda n: n.ReduceSum(n.x(), ints(0)),
    "CumSum": lambda n: n.CumSum(n.x(), np.int64(1)),
    "CumSum on the first axis": lambda n: n.CumSum(n.x(), np.int64(0)),
    # Shapes.
    "Concat": lambda n: n.Concat(n.x(), n.x(), axis=1),
    **each("DepthToSpace SpaceToDepth", lambda n: (n.image(),), blocksize=2),
    "Expand": lambda n: n.Expand(n.x(n.rows, 1), ints(n.rows, WIDTH)),
    "Pad": lambda n: n.Pad(n.image(), ints(0, 0, 1, 1, 0, 0, 1, 1)),
    "Pad, reflecting": lambda n: n.Pad(n.image(), ints(0, 0, 3, 3, 0, 0, 3, 3), mode="reflect"),
    "Pad, edge": lambda n: n.Pad(n.image(), ints(0, 0, 1, 1, 0, 0, 1, 1), mode="edge"),
    "Slice": lambda n: n.Slice(n.x(), ints(100), ints(700), ints(1)),
    "Slice with a step": lambda n: n.Slice(n.x(), ints(0), ints(WIDTH), ints(1), ints(2)),
    "Split": lambda n: n.Split(n.x(), axis=1, num_outputs=3, outputs=3),
    "Tile": lambda n: n.Tile(n.x(), ints(2, 2)),
    "Transpose": lambda n: n.Transpose(n.x()),
    "Transpose of heads": lambda n: n.Transpose(n.x(n.scale, ROWS, 12, 64), perm=[0, 2, 1, 3]),
    "Trilu": lambda n: n.Trilu(n.x(n.scale, 384, 384)),
    # Indices.
    "Compress": lambda n: n.Compress(n.x(), n.flags(n.rows), axis=0),
    "Gather of rows": lambda n: n.Gather(n.x(3000, WIDTH), n.whole(3000, n.rows)),
    "Gather of short rows": lambda n: n.Gather(n.x(30000, 32), n.whole(30000, 32 * n.rows)),
    "Gather of columns": lambda n: n.Gather(n.x(), n.whole(WIDTH, 256), axis=1),
    "GatherElements": lambda n: n.GatherElements(n.x(), n.whole(WIDTH), axis=1),
    "GatherND": lambda n: n.GatherND(n.x(100, 100, 64), n.whole(100, 8 * n.rows, 2)),
    "NonMaxSuppression": suppression,
    "NonZero": lambda n: n.NonZero(n.flags()),
    "OneHot": lambda n: n.OneHot(n.whole(WIDTH, n.rows), np.int64(WIDTH), np.array([0.0, 1.0])),
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_rows,
    "TopK": lambda n: n.TopK(n.x(), ints(10), outputs=2),
    # Loops.
    "GRU": lambda n: n.GRU(*n.recurrent(3), hidden_size=256),
    "LSTM": lambda n: n.LSTM(*n.recurrent(4), hidden_size=256),
    "Loop": loop,
    # Quantized operators.
    "QuantizeLinear": lambda n: n.QuantizeLinear(n.x(), *RESULT),
    "DequantizeLinear": lambda n: n.DequantizeLinear(*n.codes()),
    "DynamicQuantizeLinear": lambda n: n.DynamicQuantizeLinear(n.x(), outputs=3),
    "MatMulInteger": lambda n: n.MatMulInteger(n.codes()[0], n.weight_codes(WIDTH, WIDTH)[0]),
    "ConvInteger": lambda n: n.ConvInteger(quantized_image(n)[0], n.weight_codes(64, 64, 3, 3)[0]),
    "QLinearMatMul": lambda n: n.QLinearMatMul(*quantized_product(n), *RESULT),
    "QLinearConv": lambda n: n.QLinearConv(*quantized_image(n), *n.weight_codes(64, 64, 3, 3), *RESULT),
    # The domain com.microsoft.
    **each("FastGelu QuickGelu", lambda n: (n.x(),), **MICROSOFT),
    **each("BiasGelu", lambda n: (n.x(), n.weights(WIDTH)), **MICROSOFT),
    **each("QLinearAdd QLinearMul", lambda n: (*n.codes(), *n.codes(), *RESULT), **MICROSOFT),
    **each("QLinearConcat", lambda n: (*RESULT, *n.codes(), *n.codes()), axis=1, **MICROSOFT),
    **each("QLinearSigmoid", lambda n: (*n.codes(), 1 / 256, np.uint8(0)), **MICROSOFT),
    **each("QLinearGlobalAveragePool", lambda n: (*quantized_image(n), *RESULT), channels_last=0, **MICROSOFT),
    **each("QGemm", lambda n: (*quantized_product(n), "", *RESULT), **MICROSOFT),
    **each("FusedMatMul", lambda n: (n.x(), n.weights(WIDTH, WIDTH)), alpha=0.5, **MICROSOFT),
    **each("MultiHeadAttention", lambda n: (n.tokens(), n.tokens(), n.tokens()), num_heads=12, **MICROSOFT),
    **each("SkipLayerNormalization", lambda n: (n.tokens(), n.tokens(), *n.norm_weights()), **MICROSOFT),
    **each("SkipSimplifiedLayerNormalization", lambda n: (n.tokens(), n.tokens(), n.weights(WIDTH)), **MICROSOFT),
    "Attention with projections": lambda n: n.Attention(
        n.tokens(), n.weights(WIDTH, 3 * WIDTH, scale=0.03), n.weights(3 * WIDTH), num_heads=12, **MICROSOFT
    ),
    "EmbedLayerNormalization": embedding_norm,
    "MatMulNBits": four_bit_product,
}
