"""Every operator against another implementation, however it is compiled."""

import numpy as np
import onnx
import pytest

import frit
from operator_case import SIZES, all_cases
from oracles import assert_outputs_match

CASES = all_cases()
every_case = pytest.mark.parametrize("case", CASES, ids=lambda x: f"{x}@{x.opset}")
either_way = pytest.mark.parametrize("optimize", [True, False], ids=["optimized", "plain"])


@either_way
@every_case
def test_one_model_serves_every_size(case, optimize):
    oracle = case.oracle()
    model = frit.load(case.model({}), optimize=optimize)
    for sizes in SIZES:
        inputs = case.draw(sizes)
        assert_outputs_match(model.run(inputs), oracle(inputs), context=f"at {sizes}")
    assert case.guarded or model.stats.compilations == 1


@either_way
@every_case
def test_sizes_fixed_in_the_file(case, optimize):
    oracle = case.oracle()
    for sizes in SIZES[:3]:  # Ordinary sizes, ones, and a zero.
        inputs = case.draw(sizes)
        model = frit.load(case.model(sizes), optimize=optimize)
        assert_outputs_match(model.run(inputs), oracle(inputs), context=f"at {sizes}")


@pytest.mark.full
@every_case
def test_a_general_variant_serves_every_size(case):
    oracle = case.oracle()
    model = frit.load(case.model({}), max_variants=1)
    for sizes in SIZES:
        inputs = case.draw(sizes)
        assert_outputs_match(model.run(inputs), oracle(inputs), context=f"at {sizes}")
    assert case.guarded or model.stats.compilations == 1


def is_integer_list(operand):
    return isinstance(operand, np.ndarray | np.generic) and operand.dtype in ("int32", "int64")


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if any(map(is_integer_list, case.operands))],
    ids=lambda x: f"{x}@{x.opset}",
)
def test_sizes_and_axes_may_be_inputs(case):
    proto = onnx.load_from_string(case.model({}))
    given = {}
    for tensor in list(proto.graph.initializer):
        if is_integer_list(array := onnx.numpy_helper.to_array(tensor)):
            given[tensor.name] = array
            proto.graph.initializer.remove(tensor)
            proto.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    oracle = case.oracle()
    model = frit.load(proto.SerializeToString())
    for sizes in SIZES:
        inputs = case.draw(sizes)
        assert_outputs_match(model.run(inputs | given), oracle(inputs), context=f"at {sizes}")
