"""Runs one model in Frit and in ONNX Runtime, and judges what is claimed of it."""

import dataclasses
import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import frit
from engines import Arrays
from speech import Run
from zoo.catalog import Entry

# The tests allow whole models the same relative tolerance.
RELATIVE_TOLERANCE = 1e-3
# The most that a float16 or int8 model's error may be, as a multiple of ONNX Runtime's error.
LARGEST_RATIO = 1.25


@dataclasses.dataclass
class Error:
    """How far all the outputs so far are from the expected outputs."""

    tolerance: float
    largest: float = 0
    is_close: bool = True
    squares: float = 0
    count: int = 0

    def add(self, actual: Arrays, expected: Arrays) -> None:
        for name, wanted in expected.items():
            found = actual[name]
            if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
                self.largest, self.is_close, self.squares = math.inf, False, math.inf
                continue
            distance = np.abs(found.astype(np.float64) - wanted)
            self.largest = float(distance.max(initial=self.largest))
            self.is_close &= np.allclose(found, wanted, RELATIVE_TOLERANCE, self.tolerance)
            self.squares += np.square(distance).sum()
            self.count += distance.size

    @property
    def root_mean_square(self) -> float:
        return math.sqrt(self.squares / max(self.count, 1))


class Comparison:
    """Adds up the errors of `run` against the oracle. `load` gives `run`'s engine another file."""

    def __init__(self, entry: Entry, run: Run, load: Callable[[Path], Run]) -> None:
        original = entry.original() if entry.original else None
        self._compared, self._run = entry.compared, run
        self._oracle = onnx_runtime(original or entry.path())
        self._peer = onnx_runtime(entry.path()) if original else None
        self._own = load(original) if original and entry.is_ill_conditioned else None
        self.error = Error(entry.tolerance)
        #: ONNX Runtime's own error against the float32 model, for a float16 or int8 model.
        self.peer_error = Error(entry.tolerance) if original else None

    def __call__(self, inputs: Arrays) -> Arrays:
        """The workload goes on from the oracle's outputs, so both engines get the same inputs."""
        expected = self._oracle(inputs)
        wanted = self._own(inputs) if self._own else expected
        self.error.add(self._compared(self._run(inputs)), self._compared(wanted))
        if self._peer and self.peer_error:
            self.peer_error.add(self._compared(self._peer(inputs)), self._compared(expected))
        return expected

    @property
    def is_accurate(self) -> bool:
        if self.peer_error is None:
            return self.error.is_close
        return self.error.root_mean_square <= LARGEST_RATIO * self.peer_error.root_mean_square


@dataclasses.dataclass
class Result:
    error: Error
    peer_error: Error | None
    is_accurate: bool
    #: The compilations after one call for each branch, and the number that all later calls added.
    compilations: int
    added: int
    launches: int
    attentions: int


def failures(entry: Entry, result: Result) -> list[str]:
    claims = {
        "inaccurate": result.is_accurate,
        "recompiles": result.added == 0,
        "unfused": result.attentions >= entry.attentions,
    }
    return [failure for failure, holds in claims.items() if not holds]


def measure(entry: Entry) -> Result:
    model = frit.load(entry.path())
    comparison = Comparison(entry, model.run, lambda path: frit.load(path).run)
    compilations = []

    def compare(inputs: Arrays) -> Arrays:
        expected = comparison(inputs)
        compilations.append(model.stats.compilations)
        return expected

    def prepare(inputs: Arrays) -> Arrays:
        model.prepare(inputs)
        return {}

    for size in entry.sizes:
        entry.workload(compare, size)
    launches, attentions = model.stats.launches, count_attentions(model.explain())
    for size in entry.fresh_sizes():
        entry.workload(prepare if entry.is_heavy else model.run, size)
    settled = compilations[entry.branches - 1]
    added = model.stats.compilations - settled
    errors = comparison.error, comparison.peer_error, comparison.is_accurate
    return Result(*errors, settled, added, launches, attentions)


def onnx_runtime(path: Path) -> Run:
    """Loads the model in ONNX Runtime with the default optimisations, as its users do."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def count_attentions(explanation: str) -> int:
    """Counts the launches that have a reduction, the softmax's, between two contractions."""
    return len(re.findall(r"kernel \d+: .*contract, .*reduce, .*contract.* -> ", explanation))
