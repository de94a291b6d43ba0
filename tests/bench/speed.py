"""Runs Ingot and each peer in turns, on the same threads and models, and prints medians, spreads and ratios.

python -m tests.bench.speed --write
"""

import argparse
import hashlib
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.bench import (
    awkward,
    camera,
    changing_sizes,
    commands,
    crowding,
    footprint,
    fused_steps,
    growth,
    language,
    limits,
    networks,
    operators,
    pages,
    plot,
    sharing,
)
from tests.bench.figures import Figure, Result
from tests.bench.limits import Machine

ROOT = Path(__file__).parents[2]
PAGE, README, PLOT = "docs/performance.md", "README.md", "docs/performance.svg"


def table_races(machine: Machine) -> Iterator[Result]:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # PyTorch then gives FBGEMM huge pages, as our mapped file has.
    from tests.bench import tables  # PyTorch takes seconds to load, and brings an OpenMP that other peers would share

    return tables.races(machine)


SUITES: dict[str, Callable[[Machine], Iterator[Result]]] = {
    "limits": limits.races,
    "language": partial(language.races, variant=""),
    "long-prefill": language.long_prefill_races,
    "no-amx": partial(language.races, variant="no-amx"),
    "avx2": partial(language.races, variant="avx2"),
    "vulkan-language": partial(language.races, variant="vulkan"),
    "networks": partial(networks.races, variant=networks.F32),
    "int8-networks": partial(networks.races, variant=networks.INT8),
    "qdq-networks": partial(networks.races, variant=networks.QDQ),
    "vulkan-networks": partial(networks.races, variant=networks.VULKAN),
    "operators": operators.races,
    "commands": commands.races,
    "crowding": crowding.races,
    "awkward": awkward.races,
    "growth": growth.races,
    "changing-sizes": changing_sizes.races,
    "fused-steps": fused_steps.races,
    "tables": table_races,
    "footprint": footprint.races,
    "sharing": sharing.races,
    "camera": camera.races,
}
PLOTTED = ["language", "long-prefill", "no-amx", "networks", "int8-networks", "qdq-networks", "tables"]


def run_suite(name: str, machine: Machine) -> list[Result]:
    results = []
    for result in SUITES[name](machine):
        print(result, flush=True)
        results.append(result)
    return results


def write(root: Path, suite: str, results: list[Result], machine: str) -> None:
    """It changes no file unless it can fill all of the suite's parts."""
    texts = {name: pages.rewritten((root / name).read_text(), suite, results, machine) for name in (PAGE, README)}
    if suite in PLOTTED and results:
        texts[PLOT] = plot.ratios_against_goals(pages.ratios_in(texts[PAGE], PLOTTED))
    for name, text in texts.items():
        (root / name).write_text(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument(
        "--only", default="", help="a regular expression, for titles such as 'SmolLM2-135M, 8 bits, decode'"
    )
    parser.add_argument("--build", type=Path, default="build/test")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu", help="for the suite sharing")
    parser.add_argument(
        "--converter", help="keep the models that were converted under this label, in place of this build's"
    )
    parser.add_argument("--write", action="store_true", help=f"put each suite's figures in {PAGE}, {PLOT} and {README}")
    arguments = parser.parse_args()
    if arguments.write and (arguments.only or arguments.device != "cpu"):
        parser.error("--write replaces a suite's whole tables, so it can't go with --only or --device. Use --suite.")
    if arguments.rounds < 1 or arguments.threads < 1:
        parser.error("--rounds and --threads must be at least 1.")
    if not (arguments.build / "bin/ingot").is_file():
        parser.error(f"{arguments.build} has no bin/ingot. Run tests/run.sh, or name a build with --build.")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    converter = arguments.converter or hashlib.sha256((arguments.build / "bin/ingot").read_bytes()).hexdigest()
    machine = Machine(arguments.build, arguments.threads, arguments.rounds, arguments.only, converter, arguments.device)
    print(f"{machine}. Median (lowest to highest). A ratio of speeds is taken in each round.", flush=True)
    failed = []
    for name in arguments.suite or SUITES:
        start = time.perf_counter()
        try:
            # A process can load only one build of llama.cpp.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results = process.submit(run_suite, name, machine).result()
            if arguments.write:
                write(ROOT, name, results, str(machine))
            if any(isinstance(result, Figure) and result.breaks_limit for result in results):
                failed.append(name)
        except (Exception, SystemExit):  # the suites that follow don't depend on this one
            traceback.print_exc()
            failed.append(name)
        print(f"The suite {name} took {time.perf_counter() - start:.0f} s.", flush=True)
    if failed:
        print(f"These suites failed: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
