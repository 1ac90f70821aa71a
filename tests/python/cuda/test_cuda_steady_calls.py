"""What repeated calls ask of the driver: graphs, memory, waits and threads."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_cuda_child
from cuda_models import LAYERS, LOOKUP, WIDTH, through_layers, whole_numbers
from device_arrays import counted, counter
from graphs import parse, with_constants


@pytest.fixture(scope="module")
def layers():
    return frit.load(LAYERS, device="cuda")


@pytest.mark.emulator
@pytest.mark.parametrize(("device", "copies"), [("cpu", 1), ("cuda", 0)])
def test_a_steady_call_is_one_graph_and_one_wait(layers, device, copies):
    inputs = {"x0": frit.to_device(whole_numbers(3, WIDTH), device)}
    for _ in range(2):
        layers.run(inputs)
    wanted = {"graph_launches": 1, "synchronizations": 1, "allocations": 0, "modules": 0}
    wanted |= {"copies_to_device": copies, "copies_to_host": copies}
    assert counted(lambda: layers.run(inputs), *wanted) == wanted


def test_a_graph_follows_changing_lengths_and_addresses(layers):
    kept = []
    for seed, rows in enumerate([2, 5] * 4):
        x = whole_numbers(rows, WIDTH, seed=seed)
        given = frit.to_device(x, "cuda")
        kept.append((x, given, layers.run({"x0": given})["x5"]))
        if seed % 3 == 2:
            frit.release_idle_memory()
    for x, _, y in kept:
        assert_array_equal(y.numpy(), through_layers(x))
    assert layers.stats.compilations == 1


def test_a_graph_does_not_outlive_its_model():
    x = whole_numbers(2, WIDTH)
    for _ in range(2):
        model = frit.load(LAYERS, device="cuda")
        for _ in range(3):
            assert_array_equal(model.run({"x0": x})["x5"], through_layers(x))


@pytest.mark.emulator
@in_cuda_child
def test_more_sizes_than_the_cache_holds_are_launched_one_by_one():
    text = "(float[n] x) => (float[n] y) { a = Neg(x) b = Abs(a) c = Neg(b) y = Add(c, x) }"
    model = frit.load(parse(text), device="cuda", optimize=False)

    def run_all():
        for x in map(whole_numbers, range(1, 301)):
            assert_array_equal(model.run({"x": x})["y"], x - np.abs(x))

    replays = [counted(run_all, "graph_launches")["graph_launches"] for _ in range(3)]
    assert replays == [0, 256, 256]


def test_threads_share_a_model_and_keep_their_own_faults(layers):
    lookup = frit.load(LOOKUP, device="cuda")

    def work(seed):
        for device, rows in itertools.product(["cpu", "cuda"], [2, 3, 2]):
            x = whole_numbers(rows, WIDTH, seed=seed)
            y = layers.run({"x0": frit.to_device(x, device)})["x5"]
            assert_array_equal(np.asarray(y), through_layers(x))
            if seed % 2:
                with pytest.raises(frit.InputError):
                    lookup.run({"i": np.int64([3])})
            assert_array_equal(lookup.run({"i": np.int64([2])})["y"], [30])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.emulator
@in_cuda_child
def test_variants_share_a_weight_and_a_dropped_model_frees_it():
    branch = """<then_branch = a () => (float[] t) { t = Gather(w, i) },
                 else_branch = b () => (float[] e) { g = Gather(w, i) e = Neg(g) }>"""
    weight = whole_numbers(1 << 18)
    text = f"(bool c, int64[n] i) => (float[n] y) {{ y = If(c) {branch} }}"
    model = frit.load(with_constants(text, w=weight), device="cuda")
    for sign in [1, -1]:
        assert_array_equal(model.run({"c": sign > 0, "i": np.int64([7])})["y"], sign * weight[7:8])
    assert weight.nbytes <= counter("live_device_bytes") < 1.1 * weight.nbytes
    del model
    assert counter("live_device_bytes") == 0


@pytest.mark.emulator
@in_cuda_child
def test_idle_memory_follows_a_growing_tensor_and_is_freed_in_the_end():
    for size in range(1 << 20, 4 << 20, 1 << 17):
        frit.to_device(np.zeros(size, np.uint8), "cuda")
    assert size <= counter("live_device_bytes") < 1.5 * size
    for _ in range(1000):
        frit.to_device(np.zeros(1), "cuda")
    assert counter("live_device_bytes") < 1 << 20


def test_profiling_times_each_kernel_in_order(layers):
    steps = layers.profile({"x0": whole_numbers(3, WIDTH)})
    assert [step.nodes[0].split()[-1] for step in steps] == ["(MatMul)"] * 5
    assert all(step.seconds > 0 and step.flops >= 2 * 3 * WIDTH * WIDTH for step in steps)
    assert all(a.start < b.start for a, b in itertools.pairwise(steps))
