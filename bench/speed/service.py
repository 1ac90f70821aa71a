"""The groups that a server cares about: several callers at once, and the time to start."""

import dataclasses
import functools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from engines import FRIT, ONNX_RUNTIME, Engine, Setup
from report import Table
from speed import cases, probes
from speed.cases import Case
from speed.contest import TURN_SECONDS, Options, against, take_turns
from speed.ratios import RATIO_WIDTH, Record, Timings, paired_ratio
from speed.worker import Worker
from wide import race

CALLERS = 4
CALLERS_CASE = "callers-minilm-1x128"
# A turn is long enough for some hundreds of calls over all the rounds, without which a p99 means
# little.
CALLERS_TURN_SECONDS = 1.0

COMMAND = Path(__file__).parents[2] / "build" / "frit"
SMALL_CNNS = ["yolov8n", "ppocr-detector", "ppocr-direction"]
# What Frit starts from: no cache, the cache of an earlier process, or a compiled folder.
START_CASES = {
    f"{kind}-{name}": (kind, name)
    for kind in ["cold", "cached", "compiled"]
    for name in ["bert-base-1x128", "resnet50", "mobilenet-v2", *SMALL_CNNS]
}


def run_callers(_: list[str], options: Options) -> Iterator[Record]:
    case = cases.load("minilm-1x128")._replace(name=CALLERS_CASE)
    table = Table(
        {"case": -20, "threads": 7, "Frit calls/s": 12, "ONNX Runtime calls/s": 20}
        | {"throughput ratio": RATIO_WIDTH, "Frit p99 ms": 11, "ONNX Runtime p99 ms": 19}
    )
    for threads in options.threads:
        with against([ONNX_RUNTIME], case, threads, options) as contest:
            turns = {}
            for name, worker in contest.workers.items():
                turns[name] = functools.partial(worker.ask, probes.call_together, CALLERS)
                turns[name](TURN_SECONDS)  # Each caller's memory is allocated now.
            timed = {name: functools.partial(turns[name], CALLERS_TURN_SECONDS) for name in turns}
            results = take_turns(timed, options.rounds)
        timings = contest.timings({name: [turn[0] for turn in results[name]] for name in results})
        p99 = {
            name: float(np.percentile(np.concatenate([turn[1] for turn in results[name]]), 99))
            for name in results
        }
        table.row(
            case.name,
            threads,
            *(f"{1 / np.median(seconds):.1f}" for seconds in timings.seconds.values()),
            timings.speed_cell(ONNX_RUNTIME.name),
            *(f"{1e3 * seconds:.1f}" for seconds in p99.values()),
        )
        yield timings.record() | {"p99_seconds": p99}


def run_start(names: list[str], options: Options) -> Iterator[Record]:
    table = Table(
        {"case": -24, "threads": 7, "Frit ms": 8, "ONNX Runtime ms": 15}
        | {"Frit's time over its": 20}
    )
    for name in names:
        kind, model = START_CASES[name]
        case = (race.case_of if model in SMALL_CNNS else cases.load)(model)._replace(name=name)
        with tempfile.TemporaryDirectory() as folder:
            if kind == "compiled":
                line = [str(COMMAND), "compile", str(case.path), "--cache-dir", folder]
                subprocess.run(line, check=True, capture_output=True)
            for threads in options.threads:
                timings = _time_starts(case, threads, "" if kind == "cold" else folder, options)
                ratio = paired_ratio(*timings.seconds.values())
                table.row(name, threads, *map(timings.time_cell, timings.seconds), ratio)
                yield timings.record()


def _time_starts(case: Case, threads: int, cache_dir: str, options: Options) -> Timings:
    # Entering the contest checks the answers, and brings the model and the libraries into the page
    # cache.
    with against([ONNX_RUNTIME], case, threads, options) as contest:
        starts = {
            name: functools.partial(
                _start_afresh,
                worker.engine,
                dataclasses.replace(worker.setup, cache_dir=cache_dir),
                case,
            )
            for name, worker in contest.workers.items()
        }
    starts[FRIT.name]()  # Leaves Frit's kernels in the cache, if the case has one.
    return contest.timings(take_turns(starts, options.rounds))


def _start_afresh(engine: Engine, setup: Setup, case: Case) -> float:
    with Worker(engine, setup, case.calls) as worker:
        return worker.start.seconds
