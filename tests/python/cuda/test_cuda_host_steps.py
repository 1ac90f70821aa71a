"""Guards, branches, loops, cuts, sequences and native kernels, on either side of the copies."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from cuda_models import whole_numbers
from device_arrays import counted
from graphs import parse
from oracles import assert_outputs_match, onnx_runtime

CONSTANTS = "<bool yes = {1}, int64 one = {1}, float zero = {0}, int64[1] two = {2}>"
BRANCHES = """<then_branch = a () => (float[] t) { t = Neg(x) },
               else_branch = b () => (float[] e) { e = Mul(x, x) }>"""
# Each graph takes a matrix `x` and a small integer `k`, and gives `y`.
GRAPHS = {
    "guard on an element": f"c = Greater(k, one) y = If(c) {BRANCHES}",
    "branch on a result": f"""s = ReduceSum<keepdims = 0>(x) c = Greater(s, zero)
        y = If(c) {BRANCHES}""",
    "size from an input": "first = Sub(two, two) size = Unsqueeze(k, first) y = Expand(zero, size)",
    "size from data": "places = NonZero(x) y = Cast<to = 1>(places)",
    "native kernel": "doubled = Add(x, x) top, places = TopK(doubled, two) y = Neg(top)",
    "loop with a counter and a stack": """
        last, y = Loop(k, yes, x) <body = step (int64 i, bool go, float[] a) =>
                                                (bool on, float[] b, float[] entry) {
            on = Identity(go) f = Cast<to = 1>(i) b = Add(a, f) entry = Neg(b)
        }>""",
    "loop that ends itself": """
        y = Loop("", yes, x) <body = step (int64 i, bool go, float[] a) => (bool on, float[] b) {
            on = Less(i, k) b = Concat<axis = 0>(a, x)
        }>""",
    "scan that stacks backwards on a later axis": """
        y = Scan(x) <num_scan_inputs = 1, scan_output_axes = [1], scan_output_directions = [1],
                     body = step (float[] row) => (float[] entry) { entry = Neg(row) }>""",
    "growing sequence": """
        start = SequenceConstruct(x)
        all = Loop(k, yes, start) <body = step (int64 i, bool go, seq(float[]) a) =>
                                               (bool on, seq(float[]) b) {
            on = Identity(go) f = Cast<to = 1>(i) entry = Add(x, f) b = SequenceInsert(a, entry, i)
        }>
        rest = SequenceErase(all, one)
        y = ConcatFromSequence<axis = 1>(rest)""",
    "split into a sequence": """
        parts = SplitToSequence<axis = 1>(x, k) rest = SequenceErase(parts) last = Neg(one)
        y = SequenceAt(rest, last)""",
}


def model_of(kind):
    return parse(f"(float[n, m] x, int64 k) => (float[] y) {CONSTANTS} {{ {GRAPHS[kind]} }}")


def copies_in(model):
    return [line.strip() for line in model.explain().splitlines() if "copy to" in line]


@pytest.mark.parametrize("kind", GRAPHS)
def test_results_match_onnx_runtime(kind):
    model, expected = frit.load(model_of(kind), device="cuda"), onnx_runtime(model_of(kind))
    for device in ["cuda", "cpu"]:
        for k, sign in [(1, 1), (3, -1), (2, 1)]:
            inputs = {"x": sign * whole_numbers(k + 1, 5), "k": np.array(k)}
            y = model.run({name: frit.to_device(x, device) for name, x in inputs.items()})["y"]
            assert_outputs_match({"y": np.asarray(y)}, expected(inputs), context=f"{device} {k}")


def test_preparing_reads_a_guards_input_from_the_gpu():
    model = frit.load(model_of("guard on an element"), device="cuda")
    x = whole_numbers(2, 3)
    model.prepare({"x": x, "k": frit.to_device(np.array(2), "cuda")})
    compiled = model.stats.compilations
    assert_array_equal(model.run({"x": x, "k": 2})["y"], -x)
    assert model.stats.compilations == compiled == 1


def test_random_numbers_are_those_of_the_cpu():
    text = parse("(float[n] x) => (float[n] y) { y = RandomUniformLike(x) }")
    on_gpu, on_cpu = frit.load(text, device="cuda", seed=5), frit.load(text, seed=5)
    for x in [whole_numbers(40)] * 2:
        assert_array_equal(on_gpu.run({"x": x})["y"], on_cpu.run({"x": x})["y"])
    assert copies_in(on_gpu) == ["copy to cuda:0: uint64[]"]


@pytest.mark.parametrize(
    ("kind", "copies"),
    [
        ("guard on an element", ["copy to the host: input 'k', unless it came from there"]),
        ("branch on a result", ["copy to the host: bool[]"]),
        (
            "native kernel",
            [
                "copy to the host: float32[n, m]",
                "copy to cuda:0: float32[n, 2]",
                "copy to cuda:0: int64[n, 2]",
            ],
        ),
    ],
)
def test_explain_lists_the_copies(kind, copies):
    on_gpu, on_cpu = frit.load(model_of(kind), device="cuda"), frit.load(model_of(kind))
    for model in [on_gpu, on_cpu]:
        model.prepare({"x": whole_numbers(2, 3), "k": 2})
    assert (copies_in(on_gpu), copies_in(on_cpu)) == (copies, [])


@pytest.mark.emulator
@pytest.mark.parametrize("kind", [kind for kind in GRAPHS if "sequence" in kind or "stack" in kind])
def test_tensors_that_are_only_moved_stay_on_the_gpu(kind):
    model = frit.load(model_of(kind), device="cuda")
    x = whole_numbers(1024, 4).reshape(-1, 4 if "sequence" in kind else 2048)
    inputs = {"x": frit.to_device(x, "cuda"), "k": 2}
    model.prepare(inputs)
    moved = counted(lambda: model.run(inputs), "bytes_to_host", "bytes_to_device")
    assert max(moved.values()) < 1024


@pytest.mark.emulator
@pytest.mark.parametrize(("device", "copies"), [("cpu", 0), ("cuda", 1)])
def test_a_guard_copies_an_input_only_if_it_came_from_the_gpu(device, copies):
    model = frit.load(model_of("guard on an element"), device="cuda")
    x, k = frit.to_device(whole_numbers(2, 3), "cuda"), frit.to_device(np.array(2), device)
    model.run({"x": x, "k": k})
    assert counted(lambda: model.run({"x": x, "k": k}), "copies_to_host") == {
        "copies_to_host": copies
    }
