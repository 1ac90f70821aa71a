"""Every operator against another implementation, however it is compiled."""

import pytest

import cases_contractions
import cases_elementwise
import cases_reductions
import cases_shapes
import frit
from operator_case import SIZES, f32, op, tensor
from oracles import assert_outputs_match

TABLES = [cases_elementwise, cases_shapes, cases_reductions, cases_contractions]
every_case = pytest.mark.parametrize(
    "case", [case for table in TABLES for case in table.CASES], ids=lambda x: f"{x}@{x.opset}"
)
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


def ones(count):
    return tensor("int64", count).among(1)


@pytest.mark.parametrize(
    "case",
    [
        op("Reshape", f32(1, 1), ones(3)),
        op("Expand", f32(2, 1), ones(2)),
        op("ConstantOfShape", ones(2)),
        op("Unsqueeze", f32(2), ones(1)),
        op("Slice", f32(4), ones(1), ones(1)),
        op("Pad", f32(4), ones(2)),
        op("ReduceSum", f32(2, 3), ones(1)),
        op("Range", *[tensor("int64").among(1)] * 3),
    ],
    ids=str,
)
def test_sizes_or_axes_from_an_inputs_contents_are_unsupported(case):
    with pytest.raises(frit.UnsupportedError, match=case.kind):
        frit.load(case.model({})).run(case.draw({}))
