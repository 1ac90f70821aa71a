"""What the tables of recurrent and signal operators cannot show."""

import numpy as np
import onnx
import pytest

import frit
from cases_signals import numpy_dft
from frit import ops
from graphs import Graph
from operator_case import weights
from oracles import OPERATOR_TOLERANCES, onnx_runtime

CLOSE = OPERATOR_TOLERANCES["float32"]


def test_one_compilation_transforms_every_length_to_float64s_precision():
    graph = frit.Graph()
    graph.output("y", ops.dft(graph.input("x", "float64", [2, "n", 2])))
    model = frit.compile(graph)
    # The last length is a prime, which would take hours in quadratic time.
    for length in [*range(1, 130), 400, 441, 1024, 2 * 509, 500_009]:
        x = np.random.default_rng(length).standard_normal((2, length, 2))
        np.testing.assert_allclose(model.run({"x": x})["y"], numpy_dft(x), 0, 2e-14 * length**0.5)
    assert model.stats.compilations == 1


@pytest.mark.parametrize("parts", [1, 2])
def test_float32_transforms_of_every_length_keep_float32s_precision(parts):
    for length in [*range(1, 70), 400, 441, 1024, 2 * 509, 48_000, 100_003]:
        x = np.random.default_rng(length).standard_normal((5, length, parts), np.float32)
        np.testing.assert_allclose(ops.dft(x), numpy_dft(x), 0, 3e-6 * length**0.5)


def test_the_weak_bins_of_a_float32_signal_keep_their_digits():
    # Only the window's rounding reaches the bins from 2 on.
    x = (np.float32(-0.06394873) * np.hanning(21)[:20].astype(np.float32)).reshape(1, 20, 1)
    exact = np.fft.fft(x.ravel().astype(np.float64))
    np.testing.assert_allclose(ops.dft(x)[0] @ [1, 1j], exact, rtol=1e-5, atol=1e-15)


def test_a_window_rounds_nothing_away_from_a_weak_bin():
    window = np.hanning(21)[:20].astype(np.float32)
    x = np.float32(0.06) + np.random.default_rng(0).integers(2, size=400) * np.float32(2**-28)
    x = x.astype(np.float32)
    exact = np.fft.rfft(x.reshape(-1, 20).astype(np.float64) * window)
    found = ops.stft(x.reshape(1, -1, 1), 20, window)[0] @ [1, 1j]
    np.testing.assert_allclose(found, exact, rtol=1e-5, atol=1e-15)


def test_a_nan_stays_in_its_own_signal():
    x = np.ones((3, 11, 1), np.float32)
    x[1, 4] = np.nan
    y = ops.dft(x)
    assert np.isnan(y[1, :, 0]).all()
    np.testing.assert_allclose(y[::2], numpy_dft(x[::2]), **CLOSE)


def test_an_empty_signal_is_padded_with_zeros():
    x = np.ones((2, 0, 1), np.float32)
    assert ops.dft(x).shape == (2, 0, 2)
    np.testing.assert_array_equal(ops.dft(x, 3), np.zeros((2, 3, 2), np.float32), strict=True)


def test_a_built_spectrogram_is_valid_onnx(tmp_path):
    graph = frit.Graph()
    x = graph.input("x", "float32", [1, "n", 1])
    spectrum = ops.stft(x, 4, graph.call("HannWindow", 8), 8)
    graph.output("y", ops.dft(spectrum, 4, 1))
    graph.save(tmp_path / "built.onnx")
    onnx.checker.check_model(tmp_path / "built.onnx", full_check=True)
    inputs = {"x": weights(1, 30, 1)}
    expected = onnx_runtime((tmp_path / "built.onnx").read_bytes())(inputs)
    np.testing.assert_allclose(frit.compile(graph).run(inputs)["y"], expected["y"], **CLOSE)


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_layer_with_the_batch_first_is_the_usual_one_transposed(kind, gates):
    x, first = weights(5, 3, 4), weights(2, 3, 6)
    rest = [weights(2, gates * 6, 4), weights(2, gates * 6, 6), weights(2, gates * 12)]
    rest.append(np.array([5, 2, 3], np.int32))
    graph = Graph()
    settings = {"hidden_size": 6, "direction": "bidirectional"}
    y, last = onnx_runtime(graph.finish(*graph.node(kind, [x, *rest, first], settings, 2)))(
        {}
    ).values()
    results = ops.call(
        kind, x.swapaxes(0, 1), *rest, first.swapaxes(0, 1), layout=1, results=2, **settings
    )
    np.testing.assert_allclose(results[0], y.transpose(2, 0, 1, 3), **CLOSE)
    np.testing.assert_allclose(results[1], last.swapaxes(0, 1), **CLOSE)


def test_a_float16_state_is_not_rounded_between_steps():
    # Each step adds less than half of the state's last place.
    x, one = np.full((1024, 1, 1), 2**-12, np.float16), np.ones((1, 1, 1), np.float16)
    _, last = ops.rnn(x, one, one, initial_h=one, activations=["Relu"])
    assert last.item() == 1.25


def test_lists_of_reals_and_texts_survive_saving_exactly(tmp_path):
    graph = frit.Graph()
    x, one = graph.input("x", "float64", [1, 1, 1]), np.ones((1, 1, 1))
    settings = {"activations": ["Affine"], "activation_alpha": [0.1], "activation_beta": [2]}
    graph.output("y", ops.rnn(x, one, one, **settings, results=1))
    graph.save(tmp_path / "built.onnx")
    onnx.checker.check_model(tmp_path / "built.onnx", full_check=True)
    assert frit.load(tmp_path / "built.onnx").run({"x": one})["y"].item() == 0.1 + 2


REAL, ONE = np.ones((1, 8, 1), np.float32), np.ones((1, 1, 1), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.dft(REAL, axis=2), "names the last axis"),
        (lambda: ops.dft(REAL, 0), "positive dft_length"),
        (lambda: ops.dft(REAL.reshape(1, 2, 4)), "last axis of 1 or 2"),
        (lambda: ops.dft(REAL.reshape(1, 4, 2), onesided=1), "a real input"),
        (lambda: ops.dft(REAL, onesided=1, inverse=1), "a complex input"),
        (lambda: ops.stft(REAL, 0, None, 4), "positive frame_step"),
        (lambda: ops.stft(REAL, 1, None, 9), "at least one frame"),
        (lambda: ops.stft(REAL, 1, np.ones(3, np.float32), 4), "window of frame_length"),
        (lambda: ops.hann_window(-1), "no negative size"),
        (lambda: ops.rnn(ONE, ONE, ONE, activations=["Swish"]), "unknown activation 'Swish'"),
        (lambda: ops.rnn(ONE, ONE, ONE, activations=["Relu"] * 3), "1 activations, not 3"),
        (lambda: ops.rnn(ONE, ONE, ONE, activations=[1]), "wrong type"),
        (lambda: ops.rnn(ONE, ONE, ONE, sequence_lens=[2]), "longer than the sequences"),
        (lambda: ops.gru(ONE, ONE, ONE), "fitting shape for W"),
        (lambda: ops.reverse_sequence(REAL[0], [9]), "longer than the sequences"),
        (lambda: ops.reverse_sequence(REAL[0], [-1]), "negative"),
        (lambda: ops.reverse_sequence(REAL[0], [1], time_axis=1), "batch_axis and time_axis"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(frit.InputError, match=message):
        call()
