"""Devices as ONNX Runtime names them, and what the stand-in asks of CUDA's driver itself."""

import ctypes
import functools
import operator
from typing import Any

import frit

_CPU, _GPU = 0, 1
_NVIDIA = 0x10DE  # a PCI vendor

# What Frit's CUDA target needs: CUDA 12.0, and sm_80.
_LEAST_DRIVER_VERSION = 12000
_LEAST_MAJOR_CAPABILITY = 8
_MAJOR_CAPABILITY_ATTRIBUTE = 75


class OrtDevice:
    """The host or a GPU. This class serves for `onnxruntime.OrtDevice` and for `capi`'s too."""

    def __init__(self, device_type: "int | OrtDevice", memory_type: int = 0, *ids: int) -> None:
        """`ids` are the device's number, or a vendor's and then the device's."""
        if isinstance(device_type, OrtDevice):
            ids = (device_type.device_id(),)
            device_type = device_type.device_type()
        if device_type not in (_CPU, _GPU):
            raise frit.UnsupportedError(f"Frit has no device of the type {device_type!r}")
        self._type: int = device_type
        self._id: int = operator.index(ids[-1]) if ids else 0

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        return OrtDevice(_CPU if _is_host(ort_device_name, vendor_id) else _GPU, 0, device_id)

    @staticmethod
    def cpu() -> int:
        return _CPU

    @staticmethod
    def cuda() -> int:
        return _GPU

    @staticmethod
    def gpu() -> int:
        return _GPU

    @staticmethod
    def default_memory() -> int:
        return 0

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return self._type

    def device_vendor_id(self) -> int:
        return _NVIDIA if self._type == _GPU else 0

    def device_mem_type(self) -> int:
        return 0

    vendor_id = device_vendor_id
    mem_type = device_mem_type

    def _get_c_device(self) -> "OrtDevice":
        return self


def device_name(device_type: str | OrtDevice, device_id: int, vendor_id: int = -1) -> str:
    """Frit's name for a device: "cpu", or one such as "cuda:0"."""
    if isinstance(device_type, OrtDevice):
        return "cpu" if device_type.device_type() == _CPU else f"cuda:{device_type.device_id()}"
    return "cpu" if _is_host(device_type, vendor_id) else f"cuda:{operator.index(device_id)}"


def _is_host(device_type: str, vendor_id: int) -> bool:
    if device_type not in ("cpu", "cuda") and (
        device_type != "gpu" or vendor_id not in (-1, _NVIDIA)
    ):
        raise frit.UnsupportedError(f"Frit has the devices 'cpu' and 'cuda', not {device_type!r}")
    return device_type == "cpu"


def usable_gpus() -> list[int]:
    """The numbers of the GPUs that Frit can run on.

    Trying Frit on a GPU would open a context there, which takes hundreds of megabytes.
    """
    driver = _driver()
    version, count = ctypes.c_int(), ctypes.c_int()
    if (
        driver is None
        or driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(version))
        or driver.cuDeviceGetCount(ctypes.byref(count))
        or version.value < _LEAST_DRIVER_VERSION
    ):
        return []
    return [i for i in range(count.value) if _major_capability(i) >= _LEAST_MAJOR_CAPABILITY]


def wait_for(device: str) -> None:
    """Waits for the work on all the streams of a GPU that a model has opened."""
    if device == "cpu":
        return
    handle, context = _handle(int(device.partition(":")[2] or 0)), ctypes.c_void_p()
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), handle)
    try:
        _call("cuCtxPushCurrent_v2", context)
        try:
            _call("cuCtxSynchronize")
        finally:
            _call("cuCtxPopCurrent_v2", ctypes.byref(context))
    finally:
        _call("cuDevicePrimaryCtxRelease_v2", handle)


@functools.cache
def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise frit.ResourceError(f"CUDA's {function} has failed with the error {status}")


def _handle(index: int) -> ctypes.c_int:
    handle = ctypes.c_int()
    _call("cuDeviceGet", ctypes.byref(handle), index)
    return handle


def _major_capability(index: int) -> int:
    major = ctypes.c_int()
    _call("cuDeviceGetAttribute", ctypes.byref(major), _MAJOR_CAPABILITY_ATTRIBUTE, _handle(index))
    return major.value
