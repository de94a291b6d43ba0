"""Language models against llama.cpp, which gets its best settings for each phase."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from tests.bench import peer_build
from tests.bench.figures import Race, in_turns, seconds_of
from tests.bench.library import Executor, Sequences
from tests.bench.limits import LAVAPIPE, Machine
from tests.bench.peer import Peer, Session, Settings, gguf_of, library
from tests.bench.shapes import SHAPES, write_checkpoint, write_gguf
from tests.oracles.cache import cached_folder
from tests.oracles.checkpoints import real_checkpoint

REAL = "SmolLM2-135M"
MODELS = [REAL, *SHAPES]
QUANTS = {8: ("w8a8c8", "q8_0"), 4: ("w4a8c8", "q4_0")}
PROMPT, LONG_PROMPT, NEW_TOKENS, TOGETHER = 512, 4000, 16, 4
# A quantized cache needs flash attention.
ATTENTION_CHOICES = [(False, "f16"), (False, "f32"), (True, "f16"), (True, "f32"), (True, "q8_0")]
SETTINGS = [Settings(flash, cache, PROMPT) for flash, cache in ATTENTION_CHOICES]
VARIANTS = {"": "", "no-amx": ", no AMX", "avx2": ", AVX2", "vulkan": ", Vulkan"}  # and how a title names them
PREFILL_GOALS = {(True, 8): 4, (True, 4): 2.5, (False, 8): 2, (False, 4): 1.7}  # with VNNI, and bits


def checkpoint_of(name: str) -> Path:
    if name == REAL:
        return real_checkpoint()
    return cached_folder(name, SHAPES[name], lambda folder: write_checkpoint(folder, SHAPES[name]))


def our_file(machine: Machine, name: str, bits: int) -> Path:
    """Calibration takes long, and changes no step."""

    def make(folder: Path) -> None:
        options = ["--quant", QUANTS[bits][0], "--plain-rounding", "--no-report", "--max-context", "8192"]
        peer_build.run_quietly(machine.ingot, "convert", checkpoint_of(name), *options, "-o", folder / "model.ingot")

    return cached_folder(f"{name}-{bits}", machine.converter, make) / "model.ingot"


def their_file(name: str, bits: int, variant: str) -> Path:
    def make(folder: Path) -> None:
        if name != REAL:
            write_gguf(checkpoint_of(name), SHAPES[name], folder / "f32.gguf")
        for _, quant in QUANTS.values():
            gguf_of(checkpoint_of(name), folder, quant, variant)
        (folder / "f32.gguf").unlink()

    return cached_folder(f"{name}-gguf", peer_build.VERSION, make) / f"{QUANTS[bits][1]}.gguf"


def prefill_rate(session: Session | Sequences, tokens: int) -> Callable[[], float]:
    def trial() -> float:
        session.rewind(0)
        return tokens / seconds_of(lambda: session.feed(tokens))

    return trial


def decode_rate(session: Session | Sequences, depth: int, tokens: int = NEW_TOKENS) -> Callable[[], float]:
    def trial() -> float:
        session.rewind(depth)
        session.feed(1)  # wakes the threads
        return tokens / seconds_of(lambda: [session.feed(1) for _ in range(tokens)])

    return trial


class Contest:
    def __init__(self, machine: Machine, name: str, bits: int, variant: str, stack: ExitStack) -> None:
        self.machine, self.bits, self.variant, self.stack = machine, bits, variant, stack
        self.title = f"{name}, {bits} bits" + VARIANTS[variant]
        self.file = our_file(machine, name, bits)
        self.peer = stack.enter_context(closing(Peer(their_file(name, bits, variant), variant)))

    def ours(self, depth: int, count: int = 1) -> Sequences:
        executor = Executor(
            self.machine.build / "lib/libingot_text.so",
            self.file,
            "vulkan" if self.variant == "vulkan" else "cpu",
            self.machine.threads,
            "avx2" if self.variant == "avx2" else "",
            context=depth + 2 * NEW_TOKENS,
            sequences=count,
            rows=count,
        )
        self.stack.enter_context(closing(executor))
        sequences = self.stack.enter_context(closing(Sequences(executor, range(count))))
        sequences.feed(depth)
        return sequences

    def theirs(self, settings: Settings, depth: int) -> Session:
        session = Session(self.peer, settings, self.machine.threads, depth + 2 * NEW_TOKENS)
        return self.stack.enter_context(closing(session))

    def best_decoder(self, depth: int) -> Session:
        """A setting counts at its fastest, because noise only slows it."""
        sessions = [self.theirs(settings, depth) for settings in SETTINGS]
        for session in sessions:
            session.skip(depth)
        rates = in_turns({session: decode_rate(session, depth, 2) for session in sessions}, 3)
        return max(rates, key=lambda session: max(rates[session]))

    def best_prefiller(self, tokens: int) -> Session:
        """It tries a prompt once with each setting, then the best with shorter batches, then the best three again."""
        rates: dict[Settings, float] = {}
        sessions: dict[Settings, Session] = {}

        def attempt(candidates: list[Settings]) -> list[Settings]:
            for settings in candidates:
                session = sessions[settings] = sessions.get(settings) or self.theirs(settings, tokens)
                rates[settings] = max(rates.get(settings, 0), prefill_rate(session, tokens)())
            return sorted(rates, key=lambda settings: -rates[settings])

        best = attempt(SETTINGS)[0]
        ranked = attempt([Settings(best.flash_attention, best.cache, batch) for batch in (256, 128) if batch < tokens])
        return sessions[attempt(ranked[:3])[0]]

    def prefill(self, tokens: int = PROMPT) -> Iterator[Race]:
        theirs = self.best_prefiller(tokens)
        trials = {"ours": prefill_rate(self.ours(tokens), tokens), "theirs": prefill_rate(theirs, tokens)}
        rates = in_turns(trials, self.machine.rounds)
        vnni = "avx512_vnni" in peer_build.cpu_flags() and self.variant != "avx2"
        goal = 1 if self.variant == "vulkan" else PREFILL_GOALS[vnni, self.bits]
        yield Race(
            f"{self.title}, prefill",
            "tokens/s",
            rates["ours"],
            "llama.cpp",
            rates["theirs"],
            goal,
            str(theirs.settings),
        )

    def decode(self, depth: int = PROMPT, tokens: int = NEW_TOKENS) -> Iterator[Race]:
        theirs, on_cpu = self.best_decoder(depth), self.variant != "vulkan"
        trials = {"ours": decode_rate(self.ours(depth), depth, tokens), "theirs": decode_rate(theirs, depth, tokens)}
        if on_cpu:
            trials["read"] = self.machine.read_rate
            trials["together"] = decode_rate(self.ours(depth, TOGETHER), depth)
        rates = in_turns(trials, self.machine.rounds * (3 if on_cpu else 1))
        note, goal = str(theirs.settings), 1.0
        if on_cpu:
            facts = json.loads(subprocess.check_output([self.machine.ingot, "inspect", self.file, "--json"]))
            limits = [read * 1e9 / facts["weight_bytes"] for read in rates["read"]]
            share = statistics.median(our / limit for our, limit in zip(rates["ours"], limits, strict=True))
            note += f"; our weights stream at {share:.0%} of {statistics.median(rates['read']):.1f} GB/s"
            goal = min(1.3, 0.85 * statistics.median(limits) / statistics.median(rates["theirs"]))
        yield Race(f"{self.title}, decode", "tokens/s", rates["ours"], "llama.cpp", rates["theirs"], goal, note)
        if on_cpu:
            together = [TOGETHER * rate for rate in rates["together"]]
            yield Race(f"{self.title}, {TOGETHER} sequences", "tokens/s", together, "one", rates["ours"], 2.5)

    def long(self) -> Iterator[Race]:
        theirs = self.best_decoder(LONG_PROMPT)
        trials = {"ours": decode_rate(self.ours(LONG_PROMPT), LONG_PROMPT), "theirs": decode_rate(theirs, LONG_PROMPT)}
        rates = in_turns(trials, self.machine.rounds)
        title = f"{self.title}, decode after {LONG_PROMPT}"
        yield Race(title, "tokens/s", rates["ours"], "llama.cpp", rates["theirs"], 1.5, str(theirs.settings))


def races(machine: Machine, variant: str) -> Iterator[Race]:
    """`variant` is llama.cpp's build. A software GPU is slow, so it gets one model and a short prompt."""
    if variant == "avx2" and "avx512f" not in peer_build.cpu_flags():
        return  # the native race is that one, or there is no AVX2
    if variant == "no-amx" and "amx_int8" not in peer_build.cpu_flags():
        return  # the native race is that one
    if variant == "vulkan":
        os.environ |= {"VK_ICD_FILENAMES": LAVAPIPE, "GGML_VK_VISIBLE_DEVICES": "0"}  # or ggml passes over it
    print(f"llama.cpp of llama-cpp-python {peer_build.VERSION}: {library(variant).system_info}", flush=True)
    phases: dict[str, Callable[[Contest], Iterator[Race]]] = {"prefill": Contest.prefill}
    if variant == "":
        phases |= {"decode": Contest.decode, "long": Contest.long}
    if variant == "vulkan":
        phases = {"prefill": lambda contest: contest.prefill(64), "decode": lambda contest: contest.decode(64, 2)}
    for name in [REAL] if variant == "vulkan" else MODELS:
        for bits in QUANTS:
            for phase, run in phases.items():
                if machine.wants(f"{name}, {bits} bits, {phase}"):
                    with ExitStack() as stack:
                        yield from run(Contest(machine, name, bits, variant, stack))
