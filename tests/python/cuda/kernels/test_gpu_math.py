"""A GPU has no C library, so Frit's own functions are measured against the host's."""

import math

import numpy as np
import pytest

from both_faces import assert_same
from frit import ops
from gpu_graphs import on_gpu

SPECIAL = [0, 1, 0.5, 2, 3, 5e-324, 2**-1022, 709.7, 745.1, 2.0**53, 2.0**63, 1.7e308, np.inf]
# The float64 that is nearest to a multiple of pi / 2.
WORST_ANGLE = 6381956970095103 * 2.0**797


def numbers(dtype, count=3000):
    """Floats of every magnitude, many near 1, and the special ones, all with both signs."""
    random = np.random.default_rng(count)
    anywhere = random.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    usual = [random.uniform(0, limit, count) for limit in (1, 8, 800)]
    quarters = np.arange(1, 200) * np.pi / 2
    with np.errstate(all="ignore"):
        x = np.concatenate([SPECIAL, [np.nan, WORST_ANGLE], quarters, anywhere, *usual]).astype(
            dtype
        )
    return np.concatenate([x, -x])


def assert_near(actual, expected):
    """`expected` is at least as accurate as its own dtype allows."""
    with np.errstate(over="ignore"):
        rounded = expected.astype(actual.dtype)
    limit = 2e-15 if actual.dtype == np.float64 else 4e-7
    np.testing.assert_allclose(actual, rounded, limit, np.finfo(actual.dtype).smallest_subnormal)
    is_signed = ~np.isnan(rounded) & (actual.dtype == np.float64)
    np.testing.assert_array_equal(np.signbit(actual[is_signed]), np.signbit(rounded[is_signed]))


def erf(x):
    return np.array([math.erf(each) for each in x])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "reference",
    [np.exp, np.log, np.tanh, np.sin, np.cos, np.atan, np.sinh, np.atanh, erf],
    ids=lambda function: function.__name__,
)
def test_a_function_of_one_number(reference, dtype):
    x = numbers(dtype)
    function = on_gpu(getattr(ops, reference.__name__.replace("arc", "a")), x=(dtype, ["n"]))
    with np.errstate(all="ignore"):
        assert_near(function(x), reference(x.astype(np.longdouble)))


def pairs(dtype):
    """Every pair of special numbers, and random pairs."""
    with np.errstate(over="ignore"):
        special = np.array([np.nan, *SPECIAL, *np.negative(SPECIAL), -0.0]).astype(dtype)
    x = numbers(dtype)
    first = np.concatenate([np.repeat(special, len(special)), x])
    return first, np.concatenate(
        [np.tile(special, len(special)), np.random.default_rng(0).permutation(x)]
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers(dtype):
    power = on_gpu(ops.pow, base=(dtype, ["n"]), exponent=(dtype, ["n"]))
    # The logarithm's error counts most where a base near 1 has a huge exponent.
    near = np.linspace(0.7, 1.42, 1000, dtype=dtype)
    steep = (0.9 * np.log(np.finfo(dtype).max) / np.log(near)).astype(dtype)
    for base, exponent in [pairs(dtype), (near, steep), (-near, np.rint(steep))]:
        with np.errstate(all="ignore"):
            assert_near(power(base, exponent), base.astype(np.float64) ** exponent)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_remainders_are_exact(dtype):
    remainder = on_gpu(lambda a, b: ops.mod(a, b, fmod=1), a=(dtype, ["n"]), b=(dtype, ["n"]))
    dividend, divisor = pairs(dtype)
    with np.errstate(invalid="ignore"):
        assert_same(remainder(dividend, divisor), np.fmod(dividend, divisor))
