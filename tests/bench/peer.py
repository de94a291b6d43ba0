"""llama.cpp, driven through its C API as its own llama-bench drives it. Python adds microseconds to a token."""

import ctypes
import functools
import os
import random
import re
import sys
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


def _log_errors(level: int, text: bytes, _: object) -> None:
    if level == GGML_LOG_ERROR:
        sys.stderr.write(text.decode(errors="replace"))


class Library:
    """A process can load one build: the native one, or one of peer_build.GGML_BUILDS."""

    def __init__(self, variant: str = "") -> None:
        if variant:
            ctypes.CDLL(str(peer_build.build_library(variant) / "libggml.so"), ctypes.RTLD_GLOBAL)
        os.environ["LLAMA_CPP_LIB_PATH"] = str(peer_build.build_library())
        sys.path.insert(0, str(peer_build.BINDINGS))
        import llama_cpp

        self.api = llama_cpp
        self._logger = llama_cpp.llama_log_callback(_log_errors)
        llama_cpp.llama_log_set(self._logger, None)
        llama_cpp.llama_backend_init()
        self.system_info: str = llama_cpp.llama_print_system_info().decode()
        flags = {"avx2", "fma", "f16c"} if variant == "avx2" else peer_build.cpu_flags() & VECTOR_FEATURES.keys()
        used = set(re.findall(r"(\w+) = 1", self.system_info)) & set(VECTOR_FEATURES.values())
        if differing := {VECTOR_FEATURES[flag] for flag in flags} ^ (used - {"FMA"} if "asimd" in flags else used):
            raise SystemExit(
                f"llama.cpp's build is wrong about {', '.join(sorted(differing))}, so a comparison would be unfair."
                f" Remove {peer_build.FOLDER}, and run again with a compiler that knows this CPU."
            )
        if variant == "vulkan" and not llama_cpp.llama_supports_gpu_offload():
            raise SystemExit("llama.cpp found no Vulkan device")

    def quantize(self, source: Path, quant: str, target: Path, pure: bool = False) -> None:
        options = self.api.llama_model_quantize_default_params()
        options.ftype = getattr(self.api, f"LLAMA_FTYPE_MOSTLY_{quant.upper()}")
        options.pure = pure
        if self.api.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(options)) != 0:
            raise SystemExit(f"llama.cpp cannot make {target}")


@functools.cache
def library(variant: str) -> Library:
    return Library(variant)


def gguf_of(checkpoint: Path, folder: Path, quant: str, variant: str = "", pure: bool = False) -> Path:
    """As llama.cpp's own converter and quantizer make it, in `folder`. A pure file mixes in no wider type."""
    source, target, loaded = folder / "f32.gguf", folder / f"{quant}.gguf", library(variant)
    if not source.exists():
        converter = peer_build.SOURCE / "convert_hf_to_gguf.py"
        peer_build.run_quietly(sys.executable, converter, checkpoint, "--outtype", "f32", "--outfile", source)
    if target != source:
        loaded.quantize(source, quant, target, pure)
    return target


class Peer:
    """A GGUF file, loaded."""

    def __init__(self, file: Path, variant: str = "") -> None:
        self.api, self.file = library(variant).api, file
        self.model = self.api.llama_model_load_from_file(bytes(file), self.api.llama_model_default_params())
        if not self.model:
            raise SystemExit(f"llama.cpp cannot load {file}")
        self.vocabulary: int = self.api.llama_vocab_n_tokens(self.api.llama_model_get_vocab(self.model))

    def close(self) -> None:
        self.api.llama_model_free(self.model)

    def logits(self, settings: Settings, threads: int, ids: list[int]) -> NDArray[np.float32]:
        """For every token."""
        api, session = self.api, Session(self, settings, threads, len(ids))
        batch = api.llama_batch_init(len(ids), 0, 1)
        batch.n_tokens = len(ids)
        for index, token in enumerate(ids):
            batch.token[index], batch.pos[index], batch.logits[index] = token, index, True
            batch.n_seq_id[index], batch.seq_id[index][0] = 1, 0
        session.decode(batch)
        rows = np.ctypeslib.as_array(api.llama_get_logits(session.context), (len(ids), self.vocabulary))
        logits = np.array(rows, np.float32)
        api.llama_batch_free(batch)
        session.close()
        return logits


class Session:
    """One sequence. With `idle`, each graph is cut short after its first node."""

    def __init__(self, peer: Peer, settings: Settings, threads: int, length: int, idle: bool = False) -> None:
        self.api, self.peer, self.settings, self.threads, self.length = peer.api, peer, settings, threads, length
        options = self.api.llama_context_default_params()
        options.n_ctx = options.n_batch = length
        options.n_ubatch = settings.batch
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(settings.flash_attention)
        options.type_k = options.type_v = GGML_TYPES[settings.cache]
        options.no_perf = True
        if idle:
            options.cb_eval = self._stop = self.api.ggml_backend_sched_eval_callback(lambda _, asking, __: asking)
        self.context = self.api.llama_init_from_model(peer.model, options)
        if not self.context:
            raise SystemExit(f"llama.cpp refuses {settings}")

    def decode(self, batch: Any) -> None:
        if self.api.llama_decode(self.context, batch) != 0:
            raise SystemExit(f"llama_decode failed with {self.settings}")
        self.api.llama_synchronize(self.context)

    def feed(self, count: int) -> None:
        """Computes the logits of the last token only."""
        ids = (ctypes.c_int32 * count)(*random.choices(range(self.peer.vocabulary), k=count))
        self.decode(self.api.llama_batch_get_one(ids, count))

    def rewind(self, length: int) -> None:
        self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, length, -1)

    def skip(self, count: int) -> None:
        """Begins with so many positions of zeros, which saves minutes of prefill. They are read like any others."""
        idle = Session(self.peer, self.settings, self.threads, self.length, idle=True)
        idle.feed(count)
        state = (ctypes.c_uint8 * self.api.llama_state_seq_get_size(idle.context, 0))()
        self.api.llama_state_seq_get_data(idle.context, state, len(state), 0)
        idle.close()
        self.api.llama_state_seq_set_data(self.context, state, len(state), 0)
        if self.api.llama_memory_seq_pos_max(self.api.llama_get_memory(self.context), 0) != count - 1:
            raise SystemExit("llama.cpp did not take the cache")

    def close(self) -> None:
        self.api.llama_free(self.context)
