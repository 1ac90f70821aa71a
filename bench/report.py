"""What the benchmarks' commands have in common: their arguments and their tables."""

import argparse
import fnmatch
import os
import platform
import re
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

import numpy as np

Round: TypeAlias = tuple[float, float]  # Frit's seconds, and its peer's.

# The columns of the last two cells of `timing_cells`.
SPEED = {"speed": 5, "quartiles": 9}


class Table:
    """A Markdown table that is printed as it grows. A negative width aligns to the left."""

    def __init__(self, widths: dict[str, int]) -> None:
        self._widths = list(widths.values())
        self.row(*widths)
        rules = ("-" * (abs(width) + 1) + ("-" if width < 0 else ":") for width in self._widths)
        print(f"|{'|'.join(rules)}|")

    def row(self, *cells: object) -> None:
        padded = (
            str(cell).ljust(-width).rjust(width)
            for cell, width in zip(cells, self._widths, strict=True)
        )
        print(f"| {' | '.join(padded)} |", flush=True)


def timing_cells(rounds: list[Round], per_second: float, work: float = 1) -> list[str]:
    """The two median times, then the median and the quartiles of Frit's speed.

    `work` is what Frit does in a turn for each unit that its peer does.
    """
    ours, peers = per_second * np.median(rounds, axis=0)
    low, median, high = np.percentile([work * peer / frit for frit, peer in rounds], [25, 50, 75])
    return [f"{ours:.2f}", f"{peers:.2f}", f"{median:.2f}", f"{low:.2f}-{high:.2f}"]


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def matching(patterns: list[str], names: Collection[str]) -> list[str]:
    """The names that match these glob patterns. Raises ValueError if a pattern matches none."""
    found = []
    for pattern in patterns:
        matches = fnmatch.filter(names, pattern)
        if not matches:
            raise ValueError(f"there is no '{pattern}'; there are {', '.join(names)}")
        found += matches
    return list(dict.fromkeys(found))


def argument_parser(description: str, cases: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--rounds", type=positive, default=9)
    return parser
