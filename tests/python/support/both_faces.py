"""Calling one function of `frit.ops` at once on arrays, or as the one node of a graph."""

import ml_dtypes
import numpy as np
import pytest

import frit

FLOATS = [np.dtype(each) for each in ("float16", ml_dtypes.bfloat16, "float32", "float64")]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]


def at_once(function, *operands, **attributes):
    return function(*operands, **attributes)


def in_graph(function, *operands, **attributes):
    """Calls `function` in a graph, in which each array is an input of unknown sizes."""
    graph = frit.Graph()
    values, arrays = list(operands), {}
    for i, operand in enumerate(operands):
        if isinstance(operand, np.ndarray):
            values[i] = graph.input(f"x{i}", operand.dtype, [None] * operand.ndim)
            arrays[f"x{i}"] = operand
    graph.output("y", function(*values, **attributes))
    return frit.compile(graph).run(arrays)["y"]


both_faces = pytest.mark.parametrize("face", [at_once, in_graph])


def seeds(usual, full):
    """Runs a test with `usual` seeds, and with `full` in all in the full run."""
    more = [pytest.param(seed, marks=pytest.mark.full) for seed in range(usual, full)]
    return pytest.mark.parametrize("seed", [*range(usual), *more])


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def any_integers(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scattered(rng, array):
    """The same elements with gaps between them, and with some axes reordered or reversed."""
    order = rng.permutation(array.ndim)
    steps = [pick(rng, [1, 2, -1, -3]) for _ in order]
    memory = np.zeros(
        [array.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)],
        array.dtype,
    )
    view = memory[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    view[...] = array
    return view


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == ml_dtypes.bfloat16:
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)


def assert_refused(error, message, function, *operands, out, **attributes):
    """Checks that the call raises, and writes nothing to `out`."""
    out[...] = 77
    before = out.copy()
    with pytest.raises(error, match=message):
        function(*operands, out=out, **attributes)
    assert_same(out, before)
