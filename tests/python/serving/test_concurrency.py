"""Threads and forks, as Python's servers use them."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
import tiny_transformer
from children import in_child, process_status
from graphs import parse
from samples import ANY_RANK

SUMS = parse("""(float[a, b] x) => (float all, float[] rows, float[] columns, float[] product)
    <int64[1] down = {0}, int64[1] across = {1}> {
    all = ReduceSum<keepdims = 0>(x)
    rows = ReduceSum(x, across)
    columns = ReduceSum(x, down)
    turned = Transpose(x)
    product = MatMul(x, turned)
}""")


def test_models_share_the_pool_and_give_the_same_bits_on_any_number_of_threads():
    x = {"x": np.random.default_rng(0).standard_normal((70, 20_001), np.float32)}
    models = [frit.load(SUMS, threads=count) for count in [1, 2, 3, 7]]
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda model: model.run(x), models * 2)
    for other in others:
        for name, value in first.items():
            assert_array_equal(other[name], value)


@in_child
def test_the_default_thread_count_follows_the_affinity_mask():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    frit.load(SUMS).run({"x": np.ones((500, 500), np.float32)})
    assert process_status("Threads") == 1


def succeeds_in_a_fork(work):
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@in_child
def test_a_fork_may_come_while_other_threads_call_and_compile():
    transformer = frit.load(tiny_transformer.build_model().SerializeToString(), threads=2)
    inputs = tiny_transformer.make_inputs(4, 32)
    expected = transformer.run(inputs)["hidden"]
    forgetful = frit.load(ANY_RANK, max_variants=1, threads=2)

    def call():
        assert_array_equal(transformer.run(inputs)["hidden"], expected)

    def compile_again():
        for rank in range(3):
            x = np.ones((2,) * rank, np.float32)
            assert_array_equal(forgetful.run({"x": x})["y"], -x)
            assert_array_equal(frit.ops.abs(-x), x)

    def load():
        frit.load(SUMS, threads=2)

    is_done = threading.Event()

    def repeat(work):
        while not is_done.is_set():
            work()

    with ThreadPoolExecutor(3) as pool:
        busy = [pool.submit(repeat, work) for work in [call, compile_again, load]]
        verdicts = [succeeds_in_a_fork(lambda: (call(), compile_again())) for _ in range(15)]
        is_done.set()
        for each in busy:
            each.result()
    assert all(verdicts)


@in_child
def test_a_fork_may_come_while_another_thread_compiles_an_operator_written_in_python():
    is_inside, may_leave = threading.Event(), threading.Event()
    parent = os.getpid()

    @frit.op(domain="example", name="Slow")
    def slow(x):
        if os.getpid() == parent and threading.current_thread() is not threading.main_thread():
            is_inside.set()
            may_leave.wait()
        return x + 1

    model = frit.load(parse("(float[] x) => (float[] y) { y = example.Slow(x) }"))

    def call():
        assert model.run({"x": np.float32([1])})["y"] == [2]

    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(call)
        is_inside.wait()
        verdict = succeeds_in_a_fork(call)
        may_leave.set()
        compiling.result()
    assert verdict


@pytest.mark.parametrize("work", ["run", "fail", "load", "operator"])
@in_child
def test_the_process_may_end_while_a_daemon_thread_works(work):
    model = frit.load(SUMS)
    x = np.ones((300, 300), np.float32)
    step = {
        "run": lambda: model.run({"x": x}),
        "fail": lambda: model.run({"x": x}, timeout=1e-9),
        "load": lambda: frit.load(SUMS),
        "operator": lambda: frit.ops.exp(x),
    }[work]
    has_begun = threading.Event()

    def serve():
        while True:
            with contextlib.suppress(frit.ResourceError):
                step()
            has_begun.set()

    threading.Thread(target=serve, daemon=True).start()
    assert has_begun.wait(100)


@in_child
def test_a_model_that_is_called_from_its_own_compiling_refuses():
    models, errors = [], []

    @frit.op
    def calls_back(x):
        for model in models:
            with pytest.raises(frit.InputError, match="compiling") as caught:
                model.run({"x": np.ones((2, 2), np.float32)})
            errors.append(caught.value)
        return x + 1

    graph = frit.Graph()
    graph.output("y", calls_back(graph.input("x", "float32", None)))
    models.append(frit.compile(graph))
    assert models[0].run({"x": np.float32([1])})["y"] == 2
    assert errors
