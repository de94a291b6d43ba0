"""The docs' plots, as SVG."""

import math
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 380, 64, 90, 36, 48
SERIES = {False: ("Ingot", "#b45309"), True: ("llama.cpp", "#1d4ed8")}


@dataclass(frozen=True)
class Point:
    label: str
    of_peer: bool
    megabytes: float
    kl: float


@dataclass(frozen=True)
class Ratio:
    title: str
    median: float
    lowest: float
    highest: float
    goal: float
    meets_goal: bool


def _text(x: float, y: float, content: str, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(content)}</text>'


def _document(parts: list[str], height: int) -> str:
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" style="font: 13px sans-serif">'
    return "\n".join([head, *parts, "</svg>\n"])


def size_against_divergence(points: list[Point]) -> str:
    sizes, powers = [point.megabytes for point in points], [math.log10(point.kl) for point in points]
    step = 10 ** math.floor(math.log10(max(sizes) - min(sizes) + 1))
    least, most = math.floor(min(sizes) / step) * step, (math.floor(max(sizes) / step) + 1) * step
    lowest, highest = math.floor(min(powers)), math.floor(max(powers)) + 1

    def place(megabytes: float, kl: float) -> tuple[float, float]:
        across, down = (megabytes - least) / (most - least), (highest - math.log10(kl)) / (highest - lowest)
        return LEFT + across * (WIDTH - LEFT - RIGHT), TOP + down * (HEIGHT - TOP - BOTTOM)

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
    for power in range(lowest, highest + 1):
        y = place(least, 10**power)[1]
        parts += [
            f'<path d="M{LEFT} {y:.0f}H{WIDTH - RIGHT}" stroke="#ddd"/>',
            _text(LEFT - 8, y + 4, f"{10**power:g}", "end"),
        ]
    parts += [_text(place(size, 1)[0], HEIGHT - BOTTOM + 18, str(size)) for size in range(least, most + 1, step)]
    parts += [_text(WIDTH / 2, HEIGHT - 8, "file, MB"), _text(8, 20, "mean KL divergence from f32, nats", "start")]
    for of_peer, (name, colour) in SERIES.items():
        own = sorted((point for point in points if point.of_peer == of_peer), key=lambda point: point.megabytes)
        parts.append(_text(WIDTH - RIGHT - 80 * (not of_peer), 20, f"● {name}", "end", colour))
        for point in own:
            x, y = place(point.megabytes, point.kl)
            parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="{colour}"/>')
            parts.append(_text(x + (8 if of_peer else -8), y + 4, point.label, "start" if of_peer else "end", colour))
    return _document(parts, HEIGHT)


def ratios_against_goals(races: list[Ratio]) -> str:
    """A row for each race, on a logarithmic axis: its median and range, and a tick at its goal."""
    left, step, lowest, highest = 340, 17, 0.25, 8
    height = TOP + step * (len(races) + 2)

    def across(ratio: float) -> float:
        share = math.log(min(max(ratio, lowest), highest) / lowest, highest / lowest)
        return left + share * (WIDTH - left - 20)

    parts = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>']
    parts.append(_text(WIDTH - 20, 20, "our speed over the peer's: ● median, with its range; | the goal", "end"))
    for ratio in (0.25, 0.5, 1, 2, 4, 8):
        colour = "#333" if ratio == 1 else "#ddd"
        parts.append(f'<path d="M{across(ratio):.0f} {TOP}V{height - 24}" stroke="{colour}"/>')
        parts.append(_text(across(ratio), height - 8, f"{ratio:g}"))
    for row, race in enumerate(races):
        y, median = TOP + step * row + 9, race.median
        colour = "#1d4ed8" if race.meets_goal else "#b45309"
        parts += [
            _text(left - 10, y + 4, race.title, "end"),
            f'<path d="M{across(race.goal):.0f} {y - 6}v12" stroke="#333" stroke-width="2"/>',
            f'<path d="M{across(race.lowest):.0f} {y}H{across(race.highest):.0f}" stroke="{colour}"/>',
            f'<circle cx="{across(median):.0f}" cy="{y}" r="4" fill="{colour}"/>',
        ]
    return _document(parts, height)
