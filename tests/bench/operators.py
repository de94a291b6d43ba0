"""Races each ONNX operator alone against ONNX Runtime, at a usual size and at ten times that."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.bench import onnxruntime_peer
from tests.bench.figures import Race, Result, geometric_mean, in_turns, seconds_of
from tests.bench.library import Executor, tensors_of
from tests.bench.limits import Machine
from tests.bench.operator_cases import CASES, Case, Sized
from tests.graphs.runner import Array, Runner

SIZES = {"usual size": 1, "ten times the size": 10}
GOAL, MEAN_GOAL = 0.5, 1.2
TURN_SECONDS, PAUSE_SECONDS = 0.015, 0.005
RIVAL = "ONNX Runtime"
LISTED = 10


def rate(run: Callable[[], object]) -> float:
    """Runs a second, by the median run of a short turn. The first run only warms the caches."""
    end = time.perf_counter() + TURN_SECONDS
    run()
    times = [seconds_of(run)]
    while time.perf_counter() < end:
        times.append(seconds_of(run))
    return 1 / statistics.median(times)


def is_right(ours: Array, theirs: Array) -> bool:
    """This only keeps a wrong result from counting as fast. The tests in tests/graphs hold the real bounds."""
    error = np.abs(ours.astype(float) - theirs.astype(float)).max()
    if theirs.dtype.kind == "f":
        return bool(error <= 1e-3 * np.abs(theirs).max())
    return bool(error <= (1 if theirs.dtype == np.uint8 else 0))  # A code may round the other way.


def race(machine: Machine, title: str, case: Case, scale: int, folder: Path) -> Race:
    net = Sized(scale)
    source = net.save(folder / "model.onnx", case(net))
    peer = onnxruntime_peer.Session(source, net.values, machine.threads)
    model = Runner(machine.ingot).convert(source, folder / "model.ingot")
    with closing(Executor(machine.build / "lib/libingot.so", model, "cpu", machine.threads)) as executor:
        executor.run(tensors_of(net.values))
        run = partial(executor.run, [])  # The inputs stay set, as the peer's stay bound.
        expected = peer.first_output()
        ours = np.frombuffer(executor.output(peer.outputs[0], expected.nbytes), expected.dtype)
        if not is_right(ours, expected.reshape(-1)):
            raise SystemExit(f"{title}: our result differs from {RIVAL}'s")
        rates = in_turns({"ours": partial(rate, run), RIVAL: partial(rate, peer.run)}, machine.rounds, PAUSE_SECONDS)
    return Race(title, "runs/s", rates["ours"], RIVAL, rates[RIVAL], GOAL, heading="the slowest operators")


def races(machine: Machine) -> Iterator[Result]:
    """It prints every race. They are too many for a table, so its results are the worst of them, and their mean."""
    done: list[Race] = []
    with TemporaryDirectory() as folder:
        for name, case in CASES.items():
            for size, scale in SIZES.items():
                if machine.wants(title := f"{name}, {size}"):
                    done.append(race(machine, title, case, scale, Path(folder)))
                    print(done[-1], flush=True)
    if done:
        mean = geometric_mean("operators", done, MEAN_GOAL)
        yield replace(mean, cells=mean.cells | {f"races below {GOAL}": str(sum(not one.meets_goal for one in done))})
        yield from sorted(done, key=lambda one: one.value)[:LISTED]
