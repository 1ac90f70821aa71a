"""Times Frit against ONNX Runtime.

The engines take turns, each in its own process, after their outputs have been compared. A round is
one turn of each, and gives one ratio, so that a machine whose speed drifts affects both alike.
"""

import argparse
import functools
import os
import platform
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx

import models
from engines import Engine, Importer, import_frit, import_onnxruntime

MINILM_SIZES = {f"minilm-{b}x{n}": (b, n) for b, n in [(1, 16), (1, 128), (8, 128), (1, 512)]}
RESNET = "resnet50-1"
# Loading and the first answer at 1x16, in a fresh process that has only imported the engine.
COLD_START = "minilm-cold"
CASES = [*MINILM_SIZES, RESNET, COLD_START]

Start: TypeAlias = Callable[[Importer], Engine]
Round: TypeAlias = tuple[float, float]  # Frit's seconds, and ONNX Runtime's.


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


def workload(case: str, resnet: Path | None, scratch: Path) -> tuple[Path, models.Arrays]:
    if case != RESNET:
        return models.minilm_path(), models.minilm_inputs(*MINILM_SIZES.get(case, (1, 16)))
    if resnet is None:
        resnet = scratch / "resnet50.onnx"
        onnx.save(models.random_resnet50(), resnet)
    return resnet, models.resnet_inputs(1)


def table_row(case: str, threads: int, rounds: list[Round]) -> str:
    frit_ms, peer_ms = 1000 * np.median(rounds, axis=0)
    ratios = [peer / frit for frit, peer in rounds]
    low, high = np.percentile(ratios, [25, 75])
    return (
        f"| {case:12} | {threads:7} | {frit_ms:8.2f} | {peer_ms:15.2f} "
        f"| {statistics.median(ratios):5.2f} | {low:.2f}-{high:.2f} |"
    )


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--resnet", type=Path, help="a file from export_resnet50.py (default: random weights)"
    )
    arguments = parser.parse_args()
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    print(f"{describe_machine()}; ONNX Runtime {version('onnxruntime')}.")
    print(f"Medians of {arguments.rounds} rounds. Speed is ONNX Runtime's time over Frit's.\n")
    print("| case         | threads |  Frit ms | ONNX Runtime ms | speed | quartiles |")
    print("|--------------|--------:|---------:|----------------:|------:|----------:|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            path, inputs = workload(case, arguments.resnet, Path(scratch))
            measure = cold_rounds if case == COLD_START else warm_rounds
            for threads in arguments.threads:
                start = functools.partial(Engine, path=path, threads=threads, inputs=inputs)
                print(table_row(case, threads, list(measure(start, arguments.rounds))), flush=True)


if __name__ == "__main__":
    main()
