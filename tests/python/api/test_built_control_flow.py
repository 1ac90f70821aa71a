"""frit.cond, frit.case and frit.while_loop."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from frit import ops
from oracles import assert_outputs_match, onnx_runtime

X = np.float32([1, 2, 3])

TRUTH = [
    (np.bool_(True), True),
    (np.bool_(False), False),
    (np.int8(-1), True),
    (np.int32(0), False),
    (np.int64(2**32), True),
    (np.uint64(2**63), True),
    (np.float16(0.5), True),
    (np.float32(np.nan), True),
    (np.float32(-0.0), False),
    (np.float64(1e-300), True),
    (np.zeros(1, bool), True),
    (np.zeros((2, 3), np.float32), True),
    (np.ones((2, 0), np.int32), False),
]


@pytest.fixture
def graph():
    return frit.Graph()


@pytest.fixture
def x(graph):
    return graph.input("x", "float32", ["n"])


def models_of(graph):
    """The graph's models: guarded, general, and loaded after saving."""
    return [frit.compile(graph), frit.compile(graph, max_variants=1), frit.load(graph.to_bytes())]


@pytest.mark.parametrize(("condition", "truth"), TRUTH, ids=repr)
def test_the_truth_table(graph, x, condition, truth):
    given = graph.input("given", condition.dtype, [None] * condition.ndim)
    graph.output("input", frit.cond(given, lambda: x + 1, lambda: -x))
    graph.output("constant", frit.cond(graph.constant(condition), lambda: x + 1, lambda: -x))
    # One step at most: the second test sees the condition that is always false.
    false = np.zeros([0] * condition.ndim, condition.dtype)
    graph.output(
        "loop", frit.while_loop(lambda c, _: c, lambda _, y: (false, y + 1), (given, x))[1]
    )
    for model in models_of(graph):
        outputs = model.run({"x": X, "given": condition})
        assert_array_equal(outputs["input"], X + 1 if truth else -X)
        assert_array_equal(outputs["constant"], X + 1 if truth else -X)
        assert_array_equal(outputs["loop"], X + truth)


def test_an_index_out_of_range_picks_the_last_branch(graph, x):
    index = graph.input("index", "int64", [])
    graph.output("y", frit.case(index, [lambda: x, lambda: x * 2, lambda: x * 3]))
    for model in models_of(graph):
        for given, factor in [(0, 1), (1, 2), (2, 3), (3, 3), (-1, 3), (2**32, 3)]:
            assert_array_equal(model.run({"x": X, "index": given})["y"], X * factor)


def test_a_loop_may_run_no_step_and_its_sizes_may_change(graph, x):
    limit = graph.input("limit", "int64", [])
    y, steps = frit.while_loop(
        lambda y, _: ops.size(y) < limit, lambda y, n: (ops.concat(y, x, axis=0), n + 1), [x, 0]
    )
    graph.output("y", y)
    graph.output("steps", steps)
    for model in models_of(graph):
        for given, count in [(0, 0), (10, 3)]:
            outputs = model.run({"x": X, "limit": given})
            assert_array_equal(outputs["y"], np.tile(X, count + 1))
            assert outputs["steps"] == count


def test_the_result_has_the_form_of_the_bodys(graph, x):
    flag = graph.input("flag", "int32", [])
    builders = [
        lambda form: frit.cond(flag, lambda: form(x), lambda: form(-x)),
        lambda form: frit.case(flag, [lambda: form(x), lambda: form(-x)]),
        lambda form: frit.while_loop(lambda _: flag, form, x),
    ]
    for build in builders:
        assert isinstance(build(lambda y: y), frit.Value)
        for kind in [tuple, list]:
            results = build(lambda y, kind=kind: kind([y]))
            assert type(results) is kind
            assert [result.dtype for result in results] == [np.float32]


def test_nested_bodies_run_in_onnx_runtime(graph, x):
    def collatz(n, steps):
        return frit.cond(ops.equal(n % 2, 0), lambda: n / 2, lambda: 3 * n + 1), steps + 1

    start = graph.input("start", "int64", [])
    _, steps = frit.while_loop(lambda n, _: n > 1, collatz, (start, 0))
    graph.output("steps", steps)
    graph.output("y", frit.cond(steps > 100, lambda: x, lambda: -x))
    inputs = {"x": X, "start": np.array(27)}
    outputs = frit.compile(graph).run(inputs)
    assert outputs["steps"] == 111
    assert_outputs_match(outputs, onnx_runtime(graph.to_bytes())(inputs))


@pytest.mark.parametrize(
    "build",
    [
        lambda x, body: frit.cond(x, lambda: -x, body),
        lambda x, body: frit.case(ops.size(x), [body, lambda: -x]),
        lambda x, body: frit.while_loop(body, lambda y: -y, x),
        lambda x, body: frit.while_loop(lambda y: y, body, x),
        lambda x, body: frit.cond(x, lambda: frit.cond(x, body, body), lambda: x),
    ],
)
def test_an_exception_in_a_body_comes_out_unchanged(graph, x, build):
    error = KeyError("mine")

    def body(*_):
        ops.exp(x)
        raise error

    with pytest.raises(KeyError) as raised:
        build(x, body)
    assert raised.value is error
    assert {node.op for node in graph.nodes} <= {"Size"}
    graph.output("y", x + 1)
    assert_array_equal(frit.compile(graph).run({"x": X})["y"], X + 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: frit.cond(True, lambda: x, lambda: x), r"Graph\.constant"),
        (lambda x: frit.cond(x, x, x), "must be a function"),
        (lambda x: frit.cond(x, lambda: None, lambda: None), "not None"),
        (lambda x: frit.cond(x, lambda: 1j, lambda: x), "the result of a body"),
        (lambda x: frit.cond(x, lambda: (x, x), lambda: x), "2"),
        (lambda x: frit.cond(x, lambda: x, lambda: x > 0), "bool"),
        (lambda x: frit.case(x, [lambda: x]), "float32"),
        (lambda x: frit.case(x, []), "branch"),
        (lambda x: frit.while_loop(lambda y: y, lambda y: y > 0, x), "bool"),
        (lambda x: frit.while_loop(lambda y: y, lambda y: (y, y), x), "2"),
        (lambda x: frit.while_loop(lambda n: x, lambda n: n, 0), "(?i)value"),
    ],
)
def test_wrong_control_flow_is_refused_and_adds_nothing(graph, x, build, message):
    with pytest.raises(frit.Error, match=message):
        build(x)
    assert graph.nodes == []


def test_a_bodys_values_exist_only_inside(graph, x):
    inner = []
    frit.cond(x, lambda: inner.append(-x) or x, lambda: x)
    with pytest.raises(frit.Error, match="only inside"):
        inner[0] + 1


def test_a_layout_passes_through_branches_and_loops():
    g = frit.Graph()
    x = g.input("x", "float32", ["n", "h", "w", 4], layout="NHWC")
    flag = g.input("flag", "bool", [])
    assert frit.cond(flag, lambda: x, lambda: -x).layout == "NHWC"
    assert frit.cond(flag, lambda: x, lambda: x.with_layout("NCHW")).layout == ""
    seen = []

    def body(i, y):
        seen.append(y.layout)
        return i + 1, y * 2

    assert frit.while_loop(lambda i, y: i < 3, body, (0, x))[1].layout == "NHWC"
    assert seen == ["NHWC"]
