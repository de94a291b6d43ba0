"""Times Ingot and llama.cpp (Q8_0 of the same checkpoint, the same threads) in turns on the CPU, and prints ratios.

llama.cpp's settings are searched first. It then gets its best ones for prefill and its best ones for decoding, even
where they differ.

python -m tests.bench.speed
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tests.bench.figures import summary
from tests.bench.peer import Peer, Settings, Speed
from tests.bench.peer_build import VERSION
from tests.oracles.checkpoints import REAL_MODEL, real_checkpoint

PHASES = ("prefill", "decode")
# A quantized cache needs flash attention.
ATTENTION_CHOICES = [(False, "f16"), (False, "f32"), (True, "f16"), (True, "f32"), (True, "q8_0")]
BATCH_CHOICES = [512, 256, 128, 64]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ingot", type=Path, default="build/test/bin/ingot")
    parser.add_argument("--model", default=REAL_MODEL, help="a checkpoint folder, or OWNER/NAME on the hub")
    parser.add_argument("--quant", default="w8a8c8")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--prompt-tokens", type=int, default=512)
    parser.add_argument("--new-tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--search-rounds", type=int, default=2, help="trials of each of llama.cpp's settings")
    parser.add_argument("--peer-only", action="store_true", help="stop after the search")
    return parser.parse_args()


def search(measure: Callable[[Settings], Speed | None], rounds: int) -> dict[str, Settings]:
    """The best settings for each phase. A trial counts at its fastest, because noise only slows it."""
    fastest: dict[Settings, Speed] = {}

    def attempt(candidates: list[Settings]) -> dict[str, Settings]:
        for settings in candidates * rounds:
            if speed := measure(settings):
                before = fastest.get(settings, speed)
                fastest[settings] = Speed(max(speed.prefill, before.prefill), max(speed.decode, before.decode))
                print(f"  {settings}: prefill {speed.prefill:.1f}, decode {speed.decode:.1f}", file=sys.stderr)
        return {
            "prefill": max(fastest, key=lambda settings: fastest[settings].prefill),
            "decode": max(fastest, key=lambda settings: fastest[settings].decode),
        }

    best = attempt([Settings(flash, cache, BATCH_CHOICES[0]) for flash, cache in ATTENTION_CHOICES])["prefill"]
    return attempt([Settings(best.flash_attention, best.cache, batch) for batch in BATCH_CHOICES[1:]])


def measure_ingot(arguments: argparse.Namespace, model: Path) -> Speed:
    command = [arguments.ingot, "bench", model, "--device", "cpu", "--json", "--threads", arguments.threads]
    command += ["--prompt-tokens", arguments.prompt_tokens, "--new-tokens", arguments.new_tokens]
    figures = json.loads(subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout)
    return Speed(figures["prefill_tokens_per_s"], figures["decode_tokens_per_s"])


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    checkpoint = Path(arguments.model) if Path(arguments.model).is_dir() else real_checkpoint(arguments.model)
    peer = Peer(checkpoint, scratch)

    def measure_peer(settings: Settings) -> Speed | None:
        return peer.measure(settings, arguments.threads, arguments.prompt_tokens, arguments.new_tokens)

    print(
        f"{arguments.model}: {arguments.prompt_tokens} tokens, then {arguments.new_tokens}; {arguments.threads} threads"
    )
    print(f"llama.cpp of llama-cpp-python {VERSION}: {peer.system_info}", flush=True)
    best = search(measure_peer, arguments.search_rounds)
    for phase in PHASES:
        print(f"its best for {phase}: {best[phase]}", flush=True)
    if arguments.peer_only:
        return

    model = scratch / "model.ingot"
    subprocess.run([arguments.ingot, "convert", checkpoint, "--quant", arguments.quant, "-o", model], check=True)
    sizes = [f"{file.stat().st_size / 1e6:.1f} MB" for file in (model, peer.file)]
    print(f"files: Ingot {arguments.quant} {sizes[0]}, Q8_0 {sizes[1]}")
    ours: list[Speed] = []
    theirs: dict[Settings, list[Speed]] = {settings: [] for settings in best.values()}
    for _ in range(arguments.rounds):
        ours.append(measure_ingot(arguments, model))
        for settings, speeds in theirs.items():
            speed = measure_peer(settings)
            assert speed, "these settings ran during the search"
            speeds.append(speed)

    print(
        f"\nTokens a second: median (lowest to highest) of {arguments.rounds} rounds. A ratio is taken in each round."
    )
    print(f"{'':9}{'Ingot':30}{'llama.cpp':30}ratio")
    for phase in PHASES:
        our_rates = [asdict(speed)[phase] for speed in ours]
        their_rates = [asdict(speed)[phase] for speed in theirs[best[phase]]]
        ratios = [our / their for our, their in zip(our_rates, their_rates, strict=True)]
        print(f"{phase:9}{summary(our_rates, 1):30}{summary(their_rates, 1):30}{summary(ratios, 2)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        compare(parse_arguments(), Path(folder))
