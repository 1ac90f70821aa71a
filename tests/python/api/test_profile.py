"""model.profile and frit profile. The counts are tested, and never the times."""

import json
from pathlib import Path

import numpy as np
import pytest

import frit
from graphs import Graph, parse


def layers():
    """Two equal products of [n, 8] by [8, 8], and then a native kernel."""
    graph = Graph()
    x = graph.input("x", "float32", ["n", 8])
    for seed in range(2):
        x = graph.op("MatMul", x, np.random.default_rng(seed).random((8, 8), np.float32))
    return graph.finish(*graph.node("TopK", [x, np.array([2])], {}, 2))


def test_a_profile_has_each_launch_in_order_with_its_work():
    model = frit.load(layers())
    first, second, native = model.profile({"x": np.ones((5, 8), np.float32)})
    assert first.nodes == ("'matmul0' (MatMul)",)
    assert (first.flops, first.bytes) == (2 * 5 * 8 * 8, 4 * (5 * 8 + 8 * 8 + 5 * 8))
    assert "float32[5, 8]" in second.name
    assert (native.nodes, native.flops) == (("'topk2' (TopK)",), 0)
    assert 0 <= first.start <= first.start + first.seconds <= second.start <= native.start


def test_a_gather_counts_only_the_rows_that_it_reads():
    graph = Graph()
    rows = graph.op("Gather", np.ones((1000, 4), np.float32), graph.input("i", "int64", [3]))
    (step,) = frit.load(graph.finish(rows)).profile({"i": np.arange(3)})
    assert step.bytes == 3 * 8 + 2 * 3 * 4 * 4


def test_profiling_draws_no_random_numbers_away():
    noise = parse("(float[n] x) => (float[n] y) { y = RandomUniformLike(x) }")
    model, x = frit.load(noise), {"x": np.zeros(9, np.float32)}
    model.profile(x)
    np.testing.assert_equal(model.run(x), frit.load(noise).run(x))


def test_the_command_adds_up_equal_launches_and_writes_a_trace(command):
    result = command("profile model.onnx --dim n=5 --runs 3 --json --trace trace.json", layers())
    report = json.loads(result.stdout)
    assert sorted(kernel["launches"] for kernel in report["kernels"]) == [1, 2]
    assert report["total_ms"] == pytest.approx(sum(kernel["ms"] for kernel in report["kernels"]))
    assert report["limits"]["flops_per_second"] > 0 < report["limits"]["bytes_per_second"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [(event["ph"], event["args"]["flops"]) for event in events] == [
        ("X", 640),
        ("X", 640),
        ("X", 0),
    ]


def test_the_command_prints_a_table(command):
    text = command("profile model.onnx --runs 1", layers()).stdout
    assert "in 3 launches" in text
    assert "MatMul -> float32[1, 8], to 'matmul0' (MatMul)" in text


def test_a_trace_that_cannot_be_written_is_a_failure(command):
    result = command("profile model.onnx --runs 1 --trace no/such.json", layers(), status=1)
    assert "cannot write 'no/such.json'" in result.stderr


def test_limits_refuse_a_negative_thread_count():
    with pytest.raises(frit.InputError, match="threads"):
        frit.measure_limits(-1)
