"""ONNX Runtime as a peer, and the forms of a model that its own tools can make."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from tests.graphs.runner import Array
from tests.oracles.cache import cached_folder

VERSION: str = onnxruntime.__version__
PER_CHANNEL_OPSET = 13
INT8_WEIGHTS = {"per_channel": True, "weight_type": quantization.QuantType.QInt8}


def session_of(source: Path, threads: int, optimized: Path | None = None) -> Any:
    """It has all the optimizations, and saves the model that they give if `optimized` names a file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.optimized_model_filepath = str(optimized or "")
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs, to leave us the cores
    return onnxruntime.InferenceSession(str(source), options, ["CPUExecutionProvider"])


class Session:
    """Its inputs are bound beforehand, and its outputs stay where they are."""

    def __init__(self, source: Path, inputs: Mapping[str, Array], threads: int) -> None:
        self.session = session_of(source, threads)
        self.binding, self.inputs = self.session.io_binding(), inputs
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        self.outputs: list[str] = [port.name for port in self.session.get_outputs()]
        for name in self.outputs:
            self.binding.bind_output(name)
        self.run()

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def first_output(self) -> Array:
        return np.array(self.binding.copy_outputs_to_cpu()[0])


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Sequence[Mapping[str, Array]]) -> None:
        self.rest = iter(samples)

    def get_next(self) -> Mapping[str, Array] | None:
        return next(self.rest, None)


def models_in(folder: Path) -> dict[str, Path]:
    return {file.stem: file for file in sorted(folder.glob("*.onnx"))}


def float_models(name: str, source: Path, inputs: Mapping[str, Array], architecture: str) -> dict[str, Path]:
    """As exported, with the shapes of these inputs, and, given an architecture, after its optimizer of transformers."""
    shapes = {port: array.shape for port, array in inputs.items()}

    def make(folder: Path) -> None:
        model = onnx.load(source)
        for port in model.graph.input:
            for dimension, size in zip(port.type.tensor_type.shape.dim, shapes[port.name], strict=True):
                dimension.dim_value = size
        onnx.save(model, folder / "fixed shapes.onnx")
        if architecture:
            from onnxruntime.transformers.optimizer import optimize_model

            optimize_model(str(source), architecture, opt_level=0).save_model_to_file(str(folder / "fused.onnx"))

    logging.disable(logging.WARNING)
    folder = cached_folder(f"{name}-onnxruntime", [source, shapes, architecture, VERSION], make)
    return {"as exported": source, **models_in(folder)}


def prepare(source: Path, prepared: Path) -> None:
    """Writes the model as the quantizers want it."""
    model = onnx.load(source)
    if next(opset.version for opset in model.opset_import if not opset.domain) < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    onnx.save(model, prepared)
    quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)


def quantize_static(prepared: Path, target: Path, samples: Sequence[Mapping[str, Array]], form: str) -> None:
    quantization.quantize_static(
        prepared,
        target,
        Reader(samples),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType.QUInt8,
        **INT8_WEIGHTS,
    )


def int8_models(name: str, floats: Mapping[str, Path], samples: Sequence[Mapping[str, Array]]) -> dict[str, Path]:
    """Unsigned activations, and signed weights with a scale for each channel. A transformer is also made dynamic."""

    def make(folder: Path) -> None:
        prepare(floats["fixed shapes"], prepared := folder / "prepared.onnx")
        for form in ("QDQ", "QOperator"):
            quantize_static(prepared, folder / f"static {form}.onnx", samples, form)
        if "fused" in floats:
            for label, source in {"dynamic": prepared, "dynamic and fused": floats["fused"]}.items():
                quantization.quantize_dynamic(
                    source,
                    folder / f"{label}.onnx",
                    op_types_to_quantize=["MatMul", "Attention"],
                    extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
                    **INT8_WEIGHTS,
                )
        prepared.unlink()

    logging.disable(logging.WARNING)
    return models_in(cached_folder(f"{name}-onnxruntime-int8", [floats, len(samples)], make))
