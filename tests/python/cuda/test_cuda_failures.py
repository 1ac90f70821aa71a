"""A call that fails says why, and leaves its model usable."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_cuda_child
from cuda_models import LOOKUP, NEGATE, whole_numbers
from device_arrays import ForeignArray, counted, counter
from graphs import parse

TWO_CHECKS = parse("""(int64[n] x, int64[n] i, int64[n] d) => (int64[] y) {
    picked = Gather(x, i) distinct = Unique(d) quotient = Div(picked, d)
    y = Concat<axis = 0>(quotient, distinct) }""")
FILL = parse("""(int64[1] n) => (float[] y) <float one = {1}> { y = Expand(one, n) }""")

STACK = parse("""(int64 n, float[k] x) => (y) <bool yes = {1}> {
    y = Loop(n, yes) <body = step (int64 i, bool go) => (bool on, float[?] entry) {
        on = Identity(go) entry = Identity(x) }> }""")

# Each graph gives n + 1 for a small `n`, and runs for hours on a large `n`.
ENDLESS = {
    "loop": """
        y = Loop(n, yes, one) <body = step (int64 i, bool go, float a) => (bool on, float b) {
            on = Identity(go) b = Add(a, one) }>""",
    "one sum": """size = Unsqueeze(n, first) ones = Expand(one, size)
        sum = ReduceSum<keepdims = 0>(ones) y = Add(sum, one)""",
    "one scatter": """size = Unsqueeze(n, first) places = Expand(zero, size)
        ones = Expand(one, size) start = Unsqueeze(one, first)
        sums = ScatterElements<reduction = "add">(start, places, ones) y = Squeeze(sums)""",
}


@pytest.mark.parametrize(("i", "d"), [([0, 2], [1, 1]), ([0, 1], [1, 0]), ([-3, 1], [1, 1])])
def test_a_failed_check_has_the_cpus_message(i, d):
    x = np.int64([6, 8])
    messages = []
    for device in ["cpu", "cuda"]:
        model = frit.load(TWO_CHECKS, device=device)
        with pytest.raises(frit.InputError) as raised:
            model.run({"x": x, "i": np.int64(i), "d": np.int64(d)})
        messages.append(str(raised.value))
        y = model.run({"x": x, "i": np.int64([1, 0]), "d": np.int64([2, 2])})["y"]
        assert_array_equal(y, [4, 3, 2])
    assert messages[0] == messages[1]


def test_a_bad_index_is_refused_where_outputs_stay_on_the_gpu():
    with pytest.raises(frit.InputError, match="Gather"):
        frit.load(LOOKUP, device="cuda").run({"i": frit.to_device(np.int64([3]), "cuda")})


def test_the_memory_limit_counts_outputs_and_copies_of_inputs():
    model = frit.load(NEGATE, device="cuda", memory_limit=6000)
    x = whole_numbers(32, 32)
    for copied in [x, ForeignArray(x, np.transpose)]:
        with pytest.raises(frit.ResourceError, match="memory_limit is 6000"):
            model.run({"x": copied})
    assert_array_equal(model.run({"x": ForeignArray(x)})["y"].numpy(), -x)


@pytest.mark.emulator
@pytest.mark.parametrize("bound", ["memory_limit", "the GPU"])
@in_cuda_child
def test_a_stacks_room_to_grow_stays_within_the_memory_that_there_is(bound):
    # 17 entries and their result fit, but not a stack that has doubled from 16 entries to 32.
    x = whole_numbers(1 << 18)
    limit = 44 * x.nbytes
    os.environ["CUDA_EMULATOR_MEMORY"] = str(limit if bound == "the GPU" else 1 << 30)
    options = {"memory_limit": limit} if bound == "memory_limit" else {}
    model = frit.load(STACK, device="cuda", **options)
    y = model.run({"n": 17, "x": frit.to_device(x, "cuda")})["y"]
    assert_array_equal(y.numpy(), np.tile(x, (17, 1)))
    if bound == "memory_limit":
        # The stack's block is the largest that is idle, so a tensor of 32 entries would take it.
        grown = counted(lambda: frit.to_device(np.tile(x, 32), "cuda"), "allocations")
        assert grown == {"allocations": 1}


@pytest.mark.emulator
def test_a_timeout_that_passes_during_the_last_wait_is_raised():
    model = frit.load(parse("(float[n, n] x) => (y) { y = MatMul(x, x) }"), device="cuda")
    x = frit.to_device(whole_numbers(512, 512), "cuda")
    with pytest.raises(frit.ResourceError, match="timeout"):
        model.run({"x": x}, timeout=0.02)


def test_more_memory_than_the_gpu_has_is_a_resource_error():
    model = frit.load(FILL, device="cuda")
    with pytest.raises(frit.ResourceError, match=f"cannot allocate {2**42} bytes on cuda:0"):
        model.run({"n": np.int64([2**40])})
    assert_array_equal(model.run({"n": np.int64([2])})["y"], [1, 1])


@pytest.mark.emulator
@in_cuda_child
def test_idle_memory_is_freed_before_an_allocation_fails():
    os.environ["CUDA_EMULATOR_MEMORY"] = str(10 << 20)
    frit.to_device(np.zeros(3 << 20, np.uint8), "cuda")
    assert counter("live_device_bytes") == 3 << 20
    large = frit.to_device(np.ones(8 << 20, np.uint8), "cuda")
    with pytest.raises(frit.ResourceError, match="out of memory"):
        frit.to_device(np.zeros(3 << 20, np.uint8), "cuda")
    assert large.numpy().all()


@pytest.mark.parametrize("kind", ENDLESS)
@in_cuda_child
def test_a_timeout_and_control_c_stop_a_call(kind):
    constants = "<bool yes = {1}, float one = {1}, int64 zero = {0}, int64[1] first = {0}>"
    text = f"(int64 n) => (float y) {constants} {{ {ENDLESS[kind]} }}"
    model = frit.load(parse(text), device="cuda")
    assert model.run({"n": 3})["y"] == 4
    start = time.monotonic()
    with pytest.raises(frit.ResourceError, match="timeout"):
        model.run({"n": 2**46}, timeout=0.05)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        model.run({"n": 2**46})
    assert time.monotonic() - start < 60
    assert model.run({"n": 5})["y"] == 6


@in_cuda_child
def test_a_forked_process_is_refused_and_leaves_its_parent_alone():
    model, x = frit.load(NEGATE, device="cuda"), whole_numbers(2, 3)
    array = model.run({"x": frit.to_device(x, "cuda")})["y"]
    if os.fork() == 0:
        status = 1
        try:
            for use in [lambda: model.run({"x": x}), array.numpy, lambda: frit.ops.neg(array)]:
                with pytest.raises(frit.ResourceError, match=r"fork.*'spawn'"):
                    use()
            with pytest.raises(frit.ResourceError, match="fork"):
                frit.load(NEGATE, device="cuda")
            model = array = use = None
            assert_array_equal(frit.load(NEGATE).run({"x": x})["y"], -x)
            status = 0
        finally:
            os._exit(status)
    assert os.wait()[1] == 0
    assert_array_equal(model.run({"x": array})["y"].numpy(), x)


def test_a_process_ends_cleanly_while_it_uses_the_gpu():
    script = f"""
import threading, numpy, frit
model = frit.load({NEGATE!r}, device="cuda")
x = frit.to_device(numpy.ones((2, 3), "float32"), "cuda")
capsule = model.run({{"x": x}})["y"].__dlpack__()
def serve(model=model, x=x):
    while True:
        model.run({{"x": x}})
threading.Thread(target=serve, daemon=True).start()
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
