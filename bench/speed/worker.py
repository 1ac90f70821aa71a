"""An engine in a process of its own, which is asleep unless it has been asked for something.

The engine's process imports only this file, `engines`, `decoders` and `probes`, which need nothing
but NumPy. So the process's time to start and its memory are the engine's.
"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from engines import Arrays, Engine, Setup
from speed.probes import Loaded, resident_bytes

T = TypeVar("T")


class Start(NamedTuple):
    """What it took to import the engine, load the model and make the first call."""

    seconds: float
    peak_bytes: int
    #: The outputs of all the calls, by their numbers.
    answer: Arrays


class Worker:
    """An engine's process. Making a worker starts to load the model, and does not wait."""

    def __init__(self, engine: Engine, setup: Setup, calls: list[Arrays]) -> None:
        self.engine, self.setup = engine, setup
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._start = self._process.submit(_start, engine, setup, calls)

    @property
    def start(self) -> Start:
        """Waits for the first answer, or raises what prevented it."""
        return self._start.result()

    @property
    def failure(self) -> str | None:
        """Waits for the first answer, and gives on one line what prevented it, if anything did."""
        error = self._start.exception()
        return None if error is None else " ".join(f"{type(error).__name__}: {error}".split())

    def submit(self, probe: Callable[..., T], *arguments: Any) -> Future[T]:
        """Runs a function of `probes` in the process. The future ends once the process sleeps."""
        return self._process.submit(_apply, probe, arguments)

    def ask(self, probe: Callable[..., T], *arguments: Any) -> T:
        return self.submit(probe, *arguments).result()

    def close(self) -> None:
        self._process.shutdown()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


# The code below runs in the engine's process.

_loaded: Loaded


def _start(engine: Engine, setup: Setup, calls: list[Arrays]) -> Start:
    global _loaded
    # An unpickled array lies inside a bytes object, without the huge pages that NumPy asks for.
    calls = [{name: array.copy() for name, array in inputs.items()} for inputs in calls]
    _wait_until_idle()
    begin = time.perf_counter()
    run = engine.load(setup)
    outputs = run(calls[0])
    seconds, peak_bytes = time.perf_counter() - begin, resident_bytes("VmHWM")

    answer = [np.array(output) for output in outputs]
    answer += [np.array(output) for inputs in calls[1:] for output in run(inputs)]
    _loaded = Loaded(run, calls)
    _wait_until_idle()
    return Start(seconds, peak_bytes, {str(index): array for index, array in enumerate(answer)})


def _apply(probe: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    result = probe(_loaded, *arguments)
    _wait_until_idle()
    return result


def _wait_until_idle() -> None:
    """ONNX Runtime's threads spin long after a call, and would take a core from the next engine.

    Turning the spinning off would slow ONNX Runtime down, so this function waits for it to end.
    """
    window = 0.02
    while True:
        before = time.process_time()
        time.sleep(window)
        if time.process_time() - before < window / 20:
            return
