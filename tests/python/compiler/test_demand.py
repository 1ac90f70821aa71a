"""Only the rows that an output needs are computed."""

import numpy as np
import pytest

import frit
from encoders import Encoder
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime

F32 = np.float32
RNG = np.random.default_rng(0)
END = 2**62


def sliced(first, end, step=1):
    return lambda g, y: g.op("Slice", y, *(np.array([x]) for x in (first, end, 1, step)))


def gathered(index):
    return lambda g, y: g.op("Gather", y, np.int64(index), axis=1)


def two_rows(g, y):
    return g.op("Add", gathered(0)(g, y), gathered(1)(g, y))


# Each way to take rows, and how many of 50 rows are then computed.
PICKS = {
    "first": (gathered(0), 1),
    "third": (gathered(2), 1),
    "last": (gathered(-1), 1),
    "a slice to the end": (sliced(-3, END), 3),
    "a slice from the middle": (sliced(2, 7), 5),
    "every other row": (sliced(0, END, 2), 50),
    "two readers": (two_rows, 50),
}


def layers(pick):
    g = Graph()
    x = g.input("x", F32, ["batch", "length", 64])
    hidden = g.op("Relu", g.op("MatMul", x, RNG.standard_normal((64, 64), F32) / 8))
    normal = g.op("LayerNormalization", g.op("Add", x, hidden), np.ones(64, F32))
    return g.finish(pick(g, g.op("MatMul", normal, RNG.standard_normal((64, 64), F32) / 8)))


def flops(model, inputs):
    return sum(step.flops for step in model.profile(inputs))


@pytest.mark.parametrize("name", PICKS)
def test_layers_compute_the_rows_that_are_taken(name):
    pick, rows = PICKS[name]
    source = layers(pick)
    model, oracle = frit.load(source), onnx_runtime(source)
    for shape in [(1, 3, 64), (0, 4, 64), (3, 50, 64)]:
        inputs = {"x": RNG.standard_normal(shape, F32)}
        assert_outputs_match(model.run(inputs), oracle(inputs))
    assert flops(model, inputs) == pytest.approx(2 * 2 * 3 * rows * 64 * 64, rel=0.1)


@pytest.mark.parametrize(("index", "length"), [(0, 0), (-1, 0), (2, 2), (-3, 2)])
def test_a_row_that_does_not_exist_is_still_an_error(index, length):
    with pytest.raises(frit.InputError, match="out of range"):
        frit.load(layers(gathered(index))).run({"x": np.ones((2, length, 64), F32)})


def test_a_classifier_s_last_layer_computes_only_keys_and_values_for_other_rows():
    source = Encoder(mask="weak").model
    inputs = {"ids": np.ones((2, 40), np.int64), "mask": np.ones((2, 40), np.int64)}
    model = frit.load(source)
    # The keys and values are 2 of a layer's 8 squares of weights.
    whole = frit.load(source, disable_passes=["skip-rows"])
    assert flops(model, inputs) < 0.65 * flops(whole, inputs)
    assert "the rows that no output needs" in model.explain()
