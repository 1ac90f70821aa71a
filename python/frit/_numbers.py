"""Python's numbers as arrays. A number has no width, so it takes the dtype that is wanted."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from frit import _core
from frit._errors import InputError


def number_to_array(name: str, number: float, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A float may be rounded, but an integer or bool input takes only what it holds exactly."""
    if not _fits(number, dtype):
        raise InputError(f"input {name!r} is {dtype}, which cannot hold {number!r}")
    return np.asarray(number if dtype.kind in "biu" else float(number), dtype)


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
        if array.dtype.kind in "OSUc":
            raise ValueError("it does not hold numbers that a tensor can")
        if wanted is None:
            return array.astype(np.float32) if array.dtype == np.float64 else array
        return np.asarray(contents, wanted)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"this {type(contents).__name__} cannot be a constant: {error}") from None


def _fits(number: float, dtype: np.dtype[Any]) -> bool:
    if dtype.kind == "b":
        return isinstance(number, bool)
    if dtype.kind in "iu":
        count: int = 1 << (8 * dtype.itemsize)
        lowest = -count // 2 if dtype.kind == "i" else 0
        return isinstance(number, int) and lowest <= number < lowest + count
    return isinstance(number, float) or abs(number) <= sys.float_info.max
