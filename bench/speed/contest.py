"""Loads one case in several engines, checks their answers, and lets them take turns."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from engines import FRIT, Arrays, Engine, Setup
from speed import model_files, probes
from speed.cases import Case
from speed.ratios import Timings
from speed.worker import Worker
from zoo.measure import Error

T = TypeVar("T")

# A turn is short, so that the engines of one round meet the machine in the same state.
TURN_SECONDS = 0.2
OPEN_SIZES = "open sizes"


class Options(NamedTuple):
    threads: Sequence[int]
    rounds: int
    open_sizes: bool = False
    #: A folder with the Python package of another build of Frit.
    baseline: Path | None = None


class WrongAnswerError(Exception):
    """No peer bears out Frit's answer."""


def take_turns(turns: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """In each round every engine takes one turn, and a different engine goes first."""
    names = list(turns)
    results: dict[str, list[T]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(turns[name]())
    return results


def distance(actual: Arrays, expected: Arrays, tolerance: float) -> Error:
    error = Error(tolerance, is_close=actual.keys() == expected.keys())
    if error.is_close:
        error.add(actual, expected)
    return error


def is_borne_out(name: str, answers: Mapping[str, Arrays], tolerance: float) -> bool:
    """An answer is taken to be right if any other engine's answer is close to it."""
    others = (answer for other, answer in answers.items() if other != name)
    return any(distance(answers[name], answer, tolerance).is_close for answer in others)


def peer_setup(case: Case, threads: int, options: Options) -> Setup:
    if options.open_sizes or len(case.calls) > 1:
        return Setup(case.path, threads)
    return Setup(case.path, threads, model_files.sizes_of(case.path, case.calls[0]))


@dataclasses.dataclass
class Contest:
    case: Case
    threads: int
    #: Each engine's worker. Frit's worker is first.
    workers: dict[str, Worker] = dataclasses.field(default_factory=dict)
    #: For each peer, why the peer has no worker, or `OPEN_SIZES`.
    notes: dict[str, str] = dataclasses.field(default_factory=dict)

    def turns(self, seconds: float = TURN_SECONDS) -> dict[str, Callable[[], float]]:
        """Warms the engines up first: ONNX Runtime lays out its memory anew in its second call."""
        for warming in [worker.submit(probes.call_all) for worker in self.workers.values()]:
            warming.result()
        return {
            name: functools.partial(worker.ask, probes.take_turn, seconds)
            for name, worker in self.workers.items()
        }

    def timings(self, seconds: dict[str, list[float]]) -> Timings:
        return Timings(self.case.name, self.threads, seconds, self.notes)

    def race(self, rounds: int) -> Timings:
        return self.timings(take_turns(self.turns(), rounds))

    def answers(self) -> dict[str, Arrays]:
        """Waits for the engines, and leaves out the peers that failed."""
        return {
            name: self.case.compared(worker.start.answer)
            for name, worker in self.workers.items()
            if name == FRIT.name or not worker.failure
        }

    def faults(self) -> dict[str, str]:
        """What is wrong with each engine that cannot be timed."""
        answers = self.answers()
        return {
            name: "wrong answer" if name in answers else "fails"
            for name in self.workers
            if name not in answers or not is_borne_out(name, answers, self.case.tolerance)
        }

    def check(self) -> None:
        """A peer that fails or is wrong gets a second try with open sizes, and is then dropped."""
        faults = self.faults()
        for name in faults:
            worker = self.workers[name]
            if worker.setup.sizes:
                worker.close()
                setup = dataclasses.replace(worker.setup, sizes=None)
                self.workers[name] = Worker(worker.engine, setup, self.case.calls)
                self.notes[name] = OPEN_SIZES
        if faults:
            faults = self.faults()
        for name in faults:
            if failure := self.workers[name].failure:
                print(f"{name} fails on {self.case.name}: {failure}", file=sys.stderr)
        ours = next(iter(self.workers))
        if ours in faults:
            raise WrongAnswerError(self._describe_distances(ours))
        for name, fault in faults.items():
            self.drop(name, fault)

    def drop(self, name: str, reason: str) -> None:
        """Takes a peer out of the contest, unless it is out already."""
        if name in self.workers:
            self.workers.pop(name).close()
            self.notes[name] = reason

    def _describe_distances(self, ours: str) -> str:
        answers = self.answers()
        answer = answers.pop(ours)
        distances = [
            f"{distance(answer, other, self.case.tolerance).largest:.1e} from that of {name}"
            for name, other in answers.items()
        ]
        verdict = f"is {' and '.join(distances)}" if distances else "has no peer to check it"
        return f"{self.case.name} on {self.threads} thread(s): Frit's answer {verdict}"


@contextlib.contextmanager
def unchecked(case: Case, threads: int, entrants: Mapping[Engine, Setup]) -> Iterator[Contest]:
    """The engines load at the same time, so the times of their starts mean nothing."""
    contest = Contest(case, threads)
    try:
        for engine, setup in entrants.items():
            contest.workers[engine.name] = Worker(engine, setup, case.calls)
        yield contest
    finally:
        for worker in contest.workers.values():
            worker.close()


@contextlib.contextmanager
def against(
    peers: Sequence[Engine], case: Case, threads: int, options: Options
) -> Iterator[Contest]:
    """Frit and those of the peers that answer rightly."""
    entrants = {FRIT: Setup(case.path, threads)}
    entrants |= dict.fromkeys(peers, peer_setup(case, threads, options))
    with unchecked(case, threads, entrants) as contest:
        contest.check()
        yield contest
