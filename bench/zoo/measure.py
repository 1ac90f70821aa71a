"""Runs one model in Frit and in ONNX Runtime, and judges what is claimed of it."""

import dataclasses
import math
import re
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


@dataclasses.dataclass
class Result:
    error: Error
    #: ONNX Runtime's own error against the float32 model, for a float16 or int8 model.
    peer_error: Error | None
    #: The compilations after one call for each branch, and the number that all later calls added.
    compilations: int
    added: int
    launches: int
    attentions: int

    @property
    def ratio(self) -> float | None:
        peer = self.peer_error
        return None if peer is None else self.error.root_mean_square / peer.root_mean_square


def failures(entry: Entry, result: Result) -> list[str]:
    is_right = result.error.is_close if result.ratio is None else result.ratio <= LARGEST_RATIO
    claims = {
        "inaccurate": is_right,
        "recompiles": result.added == 0,
        "unfused": result.attentions >= entry.attentions,
    }
    return [failure for failure, holds in claims.items() if not holds]


def measure(entry: Entry) -> Result:
    path = entry.path()
    model = frit.load(path)
    error, peer_error = Error(entry.tolerance), Error(entry.tolerance)
    oracle = onnx_runtime(entry.original() if entry.original else path)
    peer = onnx_runtime(path) if entry.original else None
    own = frit.load(entry.original()) if entry.original and entry.is_ill_conditioned else None
    compilations = []

    # The workload goes on from the oracle's outputs, so both engines always get the same inputs.
    def compare(inputs: Arrays) -> Arrays:
        expected = oracle(inputs)
        wanted = own.run(inputs) if own else expected
        error.add(entry.compared(model.run(inputs)), entry.compared(wanted))
        compilations.append(model.stats.compilations)
        if peer:
            peer_error.add(entry.compared(peer(inputs)), entry.compared(expected))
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
    return Result(error, peer_error if peer else None, settled, added, launches, attentions)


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
