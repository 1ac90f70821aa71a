"""Times Frit against ONNX Runtime where the work is tiny: a guarded call, and a long Loop.

The method is that of `speed`. Each engine has one thread and open sizes, and a call is timed from
Python.
"""

import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from engines import ONNX_RUNTIME, Arrays
from report import SPEED, Table, argument_parser, describe_machine, timing_cells
from speed import cases
from speed.contest import Options, against

HEADER = '<ir_version: 9, opset_import: ["": 20]> graph'
X = np.linspace(-1, 1, 16, dtype=np.float32)


class Case(NamedTuple):
    graph: str
    inputs: Arrays


CASES = {
    # The guard is on the branch.
    "if": Case(
        """(float[n] x, bool flag) => (float[n] y) {
            y = If(flag) <then_branch = add () => (float[n] sum) { sum = Add(x, x) },
                          else_branch = keep () => (float[n] same) { same = Identity(x) }>
        }""",
        {"x": X, "flag": np.array(True)},
    ),
    # The guard is on how the two sizes broadcast.
    "add": Case("(float[n] x, float[m] y) => (float[] z) { z = Add(x, y) }", {"x": X, "y": X}),
    # The state settles so slowly that the answer still depends on the number of steps.
    "loop-10000": Case(
        """(float[n] x, int64 count) => (float[n] y) <bool yes = {1}, float decay = {0.9999}> {
            y = Loop(count, yes, x) <
                body = step (int64 i, bool go, float[n] state) => (bool again, float[n] next) {
                    again = Identity(go)
                    decayed = Mul(state, decay)
                    driven = Add(decayed, x)
                    next = Relu(driven)
                }>
        }""",
        {"x": X, "count": np.array(10_000, np.int64)},
    ),
}


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    print(f"{describe_machine()}; ONNX Runtime {version('onnxruntime')}.")
    print(f"Medians of {arguments.rounds} rounds. Speed is ONNX Runtime's time over Frit's.\n")
    table = Table({"case": -10, "Frit µs": 9, "ONNX Runtime µs": 15} | SPEED)
    options = Options([1], arguments.rounds, open_sizes=True)
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            graph, inputs = CASES[case]
            path = Path(scratch) / f"{case}.onnx"
            onnx.save(onnx.parser.parse_model(f"{HEADER} {graph}"), path)
            with against([ONNX_RUNTIME], cases.Case(case, path, [inputs]), 1, options) as contest:
                ours, peers = contest.race(options.rounds).seconds.values()
            table.row(case, *timing_cells(list(zip(ours, peers, strict=True)), 1e6))


if __name__ == "__main__":
    main()
