"""How the benchmarks take turns, and print what they measured."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

Key = TypeVar("Key")


def summary(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(trials: Mapping[Key, Callable[[], float]], rounds: int) -> dict[Key, list[float]]:
    results: dict[Key, list[float]] = {key: [] for key in trials}
    for _ in range(rounds):
        for key, trial in trials.items():
            time.sleep(0.05)  # the last one's threads stop spinning
            results[key].append(trial())
    return results


@dataclass(frozen=True)
class Race:
    """Speeds, so more is better. The two lists have one for each round."""

    title: str
    unit: str
    ours: list[float]
    rival: str
    theirs: list[float]
    goal: float  # for the ratio
    note: str = ""

    @property
    def ratios(self) -> list[float]:
        return [our / their for our, their in zip(self.ours, self.theirs, strict=True)]

    def __str__(self) -> str:
        digits = 0 if min(self.theirs) >= 100 else 1 if min(self.theirs) >= 3 else 2
        verdict = "" if statistics.median(self.ratios) >= self.goal else ", SHORT"
        return (
            f"{self.title}: ratio {summary(self.ratios, 2)}, goal {self.goal:.3g}{verdict}\n"
            f"    {summary(self.ours, digits)} {self.unit}; {self.rival} {summary(self.theirs, digits)}. {self.note}"
        )
