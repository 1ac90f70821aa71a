"""The names of ONNX Runtime's native extension: its errors, its classes and its tools' helpers."""

from typing import Any

import frit
from frit.onnxruntime import _installed
from frit.onnxruntime._binding import SessionIOBinding
from frit.onnxruntime._devices import OrtDevice
from frit.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from frit.onnxruntime._ports import ModelMetadata, NodeArg
from frit.onnxruntime._process import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from frit.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from frit.onnxruntime._session import InferenceSession
from frit.onnxruntime._value import OrtValue

__all__ = [
    "EPFail",
    "EngineError",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoModel",
    "NoSuchFile",
    "NodeArg",
    "NotImplemented",
    "OrtDevice",
    "OrtValue",
    "RunOptions",
    "RuntimeException",
    "SessionIOBinding",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_default_session_options",
    "get_device",
    "get_version_string",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

EPFail = EngineError = frit.InternalError
Fail = RuntimeException = frit.Error
InvalidArgument = frit.InputError
InvalidGraph = InvalidProtobuf = NoModel = frit.ModelError
NoSuchFile = FileNotFoundError
NotImplemented = frit.UnsupportedError

# These names pack weights or describe operators, and touch no session. Any other name of the
# installed extension would act on ONNX Runtime, and so silently not on Frit.
_NATIVE_PREFIXES = ("quantize_", "pack_", "get_all_op", "opkernel", "schemadef")


def get_default_session_options() -> SessionOptions:
    return SessionOptions()


def __getattr__(name: str) -> Any:
    if not name.startswith(_NATIVE_PREFIXES):
        raise AttributeError(
            f"frit.onnxruntime.capi, which stands in for ONNX Runtime's, has no {name!r}"
        )
    native = _installed.extension()
    if native is None:
        raise _installed.missing(f"onnxruntime.capi._pybind_state.{name}")
    return getattr(native, name)
