"""Draws files' sizes against their divergences, as SVG."""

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


def _text(x: float, y: float, content: str, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(content)}</text>'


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
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" style="font: 13px sans-serif">'
    return "\n".join([head, *parts, "</svg>\n"])
