"""Real models that branch on an input, against ONNX Runtime, each compiled once for each branch.

FRIT_WHISPER may name a folder from bench/zoo/export.py, to test in place of the published model.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import frit
import models
import speech
from oracles import onnx_runtime

pytestmark = pytest.mark.full

# This script imports no more than it needs, since whatever else is resident would hide the growth.
MEASURE_MEMORY = """
import json, pathlib, sys
import frit, numpy, speech

model = frit.load(sys.argv[1])
steps = speech.decode_whisper(model.run, numpy.load(sys.argv[2]))
for _ in range(2):
    next(steps)
    pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
    print(json.dumps([model.stats.compilations, pages]))
"""


def assert_finds_the_speech(probabilities, is_speech, rate):
    window, _ = speech.SILERO_WINDOWS[rate]
    windows = is_speech.reshape(-1, window)
    is_found = np.array(probabilities) > 0.5
    assert is_found[windows.all(axis=1)].mean() > 0.8
    assert is_found[~windows.any(axis=1)].mean() < 0.1


def test_silero_vad_streams_a_minute_at_each_rate():
    path = models.silero_path()
    model, oracle = frit.load(path), onnx_runtime(path)
    for rate, compilations in [(16000, 1), (8000, 2), (16000, 2)]:
        samples, is_speech = speech.recording(60, rate, pause=1.5)
        expected = list(speech.stream_silero(oracle, samples, rate))
        assert_finds_the_speech(expected, is_speech, rate)
        found = []
        for probability in speech.stream_silero(model.run, samples, rate):
            found.append(probability)
            assert model.stats.compilations == compilations, f"in window {len(found)} at {rate} Hz"
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, err_msg=f"at {rate} Hz")
        assert_finds_the_speech(found, is_speech, rate)


def whisper_path(name):
    folder = os.environ.get("FRIT_WHISPER")
    return Path(folder, name) if folder else models.whisper_path(name)


@pytest.fixture(scope="module")
def encoded():
    samples, _ = speech.recording(speech.WHISPER_SECONDS, speech.WHISPER_RATE, pause=0.1)
    encoder = onnx_runtime(whisper_path("encoder_model.onnx"))
    return encoder({"input_features": speech.whisper_features(samples)})["last_hidden_state"]


def test_whisper_decodes_100_tokens_from_an_empty_cache(encoded):
    path = whisper_path("decoder_model_merged.onnx")
    expected = list(itertools.islice(speech.decode_whisper(onnx_runtime(path), encoded), 100))
    assert len(set(expected)) > 50, "a decoder that repeats itself would be too easy to match"
    model = frit.load(path)
    found, compilations = [], []
    for token in itertools.islice(speech.decode_whisper(model.run, encoded), 100):
        found.append(token)
        compilations.append(model.stats.compilations)
    assert found == expected
    assert compilations == [1] + [2] * 99


def test_whispers_second_variant_shares_the_weights_of_the_first(encoded, tmp_path):
    np.save(tmp_path / "encoded.npy", encoded)
    arguments = [whisper_path("decoder_model_merged.onnx"), tmp_path / "encoded.npy"]
    folders = [str(Path(frit.__file__).parents[1]), str(Path(speech.__file__).parent)]
    output = subprocess.check_output(
        [sys.executable, "-c", MEASURE_MEMORY, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
    )
    (first_count, first_pages), (second_count, second_pages) = map(json.loads, output.splitlines())
    assert (first_count, second_count) == (1, 2)
    assert second_pages < 1.05 * first_pages
