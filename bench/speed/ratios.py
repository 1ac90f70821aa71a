"""From the times of each round to ratios, and from the ratios of each case to their means."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

#: One row of a table, as it goes into the JSON file.
Record: TypeAlias = dict[str, Any]

RATIO_WIDTH = len("10.00 (10.00-10.00)")


class Ratio(NamedTuple):
    median: float
    lower_quartile: float
    upper_quartile: float

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.lower_quartile:.2f}-{self.upper_quartile:.2f})"


def paired_ratio(above: Sequence[float], below: Sequence[float]) -> Ratio:
    """Each round gives one ratio, so a drift in the machine's speed cancels out."""
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    return Ratio(*np.percentile(ratios, [50, 25, 75]).tolist())


@dataclasses.dataclass
class Timings:
    """One case on one number of threads."""

    case: str
    threads: int
    #: Each engine's time in each round. The first engine is judged, and the others are its peers.
    seconds: dict[str, list[float]]
    #: For each peer, why the peer has no times, or that the peer could not be told the sizes.
    notes: dict[str, str] = dataclasses.field(default_factory=dict)

    def speeds(self) -> dict[str, Ratio]:
        """Each peer's time over Frit's."""
        ours, *peers = self.seconds
        return {peer: paired_ratio(self.seconds[peer], self.seconds[ours]) for peer in peers}

    def over_faster_peer(self) -> float:
        return min(speed.median for speed in self.speeds().values())

    def time_cell(self, engine: str) -> str:
        """Milliseconds, with a star if the engine's sizes had to stay open."""
        if engine not in self.seconds:
            return self.notes[engine]
        milliseconds = 1e3 * statistics.median(self.seconds[engine])
        return f"{milliseconds:.{3 if milliseconds < 1 else 2}f}{'*' * (engine in self.notes)}"

    def speed_cell(self, peer: str) -> str:
        return str(self.speeds().get(peer, ""))

    def record(self) -> Record:
        speeds = {peer: speed._asdict() for peer, speed in self.speeds().items()}
        faster = self.over_faster_peer()
        return dataclasses.asdict(self) | {"speed": speeds, "over_faster_peer": faster}


class Summary(NamedTuple):
    """Geometric means over the cases of one number of threads."""

    cases: int
    #: For each peer, the mean over the cases that the peer could run, and the number of those
    #: cases.
    over_peer: dict[str, tuple[float, int]]
    over_faster_peer: float
    lowest: Timings


def summarise(results: Sequence[Timings], threads: int) -> Summary:
    chosen = [result for result in results if result.threads == threads]
    medians: dict[str, list[float]] = {}
    for result in chosen:
        for peer, speed in result.speeds().items():
            medians.setdefault(peer, []).append(speed.median)
    return Summary(
        len(chosen),
        {peer: (statistics.geometric_mean(found), len(found)) for peer, found in medians.items()},
        statistics.geometric_mean(result.over_faster_peer() for result in chosen),
        min(chosen, key=Timings.over_faster_peer),
    )
