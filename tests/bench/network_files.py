"""The networks that the benchmarks race, and the files that Ingot and the peers run for each. All are cached."""

import math
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from tests.bench import ncnn_peer, onnxruntime_peer, openvino_peer
from tests.bench.limits import Machine
from tests.bench.peer_build import run_quietly
from tests.graphs.networks import inputs_for, source_of
from tests.graphs.runner import Array
from tests.oracles.cache import cached_folder

TUNED = {
    "resnet": "ResNet-50",
    "resnext": "ResNeXt-50",
    "mobilenet2": "MobileNetV2",
    "mobilenet": "MobileNetV3",
    "efficientnet": "EfficientNet-B0",
    "unet": "U-Net",
    "deeplab": "DeepLabV3",
    "yolo": "YOLO11n",
    "detector": "Detector",
    "vit": "ViT-B/16",
    "minilm": "MiniLM",
    "whisper": "Whisper-tiny's encoder",
}
# No kernel is tuned on these, so they show how a user's own network is likely to fare.
HELD_OUT = {"regnet": "RegNetY-800MF", "densenet": "DenseNet-121", "lraspp": "LR-ASPP", "wav2vec2": "wav2vec 2.0"}
TITLES = TUNED | {name: f"{title} (held out)" for name, title in HELD_OUT.items()}
WITH_NCNN = ["resnet", "mobilenet", "vit", "minilm"]
# Each transformer's architecture, as ONNX Runtime's optimizer names it.
TRANSFORMERS = {"vit": "vit", "minilm": "bert", "whisper": "bart", "wav2vec2": "bert"}
SAMPLES = 5


def multiply_adds_of(source: Path, inputs: dict[str, Array]) -> int:
    """Counts those of convolutions and matrix products. Their shapes come from a run, as some depend on values."""
    model = onnx.load(source)
    products = [node for node in model.graph.node if node.op_type in ("Conv", "ConvTranspose", "MatMul", "Gemm")]
    names = {name: f"shape of {name}" for node in products for name in (*node.input[:2], node.output[0])}
    for name, shape in names.items():
        model.graph.node.append(onnx.helper.make_node("Shape", [name], [shape]))
        model.graph.output.append(onnx.helper.make_tensor_value_info(shape, onnx.TensorProto.INT64, [None]))
    with TemporaryDirectory() as folder:
        onnx.save(model, probed := Path(folder, "model.onnx"))
        session = onnxruntime_peer.session_of(probed, 1)
    shapes = dict(zip(names, session.run(list(names.values()), inputs), strict=True))
    total = 0
    for node in products:
        left, right, result = (shapes[name].tolist() for name in (*node.input[:2], node.output[0]))
        total += {
            "Conv": math.prod(result + right[1:]),
            "ConvTranspose": math.prod(left + right[1:]),
            "MatMul": math.prod(result + left[-1:]),
            "Gemm": math.prod(left + result[-1:]),
        }[node.op_type]
    return total


class NetworkFiles:
    def __init__(self, name: str) -> None:
        self.name, self.inputs = name, inputs_for(name)
        self.source = source_of(name, "hub" if name == "minilm" else "torchscript")
        self.pins = [f"{port}:{i}={size}" for port, array in self.inputs.items() for i, size in enumerate(array.shape)]

    @cached_property
    def samples(self) -> list[dict[str, Array]]:
        """For calibration: the timed input's numbers in other orders, which is enough where only speed counts."""
        random = np.random.default_rng(1)
        shuffled = next(iter(self.inputs))
        array = self.inputs[shuffled]
        orders = [random.permutation(array.reshape(-1)).reshape(array.shape) for _ in range(SAMPLES)]
        return [self.inputs | {shuffled: order} for order in orders]

    @cached_property
    def samples_folder(self) -> Path:
        def make(folder: Path) -> None:
            for index, sample in enumerate(self.samples):
                np.savez(folder / f"{index}.npz", allow_pickle=False, **sample)

        return cached_folder(f"{self.name}-samples", [self.pins, SAMPLES], make)

    def multiply_adds(self) -> int:
        def make(folder: Path) -> None:
            (folder / "count").write_text(str(multiply_adds_of(self.source, self.inputs)))

        identity = [self.source, [array.shape for array in self.inputs.values()]]
        return int((cached_folder(f"{self.name}-multiply-adds", identity, make) / "count").read_text())

    def onnxruntime(self, int8: bool) -> dict[str, Path]:
        models = onnxruntime_peer.float_models(self.name, self.source, self.inputs, TRANSFORMERS.get(self.name, ""))
        return onnxruntime_peer.int8_models(self.name, models, self.samples) if int8 else models

    def qdq(self) -> Path:
        return self.onnxruntime(int8=True)["static QDQ"]

    def openvino(self, int8: bool) -> dict[str, Path]:
        fixed = self.onnxruntime(int8=False)["fixed shapes"]
        if not int8:
            return {"fixed shapes": fixed}
        quantized = openvino_peer.int8_model(self.name, fixed, self.samples, self.name in TRANSFORMERS)
        return {"NNCF": quantized, "static QDQ": self.qdq()}

    def ncnn(self, int8: bool) -> dict[str, Path]:
        model = ncnn_peer.float_model(self.name, self.source, self.inputs)
        return ncnn_peer.int8_models(self.name, model, self.samples) if int8 else {"f32": model}

    def convert(self, ingot: Path, precision: str, target: Path) -> None:
        """`precision` is f32, int8 or QDQ. The file's shapes are fixed, as the peers' may be."""
        options: list[str | Path] = [word for pin in self.pins for word in ("--dim", pin)]
        if precision == "int8":
            options += ["--quant", "w8a8", "--calibration", self.samples_folder, "--no-report"]
        run_quietly(ingot, "convert", self.qdq() if precision == "QDQ" else self.source, *options, "-o", target)

    def ours(self, machine: Machine, precision: str) -> Path:
        def make(folder: Path) -> None:
            self.convert(machine.ingot, precision, folder / "model.ingot")

        identity = [machine.converter, self.source, self.pins]
        return cached_folder(f"{self.name}-{precision}", identity, make) / "model.ingot"
