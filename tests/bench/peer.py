"""llama.cpp, driven through its C API as its own llama-bench drives it. Python adds microseconds to a token."""

import ctypes
import os
import random
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.bench import peer_build

# A flag in /proc/cpuinfo, and the name under which llama.cpp reports that it was built to use it.
VECTOR_FEATURES = {
    "avx2": "AVX2",
    "fma": "FMA",
    "f16c": "F16C",
    "avx_vnni": "AVX_VNNI",
    "avx512f": "AVX512",
    "avx512_vnni": "AVX512_VNNI",
    "asimd": "NEON",
    "asimddp": "DOTPROD",
    "i8mm": "MATMUL_INT8",
}
GGML_TYPES = {"f32": 0, "f16": 1, "q8_0": 8}
GGML_LOG_ERROR = 4


@dataclass(frozen=True)
class Settings:
    flash_attention: bool
    cache: str  # one of GGML_TYPES
    batch: int

    def __str__(self) -> str:
        return f"flash attention {'on' if self.flash_attention else 'off'}, {self.cache} cache, batch {self.batch}"


@dataclass(frozen=True)
class Speed:
    """In tokens a second."""

    prefill: float
    decode: float


def _log_errors(level: int, text: bytes, _: object) -> None:
    if level == GGML_LOG_ERROR:
        sys.stderr.write(text.decode(errors="replace"))


class Peer:
    """A checkpoint as llama.cpp's own converter and quantizer make it. The GGUF files are written to `scratch`."""

    def __init__(self, checkpoint: Path, scratch: Path, quant: str = "q8_0") -> None:
        os.environ["LLAMA_CPP_LIB_PATH"] = str(peer_build.build_library())
        sys.path.insert(0, str(peer_build.BINDINGS))
        import llama_cpp

        self._api = llama_cpp
        self._logger = llama_cpp.llama_log_callback(_log_errors)
        llama_cpp.llama_log_set(self._logger, None)
        llama_cpp.llama_backend_init()
        self.system_info: str = llama_cpp.llama_print_system_info().decode()
        self._require_vector_instructions()

        source, self.file = scratch / "f32.gguf", scratch / f"{quant}.gguf"
        if not source.exists():
            converter = peer_build.SOURCE / "convert_hf_to_gguf.py"
            peer_build.run_quietly(sys.executable, converter, checkpoint, "--outtype", "f32", "--outfile", source)
        options = llama_cpp.llama_model_quantize_default_params()
        if self.file != source:
            options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quant.upper()}")
            if llama_cpp.llama_model_quantize(bytes(source), bytes(self.file), ctypes.byref(options)) != 0:
                raise SystemExit(f"llama.cpp cannot make {self.file}")
        self._model = llama_cpp.llama_model_load_from_file(bytes(self.file), llama_cpp.llama_model_default_params())
        if not self._model:
            raise SystemExit(f"llama.cpp cannot load {self.file}")

    def _require_vector_instructions(self) -> None:
        offered = {VECTOR_FEATURES[flag] for flag in peer_build.cpu_flags() & VECTOR_FEATURES.keys()}
        if unused := offered - set(re.findall(r"(\w+) = 1", self.system_info)):
            raise SystemExit(
                f"llama.cpp was built without this CPU's {', '.join(sorted(unused))}, so a comparison would be unfair."
                f" Remove {peer_build.FOLDER}, and run again with a compiler that knows this CPU."
            )

    def _open_context(self, settings: Settings, threads: int, prompt_tokens: int, new_tokens: int) -> Any:
        options = self._api.llama_context_default_params()
        options.n_ctx = prompt_tokens + new_tokens
        options.n_batch = prompt_tokens
        options.n_ubatch = settings.batch
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(settings.flash_attention)
        options.type_k = options.type_v = GGML_TYPES[settings.cache]
        options.no_perf = True
        return self._api.llama_init_from_model(self._model, options)

    def logits(self, settings: Settings, threads: int, ids: list[int]) -> NDArray[np.float32]:
        """For every token."""
        api = self._api
        context, batch = self._open_context(settings, threads, len(ids), 0), api.llama_batch_init(len(ids), 0, 1)
        batch.n_tokens = len(ids)
        for index, token in enumerate(ids):
            batch.token[index], batch.pos[index], batch.logits[index] = token, index, True
            batch.n_seq_id[index], batch.seq_id[index][0] = 1, 0
        if not context or api.llama_decode(context, batch) != 0:
            raise SystemExit(f"llama_decode failed with {settings}")
        vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self._model))
        logits = np.array(np.ctypeslib.as_array(api.llama_get_logits(context), (len(ids), vocabulary)), np.float32)
        api.llama_batch_free(batch)
        api.llama_free(context)
        return logits

    def measure(self, settings: Settings, threads: int, prompt_tokens: int, new_tokens: int) -> Speed | None:
        """Times a prompt, and then single tokens after it. Returns None if the settings don't suit the model."""
        api = self._api
        context = self._open_context(settings, threads, prompt_tokens, new_tokens)
        if not context:
            return None

        vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self._model))

        def seconds_for(batch_sizes: list[int]) -> float:
            arrays = [(ctypes.c_int32 * size)(*random.choices(range(vocabulary), k=size)) for size in batch_sizes]
            batches = [api.llama_batch_get_one(array, len(array)) for array in arrays]  # logits of the last token only
            start = time.perf_counter()
            for batch in batches:
                if api.llama_decode(context, batch) != 0:
                    raise SystemExit(f"llama_decode failed with {settings}")
                api.llama_synchronize(context)
            return time.perf_counter() - start

        seconds_for([prompt_tokens, 1])  # touches the weights and every buffer
        api.llama_memory_clear(api.llama_get_memory(context), False)
        speed = Speed(prompt_tokens / seconds_for([prompt_tokens]), new_tokens / seconds_for([1] * new_tokens))
        api.llama_free(context)
        return speed
