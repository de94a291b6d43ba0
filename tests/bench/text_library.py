"""A model's tokenizer and encoder inside this process, through the C API of libingot_text."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int32, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from tests.bench.library import Client, DeviceOptions
from tests.graphs.runner import Array


class Prompt(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("text", c_char_p),
        ("text_bytes", c_size_t),
        ("messages", c_void_p),
        ("message_count", c_size_t),
        ("bare", c_int),
        ("plain", c_int),
        ("pair", c_char_p),
        ("pair_bytes", c_size_t),
    ]


class Vectors(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("width", c_size_t), ("values", POINTER(c_float)), ("dropped_tokens", c_void_p)]


def prompt_of(text: str) -> Prompt:
    encoded = text.encode()
    return Prompt(ctypes.sizeof(Prompt), encoded, len(encoded))


class Tokenizer(Client):
    def __init__(self, library: Path, path: Path) -> None:
        super().__init__(library)
        self.handle, model = c_void_p(), c_void_p()
        self.call("model_open", bytes(path), None, byref(model))
        self.call("tokenizer_create", model, byref(self.handle))
        self.library.ingot_model_release(model)

    def encode(self, text: str) -> Array:
        ids, count = POINTER(c_int32)(), c_size_t()
        self.call("tokenizer_encode", self.handle, byref(prompt_of(text)), byref(ids), byref(count))
        return np.frombuffer(ctypes.string_at(ids, 4 * count.value), np.int32)

    def close(self) -> None:
        self.library.ingot_tokenizer_release(self.handle)


class Encoder(Client):
    """It runs on the CPU."""

    def __init__(self, library: Path, path: Path, threads: int) -> None:
        super().__init__(library)
        self.handle, self.device, model = c_void_p(), c_void_p(), c_void_p()
        self.call(
            "device_open", b"cpu", byref(DeviceOptions(ctypes.sizeof(DeviceOptions), threads)), byref(self.device)
        )
        self.call("model_open", bytes(path), None, byref(model))
        self.call("encoder_create", model, self.device, None, byref(self.handle))
        self.library.ingot_model_release(model)

    def embed(self, texts: Sequence[str]) -> Array:
        prompts = (POINTER(Prompt) * len(texts))(*(ctypes.pointer(prompt_of(text)) for text in texts))
        vectors = POINTER(Vectors)()
        self.call("encoder_run", self.handle, prompts, c_size_t(len(texts)), byref(vectors))
        return np.array(np.ctypeslib.as_array(vectors.contents.values, (len(texts), vectors.contents.width)))

    def close(self) -> None:
        self.library.ingot_encoder_release(self.handle)
        self.library.ingot_device_release(self.device)
