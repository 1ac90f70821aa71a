"""Python's numbers as inputs. They have no width, so they take the dtype that the model wants."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frit._errors import InputError


def number_to_array(name: str, number: float, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A float may be rounded, but an integer or bool input takes only what it holds exactly."""
    if not _fits(number, dtype):
        raise InputError(f"input '{name}' is {dtype}, which cannot hold {number!r}")
    return np.asarray(number if dtype.kind in "biu" else float(number), dtype)


def _fits(number: float, dtype: np.dtype[Any]) -> bool:
    if dtype.kind == "b":
        return isinstance(number, bool)
    if dtype.kind in "iu":
        count: int = 1 << (8 * dtype.itemsize)
        lowest = -count // 2 if dtype.kind == "i" else 0
        return isinstance(number, int) and lowest <= number < lowest + count
    return isinstance(number, float) or abs(number) <= sys.float_info.max
