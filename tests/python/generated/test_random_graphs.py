"""Random graphs against ONNX Runtime: fusion must hold however the operators meet."""

import pytest

import frit
from graphs import to_text
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime
from random_graphs import RandomGraph

SIZES = [
    {"p": 3, "q": 17, "r": 5},
    {"p": 1, "q": 1, "r": 1},
    {"p": 8, "q": 8, "r": 8},
    {"p": 19, "q": 1, "r": 2},
]
SEEDS = [*range(150), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(150, 1000))]


def check_random_graph(seed, **options):
    graph = RandomGraph(seed)
    print(to_text(graph.model))  # Shown if the test fails.
    oracle = onnx_runtime(graph.model)
    model = frit.load(graph.model, **options)
    for sizes in SIZES:
        inputs = graph.draw(sizes)
        assert_outputs_match(model.run(inputs), oracle(inputs), MODEL_TOLERANCE, f"at {sizes}")


@pytest.mark.parametrize("optimize", [True, False], ids=["optimized", "plain"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_matches_onnx_runtime(seed, optimize):
    check_random_graph(seed, optimize=optimize)
