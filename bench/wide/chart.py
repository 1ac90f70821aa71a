"""Draws the speed of every model over the faster peer, as a dot in its family's row."""

import math
from collections.abc import Sequence

from speed.ratios import Record
from wide import files
from wide.architectures import HELD_ASIDE

WIDTH, LEFT, RIGHT = 680, 130, 660
TOP, ROW, BOTTOM = 50, 30, 24
RADIUS = 3.5
# Each colour has a contrast of at least 3 to 1 on both white and near black, so the page may be
# light or dark.
INK = "#777f89"
COLOURS = ["#2f81f7", "#d9730d", "#2da44e", "#a371f7"]
TICKS = [0.125, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4, 6, 8, 16]
TITLE = "Frit's speed over the faster of ONNX Runtime and OpenVINO"


def draw(records: Sequence[Record]) -> str:
    """An SVG image, whose axis of speeds is logarithmic."""
    families = list(dict.fromkeys(files.MODELS[record["case"]] for record in records))
    thread_counts = sorted({record["threads"] for record in records})
    speeds = [1, *(record["over_faster_peer"] for record in records)]
    least, most = min(speeds) / 1.05, max(speeds) * 1.05
    end = TOP + ROW * len(families)

    def across(speed: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(speed / least) / math.log(most / least)

    parts = [_text(LEFT, 15, TITLE, 'font-weight="bold"')]
    for lane, threads in enumerate(thread_counts):
        x = LEFT + RADIUS + 90 * lane
        parts.append(_dot(x, 31, COLOURS[lane % len(COLOURS)], is_hollow=False))
        parts.append(_text(x + 9, 35, f"{threads} thread{'s' * (threads > 1)}"))
    x = LEFT + RADIUS + 90 * len(thread_counts)
    parts += [_dot(x, 31, INK, is_hollow=True), _text(x + 9, 35, "held aside from tuning")]
    for tick in (tick for tick in TICKS if least <= tick <= most):
        style = 'stroke-width="2"' if tick == 1 else 'stroke-opacity=".25"'
        parts.append(f'<path d="M{across(tick):.0f} {TOP - 4}V{end}" stroke="{INK}" {style}/>')
        parts.append(_text(across(tick), end + 15, f"{tick:g}", 'text-anchor="middle"'))
    for row, family in enumerate(families):
        parts.append(_text(LEFT - 8, TOP + ROW * (row + 0.5) + 4, family, 'text-anchor="end"'))
    for record in records:
        lane = thread_counts.index(record["threads"])
        row = families.index(files.MODELS[record["case"]])
        y = TOP + ROW * (row + (lane + 1) / (len(thread_counts) + 1))
        colour, is_held_aside = COLOURS[lane % len(COLOURS)], record["case"] in HELD_ASIDE
        parts.append(_dot(across(record["over_faster_peer"]), y, colour, is_hollow=is_held_aside))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{end + BOTTOM}" '
            f'viewBox="0 0 {WIDTH} {end + BOTTOM}" font-family="sans-serif" font-size="12" '
            f'fill="{INK}">',
            f"<title>{TITLE}</title>",
            *parts,
            "</svg>\n",
        ]
    )


def _dot(x: float, y: float, colour: str, *, is_hollow: bool) -> str:
    style = f'stroke="{colour}" fill="{"none" if is_hollow else colour}" fill-opacity=".7"'
    return f'<circle cx="{x:.1f}" cy="{y:.0f}" r="{RADIUS}" {style}/>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{" " * bool(style)}{style}>{text}</text>'
