"""Times Frit against ONNX Runtime where the work is tiny: a guarded call, and a long Loop.

The method is that of compare.py. Each engine has one thread, and a call is timed from Python.
"""

import argparse
import functools
import statistics
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from compare import Round, describe_machine, warm_rounds
from engines import Arrays, Engine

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


def table_row(case: str, rounds: list[Round]) -> str:
    frit_us, peer_us = 1e6 * np.median(rounds, axis=0)
    ratios = [peer / frit for frit, peer in rounds]
    low, high = np.percentile(ratios, [25, 75])
    return (
        f"| {case:10} | {frit_us:9.2f} | {peer_us:15.2f} "
        f"| {statistics.median(ratios):5.2f} | {low:.2f}-{high:.2f} |"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    print(f"{describe_machine()}; ONNX Runtime {version('onnxruntime')}.")
    print(f"Medians of {arguments.rounds} rounds. Speed is ONNX Runtime's time over Frit's.\n")
    print("| case       |   Frit µs | ONNX Runtime µs | speed | quartiles |")
    print("|------------|----------:|----------------:|------:|----------:|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            graph, inputs = CASES[case]
            path = Path(scratch) / f"{case}.onnx"
            onnx.save(onnx.parser.parse_model(f"{HEADER} {graph}"), path)
            start = functools.partial(Engine, path=path, threads=1, inputs=inputs)
            print(table_row(case, list(warm_rounds(start, arguments.rounds))), flush=True)


if __name__ == "__main__":
    main()
