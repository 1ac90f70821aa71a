"""`frit.onnxruntime.install()`, with ONNX Runtime's tools and without ONNX Runtime.

This module does not import ONNX Runtime, so that each child process starts without it."""

import importlib.util
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import frit
import frit.onnxruntime as ours
from children import in_child
from graphs import with_constants
from samples import LOOKUP

RANDOM = np.random.default_rng(0)
WEIGHTS, X = (RANDOM.uniform(-1, 1, shape).astype(np.float32) for shape in [(32, 16), (8, 32)])
PRODUCT = with_constants(
    "(float[n, 32] x) => (float[n, 16] y) { same = Identity(w) y = MatMul(x, same) }", w=WEIGHTS
)


def has_opened_onnx_runtime():
    return "onnxruntime_pybind" in Path("/proc/self/maps").read_text()


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@in_child
def test_install_takes_over_the_name():
    import onnxruntime as real

    with pytest.warns(UserWarning, match="imported already"):
        ours.install()
    ours.install()
    import onnxruntime
    from onnxruntime.capi._pybind_state import quantize_matmul_4bits
    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

    assert onnxruntime is sys.modules["frit.onnxruntime"]
    assert quantize_matmul_4bits is real.capi._pybind_state.quantize_matmul_4bits
    with pytest.raises(InvalidArgument):
        onnxruntime.InferenceSession(LOOKUP).run(None, {"index": [2]})


@in_child
def test_the_inner_modules_have_the_stand_ins_classes():
    folder = importlib.util.find_spec("onnxruntime").submodule_search_locations[0]
    ours.install()
    import onnxruntime.capi._pybind_state
    from onnxruntime import quantization
    from onnxruntime.capi import _pybind_state as state
    from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession, Session

    assert InferenceSession is Session is ours.InferenceSession
    assert (state.OrtValue, state.Fail) == (ours.OrtValue, frit.Error)
    assert state is onnxruntime.capi._pybind_state
    assert quantization.__name__ == "onnxruntime.quantization"
    assert importlib.util.find_spec("onnxruntime").submodule_search_locations[0] == folder
    assert importlib.util.find_spec("onnxruntime.training") is None
    assert not hasattr(state, "LoraAdapter")
    assert not has_opened_onnx_runtime()


@in_child
def test_registering_frits_provider_lists_it():
    ours.install()
    assert "FritExecutionProvider" not in ours.get_available_providers()
    frit.provider.register()
    frit.provider.register()
    assert ours.get_available_providers().count("FritExecutionProvider") == 1
    options = ours.SessionOptions()
    devices = [each for each in ours.get_ep_devices() if each.ep_name == frit.provider.NAME]
    options.add_provider_for_devices(devices, {})
    session = ours.InferenceSession(LOOKUP, options)
    assert session.get_providers()[0] == "FritExecutionProvider"
    assert session.run(None, {"index": [1]})[0] == 20
    with pytest.raises(frit.UnsupportedError, match="cannot load"):
        ours.register_execution_provider_library("Other", "libother.so")


@in_child
def test_without_onnx_runtime_the_tools_say_what_they_need(tmp_path):
    folder = Path(importlib.util.find_spec("onnxruntime").origin).parents[1]
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder.resolve()]
    ours.install()
    for statement in [
        "import onnxruntime.transformers.optimizer",
        "from onnxruntime.quantization import quantize_dynamic",
        "from onnxruntime import quantization",
        "from onnxruntime.capi._pybind_state import quantize_matmul_4bits",
    ]:
        with pytest.raises(ModuleNotFoundError, match="pip install onnxruntime"):
            exec(statement)
    options = ours.SessionOptions(optimized_model_filepath=str(tmp_path / "optimized.onnx"))
    with pytest.warns(UserWarning, match="is not written.*pip install onnxruntime"):
        session = ours.InferenceSession(LOOKUP, options)
    assert session.run(None, {"index": [1]})[0] == 20


@in_child
def test_onnx_runtime_writes_the_optimized_model_after_install(tmp_path):
    options = ours.SessionOptions(optimized_model_filepath=str(tmp_path / "optimized.onnx"))
    ours.InferenceSession(PRODUCT, options)
    assert not list(tmp_path.iterdir())
    ours.install()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        session = ours.InferenceSession(PRODUCT, options)
    assert operators(options.optimized_model_filepath) == ["MatMul"]
    assert_allclose(session.run(None, {"x": X})[0], X @ WEIGHTS, atol=1e-5)


@in_child
def test_a_tool_gets_its_file_although_frit_refuses_the_model(tmp_path):
    ours.install()
    options = ours.SessionOptions(optimized_model_filepath=str(tmp_path / "optimized.onnx"))
    model = onnx.load_from_string(PRODUCT)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "nowhere")
    model.graph.initializer[0].ClearField("raw_data")
    options.add_external_initializers(["w"], [ours.OrtValue.ortvalue_from_numpy(WEIGHTS)])
    session = ours.InferenceSession(model.SerializeToString(), options)
    assert operators(options.optimized_model_filepath) == ["MatMul"]
    with pytest.raises(frit.UnsupportedError, match="add_external_initializers"):
        session.run(None, {"x": X})


@in_child
def test_frit_loads_an_optimized_convolution(tmp_path):
    text = "(float[1, 16, 4, 4] x) => (float[1, 16, 4, 4] y) { z = Conv(x, w) y = Relu(z) }"
    model = with_constants(text, w=np.eye(16, dtype=np.float32).reshape(16, 16, 1, 1))
    ours.install()
    path, x = tmp_path / "optimized.onnx", X.reshape(1, 16, 4, 4)
    ours.InferenceSession(model, ours.SessionOptions(optimized_model_filepath=str(path)))
    assert operators(path) == ["FusedConv"]
    assert_allclose(ours.InferenceSession(path).run(None, {"x": x})[0], np.maximum(x, 0))


@in_child
def test_the_quantizers_work(tmp_path):
    ours.install()
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = iter([{"x": X}])

        def get_next(self):
            return next(self.batches, None)

    plain, dynamic, static = (tmp_path / f"{name}.onnx" for name in ["plain", "dynamic", "static"])
    # A ModelProto's weights reach the optimiser as OrtValues.
    model = onnx.load_from_string(PRODUCT)
    quantization.quant_pre_process(model, plain, skip_symbolic_shape=True, skip_onnx_shape=True)
    assert operators(plain) == ["MatMul"]
    quantization.quantize_dynamic(plain, dynamic)
    quantization.quantize_static(plain, static, Reader())
    assert "MatMulInteger" in operators(dynamic)
    # Calibration has seen the result's range, which 255 steps then span.
    scales = {each.name: each for each in onnx.load(static).graph.initializer}
    step = np.ptp(X @ WEIGHTS) / 255
    assert_allclose(onnx.numpy_helper.to_array(scales["y_scale"]), step, rtol=1e-5)
    for path in dynamic, static:
        assert_allclose(ours.InferenceSession(path).run(None, {"x": X})[0], X @ WEIGHTS, atol=0.1)
