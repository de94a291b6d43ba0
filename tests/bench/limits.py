"""The machine that a benchmark runs on, and the most that it can do."""

import json
import platform
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench.figures import Race

LAVAPIPE = f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json"


@dataclass(frozen=True)
class Machine:
    build: Path
    threads: int
    rounds: int
    only: str
    converter: str  # converted models are kept while this stays the same

    @property
    def ingot(self) -> Path:
        return self.build / "bin/ingot"

    def wants(self, title: str) -> bool:
        return re.search(self.only, title) is not None

    def limits(self, rounds: int, only: str = "") -> dict[str, list[float]]:
        """Billions of bytes or operations a second, in each round."""
        printed = subprocess.check_output([self.build / "bin/limits", str(self.threads), str(rounds), only])
        return dict(json.loads(printed))

    def read_rate(self) -> float:
        return max(self.limits(2, "read")["read"])


def races(machine: Machine) -> Iterator[Race]:
    rates = machine.limits(10 * machine.rounds)
    for name, values in rates.items():
        print(f"{name}: {max(values):.0f} {'GOP/s' if name.endswith(('peak', '512')) else 'GB/s'} at best")
    for name, goal in (("AVX-512 VNNI", 0.7), ("AVX2", 0.85), ("NEON dotprod", 0.8)):
        if peak := rates.get(f"{name} int8 peak"):
            yield Race(f"int8 GEMM, {name}", "GOP/s", rates[f"{name} int8 matmul of 512"], "peak", peak, goal)
