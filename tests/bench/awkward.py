"""What subnormal weights and odd numbers of channels cost. Each is set against the same layers without that."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.bench.figures import Race, in_turns, rate_of
from tests.bench.library import Executor, tensors_of
from tests.bench.limits import Machine
from tests.bench.operator_cases import Sized
from tests.graphs.runner import Runner

CHANNELS, SIDE, BLOCKS = 64, 40, 4
GOAL = 0.5  # a collapse is a factor of ten or more


def network(n: Sized, channels: int, subnormal_share: float) -> str:
    """Blocks of a plain, a depthwise and a pointwise convolution."""

    def weights(depth: int, taps: int) -> object:
        values = n.random.standard_normal((channels, depth, taps, taps)) / taps / depth**0.5
        return np.where(n.random.random(values.shape) < subnormal_share, values * 1e-39, values).astype(np.float32)

    x = n.x(1, channels, SIDE, SIDE)
    for _ in range(BLOCKS):
        x = n.Relu(n.Conv(x, weights(channels, 3), pads=[1] * 4))
        x = n.Conv(n.Conv(x, weights(1, 3), group=channels, pads=[1] * 4), weights(channels, 1))
    return x


def races(machine: Machine) -> Iterator[Race]:
    def trial(stack: ExitStack, options: list[str], channels: int, subnormal_share: float) -> Callable[[], float]:
        folder, n = Path(stack.enter_context(TemporaryDirectory())), Sized(1)
        source = n.save(folder / "model.onnx", network(n, channels, subnormal_share))
        if options:
            (folder / "samples").mkdir()
            for index in range(5):
                np.savez(folder / f"samples/{index}.npz", allow_pickle=False, **n.values)
            options = [*options, "--calibration", str(folder / "samples")]
        model = Runner(machine.ingot).convert(source, folder / "model.ingot", *options)
        library = machine.build / "lib/libingot.so"
        executor = stack.enter_context(closing(Executor(library, model, "cpu", machine.threads)))
        executor.run(tensors_of(n.values))
        return partial(rate_of, partial(executor.run, []))

    cases = {"a tenth of the weights subnormal": (CHANNELS, 0.1), "61 channels": (61, 0), "67 channels": (67, 0)}
    for precision, options in {"f32": [], "int8": ["--quant", "w8a8"]}.items():
        with ExitStack() as stack:
            usual = trial(stack, options, CHANNELS, 0)
            for name, case in cases.items():
                if machine.wants(title := f"{precision}, {name}"):
                    rates = in_turns({"ours": trial(stack, options, *case), "usual": usual}, machine.rounds)
                    yield Race(title, "runs/s", rates["ours"], f"{CHANNELS} channels", rates["usual"], GOAL)
