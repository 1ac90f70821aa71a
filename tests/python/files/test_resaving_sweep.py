"""Every model of ONNX's suite and of the operator tables, through load_graph and to_bytes."""

import numpy as np
import onnx
import pytest
from onnx import defs

import frit
from onnx_suite import nodes_of, suite_cases
from operator_case import SIZES, all_cases
from oracles import assert_outputs_match, onnx_runtime

pytestmark = pytest.mark.full

VERSIONS = {}
for schema in defs.get_all_schemas_with_history():
    VERSIONS.setdefault((schema.domain, schema.name), []).append(schema.since_version)


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def in_each_opset(model):
    """The model, and the same nodes in each older opset that defines its one operator otherwise."""
    yield model.SerializeToString()
    kinds = {(node.domain, node.op_type) for node in nodes_of(model.graph)}
    entry = next((entry for entry in model.opset_import if not entry.domain), None)
    if entry is None or len(kinds) != 1:
        return
    for version in sorted(v for v in VERSIONS.get(*kinds, []) if v <= entry.version)[-2::-1]:
        entry.version = version
        if is_valid(model):
            yield model.SerializeToString()


def from_onnx_runtime(model, inputs):
    """ONNX Runtime's outputs, or None if ONNX Runtime cannot run the model."""
    try:
        return onnx_runtime(model)(inputs)
    except Exception:
        return None


def assert_resaves(original, inputs, suits_onnx_runtime=True):
    """Returns whether Frit takes the original at all."""
    try:
        expected = frit.load(original, seed=1).run(inputs)
    except (frit.UnsupportedError, frit.ModelError, frit.InputError):
        return False
    saved = frit.load_graph(original).to_bytes()
    context = f"in {onnx.load_from_string(original).opset_import}"
    if is_valid(original):
        onnx.checker.check_model(saved, full_check=True)
    assert_outputs_match(frit.load(saved, seed=1).run(inputs), expected, context=context)
    if not suits_onnx_runtime:
        return True
    before, after = (from_onnx_runtime(model, inputs) for model in [original, saved])
    if before is not None and after is None:
        assert_has_no_kernel(saved, inputs)
    elif before is not None and not draws(original):
        assert_outputs_match(after, before, context=context)
    return True


def assert_has_no_kernel(model, inputs):
    """ONNX Runtime lacks kernels for some operators' newer versions, whatever the file."""
    with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
        onnx_runtime(model)(inputs)


def draws(model):
    kinds = {node.op_type for node in nodes_of(onnx.load_from_string(model).graph)}
    return any(kind.startswith(("Random", "Bernoulli", "Dropout", "Multinomial")) for kind in kinds)


@pytest.mark.parametrize(
    "case", [case for case in suite_cases() if case.is_counted], ids=lambda case: case.name
)
def test_a_case_of_onnxs_suite(case):
    inputs, _ = case.data()
    for model in in_each_opset(case.model()):
        assert_resaves(model, inputs)


@pytest.mark.parametrize("case", all_cases(), ids=lambda x: f"{x}@{x.opset}")
def test_a_case_of_the_operator_tables(case):
    model, inputs = onnx.load_from_string(case.model({})), case.draw(SIZES[0])
    # The checker wants a rank for each output.
    results = frit.load(model.SerializeToString()).run(inputs)
    for output in model.graph.output:
        result = np.asarray(results[output.name])
        dtype = onnx.helper.np_dtype_to_tensor_dtype(result.dtype)
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, [None] * result.ndim))
    first, *older = in_each_opset(model)
    # ONNX Runtime crashes on some of the cases that NumPy answers.
    suits_onnx_runtime = case.numpy is None
    assert assert_resaves(first, inputs, suits_onnx_runtime)
    for each in older:
        assert_resaves(each, inputs, suits_onnx_runtime)
