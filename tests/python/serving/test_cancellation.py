"""Stopping a call from another thread, and stopping the compile that a call needs."""

import contextlib
import copy
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import frit
import frit.onnxruntime as ort
from cached_models import entries
from children import in_child
from graphs import parse

ENDLESS = """(int64 n, float[] x) => (float[] y) <bool yes = {1}> {
    h = example.Hook(x)
    y = Loop(n, yes, h) <body = step (int64 i, bool go, float[] a) => (bool on, float[] b) {
        on = Identity(go)
        b = Neg(a)
    }>
}"""

# The rank is unknown, so the first call compiles. Unfused, each operator is a kernel.
FOUR_KERNELS = """(float[] x) => (float[] y) {
    a = example.Hook(x)
    b = Exp(a)
    c = Sqrt(b)
    y = Tanh(c)
}"""
X = np.float32([0, 1, 2])
Y = np.tanh(np.sqrt(np.exp(-X)))


def while_planning(action):
    """Defines example.Hook, which negates. The compiler runs `action` before any kernel."""

    @frit.op(domain="example", name="Hook")
    def hook(x):
        action()
        return -x


@in_child
def test_terminate_stops_every_running_call_that_has_the_options():
    while_planning(lambda: None)
    session = ort.InferenceSession(parse(ENDLESS))
    endless, short = {"n": 2**60, "x": X}, {"n": 1, "x": X}
    options = ort.RunOptions()
    others = copy.copy(options)
    assert session.run(None, short, options)[0].tolist() == [0, 1, 2]
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(session.run, None, endless, each) for each in [options] * 2 + [others]]
        time.sleep(0.3)
        options.terminate = True
        for call in calls[:2]:
            with pytest.raises(frit.ResourceError, match="terminate"):
                call.result()
        is_other_done = calls[2].done()
        others.terminate = True
    assert not is_other_done
    with pytest.raises(frit.ResourceError, match="terminate"):
        session.run(None, short, options)
    options.terminate = False
    assert session.run(None, short, options)[0].tolist() == [0, 1, 2]


@in_child
def test_terminate_stops_a_compile():
    options = ort.RunOptions()
    while_planning(lambda: setattr(options, "terminate", True))
    os.environ["FRIT_CACHE_DIR"] = ""
    session = ort.InferenceSession(parse(FOUR_KERNELS))
    with pytest.raises(frit.ResourceError, match="terminate"):
        session.run(None, {"x": X}, options)
    assert session._frit_model.stats.compilations == 0
    assert_allclose(session.run(None, {"x": X})[0], Y, rtol=1e-6)


@pytest.mark.parametrize("has_cache", [False, True])
@in_child
def test_a_timeout_stops_a_compile_and_each_retry_gets_one_kernel_further(tmp_path, has_cache):
    plans = []
    while_planning(lambda: plans.append(time.sleep(0.1)))
    cache_dir = tmp_path if has_cache else ""
    model = frit.load(parse(FOUR_KERNELS), optimize=False, threads=1, cache_dir=cache_dir)
    plans.clear()
    while len(plans) < 5:
        assert model.stats.compilations == 0
        assert len(entries(tmp_path / "kernels")) == (len(plans) if has_cache else 0)
        with pytest.raises(frit.ResourceError, match="timeout"):
            model.run({"x": X}, timeout=0.05)
    assert model.stats.compilations == 1
    assert_allclose(model.run({"x": X})["y"], Y, rtol=1e-6)
    assert len(plans) == 5


@in_child
def test_a_stopped_compile_does_not_leave_constants_unfolded():
    while_planning(lambda: time.sleep(0.1))
    source = parse("""(float[] x) => (float[] y) <int64[1] size = {1000000}, float one = {1}> {
        ones = Expand(one, size)
        sum = ReduceSum<keepdims = 0>(ones)
        a = example.Hook(x)
        y = Add(a, sum)
    }""")
    stopped, plain = (frit.load(source, threads=1, cache_dir="") for _ in range(2))
    while stopped.stats.compilations == 0:
        with pytest.raises(frit.ResourceError, match="timeout"):
            stopped.run({"x": X}, timeout=0.05)
    for model in stopped, plain:
        assert model.run({"x": X})["y"].tolist() == [1e6, 1e6 - 1, 1e6 - 2]
    assert stopped.stats == plain.stats


@in_child
def test_a_timeout_stops_the_wait_for_another_threads_compile():
    is_inside, may_leave = threading.Event(), threading.Event()
    while_planning(lambda: (is_inside.set(), may_leave.wait()))
    model = frit.load(parse(FOUR_KERNELS))
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(model.run, {"x": X})
        is_inside.wait()
        try:
            with pytest.raises(frit.ResourceError, match="timeout"):
                model.run({"x": X}, timeout=0.05)
        finally:
            may_leave.set()
        assert_allclose(compiling.result()["y"], Y, rtol=1e-6)
    assert_allclose(model.run({"x": X})["y"], Y, rtol=1e-6)
    assert model.stats.compilations == 1


@in_child
def test_control_c_stops_the_wait_for_another_threads_compile():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    is_inside, may_leave = threading.Event(), threading.Event()
    while_planning(lambda: (is_inside.set(), may_leave.wait()))
    model = frit.load(parse(FOUR_KERNELS))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.run, {"x": X})
        is_inside.wait()
        try:
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
                model.run({"x": X})
        finally:
            may_leave.set()


@in_child
def test_threads_whose_compiles_are_stopped_all_get_there():
    while_planning(lambda: None)
    model = frit.load(parse(FOUR_KERNELS), optimize=False, cache_dir="")

    def retry(rank):
        shape, outputs, timeout = (1,) * rank + (3,), None, 0
        while outputs is None:
            timeout += 0.002
            with contextlib.suppress(frit.ResourceError):
                outputs = model.run({"x": X.reshape(shape)}, timeout=timeout)
        assert_allclose(outputs["y"], Y.reshape(shape), rtol=1e-6)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(retry, [0, 0, 1, 2]))
    assert model.stats.compilations == 3
