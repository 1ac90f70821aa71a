"""Times Frit against ONNX Runtime.

The engines take turns, each in its own process, after their outputs have been compared. A round is
one turn of each, and gives one ratio, so that a machine whose speed drifts affects both alike.
"""

import argparse
import functools
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx

import models
from engines import Arrays, Engine, Importer, import_frit, import_onnxruntime
from report import SPEED, Round, Table, argument_parser, describe_machine, positive, timing_cells

MINILM_SIZES = {f"minilm-{b}x{n}": (b, n) for b, n in [(1, 16), (1, 128), (8, 128), (1, 512)]}
RESNET = "resnet50-1"
# Loading and the first answer at 1x16, in a fresh process that has only imported the engine.
COLD_START = "minilm-cold"
CASES = [*MINILM_SIZES, RESNET, COLD_START]

Start: TypeAlias = Callable[[Importer], Engine]


def check_answers(frit: Engine, peer: Engine) -> None:
    for actual, expected in zip(frit.first_answer, peer.first_answer, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4, strict=True)


def warm_rounds(start: Start, count: int) -> Iterator[Round]:
    with start(import_frit) as frit, start(import_onnxruntime) as peer:
        check_answers(frit, peer)
        for _ in range(count):
            yield frit.take_turn(), peer.take_turn()


def cold_rounds(start: Start, count: int) -> Iterator[Round]:
    for _ in range(count):
        with start(import_frit) as frit, start(import_onnxruntime) as peer:
            check_answers(frit, peer)
            yield frit.first_answer_seconds, peer.first_answer_seconds


def workload(case: str, resnet: Path | None, scratch: Path) -> tuple[Path, Arrays]:
    if case != RESNET:
        return models.minilm_path(), models.minilm_inputs(*MINILM_SIZES.get(case, (1, 16)))
    if resnet is None:
        resnet = scratch / "resnet50.onnx"
        onnx.save(models.random_resnet50(), resnet)
    return resnet, models.resnet_inputs(1)


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, CASES)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument(
        "--resnet", type=Path, help="the file of `make zoo ARGS=resnet50` (default: random weights)"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    print(f"{describe_machine()}; ONNX Runtime {version('onnxruntime')}.")
    print(f"Medians of {arguments.rounds} rounds. Speed is ONNX Runtime's time over Frit's.\n")
    table = Table({"case": -12, "threads": 7, "Frit ms": 8, "ONNX Runtime ms": 15} | SPEED)
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            path, inputs = workload(case, arguments.resnet, Path(scratch))
            measure = cold_rounds if case == COLD_START else warm_rounds
            for threads in arguments.threads:
                start = functools.partial(Engine, path=path, threads=threads, inputs=inputs)
                rounds = list(measure(start, arguments.rounds))
                table.row(case, threads, *timing_cells(rounds, 1e3))


if __name__ == "__main__":
    main()
