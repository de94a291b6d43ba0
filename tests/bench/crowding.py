"""What decoding costs when threads outnumber cores. Each is set against the same cores with one thread each."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from tests.bench.figures import Race, in_turns, seconds_of
from tests.bench.language import REAL, decode_rate, our_file
from tests.bench.library import Executor, Sequences
from tests.bench.limits import Machine

DEPTH, TOKENS = 64, 32
GOAL = 0.8  # switching between threads is not free


def races(machine: Machine) -> Iterator[Race]:
    def decoder(stack: ExitStack, threads: int) -> Callable[[], float]:
        """On a device, and so with a pool of threads, of its own."""
        file, library = our_file(machine, REAL, 8), machine.build / "lib/libingot_text.so"
        executor = stack.enter_context(closing(Executor(library, file, "cpu", threads, context=2 * DEPTH)))
        sequence = stack.enter_context(closing(Sequences(executor, range(1))))
        sequence.feed(DEPTH)
        return decode_rate(sequence, DEPTH, TOKENS)

    def race(title: str, crowded: Callable[[], float], alone: Callable[[], float]) -> Race:
        rates = in_turns({"crowded": crowded, "alone": alone}, 2 * machine.rounds)
        return Race(title, "tokens/s", rates["crowded"], "uncrowded", rates["alone"], GOAL)

    with ExitStack() as stack, ThreadPoolExecutor(2) as callers:
        usual, second = decoder(stack, machine.threads), decoder(stack, machine.threads)
        yield race("Four threads a core", decoder(stack, 4 * machine.threads), usual)

        def both() -> float:
            return 2 * (TOKENS + 1) / seconds_of(lambda: list(callers.map(lambda run: run(), (usual, second))))

        yield race("Two models at once, added up", both, usual)

    allowed = os.sched_getaffinity(0)
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, {min(allowed)})  # threads that start from now on inherit it
        yield race("Four threads on one core", decoder(stack, 4), decoder(stack, 1))
