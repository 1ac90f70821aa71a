"""Times a case beside the least time in which this machine could do its work."""

import functools
import itertools
import statistics
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from engines import FRIT
from speed import model_files, probes
from speed.contest import Contest, take_turns
from speed.ratios import Timings, paired_ratio

# The machine's limits drift as the engines' times do, but to measure them takes half a turn.
ROUNDS_PER_LIMIT = 3
# A chain takes a few milliseconds, so a short turn is enough.
CHAIN_TURN_SECONDS = 0.1


class Share(NamedTuple):
    """The least possible time over Frit's, and what sets that time."""

    fraction: float
    limit: str

    def __str__(self) -> str:
        return f"{self.fraction:.0%} of {self.limit}"


def model_share(
    flops: float, weight_bytes: float, limits: list[tuple[float, float]], seconds: list[float]
) -> Share:
    """`limits` has FLOP and bytes a second, for each of the rounds that `seconds` has."""
    computing = paired_ratio([flops / peak for peak, _ in limits], seconds)
    reading = paired_ratio([weight_bytes / bandwidth for _, bandwidth in limits], seconds)
    return max(Share(computing.median, "FMA"), Share(reading.median, "memory"))


def race_model(contest: Contest, rounds: int) -> tuple[Timings, Share]:
    ours, turns = contest.workers[FRIT.name], contest.turns()
    take_our_turn = turns[FRIT.name]
    is_due = itertools.cycle([True] + [False] * (ROUNDS_PER_LIMIT - 1))
    limits = []

    def take_turn_and_measure_limits() -> float:
        seconds = take_our_turn()
        if next(is_due):
            limits.append(ours.ask(probes.measure_limits, contest.threads))
        return seconds

    seconds = take_turns(turns | {FRIT.name: take_turn_and_measure_limits}, rounds)
    flops = ours.ask(probes.count_flops)
    weights = model_files.weight_bytes(contest.case.path) * len(contest.case.calls)
    share = model_share(flops, weights, limits, seconds[FRIT.name][::ROUNDS_PER_LIMIT])
    return contest.timings(seconds), share


def race_chain(contest: Contest, rounds: int) -> tuple[Timings, Share]:
    """The limit is a copy of as many bytes, since the arrays may fit in the last cache."""
    (inputs,) = contest.case.calls
    outputs = contest.workers[FRIT.name].start.answer
    moved = sum(array.nbytes for array in [*inputs.values(), *outputs.values()])
    # A copy moves each byte twice: in and out.
    sources = np.array_split(np.ones(moved // 2, np.uint8), contest.threads)
    targets = np.array_split(np.ones(moved // 2, np.uint8), contest.threads)
    copies = [functools.partial(np.copyto, *pair) for pair in zip(targets, sources, strict=True)]

    def copy() -> float:
        """Each thread repeats its part by itself, so that waking it is not timed."""
        with ThreadPoolExecutor(contest.threads) as pool:
            parts = pool.map(probes.typical_seconds, copies, itertools.repeat(CHAIN_TURN_SECONDS))
            return statistics.mean(parts)

    seconds = take_turns(contest.turns(CHAIN_TURN_SECONDS) | {"copy": copy}, rounds)
    share = paired_ratio(seconds.pop("copy"), seconds[FRIT.name])
    return contest.timings(seconds), Share(share.median, "copy")
