"""A call that takes too long or too much memory stops, and leaves its model usable."""

import os
import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_child, process_status
from graphs import parse

# Each graph takes `n`, gives n + 1 for a small `n`, and runs for hours on a large `n`.
ENDLESS = {
    "loop": """
        y = Loop(n, yes, one) <body = step (int64 i, bool go, float a) => (bool on, float b) {
            on = Identity(go)
            b = Add(a, one)
        }>""",
    "loop with no kernel": """
        z = Loop(n, yes, one) <body = step (int64 i, bool go, float a) => (bool go, float a) {}>
        count = Cast<to = 1>(n)
        y = Add(z, count)""",
    "one sum": """
        size = Unsqueeze(n, first)
        ones = Expand(one, size)
        sum = ReduceSum<keepdims = 0>(ones)
        y = Add(sum, one)""",
    "one scatter": """
        size = Unsqueeze(n, first)
        places = Expand(zero, size)
        ones = Expand(one, size)
        start = Unsqueeze(one, first)
        sums = ScatterElements<reduction = "add">(start, places, ones)
        y = Squeeze(sums)""",
}
HOURS = 2**46


def endless(kind, threads=0):
    constants = "<bool yes = {1}, float one = {1}, int64 zero = {0}, int64[1] first = {0}>"
    text = f"(int64 n) => (float y) {constants} {{ {ENDLESS[kind]} }}"
    return frit.load(parse(text), threads=threads)


def ring_soon(handler):
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)


def press_control_c(*_):
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("kind", ENDLESS)
@in_child
def test_a_timeout_and_control_c_stop_a_call(kind):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = endless(kind)
    start = time.monotonic()
    with pytest.raises(frit.ResourceError, match=r"timeout of 0\.1 s"):
        model.run({"n": HOURS}, timeout=0.1)
    assert time.monotonic() - start >= 0.1
    ring_soon(press_control_c)
    with pytest.raises(KeyboardInterrupt):
        model.run({"n": HOURS})
    assert model.run({"n": 5}, timeout=100)["y"] == 6


@pytest.mark.parametrize("threads", [1, 3])
@in_child
def test_a_timeout_stops_a_kernel_of_many_items(threads):
    text = """(float[n, 1] x, float[m] y) => (float[n, 1] z) <int64[1] last = {1}> {
        sums = Add(x, y)
        z = ReduceMax(sums, last)
    }"""
    model = frit.load(parse(text), threads=threads)
    x = np.ones((1 << 24, 1), np.float32)
    with pytest.raises(frit.ResourceError, match="timeout"):
        model.run({"x": x, "y": x[: 1 << 21, 0]}, timeout=0.1)


@in_child
def test_a_timeout_stops_a_native_kernel():
    model = frit.load(
        parse("""(float[1, n, 4] boxes, float[1, 1, n] scores, int64 most) => (int64[] kept) {
            kept = NonMaxSuppression(boxes, scores, most)
        }""")
    )
    count = 1 << 21
    apart = np.arange(count, dtype=np.float32)[None, :, None] + np.float32([0, 0, 1, 1])
    inputs = {"boxes": apart, "scores": np.ones((1, 1, count), np.float32), "most": count}
    with pytest.raises(frit.ResourceError, match="timeout"):
        model.run(inputs, timeout=0.5)


@in_child
def test_control_c_stops_whatever_runs_a_model_or_an_operator():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = endless("loop")
    vast = np.broadcast_to(np.float32(1), (HOURS,))
    for call in [
        lambda: model.prepare({"n": HOURS}),
        lambda: model.profile({"n": HOURS}),
        lambda: frit.ops.reduce_sum(vast),
    ]:
        ring_soon(press_control_c)
        with pytest.raises(KeyboardInterrupt):
            call()


@in_child
def test_a_signal_that_is_handled_lets_the_call_go_on():
    rings = []
    model = endless("one sum")
    ring_soon(lambda *_: rings.append(model.run({"n": 2})["y"]))
    with pytest.raises(frit.ResourceError, match="timeout"):
        model.run({"n": HOURS}, timeout=1)
    assert rings == [3]


@in_child
def test_an_empty_input_with_countless_rows_takes_no_time():
    model = frit.load(
        parse("""(float[a, b] x) => (float[a, b] y, float sum) {
            y = Softmax(x)
            sum = ReduceSum<keepdims = 0>(x)
        }""")
    )
    for shape in [(HOURS, 0), (0, HOURS)]:
        y, total = model.run({"x": np.empty(shape, np.float32)}, timeout=60).values()
        assert (y.shape, total) == (shape, 0)


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "soon"])
def test_a_timeout_is_a_positive_number(timeout):
    with pytest.raises(frit.InputError, match="timeout"):
        endless("loop").run({"n": 1}, timeout=timeout)


@pytest.mark.parametrize("limit", [-1, 1.5, "1GB", 2**64])
def test_a_memory_limit_is_a_number_of_bytes(limit):
    with pytest.raises(frit.InputError, match="memory_limit"):
        frit.load(parse("(float x) => (float y) { y = Neg(x) }"), memory_limit=limit)


MEGABYTE = 1 << 20
# Each graph needs 4 bytes or more for each element of x, in another kind of place.
HUNGRY = {
    "output": "y = Neg(x)",
    "between kernels": "sums = CumSum(x, zero)\n y = ReduceMax(sums)",
    "native scratch": "n = Shape(x)\n k = Div(n, five)\n y, at = TopK(x, k)",
    "size from data": "at = NonZero(x)\n last = ReduceMax(at)\n y = Cast<to = 1>(last)",
    "loop's stack": """
        n = Size(x)
        all = Loop(n, "") <body = step (int64 i, bool go) => (bool go, float entry) {
            entry = Cast<to = 1>(i)
        }>
        y = ReduceMax(all)""",
}


@pytest.mark.parametrize("place", HUNGRY)
def test_a_call_stays_within_its_memory_limit(place):
    constants = "<int64 zero = {0}, int64 five = {5}>"
    text = f"(float[a] x) => (float[] y) {constants} {{ {HUNGRY[place]} }}"
    limited = frit.load(parse(text), memory_limit=MEGABYTE)
    with pytest.raises(frit.ResourceError, match=f"memory_limit is {MEGABYTE}"):
        limited.run({"x": np.ones(MEGABYTE // 3, np.float32)})
    # What the caller keeps does not count against later calls.
    small = {"x": np.ones(MEGABYTE // 32, np.float32)}
    for y in [limited.run(small)["y"] for _ in range(10)]:
        assert_array_equal(y, frit.load(parse(text)).run(small)["y"])


@in_child
def test_a_call_that_the_system_refuses_memory_leaves_the_model_usable():
    model = frit.load(parse("(float[a, 1] x, float[b] y) => (float[a, b] z) { z = Add(x, y) }"))
    for count in [1 << 16, 1 << 22]:
        ones = np.ones(count, np.float32)
        with pytest.raises(frit.ResourceError, match="memory"):
            model.run({"x": ones[:, None], "y": ones})
    with pytest.raises(frit.ResourceError, match="memory"):
        model.run({"x": ones[:1, None], "y": np.broadcast_to(ones[0], (2**40,))})
    assert model.run({"x": ones[:1, None], "y": ones[:2]})["z"].tolist() == [[2, 2]]


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@in_child
def test_the_copy_of_an_input_keeps_to_the_limits(dtype):
    model = parse("(float[a, b] x) => (float[] y) { y = ReduceMax(x) }")
    repeated = {"x": np.broadcast_to(np.ones(1, dtype), (20_000, 20_000))}
    with pytest.raises(frit.ResourceError, match="memory_limit"):
        frit.load(model, memory_limit=MEGABYTE).run(repeated)
    with pytest.raises(frit.ResourceError, match="timeout"):
        frit.load(model).run(repeated, timeout=0.01)
    assert process_status("VmHWM") < 1000 * MEGABYTE
