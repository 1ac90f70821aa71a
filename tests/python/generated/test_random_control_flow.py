"""Random graphs with branches and loops against ONNX Runtime, however they are compiled."""

import itertools

import pytest

import frit
from graphs import to_text
from nested_graphs import every_way
from oracles import assert_outputs_match, onnx_runtime
from random_control_flow import RandomControlFlow

SIZES = [{"p": p, "q": q} for p, q in [(3, 5), (1, 1), (0, 2), (4, 4), (2, 0), (1, 9), (17, 1)]]
DRAWS = 3
SEEDS = [*range(25), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(25, 425))]


@every_way
@pytest.mark.parametrize("seed", SEEDS)
def test_random_control_flow_matches_onnx_runtime(seed, options):
    graph = RandomControlFlow(seed)
    print(to_text(graph.model))  # Shown if the test fails.
    oracle = onnx_runtime(graph.model)
    model = frit.load(graph.model, **options)
    for draw, sizes in itertools.product(range(DRAWS), SIZES):
        inputs = graph.draw(sizes, draw)
        context = f"at {sizes}, draw {draw}"
        assert_outputs_match(model.run(inputs), oracle(inputs), context=context)
