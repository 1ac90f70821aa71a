"""Checks Frit's answers, and times Frit and a peer in turns."""

import functools
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import torch

import frit
from gpu.setting import Setting
from report import SPEED, Round, Table, timing_cells
from speed.contest import WrongAnswerError, take_turns
from speed.probes import repeat, typical_seconds
from speed.ratios import paired_ratio

Tensors: TypeAlias = dict[str, torch.Tensor]
#: Takes a turn, and gives the seconds of one call.
Turn: TypeAlias = Callable[[], float]

# Frit makes a CUDA graph in its second call at some sizes, and updates it in the third.
WARM_UPS = 3
# The cost of starting and of waiting is spread over this many passes.
QUEUED_PASSES = 10


class Result(NamedTuple):
    case: str
    peer: str
    rounds: list[Round]
    #: The least speed that Frit aims for, if there is one.
    target: float | None = None

    def verdict(self) -> list[str]:
        if self.target is None:
            return ["", ""]
        ours, peers = zip(*self.rounds, strict=True)
        is_met = paired_ratio(peers, ours).median >= self.target
        return [f"{self.target:.2f}", "met" if is_met else "MISSED"]


def results_table() -> Table:
    print()
    times = {"Frit µs": 9, "peer µs": 9}
    return Table({"case": -26, "peer": -13} | times | SPEED | {"target": 6, "verdict": -7})


def add_row(table: Table, result: Result) -> None:
    table.row(result.case, result.peer, *timing_cells(result.rounds, 1e6), *result.verdict())


def checked_error(case: str, actual: torch.Tensor, expected: torch.Tensor, limit: float) -> float:
    """The largest difference over the largest expected magnitude, unless that is over the limit."""
    if actual.shape != expected.shape:
        raise WrongAnswerError(f"{case}: the shape is {actual.shape}, not {expected.shape}")
    error = float((actual.float() - expected).abs().max() / expected.abs().max())
    if not error <= limit:  # NaN fails too.
        raise WrongAnswerError(f"{case}: the error is {error:.1e}, and the limit {limit:.0e}")
    return error


class Entrant:
    """A model in Frit with one output, and the inputs of its calls, which are on the GPU."""

    def __init__(self, setting: Setting, model: frit.Model, calls: Sequence[Tensors]) -> None:
        self.model = model
        self._setting = setting
        self._tensors = calls
        self.calls = [{name: setting.to_frit(x) for name, x in call.items()} for call in calls]

    def check(self, case: str, reference: Callable[..., torch.Tensor], limit: float) -> float:
        """Gives the largest error. Each call is made again, so that its CUDA graph is checked."""
        errors = []
        for tensors, inputs in zip(self._tensors, self.calls, strict=True):
            expected = reference(**tensors)
            for _ in range(WARM_UPS):
                (output,) = self.model.run(inputs).values()
                errors.append(checked_error(case, self._setting.to_torch(output), expected, limit))
        return max(errors)

    def by_the_clock(self) -> Turn:
        return waited_for(self._setting, [functools.partial(self.model.run, x) for x in self.calls])

    def by_events(self) -> Turn:
        """Counts only the time between the events around each kernel."""

        def turn() -> float:
            passes: list[float] = []

            def profile_all() -> None:
                steps = [step for inputs in self.calls for step in self.model.profile(inputs)]
                passes.append(sum(step.seconds for step in steps))

            repeat(profile_all, self._setting.turn_seconds)
            return statistics.median(passes) / len(self.calls)

        return turn


def _turn(setting: Setting, work: Callable[[], None], calls: int) -> Turn:
    for _ in range(WARM_UPS):
        work()
    return lambda: typical_seconds(work, setting.turn_seconds) / calls


def waited_for(setting: Setting, calls: Sequence[Callable[[], object]]) -> Turn:
    """Times whole calls: the GPU is idle before each call, and after it."""

    def work() -> None:
        for call in calls:
            call()
            setting.synchronize()

    return _turn(setting, work, len(calls))


def queued(setting: Setting, calls: Sequence[Callable[[], object]]) -> Turn:
    """Times PyTorch's kernels alone: Python queues them faster than the GPU runs them."""

    def work() -> None:
        for call in QUEUED_PASSES * [*calls]:
            call()
        setting.synchronize()

    return _turn(setting, work, QUEUED_PASSES * len(calls))


def race(setting: Setting, ours: Turn, peers: Turn) -> list[Round]:
    seconds = take_turns({"Frit": ours, "peer": peers}, setting.rounds)
    return list(zip(seconds["Frit"], seconds["peer"], strict=True))
