"""Sizes that depend on data: what follows them is still compiled, and new data compiles nothing."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from nested_graphs import as_array, as_tuple, build, call, check, every_way, results, whole
from operator_case import f32, tensor
from oracles import assert_outputs_match, onnx_runtime

NAN = float("nan")
LOWEST, HIGHEST = -(2**63), 2**63 - 1
X = np.float32([-2, 0, 3])


def declare(inputs):
    """Inputs like these, of any sizes."""
    return {name: tensor(x.dtype.name, *[None] * x.ndim) for name, x in inputs.items()}


def check_compiles_once(graph, calls, opset=20):
    _, compilations = check(build(graph, opset, **declare(calls[0])), calls)
    assert compilations[0] == compilations[-1]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float32"])
@pytest.mark.parametrize("shape", [(40,), (3, 7), (2, 3, 4)])
def test_non_zero_lists_indices_in_row_major_order(shape, dtype):
    x = whole(*shape).astype("int64").astype(dtype)
    calls = [call(x=data) for data in (x, np.zeros_like(x), np.ones_like(x), x[:1], x[:0], x.T)]
    check_compiles_once(lambda g, x: g.Neg(g.NonZero(x)), calls)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_nan_is_not_zero_and_negative_zero_is(dtype):
    model = frit.load(build(lambda g, x: g.NonZero(x), x=tensor(dtype, "n")))
    assert_array_equal(results(model, x=np.array([0, NAN, -0.0, 1e-4], dtype)), [[[1, 3]]])


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_compress_keeps_what_its_condition_selects(axis):
    x = whole(4, 5)
    rows = [(x, [1, 0, 1, 1]), (x, [0] * 4), (x, [0, 1]), (x, []), (x[:1, :1], [1]), (x.T, [1] * 4)]
    calls = [call(x=data, keep=np.array(keep, bool)) for data, keep in rows]
    check_compiles_once(lambda g, x, keep: g.Neg(g.Compress(x, keep, axis=axis)), calls)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("in_order", [1, 0], ids=["sorted", "as met"])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_unique_gives_values_first_places_inverse_and_counts(axis, in_order, dtype):
    repeats = whole(3, 2, 3)[[2, 0, 2, 1, 0]][:, [1, 0, 1]][:, :, [0, 2, 2, 1]]
    arrays = [repeats, np.ones((2, 3, 2)), whole(1, 1, 1), whole(30, 2, 20)]
    check_compiles_once(
        lambda g, x: g.Unique(x, axis=axis, sorted=in_order, outputs=4),
        [call(x=x.astype(dtype)) for x in arrays],
    )


@pytest.mark.parametrize("outputs", [1, 2, 3])
def test_unique_needs_neither_data_nor_all_of_its_outputs(outputs):
    calls = [call(x=x) for x in (whole(20), X[:0], np.float32([0.0, -0.0, np.inf, -np.inf]))]
    check_compiles_once(lambda g, x: g.Unique(x, outputs=outputs), calls)


def test_unique_tells_large_integers_apart():
    x = np.int64([HIGHEST, 2**53 + 1, LOWEST, 2**53, HIGHEST - 1, HIGHEST])
    check_compiles_once(lambda g, x: g.Unique(x, outputs=4), [call(x=x)])


def detections(batches, classes, boxes):
    """Corners come in either order, and no two scores are equal."""
    random = np.random.default_rng([batches, classes, boxes])
    scores = random.permutation(batches * classes * boxes).reshape(batches, classes, boxes)
    return call(
        boxes=random.uniform(1, 4, (batches, boxes, 4)).astype(np.float32),
        scores=(scores / max(scores.size, 1)).astype(np.float32),
    )


@pytest.mark.parametrize("operands", [2, 3, 4, 5])
@pytest.mark.parametrize("center_point_box", [0, 1])
def test_non_max_suppression_with_any_of_its_optional_operands(center_point_box, operands):
    rows = [
        ((2, 3, 30), 5, 0.3, 0.2),
        ((1, 1, 60), HIGHEST, 0.5, -1.0),
        ((1, 2, 10), 10, 0.0, 0.0),
        ((1, 2, 10), 10, 1.0, 0.5),  # A score that equals the threshold is dropped.
        ((1, 2, 10), 10, 0.5, 2.0),
        ((3, 1, 1), 0, 0.5, 0.0),
        ((1, 1, 0), 3, 0.5, 0.0),
    ]
    calls = [
        detections(*sizes) | call(most=[most], overlap=[overlap], score=[score])
        for sizes, most, overlap, score in rows
    ]

    def graph(g, *inputs):
        return g.Neg(g.NonMaxSuppression(*inputs[:operands], center_point_box=center_point_box))

    check_compiles_once(graph, calls)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("largest", [1, 0])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_top_k_gives_a_tie_to_the_lower_index(axis, largest, dtype):
    rows = [((5, 9, 40), 3), ((5, 9, 40), 5), ((2, 2, 2), 0), ((1, 1, 1), 1)]
    check_compiles_once(
        lambda g, x, k: g.TopK(x, k, axis=axis, largest=largest, outputs=2),
        [call(x=whole(*shape).astype(dtype), k=[k]) for shape, k in rows],
    )


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 24])
def test_top_k_with_a_constant_k_makes_no_cut(opset):
    def graph(g, x):
        values, indices = g.TopK(x, k=2, outputs=2) if opset < 10 else g.TopK(x, [2], outputs=2)
        return g.Neg(values), indices

    calls = [call(x=whole(*shape)) for shape in [(3, 7), (1, 2)]]
    model, _ = check(build(graph, opset, x=f32("a", "b")), calls)
    assert model.stats.compilations == 1


def test_top_k_of_no_rows_is_empty():
    model = frit.load(build(lambda g, x: g.TopK(x, [2], outputs=2), x=f32("a", "b")))
    assert [output.shape for output in results(model, x=whole(0, 5))] == [(0, 2), (0, 2)]


def test_top_k_unsorted_gives_the_same_elements_in_some_order():
    model = frit.load(build(lambda g, x: g.TopK(x, [9], sorted=0, outputs=2), x=f32("n")))
    values, indices = results(model, x=whole(40))
    assert sorted(indices) == sorted(np.argsort(-whole(40), kind="stable")[:9])
    assert_array_equal(values, whole(40)[indices])


class Sized(NamedTuple):
    """A node, `apply(g, x, *operands)`, with rows of operands that suit x and rows that do not."""

    apply: object
    good: list
    bad: list
    x: np.ndarray = np.arange(24, dtype=np.float32).reshape(4, 6)


def rows_of(dtype, *rows):
    return [np.array(row, dtype) for row in rows]


def arange(g, x, *operands):
    return g.Range(*operands)


SIZED = {
    "Range": Sized(
        arange,
        [(0, 5, 1), (3, 3, 1), (5, 0, 1), (10, -3, -4), (-7, 90, 3), (2**40, 2**40 + 3, 2)],
        [(0, 5, 0)],
    ),
    "Range of int32": Sized(
        arange, rows_of("int32", (1, 9, 2), (0, -5, -1), (0, 5, -1)), rows_of("int32", (1, 1, 0))
    ),
    "Range of floats": Sized(
        arange,
        rows_of("float32", (0, 1, 0.25), (1, -1, -0.75), (2, 1, 0.5), (0.5, 0.6, 9), (0, 1, 0.3)),
        rows_of("float32", (0, 1, 0)),
    ),
    "Reshape": Sized(
        lambda g, x, shape: g.Reshape(x, shape),
        [[s] for s in ([2, 3, 4], [0, -1, 2], [-1, 0, 1], [0, 0, -1], [1, 24, 1], [3, -1, 4])],
        [[s] for s in ([5, 5, 1], [-1, -1, 2], [5, -1, 1], [-2, -3, 4], [4, 6, 0])],
    ),
    "Reshape with allowzero": Sized(
        lambda g, x, shape: g.Reshape(x, shape, allowzero=1),
        [[[3, 0]], [[0, 7]], [[0, 0]], [[-1, 2]]],
        [[[3, 1]]],
        whole(0, 3),
    ),
    "Expand": Sized(
        lambda g, x, shape: g.Expand(x, shape),
        [[s] for s in ([2, 3, 4], [1, 1, 1], [5, 1, 17], [0, 3, 1], [2, 1, 0])],
        [[[1, 2, 1]], [[-2, 3, 1]]],
        whole(3, 1),
    ),
    "ConstantOfShape": Sized(
        lambda g, x, shape: g.ConstantOfShape(shape),
        [[[2, 3]], [[0, 4]], [[1, 1]], [[33, 0]], [[9, 40]]],
        [[[2, -1]], [[-2, -2]]],
    ),
    "Slice": Sized(
        lambda g, x, starts, ends: g.Slice(x, starts, ends),
        [
            ([1, 2], [3, 5]),
            ([-3, -100], [-1, 100]),
            ([3, 0], [1, 0]),
            ([LOWEST, 1], [HIGHEST, -1]),
            ([HIGHEST, 0], [LOWEST, 6]),
        ],
        [],
    ),
    "Slice with steps": Sized(
        lambda g, x, starts, ends, steps: g.Slice(x, starts, ends, [1], steps),
        [
            ([0], [6], [1]),
            ([1], [HIGHEST], [2]),
            ([-1], [LOWEST], [-1]),
            ([HIGHEST], [0], [-2]),
            ([4], [-7], [-3]),
            ([1], [4], [-1]),
            ([2], [6], [HIGHEST]),
            ([4], [LOWEST], [LOWEST]),
        ],
        [([0], [6], [0])],
    ),
    "Slice by int32": Sized(
        lambda g, x, starts, ends: g.Slice(x, starts, ends),
        rows_of("int32", ([1], [3]), ([-(2**31)], [2**31 - 1]), ([-1], [-2])),
        [],
    ),
    "TopK": Sized(
        lambda g, x, k: g.TopK(x, k, outputs=2), [[[2]], [[6]], [[0]], [[1]]], [[[7]], [[-1]]]
    ),
    "Pad": Sized(
        lambda g, x, pads: g.Pad(x, pads, 9.0),
        [[p] for p in ([1, 2, 3, 4], [0, 0, 0, 0], [-1, 2, 1, -3], [0, -2, 0, -4], [0, 30, 0, 0])],
        [[[0, -4, 0, -4]]],
    ),
    "Split": Sized(
        lambda g, x, sizes: g.Split(x, sizes, axis=1, outputs=3),
        [[[1, 2, 3]], [[6, 0, 0]], [[0, 1, 5]], [[2, 2, 2]]],
        [[[1, 2, 2]], [[4, 4, -2]], [[HIGHEST, HIGHEST, 8]]],
    ),
}


@pytest.mark.parametrize("source", ["inputs", "large data"])
@pytest.mark.parametrize("name", SIZED)
def test_operands_that_give_sizes_may_change_freely(name, source):
    """As large data, an operand is the maximum of 300 copies of itself."""
    apply, good, bad, x = SIZED[name]
    copies = () if source == "inputs" else (300,)

    def inputs(row):
        operands = [np.broadcast_to(as_array(v), (*copies, *np.shape(v))).copy() for v in row]
        return {"x": x} | {f"operand{index}": v for index, v in enumerate(operands)}

    def graph(g, x, *operands):
        if copies:
            operands = [g.ReduceMax(operand, [0], keepdims=0) for operand in operands]
        return tuple(g.Add(y, y) for y in as_tuple(apply(g, x, *operands)))

    declared = {name: tensor(v.dtype.name, *v.shape) for name, v in inputs(good[0]).items()}
    contents = build(graph, **declared | declare({"x": x}))
    model, compilations = check(contents, map(inputs, good))
    assert compilations[0] == compilations[-1]
    for row in bad:
        with pytest.raises(frit.InputError):
            model.run(inputs(row))
    assert_outputs_match(model.run(inputs(good[0])), onnx_runtime(contents)(inputs(good[0])))


def test_the_length_of_a_shape_operand_may_change_the_rank():
    contents = build(lambda g, x, s: g.Neg(g.Reshape(x, s)), x=f32("n"), s=tensor("int64", "rank"))
    shapes = [[2, 3], [6], [1, -1, 2], [3, 2], [-1], [6, 1, 1]]
    _, compilations = check(contents, [call(x=whole(6), s=shape) for shape in shapes])
    assert compilations[2] == compilations[-1]


def test_a_size_too_large_for_any_machine_leaves_the_model_usable():
    model = frit.load(build(lambda g, n: g.Range(0, n, 1), n=tensor("int64")))
    for size in (2**47, HIGHEST):
        with pytest.raises((frit.ResourceError, frit.InputError)):
            results(model, n=size)
        assert_array_equal(results(model, n=3), [[0, 1, 2]])


@pytest.mark.parametrize(
    "inputs",
    [
        pytest.param({"boxes": whole(1, 5, 3)}, id="three corners"),
        pytest.param({"scores": whole(1, 2, 6)}, id="more scores than boxes"),
        pytest.param({"scores": whole(2, 2, 5)}, id="more batches of scores"),
        pytest.param({"overlap": [1.5]}, id="overlap above 1"),
    ],
)
def test_non_max_suppression_refuses_operands_that_disagree(inputs):
    good = detections(1, 2, 5) | call(most=[3], overlap=[0.5])
    model, _ = check(build(lambda g, *xs: g.NonMaxSuppression(*xs), **declare(good)), [good])
    with pytest.raises(frit.InputError):
        results(model, **good | inputs)


def test_two_hundred_non_zeros_side_by_side_make_one_cut():
    def graph(g, *inputs):
        return tuple(g.Neg(g.NonZero(x)) for x in inputs)

    calls = [{f"x{i}": whole((i + shift) % 23) for i in range(200)} for shift in range(3)]
    model, _ = check(build(graph, **declare(calls[0])), calls)
    assert model.stats.compilations == 2


def positive(g, x):
    return g.Compress(x, g.Greater(x, 0.0))


def count_positive(g, x):
    return g.ReduceSum(g.cast(g.Greater(x, 0.0), "int64"))


# A graph, and the most functions that it needs: one more than its longest chain of cuts.
CUTS = {
    "work in between": (lambda g, x: g.Neg(positive(g, g.Sub(positive(g, x), 1.0))), 3),
    "three kinds": (
        lambda g, x: g.Neg(g.NonZero(g.Sub(g.Unique(positive(g, g.Abs(x))), 2.0))),
        4,
    ),
    "ready together": (
        lambda g, x: g.Concat(g.Neg(g.Unique(x)), g.Neg(positive(g, g.Neg(x))), axis=0),
        2,
    ),
    "values cross two cuts": (
        lambda g, x: (e := g.Abs(x), g.Concat(e, g.Unique(positive(g, e)), x, axis=0)),
        3,
    ),
    "gather by the indices": (lambda g, x: g.Gather(g.Neg(x), g.NonZero(x)), 2),
    "a size meets itself": (lambda g, x: g.Mul(p := positive(g, x), g.Softmax(p)), 2),
    "a size gives a size": (lambda g, x: g.Range(0, g.Size(g.Unique(x)), 1), 2),
    "k from data": (lambda g, x: g.Neg(g.TopK(x, count_positive(g, x), outputs=2)[0]), 2),
    "sizes known before the cut": (
        lambda g, x: g.Add(g.Add(x, g.total(positive(g, x))), g.Neg(x)),
        2,
    ),
}


@every_way
@pytest.mark.parametrize("name", CUTS)
def test_cuts_are_as_few_as_their_longest_chain(name, options):
    graph, functions = CUTS[name]
    arrays = [whole(40), X, abs(X) + 1, -abs(X), 0 * X, X[:0], X[2:], whole(300)]
    model, _ = check(build(graph, x=f32("n")), [call(x=x) for x in arrays], **options)
    assert model.stats.compilations <= functions


def test_what_follows_a_cut_is_fused():
    def launches(tail):
        contents = build(lambda g, x: tail(g, g.Unique(x, axis=0)), x=f32("n", 9))
        return check(contents, [call(x=whole(5, 9))])[0].stats.launches

    assert launches(lambda g, y: g.Softmax(g.Tanh(g.Mul(y, y)))) == launches(lambda g, y: g.Neg(y))


@every_way
def test_a_branch_may_test_a_size_that_came_from_data(options):
    def graph(g, x):
        kept = positive(g, x)
        return g.cond(g.Equal(g.Size(kept), 0), lambda: [-1.0], lambda: g.Gather(kept, [-1]))

    calls = [call(x=x) for x in (X, -abs(X), whole(40), X[:0])]
    _, compilations = check(build(graph, x=f32("n")), calls, **options)
    assert compilations[1] == compilations[-1]


@every_way
def test_two_sizes_from_data_broadcast_or_are_an_input_error(options):
    contents = build(lambda g, x: g.Add(positive(g, x), positive(g, g.Neg(x))), x=f32("n"))
    arrays = [[1, 2, -3, -4], [1, -3, -4], [1, 2, -3], [1]]
    model, _ = check(contents, [call(x=np.float32(x)) for x in arrays], **options)
    with pytest.raises(frit.InputError):
        results(model, x=np.float32([1, 2, 3, -1, -2]))
    assert_array_equal(results(model, x=X), [[5]])


@every_way
def test_an_empty_batch_keeps_its_other_sizes_in_a_branch_too(options):
    def graph(g, x, sizes, noise):
        def flat():
            return g.Reshape(x, g.Concat(sizes, [-1], axis=0))

        return flat(), g.cond(g.Greater(g.total(noise), 0.0), flat, flat)

    contents = build(graph, x=f32("n", "m"), sizes=tensor("int64", 1), noise=f32("k"))
    model = frit.load(contents, **options)
    for rows, size, shape in [(0, 0, (0, 3)), (2, 0, (2, 3)), (2, 6, (6, 1)), (0, 4, (4, 0))]:
        outputs = model.run(call(x=whole(rows, 3), sizes=[size], noise=X))
        assert [y.shape for y in outputs.values()] == [shape, shape]


@every_way
def test_a_slice_may_choose_between_a_size_and_the_end(options):
    def graph(g, x, y):
        size = g.Shape(y)
        return g.Slice(x, [0], g.Where(g.Equal(size, 0), [HIGHEST], size))

    calls = [call(x=whole(5), y=whole(size)) for size in (0, 3, 9)]
    check(build(graph, x=f32("n"), y=f32("m")), calls, **options)


@pytest.mark.parametrize("max_variants", [1, 8])
def test_a_size_from_float16_arithmetic_is_the_one_that_the_model_outputs(max_variants):
    def graph(g, s):
        count = g.cast(g.Mul(s, np.float16(0.1)), "int64")
        return count, g.Range(0, count, 1)

    model = frit.load(build(graph, s=tensor("float16")), max_variants=max_variants)
    for s in (10, 30, 75):
        count, steps = model.run({"s": np.float16(s)}).values()
        assert len(steps) == count


@pytest.mark.parametrize(
    ("apply", "bad", "words"),
    [
        (lambda g, x, s: g.Reshape(x, s), [4, 2], "s[0] is 4 and s[1] is 2"),
        (lambda g, x, s: g.Expand(x, s), [-2, 3], "s[0] is -2, but"),
        (lambda g, x, s: g.Slice(x, [0, 0], [2, 2], [0, 1], s), [1, 0], "s[1] is 0, but"),
    ],
)
def test_an_error_gives_the_elements_of_the_operand(apply, bad, words):
    model = frit.load(build(apply, x=f32("n", "m"), s=tensor("int64", 2)))
    with pytest.raises(frit.InputError) as caught:
        model.run(call(x=whole(2, 3), s=bad))
    assert words in str(caught.value)
