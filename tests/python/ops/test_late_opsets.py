"""What the tables cannot show of opsets 28 and 29: signs of zeros, refusals and saved opsets."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import frit
from frit import ops
from graphs import Graph, parse
from oracles import assert_outputs_match, onnx_reference

X = np.float32([[1, -2, 3], [4, 5, -6]])
BF16 = X.astype(ml_dtypes.bfloat16)
BYTES = np.uint8([1, 2, 3])
ROWS = np.int32([[1], [0]])


def assert_same_numbers_and_signs(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
    np.testing.assert_array_equal(np.signbit(actual), np.signbit(expected))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeros_and_tiny_numbers_keep_their_signs_and_digits(dtype):
    x = np.array([0.0, -0.0, 1e-8, -1e-30], dtype)
    assert_same_numbers_and_signs(ops.expm1(x), np.expm1(x))
    assert_same_numbers_and_signs(ops.log1p(x), np.log1p(x))
    a, b = np.array([[0.0], [-0.0], [4], [-4]], dtype), np.array([2, -2, np.inf, -np.inf], dtype)
    assert_same_numbers_and_signs(ops.mod(a, b), np.mod(a, b))


def test_a_long_running_log_sum_exp_does_not_drift():
    actual = ops.log_cum_sum_exp(np.zeros(1 << 21, np.float32))
    np.testing.assert_allclose(actual, np.log(np.arange(1, actual.size + 1)), rtol=1e-6)


@pytest.mark.parametrize("shape", [(40,), (2, 40, 40)])
def test_a_gemm_of_bytes_transposes_only_the_last_two_axes(shape):
    random, graph = np.random.default_rng(0), Graph(29)
    a = graph.op("DequantizeLinear", graph.input("x", "uint8", shape), np.float32(0.25))
    stored = random.integers(-9, 9, (40, 64), np.int8)
    b = graph.op("DequantizeLinear", stored, np.float32(0.5))
    model = graph.finish(graph.op("Gemm", a, b, transA=1))
    inputs = {"x": random.integers(0, 9, shape, np.uint8)}
    assert_outputs_match(frit.load(model).run(inputs), onnx_reference(model)(inputs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.swiglu(X, X[0]), "input B"),
        (lambda: ops.geglu(X, X, approximate="erf"), "unknown approximation"),
        (lambda: ops.log_cum_sum_exp(np.float32(1)), "axis 0"),
        (lambda: ops.gemm(X, X[0]), "a matrix for B"),
        (lambda: ops.pack(BYTES), "either bits, or both"),
        (lambda: ops.pack(BYTES, bits=2, radix=4, group_size=1), "either bits, or both"),
        (lambda: ops.pack(BYTES, radix=4), "either bits, or both"),
        (lambda: ops.pack(BYTES, bits=9), "1 to 8 bits"),
        (lambda: ops.pack(BYTES, radix=2, group_size=63), "fits an int64"),
        (lambda: ops.pack(BYTES, bits=2, output_type="int8"), "uint8 or uint32"),
        (lambda: ops.unpack(BYTES, 3, bits=2), "as many words"),
        (lambda: ops.scatter_nd(X > 0, ROWS, X > 0, reduction="mean"), "mean of bools"),
    ],
)
def test_a_wrong_call_is_refused(call, message):
    with pytest.raises(frit.Error, match=message):
        call()


def test_a_scatter_s_mean_is_refused_in_an_opset_that_lacks_it():
    text = """(float[3] x, int64[3] i) => (float[3] y) {
        y = ScatterElements<reduction = "mean">(x, i, x)
    }"""
    with pytest.raises(frit.ModelError, match="needs opset 29"):
        frit.load(parse(text, 18))


def saved_and_checked(graph, inputs):
    """The saved file's opset. The file is valid, and means to onnx what the graph does to Frit."""
    saved = graph.to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    expected = frit.compile(graph).run(inputs)
    assert_outputs_match(onnx_reference(saved)(inputs), expected)
    np.testing.assert_equal(dict(frit.load(saved).run(inputs)), dict(expected))
    return onnx.load_from_string(saved).opset_import[0].version


def window(x, **attributes):
    return ops.hamming_window(ops.size(x), **attributes)


SAVED = {
    "unsigned shift": (BYTES, lambda x: ops.bit_shift(x, x, direction="LEFT"), 21),
    "signed shift": (ROWS, lambda x: ops.bit_shift(x, x, direction="LEFT"), 28),
    "celu": (X, ops.celu, 21),
    "celu of doubles": (X.astype(float), ops.celu, 28),
    "compress": (BF16, lambda x: ops.compress(x, np.array([True, False]), axis=0), 28),
    "einsum": (BF16, lambda x: ops.einsum(x, equation="ij->ji"), 28),
    "reverse": (BF16, lambda x: ops.reverse_sequence(x, np.int64([1, 2, 2])), 28),
    "unique": (BF16, ops.unique, 28),
    "fmod": (X, lambda x: ops.mod(x, 4.0, fmod=1), 21),
    "mod": (X, lambda x: x % 4.0, 28),
    "DCR": (X.reshape(1, 3, 2, 1), lambda x: ops.space_to_depth(x, blocksize=1), 21),
    "CRD": (X.reshape(1, 3, 2, 1), lambda x: ops.space_to_depth(x, blocksize=1, mode="CRD"), 28),
    "gather": (X, lambda x: ops.gather_nd(x, ROWS), 29),
    "scatter": (X, lambda x: ops.scatter_nd(x, ROWS, x), 29),
    "sum": (X, lambda x: ops.scatter_elements(x, ROWS, X[:, :1], reduction="add"), 21),
    "mean": (X, lambda x: ops.scatter_elements(x, ROWS, X[:, :1], reduction="mean"), 29),
    "gemm": (X, lambda x: ops.gemm(x, X.T), 21),
    "gemm of a vector": (X[0], lambda x: ops.gemm(x, X.T), 29),
    "norm": (X, lambda x: ops.mean_variance_normalization(x, axes=[1]), 21),
    "epsilon": (X, lambda x: ops.mean_variance_normalization(x, axes=[1], epsilon=0.5), 29),
    "hamming": (X, window, 21),
    "hamming's alpha": (X, lambda x: window(x, alpha=0.75), 29),
    "hamming before a newer node": (X, lambda x: ops.expm1(window(x)), 29),
}


@pytest.mark.parametrize(("x", "function", "opset"), SAVED.values(), ids=SAVED)
def test_a_graph_is_saved_in_the_oldest_opset_that_has_its_forms(x, function, opset):
    graph = frit.Graph()
    graph.output("y", function(graph.input("x", x.dtype, x.shape)))
    assert saved_and_checked(graph, {"x": x}) == opset


def test_one_hot_of_bfloat16_is_saved_as_valid_onnx():
    graph = frit.Graph()
    graph.output("y", ops.one_hot(np.int64([1]), np.int64([2]), graph.input("x", BF16.dtype, [2])))
    onnx.checker.check_model(graph.to_bytes(), full_check=True)


@pytest.mark.parametrize("function", [ops.reduce_log_sum, ops.reduce_log_sum_exp])
def test_a_log_sum_of_integers_is_saved_for_an_opset_that_lacks_it(function):
    graph = frit.Graph()
    x = graph.input("x", "int32", [2, 2])
    graph.output("y", ops.bit_shift(function(x, [1]), x, direction="LEFT"))
    assert saved_and_checked(graph, {"x": np.int32([[1, 9], [3, 20]])}) == 28


def hamming(alpha):
    return alpha - (1 - alpha) * np.cos(2 * np.pi * np.arange(8) / 8)


@pytest.mark.parametrize(("opset", "alpha"), [(17, 25 / 46), (28, 25 / 46), (29, 0.54)])
def test_a_hamming_window_has_the_coefficients_of_its_file_s_opset(opset, alpha):
    model = parse("() => (float[8] y) <int64 n = {8}> { y = HammingWindow(n) }", opset)
    for file in [model, frit.load_graph(model).to_bytes()]:
        np.testing.assert_allclose(frit.load(file).run({})["y"], hamming(alpha), rtol=1e-6)


def test_a_direct_call_s_hamming_window_keeps_its_coefficients():
    np.testing.assert_allclose(ops.hamming_window(8), hamming(25 / 46), rtol=1e-6)
