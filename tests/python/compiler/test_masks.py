"""Attention skips the keys that a mask hides, however the mask is spelled."""

import numpy as np
import pytest

import frit
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime

F32 = np.float32
LOWEST = np.finfo(F32).min
LENGTH = 400
QUERY, KEY = np.ogrid[:LENGTH, :LENGTH]
PATTERNS = {
    "causal": KEY <= QUERY,
    "window": (KEY <= QUERY) & (QUERY - KEY < 40),
    "left padding": (KEY >= 250) & (QUERY >= 0),
    "blocks": KEY // 100 == QUERY // 100,
    "scattered": np.random.default_rng(0).random((LENGTH, LENGTH)) < 0.02,
    "some rows hidden": (KEY <= QUERY) & (QUERY % 50 != 7),
}


def add(value):
    return lambda g, scores, shown: g.op("Add", scores, g.op("Where", shown, F32(0), F32(value)))


def add_before_scaling(g, scores, shown):
    return g.op("Mul", add(-4e9)(g, scores, shown), F32(0.5))


def add_and_clamp(g, scores, shown):
    return g.op("Max", add(-np.inf)(g, scores, shown), LOWEST)


def subtract(g, scores, shown):
    return g.op("Sub", scores, g.op("Where", shown, F32(0), F32(1e30)))


def add_before_capping(g, scores, shown):
    return g.op("Tanh", add(LOWEST)(g, scores, shown))


def add_and_shrink(g, scores, shown):
    return g.op("Mul", add(-1e9)(g, scores, shown), F32(1e-9))


def add_and_negate(g, scores, shown):
    return g.op("Neg", add(-1e9)(g, scores, shown))


HIDING = {
    "where": lambda g, scores, shown: g.op("Where", shown, scores, F32(-np.inf)),
    "where lowest": lambda g, scores, shown: g.op("Where", g.op("Not", shown), LOWEST, scores),
    "infinity": add(-np.inf),
    "lowest": add(LOWEST),
    "billion": add(-1e9),
    "scaled": add_before_scaling,
    "clamped": add_and_clamp,
    "subtracted": subtract,
}
NOT_HIDING = {
    "small": add(-2),
    "capped": add_before_capping,
    "shrunk": add_and_shrink,
    "negated": add_and_negate,
}


def attention(mask, after_softmax=lambda g, weights: weights, shows_weights=False):
    g = Graph()
    q, k, v = (g.input(name, F32, ["heads", "length", 16]) for name in "qkv")
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1]))
    weights = g.op("Softmax", mask(g, scores, g.input("shown", bool, ["length", "length"])))
    result = g.op("MatMul", after_softmax(g, weights), v)
    return g.finish(result, *([weights] if shows_weights else []))


def heads(shape=(2, LENGTH, 16)):
    rng = np.random.default_rng(1)
    return {name: rng.standard_normal(shape, F32) / 2 for name in "qkv"}


@pytest.mark.parametrize("spelling", [*HIDING, *NOT_HIDING])
def test_each_spelling_gives_the_plain_result(spelling):
    source = attention((HIDING | NOT_HIDING)[spelling])
    model, oracle = frit.load(source, threads=2), onnx_runtime(source)
    for name, shown in PATTERNS.items():
        inputs = heads() | {"shown": shown}
        assert_outputs_match(model.run(inputs), oracle(inputs), context=name)


@pytest.mark.parametrize("spelling", HIDING)
def test_a_value_far_from_a_query_s_window_is_not_read(spelling):
    inputs = heads() | {"shown": PATTERNS["window"]}
    model = frit.load(attention(HIDING[spelling]))
    (clean,) = model.run(inputs).values()
    inputs["v"][:, [0, -1]] = np.nan
    (result,) = model.run(inputs).values()
    np.testing.assert_array_equal(result[:, 150:350], clean[:, 150:350])
    assert np.isnan(result[:, [0, -1]]).all()


@pytest.mark.parametrize(
    "attributes", [{"is_causal": 1}, {"left_window_size": 20, "right_window_size": 5}]
)
def test_an_attribute_hides_keys_too(attributes):
    g = Graph(opset=25)
    q, k, v = (g.input(name, F32, [1, 2, "length", 16]) for name in "qkv")
    source = g.finish(g.op("Attention", q, k, v, **attributes))
    inputs = heads((1, 2, LENGTH, 16))
    left, right = attributes.get("left_window_size", LENGTH), attributes.get("right_window_size", 0)
    scores = inputs["q"] @ inputs["k"].swapaxes(2, 3) / 4
    weights = np.exp(scores) * ((QUERY - left <= KEY) & (QUERY + right >= KEY))
    expected = weights / weights.sum(-1, keepdims=True) @ inputs["v"]
    inputs["v"][:, :, -1] = np.nan
    (result,) = frit.load(source).run(inputs).values()
    np.testing.assert_allclose(result[:, :, :350], expected[:, :, :350], rtol=1e-4, atol=1e-5)


def second_mask(g, scores, shown):
    """Hides, by activations, the keys that the first mask shows. All the keys then tie."""
    marks = g.op("MatMul", g.op("Cast", shown, to=1), np.eye(LENGTH, dtype=F32))
    second = g.op("Where", g.op("Greater", marks, F32(0.5)), LOWEST, F32(0))
    return g.op("Add", add(LOWEST)(g, scores, shown), second)


def product_mask(g, scores, shown):
    marks = g.op("Mul", g.op("Cast", shown, to=1), F32(-1e30))
    second = g.op("MatMul", marks, np.eye(LENGTH, dtype=F32))
    return add(-1e9)(g, g.op("Add", scores, second), shown)


@pytest.mark.parametrize(
    "source",
    [
        attention(add(LOWEST), after_softmax=lambda g, weights: g.op("Add", weights, F32(0.01))),
        attention(add(LOWEST), after_softmax=lambda g, weights: g.op("Exp", weights)),
        attention(add(LOWEST), shows_weights=True),
        attention(second_mask),
        attention(product_mask),
        attention(add(LOWEST), after_softmax=lambda g, weights: g.op("Max", weights, F32(0.01))),
    ],
    ids=[
        "smoothed weights",
        "exponential of weights",
        "weights as an output",
        "a second mask",
        "a product as a second mask",
        "a least weight",
    ],
)
def test_hidden_keys_that_matter_are_computed(source):
    inputs = heads() | {"shown": PATTERNS["window"]}
    assert_outputs_match(frit.load(source).run(inputs), onnx_runtime(source)(inputs))


def test_a_bias_that_is_an_input_hides_by_its_values():
    g = Graph()
    q, k, v = (g.input(name, F32, ["heads", "length", 16]) for name in "qkv")
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1]))
    biased = g.op("Add", scores, g.input("bias", F32, ["heads", "length", "length"]))
    source = g.finish(g.op("MatMul", g.op("Softmax", biased), v))
    model, oracle = frit.load(source), onnx_runtime(source)
    causal = PATTERNS["causal"]
    for shown, hidden in [
        (0, -1),
        (0, -1e9),
        (-1e9, -1e9),
        (-1e9, -2e9),
        (-3e9, -1e9),
        (0, np.nan),
    ]:
        bias = np.where([causal, causal.T], F32(shown), F32(hidden))
        inputs = heads() | {"bias": bias}
        assert_outputs_match(model.run(inputs), oracle(inputs), context=f"{shown} and {hidden}")
