"""Networks against the faster of ONNX Runtime and ncnn, each in the fastest of its forms."""

import math
import os
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.bench import ncnn_peer, onnxruntime_peer
from tests.bench.figures import Race, in_turns, seconds_of
from tests.bench.library import Executor, tensors_of
from tests.bench.limits import LAVAPIPE, Machine
from tests.bench.ncnn_file import Unsupported
from tests.bench.peer_build import run_quietly
from tests.graphs.networks import inputs_for, source_of
from tests.graphs.runner import Array
from tests.oracles.cache import cached_folder
from tests.oracles.divergence import mean_cosine

TITLES = {
    "resnet": "ResNet-50",
    "mobilenet": "MobileNetV3",
    "vit": "ViT-B/16",
    "minilm": "MiniLM",
    "whisper": "Whisper-tiny's encoder",
    "detector": "Detector",
}
WITH_NCNN = ["resnet", "mobilenet", "vit", "minilm"]
NETWORKS = {"f32": list(TITLES), "int8": WITH_NCNN, "Vulkan": ["resnet", "mobilenet"]}
GOALS = {"f32": 1.0, "int8": 1.2, "Vulkan": 1.0}
ARCHITECTURES = {"vit": "vit", "minilm": "bert", "whisper": "bart"}  # as ONNX Runtime's optimizer names them
LEAST_F32_COSINE = 0.9999
SAMPLES, LEAST_RUNS, LEAST_SECONDS, LONG_SECONDS = 5, 3, 0.25, 1.5


@dataclass(frozen=True)
class Entrant:
    run: Callable[[], object]
    cosine: float  # to ONNX Runtime in f32

    def rate(self) -> float:
        """Runs a second: the median of a few, after one that warms the caches and wakes the threads.

        A long run, as on a software GPU, counts alone: the check of the output has warmed it.
        """
        if (first := seconds_of(self.run)) > LONG_SECONDS:
            return 1 / first
        times: list[float] = []
        while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
            times.append(seconds_of(self.run))
        return 1 / statistics.median(times)


def fastest(forms: Mapping[str, Entrant]) -> str:
    """A form counts at its fastest, because noise only slows it."""
    rates = in_turns({label: form.rate for label, form in forms.items()}, 3 if len(forms) > 1 else 0)
    return max(rates, key=lambda label: max(rates[label], default=0))


class Contest:
    def __init__(self, machine: Machine, name: str, variant: str) -> None:
        self.machine, self.name, self.variant = machine, name, variant
        self.source, self.inputs = source_of(name, "hub" if name == "minilm" else "torchscript"), inputs_for(name)
        reference = onnxruntime_peer.Session(self.source, self.inputs, machine.threads)
        self.output_name, self.expected = reference.outputs[0], reference.first_output()
        self.remarks: list[str] = []

    def samples(self) -> list[dict[str, Array]]:
        """For calibration: the timed input's numbers in other orders, which is enough where only speed counts."""
        random = np.random.default_rng(1)
        shuffled = next(iter(self.inputs))
        array = self.inputs[shuffled]
        orders = [random.permutation(array.reshape(-1)).reshape(array.shape) for _ in range(SAMPLES)]
        return [self.inputs | {shuffled: order} for order in orders]

    def entrant(self, run: Callable[[], object], output: Array) -> Entrant:
        return Entrant(run, mean_cosine(self.expected, output) if output.shape == self.expected.shape else math.nan)

    def is_right(self, entrant: Entrant) -> bool:
        """A cosine in int8 is reported, and has no limit here."""
        return entrant.cosine >= (-1 if self.variant == "int8" else LEAST_F32_COSINE)

    def our_file(self) -> Path:
        """Its shapes are fixed, as the peers' may be."""
        precision = "int8" if self.variant == "int8" else "f32"
        pins = [f"{port}:{axis}={size}" for port, array in self.inputs.items() for axis, size in enumerate(array.shape)]

        def make(folder: Path) -> None:
            with TemporaryDirectory() as samples:
                options = [word for pin in pins for word in ("--dim", pin)]
                if precision == "int8":
                    options += ["--quant", "w8a8", "--calibration", samples, "--no-report"]
                    for index, sample in enumerate(self.samples()):
                        np.savez(Path(samples, f"{index}.npz"), allow_pickle=False, **sample)
                run_quietly(self.machine.ingot, "convert", self.source, *options, "-o", folder / "model.ingot")

        identity = [self.machine.converter, self.source, pins]
        return cached_folder(f"{self.name}-{precision}", identity, make) / "model.ingot"

    def onnxruntime_forms(self) -> dict[str, Entrant]:
        models = onnxruntime_peer.float_models(self.name, self.source, self.inputs, ARCHITECTURES.get(self.name, ""))
        if self.variant == "int8":
            models = onnxruntime_peer.int8_models(self.name, models, self.samples())
        sessions = {
            label: onnxruntime_peer.Session(model, self.inputs, self.machine.threads) for label, model in models.items()
        }
        return {label: self.entrant(session.run, session.first_output()) for label, session in sessions.items()}

    def ncnn_form(self, model: Path, **options: bool) -> Entrant:
        network = ncnn_peer.Network(model, self.machine.threads, **options)
        network.bind(self.inputs)
        return self.entrant(network.run, network.run())

    def ncnn_forms(self) -> dict[str, Entrant]:
        model = ncnn_peer.float_model(self.name, self.source, self.inputs)
        plain = self.ncnn_form(model)
        if not plain.cosine >= LEAST_F32_COSINE:
            raise Unsupported(f"its cosine in f32 is {plain.cosine:.4f}")
        if self.variant == "int8":
            models = ncnn_peer.int8_models(self.name, model, self.samples())
            return {label: self.ncnn_form(quantized) for label, quantized in models.items()}
        if self.variant == "Vulkan":
            return {
                label: self.ncnn_form(model, use_vulkan_compute=True, **options)
                for label, options in ncnn_peer.VULKAN_SETTINGS.items()
            }
        return {"f32": plain}

    def peers(self) -> dict[str, tuple[str, Entrant]]:
        """The fastest right form of each, with its label."""
        makers = {"ONNX Runtime": self.onnxruntime_forms} if self.variant != "Vulkan" else {}
        if self.name in WITH_NCNN:
            makers["ncnn"] = self.ncnn_forms
        peers = {}
        for peer, make in makers.items():
            try:
                forms = make()
            except Unsupported as reason:
                self.remarks.append(f"{peer} is left out: {reason}")
                continue
            right = {label: form for label, form in forms.items() if self.is_right(form)}
            self.remarks += [
                f"{peer} is wrong with {label}: cosine {form.cosine:.4f}"
                for label, form in forms.items()
                if label not in right
            ]
            if right:
                label = fastest(right)
                peers[peer] = label, right[label]
        return peers

    def race(self, title: str) -> Race:
        library, device = self.machine.build / "lib/libingot.so", "vulkan" if self.variant == "Vulkan" else "cpu"
        with closing(Executor(library, self.our_file(), device, self.machine.threads)) as executor:
            run = partial(executor.run, tensors_of(self.inputs))
            run()
            ours = self.entrant(run, executor.floats(self.output_name))
            if not self.is_right(ours):
                raise SystemExit(f"{title}: our cosine to ONNX Runtime is {ours.cosine:.6f}")
            if not (peers := self.peers()):
                raise SystemExit(f"{title} has no peer: {'; '.join(self.remarks)}")
            trials = {"ours": ours.rate} | {peer: form.rate for peer, (_, form) in peers.items()}
            rates = in_turns(trials, self.machine.rounds)
        medians = {peer: statistics.median(rates[peer]) for peer in peers}
        notes = [f"Our cosine {ours.cosine:.4f}"]
        notes += [
            f"{peer} {medians[peer]:.4g} ({label}), cosine {form.cosine:.4f}" for peer, (label, form) in peers.items()
        ]
        rival = max(medians, key=lambda peer: medians[peer])
        note = "; ".join(notes + self.remarks)
        return Race(title, "runs/s", rates["ours"], rival, rates[rival], GOALS[self.variant], note)


def header(variant: str) -> str:
    ncnn = f"ncnn {ncnn_peer.VERSION}, its wheel"
    if variant == "Vulkan":
        return f"{ncnn}, in f32, with every layer on {ncnn_peer.vulkan_device()}."
    rewrites = "fused and quantized" if variant == "int8" else "fused"
    return (
        f"ONNX Runtime {onnxruntime_peer.VERSION}. {ncnn}, which picks its kernels for the CPU at run time, on models "
        f"from pnnx that are {rewrites} by ncnn_rewrites.py. Cosines are to ONNX Runtime in f32."
    )


def races(machine: Machine, variant: str) -> Iterator[Race]:
    titles = {name: f"{TITLES[name]}, {variant}" for name in NETWORKS[variant]}
    wanted = {name: title for name, title in titles.items() if machine.wants(title)}
    if not wanted:
        return
    if variant == "Vulkan":
        os.environ.setdefault("VK_ICD_FILENAMES", LAVAPIPE)
        os.environ["LP_NUM_THREADS"] = str(machine.threads)
    print(header(variant), flush=True)
    for name, title in wanted.items():
        yield Contest(machine, name, variant).race(title)
