"""Prints what each precision costs against f32, ours and llama.cpp's, on the same tokens. Fails if a limit is passed.

python -m tests.bench.accuracy TEXT... [--plot docs/quantization.svg]
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from tests.bench.peer import Peer, Settings, gguf_of
from tests.bench.plot import Point, size_against_divergence
from tests.oracles.checkpoints import REAL_MODEL, real_checkpoint

WINDOW = 512
STATIC = "--activation-scales static --cache-scales static"
OURS = [
    "--quant w8a16",
    "--quant w8a8c8",
    "--quant w8a8c8 --plain-rounding",
    f"--quant w8a8c8 {STATIC}",
    f"--quant w8a8c8 {STATIC} --no-smooth",
    "--max-kl 0.06",
    "--quant w4a8",
    "--quant w4a8 --plain-rounding",
]
# Each with its cache.
THEIRS = {"Q8_0": "q8_0", "Q4_K_M": "f16", "Q4_0": "f16"}


@dataclass
class Score:
    tokens: int = 0
    rise: float = 0  # in surprise
    divergence: float = 0

    @property
    def kl(self) -> float:
        return self.divergence / self.tokens

    @property
    def perplexity_rise(self) -> float:
        return math.expm1(self.rise / self.tokens)


@dataclass
class Model:
    name: str
    file: Path
    logits: Callable[[list[int]], NDArray[np.float32]]
    seconds: float = math.nan  # to convert
    scores: list[Score] = field(default_factory=list)  # for each text

    @property
    def megabytes(self) -> float:
        return self.file.stat().st_size / 1e6


def convert(ingot: Path, checkpoint: Path, options: str, folder: Path) -> Model:
    file = Path(tempfile.mkdtemp(dir=folder), "model.ingot")

    def logits(ids: list[int]) -> NDArray[np.float32]:
        np.save(folder / "ids.npy", np.array([ids], np.int64))
        words = ["run", file, "--input", f"input_ids={folder}/ids.npy", "--output-dir", folder, "--device", "cpu"]
        subprocess.run([ingot, *map(str, words)], check=True, capture_output=True)
        return np.asarray(np.load(folder / "logits.npy")[0])

    start = time.perf_counter()
    subprocess.run([ingot, "convert", checkpoint, *options.split(), "-o", file], check=True)
    return Model(options, file, logits, time.perf_counter() - start)


def quantize_with_peer(checkpoint: Path, quant: str, folder: Path) -> Model:
    peer, settings = Peer(gguf_of(checkpoint, folder, quant.lower())), Settings(True, THEIRS[quant], WINDOW)
    return Model(quant, peer.file, lambda ids: peer.logits(settings, len(os.sched_getaffinity(0)), ids))


def score_text(ids: list[int], reference: Model, models: list[Model]) -> None:
    """As `ingot eval` does: consecutive windows, and every token but each one's first."""
    for model in models:
        model.scores.append(Score())
    for start in range(0, len(ids) - 1, WINDOW):
        window = ids[start : start + WINDOW]
        targets = torch.tensor(window[1:])[:, None]
        expected = torch.from_numpy(reference.logits(window[:-1])).log_softmax(-1)
        weights = expected.exp()
        for model in models:
            gaps = expected - torch.from_numpy(model.logits(window[:-1])).log_softmax(-1)
            model.scores[-1].tokens += len(targets)
            model.scores[-1].rise += float(gaps.gather(1, targets).sum())
            model.scores[-1].divergence += float(gaps.mul_(weights).sum())


def broken_limits(models: dict[str, Model], text: int) -> list[str]:
    limits = {}
    if (ours := models.get("--quant w8a8c8")) and (theirs := models.get("Q8_0")):
        limits["w8a8c8: perplexity +0.5%"] = ours.scores[text].perplexity_rise <= 0.005
        limits["w8a8c8: KL 0.006, or 1.5 times Q8_0's"] = ours.scores[text].kl <= max(
            0.006, 1.5 * theirs.scores[text].kl
        )
    if (ours := models.get("--quant w4a8")) and (theirs := models.get("Q4_0")):
        limits["w4a8: 0.8 times Q4_0's KL"] = ours.scores[text].kl <= 0.8 * theirs.scores[text].kl
        limits["w4a8: Q4_0's size"] = ours.megabytes <= theirs.megabytes
    return [limit for limit, kept in limits.items() if not kept]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, nargs="+")
    parser.add_argument("--ingot", type=Path, default="build/test/bin/ingot")
    parser.add_argument("--model", default=REAL_MODEL, help="on the hub")
    parser.add_argument("--ours", action="append", help="as --ours='--quant w4a8': options for `ingot convert`")
    parser.add_argument("--theirs", nargs="*", default=list(THEIRS), choices=THEIRS)
    parser.add_argument(
        "--windows", type=int, default=sys.maxsize, help=f"the most windows of {WINDOW} tokens in a text"
    )
    parser.add_argument("--plot", type=Path, help="where to draw size against KL on the first text, as SVG")
    arguments = parser.parse_args()

    checkpoint = real_checkpoint(arguments.model)
    with tempfile.TemporaryDirectory() as scratch:
        reference = convert(arguments.ingot, checkpoint, "--quant f32", Path(scratch))
        models = [convert(arguments.ingot, checkpoint, options, Path(scratch)) for options in arguments.ours or OURS]
        models += [quantize_with_peer(checkpoint, quant, Path(scratch)) for quant in arguments.theirs]
        for text in arguments.texts:
            ids = json.loads(subprocess.check_output([arguments.ingot, "tokenize", reference.file, "--file", text]))
            score_text(ids[: arguments.windows * WINDOW], reference, models)

        print("MB, seconds to convert; then for each text, KL and the rise in perplexity")
        for model in models:
            figures = "".join(f"{score.kl:10.4f}{score.perplexity_rise:+9.2%}" for score in model.scores)
            print(f"{model.megabytes:7.1f}{model.seconds:7.1f}{figures}  {model.name}")
        print("tokens:", *(score.tokens for score in models[0].scores))
        if arguments.plot:
            shown = [model for model in models if "--plain-" not in model.name and STATIC not in model.name]
            points = [
                Point(m.name.removeprefix("--quant "), m.name in THEIRS, m.megabytes, m.scores[0].kl) for m in shown
            ]
            arguments.plot.write_text(size_against_divergence(points))
        by_name = {model.name: model for model in models}
        broken = [f"{text}: {limit}" for at, text in enumerate(arguments.texts) for limit in broken_limits(by_name, at)]
    for limit in broken:
        print("Beyond the limit:", limit)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
