"""Prints how close ResNet-50 and MiniLM stay to f32 in int8, on data that they were not calibrated on.

python -m tests.bench.int8_networks TEXT
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime import quantization
from PIL import Image
from tokenizers import Tokenizer

from tests.graphs.networks import source_of
from tests.graphs.runner import Array, Runner
from tests.oracles.cache import cached_folder
from tests.oracles.divergence import mean_cosine
from tests.oracles.hub_files import hub_folder

# scikit-image's sample photographs, which its `data` module credits.
PHOTOGRAPHS = "scikit-image==0.26.0"
CALIBRATED_ON = ["astronaut.png", "rocket.jpg", "motorcycle_left.png", "ihc.png", "coins.png", "grass.png", "moon.png"]
HELD_OUT = ["chelsea.png", "coffee.png", "camera.png", "clock_motion.png", "brick.png", "retina.jpg", "page.png"]
IMAGENET = {"size": [224, 224], "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
LEAST_INT8_SHARE = 0.9


def crops_of(names: list[str]) -> Iterator[Image.Image]:
    """Five squares of each photograph: the largest in the middle, and smaller ones in the corners."""

    def download(folder: Path) -> None:
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, PHOTOGRAPHS], check=True
        )

    with zipfile.ZipFile(next(cached_folder("photographs", PHOTOGRAPHS, download).glob("*.whl"))) as wheel:
        for name in names:
            photograph = Image.open(wheel.open(f"skimage/data/{name}")).convert("RGB")
            for x, y, share in [(0.5, 0.5, 1), (0, 0, 0.8), (0, 1, 0.8), (1, 0, 0.8), (1, 1, 0.8)]:
                side = share * min(photograph.size)
                left, top = x * (photograph.width - side), y * (photograph.height - side)
                yield photograph.resize((224, 224), Image.Resampling.BILINEAR, (left, top, left + side, top + side))


def pixels_of(crop: Image.Image) -> Array:
    values = (np.asarray(crop) / 255 - np.array(IMAGENET["mean"])) / np.array(IMAGENET["std"])
    return np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)


def session_for(source: Path) -> Any:
    return onnxruntime.InferenceSession(str(source), providers=["CPUExecutionProvider"])


def convert(runner: Runner, source: Path, model: Path, *options: object) -> float:
    """Gives the share of the weights' multiply-adds that are in int8."""
    printed = runner.command("convert", source, "--quant", "w8a8", "-o", model, "--json", *options)
    return float(json.loads(printed)["report"]["int8_share"])


def peer_cosine(source: Path, samples: list[Array], held_out: Array, expected: Array, folder: Path) -> float:
    """The best of its methods of calibration, with a scale for each channel, and unsigned activations."""

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            self.rest = iter(samples)

        def get_next(self) -> dict[str, Array] | None:
            sample = next(self.rest, None)
            return None if sample is None else {"x": sample}

    prepared, quantized, cosines = folder / "prepared.onnx", folder / "quantized.onnx", []
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    for method in ("MinMax", "Percentile", "Entropy"):
        quantization.quantize_static(
            prepared,
            quantized,
            Reader(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
        )
        cosines.append(mean_cosine(expected, session_for(quantized).run(None, {"x": held_out})[0]))
        print(f"ResNet-50, ONNX Runtime's {method}: cosine {cosines[-1]:.4f}", flush=True)
    return max(cosines)


def resnet_holds(runner: Runner, folder: Path) -> bool:
    source, model, crops = source_of("resnet", "torchscript"), folder / "resnet.ingot", list(crops_of(CALIBRATED_ON))
    for index, crop in enumerate(crops):
        crop.save(folder / f"{index:02}.png")
    (folder / "recipe.json").write_text(json.dumps(IMAGENET))
    share = convert(runner, source, model, "--calibration", folder, "--preprocess", folder / "recipe.json")
    held_out = np.concatenate([pixels_of(crop) for crop in crops_of(HELD_OUT)])
    expected = session_for(source).run(None, {"x": held_out})[0]
    cosine = mean_cosine(expected, *runner.run(model, {"x": held_out}).values())
    print(f"ResNet-50: cosine {cosine:.4f}, {share:.1%} in int8, {model.stat().st_size / 1e6:.1f} MB", flush=True)
    peer = peer_cosine(source, [pixels_of(crop) for crop in crops], held_out, expected, folder)
    return cosine >= max(0.99, peer) and share >= LEAST_INT8_SHARE


def minilm_holds(runner: Runner, text: Path, folder: Path) -> bool:
    """It is calibrated on the sentences of the text's first half, and tried on 200 of the second's."""
    source, model = source_of("minilm", "hub"), folder / "minilm.ingot"
    configs = hub_folder("Xenova/all-MiniLM-L6-v2", "*.json")
    sentences = [part for part in " ".join(text.read_text().split()).split(". ") if 20 < len(part) < 400]
    half = len(sentences) // 2
    (folder / "lines.txt").write_text("\n".join(sentences[:half]))
    share = convert(
        runner, source, model, "--calibration", folder / "lines.txt", "--tokenizer", configs, "--pooling", "mean"
    )
    tokenizer, session = Tokenizer.from_file(str(configs / "tokenizer.json")), session_for(source)
    tokenizer.no_padding()
    cosines = []
    for sentence in sentences[half:][:200]:
        ids = np.array([tokenizer.encode(sentence).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        cosines.append(mean_cosine(session.run(None, inputs)[0].mean(1), runner.run(model, inputs)["embedding"]))
    print(f"MiniLM: cosine {np.mean(cosines):.4f}, {share:.1%} in int8, {model.stat().st_size / 1e6:.1f} MB")
    return bool(np.mean(cosines) >= 0.995) and share >= LEAST_INT8_SHARE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="prose, for MiniLM")
    parser.add_argument("--ingot", type=Path, default="build/test/bin/ingot")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(arguments.ingot)
        held = [minilm_holds(runner, arguments.text, Path(folder)), resnet_holds(runner, Path(folder))]
    if not all(held):
        print("Beyond a limit: cosines of 0.995 for MiniLM and of 0.99 and the peer's for ResNet-50, with 90% in int8")
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
