"""Estimates with llvm-mca how busy the tiles' inner loops keep the multipliers of cores that aren't here.

python -m tests.bench.inner_loops

It reads the machine code of the test and test-aarch64 presets. llvm-mca assumes that every load hits the nearest cache.
"""

import argparse
import json
import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Core:
    cpu: str  # as LLVM names it
    preset: str
    kernel_set: str
    product: str  # the instruction for int8


CORES = [
    Core("cortex-a55", "test-aarch64", "neon_dotprod", "sdot"),
    Core("cortex-a76", "test-aarch64", "neon_dotprod", "sdot"),
    Core("cortex-a78", "test-aarch64", "neon_dotprod", "sdot"),
    # The design of the A76, and nearly of the A78. LLVM models those two themselves as an A57.
    Core("neoverse-n1", "test-aarch64", "neon_dotprod", "sdot"),
    Core("neoverse-n2", "test-aarch64", "neon_i8mm", "smmla"),
    Core("znver4", "test", "avx512", "vpdpbusd"),
    Core("icelake-server", "test", "avx512", "vpdpbusd"),
]
TILES = {
    "8 bits": r"integer_tile<.*Scaled\)0, (\d)>",
    "4 bits": r"integer_tile<.*CodeType\)2>, .*Scaled\)1, (\d)>",
    "static scales": r"of_codes::word_tiles<(\d, \d)>",
    "f32": r"of_floats::word_tiles<(\d, \d)>",
    "f16": r"half_tile<(\d, \d)>",
}
Code = list[tuple[int, str]]  # addresses and instructions


def largest_tile(listing: str, pattern: str) -> Code:
    functions = re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE)
    sizes = [(match[1].split(", "), body) for name, body in functions if (match := re.search(pattern, name))]
    body = max((math.prod(map(int, size)), body) for size, body in sizes)[1]
    return [(int(at, 16), text) for at, text in re.findall(r"^ *([0-9a-f]+):\s+(.+)$", body, re.MULTILINE)]


def inner_loop(code: Code, product: str) -> list[str]:
    """The innermost loop that multiplies most, without its branches. A prefetching loop in it counts once."""
    spans = []
    for end, text in code:
        if (jump := re.match(r"(?:j|b|cb|tb)\S*\s.*?0x([0-9a-f]+) <", text)) and (begin := int(jump[1], 16)) < end:
            count = sum(line.startswith(product) for at, line in code if begin <= at <= end)
            spans += [(count, begin, end)] if count else []
    innermost = [(n, a, b) for n, a, b in spans if not any(a <= c and d <= b and (a, b) != (c, d) for _, c, d in spans)]
    _, begin, end = max(innermost, key=lambda span: (span[0], span[1] - span[2]))
    return [line for at, line in code if begin <= at <= end and "<" not in line and "nop" not in line]


def cycles_of(lines: list[str], core: Core, tool: str) -> float:
    triple = "aarch64" if core.preset == "test-aarch64" else "x86_64"
    command = [tool, f"-mtriple={triple}", f"-mcpu={core.cpu}", "--json"]
    summary = json.loads(subprocess.check_output(command, input="\n".join(lines), text=True))["CodeRegions"][0]
    return float(summary["SummaryView"]["TotalCycles"] / summary["SummaryView"]["Iterations"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=Path, default="build")
    parser.add_argument("--llvm", default="-22", help="the suffix of LLVM's tools")
    arguments = parser.parse_args()
    mca = f"llvm-mca{arguments.llvm}"
    print("Estimates: the cycles of a loop's multiplies alone, as a share of the whole loop's.")
    for core in CORES:
        folder = arguments.builds / core.preset / "kernels/CMakeFiles/ingot_cpu_kernels.dir/cpu/sets"
        is_arm = core.preset == "test-aarch64"
        sets = [core.kernel_set, *(["neon_halves"] if is_arm else [])]
        sets += ["neon_dotprod"] if core.kernel_set == "neon_i8mm" else []  # for its floats
        command = [f"llvm-objdump{arguments.llvm}", "-dC", "--no-show-raw-insn"]
        listings = [subprocess.check_output([*command, folder / f"{name}.cpp.o"], text=True) for name in sets]
        shares = []
        for name, pattern in TILES.items():
            listing = next((listing for listing in listings if re.search(pattern, listing)), None)
            if listing is None:
                continue
            product = core.product if name not in ("f32", "f16") else "fmla" if is_arm else "vfmadd"
            loop = inner_loop(largest_tile(listing, pattern), product)
            products = [line for line in loop if line.startswith(product)]
            shares.append(f"{name} {cycles_of(products, core, mca) / cycles_of(loop, core, mca):.0%}")
        print(f"{core.cpu}, {core.product}: {', '.join(shares)}")


if __name__ == "__main__":
    main()
