"""The zoo's verdicts, on a tiny model that is made to break each claim in turn."""

import dataclasses

import numpy as np
import pytest

from graphs import parse
from zoo.catalog import CATALOG, FRESH_SIZES, Entry
from zoo.measure import Error, failures, measure

ATTENTION = """(float[n, 8] x, float[m, 8] bias) => (float[n, 8] y) {
    queries = Add(x, bias)
    keys = Transpose(x)
    scores = MatMul(queries, keys)
    weights = Softmax(scores)
    y = MatMul(weights, x)
}"""


def workload(run, size):
    rows, bias_rows = size[0], min(size)
    x = np.random.default_rng(size).standard_normal((rows, 8), np.float32)
    run({"x": x, "bias": x[:bias_rows]})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"attentions": 2}, ["unfused"]),
        ({"ranges": [range(2, 60), [1]]}, ["recompiles"]),
        ({"ranges": [range(2, 60), [1]], "is_heavy": True}, ["recompiles"]),
    ],
)
def test_verdict(change, expected, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(parse(ATTENTION))
    entry = Entry(lambda: path, workload, [(3,), (1,), (20,)], [range(60)], attentions=1)
    entry = dataclasses.replace(entry, **change)
    assert failures(entry, measure(entry)) == expected


@pytest.mark.parametrize("wrong", [[0.0, 1.01], [0.0, np.nan], [[0.0, 1.0]], [0, 1]])
def test_a_wrong_value_shape_or_dtype_is_not_close(wrong):
    error, expected = Error(tolerance=1e-4), {"y": np.array([0.0, 1.0])}
    error.add(expected, expected)
    assert error.is_close
    error.add({"y": np.array(wrong)}, expected)
    error.add(expected, expected)
    assert not error.is_close


def test_every_model_has_fresh_sizes_that_it_has_not_met():
    for entry in CATALOG.values():
        assert len(set(entry.fresh_sizes()) - set(entry.sizes)) == FRESH_SIZES
