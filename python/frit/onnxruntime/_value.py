"""OrtValue: a tensor on the host or on a GPU, or any other input or output of a model."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import frit
from frit import _core
from frit.onnxruntime._devices import OrtDevice, device_name
from frit.onnxruntime._dtypes import memory_dtype, onnx_name, onnx_number
from frit.onnxruntime._errors import ValueUseError
from frit.onnxruntime._memory import Array, device_of, is_grown, lies_in_grown_cache, sizes_of

_DLPACK_HOST = (1, 0)

# Two threads that ask for one grown cache's memory must get the same copy.
_copy_lock = threading.Lock()


class OrtValue:
    """A value whose memory is contiguous and writable, as ONNX Runtime's is.

    An output that is a grown cache is neither. Such a value passes from call to call as it is, and
    is copied when the program first asks for its memory.
    """

    def __init__(self, ortvalue: "OrtValue", numpy_obj: object = None) -> None:
        """Shares another OrtValue's memory. The class methods make new values."""
        if not isinstance(ortvalue, OrtValue):
            raise ValueError(f"OrtValue() takes an OrtValue, not {type(ortvalue).__name__}")
        # An array, a list, a dict, or None for an absent optional.
        self._contents: Any = ortvalue._memory() if ortvalue.is_tensor() else ortvalue._contents
        self._container_type: str = ortvalue._container_type
        self._is_grown = False

    @classmethod
    def _of(cls, contents: Any) -> "OrtValue":
        value = cls.__new__(cls)
        value._contents, value._container_type, value._is_grown = contents, "", False
        return value

    @classmethod
    def _of_output(cls, output: Any, container_type: str) -> "OrtValue":
        value = cls._of(output)
        value._container_type, value._is_grown = container_type, is_grown(output)
        return value

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        /,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        """On the host, the value shares the memory of a contiguous array."""
        _expect_array(numpy_obj)
        if numpy_obj.dtype.kind in "OSUT":
            raise ValueUseError("an OrtValue cannot be made of strings: pass the array itself")
        dtype = _core.dtype(numpy_obj.dtype.newbyteorder("="))
        device = device_name(device_type, device_id, vendor_id)
        is_plain = numpy_obj.flags.c_contiguous and numpy_obj.dtype == dtype
        if device == "cpu" and is_plain and not lies_in_grown_cache(numpy_obj):
            return cls._of(numpy_obj.view(np.ndarray))
        return cls._of(frit.to_device(numpy_obj, device))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> "OrtValue":
        """Takes the array's bits for elements of another type of the same size."""
        _expect_array(data)
        dtype = memory_dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize or data.dtype.hasobject:
            raise ValueUseError(f"an array of {data.dtype} cannot stand for {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        """A tensor of zeros. `element_type` is a NumPy type or ONNX's number for a type."""
        zeros = np.zeros(sizes_of(shape), memory_dtype(element_type))
        return cls.ortvalue_from_numpy(zeros, device_type, device_id, vendor_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        """Shares the memory of a tensor that has `__dlpack__`, or of a capsule.

        A strided tensor is copied, since it may be a grown cache that the program takes for dense.
        """
        try:
            array = data if isinstance(data, np.ndarray) else _core.from_dlpack(data)
        except frit.InputError as error:
            raise ValueUseError(str(error)) from None
        return cls.ortvalue_from_numpy(array) if isinstance(array, np.ndarray) else cls._of(array)

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray | frit.DeviceArray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return self.has_value() and self._container_type.startswith("seq(tensor")

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        """A string such as "tensor(float)"."""
        if self.is_tensor():
            return f"tensor({onnx_name(self._contents.dtype)})"
        return self._container_type

    def element_type(self) -> int:
        """ONNX's number for the dtype."""
        return onnx_number(self._tensor().dtype)

    def tensor_size_in_bytes(self) -> int:
        tensor = self._tensor()
        return math.prod(tensor.shape) * memory_dtype(tensor.dtype).itemsize

    def device_name(self) -> str:
        return "cuda" if isinstance(self._contents, frit.DeviceArray) else "cpu"

    def data_ptr(self) -> int:
        return _core.address_of(self._memory()) if self.tensor_size_in_bytes() else 0

    def numpy(self) -> NDArray[Any]:
        """A view of the value's memory on the host, or a copy of its memory on a GPU."""
        array = self._memory()
        return array.view() if isinstance(array, np.ndarray) else array.numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        array = self._memory()
        if isinstance(array, frit.DeviceArray):
            return array.__dlpack__(**keywords)
        if keywords.get("dl_device") not in (None, _DLPACK_HOST):
            raise BufferError("an OrtValue on the host goes only to the host")
        return _core.host_array_to_capsule(array.copy() if keywords.get("copy") else array)

    def __dlpack_device__(self) -> tuple[int, int]:
        array = self._tensor()
        return _DLPACK_HOST if isinstance(array, np.ndarray) else array.__dlpack_device__()

    def to_dlpack(self) -> Any:
        return self.__dlpack__()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Copies the bits of as many elements as the value has, whatever their shape."""
        if not isinstance(data, np.ndarray | OrtValue):
            raise TypeError(f"data must be a NumPy array or an OrtValue, not {type(data).__name__}")
        target = self._memory()
        source = data._tensor() if isinstance(data, OrtValue) else data
        if _extent(source) != _extent(target) or source.dtype.hasobject or target.dtype.hasobject:
            raise ValueUseError(
                f"an OrtValue of {target.dtype}{list(target.shape)} cannot be updated from"
                f" {source.dtype}{list(source.shape)}"
            )
        if 0 in target.shape:
            return
        if isinstance(source, np.ndarray):
            native = source.astype(source.dtype.newbyteorder("="), copy=False)
            copy_array(native.view(target.dtype).reshape(target.shape), target)
        else:
            address = _core.address_of(source)
            copy_array(
                _core.view_memory(address, target.dtype, target.shape, source.device), target
            )

    # ONNX Runtime's OrtValue wraps one of `capi`'s, which programs reach for. This class is both.

    @property
    def _ortvalue(self) -> "OrtValue":
        return self

    def _get_c_value(self) -> "OrtValue":
        return self

    def _tensor(self) -> Array:
        if not self.is_tensor():
            raise ValueUseError("this OrtValue holds no tensor")
        tensor: Array = self._contents
        return tensor

    def _memory(self) -> Array:
        """The tensor, at an address that it keeps from now on."""
        if self._is_grown:
            with _copy_lock:
                if self._is_grown:
                    self._contents = self._contents.copy()
                    self._is_grown = False
        return self._tensor()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    """Copies each value of `src` into its counterpart, and returns when the copies are done."""
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)


def copy_array(source: Array, target: Array) -> None:
    """Copies between arrays of one dtype and shape, on any devices."""
    if isinstance(source, np.ndarray) and isinstance(target, np.ndarray):
        if not target.flags.writeable:
            raise ValueUseError("the OrtValue shares the memory of a read-only array")
        np.copyto(target, source)
    elif device_of(source) != device_of(target) or (
        _core.address_of(source) != _core.address_of(target)
    ):
        _core.copy_into(source, target)


def _extent(array: Array) -> tuple[int, int]:
    return math.prod(array.shape), array.dtype.itemsize


def _expect_array(array: object) -> None:
    if not isinstance(array, np.ndarray):
        raise ValueUseError(f"an OrtValue is made of a NumPy array, not {type(array).__name__}")
