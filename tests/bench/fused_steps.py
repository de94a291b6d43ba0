"""Fused steps on the CPU, on tensors larger than the cache.

They take turns with copying as many bytes as they read and write, with --no-fuse, and with ONNX Runtime at its best.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tests.bench import onnxruntime_peer
from tests.bench.figures import Race, in_turns, rate_of
from tests.bench.limits import Machine
from tests.graphs.net import Net
from tests.graphs.runner import Array, Runner, array_options

TENSOR_BYTES, REPEAT = 256 * 2**20, 3
GOAL = 1 / 1.3  # of a copy's speed
REALS = {"f32": np.float32, "f16": np.float16}
MEMORY_BOUND: dict[str, tuple[int, Callable[[Net, str, int], Any]]] = {
    "log-softmax": (32000, lambda n, x, width: n.LogSoftmax(x)),
    "SwiGLU": (11008, lambda n, x, width: n.Mul(n.Mul(x, n.Sigmoid(x)), n.input("y", "rows", width))),
    "LayerNorm+ReLU": (1024, lambda n, x, width: n.Relu(n.LayerNormalization(x, n.weights(width), n.weights(width)))),
}


def race(machine: Machine, title: str, source: Path, inputs: Mapping[str, Array]) -> Race:
    runner, threads = Runner(machine.ingot), machine.threads
    words = [*array_options("--input", inputs, source.parent), "--json", "--threads", threads, "--repeat", REPEAT]

    def ours(*options: str) -> Callable[[], float]:
        model = runner.convert(source, source.with_name(f"model{len(options)}.ingot"), *options)
        return lambda: 1000 / float(json.loads(runner.command("bench", model, *words, device="cpu"))["latency_ms"])

    # The copy is a memcpy on each thread. It reads half of the bytes, and writes the other half.
    moved_bytes = inputs["x"].nbytes * (len(inputs) + 1)
    original, target = (np.ones((threads, moved_bytes // 2 // threads), np.uint8) for _ in range(2))
    with ThreadPoolExecutor(threads) as pool:
        trials: dict[str, Callable[[], float]] = {
            "ours": ours(),
            "a copy": partial(rate_of, lambda: list(pool.map(np.copyto, target, original))),
            "`--no-fuse`": ours("--no-fuse"),
            "ONNX Runtime": partial(rate_of, onnxruntime_peer.Session(source, inputs, threads).run),
        }
        rates = in_turns(trials, machine.rounds)
    our_rates, copy_rates = rates.pop("ours"), rates.pop("a copy")
    details = {f"ratio to {name}": f"{np.median(np.divide(our_rates, theirs)):.2f}" for name, theirs in rates.items()}
    return Race(title, "runs/s", our_rates, "a copy", copy_rates, GOAL, heading="step", details=details)


def races(machine: Machine) -> Iterator[Race]:
    for type_name, real in REALS.items():
        for name, (width, build) in MEMORY_BOUND.items():
            if machine.wants(title := f"{name}, {type_name}"):
                with TemporaryDirectory() as folder:
                    net = Net(real=real)
                    source = net.save(Path(folder, "model.onnx"), build(net, net.input("x", "rows", width), width))
                    yield race(machine, title, source, net.samples(rows=TENSOR_BYTES // (width * net.real.itemsize)))
