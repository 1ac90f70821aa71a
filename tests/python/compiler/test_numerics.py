"""The places where optimisers go wrong, each with inputs as data, as constants and unoptimised."""

import itertools
from fractions import Fraction

import ml_dtypes
import numpy as np
import onnx
import pytest

import frit
from graphs import Graph, onnx_type, parse
from seeded import RANDOM

INF, NAN = np.inf, np.nan


def f32(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def whole(*shape):
    """Small whole numbers, whose sums and products are exact."""
    return RANDOM.integers(-9, 10, shape).astype(np.float32)


@pytest.fixture(params=["symbolic", "fixed", "constant", "general", "plain"])
def run(request):
    """Builds a graph from a function of it and its operands, and gives the results."""
    way = request.param

    def operand(g, name, array):
        if way == "constant":
            return g.constant(array)
        return g.input(name, array.dtype, array.shape if way == "fixed" else [None] * array.ndim)

    def evaluate(build, *arrays):
        g, inputs = Graph(), {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
        outputs = build(g, *(operand(g, *item) for item in inputs.items()))
        model = frit.load(
            g.finish(*([outputs] if isinstance(outputs, str) else outputs)),
            optimize=way != "plain",
            max_variants=1 if way == "general" else 8,
        )
        results = list(model.run({} if way == "constant" else inputs).values())
        return results[0] if isinstance(outputs, str) else results

    return evaluate


def same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)


@pytest.mark.parametrize(
    ("x", "chain"),
    [
        (f32(1.7, -2.9, 0.4), ["int32", "float32"]),
        (f32(1.0001, 70000, 1e-9), ["float16", "float32"]),
        (f32(1.003, 257, 3e38), [ml_dtypes.bfloat16, "float32"]),
        (f32(0.5, 0, -3, NAN), ["bool", "float32"]),
        (ints(300, -129, 2**32 + 5), ["int8", "int64"]),
        (ints(-1, 2**31), ["uint32", "int32", "int64"]),
        (ints(2**24 + 1, 2**53 + 1), ["float32", "float64", "int64"]),
        (np.array([0.1, 1e300]), ["float32", "float64"]),
    ],
)
def test_every_cast_of_a_chain_counts(run, x, chain):
    def build(g, value):
        for dtype in chain:
            value = g.op("Cast", value, to=onnx_type(dtype))
        return value

    expected = x
    with np.errstate(over="ignore"):
        for dtype in chain:
            expected = expected.astype(dtype)
    same(run(build, x), expected)


def test_infinities_and_nan_survive_algebra(run):
    def build(g, x):
        zero = np.float32(0)
        return [g.op("Sub", x, x), g.op("Mul", x, zero), g.op("Div", x, x), g.op("Equal", x, x)]

    difference, product, quotient, is_equal = run(build, f32(INF, -INF, NAN, -2, 0))
    same(difference, f32(NAN, NAN, NAN, 0, 0))
    same(product, f32(NAN, NAN, NAN, 0, 0))
    same(np.signbit(product[3:]), [True, False])
    same(quotient, f32(NAN, NAN, NAN, 1, NAN))
    same(is_equal, [True, True, False, True, True])


def test_a_weight_of_zero_does_not_hide_an_infinity(run):
    y = run(lambda g, x: g.op("MatMul", x, np.zeros((2, 3), np.float32)), f32([1, INF], [1, 2]))
    same(y, f32([NAN] * 3, [0] * 3))


@pytest.mark.parametrize(
    ("dtype", "unit"),
    [
        ("float16", 2.0**13),
        ("float32", 2.0**125),
        ("float32", 2.0**-140),
        ("float64", 2.0**1021),
        ("float64", 2.0**-1070),
    ],
)
def test_a_norm_does_not_overflow_or_vanish_with_its_squares(run, dtype, unit):
    x = np.array([[[3 * unit, -4 * unit], [3, 4], [0, 0], [INF, 1]]]).astype(dtype)
    norms, directions = run(
        lambda g, x: [g.op("ReduceL2", x, ints(2)), g.op("LpNormalization", x)], x
    )
    np.testing.assert_array_equal(norms.astype(float).ravel(), [5 * unit, 5, 0, INF])
    expected = np.array([[[0.6, -0.8], [0.6, 0.8], [0, 0], [NAN, 0]]]).astype(dtype)
    np.testing.assert_array_equal(directions.astype(float), expected.astype(float))


def test_a_pooled_norm_does_not_overflow_with_its_squares(run):
    x = f32(3, 4).reshape(1, 1, 2) * 2.0**100
    for norm in run(lambda g, x: [g.op("GlobalLpPool", x), g.op("LpPool", x, kernel_shape=[2])], x):
        assert norm.item() == 5 * 2.0**100


@pytest.mark.parametrize("p", [2, 40])
def test_a_channels_norm_has_the_range_of_its_elements(run, p):
    x = np.array([[[1e300, -1e300], [1e-300, 1e-300], [0, 0], [INF, 1]]])
    norms = run(lambda g, x: g.op("GlobalLpPool", x, p=p), x)
    np.testing.assert_allclose(norms, x[..., :1] * 2 ** (1 / p), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_a_mean_of_integers_does_not_wrap_with_their_sum(run, dtype):
    limits = np.iinfo(dtype)
    edges = [limits.min, limits.min + 1, limits.max // 2**32 + 1, limits.max - 2, limits.max, 0, 7]
    edges += [-x for x in edges[2:]] if limits.min else []
    rows = list(itertools.combinations_with_replacement(edges, 3))
    means = run(lambda g, x: g.op("ReduceMean", x, ints(1), keepdims=0), np.array(rows, dtype))
    assert means.tolist() == [int(Fraction(sum(row), 3)) for row in rows]


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint64"])
def test_a_mean_of_no_integers_is_zero(run, dtype):
    means = run(lambda g, x: g.op("ReduceMean", x, ints(1)), np.zeros((2, 0), dtype))
    assert means.tolist() == [[0], [0]]


def test_a_mean_of_integers_needs_no_copy_of_them():
    graph, x = Graph(), np.arange(1_000_001)
    model = graph.finish(graph.op("ReduceMean", graph.input("x", "int64", ["n"])))
    (mean,) = frit.load(model, memory_limit=x.nbytes // 8).run({"x": x}).values()
    assert mean == 500_000


def test_a_logarithm_of_a_probability_near_one_keeps_its_digits(run):
    x = f32([5, -25, -25], [5, 5, -INF], [0, NAN, 1])
    expected = [x[0] - np.float64(5) - 2 * np.exp(-30), [-np.log(2)] * 2 + [-INF], [NAN] * 3]
    np.testing.assert_allclose(run(lambda g, x: g.op("LogSoftmax", x), x), expected, rtol=1e-5)


def test_int64_values_keep_every_bit(run):
    def build(g, x):
        return [g.op("Add", x, np.int64(1)), g.op("Div", x, np.int64(3)), g.op("ReduceMax", x)]

    x = ints(2**53, 2**62 + 1, 2**62)
    for actual, expected in zip(run(build, x), [x + 1, x // 3, x.max(keepdims=True)], strict=True):
        same(actual, expected)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_integer_division_has_the_right_signs(run, dtype):
    def build(g, a, b):
        return [g.op("Div", a, b), g.op("Mod", a, b), g.op("Mod", a, b, fmod=1)]

    least = np.iinfo(dtype).min
    a, b = np.array([[7, -7, 7, -7, -8, least], [2, 2, -2, -2, 4, -1]], dtype)
    expected = [[3, -3, -3, 3, -2, least], [1, 1, -1, -1, 0, 0], [1, -1, 1, -1, 0, 0]]
    same(run(build, a, b), np.array(expected, dtype))


def test_integer_division_of_sizes_has_the_right_signs(run):
    def build(g, x):
        size = g.op("Sub", ints(-2), g.op("Shape", x))
        return [g.op(kind, size, ints(divisor)) for kind in ("Div", "Mod") for divisor in (2, -2)]

    same(run(build, whole(5)), ints([-3], [3], [1], [-1]))


@pytest.mark.parametrize("count", [1, 300_000], ids=["interpreted", "compiled"])
def test_folding_gives_what_running_does(run, count):
    def build(g, x, n):
        as_int = g.op("Cast", x, to=onnx_type("int32"))
        return [as_int, g.op("Round", x), g.op("Max", x, np.float32(1)), g.op("Mul", n, n)]

    x, n = np.tile(f32(2.5, -3.5, NAN, 1e20), count), np.full(count, 65537, np.int32)
    expected = [
        np.int32([2, -3, 0, 2**31 - 1]),
        f32(2, -4, NAN, 1e20),
        f32(2.5, 1, NAN, 1e20),
        np.int32([131073]),
    ]
    for actual, wanted in zip(run(build, x, n), expected, strict=True):
        same(actual, np.tile(wanted, count))


def test_a_shared_constant_is_not_changed_by_any_user(run):
    weights, row = whole(24, 24), whole(1, 24)

    def build(g, x):
        w = g.constant(weights)
        return [
            g.op("MatMul", x, w),
            g.op("Gemm", x, w, transB=1, alpha=2.0),
            g.op("ScatterND", w, ints([3]), row),
            g.op("CumSum", w, np.int64(0)),
            g.op("Gather", w, ints(3)),
        ]

    x, scattered = whole(5, 24), np.vstack([weights[:3], row, weights[4:]])
    expected = [x @ weights, 2 * x @ weights.T, scattered, weights.cumsum(0), weights[3:4]]
    for actual, wanted in zip(run(build, x), expected, strict=True):
        same(actual, wanted)


def test_two_updates_of_one_value_do_not_meet(run):
    def build(g, x):
        base = g.op("Neg", x)
        return [base, *(g.op("ScatterElements", base, ints(i), f32(9)) for i in (0, 1))]

    same(run(build, f32(1, 2)), f32([-1, -2], [9, -2], [-1, 9]))


def test_only_the_identity_permutation_does_nothing(run):
    def build(g, x):
        turned = g.op("Transpose", x, perm=[1, 2, 0])
        return [
            g.op("Transpose", x, perm=[0, 1, 2]),
            g.op("Transpose", turned, perm=[1, 2, 0]),
            g.op("Add", x, turned),
            g.op("MatMul", x, g.op("Transpose", x, perm=[0, 2, 1])),
        ]

    x = whole(4, 4, 4)
    same(
        run(build, x), [x, x.transpose(2, 0, 1), x + x.transpose(1, 2, 0), x @ x.transpose(0, 2, 1)]
    )


def test_a_dropped_axis_broadcasts_from_the_right(run):
    x = whole(5, 5)
    y = run(lambda g, x: g.op("Sub", x, g.op("ReduceMax", x, ints(1), keepdims=0)), x)
    same(y, x - x.max(1)[None, :])


def test_axes_steps_and_pads_may_be_negative(run):
    def build(g, x):
        return [
            g.op("ReduceSum", x, ints(-3, -1), keepdims=0),
            g.op("Slice", x, ints(-2), ints(-100), ints(-2), ints(-2)),
            g.op("Pad", x, ints(0, -1, 2, 0, 1, -3)),
            g.op("Unsqueeze", x, ints(-1, -5)),
        ]

    x = whole(2, 5, 4)
    padded = np.pad(x[:, 1:, :-3], [(0, 0), (0, 1), (2, 0)])
    expected = [x.sum((0, 2)), x[:, -2::-2], padded, x[None, ..., None]]
    for actual, wanted in zip(run(build, x), expected, strict=True):
        same(actual, wanted)


@pytest.mark.parametrize("other", [(3, 1, 1), (2, 1, 4, 6), (4, 6)])
def test_a_broadcast_may_enlarge_a_fused_result(run, other):
    def build(g, a, b, c):
        product = g.op("MatMul", a, b)
        return [g.op("Add", product, c), g.op("Mul", g.op("ReduceSum", a, ints(1)), c)]

    a, b, c = whole(1, 5), whole(5, 6), whole(*other)
    added, scaled = run(build, a, b, c)
    same(added, a @ b + c)
    same(scaled, a.sum(1, keepdims=True) * c)


@pytest.mark.parametrize(("m", "n"), [(0, 1), (1, 0), (1, 1), (1, 3), (0, 0)])
def test_a_size_may_turn_out_to_be_zero_or_one(run, m, n):
    def build(g, a, b):
        both = g.op("Add", a, b)
        return [
            both,
            g.op("ReduceSum", both, ints(0)),
            g.op("MatMul", g.op("Transpose", both), both),
        ]

    a, b = whole(m, 2), whole(n, 2)
    expected = [a + b, (a + b).sum(0, keepdims=True), (a + b).T @ (a + b)]
    for actual, wanted in zip(run(build, a, b), expected, strict=True):
        same(actual, wanted)


def test_zero_in_a_shape_copies_a_size_unless_it_is_allowed(run):
    def build(g, x, like):
        shapes = [ints(0, 0), g.op("Shape", like)]
        return [
            g.op("Reshape", x, shape, allowzero=allows) for shape in shapes for allows in (0, 1)
        ]

    results = run(build, whole(0, 3), whole(0, 0))
    assert [y.shape for y in results] == [(0, 3), (0, 0), (0, 3), (0, 0)]


def test_zeros_before_a_max_pool_are_not_its_own_padding(run):
    def build(g, x):
        padded = g.op("Pad", x, ints(0, 0, 1, 0, 0, 1))
        return [
            g.op("MaxPool", padded, kernel_shape=[2]),
            g.op("MaxPool", x, kernel_shape=[2], pads=[1, 1]),
        ]

    same(run(build, f32([[-3, -1, -2]])), f32([[[0, -1, -1, 0]]], [[[-3, -1, -1, -2]]]))


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"max_variants": 1}], ids=str)
def test_each_branch_keeps_its_own_initializer(options):
    text = """(bool c, float[2] x) => (float[2] y) <float[2] k = {100, 200}> {
        z = If(c) <
            then_branch = a () => (float[2] t) <float[2] w = {1, 2}> { t = Mul(x, w) },
            else_branch = b () => (float[2] e) <float[2] w = {3, 4}> { e = Mul(x, w) }
        >
        y = Add(z, k)
    }"""
    model = frit.load(parse(text), **options)
    for c, expected in [(True, f32(101, 202)), (False, f32(103, 204))]:
        same(model.run({"c": c, "x": f32(1, 1)})["y"], expected)


@pytest.mark.parametrize(("count", "condition"), [(0, True), (-1, True), (3, False)])
def test_a_loop_may_run_zero_times(run, count, condition):
    text = """step (int64 i, bool go, float[2] v) => (bool on, float[2] w, float[2] s) {
        on = Identity(go)
        w = Exp(v)
        s = Neg(v)
    }"""

    def build(g, *operands):
        return g.node("Loop", operands, {"body": onnx.parser.parse_graph(text)}, 2)

    final, stacked = run(build, np.int64(count), np.bool(condition), f32(1, 2))
    same(final, f32(1, 2))
    assert stacked.shape == (0, 2)


def test_a_16_bit_value_equals_its_stored_maximum(run):
    def build(g, a, b):
        product = g.op("Mul", a, b)
        greatest = g.op("ReduceMax", product, ints(1))
        return [greatest, g.op("Equal", product, greatest)]

    a, b = RANDOM.uniform(1, 2, (2, 9, 30)).astype(np.float16)
    same(run(build, a, b)[1], a * b == (a * b).max(1, keepdims=True))
