"""Draws the assembly benchmarks as an SVG bar chart.

cargo xtask bench --json | python3 benches/chart.py > assembly.svg
"""

import fileinput
import json
import sys
from collections.abc import Iterable
from html import escape

# A run is a device, a precision and a case; its figures are by metric.
Runs = dict[tuple[str, str, str], dict[str, float]]

BARS = [
    ("assemble_ms", "Bainite", "#0072b2"),
    ("baseline_ms", "best hand-written CUDA", "#e69f00"),
    ("floor_ms", "memory floor", "#999999"),
]
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 190, 70, 64, 15, 14


def read(lines: Iterable[str]) -> Runs:
    """The figures of each run that has an assembly time."""
    runs: Runs = {}
    for line in lines:
        if line.startswith("{"):
            figure = json.loads(line)
            run = runs.setdefault((figure["device"], figure["precision"], figure["case"]), {})
            # The library's own plan comes first, and any that were asked for follow.
            run.setdefault(figure["metric"], float(figure["value"]))
    return {key: run for key, run in runs.items() if "assemble_ms" in run}


def text(x: float, y: float, content: str, style: str = "") -> str:
    """A label whose baseline starts at a point."""
    return f'<text x="{x:.1f}" y="{y:.1f}"{style}>{escape(content)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    """One bar."""
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{BAR - 2}" fill="{colour}"/>'


def draw(runs: Runs) -> str:
    """The chart. The bars of one run share a scale, on which the longest fills the width."""
    title = "Assembly of a matrix and a vector, in ms. Shorter is better; each group has its own scale."
    parts = [text(12, 20, title, ' font-weight="bold"')]
    legend = [bar for bar in BARS if any(bar[0] in run for run in runs.values())]
    for index, (_, name, colour) in enumerate(legend):
        parts += [box(LEFT + 180 * index, 32, BAR, colour), text(LEFT + 180 * index + BAR + 5, 43, name)]
    y = TOP
    for (device, precision, case), run in runs.items():
        bars = [(run[metric], colour) for metric, _, colour in BARS if metric in run]
        scale = (WIDTH - LEFT - RIGHT) / max(time for time, _ in bars)
        label = f"{case}, {device}, {precision}"
        parts.append(text(LEFT - 8, y + BAR * len(bars) / 2 + 3, label, ' text-anchor="end"'))
        for time, colour in bars:
            figure = f"{time:.2f}" if time < 100 else f"{time:.0f}"
            parts += [box(LEFT, y, time * scale, colour), text(LEFT + time * scale + 5, y + BAR - 4, figure)]
            y += BAR
        y += GAP
    size = f'width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>"])


def main() -> None:
    """Reads the files that are named, or else the standard input."""
    with fileinput.input(encoding="utf-8") as lines:
        runs = read(lines)
    if not runs:
        sys.exit("error: the input has no assembly time; pass the output of `cargo xtask bench --json`")
    print(draw(runs))


if __name__ == "__main__":
    main()
