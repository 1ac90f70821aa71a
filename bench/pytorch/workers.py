"""Each engine runs a network in a process of its own, which starts with empty caches."""

import ctypes
import functools
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch

from pytorch.networks import NETWORKS
from speed.probes import typical_seconds

FRIT, EAGER, INDUCTOR = "Frit", "eager", "Inductor"
# The largest networks take about half of this for a call, and a turn's first call is not counted.
TURN_SECONDS = 0.6
# The threads of the last engine's OpenMP spin for up to 0.2 seconds.
PAUSE_SECONDS = 0.25

# In a worker's process, the call that is timed.
_call: Callable[[], Any]


class Setup(NamedTuple):
    network: str
    threads: int
    #: Whether Inductor takes the weights for constants.
    freezes: bool
    #: Whether the sizes are symbolic from the first call.
    is_dynamic: bool


class Start(NamedTuple):
    #: From torch.compile to the first answer.
    seconds: float
    answer: Any
    #: The vector instructions that Inductor generates, if it is the engine and has any.
    instructions: str


def _prepare_inductor(freezes: bool) -> None:
    """conda-forge's PyTorch has SLEEF as a library of its own, which Inductor does not link.

    Inductor's trial of vector code then fails in a child process, so it silently gives scalar code.
    """
    sleef = Path(sys.base_prefix, "lib", "libsleef.so")
    if sleef.exists():
        os.environ["LD_PRELOAD"] = str(sleef)
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
    torch._inductor.config.freezing = freezes


def _start(engine: str, setup: Setup, folder: str) -> Start:
    global _call
    os.environ.update(TMPDIR=folder, FRIT_CACHE_DIR=f"{folder}/frit")
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=f"{folder}/inductor")
    tempfile.tempdir = folder
    torch.set_num_threads(setup.threads)
    torch.set_grad_enabled(False)
    network = NETWORKS[setup.network]
    module, inputs = network.build(), network.inputs(*network.timed_size)

    start = time.perf_counter()
    if engine == INDUCTOR:
        _prepare_inductor(setup.freezes)
    if engine != EAGER:
        module = torch.compile(module, backend=engine.lower(), dynamic=setup.is_dynamic)
    _call = functools.partial(module, **inputs)
    answer = _call()[0]
    seconds = time.perf_counter() - start
    instructions = torch._inductor.cpu_vec_isa.pick_vec_isa() if engine == INDUCTOR else None
    return Start(seconds, answer.numpy(), str(instructions) if instructions else "")


def _take_turn() -> float:
    time.sleep(PAUSE_SECONDS)
    return typical_seconds(_call, TURN_SECONDS)


class Worker:
    """Waits for the first answer, so that no two engines compile at once."""

    def __init__(self, engine: str, setup: Setup) -> None:
        context = multiprocessing.get_context("forkserver")
        # Importing these takes seconds, and is no part of any engine's first answer.
        context.set_forkserver_preload(["pytorch.workers", "transformers.modeling_utils"])
        self._folder = tempfile.TemporaryDirectory()
        self._process = ProcessPoolExecutor(1, context)
        self.start = self._process.submit(_start, engine, setup, self._folder.name).result()

    def take_turn(self) -> float:
        return self._process.submit(_take_turn).result()

    def close(self) -> None:
        self._process.shutdown()
        self._folder.cleanup()
