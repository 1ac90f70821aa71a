"""Variants: a call that misses compiles one more, and no pattern of inputs compiles for ever."""

import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import MOST_SECONDS
from nested_graphs import build, call, check, results, whole
from operator_case import Input, f32, tensor

X = np.float32([-2, 1, 3])

BY_RATE = build(
    lambda g, x, rate: g.cond(g.Equal(rate, 16000), lambda: g.Mul(x, 2.0), lambda: g.Neg(x)),
    x=f32("n"),
    sample_rate=tensor("int64"),
)


def step(g, flag, x):
    return g.cond(flag, lambda: g.Add(x, 1.0), lambda: g.Sub(x, 1.0))


def chained(g, x, *flags):
    """Doubling between the steps gives each combination of flags a result of its own."""
    for flag in flags:
        x = g.Mul(step(g, flag, x), 2.0)
    return x


def side_by_side(g, x, *flags):
    return g.Concat(*(step(g, flag, x) for flag in flags), axis=0)


def with_flags(graph, count):
    """A model, and a call for each combination of its flags."""
    names = [f"flag{index}" for index in range(count)]
    combinations = itertools.product([False, True], repeat=count)
    calls = [call(x=X, **dict(zip(names, flags, strict=True))) for flags in combinations]
    return build(graph, x=f32("n"), **dict.fromkeys(names, tensor("bool"))), calls


def test_each_combination_gets_a_variant_while_there_is_room():
    contents, calls = with_flags(chained, 2)
    model, compilations = check(contents, calls * 2)
    assert compilations == [1, 2, 3, 4, 4, 4, 4, 4]
    assert model.stats.launches == 1


@pytest.mark.parametrize("max_variants", [1, 2, 8])
def test_the_last_variant_keeps_its_branches(max_variants):
    contents, calls = with_flags(chained, 4)
    _, compilations = check(contents, calls * 2, max_variants=max_variants)
    assert compilations[: max_variants - 1] == list(range(1, max_variants))
    assert compilations[-1] == compilations[len(calls) - 1] <= max_variants + 2 * 4


def test_earlier_variants_still_serve_once_there_is_a_general_one():
    contents, calls = with_flags(chained, 3)
    model, _ = check(contents, calls, max_variants=2)
    assert model.stats.launches > 1
    model.run(calls[0])
    assert model.stats.launches == 1


@pytest.mark.parametrize("graph", [chained, side_by_side])
def test_twelve_booleans_compile_at_most_forty_variants(graph):
    model, _ = check(*with_flags(graph, 12))
    assert model.stats.compilations <= 40


# The graph, and the shapes of its three inputs, in which each letter is now its size and now 1.
BROADCASTS = {
    "elementwise": (lambda g, x, y, z: g.Mul(g.Add(x, y), z), ["ab", "ab", "b"]),
    "where": (lambda g, x, y, z: g.Where(g.Less(x, 0.0), y, z), ["ab", "ab", "b"]),
    "reduced": (lambda g, x, y, z: g.Add(g.ReduceSum(g.Mul(x, y), [0]), z), ["ab", "ab", "b"]),
    "expand": (lambda g, x, y, z: g.Add(g.Expand(x, g.Shape(y)), z), ["ab", "ab", "b"]),
    "batches": (lambda g, x, y, z: g.Add(g.MatMul(x, y), z), ["ab23", "ab32", "b22"]),
}


@pytest.mark.parametrize("max_variants", [1, 2, 8])
@pytest.mark.parametrize("name", BROADCASTS)
def test_cycling_broadcast_patterns_stop_compiling(name, max_variants):
    graph, shapes = BROADCASTS[name]
    declared, choices = {}, []
    for input_name, shape in zip("xyz", shapes, strict=True):
        declared[input_name] = f32(*(int(size) if size.isdigit() else None for size in shape))
        sizes = [{"a": (3, 1), "b": (17, 1)}.get(size) or (int(size),) for size in shape]
        choices.append([whole(*sized) for sized in itertools.product(*sizes)])
    calls = [call(x=x, y=y, z=z) for x, y, z in itertools.product(*choices)]
    model, _ = check(build(graph, **declared), calls * 2, max_variants=max_variants)
    assert model.stats.compilations <= max_variants


def test_the_general_variant_broadcasts_one_to_zero_and_refuses_a_mismatch():
    contents = build(lambda g, x, y: g.Add(x, y), x=f32("n"), y=f32("m"))
    model = frit.load(contents, max_variants=1)
    for n, m in [(0, 1), (1, 0), (0, 0), (1, 1), (5, 1)]:
        (actual,) = results(model, x=whole(n), y=whole(m))
        assert_array_equal(actual, whole(n) + whole(m), strict=True)
    for n, m in [(2, 3), (0, 2), (4, 2)]:
        with pytest.raises(frit.InputError):
            results(model, x=whole(n), y=whole(m))
    assert model.stats.compilations == 1


@pytest.mark.parametrize("placeholder", ["?", "None", "-1"])
def test_sizes_with_a_placeholder_for_a_name_are_not_guessed_equal(placeholder):
    contents = build(lambda g, x: g.Relu(x), x=f32(placeholder, placeholder))
    model, _ = check(contents, [call(x=whole(2, 2)), call(x=whole(2, 3))])
    assert model.stats.compilations == 1


def test_a_call_that_fails_takes_no_slot():
    def graph(g, x, flag):
        return g.cond(flag, lambda: g.MatMul(x, whole(6, 2)), lambda: g.Neg(x))

    model = frit.load(build(graph, x=f32("n"), flag=tensor("bool")))
    for _ in range(10):
        with pytest.raises(frit.InputError):
            results(model, x=X, flag=True)
    assert model.stats.compilations == 0
    assert_array_equal(results(model, x=X, flag=False), [-X])
    assert model.stats == frit.Stats(compilations=1, launches=1)


def test_an_input_of_unknown_rank_compiles_once_for_each_rank_and_branch():
    contents = build(
        lambda g, x, flag: step(g, flag, x), x=Input("float32", None), flag=tensor("bool")
    )
    rows = [((2,), True), ((0,), True), ((), True), ((2, 3), True), ((1, 5), False), ((7,), True)]
    _, compilations = check(contents, [call(x=whole(*shape), flag=flag) for shape, flag in rows])
    assert compilations == [1, 1, 2, 3, 4, 4]


@pytest.mark.parametrize("max_variants", [1, 2, 8])
def test_a_branch_may_test_an_unknown_rank(max_variants):
    def graph(g, x):
        is_matrix = g.Equal(g.Size(g.Shape(x)), 2)
        return g.cond(is_matrix, lambda: g.Transpose(x, perm=[1, 0]), lambda: g.Neg(x))

    calls = [call(x=whole(*shape)) for shape in [(2, 3), (4,), (), (2, 1, 3)]]
    contents = build(graph, x=Input("float32", None))
    _, compilations = check(contents, calls * 2, max_variants=max_variants)
    assert max_variants < 8 or compilations == [1, 2, 3, 4, 4, 4, 4, 4]


def test_a_new_rank_evicts_the_variant_that_was_used_least_recently():
    contents = build(lambda g, x: g.Neg(x), x=Input("float32", None))
    calls = [call(x=whole(*[2] * rank)) for rank in (1, 2, 1, 3, 1, 2)]
    _, compilations = check(contents, calls, max_variants=2)
    assert compilations == [1, 2, 2, 3, 3, 4]


def test_prepare_compiles_the_branch_that_such_a_call_takes():
    model = frit.load(BY_RATE)
    for rate, compilations in [(16000, 1), (16000, 1), (8000, 2)]:
        model.prepare(call(x=X, sample_rate=rate))
        assert model.stats == frit.Stats(compilations=compilations, launches=0)
    assert_array_equal(results(model, x=X[:2], sample_rate=16000), [2 * X[:2]])
    assert_array_equal(results(model, x=X, sample_rate=44100), [-X])
    assert model.stats.compilations == 2


def test_threads_that_miss_together_compile_once():
    model = frit.load(BY_RATE)
    rates = [16000, 16000, 8000, 44100] * 16
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda rate: results(model, x=X, sample_rate=rate), rates))
    assert_array_equal(outputs, [[2 * X if rate == 16000 else -X] for rate in rates])
    assert model.stats.compilations == 2


@pytest.mark.parametrize("max_variants", [1, 3])
def test_threads_share_the_general_variant_and_its_branches(max_variants):
    contents, calls = with_flags(chained, 4)
    serial, _ = check(contents, calls)
    model = frit.load(contents, max_variants=max_variants)
    with ThreadPoolExecutor(8) as pool:
        for inputs, outputs in zip(calls * 8, pool.map(model.run, calls * 8), strict=True):
            assert_array_equal(*outputs.values(), *serial.run(inputs).values())
    assert model.stats.compilations <= max_variants + 2 * 4


def test_calls_go_on_while_another_variant_compiles():
    is_armed, is_compiling, may_finish = (threading.Event() for _ in range(3))

    @frit.op(domain="org.test", name="HoldsUpCompiling")
    def blocking(x):
        if is_armed.is_set():
            is_compiling.set()
            assert may_finish.wait(MOST_SECONDS), "a call waited for the compiler"
        return x + x

    graph = frit.Graph()
    x, slow = graph.input("x", "float32", [3]), graph.input("slow", "bool", [])
    graph.output("y", frit.cond(slow, lambda: blocking(x), lambda: -x))
    model = frit.compile(graph)
    assert_array_equal(results(model, x=X, slow=False), [-X])
    is_armed.set()
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(results, model, x=X, slow=True)
        assert is_compiling.wait(MOST_SECONDS)
        assert_array_equal(results(model, x=X, slow=False), [-X])
        may_finish.set()
        assert_array_equal(compiling.result(), [X + X])
    assert model.stats.compilations == 2


def test_explain_names_the_input_that_a_guard_reads():
    model, _ = check(BY_RATE, [call(x=X, sample_rate=16000)])
    assert re.search(r"sample_rate.*16000", model.explain())


def test_explain_counts_each_variants_hits():
    def hits():
        return np.array(re.findall(r"hits: (\d+)", model.explain()), int)

    model, _ = check(BY_RATE, [call(x=X, sample_rate=rate) for rate in (16000, 8000)])
    before = hits()
    for rate in [16000] * 5 + [8000, 44100]:
        results(model, x=X, sample_rate=rate)
    assert sorted(hits() - before) == [2, 5]


def test_explain_gives_the_guard_whose_failure_caused_a_variant():
    contents = build(side_by_side, x=f32("n"), steady=tensor("bool"), fickle=tensor("bool"))
    model, _ = check(contents, [call(x=X, steady=True, fickle=flag) for flag in (True, False)])
    reason = re.findall(r"compiled because(.*)", model.explain())[-1]
    assert "fickle" in reason
    assert "steady" not in reason


def test_explain_names_the_sizes_whose_broadcast_caused_a_variant():
    contents = build(lambda g, x, y: g.Add(x, y), signal=f32("n"), offset=f32("m"))
    model, _ = check(contents, [call(signal=X, offset=X[:1])])
    reason = re.findall(r"compiled because(.*)", model.explain())[-1]
    assert "signal" in reason
    assert "offset" in reason


def settles(contents, calls, **options):
    """The compilations after the calls, which a second round of them does not add to."""
    _, compilations = check(contents, calls * 2, **options)
    assert compilations[-1] == compilations[len(calls) - 1]
    return compilations[-1]


def test_axes_and_ranks_inside_the_model_do_not_compile_for_ever():
    summed = build(lambda g, x, axis: g.ReduceSum(x, axis), x=f32(*"abc"), axis=Input("int64", [1]))
    settles(summed, [call(x=whole(2, 3, 4), axis=[axis]) for axis in range(-3, 3)], max_variants=2)
    squeezed = build(lambda g, x: g.Neg(g.Squeeze(x)), x=f32(*"abc"))
    shapes = itertools.product([1, 2], repeat=3)
    settles(squeezed, [call(x=whole(*shape)) for shape in shapes], max_variants=2)

    def unlike_ranks(g, x, *flags):
        return tuple(g.Neg(g.cond(f, lambda: g.Unsqueeze(x, [0]), lambda: x)) for f in flags)

    contents = build(unlike_ranks, x=f32("n"), a=Input("bool", []), b=Input("bool", []))
    pairs = itertools.product([False, True], repeat=2)
    settles(contents, [call(x=X, a=a, b=b) for a, b in pairs], max_variants=1)


def test_cuts_do_not_multiply_the_variants():
    def graph(g, x, y, *factors):
        for index, factor in enumerate(factors):
            x = g.Compress(x, g.Greater(x, -9.0), axis=0)
            pads = [0, 2**index]
            is_long = g.Greater(g.Mul(g.Size(x), factor), 0)
            y = g.cond(is_long, lambda y=y, pads=pads: g.Pad(y, pads), lambda y=y: y)
        return y

    names = [f"factor{index}" for index in range(7)]
    contents = build(graph, x=f32("n"), y=f32("m"), **dict.fromkeys(names, Input("int64", [])))
    rows = itertools.product([0, 1], repeat=7)
    calls = [call(x=X, y=X, **dict(zip(names, row, strict=True))) for row in rows]
    assert settles(contents, calls, max_variants=2) < 2**7 / 2


def test_branches_that_wait_for_cuts_are_chosen_after_them():
    def graph(g, x, *flags):
        for flag in flags:
            x = g.cond(flag, lambda x=x: g.Abs(x), lambda x=x: g.Relu(x))
            x = g.Compress(x, g.Greater(x, 0.0), axis=0)
        return x

    names = [f"flag{index}" for index in range(6)]
    contents = build(graph, x=f32("n"), **dict.fromkeys(names, Input("bool", [])))
    rows = itertools.product([False, True], repeat=6)
    assert settles(contents, [call(x=X, **dict(zip(names, r, strict=True))) for r in rows]) == 12
