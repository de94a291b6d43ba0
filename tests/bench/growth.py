"""How time and peak memory grow when the job is ten times as large."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tests.bench.figures import Figure, summary
from tests.bench.language import REAL, our_file
from tests.bench.limits import Machine
from tests.graphs.net import Net
from tests.graphs.networks import source_of
from tests.support.peak_memory import peak_bytes_of

Cost = tuple[float, float]  # seconds, and peak bytes
# Multiply-adds of SmolLM2-135M's layers: for each token, and for each pair of a token and one that it sees.
FOR_TOKEN, FOR_PAIR = 30 * 576 * (960 + 576 + 3 * 1536), 30 * 2 * 576


def compare(title: str, cost_at: Callable[[int], Cost], size: int, rounds: int, work: float = 10) -> Figure:
    costs = [(cost_at(size), cost_at(10 * size)) for _ in range(rounds)]
    times = [large[0] / small[0] for small, large in costs]
    small, large = (statistics.median(pair[i][1] for pair in costs) / 1e6 for i in range(2))
    cells = {
        "work": f"× {work:.1f}",
        "time": f"× {summary(times, 1)}",
        "peak memory, MB": f"{small:.0f} to {large:.0f}",
    }
    return Figure(f"{title}, from {size}", cells, statistics.median(times), "ten times the")


def chain_of(nodes: int, path: Path) -> Path:
    net = Net()
    x = net.input("x", 16, 64)
    for _ in range(nodes // 4):
        x = net.Add(x, net.Tanh(net.Add(net.MatMul(x, net.weights(64, 64)), net.weights(64))))
    return net.save(path, x)


def races(machine: Machine) -> Iterator[Figure]:
    def bench(*words: object) -> Any:
        options = ["--device", "cpu", "--threads", machine.threads, "--json", *words]
        return json.loads(subprocess.check_output([machine.ingot, "bench", *map(str, options)]))

    def convert(source: Path, model: Path) -> Cost:
        start = time.perf_counter()
        peak = peak_bytes_of(machine.ingot, "convert", source, "-o", model)
        return time.perf_counter() - start, peak

    def prompt(tokens: int) -> Cost:
        figures = bench(our_file(machine, REAL, 8), "--prompt-tokens", tokens, "--new-tokens", 1, "--repeat", 1)
        return tokens / figures["prefill_tokens_per_s"], figures["peak_rss_bytes"]

    def decoding(sequences: int) -> Cost:
        figures = bench(our_file(machine, REAL, 8), "--prompt-tokens", 16, "--new-tokens", 8, "--sequences", sequences)
        return sequences / figures["decode_tokens_per_s"], figures["peak_rss_bytes"]

    rounds = machine.few_rounds
    small, large = (tokens * FOR_TOKEN + tokens * tokens / 2 * FOR_PAIR for tokens in (400, 4000))
    yield compare("tokens in a prompt", prompt, 400, rounds, large / small)
    yield compare("sequences that decode", decoding, 4, rounds)
    with TemporaryDirectory() as name:
        folder = Path(name)

        def run(model: str, shape: tuple[int, ...], with_loading: bool = False) -> Cost:
            np.save(folder / "x.npy", np.ones(shape, np.float32))
            figures = bench(folder / model, "--input", f"x={folder}/x.npy")
            return (figures["latency_ms"] + with_loading * figures["load_ms"]) / 1000, figures["peak_rss_bytes"]

        convert(source_of("resnet", "torchscript"), folder / "resnet")
        yield compare("images for ResNet-50", lambda batch: run("resnet", (batch, 3, 224, 224)), 1, rounds)
        sources = {nodes: chain_of(nodes, folder / f"{nodes}.onnx") for nodes in (2000, 20000)}
        yield compare("nodes to convert", lambda nodes: convert(sources[nodes], folder / str(nodes)), 2000, rounds)
        yield compare("nodes to load and run", lambda nodes: run(str(nodes), (16, 64), True), 2000, rounds)
