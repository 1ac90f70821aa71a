"""Operators that only move elements, by positions that no tensor's data decides."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from frit import ops
from frit._errors import UnsupportedError
from frit._torch.builder import Builder, Operand, maps, transposed
from frit._torch.metadata import Size, is_formula, type_of

_END = 2**63 - 1


@maps("view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims")
def reshape(b: Builder, x: Operand, *_: Any) -> Any:
    return b.reshape(x, b.result.shape)


@maps("permute")
def permute(b: Builder, x: Operand, dims: Sequence[int]) -> Any:
    return transposed(x.value, [x.axis(dim) for dim in dims])


@maps("transpose.int t")
def transpose(b: Builder, x: Operand, first: int = 0, second: int = -1) -> Any:
    swapped = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return transposed(x.value, [swapped.get(axis, axis) for axis in range(x.rank)])


@maps("expand")
def expand(b: Builder, x: Operand, *_: Any) -> Any:
    shape = b.result.shape
    if shape == x.shape:
        return x
    before = (1,) * (len(shape) - x.rank) + x.shape
    sizes = [1 if old == new else new for old, new in zip(before, shape, strict=True)]
    return ops.expand(x.value, b.sizes(sizes))


@maps("repeat")
def repeat(b: Builder, x: Operand, repeats: Sequence[Size]) -> Any:
    x = b.reshape(x, (1,) * (len(repeats) - x.rank) + x.shape)
    return ops.tile(x.value, b.sizes(repeats)) if repeats else x


@maps("slice.Tensor")
def take_slice(b: Builder, x: Operand, dim: int, start: Size, end: Size, step: Size) -> Any:
    if start in (0, None) and step == 1 and b.result.shape == x.shape:
        return x
    return b.slice(x.value, dim, start or 0, _END if end is None else end, step)


@maps("select.int")
def select(b: Builder, x: Operand, dim: int, index: Size) -> Any:
    return ops.gather(x.value, b.value(index), axis=dim)


@maps("split.Tensor split_with_sizes unsafe_split.Tensor unsafe_split_with_sizes")
def split(b: Builder, x: Operand, _sizes: Any, dim: int) -> Any:
    parts, start = [], 0
    for part in type_of(b.node):
        parts.append(b.slice(x.value, dim, start, start + part.shape[dim]))
        start += part.shape[dim]
    return parts


@maps("unbind.int")
def unbind(b: Builder, x: Operand, dim: int) -> Any:
    return [select(b, x, dim, index) for index in range(len(type_of(b.node)))]


@maps("cat")
def concatenate(b: Builder, parts: Sequence[Operand], dim: int) -> Any:
    """PyTorch passes over an empty vector, whatever the rank of the other parts is."""
    values = [b.cast(x, b.result.dtype) for x in parts if x.shape != (0,) and x.shape[dim] != 0]
    if not values:
        return b.full(b.result.shape, 0, b.result.dtype)
    return values[0] if len(values) == 1 else ops.concat(values, axis=dim)


@maps("flip")
def flip(b: Builder, x: Operand, dims: Sequence[int]) -> Any:
    value = x.value
    for dim in dims if x.rank else []:
        value = b.slice(value, dim, -1, -_END, -1)
    return value


@maps("roll")
def roll(b: Builder, x: Operand, shifts: Sequence[Size], dims: Sequence[int]) -> Any:
    if 0 in x.shape or x.rank == 0:
        return x
    whole = x if dims else b.reshape(x, [math.prod(x.shape)])
    value = whole.value
    for shift, dim in zip(shifts, dims or [0], strict=True):
        size = b.sizes([whole.shape[dim]])
        cut = b.sizes([-shift]) % ops.max(size, 1)
        value = ops.concat(b.slice(value, dim, cut, _END), b.slice(value, dim, 0, cut), axis=dim)
    return value if dims else b.reshaped(value, x.shape)


@maps("constant_pad_nd")
def pad(b: Builder, x: Operand, pads: Sequence[Size], fill: Any = 0, mode: str = "constant") -> Any:
    """The pads come in pairs, from the last axis back. PyTorch reflects before it crops."""
    if not pads:
        return x
    axes = [x.rank - 1 - position for position in range(len(pads) // 2)]
    amounts = b.sizes([*pads[0::2], *pads[1::2]])
    if mode == "constant":
        return ops.pad(x.value, amounts, b.cast(fill, x.dtype), axes)
    padded = ops.pad(x.value, ops.max(amounts, 0), None, axes, mode=mode)
    may_crop = any(is_formula(each) or each < 0 for each in pads)
    return ops.pad(padded, ops.min(amounts, 0), None, axes) if may_crop else padded


maps("reflection_pad1d reflection_pad2d reflection_pad3d")(functools.partial(pad, mode="reflect"))
maps("replication_pad1d replication_pad2d replication_pad3d")(functools.partial(pad, mode="edge"))


@maps("tril")
def lower_triangle(b: Builder, x: Operand, diagonal: Size) -> Any:
    return ops.trilu(x.value, b.value(diagonal), upper=0)


@maps("triu")
def upper_triangle(b: Builder, x: Operand, diagonal: Size) -> Any:
    return ops.trilu(x.value, b.value(diagonal), upper=1)


@maps("diagonal")
def diagonal(b: Builder, x: Operand, offset: Size, first: int, second: int) -> Any:
    first, second = x.axis(first), x.axis(second)
    others = [axis for axis in range(x.rank) if axis not in (first, second)]
    rows, columns = x.shape[first], x.shape[second]
    matrices = transposed(x.value, [*others, first, second])
    flat = b.reshaped(matrices, [*b.result.shape[:-1], rows * columns])
    start = ops.max(b.value(offset), b.value(-offset * columns))
    return ops.gather(flat, b.arange(b.result.shape[-1]) * b.value(columns + 1) + start, axis=-1)


@maps("unfold")
def unfold(b: Builder, x: Operand, dim: int, size: Size, step: Size) -> Any:
    if x.rank == 0:
        return b.full(b.result.shape, x, x.dtype)
    axis = x.axis(dim)
    starts = ops.unsqueeze(b.arange(b.result.shape[axis]) * b.value(step), [1])
    windows = ops.gather(x.value, starts + b.arange(size), axis=axis)
    return transposed(windows, [*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1])


@maps("as_strided")
def as_strided(
    b: Builder, x: Operand, shape: Sequence[Size], strides: Sequence[Size], offset: Size
) -> Any:
    """Frit has only the operand's own elements, and not the rest of its storage."""
    stored = type_of(b.node.args[0])
    if not stored.is_dense or (offset is not None and stored.offset is None):
        raise UnsupportedError("an operand whose place in its storage is unknown")
    start = 0 if offset is None else offset - stored.offset
    steps = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1]
    own = [pair for pair in zip(stored.shape, stored.strides, strict=True) if pair[0] != 1]
    if start == 0 and steps == own:
        return b.reshape(x, shape)
    room = math.prod(x.shape) - 1 - start - sum((size - 1) * stride for size, stride in steps)
    if any(not is_formula(margin) and margin < 0 for margin in (start, room)):
        raise UnsupportedError("elements beyond its operand")
    index = b.value(start)
    for size, stride in zip(shape, strides, strict=True):
        index = ops.unsqueeze(index, [-1]) + b.arange(size) * b.value(stride)
    return ops.gather(b.reshaped(transposed(x.value, stored.order), [-1]), index)


@maps("slice_scatter")
def replace_slice(
    b: Builder, x: Operand, part: Operand, dim: int, start: Size, end: Size, step: Size
) -> Any:
    axis, entries = x.axis(dim), b.cast(part, x.dtype)
    size, count = x.shape[axis], part.shape[axis]
    if count == size or count == 0:
        return x if count == 0 else entries
    first = b.sizes([start or 0])
    first = ops.clip(ops.where(first < 0, first + b.sizes([size]), first), 0, b.value(size))
    if step == 1:
        after = b.slice(x.value, axis, first + b.sizes([count]), _END)
        return ops.concat(b.slice(x.value, axis, 0, first), entries, after, axis=axis)
    order = [axis, *(each for each in range(x.rank) if each != axis)]
    positions = ops.unsqueeze(first + b.arange(count) * b.value(step), [1])
    result = ops.scatter_nd(transposed(x.value, order), positions, transposed(entries, order))
    return transposed(result, [order.index(each) for each in range(x.rank)])


@maps("select_scatter")
def replace_entry(b: Builder, x: Operand, entry: Operand, dim: int, index: Size) -> Any:
    axis = x.axis(dim)
    part = b.reshape(entry, (*entry.shape[:axis], 1, *entry.shape[axis:]))
    return replace_slice(b, x, part, axis, index, None, 1)
