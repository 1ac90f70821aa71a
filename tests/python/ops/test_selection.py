"""TopK and NonMaxSuppression on inputs that are long enough for their shortcuts."""

import numpy as np
import pytest

import frit
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime
from seeded import RANDOM

LENGTH = 5000
ROWS = {
    "random": lambda: RANDOM.standard_normal(LENGTH) * 1000,
    "rising": lambda: np.arange(LENGTH) - 2500,
    "falling": lambda: 2500 - np.arange(LENGTH),
    "ties": lambda: RANDOM.integers(-2, 3, LENGTH),
    "equal": lambda: np.zeros(LENGTH),
}


def top_k(x, count, largest):
    graph = Graph()
    operands = [graph.input("x", x.dtype, x.shape), [count]]
    source = graph.finish(*graph.node("TopK", operands, {"largest": largest}, 2))
    return frit.load(source).run({"x": x}).values()


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("count", [1, 7, 300, LENGTH])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int16", "int64"])
def test_top_k_is_the_start_of_a_stable_sort(dtype, count, largest):
    x = np.stack([row() for row in ROWS.values()]).astype(dtype)
    order = np.argsort(-x if largest else x, kind="stable")[:, :count]
    values, indices = top_k(x, count, largest)
    np.testing.assert_array_equal(indices, order)
    np.testing.assert_array_equal(values, np.take_along_axis(x, order, 1))


def test_top_k_takes_a_late_nan_for_the_largest():
    x = ROWS["random"]().astype(np.float32)
    x[[4000, 4500, 4999]] = np.nan, np.inf, np.nan
    assert list(top_k(x, 3, largest=1))[1].tolist() == [4000, 4999, 4500]
    x[:100] = np.nan
    assert list(top_k(x, 3, largest=0))[1].tolist() == np.argsort(x)[:3].tolist()


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(
    ("most", "overlap", "least"), [(5, 0.5, 0), (900, 0.1, 0.3), (900, 1, 0.9)]
)
@pytest.mark.parametrize("threads", [1, 3])
def test_suppression_of_many_boxes_in_many_classes(threads, most, overlap, least, centred):
    graph = Graph()
    operands = [graph.input(name, "float32", ["n", None, None]) for name in ["boxes", "scores"]]
    limits = [[most], np.float32([overlap]), np.float32([least])]
    source = graph.finish(
        graph.op("NonMaxSuppression", *operands, *limits, center_point_box=centred)
    )
    corners, sides = RANDOM.uniform(0, 100, (2, 1500, 2)), RANDOM.uniform(1, 20, (2, 1500, 2))
    inputs = {
        "boxes": np.concatenate([corners, sides if centred else corners + sides], 2, dtype="f"),
        "scores": RANDOM.random((2, 9, 1500), np.float32),
    }
    found = frit.load(source, threads=threads).run(inputs)
    assert_outputs_match(found, onnx_runtime(source)(inputs))
