"""Axpy against NumPy, and against Python's own integers."""

import numpy as np
import pytest

import frit
from both_faces import (
    FLOATS,
    INTEGERS,
    any_integers,
    assert_refused,
    assert_same,
    both_faces,
    in_graph,
    pick,
    scattered,
    seeds,
)


def wrapped(x1, x2, alpha):
    exact = x1.astype(object) + int(alpha) * x2.astype(object)
    return np.asarray(exact % 2**64, np.uint64).astype(x1.dtype)


def rounded_once(x1, x2, alpha):
    """Axpy for operands whose exact result fits in a float32, so that nothing else rounds."""
    return np.asarray(x1.astype(np.float64) + alpha * x2.astype(np.float64)).astype(x1.dtype)


def eighths(rng, dtype, shape):
    return np.asarray(rng.integers(-255, 256, shape) / 8).astype(dtype)


@both_faces
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_are_exact_and_wrap(face, dtype):
    rng = np.random.default_rng(0)
    x1, x2 = any_integers(rng, dtype, 37), any_integers(rng, dtype, 37)
    for alpha in (-3, 2**62 + 1, -1000.0):
        assert_same(face(frit.ops.axpy, x1, x2, alpha=alpha), wrapped(x1, x2, alpha))


@both_faces
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_round_once(face, dtype):
    # Neither this alpha nor most of the products fit in 16 bits.
    alpha = 1 + 2**-12
    rng = np.random.default_rng(0)
    x2 = eighths(rng, dtype, 500)
    x1 = np.concatenate([-x2[:250], eighths(rng, dtype, 250)])
    assert_same(face(frit.ops.axpy, x1, x2, alpha=alpha), rounded_once(x1, x2, alpha))


@both_faces
def test_a_float16_product_may_pass_the_greatest_float16(face):
    x1, x2 = np.array([-60000], np.float16), np.array([60000], np.float16)
    assert_same(face(frit.ops.axpy, x1, x2, alpha=2), x2)


@both_faces
def test_float64_keeps_all_of_alpha(face):
    assert face(frit.ops.axpy, np.zeros(1), np.ones(1), alpha=0.1)[0] == 0.1


@both_faces
def test_an_alpha_of_zero_still_multiplies(face):
    x2 = np.array([np.inf, np.nan, 5], np.float32)
    result = face(frit.ops.axpy, np.ones(3, np.float32), x2, alpha=0)
    assert_same(result, np.array([np.nan, np.nan, 1], np.float32))


@both_faces
@pytest.mark.parametrize("alpha", [0, 1, 256, -2.0])
def test_on_bools_it_is_or_and_and(face, alpha):
    x1, x2 = np.array([False, False, True, True]), np.array([False, True, False, True])
    assert_same(face(frit.ops.axpy, x1, x2, alpha=alpha), x1 | x2 if alpha else x1)


@both_faces
def test_alpha_is_one_by_default(face):
    assert_same(face(frit.ops.axpy, np.arange(3), np.arange(3)), np.array([0, 2, 4]))


@both_faces
@seeds(12, 150)
def test_random_broadcasts_and_strides(face, seed):
    rng = np.random.default_rng(seed)
    dtype = pick(rng, INTEGERS + FLOATS * 2)
    shape = rng.choice([0, 1, 2, 3, 19], rng.integers(5), p=[0.05, 0.1, 0.25, 0.3, 0.3])
    make, expect = (any_integers, wrapped) if dtype in INTEGERS else (eighths, rounded_once)

    def operand():
        sizes = [pick(rng, [size, size, 1]) for size in shape[pick(rng, [0, 0, 1]) :]]
        return scattered(rng, np.asarray(make(rng, dtype, sizes)))

    x1, x2 = operand(), operand()
    alpha = int(rng.integers(-99, 99)) / (1 if dtype in INTEGERS else 4)
    assert_same(face(frit.ops.axpy, x1, x2, alpha=alpha), expect(x1, x2, alpha))


def test_constants_fold_to_the_same_result():
    graph = frit.Graph()
    x1, x2 = np.array([1, 100], np.int8), np.array([3, -7], np.int8)
    graph.output("y", frit.ops.axpy(graph.constant(x1), x2, alpha=300.0))
    assert_same(frit.compile(graph).run({})["y"], wrapped(x1, x2, 300))


def test_axpy_fuses_with_its_neighbours():
    graph = frit.Graph()
    x = graph.input("x", "float32", ["n"])
    graph.output("y", frit.ops.relu(frit.ops.axpy(x * x, x, alpha=-3)))
    model = frit.compile(graph)
    result = model.run({"x": np.arange(6, dtype=np.float32)})["y"]
    assert_same(result, np.array([0, 0, 0, 0, 4, 10], np.float32))
    assert model.stats.launches == 1


def test_alpha_suits_the_promoted_dtype():
    result = frit.ops.axpy(np.array([1, 2], np.int32), np.array([1, 3], np.float16), alpha=0.5)
    assert_same(result, np.array([1.5, 3.5], np.float16))


def test_out_may_be_strided_or_an_operand():
    x1, x2, memory = np.arange(4.0), np.ones(4), np.zeros(8, np.float32)
    frit.ops.axpy(x1, x2, alpha=0.5, out=memory[::2])
    assert memory.tolist() == [0.5, 0, 1.5, 0, 2.5, 0, 3.5, 0]
    frit.ops.axpy(x1, x2, alpha=2, out=x2)
    assert x2.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
@pytest.mark.parametrize("alpha", [0.5, np.nan, np.inf, 2.0**63])
def test_integers_need_an_integral_alpha(dtype, alpha):
    x = np.ones(3, dtype)
    frit.ops.axpy(x, x, alpha=2.0)  # so that the kernel is there already
    message = "integral alpha"
    assert_refused(frit.InputError, message, frit.ops.axpy, x, x, alpha=alpha, out=np.empty(3))
    with pytest.raises(frit.Error, match=message):
        in_graph(frit.ops.axpy, x, x, alpha=alpha)


def test_shapes_must_broadcast():
    operands = np.ones(3), np.ones(2)
    assert_refused(frit.InputError, "Axpy", frit.ops.axpy, *operands, out=np.empty(3))


def test_alpha_is_checked_before_shapes():
    operands = np.ones(3, np.int32), np.ones(2, np.int32)
    assert_refused(frit.InputError, "alpha", frit.ops.axpy, *operands, alpha=0.5, out=np.empty(3))


def test_a_graph_does_not_promote():
    with pytest.raises(frit.Error, match="mixes float32 and float64"):
        in_graph(frit.ops.axpy, np.ones(3, np.float32), np.ones(3))
