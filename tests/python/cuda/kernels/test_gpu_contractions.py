"""Products and convolutions on a GPU, in each tile and each way of filling one."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import frit
from frit import ops
from gpu_graphs import normal, on_gpu
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime

# Rows, depth and columns: no depth, one row, and the small tile with and without whole vectors.
SIZES = [(5, 0, 7), (1, 200, 40), (2, 7, 3), (40, 136, 48), (33, 301, 35)]
# The least sizes that take tiles of 64 and of 128, with an edge in each direction.
LARGE_SIZES = [(600, 72, 648), (1160, 40, 1288), (1153, 9, 1281)]


def whole_numbers(dtype, *shape):
    """Small enough that every sum of products is exact in float32."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def exact_product(a, b, dtype):
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(dtype)


def assert_equal(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize(
    "dtype", [np.float16, bfloat16, np.float32, np.float64, np.int32, np.int64]
)
@pytest.mark.parametrize("transposed", ["", "ab"])
def test_a_product_of_two_inputs_at_any_size(dtype, transposed):
    def turn(x, name):
        return ops.transpose(x) if name in transposed else x

    shapes = {"a": ["m", "k"], "b": ["k", "n"]}
    order = -1 if transposed else 1
    inputs = {name: (dtype, shape[::order]) for name, shape in shapes.items()}
    product = on_gpu(lambda a, b: turn(a, "a") @ turn(b, "b"), **inputs)
    for m, k, n in SIZES + (LARGE_SIZES if dtype in (np.float16, np.float32) else []):
        a, b = whole_numbers(dtype, m, k), whole_numbers(dtype, k, n)
        given = [np.ascontiguousarray(x.T) if transposed else x for x in (a, b)]
        assert_equal(product(*given), exact_product(a, b, dtype))
    assert product.model.stats.compilations == 1


def test_a_float32_product_of_widened_halves_keeps_every_bit_of_its_other_factor():
    weights = np.full((8, 8), 1 + 2**-20, np.float32)
    product = on_gpu(lambda x: ops.cast(x, to="float32") @ weights, x=(np.float16, ["n", 8]))
    assert_equal(product(np.eye(8, dtype=np.float16)), weights)


@pytest.mark.parametrize("left", [np.int8, np.uint8])
@pytest.mark.parametrize("right", [np.int8, np.uint8])
@pytest.mark.parametrize("is_constant", [True, False])
def test_a_product_of_bytes_is_exact(left, right, is_constant):
    random = np.random.default_rng(0)

    def draw(dtype, *shape):
        return random.integers(0, 256, shape).astype(dtype)

    b, zeros = draw(right, 200, 136), [left(3), right(5)]
    if is_constant:
        product = on_gpu(lambda a: ops.matmul_integer(a, b, *zeros), a=(left, ["n", 200]))
    else:
        inputs = {"a": (left, ["n", 200]), "b": (right, b.shape)}
        product = on_gpu(lambda a, b: ops.matmul_integer(a, b, *zeros), **inputs)
    for rows in [1, 37, 2100, *([6100] if left == right == np.int8 else [])]:
        a = draw(left, rows, 200)
        expected = exact_product(a.astype(int) - 3, b.astype(int) - 5, np.int32)
        assert_equal(product(a) if is_constant else product(a, b), expected)


@pytest.mark.parametrize("rows", [1, 4])
def test_a_deep_sum_does_not_drift(rows):
    product = on_gpu(lambda a, b: a @ b, a=(np.float32, ["m", "k"]), b=(np.float32, ["k", 4]))
    a, b = np.full((rows, 200_000), 0.1, np.float32), np.ones((200_000, 4), np.float32)
    np.testing.assert_allclose(product(a, b), exact_product(a, b, np.float32), rtol=2e-5)


def test_a_batch_with_a_transposed_epilogue():
    bias = normal(np.float32, 20)
    inputs = {"a": (np.float32, ["b", 3, "m", 9]), "b": (np.float32, [3, 9, 20])}
    product = on_gpu(
        lambda a, b: ops.transpose(ops.relu(a @ b + bias), perm=[0, 1, 3, 2]), **inputs
    )
    a, b = normal(np.float32, 2, 3, 37, 9), normal(np.float32, 3, 9, 20)
    expected = np.maximum(a @ b + bias, 0).transpose(0, 1, 3, 2)
    np.testing.assert_allclose(product(a, b), expected, rtol=1e-5, atol=1e-5)
    assert product.model.stats.launches == 1


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_convolutions_one_after_another(dtype):
    graph = Graph()
    x = graph.input("x", dtype, ["n", 3, "h", "w"])
    for shape, attributes in [
        ((32, 3, 3, 3), {"pads": [1] * 4}),
        ((32, 1, 3, 3), {"pads": [1] * 4, "group": 32}),
        ((48, 16, 3, 3), {"strides": [2, 2], "group": 2}),
        ((10, 48, 1, 1), {}),
    ]:
        weights = normal(dtype, *shape) / dtype(np.prod(shape[1:]) ** 0.5)
        x = graph.op("Relu", graph.op("Conv", x, weights, normal(dtype, shape[0]), **attributes))
    contents = graph.finish(x)
    model, oracle = frit.load(contents, device="cuda"), onnx_runtime(contents)
    tolerance = {"rtol": 1e-2, "atol": 1e-2} if dtype == np.float16 else None
    for shape in [(1, 3, 3, 3), (2, 3, 19, 12)]:
        inputs = {"x": normal(dtype, *shape)}
        assert_outputs_match(model.run(inputs), oracle(inputs), tolerance)
    assert model.stats.compilations == 1


@pytest.mark.parametrize(
    ("convolve", "dtype"), [(ops.conv, np.float16), (ops.conv_integer, np.int8)]
)
def test_a_convolution_in_the_largest_tile(convolve, dtype):
    weights, x = whole_numbers(dtype, 128, 16, 3, 3), whole_numbers(dtype, 2, 16, 79, 78)
    model = on_gpu(lambda x: convolve(x, weights, pads=[1] * 4), x=(dtype, ["n", 16, "h", "w"]))
    padded = np.pad(x.astype(np.float32), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, weights.astype(np.float32), optimize=True)
    np.testing.assert_array_equal(model(x), expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_weights_of_4_bits_are_decoded_in_the_product(dtype):
    random = np.random.default_rng(0)
    packed = random.integers(0, 256, (40, 4, 16), np.uint8)
    scales = (2.0 ** random.integers(-2, 1, (40, 4))).astype(dtype)
    graph = Graph()
    x = graph.input("x", dtype, ["n", 128])
    sizes = {"K": 128, "N": 40, "bits": 4, "block_size": 32}
    y = graph.op("com.microsoft.MatMulNBits", x, packed, scales.ravel(), **sizes)
    model = frit.load(graph.finish(y), device="cuda")
    nibbles = np.stack([packed & 15, packed >> 4], -1).reshape(40, 4, 32)
    weights = ((nibbles - 8.0) * scales[..., None]).reshape(40, 128).T
    for rows in [1, 35]:
        a = whole_numbers(dtype, rows, 128)
        assert_equal(model.run({"x": a})[y], exact_product(a, weights, dtype))
    assert model.stats.launches == 1


@pytest.mark.parametrize("name", ["q1_0", "q2_k", "q4_0", "q6_k", "iq3_s", "tq1_0", "nvfp4"])
def test_a_product_decodes_a_packed_weight_as_it_reads(name):
    pytest.importorskip("onnx", minversion="1.24")  # The bundle may meet an older release.
    from test_packed_formats import check_product_in_one_launch

    check_product_in_one_launch(f"gguf:{name}", device="cuda")
