"""The functions that a model defines for itself."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import frit
from nested_graphs import call, check, whole

X = whole(2, 3)


def function(text, opset=20, overload=""):
    overload = f'overload: "{overload}",' if overload else ""
    return f'<domain: "local", {overload} opset_import: ["": {opset}, "local": 1]> {text}\n'


def model_of(nodes, *functions, imports='"": 20, "local": 1'):
    graph = f"main (float[n, m] x) => (float[] y) {{ {nodes} }}"
    text = f"<ir_version: 10, opset_import: [{imports}]> {graph}\n{''.join(functions)}"
    return onnx.parser.parse_model(text).SerializeToString()


def run(contents):
    return frit.load(contents).run({"x": X})["y"]


SCALE = function("""Scale <factor: float = 2.0> (x) => (y) {
    k = Constant<value_float: float = @factor>()
    y = Mul(x, k)
}""")


def test_nested_calls_fuse_and_keep_their_names_apart():
    both = function("""Both <by> (y) => (x) {
        k = local.Scale<factor: float = @by>(y)
        t = local.Scale(k)
        x = Sub(t, y)
    }""")
    contents = model_of("k = local.Both<by = 3.0>(x) y = local.Both<by = 0.5>(k)", both, SCALE)
    model, _ = check(contents, [call(x=X), call(x=whole(4, 1))])
    assert (model.stats.compilations, model.stats.launches) == (1, 1)
    check(frit.load_graph(contents).to_bytes(), [call(x=X)])


def test_a_new_name_avoids_those_of_the_file():
    contents = model_of('"f/k" = Neg(x) [f] t = local.Scale(x) y = Sub(t, "f/k")', SCALE)
    assert_array_equal(run(contents), 3 * X)


def test_an_attribute_that_nobody_gives_is_left_out():
    leaky = function("Leaky <a> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }")
    outer = function("Outer <b> (x) => (y) { y = local.Scale<factor: float = @b>(x) }")
    contents = model_of("t = local.Leaky(x) y = local.Outer(t)", leaky, outer, SCALE)
    assert_allclose(run(contents), 2 * np.where(X < 0, 0.01 * X, X), rtol=1e-6)


def test_overloads_are_different_functions():
    contents = model_of(
        "t = local.F:neg(x) y = local.F(t)",
        function("F (x) => (y) { y = Neg(x) }", overload="neg"),
        function("F (x) => (y) { y = Relu(x) }"),
    )
    assert_array_equal(run(contents), np.maximum(-X, 0))


def test_inputs_and_outputs_may_be_left_out_or_passed_through():
    limit = function("""Limit (x, low, high) => (y, negated, same, again) {
        y = Clip(x, low, high)
        negated = Neg(x)
        same = Identity(x)
        again = Identity(y)
    }""")
    nodes = """one = Constant<value_float = 1.0>()
        a, "", b = local.Limit(x, "", one)
        c = local.Limit(b, one)
        d, e, f = local.Echo(c)
        y = Sum(a, d, e, f)"""
    echo = function("Echo (x) => (x, y, y) { y = Neg(x) }")
    assert_array_equal(run(model_of(nodes, limit, echo)), np.minimum(X, 1) - np.maximum(X, 1))


def test_a_body_in_a_function_has_its_attributes_and_calls():
    repeat = function("""Repeat <times, by> (x) => (y) {
        count = Constant<value_int: int = @times>()
        y = Loop(count, "", x) <body = step (int64 i, bool go, float[] v) => (bool on, float[] w) {
            on = Identity(go)
            scaled = local.Scale<factor: float = @by>(v)
            w = Add(scaled, x)
        }>
    }""")
    nodes = "v = local.Repeat<times = 2, by = 3.0>(x) y = local.Repeat<times = 1, by = -2.0>(v)"
    check(model_of(nodes, repeat, SCALE), [call(x=X)])


def test_a_graph_given_as_an_attribute_sees_the_callers_names():
    choose = function("""Choose <then> (c, other) => (y) {
        x = Neg(other)
        y = If(c) <then_branch: graph = @then, else_branch = g () => (float[] z) { z = Abs(x) }>
    }""")
    nodes = """yes = Constant<value = bool {1}>()
        y = local.Choose<then = g () => (float[] z) { z = local.Scale(x) }>(yes, x)"""
    assert_array_equal(run(model_of(nodes, choose, SCALE)), 2 * X)


def test_a_function_has_its_own_opset_and_the_model_needs_none():
    old = function("Old (x) => (y) { y = ReduceSum<axes = [1]>(x) }", opset=11)
    contents = model_of("y = local.Old(x)", old, imports='"local": 1')
    assert_array_equal(run(contents), X.sum(1, keepdims=True))


def test_an_error_names_the_calling_nodes():
    inner = function("Inner (x) => (y) { [far] y = Softmax<axis = 5>(x) }")
    outer = function("Outer (x) => (y) { [middle] y = local.Inner(x) }")
    with pytest.raises(frit.ModelError, match="'top/middle/far'"):
        frit.load(model_of("[top] y = local.Outer(x)", inner, outer))


@pytest.mark.parametrize(
    ("nodes", "functions", "words"),
    [
        ("y = local.F(x)", ["F (x) => (y) { y = local.F(x) }"], "itself"),
        (
            "y = local.F(x)",
            ["F (x) => (y) { y = local.G(x) }", "G (x) => (y) { y = local.F(x) }"],
            "itself",
        ),
        ("y = local.F(x, x)", ["F (x) => (y) { y = Neg(x) }"], "2 inputs"),
        ("y = local.F(x)", ["F (a) => (y) { y = Add(a, x) }"], "nothing defines"),
        ("y = local.F(x)", ["F (x) => (y) { y = Neg(x) }"] * 2, "twice"),
        ("y = LeakyRelu<alpha: float = @a>(x)", [], "not in one"),
    ],
)
def test_a_malformed_function_or_call_is_refused(nodes, functions, words):
    with pytest.raises(frit.ModelError, match=words):
        frit.load(model_of(nodes, *map(function, functions)))


@pytest.mark.parametrize(
    ("depth", "nodes", "words"),
    [(40, "t = local.F{0}(x) y = local.F{0}(t)", "nodes"), (70, "y = local.F{0}(x)", "deep")],
)
def test_functions_that_grow_without_bound_are_refused(depth, nodes, words):
    functions = [function(f"F{i} (x) => (y) {{ {nodes.format(i + 1)} }}") for i in range(depth)]
    last = function(f"F{depth} (x) => (y) {{ y = Neg(x) }}")
    with pytest.raises(frit.ResourceError, match=words):
        frit.load(model_of("y = local.F0(x)", *functions, last))
