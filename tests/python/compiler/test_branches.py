"""If: a branch is picked under a guard where the inputs say which, and at run time otherwise."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from graphs import DTYPES, INTEGERS, parse
from nested_graphs import WAYS, build, call, check, every_way, results, whole
from operator_case import f32, tensor

NAN, INF = float("nan"), float("inf")
LOWEST, HIGHEST = -(2**63), 2**63 - 1
UNSELECTED = {"disable_passes": ["select-branches"]}
X = np.float32([-2, 1, 3])


def double_or_negate(g, condition, x):
    return g.cond(condition, lambda: g.Mul(x, 2.0), lambda: g.Neg(x))


def sum_is_positive(g, x):
    return g.Greater(g.total(x), 0.0)


def truth_table(dtype):
    """Pairs of a scalar and its truth. Some scalars are zero in their lower half only."""
    if dtype == "bool":
        true, false = [True], [False]
    elif dtype in INTEGERS:
        limits = np.iinfo(dtype)
        true, false = [1, limits.max, limits.min or 2, 2 ** (limits.bits // 2)], [0]
    else:
        true, false = [-1, 0.5, NAN, -INF, 1e-300 if dtype == "float64" else 1e-4], [0, -0.0]
    pairs = [(x, True) for x in true] + [(x, False) for x in false]
    return [(np.array(x, dtype), truth) for x, truth in pairs]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_constant_is_true_unless_it_is_zero(dtype):
    values, truths = zip(*truth_table(dtype), strict=True)

    def graph(g, x):
        return tuple(double_or_negate(g, g.cast(value, "bool"), x) for value in values)

    model = frit.load(build(graph, x=f32("n")))
    assert_array_equal(results(model, x=X), [2 * X if truth else -X for truth in truths])
    assert model.stats.compilations == 1


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "run time"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_scalar_input_is_true_unless_it_is_zero(dtype, guarded):
    contents = build(
        lambda g, x, v: double_or_negate(g, g.cast(v, "bool"), x), x=f32("n"), v=tensor(dtype)
    )
    model = frit.load(contents, **({} if guarded else UNSELECTED))
    for value, truth in truth_table(dtype):
        assert_array_equal(results(model, x=X, v=value), [2 * X if truth else -X], f"at {value}")
    # A variant for each branch, or else the main graph and each branch as a function.
    assert model.stats.compilations == (2 if guarded else 3)


# The input's dtype, the condition, and values that take both branches.
SCALAR_CONDITIONS = {
    "equal": ("int64", lambda g, v: g.Equal(v, 16000), [16000, 8000, 16000 + 2**32, LOWEST]),
    "one element": ("int64", lambda g, v: g.Equal(g.Unsqueeze(v, [0]), [7]), [7, 8]),
    "int64 extremes": ("int64", lambda g, v: g.Less(v, 1), [LOWEST, HIGHEST, 0, 1, 2**32]),
    "past a double": ("int64", lambda g, v: g.Greater(v, 2**53), [2**53, 2**53 + 1]),
    "the lowest": ("int64", lambda g, v: g.LessOrEqual(v, LOWEST), [LOWEST, LOWEST + 1, HIGHEST]),
    "unsigned": ("uint64", lambda g, v: g.Greater(v, np.uint64(5)), [2**63, 5, 2**64 - 1, 0]),
    "wraps to zero": ("int64", lambda g, v: g.cast(g.cast(v, "int32"), "bool"), [2**32, 1, 0]),
    "wraps to negative": (
        "int32",
        lambda g, v: g.Less(g.cast(g.cast(v, "int8"), "int64"), 0),
        [127, 128, 256, -129, -1],
    ),
    "wraps to positive": (
        "int8",
        lambda g, v: g.Greater(g.cast(g.cast(v, "uint8"), "int64"), 200),
        [-1, 100, -128],
    ),
    "truncates": ("float32", lambda g, v: g.Equal(g.cast(v, "int64"), 0), [0.9, -0.9, 1, -1.5]),
    "rounds": (
        "int64",
        lambda g, v: g.Equal(g.cast(v, "float32"), 2.0**24),
        [2**24, 2**24 + 1, 2**24 + 2],
    ),
    "underflows": ("float64", lambda g, v: g.cast(g.cast(v, "float32"), "bool"), [1e-300, 1e300]),
    "bool as a number": ("bool", lambda g, v: g.Greater(g.cast(v, "float32"), 0.5), [True, False]),
    "negative zero": ("float32", lambda g, v: g.Equal(v, 0.0), [-0.0, 0.0, NAN, 1e-30]),
    "NaN is not less": ("float32", lambda g, v: g.Not(g.Less(v, 0.0)), [NAN, -INF, -0.0, INF]),
    "NaN is not more": ("float32", lambda g, v: g.GreaterOrEqual(v, 0.0), [NAN, -INF, -0.0, INF]),
    "NaN is not itself": ("float64", lambda g, v: g.Equal(v, v), [1, NAN, INF]),
    "is NaN": ("float16", lambda g, v: g.IsNaN(v), [NAN, INF, 0]),
    "and": ("int64", lambda g, v: g.And(g.Greater(v, 2), g.Less(v, 8)), [3, 7, 2, 8]),
    "or": ("int64", lambda g, v: g.Or(g.Equal(v, 3), g.Equal(v, 7)), [3, 7, 5, -3]),
    "xor": ("int64", lambda g, v: g.Xor(g.Greater(v, 2), g.Greater(v, 8)), [0, 5, 9, 8]),
}


@pytest.mark.parametrize("name", SCALAR_CONDITIONS)
def test_a_condition_on_a_scalar_input_makes_one_variant_for_each_branch(name):
    dtype, condition, values = SCALAR_CONDITIONS[name]
    contents = build(
        lambda g, x, v: double_or_negate(g, condition(g, v), x), x=f32("n"), v=tensor(dtype)
    )
    calls = [call(x=X, v=np.array(value, dtype)) for value in values]
    model, _ = check(contents, calls * 2)
    assert model.stats == frit.Stats(compilations=2, launches=1)
    check(contents, calls, **UNSELECTED)


SIZE_CONDITIONS = {
    "empty": lambda g, x: g.Equal(g.Size(x), 0),
    "one row": lambda g, x: g.Equal(g.Shape(x, end=1), [1]),
    "long": lambda g, x: g.Greater(g.Gather(g.Shape(x), -1), 4),
    "square": lambda g, x: g.Equal(g.Shape(x, end=1), g.Shape(x, start=1)),
    "even": lambda g, x: g.Equal(g.Mul(g.Div(g.Size(x), 2), 2), g.Size(x)),
    "cast": lambda g, x: g.cast(g.Shape(x, start=1), "bool"),
    "of a result": lambda g, x: g.Less(g.Size(g.Concat(x, g.Exp(x), axis=0)), 10),
}


@pytest.mark.parametrize("name", SIZE_CONDITIONS)
def test_a_condition_on_sizes_makes_one_variant_for_each_branch(name):
    contents = build(
        lambda g, x: double_or_negate(g, SIZE_CONDITIONS[name](g, x), x), x=f32("a", "b")
    )
    shapes = [(3, 7), (1, 1), (0, 2), (2, 0), (4, 4), (1, 9)]
    model, _ = check(contents, [call(x=whole(*shape)) for shape in shapes])
    assert model.stats == frit.Stats(compilations=2, launches=1)


def test_a_condition_on_fixed_sizes_is_settled_by_loading():
    contents = build(lambda g, x: double_or_negate(g, g.Equal(g.Size(x), 3), x), x=f32(3))
    model = frit.load(contents)
    assert model.stats.compilations == 1
    assert_array_equal(results(model, x=X), [2 * X])
    assert model.stats == frit.Stats(compilations=1, launches=1)


def test_a_condition_may_mix_a_size_with_a_scalar_input():
    contents = build(
        lambda g, x, v: double_or_negate(g, g.Less(g.Size(x), v), x), x=f32("n"), v=tensor("int64")
    )
    pairs = [(3, 4), (4, 4), (0, HIGHEST), (0, LOWEST), (9, 10), (1, 0)]
    _, compilations = check(contents, [call(x=whole(n), v=v) for n, v in pairs])
    assert compilations == [1, 2, 2, 2, 2, 2]


def test_values_that_take_the_same_branch_share_a_variant():
    contents = build(
        lambda g, x, v: double_or_negate(g, g.cast(v, "bool"), x), x=f32("n"), v=tensor("int32")
    )
    assert frit.load(contents).stats.compilations == 0
    _, compilations = check(contents, [call(x=X, v=np.int32(v)) for v in (3, 7, 0, -1, 0)])
    assert compilations == [1, 1, 2, 2, 2]


def test_a_guarded_input_keeps_its_value_inside_the_branch():
    def graph(g, x, v):
        return g.cond(g.Greater(v, 0), lambda: g.Mul(x, g.cast(v, "float32")), lambda: x)

    contents = build(graph, x=f32("n"), v=tensor("int64"))
    _, compilations = check(contents, [call(x=X, v=v) for v in (3, 7, 0)])
    assert compilations == [1, 1, 2]


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_nodes_that_test_the_same_input_add_no_variants(shape):
    def graph(g, x, flag):
        return double_or_negate(g, g.Not(flag), g.Add(double_or_negate(g, flag, x), 1.0))

    contents = build(graph, x=f32("n"), flag=tensor("bool", *shape))
    model, _ = check(contents, [call(x=X, flag=np.full(shape, flag)) for flag in (True, False) * 2])
    assert model.stats == frit.Stats(compilations=2, launches=1)


def test_a_nested_condition_matters_only_where_its_branch_is_taken():
    def graph(g, x, outer, inner):
        return g.cond(outer, lambda: double_or_negate(g, g.Equal(inner, 8000), x), lambda: g.Abs(x))

    contents = build(graph, x=f32("n"), outer=tensor("bool"), inner=tensor("int64"))
    pairs = [(False, 8000), (False, 1), (True, 8000), (True, 1), (True, 2)]
    model, compilations = check(contents, [call(x=X, outer=a, inner=b) for a, b in pairs])
    assert compilations == [1, 1, 2, 3, 3]
    assert model.stats.launches == 1


def test_a_selected_branch_may_give_the_next_condition():
    def graph(g, x, flag, v):
        return double_or_negate(g, g.cond(flag, lambda: g.Greater(v, 0), lambda: False), x)

    contents = build(graph, x=f32("n"), flag=tensor("bool"), v=tensor("int64"))
    calls = [call(x=X, flag=flag, v=v) for flag in (True, False) for v in (3, -3, 7)]
    model, _ = check(contents, calls)
    assert model.stats == frit.Stats(compilations=3, launches=1)


BETWEEN_NEIGHBOURS = build(
    lambda g, x, flag: g.Tanh(double_or_negate(g, flag, g.Add(x, 1.0))),
    x=f32("n"),
    flag=tensor("bool"),
)


@pytest.mark.parametrize("flag", [True, False])
def test_a_selected_branch_fuses_with_its_neighbours(flag):
    model, _ = check(BETWEEN_NEIGHBOURS, [call(x=X, flag=flag)])
    assert model.stats == frit.Stats(compilations=1, launches=1)


@pytest.mark.parametrize("options", [UNSELECTED, WAYS["plain"]], ids=["disabled", "plain"])
def test_without_selection_the_branches_stay_and_give_the_same(options):
    calls = [call(x=X, flag=flag) for flag in (True, False, True)]
    model, compilations = check(BETWEEN_NEIGHBOURS, calls, **options)
    assert compilations == [2, 3, 3]
    assert model.stats.launches >= 3


def test_what_only_the_other_branch_reads_is_not_computed():
    contents = parse("""(float[n, n] x, bool flag) => (float[] y) {
        [costly] square = MatMul(x, x)
        y = If(flag) <then_branch = a () => (float[] t) { t = Neg(x) },
                      else_branch = b () => (float[] e) { e = Neg(square) }>
    }""")
    model, _ = check(contents, [call(x=whole(4, 4), flag=True)])
    assert model.stats.launches == 1
    assert "costly" not in model.explain()
    assert_array_equal(results(model, x=whole(4, 4), flag=False), [-whole(4, 4) @ whole(4, 4)])
    assert "costly" in model.explain()


def test_a_condition_on_data_compiles_each_branch_when_it_first_runs():
    contents = build(lambda g, x: g.Abs(double_or_negate(g, sum_is_positive(g, x), x)), x=f32("n"))
    _, compilations = check(contents, [call(x=x) for x in (X, X[1:], -X, X[:0], X)])
    assert compilations == [2, 2, 3, 3, 3]


BRANCH_PAIRS = {
    "unlike sizes": (lambda g, x: g.Concat(x, x, axis=0), lambda g, x: g.Slice(x, [1], [3])),
    "transposed": (lambda g, x: g.Transpose(x), lambda g, x: x),
    "unlike ranks": (lambda g, x: g.Unsqueeze(x, [1]), lambda g, x: g.total(x)),
    "initializers": (lambda g, x: whole(2, 40), lambda g, x: whole(3, 1)),
    "weights": (lambda g, x: g.Mul(x, whole(2, 1, 1)), lambda g, x: g.Mul(x, -whole(2, 1, 1))),
    "sizes": (lambda g, x: g.Shape(x), lambda g, x: [7, 8]),
    "a size from data": (lambda g, x: g.NonZero(x), lambda g, x: [[1], [2]]),
    "nested": (
        lambda g, x: g.cond(g.Greater(g.total(x), 6.0), lambda: g.Flatten(x, axis=0), lambda: x),
        lambda g, x: g.cond(g.Equal(g.Size(x), 0), lambda: 5.0, lambda: g.Abs(x)),
    ),
}


@every_way
@pytest.mark.parametrize("name", BRANCH_PAIRS)
def test_branches_on_data_need_not_be_alike(name, options):
    then, otherwise = BRANCH_PAIRS[name]

    def graph(g, x):
        y = g.cond(sum_is_positive(g, x), lambda: then(g, x), lambda: otherwise(g, x))
        return y, g.Add(y, y), g.Shape(y)

    shapes = [(2, 3), (1, 1), (0, 2), (5, 4)]
    calls = [call(x=sign * (abs(whole(*shape)) + 1)) for shape in shapes for sign in (1, -1)]
    contents = build(graph, x=f32("a", "b"))
    _, compilations = check(contents, calls * 2, **options)
    # A new rank evicts the one variant that is allowed.
    assert "max_variants" in options or compilations[-1] == compilations[len(calls) - 1]


# A graph whose condition `c` is true when x sums to more than 0, and what it gives in each case.
SCOPES = {
    "outer values": (
        """n = Neg(x)
        y, z = If(c) <then_branch = a () => (float[] x, float[] n) {},
                      else_branch = b () => (float[] n, float[] x) {}>""",
        lambda x: (x, -x),
        lambda x: (-x, x),
    ),
    "the same value twice": (
        """y, z = If(c) <then_branch = a () => (float[] t, float[] t) { t = Neg(x) },
                         else_branch = b () => (float[] x, float[] x) {}>""",
        lambda x: (-x, -x),
        lambda x: (x, x),
    ),
    "initializers as outputs": (
        """y, z = If(c) <then_branch = a () => (float[] w, float[] x) <float[2] w = {1, 2}> {},
                         else_branch = b () => (float[] x, float[] w) <float[1] w = {3}> {}>""",
        lambda x: ([1, 2], x),
        lambda x: (x, [3]),
    ),
    "names reused by siblings": (
        """y = If(c) <then_branch = a () => (float[] t) <float w = {2}> { t = Mul(x, w) },
                      else_branch = b () => (float[] t) <float w = {3}> { t = Mul(x, w) }>
        z = If(c) <then_branch = a () => (float[] t) <float w = {4}> { t = Add(y, w) },
                   else_branch = b () => (float[] t) <float w = {5}> { t = Add(y, w) }>""",
        lambda x: (2 * x, 2 * x + 4),
        lambda x: (3 * x, 3 * x + 5),
    ),
    "a name reused later outside": (
        """y = If(c) <then_branch = a () => (float[] t) { t = Neg(x) },
                      else_branch = b () => (float[] t) { t = Abs(x) }>
        t = Add(y, y)
        z = Add(t, x)""",
        lambda x: (-x, -x),
        lambda x: (abs(x), 2 * abs(x) + x),
    ),
    "an initializer shadows an outer name": (
        """y = If(c) <then_branch = a () => (float[] t) <float zero = {9}> { t = Add(x, zero) },
                      else_branch = b () => (float[] e) { e = Add(x, zero) }>
        z = Add(y, zero)""",
        lambda x: (x + 9, x + 9),
        lambda x: (x, x),
    ),
}


@pytest.mark.parametrize(
    "condition",
    ["c = Identity(flag)", "s = ReduceSum(x) c = Greater(s, zero)"],
    ids=["input", "data"],
)
@pytest.mark.parametrize("name", SCOPES)
def test_a_name_means_its_innermost_definition(name, condition):
    body, then, otherwise = SCOPES[name]
    signature = "(float[n] x, bool flag) => (float[] y, float[] z) <float zero = {0}>"
    model = frit.load(parse(f"{signature} {{ {condition} {body} }}"))
    for x, expected in [(X, then), (-X, otherwise)] * 2:
        outputs = results(model, x=x, flag=x.sum() > 0)
        for got, wanted in zip(outputs, expected(x), strict=True):
            assert_array_equal(got, np.float32(wanted), strict=True)
            # The write must reach neither the input, nor the other output, nor a constant.
            got[:] = 99


# Each branch is valid for an x of 6 elements, and not for an x of 3.
FRAGILE = {
    "MatMul": lambda g, x: g.MatMul(x, whole(6, 6)),
    "Add": lambda g, x: g.Add(x, whole(6)),
    "Reshape": lambda g, x: g.Reshape(x, [2, -1]),
    "Gather": lambda g, x: g.Gather(x, [5, 0, 1]),
    "Div": lambda g, x: g.Mul(x, g.cast(g.Div(6, g.Sub(g.Size(x), 3)), "float32")),
}


def fragile_model(name, size):
    def graph(g, x, flag):
        return g.Abs(g.cond(flag, lambda: FRAGILE[name](g, x), lambda: g.Neg(x)))

    return build(graph, x=f32(size), flag=tensor("bool"))


@every_way
@pytest.mark.parametrize("name", FRAGILE)
def test_an_invalid_branch_is_an_error_only_when_taken(name, options):
    contents = fragile_model(name, "n")
    calls = [call(x=X, flag=False), call(x=whole(6), flag=True), call(x=X, flag=False)]
    model, _ = check(contents, calls, **options)
    valid = results(model, x=whole(6), flag=True)
    with pytest.raises(frit.InputError):
        results(model, x=X, flag=True)
    assert_array_equal(results(model, x=X, flag=False), [abs(X)])
    assert_array_equal(results(model, x=whole(6), flag=True), valid)


@every_way
@pytest.mark.parametrize("name", FRAGILE)
def test_a_branch_that_the_files_own_sizes_make_invalid_still_loads(name, options):
    model = frit.load(fragile_model(name, 3), **options)
    for _ in range(2):
        assert_array_equal(results(model, x=X, flag=False), [abs(X)])
        with pytest.raises(frit.InputError):
            results(model, x=X, flag=True)


@every_way
def test_a_condition_must_have_exactly_one_element(options):
    contents = build(lambda g, x, c: double_or_negate(g, c, x), x=f32("n"), c=tensor("bool", "k"))
    model = frit.load(contents, **options)
    for size in (2, 0):
        with pytest.raises(frit.InputError):
            results(model, x=X, c=np.ones(size, bool))
        assert_array_equal(results(model, x=X, c=[True]), [2 * X])


def test_unknown_operators_in_bodies_are_listed_at_load():
    contents = parse("""(float[n] x, int64 count) => (float[] y) <bool yes = {1}> {
        y = If(yes) <then_branch = a () => (float[] t) { t = example.Frobnicate(x) },
                     else_branch = b () => (float[] e) {
            e = Loop(count, yes, x) <body = c (int64 i, bool b, float[] v) => (bool b, float[] w) {
                w = example.Defenestrate(v)
            }>
        }>
    }""")
    with pytest.raises(frit.UnsupportedError) as caught:
        frit.load(contents)
    assert "Frobnicate" in str(caught.value)
    assert "Defenestrate" in str(caught.value)
