"""OpenVINO as a peer, and the int8 form of a model that its quantizer, NNCF, makes."""

import importlib
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench.peer_build import cpu_flags
from tests.graphs.runner import Array
from tests.oracles.cache import cached_folder

VERSION = version("openvino")


def without_telemetry(package: str) -> Any:
    """Imports OpenVINO or NNCF. Each reports its use to its maker, unless these variables are set as it loads."""
    os.environ |= {"CI": "true", "NNCF_CI": "1"}
    return importlib.import_module(package)


@cache
def core() -> Any:
    return without_telemetry("openvino").Core()


def float_types() -> list[str]:
    """Lists f32, and the narrower type in which OpenVINO computes by default if this processor has one."""
    default = core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return list(dict.fromkeys(["f32", default]))


def compiled(model: Path, threads: int, float_type: str) -> Any:
    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": float_type}
    return core().compile_model(model, "CPU", options)


def crashes_on(model: Path, float_type: str) -> bool:
    """Some QDQ files, such as DenseNet's, crash OpenVINO's compiler, so another process tries each file first."""

    def make(folder: Path) -> None:
        code = "import sys, tests.bench.openvino_peer as peer; peer.compiled(sys.argv[1], 1, sys.argv[2])"
        done = subprocess.run([sys.executable, "-c", code, model, float_type], cwd=Path(__file__).parents[2])
        if done.returncode == -signal.SIGSEGV:
            (folder / "crashes").touch()
        else:
            done.check_returncode()

    return (
        cached_folder("openvino-trial", [model, float_type, VERSION, sorted(cpu_flags())], make) / "crashes"
    ).exists()


class Request:
    """Its inputs are bound beforehand, and its outputs stay where they are."""

    def __init__(self, model: Path, inputs: Mapping[str, Array], threads: int, float_type: str) -> None:
        self.request = compiled(model, threads, float_type).create_infer_request()
        self.request.infer(dict(inputs))

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def first_output(self) -> Array:
        return np.array(self.request.get_output_tensor(0).data)


def int8_model(name: str, source: Path, samples: Sequence[Mapping[str, Array]], is_transformer: bool) -> Path:
    def make(folder: Path) -> None:
        nncf = without_telemetry("nncf")
        nncf.set_log_level(logging.ERROR)
        quantized = nncf.quantize(
            core().read_model(source),
            nncf.Dataset(samples),
            subset_size=len(samples),
            model_type=nncf.ModelType.TRANSFORMER if is_transformer else None,
        )
        without_telemetry("openvino").save_model(quantized, folder / "model.xml", compress_to_fp16=False)

    identity = [source, len(samples), is_transformer, VERSION, version("nncf")]
    return cached_folder(f"{name}-openvino-int8", identity, make) / "model.xml"
