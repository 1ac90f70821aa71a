"""The ways in which a program drives a decoder, token by token, in each engine.

A decoder starts from a *context*, which has the inputs of a call: the cache of the tokens so far,
and each input of `PER_TOKEN` for those tokens and a few more.
"""

import abc
import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engines
from engines import Arrays, Engine, Setup

PER_TOKEN = ["input_ids", "attention_mask", "position_ids", "cache_position"]
# The tokens that a fixed buffer has room for, whatever the context: a program allocates its buffer
# once, for the longest text that it allows.
CAPACITY = 4096


def growing(inputs: Arrays) -> Arrays:
    """The part of the cache that each token adds to. A cross-attention cache stays as it is."""
    return {
        name: array
        for name, array in inputs.items()
        if name.startswith("past_key_values.") and ".encoder." not in name
    }


def present(past: str) -> str:
    """The output that is fed back as this input."""
    return past.replace("past_key_values.", "present.")


def per_token(tokens: NDArray[np.int64], start: int) -> Arrays:
    """Each input of `PER_TOKEN`, for one row of tokens that follow `start` cached tokens."""
    positions = np.arange(start, start + tokens.shape[1])
    mask = np.ones((1, positions[-1] + 1), np.int64)
    return dict(zip(PER_TOKEN, [tokens, mask, positions[None], positions], strict=True))


class Decoder(abc.ABC):
    def __call__(self, context: Arrays) -> list[NDArray[Any]]:
        """Takes the context, and gives the logits after each token that its cache lacks."""
        self._past = growing(context)
        self._names = [name for name in PER_TOKEN if name in context]
        self._unchanging = {
            name: array for name, array in context.items() if name not in (*self._past, *PER_TOKEN)
        }
        self._text = context["input_ids"][0]
        self._start = next(iter(self._past.values())).shape[2]
        self._take_context()
        self.rewind()
        return [self.read(token).copy() for token in self._text[self._start :]]

    def rewind(self) -> None:
        """Goes back to the context's cache, with the context's next token to come."""
        self._length, self._token = self._start, self._text[self._start]
        self._rewind()

    def read(self, token: int) -> NDArray[Any]:
        """Adds a token to the cache. The next step may overwrite the logits."""
        made = per_token(np.array([[token]], np.int64), self._length)
        logits = self._step(self._unchanging | {name: made[name] for name in self._names})
        self._length += 1
        return np.asarray(logits[0, -1])

    def generate(self) -> None:
        """One step of greedy decoding."""
        self._token = self.read(self._token).argmax()

    def _take_context(self) -> None:  # noqa: B027
        """Prepares whatever outlasts a rewind."""

    def _rewind(self) -> None:  # noqa: B027
        """Forgets the steps so far, where resetting the length does not do so."""

    @abc.abstractmethod
    def _step(self, inputs: Arrays) -> NDArray[Any]:
        """Runs the model on the growing cache and these other inputs, and gives the logits."""


class FedBack(Decoder):
    """Each step's `present` arrays are the next step's `past`."""

    def __init__(self, load: Callable[[Setup], Callable[[Arrays], Arrays]], setup: Setup) -> None:
        self._run = load(setup)

    def _rewind(self) -> None:
        self._cache = self._past

    def _step(self, inputs: Arrays) -> NDArray[Any]:
        outputs = self._run(inputs | self._cache)
        self._cache = {name: outputs[present(name)] for name in self._past}
        return outputs["logits"]


def _frit(setup: Setup) -> Callable[[Arrays], Arrays]:
    return engines.FritModel(setup).model.run


def _onnxruntime(setup: Setup) -> Callable[[Arrays], Arrays]:
    session = engines.onnxruntime_session(setup)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _openvino(setup: Setup) -> Callable[[Arrays], Arrays]:
    """Two requests take turns, so that each can read the other's outputs without a copy."""
    model = engines.openvino_model(setup)
    names = [output.any_name for output in model.outputs]
    requests = [model.create_infer_request() for _ in range(2)]

    def run(inputs: Arrays) -> Arrays:
        requests.reverse()
        outputs = requests[0].infer(inputs, share_inputs=True, share_outputs=True)
        return dict(zip(names, outputs.to_tuple(), strict=True))

    return run


def _buffers(past: Arrays) -> Arrays:
    """Each cache at the start of a buffer of `CAPACITY` tokens."""
    return {
        name: np.pad(array, [(0, 0), (0, 0), (0, CAPACITY - array.shape[2]), (0, 0)])
        for name, array in past.items()
    }


class FritInPlace(Decoder):
    """One fixed buffer is both `past` and the `out` of `present`.

    A model that takes the used length from its mask gets the whole buffer. Any other model gets
    views of the used part.
    """

    def __init__(self, setup: Setup, *, takes_whole_buffer: bool) -> None:
        self._model = engines.FritModel(setup).model
        self._takes_whole_buffer = takes_whole_buffer

    def _take_context(self) -> None:
        self._buffers = _buffers(self._past)
        self._out = {present(name): buffer for name, buffer in self._buffers.items()}

    def _step(self, inputs: Arrays) -> NDArray[Any]:
        past, out = self._buffers, self._out
        if not self._takes_whole_buffer:
            past = {name: buffer[:, :, : self._length] for name, buffer in past.items()}
            out = {name: buffer[:, :, : self._length + 1] for name, buffer in out.items()}
        return np.asarray(self._model.run(inputs | past, out=out)["logits"])


class BoundOnnxRuntime(Decoder):
    """One fixed buffer is bound once as both `past` and `present`, which GroupQueryAttention
    updates in place."""

    def __init__(self, setup: Setup) -> None:
        self._session = engines.onnxruntime_session(setup)
        self._binding = self._session.io_binding()

    def _take_context(self) -> None:
        from onnxruntime import OrtValue

        self._buffers = _buffers(self._past)
        self._logits = np.empty((1, 1, self._session.get_outputs()[0].shape[-1]), np.float32)
        self._binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(self._logits))
        for name, buffer in self._buffers.items():
            value = OrtValue.ortvalue_from_numpy(buffer)
            self._binding.bind_ortvalue_input(name, value)
            self._binding.bind_ortvalue_output(present(name), value)

    def _step(self, inputs: Arrays) -> NDArray[Any]:
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        self._session.run_with_iobinding(self._binding)
        return self._logits


class GenAi(Decoder):
    """onnxruntime-genai owns its cache, and so has to read the context's tokens itself."""

    # Reading in parts bounds the memory of the scores and the logits.
    _PART = 500

    def __init__(self, setup: Setup) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime_genai as genai

        genai.disable_telemetry_events()
        config = genai.Config(str(setup.path.parent))
        options = {"intra_op_num_threads": setup.threads}
        config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
        self._model = genai.Model(config)
        parameters = genai.GeneratorParams(self._model)
        parameters.set_search_options(max_length=CAPACITY)
        self._generator = genai.Generator(self._model, parameters)

    def _take_context(self) -> None:
        tokens = self._text[: self._start].astype(np.int32)
        for start in range(0, len(tokens), self._PART):
            self._generator.append_tokens(tokens[start : start + self._PART])

    def _rewind(self) -> None:
        if self._generator.token_count() > self._start:
            self._generator.rewind_to(self._start)

    def _step(self, inputs: Arrays) -> NDArray[Any]:
        self._generator.append_tokens(inputs["input_ids"][0].astype(np.int32))
        return np.asarray(self._generator.get_logits())


FRIT = engines.FRIT._replace(load=partial(FedBack, _frit))
FRIT_IN_VIEWS = Engine("fixed buffer", partial(FritInPlace, takes_whole_buffer=False))
FRIT_IN_BUFFER = FRIT_IN_VIEWS._replace(load=partial(FritInPlace, takes_whole_buffer=True))
ONNX_RUNTIME = engines.ONNX_RUNTIME._replace(load=partial(FedBack, _onnxruntime))
BOUND_ONNX_RUNTIME = Engine("bound buffers", BoundOnnxRuntime)
OPENVINO = engines.OPENVINO._replace(load=partial(FedBack, _openvino))
GENAI = Engine("GenAI", GenAi)


def reading(load: Callable[[Setup], engines.Run], setup: Setup) -> engines.Run:
    """Keeps only the last logits of a prompt, as a program does. All would take 400 MB."""
    run = load(setup)
    return lambda inputs: [run(inputs)[0][0, -1].copy()]
