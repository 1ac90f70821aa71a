"""Random graphs over every operator. FRIT_TEST_SEEDS=0:20000 picks other seeds."""

import os

import numpy as np
import pytest

import frit
from graphs import to_text
from oracles import MODEL_TOLERANCE, OPERATOR_TOLERANCES
from random_operators import RandomOperators, is_wide

# Attention whose heads are known to be one, and products of reshapes that do not join up again.
RARE_SEEDS = [4029, 15125, 17467, 19624]
FULL_SEEDS = [pytest.param(seed, marks=pytest.mark.full) for seed in range(200, 1000)]
SEEDS = [*range(200), *RARE_SEEDS, *FULL_SEEDS]
if "FRIT_TEST_SEEDS" in os.environ:
    SEEDS = range(*map(int, os.environ["FRIT_TEST_SEEDS"].split(":")))
NOISY_RUNS = 16


def differences(actual, wanted):
    if wanted.dtype.name not in OPERATOR_TOLERANCES:
        return actual != wanted
    limits = MODEL_TOLERANCE if is_wide(wanted.dtype) else OPERATOR_TOLERANCES[wanted.dtype.name]
    return ~np.isclose(actual.astype(float), wanted.astype(float), **limits, equal_nan=True)


def excuse_unstable(wrong, graph, call, name):
    """An element that rounding alone can change, as at a step of Floor, has no one right value."""
    for seed in range(NOISY_RUNS if wrong.any() else 0):
        other = graph.expected_with_noise(call, seed)[name]
        if other.shape == wrong.shape:
            wrong = wrong & ~differences(other, call[name])
    return wrong


def check_random_operators(seed, **options):
    graph = RandomOperators(seed)
    print(*graph.cases, to_text(graph.model), sep="\n")  # Shown if the test fails.
    # Every fifth seed compiles as a general variant.
    model = frit.load(graph.model, max_variants=1 if seed % 5 == 0 else 8, **options)
    for call in graph.calls:
        outputs = model.run(graph.inputs(call))
        for name, wanted in graph.expected(call).items():
            actual = outputs[name]
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), name
            wrong = excuse_unstable(differences(actual, wanted), graph, call, name)
            assert not wrong.any(), f"{name} has {actual[wrong]}, not {wanted[wrong]}"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_operators_match_their_oracles(seed):
    check_random_operators(seed)
