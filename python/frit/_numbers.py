"""Python's numbers and lists as arrays. A number takes the dtype that is wanted."""

import reprlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from frit import _core
from frit._errors import InputError

_NARROW_RANGES = {"int4": range(-8, 8), "uint4": range(16), "int2": range(-2, 2), "uint2": range(4)}


def input_array(name: str, value: object, dtype: np.dtype[Any] | None) -> object:
    """Makes an array of a scalar, a str or nested lists. Any other value is left as it is."""
    if isinstance(value, np.generic):
        return np.asarray(value)
    if isinstance(value, str | bytes):
        return np.asarray(value, object)
    if isinstance(value, int | float):
        return np.asarray(value) if dtype is None else _number_to_array(name, value, dtype)
    if isinstance(value, list | tuple):
        return _lists_to_array(name, value, dtype)
    return value


def _number_to_array(name: str, number: float, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A float may be rounded, but an integer or bool input takes only what it holds exactly."""
    if not _fits(number, dtype):
        raise InputError(f"input {name!r} is {_name(dtype)}, which cannot hold {number!r}")
    return np.asarray(number if _is_whole(dtype) else float(number)).astype(dtype)


def _lists_to_array(name: str, lists: Sequence[Any], dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Each element has to fit as it would by itself, except that a mask may be of 0 and 1."""
    if dtype is None or dtype.kind == "O":
        return np.array(lists, object)
    try:
        array = np.array(lists)
    except ValueError:
        raise InputError(f"input {name!r} has lists of different lengths") from None
    if array.dtype.kind in "biu" and array.size:
        numbers = [array.min().item(), array.max().item()]
    elif array.dtype.kind == "f" and not _is_whole(dtype):
        numbers = []
    else:
        # NumPy makes floats or objects of integers that no one dtype of its own holds.
        array = np.array(lists, object)
        numbers = [each.item() if isinstance(each, np.generic) else each for each in array.flat]
    for number in numbers:
        is_flag = dtype.kind == "b" and isinstance(number, int) and number in (0, 1)
        if not is_flag and not (isinstance(number, int | float) and _fits(number, dtype)):
            raise InputError(f"input {name!r} is {dtype}, which cannot hold {reprlib.repr(number)}")
    return array.astype(dtype)


def constant_array(contents: Any, dtype: DTypeLike | None) -> object:
    """Gives an array that a tensor can view. Without a dtype, Python's floats are float32."""
    is_array = isinstance(contents, np.ndarray | np.generic) or hasattr(contents, "__dlpack__")
    if dtype is None and is_array:
        return contents
    wanted = None if dtype is None else _core.dtype(dtype)
    if is_array and not isinstance(contents, np.ndarray | np.generic):
        contents = _core.copy_array(contents, "a constant")
    try:
        array = np.asarray(contents)
        if array.dtype.kind in "OSUT" and (wanted is None or wanted.kind == "O"):
            return np.asarray(contents, object)
        if array.dtype.kind in "OSUTc":
            raise ValueError("it does not hold numbers that a tensor can")
        if wanted is None:
            return array.astype(np.float32) if array.dtype == np.float64 else array
        return np.asarray(contents, wanted)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"this {type(contents).__name__} cannot be a constant: {error}") from None


def _name(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind == "O" else dtype.name


def _is_whole(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or (dtype.kind == "V" and dtype.name in _NARROW_RANGES)


def _range_of(dtype: np.dtype[Any]) -> range:
    if dtype.kind == "V":
        return _NARROW_RANGES[dtype.name]
    count = 1 << 8 * dtype.itemsize
    return range(count) if dtype.kind == "u" else range(-count // 2, count // 2)


def _fits(number: float, dtype: np.dtype[Any]) -> bool:
    if dtype.kind in "bO":
        return dtype.kind == "b" and isinstance(number, bool)
    if _is_whole(dtype):
        return isinstance(number, int) and int(number) in _range_of(dtype)
    return isinstance(number, float) or abs(number) <= sys.float_info.max
