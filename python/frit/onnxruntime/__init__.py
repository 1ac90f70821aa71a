"""The part of ONNX Runtime's Python interface that programs use, served by Frit.

    import frit.onnxruntime as ort

    session = ort.InferenceSession("model.onnx")
    outputs = session.run(None, {"x": x})

For a program that is not yours to change, call `install()` before it imports `onnxruntime`.
"""

from types import ModuleType as _ModuleType

from frit.onnxruntime import _installed, capi
from frit.onnxruntime._binding import IOBinding, SessionIOBinding
from frit.onnxruntime._devices import OrtDevice
from frit.onnxruntime._install import install
from frit.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from frit.onnxruntime._ports import ModelMetadata, NodeArg
from frit.onnxruntime._process import (
    VERSION,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from frit.onnxruntime._providers import (
    OrtEpDevice,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    get_all_providers,
    get_available_providers,
    get_device,
    get_ep_devices,
    register_execution_provider_library,
    unregister_execution_provider_library,
)
from frit.onnxruntime._session import InferenceSession
from frit.onnxruntime._value import OrtValue, copy_tensors

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtDevice",
    "OrtEpDevice",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "capi",
    "copy_tensors",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "install",
    "preload_dlls",
    "register_execution_provider_library",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
    "unregister_execution_provider_library",
]

#: The release of ONNX Runtime whose interface this is.
__version__ = VERSION

# Tracebacks and pickles then use the public names.
for _name in __all__:
    if _name != "capi":
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """`from onnxruntime import quantization` would import a second copy, under this package."""
    if name in _installed.TOOLS and _installed.has_tools():
        return _installed.import_tool(name)
    raise AttributeError(f"module {__name__!r}, which stands in for ONNX Runtime, has no {name!r}")
