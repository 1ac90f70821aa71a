"""Graphs that are very wide or very deep give the right answer, on a small stack too."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_child
from graphs import Graph

X = np.arange(-3, 3, dtype=np.int32).reshape(3, 2)
JOINS = {
    "Sum": lambda parts: np.sum(parts, axis=0),
    "Max": lambda parts: np.max(parts, axis=0),
    "Min": lambda parts: np.min(parts, axis=0),
    "Concat": np.concatenate,
}


@pytest.mark.parametrize("count", [33, 1030])
@pytest.mark.parametrize("op", JOINS)
def test_a_node_may_have_any_number_of_operands(op, count):
    graph = Graph()
    x = graph.input("x", "float32", ["n", 2])
    factors = np.random.default_rng(0).integers(-999, 999, (count, 2)).astype(np.float32)
    parts = [graph.op("Mul", x, factor) for factor in factors]
    joined = graph.op(op, *parts, **({"axis": 0} if op == "Concat" else {}))
    (y,) = frit.load(graph.finish(joined)).run({"x": X.astype(np.float32)}).values()
    assert_array_equal(y, JOINS[op]([X * factor for factor in factors]))


@in_child
def test_a_deep_chain_needs_no_deep_stack():
    graph = Graph()
    y = graph.input("x", "int32", ["n", 2])
    for _ in range(10_000):
        y = graph.op("Neg", graph.op("Sub", "x", y))
    contents = graph.finish(y)
    threading.stack_size(512 << 10)
    with ThreadPoolExecutor(1) as thread:
        (y,) = thread.submit(lambda: frit.load(contents).run({"x": X})).result().values()
    assert_array_equal(y, X * -9_999)


@in_child
def test_a_long_chain_of_crops():
    ends = range(5000, 4400, -3)
    graph = Graph()
    y = graph.input("x", "float32", ["n"])
    for end in ends:
        y = graph.op("Slice", graph.op("Slice", y, [1], [-1]), [0], [end])
    model = frit.load(graph.finish(graph.op("Neg", y)))
    for length in [6000, 1000, 401, 399, 0]:
        x = expected = np.arange(length, dtype=np.float32)
        for end in ends:
            expected = expected[1:-1][:end]
        assert_array_equal(*model.run({"x": x}).values(), -expected)
    assert model.stats.compilations == 1


@in_child
def test_arithmetic_on_a_size_whose_formula_would_double_at_each_step():
    graph = Graph()
    size = graph.op("Shape", graph.input("x", "float32", ["n"]))
    expected = 1000
    for _ in range(40):
        less = graph.op("Max", graph.op("Div", size, [20]), [3])
        size = graph.op("Sub", size, less)
        expected -= max(expected // 20, 3)
    model = frit.load(graph.finish(graph.op("ConstantOfShape", size)))
    (y,) = model.run({"x": np.ones(1000, np.float32)}).values()
    assert y.shape == (expected,)
