"""Times tree ensembles against ONNX Runtime: a load, a batch of rows, and single rows.

The method is that of `speed`. A call is timed from Python, and each single row is another.
"""

import time
from importlib.metadata import version

import numpy as np

from classical.ensembles import ENSEMBLES, draw_rows, file_of
from engines import FRIT, ONNX_RUNTIME, Arrays, Setup
from report import Table, argument_parser, describe_machine, positive, timing_cells
from speed.cases import Case
from speed.contest import Options, against

BATCH_ROWS = 4000
SINGLE_ROWS = 200


def _scores(answer: Arrays) -> Arrays:
    """Where two classes tie, ONNX Runtime's label changes with its number of threads."""
    return {name: array for name, array in answer.items() if array.dtype.kind == "f"}


def _race(case: Case, threads: int, options: Options, per_second: float) -> list[str]:
    with against([ONNX_RUNTIME], case, threads, options) as contest:
        ours, peers = contest.race(options.rounds).seconds.values()
    return timing_cells(list(zip(ours, peers, strict=True)), per_second)[:3]


def _load_cells(setup: Setup) -> list[str]:
    cells = []
    for engine in [FRIT, ONNX_RUNTIME]:
        start = time.perf_counter()
        engine.load(setup)({"x": draw_rows(1, seed=0)})
        cells.append(f"{time.perf_counter() - start:.2f}")
    return cells


def main() -> None:
    parser = argument_parser(__doc__, ENSEMBLES)
    parser.add_argument("--threads", type=positive, default=1)
    arguments = parser.parse_args()
    options = Options([arguments.threads], arguments.rounds, open_sizes=True)
    paths = {name: file_of(name) for name in arguments.cases}
    peer = f"ONNX Runtime {version('onnxruntime')}"
    print(f"{describe_machine()}; {peer}; threads: {arguments.threads}.")
    print(f"Medians of {arguments.rounds} rounds. Speed is ONNX Runtime's time over Frit's.\n")
    table = Table(
        {
            "ensemble": -23,
            "MB": 5,
            "load s": 6,
            "peer s": 6,
            "batch ms": 8,
            "peer ms": 7,
            "speed": 5,
            "row µs": 6,
            "peer µs": 7,
            "row speed": 9,
        }
    )
    batch = [{"x": draw_rows(BATCH_ROWS, seed=2)}]
    singles = [{"x": row} for row in np.split(draw_rows(SINGLE_ROWS, seed=3), SINGLE_ROWS)]
    for name, path in paths.items():
        table.row(
            name,
            f"{path.stat().st_size / 1e6:.1f}",
            *_load_cells(Setup(path, arguments.threads)),
            *_race(Case(name, path, batch, compared=_scores), arguments.threads, options, 1e3),
            *_race(
                Case(name, path, singles, compared=_scores),
                arguments.threads,
                options,
                1e6 / SINGLE_ROWS,
            ),
        )


if __name__ == "__main__":
    main()
