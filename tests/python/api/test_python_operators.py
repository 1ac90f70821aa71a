"""Operators that @frit.op defines from others."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from frit import ops
from graphs import parse
from oracles import OPERATOR_TOLERANCES

CLOSE = OPERATOR_TOLERANCES["float32"]


@frit.op
def soft_sign(x, *, scale=1.0):
    """x over one more than its
    magnitude.

    This is no part of the summary.
    """
    return scale * x / (1 + abs(x))


@frit.op(domain="example", name="RowNorm")
def row_norm(x, weight=None, *, centre=False, axes=(-1,)):
    if centre is True:
        x = x - ops.reduce_mean(x, axes)
    y = x / ops.sqrt(ops.reduce_sum(x * x, axes))
    return y if weight is None else y * weight


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def expected_sign(x, scale=1.0):
    return scale * x / (1 + abs(x))


def compiled(function, dtype, shape):
    graph = frit.Graph()
    graph.output("y", function(graph.input("x", dtype, shape)))
    return frit.compile(graph)


def test_a_python_operator_is_in_the_registry_and_in_ops():
    info = frit.find_operator("python.soft_sign")
    assert info.summary == "x over one more than its magnitude."
    assert [(x.name, x.type, x.default) for x in info.attributes] == [("scale", "real", 1.0)]
    assert [x.arity for x in frit.find_operator("RowNorm").inputs] == ["required", "optional"]
    assert ops.soft_sign is soft_sign
    assert ops.row_norm is row_norm


def test_an_attribute_may_be_a_list_of_reals_or_of_texts():
    @frit.op
    def weighted_calls(x, *, factors=(0.5,), functions=("Neg",)):
        for factor, function in zip(factors, functions, strict=True):
            x = factor * ops.call(function, x)
        return x

    info = frit.find_operator("weighted_calls")
    assert [(x.type, x.default) for x in info.attributes] == [("reals", [0.5]), ("texts", ["Neg"])]
    x = np.array([-1.0])
    assert weighted_calls(x) == 0.5
    assert weighted_calls(x, factors=[0.1], functions=["Abs"]) == 0.1
    assert weighted_calls(x, factors=[2, 3], functions=["Abs", "Neg"]) == -6
    assert weighted_calls(x, factors=[], functions=[]) == -1


def test_a_python_operator_runs_at_once_on_arrays():
    x = normal(3, 4)
    np.testing.assert_allclose(soft_sign(x), expected_sign(x), **CLOSE)
    out = np.zeros((4, 6))
    soft_sign(x.T, scale=3, out=out[:, ::2])
    np.testing.assert_allclose(out[:, ::2], expected_sign(x.T, 3), **CLOSE)


def test_optional_inputs_and_attributes_reach_the_function():
    x, weight = normal(3, 4), normal(4)
    np.testing.assert_allclose(row_norm(x), x / np.linalg.norm(x, axis=1, keepdims=True), **CLOSE)
    centred = x - x.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=0)
    np.testing.assert_allclose(row_norm(x, weight, centre=True, axes=[0]), unit * weight, **CLOSE)
    np.testing.assert_allclose(row_norm(x, 2.0, centre=True, axes=[0]), unit * 2, **CLOSE)


def test_a_python_operator_is_one_node_that_fuses_and_survives_saving(tmp_path):
    graph = frit.Graph()
    x = graph.input("x", "float32", ["n", 8])
    y = soft_sign(x + 1, scale=0.1)
    assert (y.dtype, y.shape, y.node.op) == ("float32", ("n", 8), "python.soft_sign")
    graph.output("y", ops.relu(y))
    graph.save(tmp_path / "net.onnx")

    inputs = {"x": normal(5, 8)}
    model = frit.compile(graph)
    result = model.run(inputs)["y"]
    np.testing.assert_allclose(result, np.maximum(expected_sign(inputs["x"] + 1, 0.1), 0), **CLOSE)
    assert model.stats.launches == 1
    np.testing.assert_array_equal(frit.load(tmp_path / "net.onnx").run(inputs)["y"], result)


def test_a_file_reaches_it_by_domain_and_name():
    model = frit.load(parse("(float[n, m] x) => (float[n, m] y) { y = example.RowNorm(x) }"))
    for x in [normal(2, 5), normal(7, 3)]:
        expected = x / np.linalg.norm(x, axis=1, keepdims=True)
        np.testing.assert_allclose(model.run({"x": x})["y"], expected, **CLOSE)
    assert (model.stats.launches, model.stats.compilations) == (1, 1)


def test_several_results_any_number_of_inputs_and_mixed_dtypes():
    @frit.op(outputs=2)
    def masked_extremes(mask, *values):
        return ops.where(mask, ops.min(*values), 0), ops.max(*values)

    mask, a, b, c = np.array([True, False]), *np.array([[4, 1], [2, 5], [3, 3]], np.int32)
    least, greatest = masked_extremes(mask, a, b, c)
    assert (least.tolist(), greatest.tolist()) == ([2, 0], [4, 5])


def test_a_python_operator_may_call_another_and_compute_with_arrays():
    @frit.op
    def shifted_sign(x):
        return soft_sign(x) + soft_sign(np.array(1, np.float32))

    x = normal(6)
    np.testing.assert_allclose(shifted_sign(x), expected_sign(x) + 0.5, **CLOSE)


def test_a_python_operator_may_branch_and_loop():
    @frit.op
    def halve_until_small(x):
        (small,) = frit.while_loop(
            lambda v: ops.reduce_max(v, keepdims=0) > 1, lambda v: (v / 2,), [x]
        )
        return frit.cond(ops.reduce_sum(small, keepdims=0) > 1, lambda: -small, lambda: small)

    model = compiled(halve_until_small, "float32", ["n"])
    for given, expected in [([8, 2], [-1, -0.25]), ([3, 0], [0.75, 0])]:
        assert model.run({"x": np.array(given, np.float32)})["y"].tolist() == expected
        assert halve_until_small(np.array(given, np.float32)).tolist() == expected


def test_a_size_inside_it_may_depend_on_data():
    @frit.op
    def positive_squares(x):
        kept = ops.compress(x, x > 0)
        return kept * kept

    model = compiled(lambda x: positive_squares(x) + 1, "int64", ["n"])
    for given, expected in [([3, -1, 2], [10, 5]), ([-1], [])]:
        assert model.run({"x": np.array(given)})["y"].tolist() == expected
    assert positive_squares(np.array([3, -1, 2])).tolist() == [9, 4]


def test_an_input_may_give_it_sizes_that_a_kernel_computes():
    @frit.op
    def first_doubled(x, count):
        return 2 * ops.slice(x, [0], count)

    model = compiled(lambda x: first_doubled(x, ops.argmax(x)) + 1, "int64", ["n"])
    for given, expected in [([1, 2, 9, 0], [3, 5]), ([9, 1], [])]:
        assert model.run({"x": np.array(given)})["y"].tolist() == expected
    assert first_doubled(np.arange(5), np.array([3])).tolist() == [0, 2, 4]


def test_threads_compile_it_at_once():
    model = compiled(soft_sign, "float32", None)
    arrays = [normal(*[2] * (1 + i % 4)) for i in range(16)]

    def both(x):
        return model.run({"x": x})["y"], soft_sign(x, scale=7)

    with ThreadPoolExecutor(4) as pool:
        for x, (from_model, direct) in zip(arrays, pool.map(both, arrays), strict=True):
            np.testing.assert_allclose(from_model, expected_sign(x), **CLOSE)
            np.testing.assert_allclose(direct, expected_sign(x, 7), **CLOSE)


def test_its_exception_is_a_frit_error_and_leaves_the_graph_and_the_model_usable():
    @frit.op
    def vector_only(x):
        if len(x.shape) != 1:
            raise ValueError("give me a vector")
        return -x

    message = r"python\.vector_only failed: ValueError: give me a vector \(.*\.py, line \d+\)"
    graph = frit.Graph()
    with pytest.raises(frit.ModelError, match=message):
        vector_only(graph.input("x", "float32", [2, 2]))
    assert graph.nodes == []

    model = compiled(lambda x: ops.cast(vector_only(x), to="float32"), "float32", None)
    with pytest.raises(frit.InputError, match=message):
        model.run({"x": normal(2, 2)})
    np.testing.assert_array_equal(model.run({"x": normal(2)})["y"], -normal(2))


@pytest.mark.parametrize(
    ("name", "body", "problem"),
    [
        ("nothing", lambda x: None, "returns NoneType, not a frit.Value"),
        ("pair", lambda x: (x, x), "say so with outputs=2"),
        ("foreign", lambda x: frit.Graph().input("y", "float32", []), "value of another graph"),
        ("mixed", lambda x: x + ops.cast(x, to="int32"), "mixes float32 and int32"),
        ("endless", lambda x: ops.endless(x), "calling itself"),
    ],
)
def test_a_mistake_names_the_operator(name, body, problem):
    defined = frit.op(domain="mistaken", name=name)(body)
    with pytest.raises(frit.ModelError, match=rf"mistaken\.{name}.*{problem}"):
        compiled(defined, "float32", [2])


@pytest.mark.parametrize(
    ("options", "function", "problem"),
    [
        ({"name": "soft_sign"}, lambda x: x, "is there already"),
        ({}, lambda x: x, "not an identifier"),
        ({"name": "a", "domain": ""}, lambda x: x, "needs a domain"),
        ({"name": "a", "domain": "frit"}, lambda x: x, "reserved domain"),
        ({"name": "a"}, lambda: None, "needs an input"),
        ({"name": "a"}, lambda x, alpha=1: x, r"put a \* before an attribute"),
        ({"name": "a"}, lambda x, *, alpha: x, "needs a default for its attribute 'alpha'"),
        ({"name": "a"}, lambda x, **rest: x, "name each attribute"),
        ({"name": "a"}, lambda x, *, alpha=b"": x, "attribute 'alpha' cannot be"),
        ({"name": "a", "outputs": 0}, lambda x: x, "positive int"),
    ],
)
def test_a_malformed_definition_is_refused(options, function, problem):
    before = frit.operators()
    with pytest.raises(frit.Error, match=problem):
        frit.op(**options)(function)
    assert len(frit.operators()) == len(before)
