"""A process that serves for long keeps its size, and gives back what it no longer needs."""

import ctypes
import gc
import os
import time
from pathlib import Path

import numpy as np
import pytest

import frit
import tiny_transformer
from children import in_child, process_status
from graphs import parse

MEGABYTE = 1 << 20
TWO_KERNELS = parse("""(float[a, b] x) => (float[a, b] y) <int64 axis = {0}> {
    sums = CumSum(x, axis)
    y = Softmax(sums)
}""")


def resident_bytes():
    gc.collect()
    return process_status("RssAnon")


def heap_bytes():
    """What malloc has handed out, which unlike its footprint does not depend on fragmentation."""
    libc = ctypes.CDLL(None)
    fields = [(f"field{i}", ctypes.c_size_t) for i in range(10)]
    libc.mallinfo2.restype = type("Info", (ctypes.Structure,), {"_fields_": fields})
    gc.collect()
    return libc.mallinfo2().field7


@in_child
def test_memory_is_flat_over_many_sizes():
    model = frit.load(TWO_KERNELS)
    data = np.ones(200 * 200, np.float32)
    chance = np.random.default_rng(0)

    def serve(calls):
        for rows, columns in chance.integers(0, 200, (calls, 2)):
            model.run({"x": data[: rows * columns].reshape(rows, columns)})
        return resident_bytes()

    settled = serve(5_000)
    assert serve(100_000) < settled + 2 * MEGABYTE
    assert model.stats.compilations == 1


@in_child
def test_memory_falls_again_after_one_huge_call():
    model = frit.load(TWO_KERNELS)
    small = {"x": np.ones((200, 200), np.float32)}
    model.run(small)
    before = resident_bytes()
    huge = model.run({"x": np.ones((4096, 4096), np.float32)})
    assert resident_bytes() > before + 60 * MEGABYTE
    del huge
    for _ in range(100):
        model.run(small)
    assert resident_bytes() < before + 4 * MEGABYTE


@in_child
def test_a_dropped_model_leaves_nothing_behind(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(tiny_transformer.build_model().SerializeToString())

    def cycle(times):
        for _ in range(times):
            frit.load(path, threads=2).run(tiny_transformer.make_inputs(4, 16))
        code = [line for line in Path("/proc/self/maps").read_text().splitlines() if "r-xp" in line]
        counts = process_status("Threads"), len(list(Path("/proc/self/fd").iterdir()))
        return heap_bytes(), (code, *counts)

    heap, others = cycle(3)
    later_heap, later_others = cycle(12)
    assert later_others == others
    assert later_heap < heap + MEGABYTE // 4


@in_child
def test_the_workers_of_an_idle_model_go_to_sleep():
    model = frit.load(TWO_KERNELS, threads=3)
    model.run({"x": np.ones((1000, 1000), np.float32)})
    workers = [task for task in Path("/proc/self/task").iterdir() if int(task.name) != os.getpid()]
    assert len(workers) == 2

    def activity():
        time.sleep(0.3)
        return [(task / "status").read_text() for task in workers]

    # A thread that wakes changes its count of context switches. The child's time limit ends this
    # loop if the threads never sleep.
    while (states := activity()) != activity() or not all("sleeping" in each for each in states):
        pass


@pytest.mark.full
def test_a_tensor_may_have_more_elements_than_an_int32_counts():
    count = 2**31 + 40
    model = frit.load(
        parse("""(int8[n] x, int64[k] at) => (int8[n] y, int8[k] picked, int64 place, int8[] turned)
            <int64[2] rows = {-1, 8}> {
            y = Neg(x)
            picked = Gather(x, at)
            place = ArgMax<keepdims = 0>(x)
            matrix = Reshape(x, rows)
            turned = Transpose(matrix)
        }""")
    )
    x = np.zeros(count, np.int8)
    x[[3, 2**31 + 1, -1]] = [1, 9, 5]
    y, picked, place, turned = model.run({"x": x, "at": np.array([2**31 + 1, -1, 3])}).values()
    assert (np.count_nonzero(y), y[3], y[2**31 + 1], y[-1]) == (3, -1, -9, -5)
    assert (picked.tolist(), place) == ([9, 5, 1], 2**31 + 1)
    assert (np.count_nonzero(turned), turned[1, 2**28], turned[7, -1]) == (3, 9, 5)
