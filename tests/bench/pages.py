"""Writes a suite's results into the parts of a Markdown page that are marked for it.

A part runs from `<!-- SUITE VIEW PATTERN -->` to `<!-- end -->`. VIEW is one of VIEWS. PATTERN is optional: it is a
regular expression, and picks results by their titles.
"""

import re
import textwrap
from collections.abc import Callable, Sequence

from tests.bench.figures import Result, rounded
from tests.bench.plot import Ratio

PART = re.compile(
    r"(?P<opening><!-- (?P<suite>[\w-]+) (?P<view>\w+)(?: (?P<pattern>[^>\n]*))? -->)"
    r"(?P<body>(?:(?!<!--).)*)<!-- end -->",
    re.DOTALL,
)
# The row of a race, as Race.cells fills it.
RACE_ROW = re.compile(
    r"^\| ([^|]+) \|[^|]+\|[^|]+\| ([\d.]+) \(([\d.]+) to ([\d.]+)\) \| ([\d.]+)(, short)? \|", re.MULTILINE
)


def tables(results: Sequence[Result], machine: str) -> str:
    """Results that have the same columns share a table, in which each is a row."""
    rows: dict[tuple[str, ...], list[str]] = {}
    for result in results:
        cells = (result.title, *result.cells.values())
        rows.setdefault((result.heading, *result.cells), []).append(f"| {' | '.join(cells)} |\n")
    texts = [f"| {' | '.join(head)} |\n{'|---' * len(head)}|\n{''.join(own)}\n" for head, own in rows.items()]
    return f"\n\n{''.join(texts)}{'Measured' if results else 'No case applies'} on {machine}.\n\n"


def value_range(results: Sequence[Result], machine: str) -> str:
    values = sorted(result.value for result in results)
    return " to ".join(dict.fromkeys([rounded(values[0]), rounded(values[-1])]))


def printed(results: Sequence[Result], machine: str) -> str:
    return "\n\n" + textwrap.indent("\n".join(map(str, results)), "    ") + "\n\n"


VIEWS: dict[str, Callable[[Sequence[Result], str], str]] = {
    "tables": tables,
    "range": value_range,
    "printed": printed,
    "machine": lambda results, machine: machine,
}


def rewritten(page: str, suite: str, results: Sequence[Result], machine: str) -> str:
    """Raises ValueError if a part of this suite can't be filled. Other suites' parts stay as they are."""

    def fill(part: re.Match[str]) -> str:
        if part["suite"] != suite:
            return part[0]
        if part["view"] not in VIEWS:
            raise ValueError(f"{part['opening']} names no view. There are: {', '.join(VIEWS)}.")
        chosen = [result for result in results if re.search(part["pattern"] or "", result.title)]
        if not chosen and (results or part["view"] != "tables"):
            raise ValueError(f"{part['opening']} matches the title of no result.")
        return f"{part['opening']}{VIEWS[part['view']](chosen, machine)}<!-- end -->"

    if stray := re.search(r"<!--.*", PART.sub("", page)):
        raise ValueError(f"This marker has no partner: {stray[0]}")
    return PART.sub(fill, page)


def ratios_in(page: str, suites: Sequence[str]) -> list[Ratio]:
    """Reads races back from the tables, so that a plot agrees with the page whichever suites were measured last."""
    return [
        Ratio(title, float(median), float(lowest), float(highest), float(goal), not short)
        for part in PART.finditer(page)
        if part["suite"] in suites
        for title, median, lowest, highest, goal, short in RACE_ROW.findall(part["body"])
    ]
