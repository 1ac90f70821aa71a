"""Attention on a GPU is one kernel with a running softmax, however it is spelled."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import frit
from frit import ops
from gpu_graphs import normal, on_gpu
from graphs import Graph

TOLERANCES = {np.float32: 1e-5, np.float16: 4e-3, bfloat16: 3e-2}


def by_numpy(queries, keys, values, bias):
    queries, keys, values, bias = (x.astype(np.float64) for x in (queries, keys, values, bias))
    scores = queries @ keys.swapaxes(-1, -2) * 0.25 + bias
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        return weights / weights.sum(-1, keepdims=True) @ values


def spelled_out(dtype, head, value_head, finish=lambda weights: weights):
    def attend(queries, keys, values, bias):
        scores = queries @ ops.transpose(keys, perm=[0, 2, 1]) * 0.25 + bias
        return finish(ops.softmax(scores)) @ values

    shapes = {"q": [2, "m", head], "k": [2, "n", head], "v": [2, "n", value_head], "b": ["m", "n"]}
    return on_gpu(attend, **{name: (dtype, shape) for name, shape in shapes.items()})


def operands(dtype, head, value_head, m, n):
    shapes = [(2, m, head), (2, n, head), (2, n, value_head), (m, n)]
    random = np.random.default_rng([m, n])
    return [random.standard_normal(shape).astype(dtype) for shape in shapes]


def assert_close(actual, expected, dtype=np.float32):
    limit = TOLERANCES[dtype]
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=limit, atol=limit)


@pytest.mark.parametrize(
    ("dtype", "head", "value_head"),
    [
        (np.float16, 64, 64),
        (np.float16, 128, 128),
        (np.float16, 20, 7),
        (bfloat16, 80, 32),
        (np.float32, 32, 32),
        (np.float32, 128, 128),
        (np.float32, 5, 3),
    ],
)
def test_any_number_of_queries_and_keys(dtype, head, value_head):
    attend = spelled_out(dtype, head, value_head)
    for m, n in [(1, 1), (3, 0), (1, 130), (70, 65)]:
        given = operands(dtype, head, value_head, m, n)
        assert_close(attend(*given), by_numpy(*given), dtype)
        assert attend.model.stats.launches == 1
    assert attend.model.stats.compilations == 1


def with_hard_rows():
    """Each row's bias is hard in its own way. The 200 keys span several tiles."""
    *given, bias = operands(np.float32, 16, 16, 8, 200)
    bias[0] = np.linspace(-1000, 1000, 200)
    bias[1] = np.linspace(1000, -1000, 200)
    bias[2, :150] = -np.inf
    bias[3, 10:] = -np.inf
    bias[4] = -np.inf
    bias[5, 100] = np.nan
    bias[6, 100] = np.inf
    bias[7] = -1e30
    return [*given, bias]


def test_scores_that_rise_vanish_or_are_no_numbers():
    given = with_hard_rows()
    expected = by_numpy(*given)
    assert np.isnan(expected[:, 4:7]).all()
    np.testing.assert_allclose(spelled_out(np.float32, 16, 16)(*given), expected, 1e-4, 1e-4)


def test_weights_that_the_model_replaces_by_zeros():
    attend = spelled_out(np.float32, 16, 16, lambda x: ops.where(ops.is_nan(x), 0.0, x))
    given = with_hard_rows()
    np.testing.assert_allclose(attend(*given), np.nan_to_num(by_numpy(*given)), 1e-4, 1e-4)
    assert attend.model.stats.launches == 1


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_operator_with_grouped_heads_and_a_causal_mask(dtype):
    graph = Graph(23)
    shapes = {"q": ["b", 6, "n", 32], "k": ["b", 2, "n", 32], "v": ["b", 2, "n", 32]}
    names = [graph.input(name, dtype, shape) for name, shape in shapes.items()]
    y = graph.op("Attention", *names, is_causal=1, scale=0.25)
    model = frit.load(graph.finish(y), device="cuda")
    for length in [1, 75]:
        q, k = normal(dtype, 2, 6, length, 32), normal(dtype, 2, 2, length, 32)
        v = k[..., ::-1].copy()
        bias = np.triu(np.full((length, length), -np.inf), 1)
        expected = by_numpy(q, k.repeat(3, 1), v.repeat(3, 1), bias)
        assert_close(model.run({"q": q, "k": k, "v": v})[y], expected, dtype)
        assert model.stats.launches == 1


def test_keys_that_are_repeated_for_each_group_of_heads():
    def repeated(x):
        return ops.reshape(ops.expand(ops.unsqueeze(x, [1]), [1, 3, 1, 1]), [6, -1, 16])

    def attend(queries, keys, values, bias):
        scores = queries @ (ops.transpose(repeated(keys), perm=[0, 2, 1]) * 0.25) + bias
        return ops.softmax(scores) @ repeated(values)

    shapes = {"q": [6, "m", 16], "k": [2, "n", 16], "v": [2, "n", 16], "b": ["m", "n"]}
    run = on_gpu(attend, **{name: (np.float32, shape) for name, shape in shapes.items()})
    for m, n in [(1, 130), (70, 65)]:
        _, k, v, bias = operands(np.float32, 16, 16, m, n)
        q = normal(np.float32, 6, m, 16)
        assert_close(run(q, k, v, bias), by_numpy(q, k.repeat(3, 0), v.repeat(3, 0), bias))
        assert run.model.stats.launches == 1


def test_heads_too_large_for_one_kernel_are_right_too():
    given = operands(np.float32, 136, 136, 5, 40)
    assert_close(spelled_out(np.float32, 136, 136)(*given), by_numpy(*given))
