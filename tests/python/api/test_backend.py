"""frit.backend, as programs written for onnx.backend use it."""

import subprocess
import sys
import unittest

import numpy as np
import onnx
import onnx.backend.test
import pytest

import frit
from graphs import parse

MODEL = onnx.load_from_string(
    parse("""(float[n] a, float[n] b) => (float[n] sum, float[n] difference) {
        sum = Add(a, b)
        difference = Sub(a, b)
    }""")
)
A, B = np.float32([5, 7]), np.float32([1, 2])


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}], ids=type)
def test_inputs_and_outputs_go_by_position_or_by_name(inputs):
    outputs = frit.backend.prepare(MODEL).run(inputs)
    np.testing.assert_array_equal(outputs, [[6, 9], [4, 5]])
    np.testing.assert_array_equal(outputs["difference"], [4, 5])


def test_the_wrong_number_of_inputs_is_refused():
    with pytest.raises(frit.InputError, match="takes 2 inputs"):
        frit.backend.run_model(MODEL, A)


def test_options_reach_the_compiler():
    prepared = frit.backend.prepare(MODEL, optimize=False, rtol=1e-3)
    prepared.run([A, B])
    assert prepared.model.stats.launches == 2


def test_a_node_runs_alone_at_any_opset():
    clip = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    np.testing.assert_array_equal(frit.backend.run_node(clip, [A, np.float32(6)])[0], [5, 6])
    old = onnx.helper.make_node("Clip", ["x"], ["y"], min=6.0)
    np.testing.assert_array_equal(frit.backend.run_node(old, [A], opset_version=9)[0], [6, 7])


def test_a_node_runs_by_default_at_the_newest_opset_that_frit_reads():
    negate = onnx.helper.make_node("Neg", ["x"], ["y"])
    with pytest.raises(frit.UnsupportedError, match=f"reads 1 to {frit.backend._NEWEST_OPSET}"):
        frit.backend.run_node(negate, [A], opset_version=1000)


def test_only_the_cpu_is_supported():
    assert frit.backend.supports_device("CPU")
    assert not frit.backend.is_compatible(MODEL, "CUDA:0")
    with pytest.raises(frit.UnsupportedError, match="CUDA"):
        frit.backend.prepare(MODEL, "CUDA")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.full
def test_onnxs_own_runner_takes_the_module():
    runner = onnx.backend.test.BackendTest(frit.backend).include(
        r"^test_(relu|single_relu_model)_cpu"
    )
    result = runner.test_suite.run(unittest.TestResult())
    assert result.wasSuccessful()
    assert result.testsRun - len(result.skipped) == 2


def test_frit_itself_does_not_need_onnx(pytestconfig):
    code = "import sys, frit; assert 'onnx' not in sys.modules; frit.backend.prepare"
    subprocess.run(
        [sys.executable, "-c", code], cwd=pytestconfig.rootpath / "build/python", check=True
    )
