"""Maps, reductions and updates on a GPU, for each way in which threads share them out."""

import numpy as np
import pytest

import frit
from both_faces import assert_same
from frit import ops
from gpu_graphs import normal, on_gpu
from test_histc import FLOATS, INTEGERS, LEAST, MOST, RANGES, around_edges, by_formula

# From teams of one thread up to whole blocks, and a row too long for shared memory.
SHAPES = [(1, 1), (300, 3), (9, 31), (70, 100), (3, 1001), (2, 30_001), (3, 0)]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_softmax_along_or_across_memory(dtype, axis):
    softmax = on_gpu(lambda x: ops.softmax(x, axis=axis), x=(dtype, ["m", "n"]))
    for shape in SHAPES:
        x = normal(dtype, *(shape if axis else shape[::-1]))
        weights = np.exp(x.astype(np.float64))
        expected = weights / weights.sum(axis, keepdims=True)
        limits = (2e-3, 1e-7) if dtype == np.float16 else (1e-13, 0)
        np.testing.assert_allclose(softmax(x), expected, *limits)


@pytest.mark.parametrize("axes", [[0], [1], [0, 1]])
@pytest.mark.parametrize(
    ("reduce", "by_numpy", "dtype"),
    [
        (ops.reduce_sum, np.sum, np.int64),
        (ops.reduce_max, np.max, np.int8),
        (ops.reduce_min, np.min, np.bool_),
    ],
)
def test_integers_reduce_exactly(reduce, by_numpy, dtype, axes):
    model = on_gpu(lambda x: reduce(x, axes=axes, keepdims=0), x=(dtype, ["m", "n"]))
    for shape in SHAPES[:-1]:
        x = np.random.default_rng(shape).integers(-(2**40), 2**40, shape)
        x = x > -(2**40 - 2**33) if dtype == np.bool_ else x.astype(dtype)
        for given in [x, np.ascontiguousarray(x.T)]:
            assert_same(model(given), np.asarray(by_numpy(given, tuple(axes))))


@pytest.mark.parametrize("optimize", [True, False])
def test_a_long_mean_does_not_drift_and_has_the_same_bits_each_time(optimize):
    graph = frit.Graph()
    graph.output("y", ops.reduce_mean(graph.input("x", "float32", ["n"])))
    model = frit.compile(graph, device="cuda", optimize=optimize)
    x = np.full(3_000_001, 0.1, np.float32)
    first, second = (model.run({"x": x})["y"] for _ in range(2))
    np.testing.assert_allclose(first, 0.1, rtol=2e-5)
    assert_same(first, second)
    # In parts, many blocks share the work.
    assert model.stats.launches == (2 if optimize else 1)


def test_a_transposed_operand_and_a_rotation_of_halves():
    def combine(a, b):
        first, second = ops.split(a, axis=1, num_outputs=2, results=2)
        return ops.concat([-second, first], axis=1) + ops.transpose(b)

    model = on_gpu(combine, a=(np.float16, ["m", 76]), b=(np.float16, [76, "m"]))
    for rows in [1, 64, 131]:
        a, b = normal(np.float16, rows, 76), normal(np.float16, 76, rows)
        assert_same(model(a, b), np.hstack([-a[:, 38:], a[:, :38]]) + b.T)
        assert model.model.stats.launches == 1


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_a_scatter_adds_in_order_or_else_integers_at_once(dtype):
    inputs = {"x": (dtype, [5]), "at": (np.int64, ["n"]), "updates": (dtype, ["n"])}
    scatter = on_gpu(lambda *operands: ops.scatter_elements(*operands, reduction="add"), **inputs)
    positions = np.random.default_rng(0).integers(-5, 5, 3000)
    updates, expected = (normal(np.float64, 3000) * 1000).astype(dtype), np.ones(5, dtype)
    np.add.at(expected, positions, updates)
    assert_same(scatter(np.ones(5, dtype), positions, updates), expected)
    with pytest.raises(frit.InputError, match="out of range"):
        scatter(np.ones(5, dtype), positions * 10**12, updates)


def histc_on_gpu(x, bins, low=0, high=0):
    return ops.histc(frit.to_device(x, "cuda"), bins=bins, min=low, max=high).numpy()


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_histc_beside_the_edges(dtype):
    for low, high in [*RANGES, (-1e19, LEAST)]:
        x = around_edges(dtype, 7, low, high)
        assert_same(histc_on_gpu(x, 7, low, high), by_formula(x, 7, low, high))


@pytest.mark.parametrize("bins", [1, 2, 42])
def test_histc_over_the_range_of_the_data(bins):
    arrays = [np.full(40, value) for value in (0.1, 2.0**52, 0, LEAST, MOST)]
    arrays += [np.array([LEAST, MOST, 0, 1]), np.zeros(0), np.zeros(0, int)]
    arrays.append(np.random.default_rng(0).integers(-99, 99, 40_000))
    for x in arrays:
        assert_same(histc_on_gpu(x, bins), by_formula(x, bins, 0, 0))
    assert histc_on_gpu(np.full(3, 1e300), bins)[bins // 2] == 3
    with pytest.raises(frit.InputError, match="NaN or an infinity"):
        histc_on_gpu(np.array([1, np.nan]), bins)


def test_histc_has_no_host_step():
    counts = on_gpu(ops.histc, x=(np.float32, ["n"]))
    assert "native" not in counts.model.explain()
    assert_same(counts(np.arange(200, dtype=np.float32)), np.full(100, 2))


def test_a_kernel_with_too_many_parameters_is_refused():
    graph = frit.Graph()
    graph.output("y", ops.sum(*(graph.input(f"x{i}", "float32", [None] * 5) for i in range(110))))
    with pytest.raises(frit.UnsupportedError, match="at most 512"):
        frit.compile(graph, device="cuda", max_variants=1)
