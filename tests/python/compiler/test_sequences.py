"""Sequences and optionals inside a graph."""

import numpy as np
import onnx
import pytest

import frit
from graphs import parse
from nested_graphs import call, check, every_way, results, whole
from oracles import assert_outputs_match, onnx_runtime

NUMBERS = "<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}>"
LOOP_INPUTS = "int64 i, bool go"


def model_of(inputs, outputs, nodes):
    return parse(f"({inputs}) => ({outputs}) {NUMBERS} {{ {nodes} }}")


def check_and_save(contents, calls, **options):
    """Runs `check`, and checks that the saved graph is standard ONNX with the same meaning."""
    saved = frit.load_graph(contents).to_bytes()
    assert [opset.domain for opset in onnx.load_from_string(saved).opset_import] == [""]
    expected = onnx_runtime(contents)(calls[0])
    assert_outputs_match(onnx_runtime(saved)(calls[0]), expected)
    assert_outputs_match(frit.compile(frit.load_graph(saved)).run(calls[0]), expected)
    return check(contents, calls, **options)


def assert_one_kernel(model):
    assert (model.stats.compilations, model.stats.launches) == (1, 1)


def test_a_list_with_constant_positions_costs_nothing():
    contents = model_of(
        "float[n, 3] x, float[n, 3] w",
        "float[] y",
        """a = SequenceEmpty()
        b = SequenceInsert(a, x)
        c = SequenceInsert(b, w, zero)
        same = Identity(c)
        length = SequenceLength(same)
        top = Sub(length, one)
        p = SequenceAt(same, top)
        d = SequenceInsert(same, p, last)
        e = SequenceErase(d)
        stacked = ConcatFromSequence<axis = -1, new_axis = 1>(e)
        y = Relu(stacked)""",
    )
    model, _ = check_and_save(contents, [call(x=whole(n, 3), w=whole(n, 3) + 1) for n in [2, 0, 5]])
    assert_one_kernel(model)


@pytest.mark.parametrize(
    "split",
    [
        "s = SplitToSequence<axis = 1>(x)",
        "s = SplitToSequence<axis = -1, keepdims = 0>(x)",
        "s = SplitToSequence<axis = 1, keepdims = 0>(x, one)",
        "s = SplitToSequence<axis = 1>(x, two)",
        """width = Shape<start = 1>(x)
        rest = Sub(width, two)
        head = Constant<value_ints = [2]>()
        sizes = Concat<axis = 0>(head, rest)
        s = SplitToSequence<axis = 1>(x, sizes)""",
    ],
    ids=["ones", "unbind", "pytorch's unbind", "twos", "computed sizes"],
)
@pytest.mark.parametrize("position", ["one", "last", "i"])
def test_a_part_of_a_split_is_a_slice_that_fuses(split, position):
    if position == "i" and "sizes" in split:
        position = "zero"
    contents = model_of(
        "float[n, m] x, int64 i",
        "float[] y",
        f"""{split}
        part = SequenceAt(s, {position})
        length = SequenceLength(s)
        scale = Cast<to = 1>(length)
        y = Mul(part, scale)""",
    )
    calls = [call(x=whole(n, m), i=i) for n, m, i in [(2, 4, 0), (0, 3, -2), (1, 8, 3), (3, 7, -1)]]
    assert_one_kernel(check(contents, calls)[0])


@every_way
def test_sizes_of_parts_may_be_data_of_any_length(options):
    contents = model_of(
        "float[2, m] x, int32[k] sizes, int64 i",
        "float[] part, float[] joined, int64 length",
        """s = SplitToSequence<axis = 1>(x, sizes)
        part = SequenceAt(s, i)
        length = SequenceLength(s)
        fewer = SequenceErase(s, i)
        moved = SequenceInsert(fewer, part, zero)
        joined = ConcatFromSequence<axis = 1>(moved)""",
    )
    rows = [([1, 2], 1), ([3], -1), ([2, 0, 1, 4], 1), ([1] * 2000, -7)]
    calls = [call(x=whole(2, sum(sizes)), sizes=np.int32(sizes), i=i) for sizes, i in rows]
    _, compilations = check_and_save(contents, calls, **options)
    assert compilations[0] == compilations[-1]


@pytest.mark.parametrize(
    "join", ["axis = 0", "axis = -1", "axis = 1, new_axis = 1", "axis = -1, new_axis = 1"]
)
@every_way
def test_appending_in_a_loop_compiles_once_for_all_lengths(join, options):
    contents = model_of(
        "float[t, n, 3] x",
        "float[] y, int64 length",
        f"""rows = SplitToSequence<keepdims = 0>(x)
        count = SequenceLength(rows)
        start = SequenceAt(rows, zero)
        empty = SequenceEmpty()
        all, end = Loop(count, "", empty, start) <body = step
                ({LOOP_INPUTS}, seq(float[]) list, float[] h)
                => (bool on, seq(float[]) longer, float[] next) {{
            on = Identity(go)
            row = SequenceAt(rows, i)
            next = Sub(row, h)
            longer = SequenceInsert(list, next)
        }}>
        joined = ConcatFromSequence<{join}>(all)
        y = Neg(joined)
        length = SequenceLength(all)""",
    )
    calls = [call(x=whole(t, n, 3)) for t, n in [(2, 2), (1, 1), (40, 5), (3, 0), (7, 3)]]
    _, compilations = check_and_save(contents, calls, **options)
    assert compilations[0] == compilations[-1]


@pytest.mark.parametrize("dtype", ["float", "double", "int16", "bool"])
def test_entries_may_differ_in_shape_and_rank(dtype):
    contents = model_of(
        f"{dtype} a, {dtype}[n] b, {dtype}[2, n, 2] c, int64 put, int64 drop, int64 pick",
        f"{dtype}[] y, {dtype}[] z",
        """s = SequenceConstruct(a, b)
        longer = SequenceInsert(s, c, put)
        shorter = SequenceErase(longer, drop)
        y = SequenceAt(shorter, pick)
        z = SequenceAt(s, pick)""",
    )
    like = {"float": "float32"}.get(dtype, dtype)
    calls = [
        call(put=put, drop=drop, pick=pick)
        | {name: whole(*shape).astype(like) for name, shape in [("b", [n]), ("c", [2, n, 2])]}
        | {"a": np.ones((), like)}
        for n, put in [(3, -2), (0, -1), (1, 0), (2, 1), (4, 2)]
        for drop in [-3, 1, 2]
        for pick in [-2, 1]
    ]
    check(contents, calls)


@every_way
@pytest.mark.parametrize("otherwise", ["SequenceConstruct(x, x)", "SplitToSequence(x)"])
def test_a_branch_may_give_a_sequence(otherwise, options):
    contents = model_of(
        "float[n] x",
        "float[] y, int64 length",
        f"""total = ReduceSum<keepdims = 0>(x)
        c = Cast<to = 9>(total)
        s = If(c) <
            then_branch = g () => (seq(float[]) p) {{ w = Neg(x) p = SequenceConstruct(w, x) }},
            else_branch = g () => (seq(float[]) q) {{ q = {otherwise} }}>
        y = SequenceAt(s, zero)
        length = SequenceLength(s)""",
    )
    calls = [call(x=x) for x in [[1.0, 2.0], [1.0, 2.0, -3.0], [0.0], [4.0]]]
    check_and_save(contents, calls, **options)


def test_a_carried_list_that_keeps_its_length_stays_in_its_values():
    contents = model_of(
        "float[n] x, int64 count",
        "float[] y",
        f"""pair = SequenceConstruct(x, x)
        final = Loop(count, "", pair) <body = step
                ({LOOP_INPUTS}, seq(float[]) list) => (bool on, seq(float[]) next) {{
            on = Identity(go)
            a = SequenceAt(list, zero)
            b = SequenceAt(list, one)
            c = Add(a, b)
            rest = SequenceErase(list, zero)
            next = SequenceInsert(rest, c)
        }}>
        y = ConcatFromSequence<axis = 0>(final)""",
    )
    _, compilations = check_and_save(contents, [call(x=whole(3), count=n) for n in [5, 0, 1]])
    assert compilations[-1] == 2


def test_nested_loops_may_grow_entries_of_growing_size():
    contents = model_of(
        "int64 count",
        "int64[] y, int64[] lengths",
        f"""seed = Range(zero, one, one)
        first = SequenceConstruct(seed)
        all, lengths = Loop(count, "", first) <body = outer
                ({LOOP_INPUTS}, seq(int64[]) a) => (bool on, seq(int64[]) b, int64 length) {{
            on = Identity(go)
            b = Loop(i, "", a) <body = inner
                    (int64 j, bool go2, seq(int64[]) c) => (bool on2, seq(int64[]) d) {{
                on2 = Identity(go2)
                entry = Range(j, i, one)
                d = SequenceInsert(c, entry, j)
            }}>
            length = SequenceLength(b)
        }}>
        y = ConcatFromSequence<axis = 0>(all)""",
    )
    _, compilations = check(contents, [call(count=count) for count in [4, 1, 9]])
    assert compilations[0] == compilations[-1]


@pytest.mark.parametrize("sequence", ["SequenceConstruct(x, w, x)", "SplitToSequence(x, two)"])
def test_a_map_runs_on_each_entry(sequence):
    contents = model_of(
        "float[n] x, float[m] w, float k",
        "float[] y, int64[] sizes",
        f"""s = {sequence}
        scaled, shapes = SequenceMap(s, k, s) <body = each
                (float[] a, float factor, float[] b) => (float[] c, int64[] shape) {{
            product = Mul(a, factor)
            c = Add(product, b)
            shape = Shape(a)
        }}>
        y = ConcatFromSequence<axis = 0>(scaled)
        sizes = ConcatFromSequence<axis = 0>(shapes)""",
    )
    calls = [call(x=whole(n), w=whole(m), k=3.0) for n, m in [(5, 2), (1, 0), (12, 7)]]
    _, compilations = check_and_save(contents, calls)
    assert compilations[0] == compilations[-1]


# The largest row so far, which is none at first.
BEST = model_of(
    "float[t, 3] x",
    "float[] y, bool found",
    f"""none = Optional<type = float[3]>()
    rows = SplitToSequence<keepdims = 0>(x)
    count = SequenceLength(rows)
    best = Loop(count, "", none) <body = step
            ({LOOP_INPUTS}, optional(float[3]) old) => (bool on, optional(float[3]) new) {{
        on = Identity(go)
        row = SequenceAt(rows, i)
        has = OptionalHasElement(old)
        new = If(has) <
            then_branch = g () => (optional(float[3]) p) {{
                so_far = OptionalGetElement(old)
                larger = Max(so_far, row)
                p = Optional(larger)
            }},
            else_branch = g () => (optional(float[3]) q) {{ q = Optional(row) }}>
    }}>
    found = OptionalHasElement(best)
    y = If(found) <then_branch = g () => (float[] a) {{ a = OptionalGetElement(best) }},
                   else_branch = g () => (float[] b) {{ b = Identity(x) }}>""",
)


@every_way
def test_a_loop_may_carry_an_optional(options):
    check_and_save(BEST, [call(x=whole(t, 3)) for t in [3, 1, 8]], **options)
    y, found = results(frit.load(BEST, **options), x=whole(0, 3))
    assert (y.shape, found) == ((0, 3), False)


@every_way
def test_an_optional_sequence_fails_only_the_call_that_opens_an_empty_one(options):
    contents = model_of(
        "float[n] x, bool c",
        "int64 length",
        """o = If(c) <
            then_branch = g () => (optional(seq(float[])) p) {
                s = SequenceConstruct(x, x)
                p = Optional(s)
            },
            else_branch = g () => (optional(seq(float[])) q) {
                q = Optional<type = seq(float[])>()
            }>
        [open] list = OptionalGetElement(o)
        length = SequenceLength(list)""",
    )
    model, _ = check_and_save(contents, [call(x=whole(2), c=True)], **options)
    with pytest.raises(frit.InputError, match=r"'open'.*has an element"):
        results(model, x=whole(2), c=False)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("s = SequenceConstruct(x, x) y = SequenceAt(s, i)", "range"),
        ("s = SplitToSequence(x, two) y = SequenceAt(s, i)", "range"),
        ("s = SequenceConstruct(x) t = SequenceInsert(s, x, i) y = SequenceAt(t, zero)", "range"),
        ("s = SequenceConstruct(x) t = SequenceErase(s, i) y = SequenceAt(t, zero)", "range"),
        ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "empty"),
        ("s = SplitToSequence(x, two) y = ConcatFromSequence<axis = 0, new_axis = 1>(s)", "join"),
        ("s = SplitToSequence(x) y = ConcatFromSequence<axis = 1>(s)", "axis 1"),
        ("j = Neg(i) s = SplitToSequence(x, j) y = SequenceAt(s, zero)", "positive"),
        ("j = Range(zero, i, one) s = SplitToSequence(x, j) y = SequenceAt(s, zero)", "add up"),
    ],
)
def test_what_a_sequence_cannot_do_fails_the_call(nodes, words):
    model = frit.load(model_of("float[n] x, int64 i", "float[] y", nodes))
    with pytest.raises(frit.InputError, match=words):
        results(model, x=whole(3), i=2)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("s = SequenceConstruct(x) y = Neg(s)", "needs a tensor"),
        ("y = SequenceAt(x, zero)", "needs a sequence"),
        ("o = Optional() y = OptionalGetElement(o)", "input or a type"),
        ("s = SequenceConstruct(x) y = SequenceAt(s, two)", "range"),
    ],
)
def test_a_misused_sequence_is_refused(nodes, words):
    with pytest.raises(frit.ModelError, match=words):
        frit.load(model_of("float[n] x", "float[] y", nodes))
