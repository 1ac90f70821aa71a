"""A weight that is stored narrow is decoded by the kernel that reads it."""

import numpy as np
import pytest

import frit
from cases_quantized import packed_product, stored, stored_scales
from operator_case import f32, op, tensor, weights
from oracles import assert_outputs_match, onnx_runtime

# The sizes are large enough that folding would widen the weights, and are no multiple of a panel or
# of an unrolled step.
DEPTH, COLUMNS = 131, 149
MATRIX = stored(DEPTH, COLUMNS, dtype="int8")


def dequantized(values, axis):
    count = values.shape[axis]
    zero_points = stored(count, dtype=values.dtype.name)
    return op("DequantizeLinear", values, stored_scales(count) / 8, zero_points, axis=axis)


# Each case, with the number of launches that it needs.
CASES = {
    "by column": (op("MatMul", f32("a", "b", DEPTH), dequantized(MATRIX, 1)), 1),
    "by row": (op("MatMul", f32("b", DEPTH), dequantized(MATRIX, 0)), 1),
    "by matrix": (op("MatMul", f32(2, "b", DEPTH), dequantized(stored(2, DEPTH, 70), 0)), 1),
    "transposed": (op("Gemm", f32("b", COLUMNS), dequantized(MATRIX, 0), transB=1), 1),
    "float16": (
        op("MatMul", f32("b", DEPTH), op("Cast", weights(DEPTH, COLUMNS, dtype="float16"), to=1)),
        1,
    ),
    # Two launches turn the image and the result.
    "filter": (op("Conv", f32("p", 66, "h", 7), dequantized(stored(70, 33, 3, 3), 0), group=2), 3),
    "table": (op("Gather", dequantized(MATRIX, 1), tensor("int64", "b")), 1),
    # The first launch subtracts the left zero point.
    "integers": (
        op(
            "MatMulInteger",
            tensor("uint8", "p", DEPTH),
            stored(DEPTH, COLUMNS),
            "",
            stored(COLUMNS),
        ),
        2,
    ),
    "4 bits": (packed_product(f32("p", 160), 160, COLUMNS, stored(COLUMNS, 3)), 1),
    "many zero points": (
        packed_product(f32("p", 144), 144, 1901, stored(1901, 5), block_size=16),
        1,
    ),
    "blocks": (
        op(
            "MatMul",
            f32("b", 160),
            op(
                "DequantizeLinear",
                stored(160, COLUMNS),
                stored_scales(5, COLUMNS) / 8,
                axis=0,
                block_size=32,
            ),
            opset=21,
        ),
        1,
    ),
}


@pytest.mark.parametrize(("case", "launches"), CASES.values(), ids=CASES)
def test_no_kernel_widens_the_weight(case, launches):
    oracle, model = onnx_runtime(case.model({})), frit.load(case.model({}))
    for rows in [1, 7, 200]:
        inputs = case.draw({"a": 2, "b": rows, "p": rows, "h": 8})
        assert_outputs_match(model.run(inputs), oracle(inputs))
        assert model.stats.launches == launches
    assert model.stats.compilations == 1


def test_a_weight_on_the_left_is_right_too():
    case = op("MatMul", dequantized(MATRIX, 0), f32(COLUMNS, "b"))
    inputs = case.draw({"b": 20})
    assert_outputs_match(frit.load(case.model({})).run(inputs), case.oracle()(inputs))


def test_blocks_along_the_inner_axis_are_right_too():
    blocked = op("DequantizeLinear", MATRIX, stored_scales(5, COLUMNS), axis=0, block_size=32)
    case = op("MatMul", f32("b", DEPTH), blocked, opset=21)
    inputs = case.draw({"b": 20})
    np.testing.assert_allclose(
        *frit.load(case.model({})).run(inputs).values(), *case.oracle()(inputs).values(), atol=1e-4
    )
