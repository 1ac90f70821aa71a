"""ONNX's own test suite, through frit.backend."""

from pathlib import Path

import pytest

import frit
import frit.backend
from onnx_suite import suite_cases

LIST = Path(__file__).parents[1] / "data" / "onnx_refused.txt"
REFUSED = [line for line in LIST.read_text().splitlines() if line and not line.startswith("#")]
CASES = suite_cases()
COUNTED = [case for case in CASES if case.is_counted]
PASSING = [case for case in COUNTED if case.name not in REFUSED]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@each(PASSING)
def test_a_case_gives_the_expected_outputs(case):
    inputs, expected = case.data()
    case.assert_matches(frit.backend.run_model(case.model(), inputs), expected)


@pytest.mark.full
@each(PASSING)
def test_a_case_passes_with_symbolic_sizes(case):
    inputs, expected = case.data()
    case.assert_matches(frit.backend.run_model(case.with_symbolic_sizes(), inputs), expected)


@pytest.mark.full
@each(PASSING)
def test_a_case_passes_with_constant_inputs(case):
    _, expected = case.data()
    case.assert_matches(frit.backend.run_model(case.with_constant_inputs(), []), expected)
