"""The C and C++ examples. An example that is built with AddressSanitizer fails on a leak too."""

import os
import subprocess

import numpy as np
import pytest

import frit
from oracles import MODEL_TOLERANCE


@pytest.fixture
def example(pytestconfig):
    def run(name, *arguments):
        program = pytestconfig.rootpath / "build" / "examples" / name
        variables = {**os.environ, "ASAN_OPTIONS": "detect_leaks=1"}
        result = subprocess.run(
            [program, *arguments], capture_output=True, text=True, env=variables
        )
        assert (result.returncode, result.stderr) == (0, "")
        return np.loadtxt(result.stdout.splitlines())

    return run


def made_up(*shape):
    i = np.arange(np.prod(shape))
    return (((i * i + 3 * i) % 17 - 8) / 8).reshape(shape)


def scores_for(images):
    batch, _, side, _ = images.shape
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    features = np.einsum("nchwij,fcij->nhwf", windows, made_up(8, 3, 3, 3)) + made_up(8)
    half = side // 2
    blocks = np.maximum(features, 0)[:, : 2 * half, : 2 * half].reshape(batch, half, 2, half, 2, 8)
    return blocks.max(axis=(2, 4)).mean(axis=(1, 2)) @ made_up(8, 4)


@pytest.mark.parametrize("name", ["cnn_c", "cnn_c_sanitized", "cnn_cpp"])
def test_the_cnn_agrees_with_numpy_and_so_does_what_it_saves(example, name, tmp_path):
    small, large = made_up(1, 3, 8, 8), made_up(2, 3, 13, 13)
    printed = example(name, tmp_path / "cnn.onnx")
    expected = np.vstack([scores_for(small), scores_for(large)])
    np.testing.assert_allclose(printed, expected, **MODEL_TOLERANCE)
    saved = frit.load(tmp_path / "cnn.onnx").run({"images": large.astype(np.float32)})
    np.testing.assert_allclose(saved["scores"], expected[1:], **MODEL_TOLERANCE)


def test_the_cnn_gives_the_same_numbers_in_both_languages(example):
    np.testing.assert_array_equal(example("cnn_c"), example("cnn_cpp"))


@pytest.mark.parametrize("name", ["histc_c", "histc_c_sanitized"])
def test_histc_agrees_with_numpy(example, name):
    i = np.arange(10000)
    columns = [((i * i + j * i) % 101 - 40).astype(np.float32) / np.float32(10) for j in range(3)]
    expected = [np.histogram(column, bins=8, range=(-3, 4.5))[0] for column in columns]
    np.testing.assert_array_equal(example(name), expected)
