"""Operators that read or write at positions that a tensor gives."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from frit import ops
from frit._errors import UnsupportedError
from frit._torch.builder import Builder, Operand, inverse, maps, transposed
from frit._torch.dtypes import arithmetic_dtype
from frit._torch.metadata import Shape, is_formula

# Frit's limit on a size, so that no axis has this position.
_OUT_OF_RANGE = 2**48
# These fill a vector of AVX-512.
_MANY_CHANNELS = 16
_SCATTER_REDUCTIONS = {"sum": "add", "mean": "add", "prod": "mul", "amax": "max", "amin": "min"}
_BAG_MODES = ["sum", "mean", "amax"]


def _from_front(b: Builder, index: Operand) -> Any:
    """For operators to which a negative index is an error. Frit would count from the end."""
    value = b.cast(index, torch.int64)
    return ops.where(value < 0, _OUT_OF_RANGE, value)


def _accumulator(dtype: torch.dtype) -> torch.dtype:
    """In a byte, 256 times True would add up to False."""
    return torch.int64 if dtype == torch.bool else arithmetic_dtype(dtype)


def _with_an_axis(b: Builder, x: Operand) -> Operand:
    return b.reshape(x, x.shape or [1])


@maps("embedding")
def embedding(b: Builder, table: Operand, index: Operand, *_: Any) -> Any:
    return ops.gather(table.value, _from_front(b, index))


@maps("index_select")
def index_select(b: Builder, x: Operand, dim: int, index: Operand) -> Any:
    positions = _from_front(b, _with_an_axis(b, index))
    result = ops.gather(_with_an_axis(b, x).value, positions, axis=x.axis(dim))
    return result if x.rank else b.reshaped(result, [])


@maps("gather")
def gather(b: Builder, x: Operand, dim: int, index: Operand, _sparse: bool) -> Any:
    if 0 in index.shape:
        return b.full(index.shape, 0, x.dtype)
    positions = _from_front(b, _with_an_axis(b, index))
    result = ops.gather_elements(_with_an_axis(b, x).value, positions, axis=x.axis(dim))
    return result if index.rank else b.reshaped(result, [])


def _is_mask(index: Operand) -> bool:
    return index.dtype in (torch.bool, torch.uint8)


def _positions(b: Builder, indices: Sequence[Operand | None]) -> dict[int, Any]:
    """The positions for each axis that has some. A mask covers as many axes as it has."""
    positions: dict[int, Any] = {}
    axis = 0
    for index in indices:
        if index is not None and _is_mask(index):
            if index.rank == 0:
                raise UnsupportedError("a mask with no axes")
            found = ops.nonzero(index.value)
            positions |= {axis + row: ops.gather(found, row) for row in range(index.rank)}
            axis += index.rank - 1
        elif index is not None:
            positions[axis] = b.cast(index, torch.int64)
        axis += 1
    return positions


class _Tuples:
    """Advanced indices as GatherND and ScatterND take them: for the leading axes of the data."""

    def __init__(self, rank: int, positions: dict[int, Any]) -> None:
        axes = list(positions)
        self.data_order = axes + [axis for axis in range(rank) if axis not in positions]
        shape = ops.shape(functools.reduce(ops.add, positions.values()))
        columns = [ops.unsqueeze(ops.expand(each, shape), [-1]) for each in positions.values()]
        self.value = ops.concat(columns, axis=-1)
        # The indices' axes replace the indexed axes if those are neighbours, or else come first.
        count = max(len(each.shape) for each in positions.values())
        before = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        rest = range(count + before, count + rank - len(axes))
        self.result_order = [*range(count, count + before), *range(count), *rest]


def _is_outer_product(shapes: Sequence[Shape]) -> bool:
    """Whether each index varies along one axis at most, and along a later axis than the last."""
    varying = [[i - len(shape) for i, size in enumerate(shape) if size != 1] for shape in shapes]
    axes = [axis for each in varying for axis in each]
    return all(len(each) <= 1 for each in varying) and axes == sorted(set(axes))


def _axis_by_axis(b: Builder, x: Operand, indices: dict[int, Operand]) -> Operand:
    """PyTorch upsamples an image this way, and a convolution keeps its channels innermost."""
    order, shape = list(range(x.rank)), list(x.shape)
    if min(indices) == 2 and (is_formula(shape[1]) or shape[1] >= _MANY_CHANNELS):
        order.append(order.pop(1))
    value = transposed(x.value, order)
    for axis, index in indices.items():
        shape[axis] = math.prod(index.shape)
        vector = b.cast(b.reshape(index, [shape[axis]]), torch.int64)
        value = ops.gather(value, vector, axis=order.index(axis))
    return Operand(transposed(value, inverse(order)), x.dtype, tuple(shape))


@maps("index.Tensor _unsafe_index.Tensor")
def index(b: Builder, x: Operand, indices: Sequence[Operand | None]) -> Any:
    positions = _positions(b, indices)
    axes, given = list(positions), [each for each in indices if each is not None]
    if len(axes) == 1:
        return ops.gather(x.value, positions[axes[0]], axis=axes[0])
    are_neighbours = axes[-1] - axes[0] == len(axes) - 1
    shapes = [each.shape for each in given]
    if are_neighbours and not any(map(_is_mask, given)) and _is_outer_product(shapes):
        return b.reshape(_axis_by_axis(b, x, dict(zip(axes, given, strict=True))), b.result.shape)
    tuples = _Tuples(x.rank, positions)
    gathered = ops.gather_nd(transposed(x.value, tuples.data_order), tuples.value)
    return transposed(gathered, tuples.result_order)


@maps("index_put _unsafe_index_put")
def index_put(
    b: Builder, x: Operand, indices: Sequence[Operand | None], entries: Operand, accumulate: bool
) -> Any:
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    if len(given) == 1 and _is_mask(given[0][1]) and math.prod(entries.shape) == 1:
        axis, mask = given[0]
        mask = b.reshape(mask, mask.shape + (1,) * (x.rank - axis - mask.rank))
        fill = b.computed(b.reshape(entries, []))
        fill = b.cast(b.computed(x) + fill if accumulate else fill, x.dtype)
        return ops.where(b.cast(mask, torch.bool), fill, x.value)
    if x.rank == 0:
        raise UnsupportedError("a tensor with no axes")
    dtype = _accumulator(x.dtype) if accumulate else x.dtype
    tuples = _Tuples(x.rank, _positions(b, indices))
    data = transposed(b.cast(x, dtype), tuples.data_order)
    shape = transposed(ops.gather_nd(data, tuples.value), tuples.result_order)
    # The entries may have more leading axes of size 1 than the places that they go to.
    entries = b.reshape(entries, entries.shape[max(entries.rank - len(tuples.result_order), 0) :])
    updates = ops.expand(b.cast(entries, dtype), ops.shape(shape))
    updates = transposed(updates, inverse(tuples.result_order))
    result = ops.scatter_nd(data, tuples.value, updates, reduction="add" if accumulate else "none")
    return transposed(result, inverse(tuples.data_order))


def _identity(reduction: str, dtype: torch.dtype) -> float:
    if reduction not in ("amax", "amin"):
        return int(reduction == "prod")
    if dtype.is_floating_point:
        return -math.inf if reduction == "amax" else math.inf
    return int(torch.iinfo(dtype).min if reduction == "amax" else torch.iinfo(dtype).max)


@maps("scatter.src scatter.value scatter_reduce.two")
def scatter(
    b: Builder,
    x: Operand,
    dim: int,
    index: Operand,
    source: Any,
    reduction: str | None = None,
    include_self: bool = True,
) -> Any:
    if 0 in index.shape:
        return x
    dtype = _accumulator(x.dtype) if reduction else x.dtype
    index = _with_an_axis(b, index)
    if isinstance(source, Operand):
        source = _with_an_axis(b, source)
        updates = b.cast(source, dtype)
        if source.shape != index.shape:
            updates = ops.slice(updates, [0] * index.rank, b.sizes(index.shape))
    else:
        updates = b.full(index.shape, b.cast(source, x.dtype), dtype)
    positions = _from_front(b, index)

    def put(data: Any, entries: Any, how: str = "none") -> Any:
        return ops.scatter_elements(data, positions, entries, axis=x.axis(dim), reduction=how)

    result = b.cast(_with_an_axis(b, x), dtype)
    if reduction and not include_self:
        result = put(result, b.full(index.shape, _identity(reduction, dtype), dtype))
    result = put(result, updates, _SCATTER_REDUCTIONS[reduction] if reduction else "none")
    if reduction == "mean":
        counts = b.full(x.shape or [1], int(include_self), dtype)
        counts = ops.max(put(counts, b.full(index.shape, 1, dtype), "add"), 1)
        result = (result if dtype.is_floating_point else result - result % counts) / counts
    return result if x.rank else b.reshaped(result, [])


@maps("scatter_add")
def scatter_add(b: Builder, x: Operand, dim: int, index: Operand, source: Operand) -> Any:
    return scatter(b, x, dim, index, source, "sum")


@maps("scatter.reduce scatter.value_reduce")
def scatter_with(b: Builder, x: Operand, dim: int, index: Operand, source: Any, how: str) -> Any:
    return scatter(b, x, dim, index, source, "sum" if how == "add" else "prod")


@maps("masked_scatter")
def masked_scatter(b: Builder, x: Operand, mask: Operand, source: Operand) -> Any:
    chosen = ops.expand(b.cast(mask, torch.bool), b.sizes(b.result.shape))
    flags = b.cast(b.reshaped(chosen, [-1]), torch.int64)
    # Position 0 is a filler for the elements that are not chosen, so the source may be empty.
    entries = ops.concat(b.full([1], 0, x.dtype), b.reshaped(source.value, [-1]), axis=0)
    picked = ops.gather(entries, ops.cum_sum(flags, b.value(0)) * flags)
    return ops.where(chosen, b.reshaped(picked, b.result.shape), x.value)


@maps("nonzero")
def nonzero(b: Builder, x: Operand) -> Any:
    if x.rank == 0:
        raise UnsupportedError("a tensor with no axes")
    return ops.transpose(ops.nonzero(x.value))


@maps("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    b: Builder,
    table: Operand,
    index: Operand,
    offsets: Operand,
    _scale_gradients: bool,
    mode: int,
    _sparse: bool,
    weights: Operand | None,
    has_last_offset: bool,
    padding: int,
) -> Any:
    (count,), (bags, width) = index.shape, b.result.shape
    dtype, reduction = arithmetic_dtype(table.dtype), _BAG_MODES[mode]
    rows = b.cast(embedding(b, table, index), dtype)
    if weights is not None:
        rows = rows * ops.unsqueeze(b.cast(weights, dtype), [1])
    # An entry's bag is the number of offsets up to it. Padding goes to a spare bag after the last.
    starts = ops.scatter_elements(
        b.full([count + 1], 0, torch.int64),
        _from_front(b, offsets),
        b.full(offsets.shape, 1, torch.int64),
        reduction="add",
    )
    bag = b.slice(ops.cum_sum(starts, b.value(0)), 0, 0, count) - 1
    bag = ops.where(b.cast(index, torch.int64) == padding, b.value(bags), bag)
    bag = ops.unsqueeze(ops.min(bag, b.value(bags)), [1])
    start = b.full([bags + 1, width], _identity(reduction, dtype), dtype)
    totals = ops.scatter_nd(start, bag, rows, reduction=_SCATTER_REDUCTIONS[reduction])
    ones = b.full([count, 1], 1, dtype)
    counts = ops.scatter_nd(b.full([bags + 1, 1], 0, dtype), bag, ones, reduction="add")
    totals = totals / counts if reduction == "mean" else totals
    return [b.slice(ops.where(counts > 0, totals, 0), 0, 0, bags)]
