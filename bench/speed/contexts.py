"""The prompts that decoders read, and the contexts that they go on from (see decoders.py).

ONNX Runtime computes each cache, and all the engines start from that one.
"""

from pathlib import Path

import numpy as np

import models
import speech
from engines import Arrays, Setup, onnxruntime_session
from speed import model_files, texts
from speed.decoders import growing, per_token, present
from zoo import workloads
from zoo.catalog import CATALOG

# The tokens of a context that its cache lacks. The logits after the last of them show whether each
# step's keys and values reach the later steps.
CHECKED_TOKENS = 3
# Reading in parts bounds the memory of the scores and the logits.
PART = 500
WHISPER_FRAMES, WHISPER_WIDTH = 1500, 384


def _accepted(path: Path, inputs: Arrays) -> Arrays:
    return {name: inputs[name] for name in model_files.input_names(path)}


def _tokens(model: str, length: int) -> Arrays:
    return per_token(texts.prompt(CATALOG[model].path().with_name("tokenizer.json"), length), 0)


def prompt(model: str, length: int) -> Arrays:
    """The inputs with which one of the zoo's language models reads `length` tokens."""
    workload = CATALOG[model].workload
    assert isinstance(workload, workloads.Decoder)
    empty = growing(workload.one_step(1, cached=0))
    return _accepted(CATALOG[model].path(), empty | _tokens(model, length))


def after_prompt(model: str, length: int) -> Arrays:
    """The cache is computed once, and stays in the model's folder."""
    path = CATALOG[model].path()
    saved = path.with_name(f"cache-of-{length}.npz")
    if not saved.exists():
        unfinished = saved.with_suffix(".unfinished.npz")
        np.savez(unfinished, allow_pickle=False, **_read(path, prompt(model, length)))
        unfinished.rename(saved)
    with np.load(saved) as cache:
        return _accepted(path, dict(cache) | _tokens(model, length + CHECKED_TOKENS))


def _read(path: Path, inputs: Arrays) -> Arrays:
    session = onnxruntime_session(Setup(path, threads=0))
    cache, tokens = growing(inputs), inputs["input_ids"]
    for start in range(0, tokens.shape[1], PART):
        part = _accepted(path, cache | per_token(tokens[:, start : start + PART], start))
        cache = dict(zip(cache, session.run(list(map(present, cache)), part), strict=True))
    return cache


def whisper(path: Path, length: int) -> Arrays:
    """Whisper-tiny's context after `length` tokens, for the decoder at `path`."""
    random = np.random.default_rng(length)
    encoded = random.standard_normal((1, WHISPER_FRAMES, WHISPER_WIDTH), np.float32)
    words = random.integers(0, workloads.WORDS, length + CHECKED_TOKENS)
    tokens = np.hstack([speech.WHISPER_PROMPT, words])[None, : len(words)]
    merged = models.whisper_path("decoder_model_merged.onnx")
    empty = np.zeros(speech.WHISPER_TINY_EMPTY_CACHE, np.float32)
    names = [name for name in model_files.input_names(merged) if present(name) != name]
    first: Arrays = {
        "input_ids": tokens[:, :length],
        "encoder_hidden_states": encoded,
        "use_cache_branch": np.array([False]),
    }
    cache = onnxruntime_session(Setup(merged, threads=0)).run(
        list(map(present, names)), first | dict.fromkeys(names, empty)
    )
    later = first | per_token(tokens, 0) | {"use_cache_branch": np.array([True])}
    return _accepted(path, later | dict(zip(names, cache, strict=True)))
