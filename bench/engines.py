"""Frit and ONNX Runtime behind one interface, each in a process of its own."""

import functools
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

Arrays: TypeAlias = dict[str, NDArray[Any]]
Run: TypeAlias = Callable[[Arrays], list[NDArray[Any]]]
Load: TypeAlias = Callable[[Path, int], Run]
Importer: TypeAlias = Callable[[], Load]

# One turn of an engine: short, so that both engines of a pair meet the same machine.
TURN_SECONDS = 0.25
FEWEST_CALLS = 3


def import_frit() -> Load:
    import frit

    def load(path: Path, threads: int) -> Run:
        model = frit.load(path, threads=threads)
        return lambda inputs: list(model.run(inputs).values())

    return load


def import_onnxruntime() -> Load:
    import onnxruntime

    def load(path: Path, threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return functools.partial(session.run, None)

    return load


class Engine:
    """A fresh process that holds one model. It is asleep whenever none of these methods runs."""

    def __init__(self, importer: Importer, path: Path, threads: int, inputs: Arrays) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        started = self._process.submit(_start, importer, path, threads, inputs)
        self.first_answer_seconds, self.first_answer = started.result()

    def take_turn(self) -> float:
        """The median seconds of a call, over one turn."""
        return self._process.submit(_take_turn).result()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.shutdown()


# The rest runs in an engine's process.

_call: Callable[[], list[NDArray[Any]]]


def _start(
    importer: Importer, path: Path, threads: int, inputs: Arrays
) -> tuple[float, list[NDArray[Any]]]:
    global _call
    load = importer()
    _wait_until_idle()
    start = time.perf_counter()
    _call = functools.partial(load(path, threads), inputs)
    answer = _call()
    seconds = time.perf_counter() - start
    _wait_until_idle()
    return seconds, answer


def _take_turn() -> float:
    _call()  # Wakes the threads, and takes the caches back from the other engine.
    times: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < deadline or len(times) < FEWEST_CALLS:
        _call()
        times.append(time.perf_counter() - start)
    _wait_until_idle()
    return statistics.median(times)


def _wait_until_idle() -> None:
    """ONNX Runtime's threads spin long after a call, and would take a core from the other engine.

    Turning the spinning off would slow ONNX Runtime down, so this waits for it to end.
    """
    window = 0.02
    while True:
        before = time.process_time()
        time.sleep(window)
        if time.process_time() - before < window / 20:
            return
