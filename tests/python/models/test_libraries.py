"""Libraries that reach deep into ONNX Runtime's interface, on Frit and on ONNX Runtime."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download, snapshot_download
from numpy.testing import assert_allclose, assert_array_equal

import models
import speech
from cuda_tools import NO_GPU
from graphs import with_constants
from oracles import MODEL_TOLERANCE

pytestmark = pytest.mark.full

ROOT = Path(__file__).resolve().parents[3]
PYTHON = ROOT / "build" / "libraries" / "bin" / "python"
PROGRAMS = Path(__file__).with_name("libraries") / "programs.py"

TOKENIZER = ["config", "special_tokens_map", "tokenizer", "tokenizer_config"]


@pytest.fixture
def on_both_engines(tmp_path):
    """Runs programs in one process for each engine, since the imports take most of the time.

    Checks that the engines agree, and gives Frit's arrays for each program."""

    def results(*names):
        variables = os.environ | NO_GPU | {"PYTHONPATH": str(ROOT / "build" / "python")}
        for engine in ["frit", "onnxruntime"]:
            command = [PYTHON, PROGRAMS, engine, tmp_path, *names]
            done = subprocess.run(command, env=variables, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        found = [dict(np.load(tmp_path / f"frit-{name}.npz")) for name in names]
        for name, ours in zip(names, found, strict=True):
            theirs = np.load(tmp_path / f"onnxruntime-{name}.npz")
            assert list(ours) == list(theirs)
            for key, array in ours.items():
                if array.dtype.kind == "f":
                    assert_allclose(array, theirs[key], **MODEL_TOLERANCE, strict=True, err_msg=key)
                else:
                    assert_array_equal(array, theirs[key], strict=True, err_msg=key)
        return found

    return results


def link_repository(link, repository):
    patterns = ["*.json", "*.txt", "model.safetensors"]
    link.symlink_to(snapshot_download(repository, allow_patterns=patterns))


def test_optimum_extracts_features_and_optimizes(on_both_engines, tmp_path):
    settings = [hf_hub_download("Xenova/all-MiniLM-L6-v2", f"{name}.json") for name in TOKENIZER]
    (tmp_path / "minilm").mkdir()
    for path in map(Path, [*settings, models.minilm_path()]):
        (tmp_path / "minilm" / path.name).symlink_to(path)
    features, optimized = on_both_engines("feature_extraction", "optimizer")
    assert features["3 True"].shape == (3, 12, 384)
    assert_array_equal(features["3 True"], features["3 False"])
    assert "SkipLayerNormalization" in optimized["operators"]
    assert_allclose(optimized["states"], features["1 False"], **MODEL_TOLERANCE)


def test_optimum_exports_a_decoder_and_generates_as_pytorch_does(on_both_engines):
    (arrays,) = on_both_engines("causal_generation")
    for search in "greedy", "beams":
        assert arrays[f"{search} torch"].shape == (3, 37)
        for is_bound in False, True:
            assert_array_equal(arrays[f"{search} {is_bound}"], arrays[f"{search} torch"])


def test_optimum_exports_whisper_and_transcribes(on_both_engines, tmp_path):
    link_repository(tmp_path / "whisper", "openai/whisper-tiny")
    np.save(tmp_path / "speech.npy", speech.speak(speech.SENTENCES[0], speech.WHISPER_RATE))
    (texts,) = on_both_engines("whisper")
    assert len(texts) == 4
    for (text,) in texts.values():
        assert "left the station" in text


def test_sentence_transformers_embeds_and_reranks(on_both_engines, tmp_path):
    """The folders have no ONNX file, so the library exports each model first."""
    link_repository(tmp_path / "embedder", "sentence-transformers/all-MiniLM-L6-v2")
    link_repository(tmp_path / "cross-encoder", "cross-encoder/ms-marco-MiniLM-L6-v2")
    embedder, cross_encoder = on_both_engines("embedder", "cross_encoder")
    cat, kitten, rates = embedder["embeddings"]
    assert cat @ kitten > 0.4 > cat @ rates
    assert np.argsort(cross_encoder["scores"]).tolist() == [2, 0, 1]


def test_rapidocr_reads_two_lines(on_both_engines):
    (result,) = on_both_engines("rapidocr")
    assert result["texts"].tolist() == ["The morning train", "Platform 42"]


def test_genai_and_the_block_quantizer_find_their_native_code(on_both_engines, tmp_path):
    weights = np.random.default_rng(0).uniform(-1, 1, (64, 16)).astype(np.float32)
    product = "(float[n, 64] x) => (float[n, 16] y) { [product] y = MatMul(x, w) }"
    (tmp_path / "product.onnx").write_bytes(with_constants(product, w=weights))
    genai, quantized = on_both_engines("genai", "block_quantizer")
    assert genai["tensor"].tolist() == [[1, 2, 3]]
    assert quantized["operators"].tolist() == ["MatMulNBits"]
    # 16 levels span the weights, so none is off by more than one step.
    assert_allclose(quantized["y"], weights, atol=2 / 15)
