"""How soon the first token comes, and how much memory generating takes beside the model's own."""

import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tests.bench.figures import Figure, summary
from tests.bench.limits import Machine
from tests.bench.shapes import SHAPES, write_checkpoint
from tests.graphs.runner import Runner
from tests.oracles.checkpoints import real_checkpoint
from tests.support.peak_memory import peak_bytes_of

MOST_MS, MOST_EXTRA_BYTES, MOST_ERROR = 100, 150e6, 0.1


def first_token_ms(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        if child.stdout is None or not child.stdout.read(1):
            raise RuntimeError(f"{' '.join(command)} printed nothing")
        elapsed = time.perf_counter() - start
        child.stdout.read()
    return 1000 * elapsed


def start_up(runner: Runner, folder: Path, threads: int) -> Iterator[Figure]:
    model = runner.convert(real_checkpoint(), folder / "small.ingot")
    command = [str(runner.ingot), "generate", str(model), "--device", "cpu", "--max-tokens", "1", "--temperature", "0"]
    command += ["--threads", str(threads)]
    for title, options in {"in the chat template": [], "alone": ["--raw"]}.items():
        times = [first_token_ms([*command, "--prompt", "Why is the sky blue?", *options]) for _ in range(22)][1:]
        median, cells = statistics.median(times), {"ms": summary(times, 0), "limit": str(MOST_MS)}
        yield Figure(f"a question {title}", cells, median, "first token", median > MOST_MS)


def write_tokenizer(path: Path, size: int) -> None:
    """Bytes, and pairs and triples of all but '~', which is so a token each time."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    letters = [letter for letter in alphabet if letter != "~"]
    pairs = list(itertools.product(letters, letters))
    merges = list(itertools.islice(itertools.chain(pairs, ((a + b, c) for a, b in pairs for c in letters)), size - 256))
    tokenizer = Tokenizer(
        models.BPE({token: i for i, token in enumerate(alphabet + [a + b for a, b in merges])}, merges)
    )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.save(str(path))


def memory(runner: Runner, folder: Path, threads: int) -> Iterator[Figure]:
    write_checkpoint(folder, SHAPES["Llama-3.2-1B"])
    write_tokenizer(folder / "tokenizer.json", json.loads((folder / "config.json").read_text())["vocab_size"])
    model = runner.convert(folder, folder / "large.ingot")
    planned = json.loads(runner.command("inspect", model, "--json"))
    options = ["--device", "cpu", "--raw", "--prompt", "~" * 4080, "--temperature", "1", "--top-p", "0.9"]
    options += ["--threads", str(threads)]
    peak = peak_bytes_of("sh", "-c", '"$@" >/dev/null', "sh", runner.ingot, "generate", model, *options)
    extra, error = peak - planned["weight_bytes"] - planned["state_bytes"], planned["memory_bytes"] / peak - 1
    cells = {
        "peak, MB": f"{peak / 1e6:.0f}",
        "over its weights and cache, MB": f"{extra / 1e6:.0f}",
        "`inspect`'s total, against the peak": f"{error:+.1%}",
    }
    breaks_limit = extra > MOST_EXTRA_BYTES or abs(error) > MOST_ERROR
    yield Figure("Llama-3.2-1B", cells, peak / 1e6, "memory", breaks_limit)


def races(machine: Machine) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for title, measure in {"first token": start_up, "memory": memory}.items():
            if machine.wants(title):
                yield from measure(Runner(machine.ingot), Path(folder), machine.threads)
