"""Where expected values come from, and how close Frit must be to them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import graphs

# The newest opset that Frit reads.
NEWEST_OPSET = 29

# The tolerance for a whole model, whose rounding errors add up.
MODEL_TOLERANCE = {"rtol": 1e-3, "atol": 1e-4}

# The tolerances for one operator: a few roundings of the result's type. Other dtypes must be exact.
OPERATOR_TOLERANCES = {
    "bfloat16": {"rtol": 2**-6, "atol": 2**-7},
    "float16": {"rtol": 2**-9, "atol": 2**-10},
    "float32": {"rtol": 1e-4, "atol": 1e-5},
    "float64": {"rtol": 1e-10, "atol": 1e-12},
}


def onnx_runtime(model):
    """A function from inputs to outputs by name. Rewrites are off, since they have their bugs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def onnx_reference(model):
    """A function from inputs to outputs, by onnx.reference, which is slow but has every dtype."""
    evaluator = ReferenceEvaluator(onnx.load_from_string(model))

    def run(inputs):
        with np.errstate(all="ignore"):
            outputs = evaluator.run(None, inputs)
        return dict(zip(evaluator.output_names, map(np.asarray, outputs), strict=True))

    return run


def assert_outputs_match(actual, expected, tolerance=None, context=""):
    assert list(actual) == list(expected), context
    for name, wanted in expected.items():
        got, where = actual[name], f"output {name} {context}"
        if not isinstance(wanted, np.ndarray):
            assert_containers_match(got, wanted, tolerance, where)
            continue
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), where
        if wanted.dtype.name in OPERATOR_TOLERANCES:
            limits = tolerance or OPERATOR_TOLERANCES[wanted.dtype.name]
            np.testing.assert_allclose(
                got.astype(np.float64), wanted.astype(np.float64), **limits, err_msg=where
            )
        elif wanted.dtype.name in graphs.NARROW:
            np.testing.assert_array_equal(got.astype(float), wanted.astype(float), err_msg=where)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=where)


def assert_containers_match(got, wanted, tolerance, where):
    """A list, a dict or None. A dict's numbers are float32."""
    assert type(got) is type(wanted), where
    if isinstance(wanted, list):
        assert_outputs_match(dict(enumerate(got)), dict(enumerate(wanted)), tolerance, where)
    elif isinstance(wanted, dict):
        assert got == pytest.approx(wanted, rel=1e-4, abs=1e-5), where
