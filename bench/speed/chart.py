"""Draws each model's speed over the faster peer, from the file of `speed --json`."""

import argparse
import json
import math
from pathlib import Path

from speed.ratios import Record

WIDTH = 640
# Where the bars start and where the longest may end, which leaves room for its figure.
LEFT, RIGHT = 160, 600
TOP, BOTTOM = 48, 22
BAR, GAP = 10, 7
# Each colour has a contrast of at least 3 to 1 on both white and near black, so the page may be
# light or dark.
INK = "#777f89"
COLOURS = ["#2f81f7", "#d9730d", "#2da44e", "#a371f7"]


def draw(records: list[Record]) -> str:
    """An SVG image with a bar for each record of the models group."""
    names = list(dict.fromkeys(record["case"] for record in records))
    thread_counts = sorted({record["threads"] for record in records})
    largest = max(1, *(record["over_faster_peer"] for record in records))
    scale = (RIGHT - LEFT) / largest
    row = BAR * len(thread_counts) + GAP
    end = TOP + row * len(names)

    def colour(threads: int) -> str:
        return COLOURS[thread_counts.index(threads) % len(COLOURS)]

    title = "Frit's speed over the faster of ONNX Runtime and OpenVINO"
    parts = [_text(LEFT, 15, title, 'font-weight="bold"')]
    for index, threads in enumerate(thread_counts):
        x = LEFT + 90 * index
        label = f"{threads} thread{'s' * (threads > 1)}"
        parts += [_bar(x, 25, BAR, colour(threads)), _text(x + BAR + 5, 34, label)]
    for index, name in enumerate(names):
        y = TOP + row * index + (row - GAP) // 2 + 4
        parts.append(_text(LEFT - 8, y, name, 'text-anchor="end"'))
    for record in records:
        speed, threads = record["over_faster_peer"], record["threads"]
        y = TOP + row * names.index(record["case"]) + BAR * thread_counts.index(threads)
        parts.append(_bar(LEFT, y, speed * scale, colour(threads)))
        # A figure never lies across the line at 1.
        after = LEFT + max(speed, 1) * scale + 4
        parts.append(_text(after, y + BAR - 1, f"{speed:.2f}", 'font-size="10"'))
    step = 0.5 * math.ceil(largest / 4)
    for tick in sorted({1, *(step * index for index in range(int(largest / step) + 1))}):
        parts.append(_text(LEFT + tick * scale, end + 13, f"{tick:.1f}", 'text-anchor="middle"'))
    parts.append(f'<path d="M{LEFT + scale:.0f} {TOP - 5}V{end}" stroke="{INK}" stroke-width="2"/>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{end + BOTTOM}" '
            f'viewBox="0 0 {WIDTH} {end + BOTTOM}" font-family="sans-serif" font-size="12" '
            f'fill="{INK}">',
            f"<title>{title}</title>",
            *parts,
            "</svg>\n",
        ]
    )


def _bar(x: int, y: int, length: float, colour: str) -> str:
    return f'<path d="M{x} {y}h{length:.0f}v{BAR - 1}H{x}" fill="{colour}"/>'


def _text(x: float, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{" " * bool(style)}{style}>{text}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(prog="speed.chart", description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    arguments = parser.parse_args()
    records = json.loads(arguments.json.read_text())["groups"].get("models")
    if not records:
        parser.error(f"{arguments.json} has no case of the models group")
    arguments.svg.write_text(draw(records))


if __name__ == "__main__":
    main()
