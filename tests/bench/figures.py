"""How the benchmarks take turns, and print what they measured."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

Key = TypeVar("Key")
LEAST_RUNS, LEAST_SECONDS, LONG_SECONDS = 3, 0.25, 1.5
SEARCH_ROUNDS, SEARCH_SECONDS = 3, 0.05


def summary(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def rounded(value: float) -> str:
    """Keeps three digits, or all of those before the point."""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rate_of(run: Callable[[], object], least_runs: int = LEAST_RUNS, least_seconds: float = LEAST_SECONDS) -> float:
    """Runs a second: the median of a few, after one that warms the caches and wakes the threads.

    A long run, as on a software GPU, counts alone: the check of its output has warmed it.
    """
    if (first := seconds_of(run)) > LONG_SECONDS:
        return 1 / first
    times: list[float] = []
    while len(times) < least_runs or sum(times) < least_seconds:
        times.append(seconds_of(run))
    return 1 / statistics.median(times)


def in_turns(trials: Mapping[Key, Callable[[], float]], rounds: int, pause: float = 0.05) -> dict[Key, list[float]]:
    results: dict[Key, list[float]] = {key: [] for key in trials}
    for _ in range(rounds):
        for key, trial in trials.items():
            time.sleep(pause)  # the last one's threads stop spinning
            results[key].append(trial())
    return results


def fastest(runs: Mapping[Key, Callable[[], object]]) -> Key:
    """Each is timed briefly, and counts at its fastest, because noise only slows it."""
    trials = {key: partial(rate_of, run, 1, SEARCH_SECONDS) for key, run in runs.items()}
    rates = in_turns(trials, SEARCH_ROUNDS if len(runs) > 1 else 0)
    return max(rates, key=lambda key: max(rates[key], default=0))


def goal_cell(goal: float, is_met: bool) -> str:
    return f"{goal:.3g}" + ("" if is_met else ", short")


@dataclass(frozen=True)
class Figure:
    """A result that is not a race."""

    title: str
    cells: dict[str, str]  # by the heading of their column
    value: float  # the one number that a sentence may quote
    heading: str = "case"  # of the column of titles
    breaks_limit: bool = False  # and so fails the command, unlike a missed goal

    def __str__(self) -> str:
        verdict = ". BEYOND ITS LIMIT" if self.breaks_limit else ""
        return (
            f"{self.title}: " + "; ".join(f"{column}: {cell}" for column, cell in self.cells.items() if cell) + verdict
        )


@dataclass(frozen=True)
class Race:
    """Speeds, so more is better. The two lists have one for each round."""

    title: str
    unit: str
    ours: list[float]
    rival: str
    theirs: list[float]
    goal: float  # for the ratio
    note: str = ""  # which is printed, and left out of tables
    heading: str = "case"  # of the column of titles
    details: dict[str, str] = field(default_factory=dict)  # more cells, by the heading of their column
    is_near_peak: bool = False  # of the processor, which meets the goal whatever the ratio

    @property
    def ratios(self) -> list[float]:
        return [our / their for our, their in zip(self.ours, self.theirs, strict=True)]

    @property
    def value(self) -> float:
        return statistics.median(self.ratios)

    @property
    def meets_goal(self) -> bool:
        return self.value >= self.goal or self.is_near_peak

    @property
    def cells(self) -> dict[str, str]:
        return {
            self.unit: rounded(statistics.median(self.ours)),
            "against": f"{self.rival}: {rounded(statistics.median(self.theirs))}",
            "ratio": summary(self.ratios, 2),
            "goal": goal_cell(self.goal, self.meets_goal),
        } | self.details

    def __str__(self) -> str:
        digits = 0 if min(self.theirs) >= 100 else 1 if min(self.theirs) >= 3 else 2
        verdict = "" if self.meets_goal else ", SHORT"
        remarks = "; ".join(filter(None, [*(f"{column}: {cell}" for column, cell in self.details.items()), self.note]))
        return (
            f"{self.title}: ratio {summary(self.ratios, 2)}, goal {self.goal:.3g}{verdict}\n"
            f"    {summary(self.ours, digits)} {self.unit}; {self.rival} {summary(self.theirs, digits)}. {remarks}"
        ).rstrip()


Result = Race | Figure


def geometric_mean(title: str, races: list[Race], goal: float | None = None) -> Figure:
    mean = statistics.geometric_mean(race.value for race in races)
    cells = {"races": str(len(races)), "ratio": f"{mean:.2f}", "goal": goal_cell(goal, mean >= goal) if goal else ""}
    return Figure(title, cells, mean, "geometric mean")
