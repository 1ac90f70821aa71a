"""Loop and Scan, whose bodies compile once however often they run."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from graphs import parse
from nested_graphs import build, call, check, every_way, results, whole
from operator_case import f32, tensor

HIGHEST = 2**63 - 1
X = np.float32([-2, 1, 3])

either_way = pytest.mark.parametrize("optimize", [True, False], ids=["optimized", "plain"])


def repeat(g, count, values, body):
    """A Loop with a trip count alone. `body(i, *values)` returns a list."""
    return g.loop(count, "", values, lambda i, go, *carried: (go, *body(i, *carried)))


def counted(graph, x=("n",)):
    return build(graph, x=f32(*x), count=tensor("int64"))


@pytest.mark.parametrize("condition", ["absent", "input", True, False])
@pytest.mark.parametrize("count", ["absent", "input", 0, 3])
def test_a_loop_ends_at_its_trip_count_or_its_condition(count, condition):
    """The body's condition counts even if the Loop has no such input, as in ONNX Runtime."""

    def graph(g, x, trips, start, last):
        operands = [
            {"absent": "", "input": name}.get(kind, kind)
            for kind, name in [(count, trips), (condition, start)]
        ]
        return g.loop(*operands, [x], lambda i, go, v: (g.Less(i, last), g.Add(v, 1.0), i))

    scalars = {"trips": tensor("int64"), "start": tensor("bool"), "last": tensor("int64")}
    rows = itertools.product([5, 1, 0, -1, -HIGHEST - 1, HIGHEST], [True, False], [0, 2, 9])
    calls = [call(x=X, trips=trips, start=start, last=last) for trips, start, last in rows]
    check(build(graph, x=f32("n"), **scalars), calls)


@every_way
def test_a_loop_may_run_until_its_data_says_stop(options):
    def graph(g, x):
        def small(v):
            return g.Less(g.total(v), 100.0)

        def body(i, go, v):
            return small(doubled := g.Mul(v, 2.0)), doubled

        return g.loop("", small(x), [x], body)

    check(build(graph, x=f32("n")), [call(x=x) for x in (X, 100 * X, X[1:2] / 1024)], **options)


def test_trip_count_and_condition_may_have_a_shape_of_one():
    contents = parse("""(float[n] x, int64[1] count, bool[1] start) => (float[] y) {
        y = Loop(count, start, x) <
            body = twice (int64[1] i, bool[1] go, float[] v) => (bool[1] again, float[] w) {
                again = Identity(go)
                w = Add(v, v)
            }>
    }""")
    check(contents, [call(x=X, count=[3], start=[start]) for start in (True, False)])


# Loops whose carried values keep their sizes.
STEADY = {
    "iteration number": lambda g, x, n: repeat(
        g, n, [x], lambda i, v: [g.Add(v, g.cast(i, "float32"))]
    ),
    "captures": lambda g, x, n: repeat(
        g, n, [g.Abs(x)], lambda i, v: [g.Add(g.Sub(v, x), g.cast(n, "float32"))]
    ),
    "swap": lambda g, x, n: repeat(g, n, [x, g.Neg(x)], lambda i, a, b: [b, a]),
    "rotate three": lambda g, x, n: repeat(
        g, n, [x, g.Neg(x), g.Abs(x)], lambda i, a, b, c: [b, c, g.Add(a, 1.0)]
    ),
    "fibonacci": lambda g, x, n: repeat(g, n, [0, 1], lambda i, a, b: [b, g.Add(a, b)]),
    "one result in two places": lambda g, x, n: repeat(
        g, n, [x, x], lambda i, a, b: [g.Sub(1.0, g.Min(a, b))] * 2
    ),
    "unchanged, constant, captured": lambda g, x, n: repeat(
        g, n, [x, 1.0, g.Neg(x)], lambda i, a, b, c: [a, 2.0, x]
    ),
    "reads what it overwrites": lambda g, x, n: repeat(
        g, n, [x], lambda i, v: [g.Add(g.Slice(v, [-1], [-HIGHEST], [0], [-1]), x)]
    ),
    "initial value read afterwards": lambda g, x, n: g.Sub(
        repeat(g, n, [start := g.Abs(x)], lambda i, v: [g.Add(v, 1.0)]), start
    ),
    "nested": lambda g, x, n: repeat(
        g, n, [x], lambda i, v: [repeat(g, i, [v], lambda j, w: [g.Add(w, x)])]
    ),
    "branch on the iteration": lambda g, x, n: repeat(
        g, n, [x], lambda i, v: [g.cond(g.Less(i, 2), lambda: g.Neg(v), lambda: g.Add(v, x))]
    ),
    "branch on a carried flag": lambda g, x, n: repeat(
        g, n, [x, True], lambda i, v, b: [g.cond(b, lambda: g.Neg(v), lambda: v), g.Not(b)]
    ),
    "inside a branch": lambda g, x, n: g.cond(
        g.Greater(n, 1), lambda: repeat(g, n, [x], lambda i, v: [g.Add(v, x)]), lambda: x
    ),
    "prefix by the iteration": lambda g, x, n: repeat(
        g, n, [0.0], lambda i, v: [g.Add(v, g.total(g.Slice(x, [0], g.Unsqueeze(i, [0]))))]
    ),
    "size from data": lambda g, x, n: repeat(
        g, n, [0], lambda i, v: [g.Add(v, g.Size(g.NonZero(g.Less(x, g.cast(i, "float32")))))]
    ),
}

# Loops whose carried values change size, or that have scan outputs.
GROWING = {
    "append": lambda g, x, n: repeat(g, n, [x], lambda i, v: [g.Concat(v, x, axis=0)]),
    "append to nothing": lambda g, x, n: repeat(
        g, n, [np.int64([])], lambda i, v: [g.Concat(v, g.Shape(v), axis=0)]
    ),
    "shrink": lambda g, x, n: repeat(g, n, [x], lambda i, v: [g.Slice(v, [1], [HIGHEST])]),
    "swap unlike sizes": lambda g, x, n: repeat(g, n, [x, whole(2)], lambda i, a, b: [b, a]),
    "grow under a branch": lambda g, x, n: repeat(
        g,
        n,
        [x],
        lambda i, v: [g.cond(g.Less(i, 3), lambda: g.Concat(v, x, axis=0), lambda: g.Neg(v))],
    ),
    "filter": lambda g, x, n: repeat(
        g, n, [x], lambda i, v: [g.Compress(v, g.Greater(g.Abs(v), g.cast(i, "float32")))]
    ),
    "scan outputs": lambda g, x, n: repeat(g, n, [x], lambda i, v: [g.Add(v, x), v, i, x, True]),
    "scan outputs alone": lambda g, x, n: g.Neg(
        repeat(g, n, [], lambda i: [g.Mul(x, g.cast(i, "float32"))])
    ),
    "nested scan outputs": lambda g, x, n: repeat(
        g, n, [], lambda i: [repeat(g, 2, [], lambda j: [g.Add(x, g.cast(g.Mul(i, j), "float32"))])]
    ),
}


@either_way
@pytest.mark.parametrize("name", STEADY | GROWING)
def test_more_iterations_and_new_sizes_compile_nothing(name, optimize):
    rows = [(5, 4), (5, 1), (5, 2), (5, 40), (33, 7), (2, 3)]
    calls = [call(x=whole(size), count=count) for size, count in rows]
    calls += [call(x=whole(size), count=4) for size in (1, 0)]
    _, compilations = check(counted((STEADY | GROWING)[name]), calls, optimize=optimize)
    assert compilations[2] == compilations[len(rows) - 1]


@pytest.mark.parametrize("name", STEADY)
def test_a_loop_that_never_runs_gives_its_initial_values(name):
    check(counted(STEADY[name]), [call(x=X, count=count) for count in (0, -1, 2, 0)])


@every_way
def test_a_loop_that_never_runs_gives_scan_outputs_the_first_iterations_sizes(options):
    """ONNX Runtime gives 0 for each size that it cannot infer from the file."""

    def graph(g, x, count):
        return repeat(g, count, [x], lambda i, v: [g.Neg(v), g.Concat(v, x, axis=0), i])

    model = frit.load(counted(graph, x=("a", "b")), **options)
    for count in (0, 2, -5):
        _, stacked, numbers = results(model, x=whole(2, 3), count=count)
        assert (stacked.dtype, stacked.shape) == (np.float32, (max(count, 0), 4, 3))
        assert_array_equal(numbers, np.arange(count), strict=True)


def test_a_body_is_fused():
    def graph(g, x, count):
        return repeat(g, count, [x], lambda i, v: [g.Tanh(g.Add(g.Mul(v, 0.5), x))])

    model, _ = check(counted(graph), [call(x=X, count=1000)])
    assert model.stats.compilations == 2
    assert model.stats.launches < 1010


def test_a_scan_output_may_outgrow_any_first_guess():
    def graph(g, x, last):
        return g.loop(HIGHEST, True, [x], lambda i, go, v: (g.Less(i, last), g.Add(v, 1.0), v))

    check(counted(graph), [call(x=X, count=last) for last in (0, 5000, 3)])


@every_way
def test_a_carried_value_may_broadcast_or_change_rank(options):
    def graph(g, x, count):
        return repeat(g, count, [[1.0], x], lambda i, a, b: [g.Add(a, x), g.Unsqueeze(b, [0])])

    model = frit.load(counted(graph), **options)
    for count in (3, 1):
        total, raised = results(model, x=X, count=count)
        assert_array_equal(total, 1 + count * X, strict=True)
        assert_array_equal(raised, X.reshape([1] * count + [3]), strict=True)


def test_a_body_may_shadow_names_and_return_its_inputs():
    contents = parse("""(float[n] x, float[n] y, int64 count) => (float[] a, float[] b, float[] c) {
        a, b, c = Loop(count, "", y, x) <
            body = swap (int64 count, bool go, float[] x, float[] y)
                => (bool go, float[] y, float[] x, float[] x) {}>
    }""")
    a, b, c = results(frit.load(contents), x=X, y=2 * X, count=3)
    assert_array_equal([a, b, *c], [X, 2 * X, 2 * X, X, 2 * X])


# A body that fails for an x of 3 elements, and the most iterations that do not.
FAILING = {
    "index": (lambda g, x, i, v: [g.Add(v, g.Gather(x, i))], 3),
    "sizes": (lambda g, x, i, v: [g.Concat(g.Add(v, x), x, axis=0)], 1),
    "scan output changes size": (lambda g, x, i, v: [g.Concat(v, x, axis=0), v], 1),
    "invalid from the start": (lambda g, x, i, v: [g.MatMul(v, whole(6, 6))], 0),
}


@either_way
@pytest.mark.parametrize("name", FAILING)
def test_an_iteration_is_an_error_only_if_it_runs(name, optimize):
    body, most = FAILING[name]
    contents = counted(lambda g, x, n: repeat(g, n, [x], lambda i, v: body(g, x, i, v)))
    model, _ = check(contents, [call(x=X, count=most)], optimize=optimize)
    before = results(model, x=X, count=most)
    with pytest.raises(frit.InputError):
        results(model, x=X, count=most + 1)
    np.testing.assert_equal(results(model, x=X, count=most), before)


def running_sum(g, x, **attributes):
    """Gives the sum, each partial sum, and each element."""

    def body(total, element):
        return g.Add(total, g.total(element)), g.Add(total, element), element

    return g.scan([0.0], [x], body, **attributes)


SCAN_ATTRIBUTES = [
    {},
    {"scan_input_axes": [1]},
    {"scan_input_axes": [-1], "scan_input_directions": [1]},
    {"scan_output_axes": [1, 2]},
    {"scan_output_axes": [-1, -3], "scan_output_directions": [0, 1]},
    {"scan_input_directions": [1], "scan_output_directions": [1, 0]},
    {"scan_input_axes": [1], "scan_output_axes": [2, 1], "scan_output_directions": [1, 1]},
]


@either_way
@pytest.mark.parametrize("attributes", SCAN_ATTRIBUTES, ids=str)
def test_scan_follows_its_axes_and_directions(attributes, optimize):
    contents = build(lambda g, x: running_sum(g, x, **attributes), x=f32("a", "b", "c"))
    calls = [call(x=whole(*shape)) for shape in [(2, 3, 4), (1, 1, 1), (3, 3, 3), (40, 2, 17)]]
    _, compilations = check(contents, calls, optimize=optimize)
    assert compilations[0] == compilations[-1]


SCANS = {
    "recurrent cell": lambda g, x: g.scan(
        [whole(3)], [x], lambda h, row: (g.Tanh(g.Add(g.MatMul(h, whole(3, 3) / 8), row)), h)
    ),
    "no state": lambda g, x: g.scan([], [x], lambda row: g.Neg(row)),
    "no scan output": lambda g, x: g.scan([whole(3)], [x], lambda v, row: g.Sub(row, v)),
    "states swap": lambda g, x: g.scan(
        [whole(3), -whole(3)], [x], lambda a, b, row: (b, g.Add(a, row))
    ),
    "both directions": lambda g, x: g.scan(
        [], [x, x], lambda a, b: g.Sub(a, b), scan_input_directions=[0, 1]
    ),
    "captures": lambda g, x: g.scan([], [x], lambda row: g.MatMul(x, row)),
    "nested": lambda g, x: g.scan(
        [], [x], lambda row: g.scan([0.0], [row], lambda v, one: (g.Add(v, one), v))
    ),
    "branch": lambda g, x: g.scan(
        [], [x], lambda row: g.cond(g.Less(g.total(row), 0.0), lambda: g.Neg(row), lambda: row)
    ),
}


@pytest.mark.parametrize("name", SCANS)
def test_a_longer_scan_compiles_nothing(name):
    calls = [call(x=whole(rows, 3)) for rows in (20, 1, 2, 100)]
    _, compilations = check(build(SCANS[name], x=f32("n", 3)), calls)
    assert compilations[0] == compilations[-1]


@pytest.mark.parametrize("opset", [9, 11, 16, 21])
def test_older_opsets_loop_and_scan_alike(opset):
    def graph(g, x, count):
        def body(total, row):
            # Up to opset 10, Clip's bounds are attributes, which the body must have upgraded too.
            clipped = g.Clip(row, min=-1.0, max=2.0) if opset < 11 else g.Clip(row, -1.0, 2.0)
            return repeat(g, count, [total], lambda i, v: [g.Add(v, clipped)]), total

        return g.scan([whole(3)], [x], body, ranks=[1, 1])

    contents = build(graph, opset, x=f32("n", 3), count=tensor("int64"))
    check(contents, [call(x=whole(4, 3), count=2)])


@pytest.mark.parametrize(("axis", "shape"), [(0, (0, 2, 3)), (-1, (2, 3, 0))])
def test_scanning_nothing_gives_the_initial_state_and_empty_outputs(axis, shape):
    axes = {"scan_input_axes": [axis], "scan_output_axes": [0, axis]}
    model = frit.load(build(lambda g, x: running_sum(g, x, **axes), x=f32("a", "b", "c")))
    total, partial, elements = results(model, x=whole(*shape))
    assert (total, partial.shape, elements.shape) == (0, (0, 2, 3), shape)


def test_scanned_inputs_must_have_the_same_length():
    contents = build(lambda g, x, y: g.scan([], [x, y], g.Add), x=f32("n"), y=f32("m"))
    model = frit.load(contents)
    for length in (2, 1):
        with pytest.raises(frit.InputError):
            results(model, x=X, y=X[:length])
        assert_array_equal(results(model, x=X, y=X), [2 * X])
