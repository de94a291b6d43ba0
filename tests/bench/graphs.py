"""Times fused steps on the CPU, on tensors larger than the cache, and prints ratios.

They take turns with ONNX Runtime at its best, with --no-fuse, and with copying as many bytes as they read and write.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench import onnxruntime_peer
from tests.bench.figures import summary
from tests.graphs.net import Net
from tests.graphs.runner import Array, Runner, array_options

Timer = Callable[[], float]  # milliseconds
MEMORY_BOUND: dict[str, tuple[int, Callable[[Net, str, int], Any]]] = {
    "log-softmax": (32000, lambda n, x, width: n.LogSoftmax(x)),
    "SwiGLU": (11008, lambda n, x, width: n.Mul(n.Mul(x, n.Sigmoid(x)), n.input("y", "rows", width))),
    "LayerNorm+ReLU": (1024, lambda n, x, width: n.Relu(n.LayerNormalization(x, n.weights(width), n.weights(width)))),
}


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch, self.runner = arguments, scratch, Runner(arguments.ingot)

    def warm_median(self, work: Callable[[], object]) -> float:
        times = []
        for _ in range(self.arguments.repeat + 1):
            start = time.perf_counter()
            work()
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times[1:])

    def ours(self, source: Path, inputs: Mapping[str, Array], *options: str) -> Timer:
        model = self.runner.convert(source, self.scratch / f"model{len(options)}.ingot", *options)
        words = [*array_options("--input", inputs, self.scratch), "--json"]
        words += ["--threads", self.arguments.threads, "--repeat", self.arguments.repeat]
        return lambda: float(json.loads(self.runner.command("bench", model, *words, device="cpu"))["latency_ms"])

    def peer(self, source: Path, inputs: Mapping[str, Array]) -> Timer:
        session = onnxruntime_peer.Session(source, inputs, self.arguments.threads)
        return lambda: self.warm_median(session.run)

    def copy(self, moved_bytes: int) -> Timer:
        """memcpy on each thread. It reads half of the bytes, and writes the other half."""
        threads = self.arguments.threads
        source, target = (np.ones((threads, moved_bytes // 2 // threads), np.uint8) for _ in range(2))
        pool = ThreadPoolExecutor(threads)
        return lambda: self.warm_median(lambda: list(pool.map(np.copyto, target, source)))

    def race(self, title: str, ours: Timer, others: Mapping[str, Timer]) -> None:
        rounds = np.array([[timer() for timer in (ours, *others.values())] for _ in range(self.arguments.rounds)]).T
        print(f"{title}: {summary(rounds[0].tolist(), 1)} ms")
        for name, times in zip(others, rounds[1:], strict=True):
            print(f"  {summary((rounds[0] / times).tolist(), 2)} of {name}'s {np.median(times):.1f} ms", flush=True)

    def memory(self) -> None:
        for real in (np.float32, np.float16):
            for name, (width, build) in MEMORY_BOUND.items():
                net = Net(real=real)
                if self.arguments.only not in f"{name}, {net.real}":
                    continue
                source = net.save(self.scratch / "model.onnx", build(net, net.input("x", "rows", width), width))
                inputs = net.samples(rows=self.arguments.megabytes * 2**20 // (width * net.real.itemsize))
                others = {
                    "a copy": self.copy(inputs["x"].nbytes * (len(inputs) + 1)),
                    "--no-fuse": self.ours(source, inputs, "--no-fuse"),
                    "ONNX Runtime": self.peer(source, inputs),
                }
                self.race(f"{name}, {net.real}", self.ours(source, inputs), others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["memory"])
    parser.add_argument("--ingot", type=Path, default="build/test/bin/ingot")
    parser.add_argument("--only", default="", help="part of a title")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--repeat", type=int, default=5, help="timed runs in a round")
    parser.add_argument("--megabytes", type=int, default=256, help="of each tensor")
    arguments = parser.parse_args()
    print(f"ONNX Runtime {onnxruntime_peer.VERSION}, {arguments.threads} threads. Median (lowest to highest).")
    with tempfile.TemporaryDirectory() as folder:
        Bench(arguments, Path(folder)).memory()


if __name__ == "__main__":
    main()
