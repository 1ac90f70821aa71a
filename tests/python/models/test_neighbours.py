"""Frit beside other people's programs, and under them in ONNX Runtime's place."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import models
import speech
from cuda_tools import NO_GPU
from oracles import MODEL_TOLERANCE

pytestmark = pytest.mark.full

ROOT = Path(__file__).resolve().parents[3]
PYTHON = ROOT / "build" / "neighbours" / "bin" / "python"


def run(python, *arguments):
    variables = os.environ | NO_GPU | {"PYTHONPATH": str(ROOT / "build" / "python")}
    done = subprocess.run([python, *arguments], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def on_both_engines(tmp_path):
    def results(name, path):
        script = Path(__file__).with_name("neighbours") / "programs.py"
        for engine in ["frit", "onnxruntime"]:
            run(PYTHON, script, engine, name, path, tmp_path / engine)
        return np.load(tmp_path / "frit.npy"), np.load(tmp_path / "onnxruntime.npy")

    return results


@pytest.fixture
def minilm_folder(tmp_path):
    folder = tmp_path / "minilm"
    folder.mkdir()
    for name in ["config", "special_tokens_map", "tokenizer", "tokenizer_config"]:
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"{name}.json"), folder)
    shutil.copy(models.minilm_path(), folder)
    return folder


def test_piper_speaks_a_sentence(on_both_engines):
    settings = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx.json"
    hf_hub_download("rhasspy/piper-voices", settings)
    ours, theirs = on_both_engines("piper", models.piper_path())
    assert 22050 < len(ours) < 4 * 22050
    # Piper scales the loudest sample to 1. An error 60 dB below the voice cannot be heard.
    assert np.linalg.norm(ours - theirs) < 1e-3 * np.linalg.norm(theirs)


def test_faster_whispers_detector_finds_speech(on_both_engines, tmp_path):
    rate = 16000
    words, silence = speech.speak(speech.SENTENCES[0], rate), np.zeros(3 * rate)
    np.save(tmp_path / "samples.npy", np.concatenate([silence, words, silence], dtype=np.float32))
    ours, theirs = on_both_engines("voice_detector", tmp_path / "samples.npy")
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_allclose(ours, [[3 * rate, 3 * rate + len(words)]], atol=rate / 2)


def test_fastembed_embeds_from_a_folder(on_both_engines, minilm_folder):
    ours, theirs = on_both_engines("fastembed", minilm_folder)
    np.testing.assert_allclose(ours, theirs, **MODEL_TOLERANCE)
    cat, kitten, rates = ours
    assert cat @ kitten > 0.5 > cat @ rates


def test_ray_actors_embed_as_one_process_does(minilm_folder, tmp_path):
    lines = [
        f"{sentence} {'Again. ' * (i % 7)}" for i, sentence in enumerate(speech.SENTENCES * 20)
    ]
    (tmp_path / "text").write_text("\n".join(lines))
    compiled = tmp_path / "compiled"
    model = minilm_folder / "model.onnx"
    subprocess.run([ROOT / "build" / "frit", "compile", model, "--cache-dir", compiled], check=True)
    before = {path: path.stat().st_ino for path in compiled.rglob("*")}
    for actors in ["0", "2"]:
        arguments = [minilm_folder, compiled, tmp_path / "text", tmp_path / actors]
        run(PYTHON, ROOT / "examples" / "embed_with_ray.py", *arguments, "--actors", actors)
    alone = np.load(tmp_path / "0.npy")
    assert alone.shape == (160, 384)
    np.testing.assert_allclose(alone[:56], alone[56:112], atol=1e-5)
    np.testing.assert_array_equal(np.load(tmp_path / "2.npy"), alone)
    assert {path: path.stat().st_ino for path in compiled.rglob("*")} == before


# Each use compiles or runs something, since two copies of LLVM would clash only then.
USES = {
    "frit": "import frit, numpy; print(frit.ops.exp(numpy.zeros(1))[0])",
    "numba": "import numba; print(numba.njit(lambda x: x + 1)(0.0))",
    "onnxruntime": "import onnxruntime; print(float(onnxruntime.get_device() == 'CPU'))",
}


@pytest.mark.parametrize("other", ["numba", "onnxruntime"])
def test_frit_imports_before_and_after(other, monkeypatch):
    """test_package.py checks both orders of import with PyTorch, beside the wheels."""
    monkeypatch.setenv("FRIT_CACHE_DIR", "")
    for order in [["frit", other, "frit"], [other, "frit", other]]:
        assert run(PYTHON, "-c", "\n".join(USES[name] for name in order)) == "1.0\n" * 3
