"""The models and chains that are timed, each with its file and its inputs.

case = cases.load("minilm-1x128")
frit.load(case.path).run(case.calls[0])
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import models
from engines import Arrays
from speed.chains import CHAINS, Chain
from zoo import workloads
from zoo.catalog import CATALOG, Entry

SHORTEST, LONGEST = 5, 300
TRACE_CALLS = 12


class Case(NamedTuple):
    name: str
    path: Path
    #: The inputs of each call. Most cases have one call.
    calls: list[Arrays]
    #: The absolute part of the tolerance, as in the zoo.
    tolerance: float = Entry.tolerance
    #: Makes an answer into what is compared.
    compared: Callable[[Arrays], Arrays] = dict


def trace_lengths() -> list[int]:
    lengths = np.linspace(SHORTEST, LONGEST, TRACE_CALLS, dtype=int)
    return [int(length) for length in np.random.default_rng(0).permutation(lengths)]


def _trace() -> list[Arrays]:
    return [models.minilm_inputs(1, length) for length in trace_lengths()]


def decoder_step(model: str, length: int, cached: int) -> Arrays:
    decoder = CATALOG[model].workload
    assert isinstance(decoder, workloads.Decoder)
    return decoder.one_step(length, cached)


# For each case: its model in the zoo, and what makes its inputs.
MODELS: dict[str, tuple[str, Callable[[], Arrays | list[Arrays]]]] = {
    "minilm-1x16": ("minilm", partial(models.minilm_inputs, 1, 16)),
    "minilm-1x128": ("minilm", partial(models.minilm_inputs, 1, 128)),
    "minilm-8x128": ("minilm", partial(models.minilm_inputs, 8, 128)),
    "minilm-1x512": ("minilm", partial(models.minilm_inputs, 1, 512)),
    "minilm-trace": ("minilm", _trace),
    "bert-base-1x128": ("bert-base", partial(models.minilm_inputs, 1, 128)),
    "vit-base": ("vit-base", partial(models.resnet_inputs, 1)),
    "resnet50": ("resnet50", partial(models.resnet_inputs, 1)),
    "mobilenet-v2": ("mobilenet-v2", partial(models.resnet_inputs, 1)),
    "whisper-encoder": ("whisper-encoder", partial(workloads.whisper_inputs, (1,))),
    "distilgpt2-prefill": ("distilgpt2", partial(decoder_step, "distilgpt2", 128, cached=0)),
    "distilgpt2-decode-200": ("distilgpt2", partial(decoder_step, "distilgpt2", 1, cached=200)),
    "distilgpt2-decode-1000": ("distilgpt2", partial(decoder_step, "distilgpt2", 1, cached=1000)),
    "piper": ("piper", partial(workloads.piper_inputs, (1, 60))),
    "silero-vad": ("silero-vad", lambda: workloads.silero_inputs(np.random.default_rng(0))),
}


def from_zoo(name: str, model: str, inputs: Arrays | list[Arrays]) -> Case:
    """Downloads or exports the model on first use."""
    entry = CATALOG[model]
    calls = inputs if isinstance(inputs, list) else [inputs]
    return Case(name, entry.path(), calls, entry.tolerance, entry.compared)


def from_chain(name: str, chain: Chain) -> Case:
    """Makes a chain's case. The file stays in the cache folder, for `frit profile` to read."""
    path = models.CACHE / "chains" / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(chain.model(), path)
    return Case(name, path, [chain.inputs()])


def load(name: str) -> Case:
    """Makes the case whose name is a key of `MODELS` or of `CHAINS`."""
    if name in CHAINS:
        return from_chain(name, CHAINS[name])
    model, inputs = MODELS[name]
    return from_zoo(name, model, inputs())
