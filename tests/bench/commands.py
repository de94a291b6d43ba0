"""Each command, and the API under it, on a small and a large input, against the library that one would otherwise use.

A command's time is that of its whole process. Its peer loads the same files, but in this process, whose start and
imports don't count.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import tokenizers

from tests.bench import camera, language, onnxruntime_peer, peer, text_library
from tests.bench.figures import Race, fastest, in_turns, rate_of
from tests.bench.limits import Machine
from tests.bench.network_files import TITLES, NetworkFiles
from tests.bench.networks import LEAST_F32_COSINE
from tests.camera.references import echo_model, noise
from tests.graphs.runner import Array, Runner
from tests.oracles.checkpoints import real_checkpoint
from tests.oracles.divergence import mean_cosine
from tests.oracles.hub_files import hub_folder

Run = Callable[[], object]
GOAL = 1
PROSE = " ".join(" ".join(topics.values()).split())  # Python's language reference, which every installation has
SENTENCES = [part for part in PROSE.split(". ") if 20 < len(part) < 200]
TEXTS = {"100 characters": PROSE[:100], "400,000 characters": PROSE[:400_000]}
FRAMES = {"320 × 240": (320, 240), "3840 × 2160": (3840, 2160)}
WINDOW = 512


def tokenizer_in(folder: Path) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def ids_of(tokenizer: tokenizers.Tokenizer, text: str) -> list[int]:
    """This call is the faster one, since it tracks no offsets."""
    return list(tokenizer.encode_batch_fast([text])[0].ids)


class PeerEncoder:
    """tokenizers and ONNX Runtime, with mean pooling. A batch holds texts of like length, so that little is padding."""

    def __init__(self, source: Path, configs: Path, threads: int, batch: int) -> None:
        self.session, self.batch = onnxruntime_peer.session_of(source, threads), batch
        self.tokenizer = tokenizer_in(configs)

    def embed(self, texts: list[str]) -> Array:
        rows = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts)]
        order, vectors = np.argsort([len(row) for row in rows]), []
        for start in range(0, len(rows), self.batch):
            chosen = [rows[index] for index in order[start : start + self.batch]]
            ids = np.array([row + [0] * (len(chosen[-1]) - len(row)) for row in chosen])
            mask = np.sign(ids)
            (hidden,) = self.session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
            weights = (mask / mask.sum(1, keepdims=True)).astype(np.float32)
            vectors.append((weights[:, None] @ hidden)[:, 0])
        return np.asarray(np.concatenate(vectors)[np.argsort(order)])


class Contest:
    def __init__(self, machine: Machine, folder: Path) -> None:
        self.machine, self.folder, self.runner = machine, folder, Runner(machine.ingot)
        self.library, self.on_cpu = (
            machine.build / "lib/libingot_text.so",
            ["--device", "cpu", "--threads", machine.threads],
        )

    @cached_property
    def encoder_configs(self) -> Path:
        return hub_folder("Xenova/all-MiniLM-L6-v2", "*.json")

    @cached_property
    def encoder_file(self) -> Path:
        options = ["--tokenizer", str(self.encoder_configs), "--pooling", "mean"]
        return self.runner.convert(NetworkFiles("minilm").source, self.folder / "minilm.ingot", *options)

    def text_file(self, text: str) -> Path:
        (self.folder / "text.txt").write_text(text)
        return self.folder / "text.txt"

    def race(self, title: str, ours: Run, rival: str, forms: Mapping[str, Run]) -> Race:
        """The rival gets the fastest of its forms, whose label may be empty if it has just one."""
        label = fastest(forms)
        trials = {"ours": partial(rate_of, ours, 1), "theirs": partial(rate_of, forms[label], 1)}
        rates = in_turns(trials, self.machine.few_rounds)
        return Race(title, "runs/s", rates["ours"], rival, rates["theirs"], GOAL, label)

    def convert(self, name: str) -> Iterator[Race]:
        files, ours, theirs = NetworkFiles(name), self.folder / "network.ingot", self.folder / "network.onnx"

        def quantize() -> None:
            onnxruntime_peer.prepare(files.source, theirs)
            onnxruntime_peer.quantize_static(theirs, theirs.with_stem("int8"), files.samples, "QDQ")

        def optimize() -> None:
            onnxruntime_peer.session_of(files.source, self.machine.threads, theirs)

        for precision, run in {"f32": optimize, "int8": quantize}.items():
            convert = partial(files.convert, self.machine.ingot, precision, ours)
            yield self.race(f"`convert`, {TITLES[name]} to {precision}", convert, "ONNX Runtime", {"": run})

    def tokenize(self, kind: str, size: str) -> Iterator[Race]:
        if kind == "BPE":
            model, configs = language.our_file(self.machine, language.REAL, 8), real_checkpoint()
        else:
            model, configs = self.encoder_file, self.encoder_configs
        text, theirs = TEXTS[size], tokenizer_in(configs)
        command = partial(self.runner.command, "tokenize", model, "--file", self.text_file(text))
        with closing(text_library.Tokenizer(self.library, model)) as ours:
            if not ours.encode(text).tolist() == json.loads(command()) == ids_of(theirs, text):
                raise SystemExit(f"Our {kind} ids for {size} differ from those of tokenizers.")
            cold, warm = (lambda: ids_of(tokenizer_in(configs), text)), partial(ids_of, theirs, text)
            yield self.race(f"`tokenize`, {kind}, {size}", command, "tokenizers", {"": cold})
            yield self.race(f"a tokenizer, {kind}, {size}", partial(ours.encode, text), "tokenizers", {"": warm})

    def embed(self, count: int) -> Iterator[Race]:
        texts, size = SENTENCES[:count], f"{count} sentence{'s' * (count > 1)}"
        sources = NetworkFiles("minilm").onnxruntime(int8=False)
        makers = {
            f"{label}, batch {batch}": partial(
                PeerEncoder, sources[label], self.encoder_configs, self.machine.threads, batch
            )
            for label in ("as exported", "fused")
            for batch in ([1] if count == 1 else [8, 32])
        }

        def load_and_embed(make: Callable[[], PeerEncoder]) -> Array:
            return make().embed(texts)

        cold = {label: partial(load_and_embed, make) for label, make in makers.items()}
        warm = {label: partial(make().embed, texts) for label, make in makers.items()}
        words = ["embed", self.encoder_file, "--file", self.text_file("\n".join(texts)), *self.on_cpu]
        with closing(text_library.Encoder(self.library, self.encoder_file, self.machine.threads)) as ours:
            vectors = ours.embed(texts)
            for label, run in warm.items():
                if not (cosine := mean_cosine(run(), vectors)) >= LEAST_F32_COSINE:
                    raise SystemExit(f"Our embeddings have a cosine of {cosine:.6f} to ONNX Runtime's ({label}).")
            yield self.race(f"`embed`, {size}", partial(self.runner.command, *words), "ONNX Runtime", cold)
            yield self.race(f"an encoder, {size}", partial(ours.embed, texts), "ONNX Runtime", warm)

    def evaluate(self, windows: int) -> Iterator[Race]:
        """llama.cpp only computes the logits. It is given the ids, and scores nothing."""
        text = PROSE[: 10 * WINDOW * windows]
        ids, gguf = ids_of(tokenizer_in(real_checkpoint()), text), language.their_file(language.REAL, "q8_0", "")

        def logits(settings: peer.Settings) -> None:
            with closing(peer.Peer(gguf)) as model:
                for start in range(0, WINDOW * windows, WINDOW):
                    model.logits(settings, self.machine.threads, ids[start : start + WINDOW])

        words = ["eval", language.our_file(self.machine, language.REAL, 8), "--text", self.text_file(text)]
        ours = partial(self.runner.command, *words, "--window", WINDOW, "--windows", windows, *self.on_cpu)
        forms = {str(settings): partial(logits, settings) for settings in language.SETTINGS if settings.cache == "f16"}
        yield self.race(f"`eval`, {WINDOW * windows} tokens", ours, "llama.cpp Q8_0", forms)

    def frames(self, size: str) -> Iterator[Race]:
        camera.prepare_opencv(self.machine.threads)
        picture, (width, height) = self.folder / "picture.jpg", FRAMES[size]
        cv2.imwrite(str(picture), cv2.resize(noise("bgr", width // 8, height // 8), (width, height)))
        model = echo_model(self.runner, self.folder, {**camera.DETECTOR, "antialias": False})
        words = ["run", model, "--input", f"image={picture}", "--output-dir", self.folder / "out", *self.on_cpu]

        def theirs() -> None:
            pixels = camera.for_detector("bgr", np.asarray(cv2.imread(str(picture))), cv2.INTER_LINEAR)
            np.save(self.folder / "pixels.npy", np.asarray(pixels))

        yield self.race(f"`run`, a JPEG of {size}", partial(self.runner.command, *words), "OpenCV", {"": theirs})
        yield camera.race(self.machine, f"an NV12 frame of {size}", "640 letterbox", "bilinear", "nv12", width, height)


def races(machine: Machine) -> Iterator[Race]:
    os.environ["RAYON_NUM_THREADS"] = str(machine.threads)  # for tokenizers
    with TemporaryDirectory() as folder:
        contest = Contest(machine, Path(folder))
        cases: dict[str, Callable[[], Iterator[Race]]] = {
            **{f"convert, {TITLES[name]}": partial(contest.convert, name) for name in ("mobilenet2", "resnet")},
            **{
                f"tokenize, {kind}, {size}": partial(contest.tokenize, kind, size)
                for kind in ("BPE", "WordPiece")
                for size in TEXTS
            },
            **{f"embed, {count} sentences": partial(contest.embed, count) for count in (1, 256)},
            **{f"eval, {WINDOW * windows} tokens": partial(contest.evaluate, windows) for windows in (1, 4)},
            **{f"frames, {size}": partial(contest.frames, size) for size in FRAMES},
        }
        for title, case in cases.items():
            if machine.wants(title):
                yield from case()
