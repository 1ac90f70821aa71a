"""Drives the emulated CUDA driver through ctypes, by the names that CUDA 12.0 exports."""

import ctypes
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuda_tools import EMULATOR, compile_to_ptx

NON_BLOCKING = 1
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


class CudaError(Exception):
    """Its text is the error's name."""


@dataclass
class DeviceArray:
    address: int
    shape: tuple
    dtype: np.dtype


def as_argument(value):
    """An integer is passed in 64 bits, which also serves for a narrower parameter."""
    if isinstance(value, DeviceArray):
        value = value.address
    if isinstance(value, np.ndarray):
        value = value.ctypes.data
    return ctypes.c_uint64(value) if isinstance(value, int) else value


class Parameters:
    """The kernelParams of a launch. A NumPy scalar keeps its type, and the rest take 64 bits."""

    def __init__(self, values):
        self.values = [
            np.array(value if isinstance(value, np.generic) else as_argument(value).value)
            for value in values
        ]
        self.pointers = np.array([value.ctypes.data for value in self.values], np.uint64)


class Driver:
    """A driver of its own, which no other test shares.

    It is a copy of the library under another soname, so that a later search for libcuda.so.1 in
    this process does not find it."""

    def __init__(self, folder):
        path = Path(folder, "libcopy.so.1")
        path.write_bytes(EMULATOR.read_bytes().replace(b"libcuda.so.1", b"libcopy.so.1"))
        self.library = ctypes.CDLL(path)
        self.library.cuEmulatorCounter.restype = ctypes.c_uint64

    def status(self, name, *arguments):
        """Makes a call, and returns the name of its result."""
        code = getattr(self.library, name)(*map(as_argument, arguments))
        text = ctypes.c_char_p()
        assert self.library.cuGetErrorName(code, ctypes.byref(text)) == 0
        return text.value.decode().removeprefix("CUDA_").removeprefix("ERROR_")

    def call(self, name, *arguments):
        if (status := self.status(name, *arguments)) != "SUCCESS":
            raise CudaError(status)

    def get(self, name, *arguments, kind=ctypes.c_uint64):
        """Makes a call whose first parameter receives a value, and returns that value."""
        result = kind()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value

    def counter(self, name):
        return self.library.cuEmulatorCounter(name.encode())

    def use_device(self, ordinal):
        self.call("cuCtxSetCurrent", self.get("cuDevicePrimaryCtxRetain", ordinal))

    def stream(self, flags=NON_BLOCKING):
        return self.get("cuStreamCreate", flags)

    def record(self, stream):
        event = self.get("cuEventCreate", 0)
        self.call("cuEventRecord", event, stream)
        return event

    def empty(self, shape, dtype=np.int32):
        address = self.get("cuMemAlloc_v2", np.empty(shape, dtype).nbytes)
        return DeviceArray(address, shape, np.dtype(dtype))

    def upload(self, array):
        result = self.empty(array.shape, array.dtype)
        dense = np.ascontiguousarray(array)
        self.call("cuMemcpyHtoD_v2", result, dense, dense.nbytes)
        self.call("cuStreamSynchronize", 0)
        return result

    def download(self, array):
        result = np.empty(array.shape, array.dtype)
        self.call("cuMemcpyDtoH_v2", result, array, result.nbytes)
        return result

    def pinned(self, values):
        """A pinned array of int32."""
        address = self.get("cuMemAllocHost_v2", 4 * len(values))
        array = np.ctypeslib.as_array((ctypes.c_int32 * len(values)).from_address(address))
        array[:] = values
        return array

    def load(self, ptx):
        return self.get("cuModuleLoadData", ptx.encode())

    def function(self, module, name):
        return self.get("cuModuleGetFunction", module, name.encode())

    def launch(self, function, *values, grid=1, block=32, shared=0, stream=0):
        sizes = [int(n) for shape in (grid, block) for n in [*np.atleast_1d(shape), 1, 1][:3]]
        parameters = Parameters(values)
        self.call("cuLaunchKernel", function, *sizes, shared, stream, parameters.pointers, None)

    def run(self, function, *values, **options):
        """Launches with a copy on the device of each array, waits, and returns those copies."""
        arguments = [self.upload(v) if isinstance(v, np.ndarray) else v for v in values]
        self.launch(function, *arguments, **options)
        self.call("cuCtxSynchronize")
        return [self.download(v) for v in arguments if isinstance(v, DeviceArray)]


def compile_kernels(name):
    """The PTX of a file in the folder of kernels."""
    return compile_to_ptx((Path(__file__).with_name("kernels") / name).read_text())


def entry(body, directives=""):
    """A module whose kernel `k` runs these lines. %a and %b hold its two 64-bit parameters, %t is
    the thread's index, and %at and %bt point at the thread's word of each parameter."""
    return f"""
        .version 7.8
        .target sm_80
        .address_size 64
        .extern .shared .align 16 .b8 dynamic[];
        .visible .entry k(.param .u64 first, .param .u64 second) {directives} {{
          .reg .b64 %a, %b, %at, %bt, %d<4>;
          .reg .b32 %t, %r<8>;
          .reg .b16 %h<4>;
          .reg .pred %p<4>;
          ld.param.u64 %a, [first];
          ld.param.u64 %b, [second];
          mov.u32 %t, %tid.x;
          mad.wide.u32 %at, %t, 4, %a;
          mad.wide.u32 %bt, %t, 4, %b;
          {body}
        }}"""
