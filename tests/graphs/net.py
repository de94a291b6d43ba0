"""Builds small ONNX models, and runs them in ONNX Runtime."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tests.graphs.runner import Array


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


class Net:
    """net.Relu(x) adds a node, and gives the name of its output. A Python float or an array becomes a constant.

    Floats have the type `real`, and hold values that `rounded_to` can. So an f16 model has a twin in f32.
    """

    def __init__(self, opset: int = 21, real: npt.DTypeLike = np.float32, rounded_to: npt.DTypeLike | None = None):
        self.opset, self.real, self.rounded_to = opset, np.dtype(real), np.dtype(rounded_to or real)
        self.random = np.random.default_rng(0)
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []

    def input(self, name: str, *shape: int | str | None, dtype: npt.DTypeLike | None = None) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.real))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(self.rounded_to).astype(self.real)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def weights(self, *shape: int, scale: float = 1) -> str:
        return self.constant(self.random.standard_normal(shape) * scale)

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        if not operator[0].isupper():
            raise AttributeError(operator)

        def add(*inputs: Any, outputs: int = 1, name: str | None = None, **attributes: Any) -> Any:
            node = name or f"{operator}{len(self.nodes)}"
            names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
            results = [f"{operator}{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(operator, names, results, node, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def model(self, outputs: str | Sequence[str]) -> Any:
        ports = [onnx.ValueInfoProto(name=name) for name in ([outputs] if isinstance(outputs, str) else outputs)]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, path: Path, outputs: str | Sequence[str]) -> Path:
        onnx.save(self.model(outputs), path)
        return path

    def samples(self, **sizes: int) -> dict[str, Array]:
        """Normal values for every float input, and zeros for the others."""
        arrays = {}
        for port in self.inputs:
            shape = [
                sizes[axis.dim_param] if axis.dim_param else axis.dim_value for axis in port.type.tensor_type.shape.dim
            ]
            dtype = helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            normal = np.asarray(self.random.standard_normal(shape)).astype(self.rounded_to)
            arrays[port.name] = normal.astype(dtype) if dtype.kind == "f" else np.zeros(shape, dtype)
        return arrays


def oracle(source: Path) -> Callable[[Mapping[str, Array]], dict[str, Array]]:
    """ONNX Runtime with its graph optimizations off, as they have faults of their own."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(str(source), options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, dict(inputs)), strict=True))


def assert_close(
    actual: Mapping[str, Array], expected: Mapping[str, Array], share: float = 2**-18, note: str = ""
) -> None:
    """Floats may be off by a share of the output's largest, and in f16 by their own rounding too.

    The default is 64 roundings of f32. A sum of 1024 terms is off by about 32, and the oracle has as many of its own.
    """
    assert actual.keys() == expected.keys(), note
    for name, want in expected.items():
        got, message = actual[name], f"{note} {name}"
        assert got.shape == want.shape, f"{message}: {got.shape} where {want.shape} is expected"
        if want.dtype.kind != "f":
            np.testing.assert_array_equal(got, want, err_msg=message, strict=True)
            continue
        largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        relative, least = (2**-11, 2**-25) if got.dtype == np.float16 else (0, 0)
        np.testing.assert_allclose(
            got.astype(float), want.astype(float), relative, share * largest + least, err_msg=message
        )
