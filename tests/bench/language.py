"""Language models against llama.cpp, which gets its best settings for each phase."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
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
QUANTS = {8: "w8a8c8", 4: "w4a8c8"}
# Prefill is against the fastest of these types, and decoding is against the first.
PEER_TYPES = {8: ["q8_0"], 4: ["q4_0", "q4_k_s", "iq4_xs"]}
PROMPT, LONG_PROMPT, LONG_CONTEXT, NEW_TOKENS, TOGETHER = 512, 4096, 4000, 16, 4
# A quantized cache needs flash attention.
ATTENTION_CHOICES = [(False, "f16"), (False, "f32"), (True, "f16"), (True, "f32"), (True, "q8_0")]
SETTINGS = [Settings(flash, cache, PROMPT) for flash, cache in ATTENTION_CHOICES]
USUAL_SETTINGS = Settings(True, "f16", PROMPT)
VARIANTS = {"": "", "no-amx": ", no AMX", "avx2": ", AVX2", "vulkan": ", Vulkan"}  # and how a title names them
PREFILL_GOALS = {(True, 8): 5, (True, 4): 3, (False, 8): 2, (False, 4): 1.7}  # with VNNI, and bits
Choice = tuple[str, Settings]  # with one of PEER_TYPES
Phases = dict[str, Callable[["Contest"], Iterator[Race]]]


def checkpoint_of(name: str) -> Path:
    if name == REAL:
        return real_checkpoint()
    return cached_folder(name, SHAPES[name], lambda folder: write_checkpoint(folder, SHAPES[name]))


def our_file(machine: Machine, name: str, bits: int) -> Path:
    """Calibration takes long, and changes no step."""

    def make(folder: Path) -> None:
        options = ["--quant", QUANTS[bits], "--plain-rounding", "--no-report", "--max-context", "8192"]
        peer_build.run_quietly(machine.ingot, "convert", checkpoint_of(name), *options, "-o", folder / "model.ingot")

    return cached_folder(f"{name}-{bits}", machine.converter, make) / "model.ingot"


def their_file(name: str, quant: str, variant: str) -> Path:
    """By default, Q4_K and IQ4_XS keep some matrices in wider and slower types, so their files here are pure."""

    def make(folder: Path) -> None:
        if name != REAL:
            write_gguf(checkpoint_of(name), SHAPES[name], folder / "f32.gguf")
        for types in PEER_TYPES.values():
            for each in types:
                gguf_of(checkpoint_of(name), folder, each, variant, pure=each != types[0])
        (folder / "f32.gguf").unlink()

    return cached_folder(f"{name}-gguf", [peer_build.VERSION, PEER_TYPES], make) / f"{quant}.gguf"


def prefill_rate(session: Session | Sequences, tokens: int, depth: int = 0) -> Callable[[], float]:
    def trial() -> float:
        session.rewind(depth)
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
        self.machine, self.name, self.bits, self.variant, self.stack = machine, name, bits, variant, stack
        self.title = f"{name}, {bits} bits" + VARIANTS[variant]
        self.file = our_file(machine, name, bits)
        self.peers: dict[str, Peer] = {}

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

    def theirs(self, quant: str, settings: Settings, depth: int) -> Session:
        if quant not in self.peers:
            peer = Peer(their_file(self.name, quant, self.variant), self.variant)
            self.peers[quant] = self.stack.enter_context(closing(peer))
        session = Session(self.peers[quant], settings, self.machine.threads, depth + 2 * NEW_TOKENS)
        return self.stack.enter_context(closing(session))

    def best_decoder(self, depth: int) -> Session:
        """A setting counts at its fastest, because noise only slows it."""
        sessions = [self.theirs(PEER_TYPES[self.bits][0], settings, depth) for settings in SETTINGS]
        for session in sessions:
            session.skip(depth)
        rates = in_turns({session: decode_rate(session, depth, 2) for session in sessions}, 3)
        return max(rates, key=lambda session: max(rates[session]))

    def best_prefiller(self, tokens: int) -> Session:
        """It tries each type twice, the best with each setting, that with shorter batches, and the best three again.

        Of a long prompt it tries only the batch in the middle, which has the average amount of attention.
        """
        tried = min(tokens, PROMPT)
        depth = (tokens - tried) // 2
        rates: dict[Choice, float] = {}
        sessions: dict[Choice, Session] = {}

        def attempt(choices: list[Choice]) -> list[Choice]:
            for choice in choices:
                if choice not in sessions:
                    sessions[choice] = self.theirs(*choice, tokens)
                    if depth:
                        sessions[choice].skip(depth)
                rates[choice] = max(rates.get(choice, 0), prefill_rate(sessions[choice], tried, depth)())
            return sorted(rates, key=lambda choice: -rates[choice])

        types = PEER_TYPES[self.bits]
        quant = attempt([(each, USUAL_SETTINGS) for each in types] * 2)[0][0] if len(types) > 1 else types[0]
        best = attempt([(quant, settings) for settings in SETTINGS])[0][1]
        ranked = attempt([(quant, replace(best, batch=batch)) for batch in (256, 128) if batch < tokens])
        return sessions[attempt(ranked[:3])[0]]

    def race(
        self, phase: str, rates: dict[str, list[float]], theirs: Session, goal: float, details: dict[str, str]
    ) -> Race:
        rival = f"llama.cpp {theirs.peer.file.stem.upper()}"
        title, note = f"{self.title}, {phase}", str(theirs.settings)
        return Race(title, "tokens/s", rates["ours"], rival, rates["theirs"], goal, note, phase, details)

    def prefill(self, tokens: int = PROMPT) -> Iterator[Race]:
        theirs = self.best_prefiller(tokens)
        trials = {"ours": prefill_rate(self.ours(tokens), tokens), "theirs": prefill_rate(theirs, tokens)}
        rates = in_turns(trials, self.machine.few_rounds if tokens > PROMPT else self.machine.rounds)
        vnni = "avx512_vnni" in peer_build.cpu_flags() and self.variant != "avx2"
        goal = 1 if self.variant == "vulkan" else PREFILL_GOALS[vnni, self.bits]
        yield self.race(f"prefill of {tokens}", rates, theirs, goal, {})

    def decode(self, depth: int = PROMPT, tokens: int = NEW_TOKENS) -> Iterator[Race]:
        theirs, on_cpu = self.best_decoder(depth), self.variant != "vulkan"
        trials = {"ours": decode_rate(self.ours(depth), depth, tokens), "theirs": decode_rate(theirs, depth, tokens)}
        if on_cpu:
            trials["read"] = self.machine.read_rate
            trials["together"] = decode_rate(self.ours(depth, TOGETHER), depth)
        rates = in_turns(trials, self.machine.rounds * (3 if on_cpu else 1))
        details, goal = {}, 1.0
        if on_cpu:
            facts = json.loads(subprocess.check_output([self.machine.ingot, "inspect", self.file, "--json"]))
            limits = [read * 1e9 / facts["weight_bytes"] for read in rates["read"]]
            share = statistics.median(our / limit for our, limit in zip(rates["ours"], limits, strict=True))
            details["weights, as a share of read bandwidth"] = f"{share:.0%}"
            goal = min(1.3, 0.85 * statistics.median(limits) / statistics.median(rates["theirs"]))
        yield self.race(f"decode after {depth}", rates, theirs, goal, details)
        if on_cpu:
            together, phase = [TOGETHER * rate for rate in rates["together"]], f"{TOGETHER} sequences"
            yield Race(f"{self.title}, {phase}", "tokens/s", together, "our one", rates["ours"], 2.5, heading=phase)

    def long_decode(self, depth: int = LONG_CONTEXT) -> Iterator[Race]:
        theirs = self.best_decoder(depth)
        trials = {"ours": decode_rate(self.ours(depth), depth), "theirs": decode_rate(theirs, depth)}
        yield self.race(f"decode after {depth}", in_turns(trials, self.machine.rounds), theirs, 1.5, {})


def races_of(machine: Machine, variant: str, phases: Phases) -> Iterator[Race]:
    print(f"llama.cpp of llama-cpp-python {peer_build.VERSION}: {library(variant).system_info}", flush=True)
    for name in [REAL] if variant == "vulkan" else MODELS:
        for bits in QUANTS:
            for phase, run in phases.items():
                if machine.wants(f"{name}, {bits} bits{VARIANTS[variant]}, {phase}"):
                    with ExitStack() as stack:
                        yield from run(Contest(machine, name, bits, variant, stack))


def races(machine: Machine, variant: str) -> Iterator[Race]:
    """`variant` is llama.cpp's build. A software GPU is slow, so it gets one model and a short prompt."""
    if variant == "avx2" and "avx512f" not in peer_build.cpu_flags():
        return  # the native race is that one, or there is no AVX2
    if variant == "no-amx" and "amx_int8" not in peer_build.cpu_flags():
        return  # the native race is that one
    phases: Phases = {f"prefill of {PROMPT}": Contest.prefill}
    if variant == "":
        phases |= {f"decode after {PROMPT}": Contest.decode, f"decode after {LONG_CONTEXT}": Contest.long_decode}
    if variant == "vulkan":
        os.environ |= {"VK_ICD_FILENAMES": LAVAPIPE, "GGML_VK_VISIBLE_DEVICES": "0"}  # or ggml passes over it
        phases = {
            "prefill of 64": lambda contest: contest.prefill(64),
            "decode after 64": lambda contest: contest.decode(64, 2),
        }
    yield from races_of(machine, variant, phases)


def long_prefill_races(machine: Machine) -> Iterator[Race]:
    """llama.cpp goes without AMX here, as the goals assume."""
    variant = "no-amx" if "amx_int8" in peer_build.cpu_flags() else ""
    return races_of(machine, variant, {f"prefill of {LONG_PROMPT}": lambda contest: contest.prefill(LONG_PROMPT)})
