"""Reductions, scans, softmax and sorting."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from frit import ops
from frit._torch.builder import Builder, Operand, maps, static
from frit._torch.dtypes import arithmetic_dtype, sum_dtype
from frit._torch.metadata import Size

Dims: TypeAlias = int | Sequence[int] | None


def _axes(x: Operand, dims: Dims) -> list[int]:
    """No dims at all stand for every axis."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return [x.axis(dim) for dim in listed] if x.rank else []


def _reduce(function: Callable[..., Any], value: Any, axes: list[int], keepdim: bool) -> Any:
    return function(value, axes, keepdims=int(keepdim)) if axes else value


def _summand(b: Builder, x: Operand) -> Any:
    """PyTorch first converts the operand to the result's dtype."""
    return b.cast(b.cast(x, b.result.dtype), sum_dtype(b.result.dtype))


def _count(b: Builder, x: Operand, axes: list[int], dtype: torch.dtype) -> Any:
    return b.cast(math.prod(x.shape[axis] for axis in axes), dtype)


@maps("sum.dim_IntList")
def total(b: Builder, x: Operand, dims: Dims, keepdim: bool, *_: Any) -> Any:
    return _reduce(ops.reduce_sum, _summand(b, x), _axes(x, dims), keepdim)


@maps("prod.dim_int")
def product(b: Builder, x: Operand, dims: Dims, keepdim: bool, *_: Any) -> Any:
    return _reduce(ops.reduce_prod, _summand(b, x), _axes(x, dims), keepdim)


@maps("mean.dim")
def mean(b: Builder, x: Operand, dims: Dims, keepdim: bool, *_: Any) -> Any:
    return _reduce(ops.reduce_mean, b.computed(x), _axes(x, dims), keepdim)


@maps("amax")
def greatest(b: Builder, x: Operand, dims: Dims, keepdim: bool) -> Any:
    return _reduce(ops.reduce_max, x.value, _axes(x, dims), keepdim)


@maps("amin")
def least(b: Builder, x: Operand, dims: Dims, keepdim: bool) -> Any:
    return _reduce(ops.reduce_min, x.value, _axes(x, dims), keepdim)


def _of_all(mapping: Callable[..., Any], b: Builder, x: Operand, *_: Any) -> Any:
    return mapping(b, x, None, False)


for _name, _mapping in {"sum": total, "prod": product, "mean": mean}.items():
    maps(_name)(functools.partial(_of_all, _mapping))
maps("max")(functools.partial(_of_all, greatest))
maps("min")(functools.partial(_of_all, least))


def _truth(
    function: Callable[..., Any], b: Builder, x: Operand, dims: Dims = None, keepdim: bool = False
) -> Any:
    """Here an empty list of dims stands for no axis."""
    axes = [] if dims is not None and not isinstance(dims, int) and not dims else _axes(x, dims)
    return _reduce(function, b.cast(x, torch.bool), axes, keepdim)


maps("any any.dim any.dims")(functools.partial(_truth, ops.reduce_max))
maps("all all.dim all.dims")(functools.partial(_truth, ops.reduce_min))


def _position(
    function: Callable[..., Any], b: Builder, x: Operand, dim: int | None, keepdim: bool
) -> Any:
    if dim is None or x.rank == 0:
        flat = b.computed(b.reshape(x, [math.prod(x.shape)]), x.dtype)
        return b.reshaped(function(flat), b.result.shape)
    return function(b.computed(x, x.dtype), axis=dim, keepdims=int(keepdim))


maps("argmax")(functools.partial(_position, ops.argmax))
maps("argmin")(functools.partial(_position, ops.argmin))


@maps("max.dim")
def greatest_and_position(b: Builder, x: Operand, dim: int, keepdim: bool) -> Any:
    return [greatest(b, x, dim, keepdim), _position(ops.argmax, b, x, dim, keepdim)]


@maps("min.dim")
def least_and_position(b: Builder, x: Operand, dim: int, keepdim: bool) -> Any:
    return [least(b, x, dim, keepdim), _position(ops.argmin, b, x, dim, keepdim)]


@maps("var_mean.correction")
def variance_and_mean(b: Builder, x: Operand, dims: Dims, correction: Any, keepdim: bool) -> Any:
    """PyTorch's CPU kernels work in float64, so no float32 square overflows or cancels."""
    axes, value = _axes(x, dims), b.cast(x, torch.float64)
    deviations = value - _reduce(ops.reduce_mean, value, axes, True)
    squares = _reduce(ops.reduce_sum, deviations * deviations, axes, keepdim)
    correction = b.cast(1 if correction is None else correction, torch.float64)
    freedom = ops.max(_count(b, x, axes, torch.float64) - correction, 0)
    return [squares / freedom, _reduce(ops.reduce_mean, value, axes, keepdim)]


@maps("std_mean.correction")
def deviation_and_mean(b: Builder, *arguments: Any) -> Any:
    variance, average = variance_and_mean(b, *arguments)
    return [ops.sqrt(variance), average]


maps("var.correction")(lambda *arguments: variance_and_mean(*arguments)[0])
maps("std.correction")(lambda *arguments: deviation_and_mean(*arguments)[0])


@maps("linalg_vector_norm")
def norm(b: Builder, x: Operand, order: float, dims: Dims, keepdim: bool, *_: Any) -> Any:
    axes, magnitude = _axes(x, dims), abs(b.computed(x))
    direct = {1: ops.reduce_sum, 2: ops.reduce_l2, math.inf: ops.reduce_max}
    if function := (direct | {-math.inf: ops.reduce_min}).get(*static("order", order)):
        return _reduce(function, magnitude, axes, keepdim)
    if order == 0:
        return _reduce(ops.reduce_sum, b.computed(magnitude != 0), axes, keepdim)
    powers = magnitude ** b.computed(order)
    return _reduce(ops.reduce_sum, powers, axes, keepdim) ** b.computed(1 / order)


def _scan(function: Callable[..., Any], b: Builder, x: Operand, dim: int, *_: Any) -> Any:
    """PyTorch's CPU kernels keep the running total of float32 in float64."""
    if x.rank == 0:
        return x
    value = _summand(b, x)
    value = b.cast(value, torch.float64) if b.result.dtype == torch.float32 else value
    return function(value, b.value(dim))


maps("cumsum")(functools.partial(_scan, ops.cum_sum))
maps("cumprod")(functools.partial(_scan, ops.cum_prod))


@maps("logcumsumexp")
def log_cumulative_sum(b: Builder, x: Operand, dim: int) -> Any:
    return ops.log_cum_sum_exp(x.value, axis=dim) if x.rank else x


def _softmax(function: Callable[..., Any], b: Builder, x: Operand, dim: int, *_: Any) -> Any:
    if x.rank == 0:
        return b.reshaped(function(b.computed(b.reshape(x, [1]))), [])
    return function(b.computed(x), axis=dim)


maps("_softmax")(functools.partial(_softmax, ops.softmax))
maps("_log_softmax")(functools.partial(_softmax, ops.log_softmax))


@maps("_safe_softmax")
def softmax_or_zeros(b: Builder, x: Operand, dim: int, *_: Any) -> Any:
    """A row of -infinity gives zeros. Any other row's weights add up to at least 1."""
    axes, value = _axes(x, dim), b.computed(x)
    lowest = torch.finfo(arithmetic_dtype(b.result.dtype)).min
    weights = ops.exp(value - ops.max(_reduce(ops.reduce_max, value, axes, True), lowest))
    return weights / ops.max(_reduce(ops.reduce_sum, weights, axes, True), 1)


@maps("topk")
def top(b: Builder, x: Operand, count: Size, dim: int, largest: bool, *_: Any) -> Any:
    """Frit's order is stable, and has NaN as the greatest, as PyTorch's does."""
    if x.rank == 0:
        return [x, 0]
    value = b.cast(x, torch.uint8) if x.dtype == torch.bool else x.value
    return ops.top_k(value, b.sizes([count]), axis=dim, largest=int(largest))


@maps("sort")
def sort(b: Builder, x: Operand, dim: int, descending: bool) -> Any:
    return top(b, x, x.shape[dim] if x.rank else 1, dim, descending)


@maps("sort.stable")
def stable_sort(b: Builder, x: Operand, _stable: bool, dim: int, descending: bool) -> Any:
    return sort(b, x, dim, descending)
