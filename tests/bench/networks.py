"""Networks against the fastest of ONNX Runtime, OpenVINO and ncnn, each in the fastest of its forms."""

import math
import os
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tests.bench import ncnn_peer, onnxruntime_peer, openvino_peer
from tests.bench.figures import Race, Result, fastest, geometric_mean, in_turns, rate_of
from tests.bench.library import Executor, tensors_of
from tests.bench.limits import LAVAPIPE, Machine
from tests.bench.ncnn_file import Unsupported
from tests.bench.network_files import HELD_OUT, TITLES, WITH_NCNN, NetworkFiles
from tests.graphs.runner import Array
from tests.oracles.divergence import mean_cosine


@dataclass(frozen=True)
class Variant:
    title: str
    precision: str  # of our file: f32, int8, or QDQ for the one that ONNX Runtime has quantized
    goal: float
    mean_goal: float | None = None
    device: str = "cpu"


F32 = Variant("f32", "f32", 1.2)
INT8 = Variant("int8", "int8", 1.2, 1.5)
QDQ = Variant("QDQ", "QDQ", 1.2, 1.5)
VULKAN = Variant("Vulkan", "f32", 1.0, device="vulkan")
ON_VULKAN = ["resnet", "mobilenet"]
LEAST_F32_COSINE = 0.9999
NEAR_PEAK = 0.9  # this share of the f32 peak meets the goal too


@dataclass(frozen=True)
class Entrant:
    run: Callable[[], object]
    cosine: float  # to ONNX Runtime in f32


class Contest:
    def __init__(self, machine: Machine, files: NetworkFiles, variant: Variant) -> None:
        self.machine, self.files, self.variant, self.int8 = machine, files, variant, variant.precision != "f32"
        reference = onnxruntime_peer.Session(files.source, files.inputs, machine.threads)
        self.output_name, self.expected = reference.outputs[0], reference.first_output()
        self.remarks: list[str] = []

    def entrant(self, run: Callable[[], object], output: Array) -> Entrant:
        """In int8 a row of small scores may round to zeros, which have no cosine, so the output counts as one row."""
        if output.shape != self.expected.shape:
            return Entrant(run, math.nan)
        shape = (-1,) if self.int8 else output.shape
        return Entrant(run, mean_cosine(self.expected.reshape(shape), output.reshape(shape)))

    def is_right(self, entrant: Entrant) -> bool:
        """A cosine in int8 is reported, and has no limit here."""
        return entrant.cosine >= (-1 if self.int8 else LEAST_F32_COSINE)

    def onnxruntime_forms(self) -> dict[str, Entrant]:
        forms = {}
        for label, model in self.files.onnxruntime(self.int8).items():
            session = onnxruntime_peer.Session(model, self.files.inputs, self.machine.threads)
            forms[label] = self.entrant(session.run, session.first_output())
        return forms

    def openvino_forms(self) -> dict[str, Entrant]:
        """The layers that an int8 model leaves in floats may use OpenVINO's default type."""
        forms = {}
        for label, model in self.files.openvino(self.int8).items():
            for float_type in openvino_peer.float_types() if self.int8 else ["f32"]:
                if self.int8 and model == self.files.qdq() and openvino_peer.crashes_on(model, float_type):
                    self.remarks.append(f"OpenVINO crashes on {label}, {float_type}")
                    continue
                request = openvino_peer.Request(model, self.files.inputs, self.machine.threads, float_type)
                forms[f"{label}, {float_type}"] = self.entrant(request.run, request.first_output())
        return forms

    def ncnn_form(self, model: Path, **options: bool) -> Entrant:
        network = ncnn_peer.Network(model, self.machine.threads, **options)
        network.bind(self.files.inputs)
        return self.entrant(network.run, network.run())

    def ncnn_forms(self) -> dict[str, Entrant]:
        model = self.files.ncnn(int8=False)["f32"]
        plain = self.ncnn_form(model)
        if not plain.cosine >= LEAST_F32_COSINE:
            raise Unsupported(f"its cosine in f32 is {plain.cosine:.4f}")
        if self.int8:
            return {label: self.ncnn_form(quantized) for label, quantized in self.files.ncnn(int8=True).items()}
        if self.variant == VULKAN:
            return {
                label: self.ncnn_form(model, use_vulkan_compute=True, **options)
                for label, options in ncnn_peer.VULKAN_SETTINGS.items()
            }
        return {"f32": plain}

    def peers(self) -> dict[str, tuple[str, Entrant]]:
        """The fastest right form of each, with its label."""
        makers = (
            {} if self.variant == VULKAN else {"ONNX Runtime": self.onnxruntime_forms, "OpenVINO": self.openvino_forms}
        )
        if self.files.name in WITH_NCNN:
            makers["ncnn"] = self.ncnn_forms
        peers = {}
        for peer, make in makers.items():
            try:
                forms = make()
            except Unsupported as reason:
                self.remarks.append(f"{peer} is left out: {reason}")
                continue
            right = {label: form.run for label, form in forms.items() if self.is_right(form)}
            self.remarks += [
                f"{peer} is wrong with {label}: cosine {form.cosine:.4f}"
                for label, form in forms.items()
                if label not in right
            ]
            if right:
                label = fastest(right)
                peers[peer] = label, forms[label]
        return peers

    def race(self, title: str) -> Race:
        library, model = self.machine.build / "lib/libingot.so", self.files.ours(self.machine, self.variant.precision)
        with closing(Executor(library, model, self.variant.device, self.machine.threads)) as executor:
            executor.run(tensors_of(self.files.inputs))
            run = partial(executor.run, [])  # The inputs stay set, as the peers' stay bound.
            ours = self.entrant(run, executor.floats(self.output_name))
            if not self.is_right(ours):
                raise SystemExit(f"{title}: our cosine to ONNX Runtime is {ours.cosine:.6f}")
            if not (peers := self.peers()):
                raise SystemExit(f"{title} has no peer: {'; '.join(self.remarks)}")
            runs = {"ours": ours.run} | {peer: form.run for peer, (_, form) in peers.items()}
            rates = in_turns({name: partial(rate_of, each) for name, each in runs.items()}, self.machine.rounds)
        medians = {peer: statistics.median(rates[peer]) for peer in peers}
        rival = max(medians, key=lambda peer: medians[peer])
        notes = [
            f"{peer} {medians[peer]:.4g} ({label}), cosine {form.cosine:.4f}" for peer, (label, form) in peers.items()
        ]
        cosines = f"{ours.cosine:.4f}, {peers[rival][1].cosine:.4f}"
        details = {"our cosine, and the peer's": cosines} if self.int8 else {}
        note = "; ".join(notes + self.remarks)
        return Race(title, "runs/s", rates["ours"], rival, rates[rival], self.variant.goal, note, "network", details)


def with_share_of_peak(race: Race, multiply_adds: int, peak: float) -> Race:
    share = 2 * multiply_adds * statistics.median(race.ours) / peak
    return replace(race, details={"share of the f32 peak": f"{share:.0%}"}, is_near_peak=share >= NEAR_PEAK)


def header(variant: Variant) -> str:
    ncnn = f"ncnn {ncnn_peer.VERSION}, its wheel"
    if variant == VULKAN:
        return f"{ncnn}, in f32, with every layer on {ncnn_peer.vulkan_device()}."
    rewrites = "fused" if variant == F32 else "fused and quantized"
    return (
        f"ONNX Runtime {onnxruntime_peer.VERSION}. OpenVINO {openvino_peer.VERSION}. {ncnn}, which picks its kernels "
        f"for the CPU at run time, on models from pnnx that are {rewrites} by ncnn_rewrites.py. "
        "Cosines are to ONNX Runtime in f32."
    )


def races(machine: Machine, variant: Variant) -> Iterator[Result]:
    titles = {name: f"{TITLES[name]}, {variant.title}" for name in (ON_VULKAN if variant == VULKAN else TITLES)}
    wanted = {name: title for name, title in titles.items() if machine.wants(title)}
    if not wanted:
        return
    if variant == VULKAN:
        os.environ.setdefault("VK_ICD_FILENAMES", LAVAPIPE)
        os.environ["LP_NUM_THREADS"] = str(machine.threads)
    print(header(variant), flush=True)
    done, peak = {}, machine.f32_peak() if variant == F32 else 0
    for name, title in wanted.items():
        files = NetworkFiles(name)
        done[name] = Contest(machine, files, variant).race(title)
        if variant == F32:
            peak = max(peak, machine.f32_peak())  # a slow moment must not lower the peak, and so raise our share
            done[name] = with_share_of_peak(done[name], files.multiply_adds(), peak)
        yield done[name]
    if variant != VULKAN:
        yield geometric_mean("all networks", list(done.values()), variant.mean_goal)
        if held_out := [race for name, race in done.items() if name in HELD_OUT]:
            yield geometric_mean("those held out", held_out, variant.mean_goal)
