"""ONNX's own test suite, through frit.backend."""

import re

import numpy as np
import pytest

import frit
import frit.backend
from onnx_suite import suite_cases
from oracles import onnx_reference, onnx_runtime

# These cases' expected outputs come from NumPy's random stream.
RANDOM = re.compile(r"test_(bernoulli.*|training_dropout(_default)?(_mask)?)")
DRAWS = 400
# Where the exact answer is 0, these cases store 1.9e-7 of float32 noise, which is more than the
# suite's own tolerance.
NOISY = ["test_dft_inverse", "test_dft_inverse_opset19"]
# These cases store the exact LogSoftmax, but their graphs take the Log of a sum that rounds to 1.
# ONNX's own evaluator gives what Frit gives.
ROUNDED = re.compile(r"test_logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?")
# The same sum rounds to 1 in float16 only if it is folded, since a constant has its declared dtype.
ROUNDED_IF_FOLDED = re.compile(r"test_logsoftmax_small_log_probability_float16_.*_expanded.*")
# This case counts the cells by which ceil_mode's last window overhangs the padding. ONNX Runtime
# does not count them.
OVERHANGING = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

CASES = suite_cases()
COUNTED = [case for case in CASES if case.is_counted]
REFUSED = [case.name for case in COUNTED if case.name.startswith("test_image_decoder_")]
OTHER_ORACLES = {OVERHANGING: onnx_runtime} | {
    case.name: onnx_reference for case in COUNTED if ROUNDED.fullmatch(case.name)
}
APART = {*REFUSED, *NOISY, *OTHER_ORACLES}
PASSING = [case for case in COUNTED if case.name not in APART and not RANDOM.fullmatch(case.name)]


def each(cases):
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: case.name)


def test_every_case_is_accounted_for():
    """These counts are those of docs/limits.md."""
    assert (len(CASES), len(COUNTED), len(REFUSED), len(PASSING)) == (2251, 2242, 9, 2208)


@each(PASSING)
def test_a_case_gives_the_expected_outputs(case):
    inputs, expected = case.data()
    case.assert_matches(frit.backend.run_model(case.model(), inputs), expected)


@each(case for case in CASES if case.name in REFUSED or not case.is_counted)
def test_a_case_that_decodes_images_or_trains_is_refused(case):
    with pytest.raises(frit.UnsupportedError):
        frit.backend.prepare(case.model())


# The inputs and sizes that no compiler could leave open. LinearAttention's beta meets the heads
# that an attribute fixes, so its size is theirs or broadcasts. In GatherND and ScatterND, the
# length of an index gives a rank.
FIXED_BY_THE_MODEL = {
    "test_linear_attention_compact_value_heads_factor_2_expanded": [("5", "4")],
    "test_linear_attention_compact_value_heads_factor_3_expanded": [("5", "6")],
    "test_linear_attention_compact_value_heads_factor_8_expanded": [("5", "16")],
    "test_linear_attention_decode_step_expanded": [("5", "4")],
    "test_linear_attention_delta_expanded": [("3", "4")],
    "test_linear_attention_explicit_scale_expanded": [("4", "4")],
    "test_linear_attention_fp16_expanded": [("4", "4")],
    "test_linear_attention_gated_delta_expanded": [("4", "4")],
    "test_linear_attention_gated_delta_gqa_expanded": [("4", "4")],
    "test_linear_attention_no_past_explicit_zeros_expanded": [("5", "4")],
    "test_linear_attention_prefill_with_past_expanded": [("5", "4")],
    "test_linear_attention_state_trajectory_delta_length_3_expanded": [("4", "4")],
    "test_linear_attention_state_trajectory_gated_delta_length_3_expanded": [("5", "4")],
    "test_gathernd_example_float32": [("1", "2")],
    "test_scatternd_batched_token_add_int32_indices": [("1", "2")],
}


def pinned_sizes(model, inputs):
    """The guards that hold an input's size to one number.

    A guard on 1 tells that an axis broadcasts. A short vector's length may give a rank.
    """
    guards = re.findall(r"  guards:\n((?:    .*\n)*)", model.explain())
    pins = re.findall(r"^ *size_(\d+)_\d+ == (\d+)", "".join(guards), re.MULTILINE)
    arrays = list(inputs.values())
    return [(at, size) for at, size in pins if int(size) != 1 and arrays[int(at)].ndim > 1]


@pytest.mark.full
@each(PASSING)
def test_a_case_passes_with_symbolic_sizes(case):
    inputs, expected = case.data()
    prepared = frit.backend.prepare(case.with_symbolic_sizes())
    case.assert_matches(prepared.run(inputs), expected)
    assert pinned_sizes(prepared.model, inputs) == FIXED_BY_THE_MODEL.get(case.name, [])


@pytest.mark.full
@each(PASSING)
def test_a_case_passes_with_constant_inputs(case):
    inputs, expected = case.data()
    if ROUNDED_IF_FOLDED.fullmatch(case.name):
        expected = onnx_reference(case.model().SerializeToString())(inputs).values()
    case.assert_matches(frit.backend.run_model(case.with_constant_inputs(), []), expected)


@each(case for case in COUNTED if case.name in NOISY)
def test_a_case_with_noisy_expectations_gives_the_exact_answer(case):
    inputs, _ = case.data()
    exact = np.fft.ifft(inputs["x"].astype(float) @ [1, 1j], axis=1)
    expected = np.stack([exact.real, exact.imag], -1).astype(np.float32)
    case.assert_matches(frit.backend.run_model(case.model(), inputs), [expected])


@each(case for case in COUNTED if case.name in OTHER_ORACLES)
def test_a_case_whose_graph_does_not_give_its_expectations_matches_a_peer(case):
    inputs, stored = case.data()
    expected = list(OTHER_ORACLES[case.name](case.model().SerializeToString())(inputs).values())
    with pytest.raises(AssertionError):
        case.assert_matches(expected, stored)
    case.assert_matches(frit.backend.run_model(case.model(), inputs), expected)


def draws(case):
    inputs, expected = case.data()
    prepared = frit.backend.prepare(case.model())
    runs = [prepared.run(inputs) for _ in range(DRAWS)]
    assert [(y.dtype, y.shape) for y in runs[0]] == [(y.dtype, y.shape) for y in expected]
    return list(inputs.values()), [np.stack(results) for results in zip(*runs, strict=True)]


def assert_frequencies(hits, chance):
    """Each element's frequency is within five standard deviations of its chance."""
    assert (np.abs(hits.mean(0) - chance) <= 5 * np.sqrt(chance * (1 - chance) / DRAWS)).all()


@each(case for case in COUNTED if RANDOM.fullmatch(case.name) and "bernoulli" in case.name)
def test_bernoulli_draws_ones_with_each_probability(case):
    (chance,), (drawn,) = draws(case)
    assert set(np.unique(drawn)) == {0, 1}
    # ONNX's own expansion of the operator compares the other way round.
    assert_frequencies(drawn, 1 - chance if case.name.endswith("_expanded") else chance)


@each(case for case in COUNTED if RANDOM.fullmatch(case.name) and "dropout" in case.name)
def test_dropout_keeps_and_scales_its_share(case):
    (x, ratio, _), (y, *mask) = draws(case)
    is_kept = mask[0] if mask else y != 0
    np.testing.assert_allclose(y, np.where(is_kept, x / (1 - ratio), 0), rtol=1e-6)
    assert_frequencies(is_kept, 1 - ratio)
