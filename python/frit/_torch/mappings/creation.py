"""Operators that make, copy or convert a tensor. The traced result has the shape and the dtype."""

from typing import Any

import torch

from frit import ops
from frit._errors import UnsupportedError
from frit._torch.builder import Builder, Operand, maps
from frit._torch.dtypes import name_of


def _filled(b: Builder, fill: Any) -> Any:
    if b.node.kwargs.get("pin_memory"):
        raise UnsupportedError("pinned memory")
    return b.full(b.result.shape, fill, b.result.dtype)


@maps("zeros zeros_like new_zeros zero")
@maps("empty.memory_format empty_like new_empty empty_strided new_empty_strided empty_permuted")
def zeros(b: Builder, *_: Any) -> Any:
    return _filled(b, 0)


@maps("ones ones_like new_ones")
def ones(b: Builder, *_: Any) -> Any:
    return _filled(b, 1)


@maps("full full_like fill.Scalar fill.Tensor copy")
def full(b: Builder, _like: Any, fill: Any, *_: Any) -> Any:
    return _filled(b, fill)


@maps("new_full")
def new_full(b: Builder, _like: Operand, _shape: Any, fill: Any, *_: Any) -> Any:
    return _filled(b, fill)


@maps("scalar_tensor")
def scalar_tensor(b: Builder, fill: Any, *_: Any) -> Any:
    return _filled(b, fill)


@maps("arange.start_step")
def arange(b: Builder, start: Any, _end: Any, step: Any, *_: Any) -> Any:
    """PyTorch counts in 64 bits, whatever the result's dtype is."""
    dtype = torch.float64 if b.result.dtype.is_floating_point else torch.int64
    if dtype == torch.int64 and any(isinstance(x, float) and x % 1 for x in (start, _end, step)):
        raise UnsupportedError("a range of integers with fractional bounds")
    positions = b.arange(b.result.shape[0])
    if start == 0 and step == 1:
        return positions
    return b.cast(positions, dtype) * b.cast(step, dtype) + b.cast(start, dtype)


@maps("arange.start")
def arange_from(b: Builder, start: Any, end: Any, *_: Any) -> Any:
    return arange(b, start, end, 1)


@maps("arange")
def arange_to(b: Builder, end: Any, *_: Any) -> Any:
    return arange(b, 0, end, 1)


@maps("prims::iota")
def iota(b: Builder, _length: Any, start: Any, step: Any, *_: Any) -> Any:
    return arange(b, start, None, step)


@maps("clone alias detach lift_fresh_copy _to_copy prims::convert_element_type")
def copy(b: Builder, x: Operand, *_: Any) -> Any:
    if b.node.kwargs.get("pin_memory"):
        raise UnsupportedError("pinned memory")
    return x


@maps("view.dtype")
def reinterpret(b: Builder, x: Operand, dtype: torch.dtype) -> Any:
    if dtype.itemsize != x.dtype.itemsize:
        raise UnsupportedError("dtypes of two sizes")
    return ops.bit_cast(x.value, name_of(dtype))


@maps("_local_scalar_dense")
def item(b: Builder, x: Operand) -> Any:
    dtype = x.dtype if x.dtype == torch.bool else torch.int64
    return b.reshaped(b.cast(x, torch.float64 if x.dtype.is_floating_point else dtype), [])
