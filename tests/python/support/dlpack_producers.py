"""DLPack producers written against the C structures, so that a test can set any field."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy as np

READ_ONLY, IS_COPIED = 1, 2
FLOAT, BFLOAT = 2, 4

Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class Description(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Description),
    )


class Unversioned(ctypes.Structure):
    _fields_ = (("tensor", Description), ("context", c_void_p), ("deleter", Deleter))


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


def integers(numbers):
    return (c_int64 * len(numbers))(*numbers)


class Producer:
    """Exports an array of floats. `fields` replace the same fields of the array's description."""

    def __init__(self, array, version=(1, 0), flags=0, **fields):
        self.array, self._version, self._flags, self._fields = array, version, flags, fields
        self._exports = []
        self._deleted = []
        self.deleter = Deleter(self._deleted.append)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        assert stream is None
        return self.export(self.array, self._flags, is_versioned=max_version is not None)

    def export(self, array, flags, is_versioned):
        fields = {
            "data": array.ctypes.data,
            "device_type": 1,
            "ndim": array.ndim,
            "code": FLOAT,
            "bits": 8 * array.itemsize,
            "lanes": 1,
            "shape": integers(array.shape),
            "strides": integers([stride // array.itemsize for stride in array.strides]),
        }
        tensor = Description(**fields | self._fields)
        if is_versioned:
            managed = Versioned(*self._version, None, self.deleter, flags, tensor)
        else:
            managed = Unversioned(tensor, None, self.deleter)
        name = b"dltensor_versioned" if is_versioned else b"dltensor"
        capsule = new_capsule(ctypes.addressof(managed), name, None)
        self._exports.append((capsule, managed, name, array))
        return capsule

    def check_released(self):
        """Checks that each capsule is marked as used, and that its deleter ran exactly once."""
        assert self._exports
        for capsule, _, name, _ in self._exports:
            assert capsule_name(capsule) == b"used_" + name
        addresses = [ctypes.addressof(managed) for _, managed, _, _ in self._exports]
        assert sorted(self._deleted) == sorted(addresses)


class BeforeVersions(Producer):
    def __dlpack__(self, stream=None):
        return self.export(self.array, 0, is_versioned=False)


class BeforeCopy(Producer):
    def __dlpack__(self, *, stream=None, max_version=None):
        return super().__dlpack__(max_version=max_version)


class CopiesIfAllowed(Producer):
    def __dlpack__(self, *, copy=None, **_):
        if copy is False:
            return self.export(self.array, 0, is_versioned=True)
        return self.export(np.copy(self.array), IS_COPIED, is_versioned=True)
