"""The operator tables, ONNX's own suite and the random graphs, on a GPU."""

import itertools

import pytest

import frit
import test_onnx_suite
import test_random_control_flow
from gpu_graphs import sampled
from graphs import to_text
from operator_case import SIZES, all_cases
from oracles import assert_outputs_match
from random_control_flow import RandomControlFlow
from test_random_graphs import check_random_graph
from test_random_operators import check_random_operators

# The bundle of `make gpu-check` may meet older packages than those of requirements-dev.txt. These
# cases have other expected outputs in onnx 1.23, which Frit does not give on the CPU either.
CHANGED_IN_ONNX_1_24 = [
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
]


@pytest.mark.parametrize("case", sampled(all_cases(), 20, lambda x: f"{x}@{x.opset}"))
def test_one_model_serves_every_size(case):
    oracle = case.oracle()
    model = frit.load(case.model({}), device="cuda")
    for sizes in SIZES:
        inputs = case.draw(sizes)
        assert_outputs_match(model.run(inputs), oracle(inputs), context=f"at {sizes}")
    assert case.guarded or model.stats.compilations == 1


@pytest.mark.parametrize("case", sampled(test_onnx_suite.PASSING, 15, lambda case: case.name))
def test_a_case_of_onnx_gives_the_expected_outputs(case):
    if case.name in CHANGED_IN_ONNX_1_24:
        pytest.importorskip("onnx", minversion="1.24")
    inputs, expected = case.data()
    model = frit.load(case.model().SerializeToString(), device="cuda")
    case.assert_matches(model.run(inputs).values(), expected)


@pytest.mark.parametrize("seed", sampled(range(200), 20))
def test_random_graph_matches_onnx_runtime(seed):
    check_random_graph(seed, device="cuda", optimize=seed % 7 != 6)


@pytest.mark.parametrize("seed", sampled(range(300), 20))
def test_random_operators_match_their_oracles(seed):
    check_random_operators(seed, device="cuda")


@pytest.mark.parametrize("seed", sampled(range(100), 17))
def test_random_control_flow_matches_the_cpu(seed):
    graph = RandomControlFlow(seed)
    print(to_text(graph.model))  # Shown if the test fails.
    options = {"max_variants": 1 if seed % 2 else 8}
    gpu, cpu = frit.load(graph.model, device="cuda", **options), frit.load(graph.model)
    for draw, sizes in itertools.product(range(2), test_random_control_flow.SIZES):
        inputs = graph.draw(sizes, draw)
        assert_outputs_match(gpu.run(inputs), cpu.run(inputs), context=f"at {sizes}, draw {draw}")
