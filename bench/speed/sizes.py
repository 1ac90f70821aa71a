"""What symbolic sizes cost: Frit against itself, at a size it has met and with fixed sizes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import models
from engines import FRIT, ONNX_RUNTIME, Setup
from report import Table
from speed import cases, model_files, probes
from speed.contest import Options, against, unchecked
from speed.ratios import RATIO_WIDTH, Record, Timings, paired_ratio

FRESH_CASE = "fresh-minilm"
FIXED_CASES = {f"fixed-{name}": name for name in ["minilm-1x16", "minilm-1x128", "mobilenet-v2"]}
LENGTHS_PER_ROUND = 6

FIXED_FRIT = FRIT._replace(name="fixed sizes")


def fresh_lengths(seen: int, rounds: int) -> list[list[int]]:
    """For each round, lengths that no earlier round has. Rounds end early if lengths run out."""
    unseen = [n for n in range(cases.SHORTEST, cases.LONGEST + 1) if n != seen]
    shuffled = np.random.default_rng(0).permutation(unseen).tolist()
    starts = range(0, len(shuffled), LENGTHS_PER_ROUND)
    return [shuffled[start : start + LENGTHS_PER_ROUND] for start in starts][:rounds]


def run_fresh_sizes(names: list[str], options: Options) -> Iterator[Record]:
    table = Table(
        {"case": -18, "threads": 7, "measured": -14, "ms": 7, "against": -11, "its ms": 7}
        | {"ratio of times": RATIO_WIDTH}
    )
    for name in names:
        for timings in _fresh(options) if name == FRESH_CASE else _fixed(name, options):
            ours, other = timings.seconds
            times = [ours, timings.time_cell(ours), other, timings.time_cell(other)]
            table.row(name, timings.threads, *times, paired_ratio(*timings.seconds.values()))
            yield timings.record()


def _fresh(options: Options) -> Iterator[Timings]:
    case = cases.load("minilm-1x128")._replace(name=FRESH_CASE)
    seen = case.calls[0]["input_ids"].shape[1]
    for threads in options.threads:
        with against([ONNX_RUNTIME], case, threads, options) as contest:
            ours = contest.workers[FRIT.name]
            first, second = zip(
                *(
                    ours.ask(probes.call_twice, [models.minilm_inputs(1, n) for n in lengths])
                    for lengths in fresh_lengths(seen, options.rounds)
                ),
                strict=True,
            )
        yield Timings(case.name, threads, {"first call": list(first), "second call": list(second)})


def _fixed(name: str, options: Options) -> Iterator[Timings]:
    case = cases.load(FIXED_CASES[name])._replace(name=name)
    with tempfile.TemporaryDirectory() as folder:
        fixed = Path(folder) / "fixed.onnx"
        model_files.save_with_fixed_sizes(case.path, case.calls[0], fixed)
        for threads in options.threads:
            entrants = {FRIT: Setup(case.path, threads), FIXED_FRIT: Setup(fixed, threads)}
            with unchecked(case, threads, entrants) as contest:
                contest.check()
                symbolic, constant = contest.race(options.rounds).seconds.values()
            yield Timings(name, threads, {"symbolic sizes": symbolic, FIXED_FRIT.name: constant})
