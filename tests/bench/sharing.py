"""How long a detector's frames take while a language model reads prompts on the same device."""

import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tests.bench.figures import Figure
from tests.bench.library import Executor, Sequences, frame_of
from tests.bench.limits import Machine
from tests.camera.references import noise
from tests.graphs.net import Net
from tests.graphs.runner import Runner
from tests.oracles.checkpoints import real_checkpoint

FRAMES, TOKENS = 60, 256


def small_detector(runner: Runner, folder: Path) -> Path:
    net = Net()
    maps, channels = net.input("image", 1, 3, 320, 320), 3
    for index in range(12):
        wider, stride = 16 << index // 3, 2 if index % 3 == 0 else 1
        weights = net.weights(wider, channels, 3, 3, scale=(9 * channels) ** -0.5)
        maps, channels = net.Relu(net.Conv(maps, weights, pads=[1] * 4, strides=[stride] * 2)), wider
    (folder / "recipe.json").write_text('{"resize": "letterbox", "antialias": false}')
    return runner.convert(
        net.save(folder / "d.onnx", maps), folder / "d.ingot", "--preprocess", str(folder / "recipe.json")
    )


def latencies(detector: Executor, period: float) -> list[float]:
    pixels, times = noise("nv12", 1280, 720), []
    for _ in range(FRAMES):
        start = time.perf_counter()
        detector.set_frame(frame_of("nv12", 1280, 720, pixels))
        detector.run([])
        times.append(time.perf_counter() - start)
        time.sleep(max(period - times[-1], 0))
    return times


def beside(detector: Executor, talker: Executor, period: float, tokens: int) -> tuple[list[float], float]:
    """The frames' times, and the tokens a second."""
    done, rates = threading.Event(), []
    with closing(talker), closing(Sequences(talker, range(1))) as sequence:

        def read_prompts() -> None:
            while not done.is_set():
                start = time.perf_counter()
                sequence.rewind(0)
                sequence.feed(tokens)
                rates.append(tokens / (time.perf_counter() - start))

        for _ in range(7):  # so that a budget has been measured
            sequence.rewind(0)
            sequence.feed(tokens)
        thread = threading.Thread(target=read_prompts)
        thread.start()
        times = latencies(detector, period)
        done.set()
        thread.join()
    return times, statistics.median(rates)


def races(machine: Machine) -> Iterator[Figure]:
    runner, library = Runner(machine.ingot), machine.build / "lib/libingot_text.so"
    with tempfile.TemporaryDirectory() as folder:
        detector = Executor(library, small_detector(runner, Path(folder)), machine.device, machine.threads)
        decoder = runner.convert(real_checkpoint(), Path(folder, "decoder.ingot"))
        usual = statistics.median(latencies(detector, 0))

        def figure(title: str, times: list[float], rate: float | None) -> Figure:
            median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            cells = {
                "a frame's median, ms": f"{1000 * median:.1f}",
                "its 95th percentile, over a frame's time alone": f"{high / usual:.2f}",
                "the model's tokens a second": f"{rate:.0f}" if rate else "",
            }
            return Figure(title, cells, high / usual, "the language model")

        yield figure("is absent", latencies(detector, 3 * usual), None)
        cases = {"has the same priority": (0, 0), "has a lower priority": (-1, 0)}
        if machine.device != "cpu":
            cases["has a lower priority, and a budget of 5 ms"] = (-1, 5)
        for title, (priority, budget) in cases.items():
            talker = Executor(library, decoder, detector, 0, "", priority, budget, context=TOKENS)
            yield figure(title, *beside(detector, talker, 3 * usual, TOKENS))
