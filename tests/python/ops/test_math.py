"""What the tables of mathematical operators cannot say: exact bits, tiny results, and refusals."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import frit
from frit import ops
from operator_case import SIZES, f32, op


@pytest.mark.parametrize(("dtype", "quiet"), [(np.float16, 0x200), (bfloat16, 0x40)])
def test_bit_cast_keeps_every_16_bit_pattern(dtype, quiet):
    patterns = np.arange(2**16, dtype=np.uint16)
    with np.errstate(invalid="ignore"):
        free = np.where(np.isnan(patterns.view(dtype)), quiet, 0)
    floats = ops.bit_cast(patterns, to=dtype)
    np.testing.assert_array_equal(floats.view(np.uint16) | free, patterns | free)
    integers = ops.bit_cast(patterns.view(dtype), to="uint16")
    np.testing.assert_array_equal(integers | free, patterns | free)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_bit_cast_folds_constants_to_the_same_bits(dtype):
    integers = np.array([0, 1, -1, -7, 12345], f"int{8 * np.dtype(dtype).itemsize}")
    graph = frit.Graph()
    floats = ops.bit_cast(graph.constant(integers), to=dtype)
    graph.output("floats", floats)
    graph.output("integers", ops.bit_cast(floats, to=integers.dtype))
    for result in frit.compile(graph).run({}).values():
        assert result.tobytes() == integers.tobytes()


def test_bit_cast_sees_a_computed_float16_rounded():
    x = np.arange(1, 99, dtype=np.float16)
    graph = frit.Graph()
    graph.output("y", ops.bit_cast(graph.input("x", "float16", ["n"]) / 7, to="uint16"))
    np.testing.assert_array_equal(frit.compile(graph).run({"x": x})["y"], (x / 7).view(np.uint16))


def test_activations_keep_their_digits_near_zero():
    tiny = -np.logspace(-30, 0, 61, dtype=np.float32)
    np.testing.assert_allclose(ops.elu(tiny), np.expm1(tiny.astype(float)), rtol=1e-6)
    far = np.linspace(-80, 0, 81, dtype=np.float32)
    softplus = np.log1p(np.exp(far.astype(float)))
    np.testing.assert_allclose(ops.softplus(far), softplus, rtol=1e-6)
    np.testing.assert_allclose(ops.mish(far), far * np.tanh(softplus), rtol=1e-6)


def test_a_determinant_overflows_only_if_its_value_does():
    np.testing.assert_allclose(ops.det(np.diag([1e200, 1e200, 1e-300, -1e-99])), -10)


def test_stash_type_sets_the_precision_of_statistics():
    x = np.array([[2**24, 2**24 + 2]], np.float32)
    ones = np.ones(2, np.float32)
    np.testing.assert_allclose(ops.layer_normalization(x, ones, stash_type=11), [[-1, 1]], 1e-5)
    _, mean, inverse = ops.layer_normalization(x, ones, stash_type=16, results=3)
    assert mean.dtype == inverse.dtype == bfloat16


def test_a_range_of_float16_counts_in_float32():
    values = ops.range(np.float16(0), np.float16(1500), np.float16(0.375))
    np.testing.assert_array_equal(values, np.arange(0, 1500, 0.375).astype(np.float16))


def test_group_normalization_compiles_once_for_any_number_of_channels():
    case = op("GroupNormalization", f32(2, "p", 5), f32("p"), f32("p"), num_groups=2, opset=21)
    model, oracle = frit.load(case.model({})), case.oracle()
    for channels in [6, 2, 10]:
        inputs = case.draw({"p": channels})
        (got,), (wanted,) = model.run(inputs).values(), oracle(inputs).values()
        np.testing.assert_allclose(got, wanted, atol=1e-5)
    assert model.stats.compilations == 1
    with pytest.raises(frit.InputError, match="multiple of num_groups"):
        model.run(case.draw({"p": 5}))


def test_a_label_out_of_range_is_an_input_error():
    with pytest.raises(frit.InputError, match="out of range"):
        ops.softmax_cross_entropy_loss(np.ones((2, 3), np.float32), np.array([0, 3]))


MATRIX = f32(2, 3)
CHANNELS = [f32(3)] * 4


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Einsum", MATRIX, equation="ij,jk"), "a term for each of its 1 inputs"),
        (op("Einsum", MATRIX, equation="ijk"), "names 3 axes of input 0, whose rank is 2"),
        (op("Einsum", MATRIX, equation="i..j"), "at most one ellipsis"),
        (op("Einsum", MATRIX, equation="ij->k"), "a letter that no input has"),
        (op("Einsum", MATRIX, equation="ij->ii"), "repeats a letter"),
        (op("Einsum", MATRIX, equation="ii"), "equal sizes"),
        (op("Det", MATRIX), "square matrices"),
        (op("BitCast", MATRIX, to=7, opset=26), "cannot read float32 as int64"),
        (op("LRN", MATRIX, size=0), "a size of at least 1"),
        (op("LpNormalization", MATRIX, p=3), "a p of 1 or 2"),
        (op("RMSNormalization", MATRIX, f32(3), stash_type=7, opset=23), "stash_type"),
        (op("GroupNormalization", MATRIX, f32(3), f32(3), num_groups=0), "num_groups"),
        (op("GroupNormalization", MATRIX, f32(2), f32(3), num_groups=1), "scale for each channel"),
        (op("PRelu", f32(3), MATRIX), "too high a rank"),
    ],
    ids=str,
)
def test_an_invalid_call_is_a_model_error(case, message):
    with pytest.raises(frit.ModelError, match=message):
        frit.load(case.model(SIZES[0]))


def test_the_saved_statistics_of_old_opsets_are_refused():
    with pytest.raises(frit.UnsupportedError, match="saved_mean"):
        frit.load(op("BatchNormalization", MATRIX, *CHANNELS, outputs=5, opset=9).model({}))
