"""The machine that a benchmark runs on, and the most that it can do."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench.figures import Figure, Race, Result

LAVAPIPE = f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json"


@dataclass(frozen=True)
class Machine:
    build: Path
    threads: int
    rounds: int
    only: str
    converter: str  # converted models are kept while this stays the same
    device: str = "cpu"  # for the suite `sharing`

    @property
    def ingot(self) -> Path:
        return self.build / "bin/ingot"

    @property
    def few_rounds(self) -> int:
        """The rounds for a case that takes long."""
        return min(self.rounds, 3)

    def __str__(self) -> str:
        """A virtual machine may hide its processor's model name, so this gives the family's number too."""
        listed = json.loads(subprocess.check_output(["lscpu", "--json"], env=os.environ | {"LC_ALL": "C"}))["lscpu"]
        facts = {entry["field"]: entry["data"] for entry in listed}
        numbers = f" (family {facts['CPU family:']}, model {facts['Model:']})" if "CPU family:" in facts else ""
        return f"{facts['Model name:']}{numbers}, {self.threads} thread{'s' * (self.threads > 1)}"

    def wants(self, title: str) -> bool:
        return re.search(self.only, title) is not None

    def limits(self, rounds: int, only: str = "") -> dict[str, list[float]]:
        """Billions of bytes or operations a second, in each round."""
        printed = subprocess.check_output([self.build / "bin/limits", str(self.threads), str(rounds), only])
        return dict(json.loads(printed))

    def read_rate(self) -> float:
        return max(self.limits(2, "read")["read"])

    def f32_peak(self) -> float:
        """Operations a second, with the best instructions. A multiply-add counts as two."""
        return 1e9 * max(max(rates) for rates in self.limits(50, "f32 peak").values())


def races(machine: Machine) -> Iterator[Result]:
    rates = machine.limits(10 * machine.rounds)
    for name, values in rates.items():
        unit = "GOP/s" if name.endswith(("peak", "512")) else "GB/s"
        if name == "read" or unit == "GOP/s":
            yield Figure(name, {"at best": f"{max(values):.0f} {unit}"}, max(values), "trial")
        else:
            print(f"{name}: {max(values):.0f} {unit} at best")
    for name, goal in (("AVX-512 VNNI", 0.7), ("AVX2", 0.85), ("NEON dotprod", 0.8)):
        if peak := rates.get(f"{name} int8 peak"):
            yield Race(name, "GOP/s", rates[f"{name} int8 matmul of 512"], "peak", peak, goal, heading="int8 matmul")
