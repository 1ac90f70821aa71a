"""Arrays on a GPU as another library would hold them, made with the driver that Frit has opened.

The work here is put on streams and not waited for. The emulator does such work only when something
waits for it, so a missing order between streams gives wrong elements."""

import contextlib
import ctypes
import functools

import numpy as np

from dlpack_producers import Producer, Unversioned, Versioned, capsule_name, integers

CUDA = 2
LEGACY_STREAM = 1
NON_BLOCKING = 1
CODES = {"b": 6, "i": 0, "u": 1, "f": 2}

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def driver():
    library = ctypes.CDLL("libcuda.so.1")
    assert library.cuInit(0) == 0
    return library


def is_emulated():
    return hasattr(driver(), "cuEmulatorCounter")


def call(name, *arguments):
    """An integer is passed in 64 bits, which also serves for a narrower parameter."""
    values = [ctypes.c_uint64(x) if isinstance(x, int) else x for x in arguments]
    result = getattr(driver(), name)(*values)
    assert result == 0, f"{name} gives {result}"


def get(name, *arguments):
    """Makes a call whose first parameter receives a handle or a number, and returns that."""
    result = ctypes.c_uint64()
    call(name, ctypes.byref(result), *arguments)
    return result.value


@contextlib.contextmanager
def on_gpu(index=0):
    call("cuCtxPushCurrent_v2", get("cuDevicePrimaryCtxRetain", index))
    try:
        yield
    finally:
        get("cuCtxPopCurrent_v2")


def counter(name):
    """One of the emulator's counts."""
    function = driver().cuEmulatorCounter
    function.restype = ctypes.c_uint64
    return function(name.encode())


def counted(action, *names):
    """How much each of the emulator's counts grows during the action."""
    before = [counter(name) for name in names]
    action()
    return {name: counter(name) - count for name, count in zip(names, before, strict=True)}


def new_stream():
    with on_gpu():
        return get("cuStreamCreate", NON_BLOCKING)


class Allocation:
    """Memory on the first GPU, which starts with the bytes of a contiguous array."""

    def __init__(self, array):
        self._like = array
        with on_gpu():
            self.address = get("cuMemAlloc_v2", max(array.nbytes, 1))
            call("cuMemcpyHtoD_v2", self.address, array.ctypes.data, array.nbytes)
            call("cuStreamSynchronize", LEGACY_STREAM)

    def fill_later(self, source, stream):
        with on_gpu():
            call("cuMemcpyDtoDAsync_v2", self.address, source, self._like.nbytes, stream)

    def read(self):
        """Waits for the whole GPU first."""
        result = np.empty_like(self._like)
        with on_gpu():
            call("cuCtxSynchronize")
            call("cuMemcpyDtoH_v2", result.ctypes.data, self.address, result.nbytes)
        return result


class ForeignArray(Producer):
    """Exports `view(array)` from a copy of the array on the GPU.

    As PyTorch does, it orders a consumer's stream after its own only if it is given that stream."""

    def __init__(self, array, view=lambda whole: whole, is_versioned=True):
        self._view, self._is_versioned = view, is_versioned
        self._stream = new_stream()
        self._memory = Allocation(np.zeros_like(array))
        self._memory.fill_later(Allocation(array).address, self._stream)
        part = view(array)
        offset = part.ctypes.data - array.ctypes.data
        strides = integers([stride // part.itemsize for stride in part.strides])
        fields = {"device_type": CUDA, "code": CODES[part.dtype.kind], "strides": strides}
        super().__init__(part, data=self._memory.address + offset, **fields)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if stream is not None:
            with on_gpu():
                event = get("cuEventCreate", 0)
                call("cuEventRecord", event, self._stream)
                call("cuStreamWaitEvent", stream, event, 0)
        return self.export(self.array, 0, self._is_versioned and max_version is not None)

    def whole(self):
        return self._memory.read()

    def numpy(self):
        return self._view(self.whole())


class OnSecondGpu(Producer):
    """Claims to be on the second GPU, for a call that is refused before it reads anything."""

    def __init__(self, array):
        super().__init__(array, device_type=CUDA, device_id=1)

    def __dlpack__(self, **_):
        return self.export(self.array, 0, is_versioned=True)


def contents(capsule):
    """The struct that an unused capsule points to."""
    name = capsule_name(capsule)
    kind = {b"dltensor_versioned": Versioned, b"dltensor": Unversioned}[name]
    return kind.from_address(capsule_pointer(capsule, name))
