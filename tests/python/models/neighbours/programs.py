"""Uses another project's package as its own manual does: programs.py ENGINE NAME PATH RESULT."""

import sys
from pathlib import Path

import numpy as np

SENTENCES = ["A cat sat on the mat.", "A kitten is sitting on a rug.", "Interest rates rose."]


def piper(voice):
    from piper import PiperVoice, SynthesisConfig

    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    (chunk,) = PiperVoice.load(voice).synthesize("The train left at seven.", without_noise)
    return chunk.audio_float_array


def voice_detector(samples):
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    spans = get_speech_timestamps(np.load(samples), VadOptions(speech_pad_ms=0))
    return np.array([[span["start"], span["end"]] for span in spans])


def fastembed(folder):
    from fastembed import TextEmbedding

    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
    return np.array(list(model.embed(SENTENCES)))


if __name__ == "__main__":
    engine, name, path, result = sys.argv[1:]
    if engine == "frit":
        import frit.onnxruntime

        frit.onnxruntime.install()
    np.save(result, globals()[name](path))
    other_engine = "onnxruntime_pybind" if engine == "frit" else "libfrit"
    assert other_engine not in Path("/proc/self/maps").read_text()
