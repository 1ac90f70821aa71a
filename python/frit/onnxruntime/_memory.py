"""Arrays for the addresses that programs bind.

ONNX Runtime's outputs are contiguous, so a program may bind the address of one. But a decoder's
cache that has grown in place has gaps, and shares its memory with earlier outputs. So this module
knows the grown caches that are alive, and recognises an address in one.
"""

import math
import operator
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import frit
from frit import _core
from frit.onnxruntime._errors import ValueUseError

Array: TypeAlias = NDArray[Any] | frit.DeviceArray

_grown_caches: "weakref.WeakValueDictionary[int, NDArray[Any]]" = weakref.WeakValueDictionary()


def is_grown(output: object) -> bool:
    """Whether an output of a model is a grown cache. No other output is read-only."""
    return isinstance(output, np.ndarray) and not output.flags.writeable


def note_grown_caches(outputs: Iterable[Any]) -> None:
    """Takes the outputs that a program is about to get as arrays."""
    for output in outputs:
        if is_grown(output) and output.size:
            _grown_caches[id(output)] = output


def lies_in_grown_cache(array: NDArray[Any]) -> bool:
    return bool(_grown_caches) and bool(_caches_around(_core.address_of(array)))


def view_input(address: int, dtype: np.dtype[Any], shape: Sequence[int], device: str) -> Array:
    """The row-major elements at an address, or the grown cache that the program takes for them."""
    array = _view(address, dtype, shape, device)
    caches = _caches_around(address) if device == "cpu" and 0 not in array.shape else []
    for offset, cache in caches:
        if offset == 0 and cache.shape == array.shape and cache.dtype == dtype:
            return cache
    length = math.prod(array.shape) * dtype.itemsize
    if caches and not any(_has_no_gap(cache, offset, length) for offset, cache in caches):
        raise ValueUseError(
            "the address lies in a decoder's cache that has grown in place, and so has gaps: bind"
            " the whole cache with its own shape, or a contiguous copy"
        )
    return array


def view_output(address: int, dtype: np.dtype[Any], shape: Sequence[int], device: str) -> Array:
    array = _view(address, dtype, shape, device)
    if isinstance(array, np.ndarray) and array.size and lies_in_grown_cache(array):
        raise ValueUseError(
            "the address lies in a decoder's cache that has grown in place, and so is read-only:"
            " bind a copy of the cache"
        )
    return array


def starts_in(array: Array, other: Array) -> bool:
    """Whether an array's first element lies in another, contiguous array."""
    offset = _core.address_of(array) - _core.address_of(other)
    length = math.prod(other.shape) * other.dtype.itemsize
    return device_of(array) == device_of(other) and 0 <= offset < length


def sizes_of(shape: Sequence[int]) -> list[int]:
    sizes = list(map(operator.index, shape))
    if any(size < 0 for size in sizes):
        raise ValueUseError(f"the shape {sizes} has a negative size")
    return sizes


def device_of(array: Array) -> str:
    return "cpu" if isinstance(array, np.ndarray) else array.device


def _view(address: int, dtype: np.dtype[Any], shape: Sequence[int], device: str) -> Array:
    sizes = sizes_of(shape)
    # Programs give any address for an empty tensor, even the host's for a GPU's.
    if 0 in sizes:
        array: Array = frit.to_device(np.empty(sizes, dtype), device)
    elif 0 < operator.index(address) < 2**64:
        array = _core.view_memory(operator.index(address), dtype, sizes, device)
    else:
        raise ValueUseError(f"{address} is no address")
    return array


def _caches_around(address: int) -> list[tuple[int, NDArray[Any]]]:
    """The grown caches whose range has the address, each after the address's offset in it."""
    found = []
    # Other threads may add caches, and `valuerefs` takes its list in one step.
    for reference in _grown_caches.valuerefs():
        if (cache := reference()) is None:
            continue
        offset = address - _core.address_of(cache)
        last = sum(map(operator.mul, cache.shape, cache.strides)) - sum(cache.strides)
        if 0 <= offset < last + cache.itemsize:
            found.append((offset, cache))
    return found


def _has_no_gap(cache: NDArray[Any], offset: int, length: int) -> bool:
    """Whether so many bytes from the offset on are all elements of the cache."""
    run = cache.itemsize
    for size, stride in zip(reversed(cache.shape), reversed(cache.strides), strict=True):
        if size > 1 and stride != run:
            return offset % stride + length <= run
        run *= size
    return offset + length <= run
