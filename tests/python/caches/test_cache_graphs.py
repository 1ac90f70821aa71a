"""Which outputs are caches, and what becomes of caches under threads, failures and limits."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from decoders import address, normal
from graphs import DTYPES, Graph, parse
from seeded import RANDOM

APPEND = parse("""(float[2, n, 8] past, float[2, m, 8] new) => (float[] present) {
    present = Concat<axis = 1>(past, new) }""")


def append(model, past, count=1, **more):
    new = normal(2, count, 8)
    present = model.run({"past": past, "new": new} | more)["present"]
    assert_array_equal(present, np.concatenate([past, new], 1))
    return present


def shared_cache(model, length=4, **more):
    return append(model, append(model, normal(2, length - 2, 8), **more), **more)


@pytest.mark.parametrize(
    ("dtype", "axis"), [*((dtype, 1) for dtype in DTYPES), ("float32", 0), ("int64", -1)]
)
def test_a_cache_may_have_any_dtype_and_axis(dtype, axis):
    graph, shape = Graph(), [3, 3, 3]
    shape[axis] = None
    parts = [graph.input(name, dtype, shape) for name in "abc"]
    model = frit.load(graph.finish(graph.op("Concat", *parts, axis=axis)))
    history = [normal(3, 3, 3).astype(dtype)]
    for _ in range(4):
        new = np.abs(9 * normal(3, 3, 3)).astype(dtype)
        one = new.take([1], axis)
        (present,) = model.run({"a": history[-1], "b": new, "c": one}).values()
        assert_array_equal(present, np.concatenate([history[-1], new, one], axis))
        history.append(present)
    assert address(history[-1]) == address(history[-3])


def test_the_entries_may_be_constants_sizes_or_the_past_itself():
    model = frit.load(
        parse("""(int64[n] past) => (int64[] present) <int64[2] pair = {7, 8}> {
            size = Shape(past)
            present = Concat<axis = 0>(past, pair, size, past) }""")
    )
    past = np.arange(2)
    for _ in range(4):
        present = model.run({"past": past})["present"]
        assert_array_equal(present, [*past, 7, 8, len(past), *past])
        past = present


def test_other_nodes_may_read_the_past_and_the_present():
    model = frit.load(
        parse("""(float[2, n, 8] past, float[2, m, 8] new)
            => (float[] present, float[] again, float[] twin, float[] sums, float[] flat)
            <int64[1] all = {-1}, int64 one = {1}> {
            present = Concat<axis = 1>(past, new)
            again = Identity(present)
            twin = Concat<axis = 1>(past, past)
            sums = CumSum(present, one)
            flat = Reshape(past, all) }""")
    )
    pasts = [normal(2, 100, 8)]
    for _ in range(3):
        past, new = pasts[-1], normal(2, 1, 8)
        outputs = model.run({"past": past, "new": new})
        present = np.concatenate([past, new], 1)
        assert_array_equal(outputs["present"], present)
        assert_array_equal(outputs["again"], present)
        assert_array_equal(outputs["twin"], np.concatenate([past, past], 1))
        assert_array_equal(outputs["flat"], past.ravel())
        np.testing.assert_allclose(outputs["sums"], present.cumsum(1), atol=1e-4)
        assert not np.shares_memory(outputs["again"], outputs["present"])
        pasts.append(outputs["present"])
    assert address(pasts[-1]) == address(pasts[-2])


def test_a_cache_that_a_native_kernel_reads_is_copied_and_explained():
    model = frit.load(
        parse("""(float[2, n, 8] past, float[2, m, 8] new) => (float[] present, float[] distinct) {
            present = Concat<axis = 1>(past, new)
            distinct = Unique<axis = 1>(present) }""")
    )
    assert append(model, shared_cache(model)).flags.writeable
    assert "a cache is copied if" in model.explain()


def test_an_output_that_goes_on_to_another_model_is_not_fed_back():
    first, second = frit.load(APPEND), frit.load(APPEND)
    assert append(second, append(first, normal(2, 3, 8))).flags.writeable


def test_a_direct_call_gives_ordinary_arrays():
    joined = normal(2, 3)
    for _ in range(3):
        joined = frit.ops.concat([joined, joined], axis=1)
    assert joined.flags.writeable
    assert joined.flags.c_contiguous


def test_no_order_of_steps_slices_and_drops_changes_a_living_array():
    model, steps_in_place = frit.load(APPEND), 0
    first = normal(2, 0, 8)
    living = [(first, first.copy())]
    for _ in range(2000):
        past = living[-1 if RANDOM.random() < 0.5 else RANDOM.integers(len(living))][0]
        if RANDOM.random() < 0.8:
            array = append(model, past, RANDOM.integers(3))
            steps_in_place += address(array) == address(past)
        else:
            array = past[:, RANDOM.integers(2) : past.shape[1] - RANDOM.integers(3)]
        living.append((array, array.copy()))
        if len(living) > 5:
            del living[RANDOM.integers(len(living))]
        for array, snapshot in living:
            assert np.array_equal(array, snapshot)
    assert steps_in_place > 500


def test_threads_may_continue_one_cache():
    model, barrier = frit.load(APPEND, threads=1), threading.Barrier(4)

    def go_on(past, value):
        barrier.wait()
        for _ in range(3):
            past = model.run({"past": past, "new": np.full((2, 2, 8), value, np.float32)})[
                "present"
            ]
        return past

    with ThreadPoolExecutor(4) as pool:
        for _ in range(100):
            root = shared_cache(model)
            ends = list(pool.map(go_on, [root] * 4, range(4)))
            assert [address(end) for end in ends].count(address(root)) == 1
            for value, end in enumerate(ends):
                assert_array_equal(end, np.concatenate([root, np.full((2, 6, 8), value)], 1))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("rows", "length"), [(3, 30_001), (30_001, 3)])
def test_a_long_copy_is_shared_among_threads(threads, rows, length):
    text = "(float[r, n] a, float[r, m] b) => (float[] y) { y = Concat<axis = 1>(a, b) }"
    a, b = normal(rows, length + 2)[:, :length], normal(rows, length)
    y = frit.load(parse(text), threads=threads).run({"a": a, "b": b})["y"]
    assert_array_equal(y, np.concatenate([a, b], 1))


# The Gather and the Loop read the present, so they fail after the new entries have been written.
MAY_FAIL = parse("""(float[2, n, 8] past, float[2, m, 8] new, int64 index, int64 trips)
    => (float[] present, float[] last) <bool yes = {1}> {
    present = Concat<axis = 1>(past, new)
    entry = Gather<axis = 1>(present, index)
    last = Loop(trips, yes, entry) <body = b(int64 i, bool go, float[2, 8] x)
        => (bool on, float[2, 8] y) { on = Identity(go) y = Neg(x) }> }""")


@pytest.mark.parametrize(
    ("change", "timeout", "error"),
    [({"index": 99}, None, frit.InputError), ({"trips": 1 << 60}, 0.05, frit.ResourceError)],
)
def test_a_failed_call_leaves_the_cache_as_it_was(change, timeout, error):
    model, more = frit.load(MAY_FAIL), {"index": 0, "trips": 1}
    past = shared_cache(model, **more)
    expected = past.copy()
    with pytest.raises(error):
        model.run({"past": past, "new": normal(2, 3, 8)} | more | change, timeout=timeout)
    assert_array_equal(past, expected)
    assert address(append(model, past, **more)) == address(past)


def test_room_to_grow_stays_within_the_memory_limit():
    """The limit holds 1,010 entries, and no room beside a thousand."""
    model = frit.load(APPEND, memory_limit=1010 * 64 + 256)
    past = append(model, normal(2, 999, 8))
    for _ in range(10):
        past = append(model, past)
        assert past.flags.c_contiguous
    with pytest.raises(frit.ResourceError, match="memory_limit"):
        append(model, past, 10)


def test_a_cache_grows_in_the_users_own_buffer():
    model, buffer = frit.load(APPEND, memory_limit=1024), normal(2, 300, 8)
    expected = buffer.copy()
    for length in range(200, 204):
        expected[:, length : length + 1] = new = normal(2, 1, 8)
        model.run(
            {"past": buffer[:, :length], "new": new}, out={"present": buffer[:, : length + 1]}
        )
        assert_array_equal(buffer, expected)


OVERLAPS = {
    "shifted": lambda buffer: (buffer[:, 1:4], normal(2, 2, 8), buffer[:, :5]),
    "other strides": lambda b: (b.ravel()[:48].reshape(2, 3, 8), normal(2, 2, 8), b[:, :5]),
    "the entries too": lambda buffer: (buffer[:, :3], buffer[:, 4:2:-1], buffer[:, :5]),
    "only the entries": lambda buffer: (normal(2, 3, 8), buffer[:, :2], buffer[:, :5]),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_out_may_overlap_the_inputs_in_any_way(overlap):
    past, new, out = OVERLAPS[overlap](normal(2, 6, 8))
    expected = np.concatenate([past, new], 1)
    frit.load(APPEND).run({"past": past, "new": new}, out={"present": out})
    assert_array_equal(out, expected)


def test_a_shared_cache_may_go_on_in_out():
    model = frit.load(APPEND)
    past, new = shared_cache(model), normal(2, 1, 8)
    for out in normal(2, 5, 8), normal(2, 5, 16)[..., ::2]:
        model.run({"past": past, "new": new}, out={"present": out})
        assert_array_equal(out, np.concatenate([past, new], 1))


PASSED_THROUGH = {
    "alone": """(float[2, n, 8] memory, bool[1] cached) => (float[] same, float[] total) {
        same = Identity(memory)
        total = ReduceMax(memory) }""",
    "fixed sizes": """(float[2, 100, 8] memory, bool[1] cached) => (float[] same, float[] total) {
        same = Identity(memory)
        total = ReduceMax(memory) }""",
    "in a merged decoder": """(float[2, n, 8] memory, bool[1] cached)
        => (float[] same, float[] total) {
        same, total = If(cached) <
            then_branch = t() => (float[] a, float[] b) {
                a = Identity(memory)
                b = ReduceMax(memory) },
            else_branch = e() => (float[] c, float[] d) { c = Neg(memory) d = ReduceMin(memory) }>
        }""",
}


@pytest.mark.parametrize("form", PASSED_THROUGH)
def test_an_input_that_is_passed_through_is_shared_once_it_is_fed_back(form):
    model, history = frit.load(parse(PASSED_THROUGH[form])), [normal(2, 100, 8)]
    expected = history[0].copy()
    for _ in range(5):
        outputs = model.run({"memory": history[-1], "cached": np.array([True])})
        assert outputs["total"].item() == expected.max()
        history.append(outputs["same"])
    # The user may still write to the first input and the first output.
    history[0][:] = history[1][:] = 0
    for array in history[2:]:
        assert_array_equal(array, expected)
        assert address(array) == address(history[2])
        assert not array.flags.writeable


def test_a_small_state_that_is_passed_through_stays_writable():
    model = frit.load(parse("(float[4] state) => (float[4] same) { same = Identity(state) }"))
    state = normal(4)
    for _ in range(3):
        state = model.run({"state": state})["same"]
    assert state.flags.writeable


def test_a_square_transpose_is_not_passed_through():
    model = frit.load(parse("(float[n, n] x) => (float[n, n] y) { y = Transpose(x) }"))
    x = normal(40, 40)
    for _ in range(3):
        x, expected = model.run({"x": x})["y"], x.T
        assert_array_equal(x, expected)
