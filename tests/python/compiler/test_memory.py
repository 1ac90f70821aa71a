"""Memory follows the job: the order of steps, the frames before a cut, and sequences that grow.

`memory_limit` counts exactly what a call holds, so a call that passes under one needs no more."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_child
from graphs import with_constants
from oracles import assert_outputs_match, onnx_runtime
from seeded import RANDOM

MIB = 1 << 20


def whole_numbers(*shape):
    return RANDOM.integers(-3, 4, shape).astype(np.float32)


def check_within(limit, contents, inputs, **options):
    model = frit.load(contents, memory_limit=limit, **options)
    for _ in range(2):
        assert_outputs_match(model.run(inputs), onnx_runtime(contents)(inputs))


READERS = {
    "native": ["v{i}, i{i} = TopK(d{i}, k)"],
    "kernel": ["v{i} = ReduceMax(d{i}, first)"],
    "two_readers": [
        "t{i}, i{i} = TopK(d{i}, k)",
        "m{i} = ReduceMax(d{i})",
        "v{i} = Sub(t{i}, m{i})",
    ],
    "chain": ["e{i} = CumSum(d{i}, one)", "v{i}, i{i} = TopK(e{i}, k)"],
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("written", ["chunk_by_chunk", "layer_by_layer"])
def test_one_chunk_is_used_up_before_the_next_is_made(reader, written):
    layers = ["d{i} = MatMul(q{i}, w)", *READERS[reader]]
    if written == "chunk_by_chunk":
        nodes = [layer.format(i=i) for i in range(16) for layer in layers]
    else:
        nodes = [layer.format(i=i) for layer in layers for i in range(16)]
    contents = with_constants(
        f"""(float[4096, 8] x) => (float[] y) {{
            {", ".join(f"q{i}" for i in range(16))} = Split<num_outputs = 16>(x)
            {" ".join(nodes)}
            y = Concat<axis = 0>({", ".join(f"v{i}" for i in range(16))})
        }}""",
        w=whole_numbers(8, 1024),
        k=[2],
        first=[0],
        one=1,
    )
    # Each of the 16 products takes 1 MiB.
    check_within(3 * MIB, contents, {"x": whole_numbers(4096, 8)})


def routed_layers(count):
    """Each layer adds to the rows whose first element is positive. It takes x0 and gives `last`."""
    layer = """first{i} = Gather<axis = 1>(x{i}, zero)  is_routed{i} = Greater(first{i}, nought)
        found{i} = NonZero(is_routed{i})  places{i} = Transpose(found{i})
        rows{i} = GatherND(x{i}, places{i})  wide{i} = MatMul(rows{i}, up)  sign{i} = Sign(wide{i})
        narrow{i} = MatMul(sign{i}, down)  change{i} = Sign(narrow{i})
        x{next} = ScatterND<reduction = "add">(x{i}, places{i}, change{i})"""
    nodes = " ".join(layer.format(i=i, next=i + 1) for i in range(count))
    return f"{nodes} last = Identity(x{count})"


@pytest.mark.parametrize("max_variants", [1, 8])
@pytest.mark.parametrize("is_in_loop", [False, True])
def test_what_lies_before_a_cut_is_freed(is_in_loop, max_variants):
    if is_in_loop:
        text = f"""(float[n, 64] x) => (float[] y) {{
            y = Loop(three, "", x) <body = b(int64 i, bool go, float[n, 64] x0)
                => (bool on, float[] last) {{ on = Identity(go)  {routed_layers(16)} }}> }}"""
    else:
        text = f"(float[n, 64] x0) => (float[] last) {{ {routed_layers(16)} }}"
    contents = with_constants(
        text,
        up=whole_numbers(64, 256),
        down=whole_numbers(256, 64),
        zero=0,
        three=3,
        nought=np.float32(0),
    )
    # Each layer's result takes 1 MiB, and its other values up to 5.
    inputs = {"x" if is_in_loop else "x0": whole_numbers(4096, 64)}
    check_within(10 * MIB, contents, inputs, max_variants=max_variants)


# Each function turns the sequence `s` into `u` in iteration `i`, with the vector `x` at hand.
APPENDS = {
    "plain": "u = SequenceInsert(s, x)",
    "twice": "t = SequenceInsert(s, x)  u = SequenceInsert(t, x)",
    "at_the_length": "end = SequenceLength(s)  u = SequenceInsert(s, x, end)",
    "after_reading_the_last": "z = SequenceAt(s, back)  w = Neg(z)  u = SequenceInsert(s, w)",
    "push_twice_and_pop": """t = SequenceInsert(s, x)  v = SequenceInsert(t, x)
        u = SequenceErase(v)""",
    "after_a_cut": """k = NonZero(x)  w = Gather(x, k)  v = Squeeze(w, front)
        u = SequenceInsert(s, v)""",
    "in_a_branch": """r = Mod(i, two)  is_odd = Cast<to = 9>(r)
        u = If(is_odd) <then_branch = t() => (seq(float[]) a) { a = SequenceInsert(s, x) },
                        else_branch = e() => (seq(float[]) c) { c = Identity(s) }>""",
    "before_a_cut_and_two_branches": """t = SequenceInsert(s, x)  k = NonZero(x)
        top = ReduceMax<keepdims = 0>(k)  is_late = Greater(top, i)
        v = If(is_late) <then_branch = t() => (seq(float[]) a) { a = Identity(t) },
                         else_branch = e() => (seq(float[]) c) { c = Identity(t) }>
        u = If(is_late) <then_branch = t() => (seq(float[]) a) { a = Identity(v) },
                         else_branch = e() => (seq(float[]) c) { c = Identity(v) }>""",
    "in_an_inner_loop": """u = Loop(two, "", s) <body = inner(int64 j, bool more, seq(float[]) p)
        => (bool still, seq(float[]) q) { still = Identity(more)  q = SequenceInsert(p, x) }>""",
}


def appending(way):
    return with_constants(
        f"""(float[m] x, int64 count) => (float[] y) {{
            start = SequenceConstruct(x)
            all = Loop(count, "", start) <body = b(int64 i, bool go, seq(float[]) s)
                => (bool on, seq(float[]) u) {{ on = Identity(go)  {APPENDS[way]} }}>
            y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
        }}""",
        two=2,
        back=-1,
        front=[0],
    )


def appended(way, x, count):
    if way == "after_reading_the_last":
        return np.outer((-1) ** np.arange(count + 1), x)
    added = {"twice": 2 * count, "in_an_inner_loop": 2 * count, "in_a_branch": count // 2}
    return np.tile(x, (1 + added.get(way, count), 1))


@pytest.mark.parametrize("way", APPENDS)
@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"max_variants": 1}], ids=str)
@in_child
def test_appending_does_not_copy_the_sequence(way, options):
    """With a copy at each append, the longest call would move over 10 TB, and never end."""
    model, x = frit.load(appending(way), **options), np.arange(1, 65, dtype=np.float32)
    for count in [0, 1, 2, 7, 400_000, 3]:
        y = model.run({"x": x, "count": np.int64(count)})["y"]
        assert_array_equal(y, appended(way, x, count))


def test_a_sequence_that_is_read_again_keeps_its_entries():
    contents = with_constants(
        """(float[m] x, int64 count) => (float[] y, float[] z) {
            start = SequenceConstruct(x)
            kept, other = Loop(count, "", start, start)
                <body = b(int64 i, bool go, seq(float[]) s, seq(float[]) unused)
                    => (bool on, seq(float[]) a, seq(float[]) c) {
                    on = Identity(go)
                    step = Cast<to = 1>(i)
                    up = Add(x, step)
                    down = Sub(x, step)
                    a = SequenceInsert(s, up)
                    c = SequenceInsert(s, down)
                }>
            longer = SequenceInsert(kept, x)
            shorter = SequenceErase(kept)
            first = ConcatFromSequence<axis = 0>(longer)
            second = ConcatFromSequence<axis = 0>(shorter)
            third = ConcatFromSequence<axis = 0>(kept)
            y = Concat<axis = 0>(first, second, third)
            z = ConcatFromSequence<axis = 0>(other)
        }"""
    )
    for count in [1, 2, 9]:
        check_within(MIB, contents, {"x": whole_numbers(3), "count": np.array(count)})


def branching_layers(count, is_beside_a_sequence):
    """A loop whose body has `count` branches in a row, each decided by a kernel."""
    layer = """top{i} = ReduceMax<keepdims = 0>(v{i})  is_high{i} = Greater(top{i}, nought)
        v{next} = If(is_high{i}) <then_branch = t() => (float[] a) {{ a = Neg(v{i}) }},
                                  else_branch = e() => (float[] c) {{ c = Abs(v{i}) }}>"""
    layers = " ".join(layer.format(i=i, next=i + 1) for i in range(count))
    extra = "u = SequenceInsert(s, top0)" if is_beside_a_sequence else "u = Identity(s)"
    return with_constants(
        f"""(float[n] x) => (float[] y, int64 length) {{
            start = SequenceConstruct(nought)
            y, all = Loop(two, "", x, start) <body = b(int64 i, bool go, float[] v0, seq(float) s)
                => (bool on, float[] v{count}, seq(float) u) {{
                    on = Identity(go) {layers} {extra} }}>
            length = SequenceLength(all)
        }}""",
        two=2,
        nought=np.float32(0),
    )


@pytest.mark.parametrize("is_beside_a_sequence", [False, True])
def test_the_results_of_branches_in_a_loop_share_memory(is_beside_a_sequence):
    check_within(
        8 * MIB, branching_layers(32, is_beside_a_sequence), {"x": whole_numbers(MIB // 4)}
    )


def test_a_value_that_a_loop_has_shrunk_lets_go_of_its_memory():
    halving = """y{i} = Loop(times, "", x) <body = b(int64 i, bool go, float[] v)
        => (bool on, float[] w) {{ on = Identity(go)  w = Slice(v, front, end, front, two) }}>"""
    contents = with_constants(
        f"""(float[n] x, int64 times) => ({", ".join(f"float[] y{i}" for i in range(16))}) {{
            {" ".join(halving.format(i=i) for i in range(16))}
        }}""",
        front=[0],
        end=[1 << 40],
        two=[2],
    )
    check_within(4 * MIB, contents, {"x": whole_numbers(MIB), "times": np.array(17)})


@pytest.mark.parametrize(
    ("node", "shape", "limit"),
    [
        ("y, places = TopK(x, k)", (16, MIB // 4), MIB),
        ("y = DFT(x)", (64, 8192, 2), 13 * MIB),
    ],
)
def test_many_threads_need_little_more_memory_than_one(node, shape, limit):
    contents = with_constants(f"(float{list(shape)} x) => (float[] y) {{ {node} }}", k=[3])
    inputs = {"x": whole_numbers(*shape)}
    y = frit.load(contents, memory_limit=limit, threads=16).run(inputs)["y"]
    assert_array_equal(y, frit.load(contents, threads=1).run(inputs)["y"])
