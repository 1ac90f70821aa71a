"""Where ONNX Runtime defines its Python classes."""

from frit.onnxruntime._binding import IOBinding
from frit.onnxruntime._devices import OrtDevice
from frit.onnxruntime._session import InferenceSession
from frit.onnxruntime._value import OrtValue, copy_tensors
from frit.onnxruntime.capi import _pybind_state as C  # noqa: N812 - ONNX Runtime names it

__all__ = [
    "C",
    "IOBinding",
    "InferenceSession",
    "OrtDevice",
    "OrtValue",
    "Session",
    "copy_tensors",
    "get_ort_device_type",
]

Session = InferenceSession


def get_ort_device_type(device_type: str, device_index: int = 0) -> int:
    return OrtDevice.make(device_type, device_index).device_type()
