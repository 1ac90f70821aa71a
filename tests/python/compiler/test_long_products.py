"""A float32 product of any depth is summed in chunks, so that its total does not drift."""

import numpy as np
import pytest

import frit
from graphs import Graph

TENTH = np.float32(0.1)


def product(op, left, right, **attributes):
    """Loads the operator on two float32 inputs of these shapes."""
    graph = Graph()
    operands = graph.input("a", "float32", left), graph.input("b", "float32", right)
    model = graph.finish(graph.op(op, *operands, **attributes))

    def run(a, b, threads=0):
        return next(iter(frit.load(model, threads=threads).run({"a": a, "b": b}).values()))

    return run


def assert_sums_hundredths(result, count):
    np.testing.assert_allclose(result, count * float(TENTH) ** 2, rtol=1e-4)


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize("depth", [1_500_000, pytest.param(20_000_000, marks=pytest.mark.full)])
def test_a_matrix_product_does_not_drift(depth, is_known):
    size = depth if is_known else "k"
    run = product("MatMul", ["m", size], [size, 2])
    assert_sums_hundredths(run(np.full((2, depth), TENTH), np.full((depth, 2), TENTH)), depth)


@pytest.mark.parametrize("kernel", [(1, 500_000), (500_000, 1), (2, 300_000), (900, 900)], ids=str)
def test_a_convolution_does_not_drift_along_any_axis_of_its_filter(kernel):
    run = product("Conv", [1, "c", "h", "w"], [2, "c", "kh", "kw"])
    image = np.full((1, 1, kernel[0] + 1, kernel[1] + 1), TENTH)
    assert_sums_hundredths(run(image, np.full((2, 1, *kernel), TENTH)), np.prod(kernel))


@pytest.mark.parametrize("depth", [0, 1, 1023, 1024, 1025, 4097, 1024 * 512, 2048 * 1024 + 1])
def test_the_chunks_take_each_term_once(depth):
    """Small whole numbers have exact sums in any order."""
    random = np.random.default_rng(depth)
    rows, columns = (15, 300) if depth < 10_000 else (15, 3)
    a, b = random.integers(-2, 3, (rows, depth)), random.integers(-2, 3, (depth, columns))
    run = product("MatMul", ["m", "k"], ["k", columns])
    np.testing.assert_array_equal(run(np.float32(a), np.float32(b)), a @ b)


@pytest.mark.parametrize(("channels", "height", "width"), [(0, 2, 2), (700, 3, 2), (2100, 2, 3)])
def test_the_chunks_of_a_convolution_take_each_term_once(channels, height, width):
    random = np.random.default_rng(channels)
    image = random.integers(-2, 3, (1, channels, 5, 6))
    weights = random.integers(-2, 3, (3, channels, height, width))
    run = product("Conv", [1, "c", "h", "w"], [3, "c", "kh", "kw"])
    windows = np.lib.stride_tricks.sliding_window_view(image, (height, width), (2, 3))
    np.testing.assert_array_equal(
        run(np.float32(image), np.float32(weights)),
        np.einsum("nchwij,ocij->nohw", windows, weights),
    )


def test_the_chunks_do_not_follow_the_threads():
    random = np.random.default_rng(0)
    a = random.standard_normal((400, 9000), np.float32)
    b = random.standard_normal((9000, 130), np.float32)
    run = product("MatMul", ["m", "k"], ["k", "n"])
    np.testing.assert_array_equal(run(a, b, threads=1), run(a, b, threads=3))
