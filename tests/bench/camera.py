"""The preprocessing of a 1080p frame, against OpenCV's calls for the same work."""

import ctypes
import itertools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2

from tests.bench.figures import Race, in_turns, rate_of
from tests.bench.library import Executor, frame_of
from tests.bench.limits import Machine
from tests.camera.references import echo_model, letterbox, noise, to_rgb
from tests.graphs.runner import Array, Runner

WIDTH, HEIGHT, GOAL = 1920, 1080, 1
DETECTOR = {"size": [640, 640], "resize": "letterbox", "pad": 114}
CLASSIFIER = {"size": [224, 224], "resize": "crop", "crop": 0.875}
FILTERS = {"bilinear": cv2.INTER_LINEAR, "antialiased": cv2.INTER_AREA}


def for_detector(pixel_format: str, frame: Array, interpolation: int) -> object:
    # BGR needs no conversion, since the last call can swap the channels.
    picture = frame if pixel_format == "bgr" else to_rgb(pixel_format, frame)
    return cv2.dnn.blobFromImage(letterbox(picture, 640, 640, interpolation), 1 / 255, swapRB=pixel_format == "bgr")


def for_classifier(pixel_format: str, frame: Array, interpolation: int) -> object:
    picture = frame if pixel_format == "bgr" else to_rgb(pixel_format, frame)
    middle = cv2.resize(picture[67:1012, 488:1433], (224, 224), interpolation=interpolation)
    return cv2.dnn.blobFromImage(middle, 1 / 255, swapRB=pixel_format == "bgr")


TARGETS = {"640 letterbox": (DETECTOR, for_detector), "224 crop": (CLASSIFIER, for_classifier)}


def prepare_opencv(threads: int) -> None:
    """OpenCV's Python calls allocate their results. A C++ program would keep them, and pay for no fresh pages."""
    trim_threshold, mmap_threshold = -1, -3  # from <malloc.h>
    libc = ctypes.CDLL(None)
    if not (libc.mallopt(trim_threshold, 1 << 30) and libc.mallopt(mmap_threshold, 32 << 20)):
        raise RuntimeError("mallopt failed, so OpenCV would be timed unfairly")
    cv2.setNumThreads(threads)


def race(machine: Machine, title: str, target: str, kind: str, pixel_format: str, width: int, height: int) -> Race:
    """`target` is one of TARGETS, and `kind` is one of FILTERS."""
    (recipe, peer), data = TARGETS[target], noise(pixel_format, width, height)
    with tempfile.TemporaryDirectory() as folder:
        model = echo_model(Runner(machine.ingot), Path(folder), {**recipe, "antialias": kind == "antialiased"})
        with closing(Executor(machine.build / "lib/libingot.so", model, "cpu", machine.threads)) as executor:
            runs: dict[str, Callable[[], object]] = {
                "ours": partial(executor.set_frame, frame_of(pixel_format, width, height, data)),
                "OpenCV": partial(peer, pixel_format, data, FILTERS[kind]),
            }
            rates = in_turns({name: partial(rate_of, run, 40, 0) for name, run in runs.items()}, machine.rounds)
    return Race(title, "frames/s", rates["ours"], "OpenCV", rates["OpenCV"], GOAL)


def races(machine: Machine) -> Iterator[Race]:
    prepare_opencv(machine.threads)
    for target, kind, pixel_format in itertools.product(TARGETS, FILTERS, ("nv12", "yuyv", "bgr")):
        if machine.wants(title := f"{target}, {kind}, {pixel_format.upper()}"):
            yield race(machine, title, target, kind, pixel_format, WIDTH, HEIGHT)
