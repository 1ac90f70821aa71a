"""Histc against its formula, in Python's fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

import frit
from both_faces import (
    any_integers,
    assert_refused,
    assert_same,
    both_faces,
    in_graph,
    pick,
    scattered,
    seeds,
)

FLOATS = ["float16", "float32", "float64"]
INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
LEAST, MOST = -(2**63), 2**63 - 1
HUGE, TINY = float(np.finfo(np.float64).max), 5e-324


def as_float64(number):
    """Rounds a fraction as float64 would if its exponent could not overflow."""
    scale = 2**512 if abs(number) > 2**1000 else 1
    return Fraction(float(number / scale)) * scale


def by_formula(x, bins, low, high):
    is_float = x.dtype.kind == "f"
    number, rounded = (float, as_float64) if is_float else (Fraction, Fraction)
    values, low, high = x.ravel().tolist(), number(low), number(high)
    if low == high and values:
        low, high = min(values), max(values)
    if low == high:
        low, high = low - 1, high + 1
    counts = np.zeros(bins, np.int64)
    for value in values:
        if low <= value < high:
            distance, width = (rounded(Fraction(end) - Fraction(low)) for end in (value, high))
            counts[min(math.floor(rounded(rounded(distance * bins) / width)), bins - 1)] += 1
        elif value == high:
            counts[-1] += 1
    return counts


def check(x, bins, low=0, high=0):
    assert_same(frit.ops.histc(x, bins=bins, min=low, max=high), by_formula(x, bins, low, high))


def around_edges(dtype, bins, low, high):
    """The values of the dtype that are nearest to each edge, on both sides."""
    width = Fraction(high) - Fraction(low)
    edges = [Fraction(low) + width * edge / bins for edge in range(bins + 1)]
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        near = [math.floor(edge) + step for edge in edges for step in (-1, 0, 1, 2)]
        return np.array([min(max(value, limits.min), limits.max) for value in near], dtype)
    with np.errstate(over="ignore"):
        near = np.array([float(edge) for edge in edges]).astype(dtype)
        return np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])


@both_faces
@seeds(16, 200)
def test_random_data(face, seed):
    rng = np.random.default_rng(seed)
    dtype = (FLOATS + INTEGERS)[seed % 8]
    shape = rng.integers(1, 12, rng.integers(4))
    x = np.asarray(rng.normal(60, 20, shape)).clip(0, 127).astype(dtype)
    bins = pick(rng, [1, 2, 7, 100, 5000])
    low, high = pick(rng, [(0, 0), (3.5, 3.5), (40, 90), (-0.1, 77.7), (50, 60.5)])
    counts = face(frit.ops.histc, scattered(rng, x), bins=bins, min=low, max=high)
    assert_same(counts, by_formula(x, bins, low, high))


@both_faces
def test_the_default_is_100_bins_over_the_range_of_the_data(face):
    x = np.arange(200, dtype=np.float32)
    assert_same(face(frit.ops.histc, x), np.full(100, 2))


RANGES = [
    (0, 1),
    (-7, 100),
    (0.1, 0.7),
    (-0.5, 255.5),
    (-3.3, 99.9),
    (0, 2**46),
    (LEAST, MOST),
    (LEAST, 0.5),
    (MOST - 10**4, MOST),
    (2**53 + 1, 2.0**60),
    (-1e19, 1e19),
    (-HUGE, HUGE),
    (0, HUGE),
    (-1e300, TINY),
    (-TINY, 42),
    (TINY, 42),
    (-TINY, TINY),
    (0, 50 * TINY),
    (1, 1 + 2**-52),
    (1e30, 1e31),
]


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@pytest.mark.parametrize("bins", [1, 7, 42])
def test_values_beside_the_edges(dtype, bins):
    for low, high in RANGES:
        check(around_edges(dtype, bins, low, high), bins, low, high)


@seeds(10, 300)
def test_int64_between_bounds_of_any_magnitude(seed):
    rng = np.random.default_rng(seed)

    def bound():
        whole = int(any_integers(rng, np.int64, ())) >> int(rng.integers(64))
        return pick(rng, [whole, float(whole), math.ldexp(whole, int(rng.integers(-200, 100)))])

    bins = pick(rng, [2, 3, 64, 100])
    for _ in range(10):
        low, high = sorted([bound(), bound()])
        x = np.append(around_edges("int64", bins, low, high), any_integers(rng, np.int64, 20))
        check(x, bins, low, high)


def test_integers_in_a_narrow_range_that_float64_cannot_tell_apart():
    for low in (LEAST, 2**53, MOST - 6):
        x = np.array([low + step for step in range(7)])
        assert frit.ops.histc(x, bins=3, min=low, max=low + 6).tolist() == [2, 2, 3]
        assert frit.ops.histc(x, bins=3).tolist() == [2, 2, 3]


def test_every_float16():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = x[np.isfinite(x)].astype(np.float64)
    for limit in (65504, 2**-14):
        expected, _ = np.histogram(finite, 64, (-limit, limit))
        assert_same(frit.ops.histc(x, bins=64, min=-limit, max=limit), expected)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_the_range_of_the_data_may_be_all_of_its_dtype(dtype):
    limits = np.finfo(dtype) if dtype in FLOATS else np.iinfo(dtype)
    check(np.array([limits.min, limits.max, 0, 1, limits.max // 2] * 9, dtype), 7)


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_and_values_outside_are_skipped(dtype):
    x = np.array([np.nan, np.inf, -np.inf, -1, -0.0, 1, 2, 3] * 9, dtype)
    assert frit.ops.histc(x, bins=2, min=0, max=2).tolist() == [9, 18]


@pytest.mark.parametrize("bound", [0, 5, 2.5, np.inf, -np.inf])
def test_equal_bounds_ask_for_the_range_of_the_data(bound):
    x = np.array([10, 11, 14], np.float32)
    assert frit.ops.histc(x, bins=2, min=bound, max=bound).tolist() == [2, 1]


@pytest.mark.parametrize("bins", [1, 7, 42])
def test_a_single_value_has_its_range_widened(bins):
    for value in (0.0, 0.1, 1.3, -3.3, 2.0**52):
        check(np.full(40, value), bins)
    for value in (0, LEAST, MOST):
        check(np.full(40, value), bins)


@pytest.mark.parametrize("value", [2.0**53, -(2.0**53), 1e300, -HUGE])
def test_a_single_value_too_large_to_widen_is_in_the_middle(value):
    assert frit.ops.histc(np.full(3, value), bins=4).tolist() == [0, 0, 3, 0]


@both_faces
@pytest.mark.parametrize("high", [0, 1])
def test_an_empty_input_gives_zeros(face, high):
    counts = face(frit.ops.histc, np.zeros((3, 0), np.float32), bins=4, max=high)
    assert_same(counts, np.zeros(4, np.int64))


def test_counts_are_exact_past_the_integers_of_float32():
    x = np.zeros(2**24 + 4, np.float16)
    x[-1] = 1
    assert frit.ops.histc(x, bins=2).tolist() == [2**24 + 3, 1]
    assert frit.ops.histc(x, bins=2, max=1, out=np.empty(2)).tolist() == [2**24 + 3, 1]


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32"])
def test_the_counts_take_the_dtype_and_strides_of_out(dtype):
    memory = np.full(4, 9, dtype)
    frit.ops.histc(np.array([1.0, 1.0, 4.0]), bins=2, out=memory[::2])
    assert memory.tolist() == [2, 9, 1, 9]


def test_out_may_be_the_input():
    x = np.array([0, 0, 0, 8])
    frit.ops.histc(x, bins=4, out=x)
    assert x.tolist() == [3, 0, 0, 1]


def test_histc_runs_between_other_nodes():
    graph = frit.Graph()
    x = graph.input("x", "float32", ["n"])
    graph.output("y", frit.ops.histc(x * x, bins=2, max=8) - frit.ops.histc(x, bins=2, max=8))
    assert frit.compile(graph).run({"x": np.arange(4, dtype=np.float32)})["y"].tolist() == [-2, 1]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"bins": 0}, "bins"),
        ({"bins": -4}, "bins"),
        ({"bins": MOST}, "bins"),
        ({"min": 2, "max": 1}, "at most its max"),
        ({"min": 2**53 + 1, "max": 2.0**53}, "at most its max"),
        ({"min": -np.inf}, "finite"),
        ({"max": np.inf}, "finite"),
        ({"min": -np.inf, "max": np.inf}, "finite"),
        ({"max": np.nan}, "finite"),
        ({"min": np.nan, "max": np.nan}, "finite"),
    ],
)
@pytest.mark.parametrize("x", [np.ones(5, np.float32), np.ones(0, np.int64)], ids=["some", "none"])
def test_wrong_attributes_are_refused(x, attributes, message):
    attributes = {"bins": 4, **attributes}
    out = np.empty(4, np.int64)
    assert_refused(frit.InputError, message, frit.ops.histc, x, out=out, **attributes)
    with pytest.raises(frit.Error, match=message):
        in_graph(frit.ops.histc, x, **attributes)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", FLOATS)
def test_data_that_is_not_finite_has_no_range(dtype, special):
    x = np.array([1] * 40 + [special], dtype)
    message = "NaN or an infinity"
    for out in (np.empty(4, np.int64), np.empty(8, np.float32)[::2]):
        assert_refused(frit.InputError, message, frit.ops.histc, x, bins=4, out=out)
    with pytest.raises(frit.InputError, match=message):
        in_graph(frit.ops.histc, x)


@pytest.mark.parametrize("shape", [(), (3,), (5,), (1, 4)])
def test_out_must_have_one_element_for_each_bin(shape):
    out = np.empty(shape, np.int64)
    assert_refused(frit.InputError, "shape", frit.ops.histc, np.ones(5), bins=4, out=out)


@pytest.mark.parametrize("dtype", ["bool", "uint16", "uint64"])
def test_other_dtypes_are_refused_before_attributes_are_checked(dtype):
    x, out = np.ones(5, dtype), np.empty(4, np.int64)
    assert_refused(frit.UnsupportedError, dtype, frit.ops.histc, x, bins=0, out=out)
