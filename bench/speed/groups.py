"""The benchmark's groups, each with its cases and what its table says."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from report import matching
from speed import decoding, latency, memory, padding, quantized, service, sizes
from speed.cases import MODELS
from speed.chains import CHAINS
from speed.contest import Options
from speed.ratios import Record


class Group(NamedTuple):
    cases: list[str]
    #: Prints the table of these cases, and yields each row once it is measured.
    run: Callable[[list[str], Options], Iterator[Record]]
    caption: str


SPEED = "Each ratio is a peer's time over Frit's, so above 1 Frit is faster."

GROUPS = {
    "models": Group(list(MODELS), latency.run_models, SPEED),
    "chains": Group(list(CHAINS), latency.run_chains, SPEED),
    "quantized": Group(list(quantized.CASES), quantized.run, SPEED),
    "padding": Group(
        list(padding.CASES),
        padding.run,
        f"{SPEED} The last ratio is Frit's time over that of another run of Frit.",
    ),
    "decoding": Group(
        list(decoding.CASES), decoding.run, f"{SPEED} A time is for the prompt, or for one step."
    ),
    "callers": Group(
        [service.CALLERS_CASE],
        service.run_callers,
        f"{service.CALLERS} Python threads call one model. The ratio is Frit's over its peer's.",
    ),
    "fresh-sizes": Group(
        [sizes.FRESH_CASE, *sizes.FIXED_CASES],
        sizes.run_fresh_sizes,
        "Frit against itself. Above 1, a fresh or symbolic size is slower.",
    ),
    "start": Group(
        list(service.START_CASES),
        service.run_start,
        "Importing the engine, loading and the first call. Above 1, Frit is slower.",
    ),
    "memory": Group(
        [memory.PEAK_CASE, memory.GROWTH_CASE],
        memory.run_memory,
        "The peak of a whole process, and what one call adds to Frit's.",
    ),
}


def select(patterns: list[str]) -> dict[str, list[str]]:
    """The cases whose name or group matches, by group. Raises ValueError as `matching` does."""
    names = [*GROUPS, *(case for group in GROUPS.values() for case in group.cases)]
    found = matching(patterns, names)
    chosen = {
        name: [case for case in group.cases if name in found or case in found]
        for name, group in GROUPS.items()
    }
    return {name: cases for name, cases in chosen.items() if cases}
