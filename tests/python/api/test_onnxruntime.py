"""frit.onnxruntime, against the package that it stands in for."""

import pickle
import sys

import numpy as np
import onnx
import onnxruntime as real
import pytest

import frit
import frit.onnxruntime as ours
from children import in_child
from graphs import parse
from samples import LOOKUP, SUM_AND_DIFFERENCE, x_and_y

PORTS = parse("""
    (float[batch, 3] a, double b, int64[?] c, bool[0] d, float16[2] e, uint8[2] f)
        => (float[batch, 3] y, double z) {
        y = Neg(a)
        z = Neg(b)
    }
""")


def both(model):
    return ours.InferenceSession(model), real.InferenceSession(model)


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("names", [None, [], ["difference"], ["difference", "sum", "sum"]])
def test_run_gives_a_list(names):
    found, expected = (session.run(names, x_and_y(2)) for session in both(SUM_AND_DIFFERENCE))
    assert isinstance(found, list)
    np.testing.assert_array_equal(found, expected)


def test_a_list_takes_the_declared_dtype():
    inputs = {"x": [[1, 2, 3]], "y": [[0.5, 0, 0]]}
    found, expected = (session.run(None, inputs) for session in both(SUM_AND_DIFFERENCE))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("method", ["get_inputs", "get_outputs"])
def test_ports_are_described_alike(method):
    found, expected = (
        [(port.name, port.type, port.shape) for port in getattr(session, method)()]
        for session in both(PORTS)
    )
    assert found == expected


def test_metadata_is_the_files(tmp_path):
    model = onnx.load_from_string(LOOKUP)
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    model.doc_string, model.graph.doc_string = "a model", "its graph"
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}", "模": ""})
    onnx.save(model, tmp_path / "model.onnx")
    found, expected = (session.get_modelmeta() for session in both(tmp_path / "model.onnx"))
    assert vars(found) == {name: getattr(expected, name) for name in public_names(expected)}


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums_have_the_same_members(name):
    found, expected = (getattr(package, name).__members__ for package in [ours, real])
    assert {key: int(found[key]) for key in found} == {key: int(expected[key]) for key in expected}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults_and_refuse_a_misspelling(name):
    found, expected = getattr(ours, name)(), getattr(real, name)()
    for field in public_names(found):
        if not callable(value := getattr(expected, field)):
            plain = int(value) if hasattr(value, "name") else value
            assert getattr(found, field) == plain, field
    with pytest.raises(AttributeError):
        found.thread_count = 2


def test_options_and_providers_are_accepted():
    options = ours.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ours.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = ours.InferenceSession(LOOKUP, sess_options=options, providers=providers)
    assert session.get_providers() == ours.get_available_providers() == ["CPUExecutionProvider"]
    assert ours.get_device() == real.get_device()
    again = pickle.loads(pickle.dumps(session))
    assert again.run(None, {"index": [1]}, ours.RunOptions())[0] == 20
    assert again.get_session_options().intra_op_num_threads == 1


def test_wrong_calls_raise():
    for session in both(SUM_AND_DIFFERENCE):
        with pytest.raises(ValueError, match=r"\['y'\]"):
            session.run(None, {"x": x_and_y(1)["x"]})
    with pytest.raises(frit.ResourceError, match="terminate"):
        ours.InferenceSession(LOOKUP).run(None, {"index": [0]}, ours.RunOptions(terminate=True))


@in_child
def test_install_takes_over_the_name():
    with pytest.warns(UserWarning, match="imported already"):
        ours.install()
    ours.install()
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

    assert onnxruntime is sys.modules["frit.onnxruntime"]
    with pytest.raises(InvalidArgument):
        onnxruntime.InferenceSession(LOOKUP).run(None, {"index": [2]})


def test_a_scalar_may_have_an_axis_and_none_is_no_input():
    model = parse("(float[2] x, float scale) => (float[2] y) { y = Mul(x, scale) }")
    inputs = {"x": np.float32([1, 2]), "scale": np.float32([3]), "unused": None}
    np.testing.assert_array_equal(*(session.run(None, inputs) for session in both(model)))
