"""Runs a model inside this process, through the C API, so that benchmarks can take short turns."""

import ctypes
import math
import random
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from tests.graphs.runner import Array

TYPES = {"float32": 1, "float16": 2, "int8": 4, "uint8": 5, "int32": 6, "int64": 7, "bool": 8}
PIXEL_FORMATS = ["nv12", "nv21", "i420", "yuyv", "rgb", "bgr"]


class DeviceOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("threads", c_int32),
        ("cache", c_char_p),
        ("flags", c_int * 2),
        ("communicator", c_void_p),
        ("timeout_ms", c_int32),
        ("f16_arithmetic", c_int),
        ("instructions", c_char_p),
        ("log", c_void_p * 2),
    ]


class Bound(ctypes.Structure):
    _fields_ = [("dimension", c_char_p), ("max", c_int64)]


class ExecutorOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("bounds", POINTER(Bound)),
        ("bound_count", c_size_t),
        ("priority", c_int32),
        ("submission_ms", c_int32),
        ("time_steps", c_int),
        ("stream", c_void_p),
    ]


class Tensor(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_int32),
        ("shape", c_int64 * 8),
        ("data", c_void_p),
    ]


class Plane(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("buffer", c_void_p),
        ("offset", c_size_t),
        ("bytes", c_size_t),
        ("stride", c_size_t),
    ]


class Frame(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("input", c_char_p),
        ("format", c_int),
        ("width", c_int32),
        ("height", c_int32),
        ("matrix", c_int),
        ("full_range", c_int),
        ("crop", POINTER(c_int32)),
        ("planes", Plane * 3),
        ("rotation", c_int32),
        ("flip", c_int),
    ]


def frame_of(pixel_format: str, width: int, height: int, *planes: Array, **fields: Any) -> Frame:
    """It borrows the planes, whose first axis is their rows. YUV is BT.601 unless `matrix` says otherwise."""
    listed = [Plane(p.ctypes.data, None, 0, (len(p) - 1) * p.strides[0] + p[0].size, p.strides[0]) for p in planes]
    if "crop" in fields:
        fields["crop"] = (c_int32 * 4)(*fields["crop"])
    fields = {"matrix": 1, "planes": (Plane * 3)(*listed), **fields}
    return Frame(ctypes.sizeof(Frame), None, 1 + PIXEL_FORMATS.index(pixel_format), width, height, **fields)


def tensors_of(arrays: Mapping[str, Array]) -> list[Tensor]:
    """They borrow the arrays."""
    return [
        Tensor(
            ctypes.sizeof(Tensor), name.encode(), TYPES[array.dtype.name], array.ndim, array.shape, array.ctypes.data
        )
        for name, array in arrays.items()
    ]


class Client:
    """Calls the C API, and raises its errors."""

    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library.resolve()))
        self.library.ingot_status_message.restype = c_char_p

    def call(self, name: str, *arguments: Any) -> None:
        function = getattr(self.library, f"ingot_{name}")
        function.restype = c_void_p
        if status := function(*arguments):
            raise RuntimeError(self.library.ingot_status_message(c_void_p(status)).decode())


class Executor(Client):
    def __init__(
        self,
        library: Path,
        path: Path,
        device_id: "str | Executor",
        threads: int,
        instructions: str = "",
        priority: int = 0,
        submission_ms: int = 0,
        **bounds: int,
    ) -> None:
        """In place of an id, it takes an executor whose device it is to share."""
        super().__init__(library)
        self.handle, self.device, model = c_void_p(), c_void_p(), c_void_p()
        options = DeviceOptions(ctypes.sizeof(DeviceOptions), threads, instructions=instructions.encode())
        listed = (Bound * len(bounds))(*(Bound(name.encode(), most) for name, most in bounds.items()))
        planned = ExecutorOptions(ctypes.sizeof(ExecutorOptions), listed, len(bounds), priority, submission_ms)
        if isinstance(device_id, str):
            self.call("device_open", device_id.encode(), byref(options), byref(self.device))
        self.call("model_open", bytes(path), None, byref(model))
        device: c_void_p = self.device if isinstance(device_id, str) else device_id.device
        self.call("executor_create", model, device, byref(planned), byref(self.handle))
        self.library.ingot_model_release(model)

    def run(self, inputs: list[Tensor]) -> None:
        for tensor in inputs:
            self.call("executor_set_input", self.handle, byref(tensor))
        self.call("executor_run", self.handle)

    def set_frame(self, frame: Frame) -> list[float]:
        """Gives the transform: x and y scale, x and y offset."""
        transform = (ctypes.c_double * 4)()
        self.call("executor_set_frame", self.handle, byref(frame), transform)
        return list(transform)

    def output(self, name: str, size: int) -> bytearray:
        """Its first `size` bytes."""
        tensor = POINTER(Tensor)()
        self.call("executor_output", self.handle, name.encode(), byref(tensor))
        return bytearray(ctypes.string_at(tensor.contents.data, size))

    def floats(self, name: str) -> Array:
        """A copy of an output in f32."""
        tensor = POINTER(Tensor)()
        self.call("executor_output", self.handle, name.encode(), byref(tensor))
        if tensor.contents.type != TYPES["float32"]:
            raise TypeError(f"The output {name} is not in f32")
        shape = tensor.contents.shape[: tensor.contents.rank]
        return np.frombuffer(self.output(name, 4 * math.prod(shape)), np.float32).reshape(shape)

    def close(self) -> None:
        self.library.ingot_executor_release(self.handle)
        self.library.ingot_device_release(self.device)


class Sequences:
    """Some that step together. The executor's library is libingot_text."""

    def __init__(self, executor: Executor, slots: range) -> None:
        self.executor, self.handles = executor, [c_void_p() for _ in slots]
        for slot, handle in zip(slots, self.handles, strict=True):
            executor.call("sequence_create", executor.handle, slot, byref(handle))

    def feed(self, count: int) -> None:
        for handle in self.handles:
            ids = (c_int32 * count)(*random.choices(range(32000), k=count))
            self.executor.call("sequence_append", handle, ids, c_size_t(count))
        self.executor.call("sequence_step", (c_void_p * len(self.handles))(*self.handles), c_size_t(len(self.handles)))

    def rewind(self, length: int) -> None:
        for handle in self.handles:
            self.executor.call("sequence_rewind", handle, c_size_t(length))

    def close(self) -> None:
        for handle in self.handles:
            self.executor.library.ingot_sequence_release(handle)
