"""How each kind of model is used. A workload makes one or more calls, for one size."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

import models
import speech
from engines import Arrays
from speech import Run

Size: TypeAlias = tuple[int, ...]
Workload: TypeAlias = Callable[[Run, Size], None]

CACHED_STEPS = 3
# Token numbers below this are in every decoder's vocabulary.
WORDS = 30000
# Piper's numbers for the phonemes that are plain letters.
LETTERS = range(14, 39)
KOKORO_LETTERS = range(43, 69)
# Most random styles make Kokoro far louder than any voice does. The style of this seed does least.
KOKORO_STYLE = 13
# A frame of a spectrum takes a hundredth of a second of Kokoro's samples.
FRAME = 240


def sentences(run: Run, size: Size) -> None:
    """A size is batch and length. The sentences are padded."""
    run(models.minilm_inputs(*size, padded=True))


def images(run: Run, size: Size) -> None:
    """A size is the batch, and then height and width if the model leaves them open."""
    run(models.resnet_inputs(*size))


@dataclasses.dataclass(frozen=True)
class Decoder:
    """A size is batch and prompt length. Runs the prompt with an empty cache, then token steps."""

    layers: int
    cached_heads: int
    head_size: int
    #: Otherwise the model counts positions itself, and its prompts are not padded.
    takes_positions: bool = True

    def __call__(self, run: Run, size: Size) -> None:
        batch, length = size
        tokens = np.random.default_rng(size).integers(0, WORDS, size)
        # Each prompt after the first is padded on the left.
        padding = np.arange(batch)[:, None] % length * self.takes_positions
        mask = (np.arange(length) >= padding).astype(np.int64)
        names = self._cache_names()
        empty = np.zeros((batch, self.cached_heads, 0, self.head_size), np.float32)
        cache: Arrays = {f"past_key_values.{name}": empty for name in names}
        for _ in range(1 + CACHED_STEPS):
            outputs = run(cache | self._inputs(tokens, mask))
            cache = {f"past_key_values.{name}": outputs[f"present.{name}"] for name in names}
            tokens = outputs["logits"][:, -1:].argmax(axis=2)
            mask = np.hstack([mask, np.ones_like(tokens)])

    def one_step(self, length: int, cached: int) -> Arrays:
        """The inputs for `length` new tokens after a random cache of `cached`."""
        random = np.random.default_rng([length, cached])
        shape = (1, self.cached_heads, cached, self.head_size)
        cache: Arrays = {
            f"past_key_values.{name}": random.standard_normal(shape, np.float32)
            for name in self._cache_names()
        }
        tokens = random.integers(0, WORDS, (1, length))
        return cache | self._inputs(tokens, np.ones((1, cached + length), np.int64))

    def _inputs(self, tokens: NDArray[np.int64], mask: NDArray[np.int64]) -> Arrays:
        positions = np.maximum(mask.cumsum(axis=1) - 1, 0)[:, -tokens.shape[1] :]
        inputs: Arrays = {"input_ids": tokens, "attention_mask": mask}
        return inputs | ({"position_ids": positions} if self.takes_positions else {})

    def _cache_names(self) -> list[str]:
        return [f"{layer}.{kind}" for layer in range(self.layers) for kind in ["key", "value"]]


def whisper_inputs(size: Size) -> Arrays:
    """A size is the batch. The features have the range of a log-mel spectrogram."""
    features = np.random.default_rng(size).random((*size, 80, 3000), np.float32) * 2 - 1
    return {"input_features": features}


def whisper_encoder(run: Run, size: Size) -> None:
    run(whisper_inputs(size))


def whisper_decoder(run: Run, size: Size) -> None:
    """A size is prompt length and encoded frames. Only the first step runs without the cache."""
    length, frames = size
    random = np.random.default_rng(size)
    prompt = [*speech.WHISPER_PROMPT, *random.integers(0, WORDS, length).tolist()][:length]
    encoded = random.standard_normal((1, frames, 384), np.float32)
    list(itertools.islice(speech.decode_whisper(run, encoded, prompt), 1 + CACHED_STEPS))


def silero_inputs(random: np.random.Generator, batch: int = 1, rate: int = 16000) -> Arrays:
    """A window of noise at the start of a stream."""
    chunk = random.standard_normal((batch, sum(speech.SILERO_WINDOWS[rate])), np.float32) / 10
    state = np.zeros((2, batch, 128), np.float32)
    return {"input": chunk, "state": state, "sr": np.array(rate, np.int64)}


def silero(run: Run, size: Size) -> None:
    """A size is the batch. Two streams of noise, one at each sample rate, take turns."""
    (batch,) = size
    random = np.random.default_rng(size)
    states: dict[int, Arrays] = {rate: {} for rate in speech.SILERO_WINDOWS}
    for _, rate in itertools.product(range(1 + CACHED_STEPS), states):
        outputs = run(silero_inputs(random, batch, rate) | states[rate])
        states[rate] = {"state": outputs["stateN"]}


def piper_inputs(size: Size) -> Arrays:
    """A size is batch and phonemes. Both noise scales are 0, so no seed affects the voice."""
    batch, length = size
    phonemes = np.random.default_rng(size).choice(LETTERS, size)
    phonemes[:, 1::2] = 0  # Piper puts a blank after each phoneme.
    return {
        "input": phonemes,
        "input_lengths": np.maximum(length - np.arange(batch), 1),
        "scales": np.array([0, 1, 0], np.float32),
    }


def piper(run: Run, size: Size) -> None:
    run(piper_inputs(size))


def kokoro_inputs(size: Size) -> Arrays:
    """A size is the number of phonemes."""
    random = np.random.default_rng(size)
    return {
        "input_ids": np.pad(random.choice(KOKORO_LETTERS, size), 1)[None],
        "style": np.random.default_rng(KOKORO_STYLE).standard_normal((1, 256), np.float32) / 10,
        "speed": np.ones(1, np.float32),
    }


def kokoro(run: Run, size: Size) -> None:
    run(kokoro_inputs(size))


def mean_spectra(outputs: Arrays) -> Arrays:
    """The mean log spectrum of each waveform.

    A tiny change of pitch or of a duration shifts all the later samples, and leaves this alone.
    """

    def spectrum(samples: NDArray[np.float32]) -> NDArray[np.float64]:
        frames = samples.ravel()[: samples.size // FRAME * FRAME].reshape(-1, FRAME)
        magnitudes = np.abs(np.fft.rfft(frames * np.hanning(FRAME)))
        return np.asarray(np.log(magnitudes + 1e-3).mean(axis=0))

    return {name: spectrum(samples) for name, samples in outputs.items()}
