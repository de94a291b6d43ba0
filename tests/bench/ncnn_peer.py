"""ncnn as a peer. It and its converter, pnnx, are installed on first use, outside the tests' environment."""

import importlib
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.bench import ncnn_file, ncnn_rewrites
from tests.bench.ncnn_file import Unsupported
from tests.bench.peer_build import run_quietly
from tests.graphs.runner import Array
from tests.oracles.cache import cached_folder

VERSION = "1.0.20261020"
PACKAGES = [f"ncnn=={VERSION}", "pnnx==20261020"]
F32 = dict.fromkeys(
    ["use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_packed", "use_bf16_storage"], False
)
FAST_PATHS = dict.fromkeys(["use_packing_layout", "use_winograd_convolution", "use_sgemm_convolution"], True)
VULKAN_SETTINGS: dict[str, dict[str, bool]] = {
    "defaults": {},
    "no Winograd 4x4": {"use_winograd43_convolution": False},
    "no Winograd": {"use_winograd_convolution": False},
    "no sgemm": {"use_sgemm_convolution": False},
    "no Winograd or sgemm": {"use_winograd_convolution": False, "use_sgemm_convolution": False},
    "no subgroups": {"use_subgroup_ops": False},
}


def packages() -> Path:
    def install(folder: Path) -> None:
        run_quietly(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, *PACKAGES)

    return cached_folder("ncnn", [PACKAGES, sys.implementation.cache_tag], install)


@cache
def module() -> Any:
    sys.path.append(str(packages()))
    return importlib.import_module("ncnn")


def vulkan_device() -> str:
    """There must be just one, so that Ingot takes the same."""
    if (count := module().get_gpu_count()) != 1:
        raise SystemExit(f"ncnn finds {count} Vulkan devices. Set VK_ICD_FILENAMES to a driver that has one.")
    return str(module().get_gpu_info(0).device_name())


class Network:
    def __init__(self, stem: Path, threads: int, **options: bool) -> None:
        self.net = module().Net()
        self.net.opt.num_threads = threads
        for option, value in (F32 | FAST_PATHS | options).items():
            setattr(self.net.opt, option, value)
        if self.net.load_param(f"{stem}.param") or self.net.load_model(f"{stem}.bin"):
            raise Unsupported("it can't load the converted model")
        layers = [layer for layer in self.net.layers() if layer.type != "Input"]
        if options.get("use_vulkan_compute"):
            on_cpu = [layer.name for layer in layers if not (self.net.opt.use_vulkan_compute and layer.support_vulkan)]
            if on_cpu:
                raise Unsupported(f"{len(on_cpu)} layers, such as {on_cpu[0]}, fall back to the CPU")
        blobs = self.net.blobs()
        self.indices = {blobs[layer.bottoms[0]].name for layer in layers if layer.type == "Embed"}
        self.inputs: dict[str, Any] = {}

    def bind(self, inputs: Mapping[str, Array]) -> None:
        """In the ONNX model's order. ncnn's tensors have no batch axis, and are in f32 unless they are indices."""
        for index, array in enumerate(inputs.values()):
            values = array[0].astype(np.int32 if f"in{index}" in self.indices else np.float32)
            self.inputs[f"in{index}"] = module().Mat(values).clone()

    def extract(self, blobs: Sequence[str]) -> Iterator[Array]:
        extractor = self.net.create_extractor()
        for name, mat in self.inputs.items():
            extractor.input(name, mat)
        for blob in blobs:
            status, mat = extractor.extract(blob)
            if status:
                raise Unsupported(f"a run fails with status {status}")
            yield np.array(mat)

    def run(self) -> Array:
        (output,) = self.extract(["out0"])
        return output[None]


def with_longer_tables(source: Path) -> Any:
    """pnnx folds constants by running the model on small random indices, which overrun a table of two token types."""
    model = onnx.load(source)
    tables = {node.input[0] for node in model.graph.node if node.op_type == "Gather"}
    for table in model.graph.initializer:
        if table.name in tables and len(table.dims) == 2 and table.dims[0] < 256:
            rows = np.resize(onnx.numpy_helper.to_array(table), (256, table.dims[1]))
            table.CopyFrom(onnx.numpy_helper.from_array(rows, table.name))
    return model


def identity_of(source: Path) -> list[object]:
    files = [__file__, ncnn_file.__file__, ncnn_rewrites.__file__]
    return [source, *(Path(file).read_text() for file in files)]


def float_model(name: str, source: Path, inputs: Mapping[str, Array]) -> Path:
    """Gives the stem of its two files. It is for the shapes of these inputs."""
    types = {"float32": "f32", "int64": "i64"}
    shapes = ",".join(f"{list(array.shape)}{types[array.dtype.name]}" for array in inputs.values()).replace(" ", "")

    def make(folder: Path) -> None:
        onnx.save(with_longer_tables(source), folder / "source.onnx")
        command = [str(packages() / "pnnx/pnnx"), "source.onnx", f"inputshape={shapes}", "fp16=0"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode != 0 or not (folder / "source.ncnn.param").exists():
            raise Unsupported(f"pnnx ends with {done.returncode}: {done.stderr.strip()[-200:]}")
        layers = ncnn_file.read(folder / "source.ncnn")
        for layer in layers:
            if layer.kind == "Tensor.to":  # the cast of a mask, which is bound as f32 already
                layer.kind = "Noop"
        ncnn_file.write(ncnn_rewrites.fuse_attention(ncnn_rewrites.fuse_hard_swishes(layers)), folder / "model")
        for file in folder.glob("source*"):
            file.unlink()

    return cached_folder(f"{name}-ncnn", [identity_of(source), shapes], make) / "model"


def int8_models(name: str, stem: Path, samples: Sequence[Mapping[str, Array]]) -> dict[str, Path]:
    """One with every product in int8, and one without each kind of layer that may be faster in floats."""

    def make(folder: Path) -> None:
        layers = ncnn_file.read(stem)
        largest = {layer.inputs[0]: 0.0 for layer in layers if layer.kind in ncnn_rewrites.CALIBRATED}
        network = Network(stem, 1, lightmode=False)  # it keeps every blob
        for sample in samples:
            network.bind(sample)
            for blob, values in zip(largest, network.extract(list(largest)), strict=True):
                largest[blob] = max(largest[blob], float(np.abs(values).max()))
        optional = {"ConvolutionDepthWise", "MultiHeadAttention"} & {layer.kind for layer in layers}
        for label, in_floats in {"all layers": [], **{f"{kind} in f32": [kind] for kind in optional}}.items():
            layers = ncnn_file.read(stem)
            ncnn_rewrites.quantize(layers, largest, in_floats)
            ncnn_file.write(layers, folder / label)

    folder = cached_folder(f"{name}-ncnn-int8", [stem, len(samples)], make)
    return {file.stem: file.with_suffix("") for file in sorted(folder.glob("*.param"))}
