"""Another name for ONNX Runtime's native extension."""

from frit.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
from frit.onnxruntime.capi.onnxruntime_pybind11_state import __all__ as __all__
from frit.onnxruntime.capi.onnxruntime_pybind11_state import __getattr__ as __getattr__
