"""Synthetic speech, and the loops that feed it to Silero VAD and Whisper. Needs espeak-ng."""

import io
import subprocess
import wave
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engines import Arrays

Run: TypeAlias = Callable[[Arrays], Arrays]

SENTENCES = [
    "The morning train left the station a few minutes after seven.",
    "Most of the people on it were reading, and some had gone back to sleep.",
    "Outside the window, the river ran beside the track for many miles.",
    "A boy asked his mother how long it would take to reach the sea.",
    "She told him that they would be there before the middle of the day.",
    "Then it began to rain, and the hills were hidden by low clouds.",
    "At the next town, an old man got on with a basket full of apples.",
    "He gave one to the boy, and sat down near the door.",
]

# For each sample rate: the new samples in one call, and how many earlier samples go before them.
SILERO_WINDOWS = {16000: (512, 64), 8000: (256, 32)}

WHISPER_RATE = 16000
WHISPER_SECONDS = 30
# Start of transcript, English, transcribe, no timestamps.
WHISPER_PROMPT = [50258, 50259, 50359, 50363]
WHISPER_TINY_LAYERS = 4
WHISPER_TINY_EMPTY_CACHE = (1, 6, 0, 64)


def speak(text: str, rate: int) -> NDArray[Any]:
    """Samples between -1 and 1, at `rate` a second."""
    command = ["espeak-ng", "-v", "en-us", "-z", "--stdout", text]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
        count = len(samples) * rate // file.getframerate()
    # Dropping the top of the spectrum resamples without aliasing.
    resampled = np.fft.irfft(np.fft.rfft(samples), count)
    return np.asarray(resampled * count / len(samples), np.float32)


def recording(seconds: int, rate: int, pause: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """The sentences over and over, `pause` seconds apart, and which samples are speech."""
    silence = np.zeros(int(pause * rate), np.float32)
    parts = [part for text in SENTENCES for part in (speak(text, rate), silence)]
    is_speech = np.concatenate([np.full(len(part), part is not silence) for part in parts])
    return np.resize(np.concatenate(parts), seconds * rate), np.resize(is_speech, seconds * rate)


def stream_silero(run: Run, samples: NDArray[Any], rate: int) -> Iterator[float]:
    """The probability of speech in each whole window, fed as Silero's own wrapper feeds it."""
    window, context = SILERO_WINDOWS[rate]
    padded = np.pad(samples, (context, 0))
    state = np.zeros((2, 1, 128), np.float32)
    for start in range(0, len(samples) - window + 1, window):
        chunk = padded[None, start : start + context + window]
        outputs = run({"input": chunk, "state": state, "sr": np.array(rate, np.int64)})
        state = outputs["stateN"]
        yield outputs["output"].item()


def whisper_features(samples: NDArray[Any]) -> NDArray[Any]:
    """The encoder's input for 30 seconds: 80 log-mel bands of 25 ms frames, every 10 ms."""
    length, hop = 400, 160
    padded = np.pad(samples, length // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, length)[:-1:hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(length + 1)[:-1])) ** 2
    filters = _mel_filters(80, np.fft.rfftfreq(length, 1 / WHISPER_RATE))
    levels = np.log10(np.maximum(filters @ power.T, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)[None]


def _mel_filters(count: int, frequencies: NDArray[Any]) -> NDArray[Any]:
    """Triangles of area 1 on Slaney's scale: linear up to 15 mels at 1 kHz, then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(frequencies[-1] / 1000) / step, count + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) * step))
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(frequencies, x, [0, 2 / (x[2] - x[0]), 0]) for x in corners])


def decode_whisper(
    run: Run, encoded: NDArray[Any], prompt: Sequence[int] = WHISPER_PROMPT
) -> Iterator[int]:
    """The likeliest token at each step of whisper-tiny's merged decoder, from an empty cache."""
    cache: Arrays = {
        f"{layer}.{source}.{kind}": np.zeros(WHISPER_TINY_EMPTY_CACHE, np.float32)
        for layer in range(WHISPER_TINY_LAYERS)
        for source in ["decoder", "encoder"]
        for kind in ["key", "value"]
    }
    tokens, has_cache = prompt, False
    while True:
        inputs: Arrays = {
            "input_ids": np.array([tokens], np.int64),
            "encoder_hidden_states": encoded,
            "use_cache_branch": np.array([has_cache]),
        }
        outputs = run(inputs | {f"past_key_values.{name}": past for name, past in cache.items()})
        # Only the first step computes the encoder's keys and values. Later steps give placeholders.
        renewed = [name for name in cache if "decoder" in name or not has_cache]
        cache |= {name: outputs[f"present.{name}"] for name in renewed}
        tokens, has_cache = [int(outputs["logits"][0, -1].argmax())], True
        yield tokens[0]
