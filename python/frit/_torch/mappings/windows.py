"""Convolutions, pools and sampling."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from frit import ops
from frit._errors import UnsupportedError
from frit._torch.builder import Builder, Operand, maps, static
from frit._torch.metadata import Size, is_formula


def _per_axis(numbers: int | Sequence[int], rank: int) -> list[int]:
    """One number serves every axis."""
    listed = static("window", *(numbers if isinstance(numbers, Sequence) else [numbers]))
    return listed * rank if len(listed) == 1 else listed


@maps("convolution")
def convolution(
    b: Builder,
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int],
    is_transposed: bool,
    output_pads: Sequence[int],
    groups: int,
) -> Any:
    rank, value = weight.rank - 2, x.value
    if not is_transposed and any(map(is_formula, pads)):
        amounts = list(pads) * (2 * rank // len(pads))
        value, pads = ops.pad(value, b.sizes(amounts), None, list(range(2, x.rank))), [0]
    window = {
        "strides": _per_axis(strides, rank),
        "pads": _per_axis(pads, rank) * 2,
        "dilations": _per_axis(dilations, rank),
        "group": static("number of groups", groups)[0],
    }
    operands = value, weight.value, bias and b.cast(bias, x.dtype)
    if is_transposed:
        return ops.conv_transpose(*operands, **window, output_padding=_per_axis(output_pads, rank))
    return ops.conv(*operands, **window)


def _window(rank: int, kernel: Any, strides: Any, pads: Any, ceil_mode: bool) -> dict[str, Any]:
    return {
        "kernel_shape": _per_axis(kernel, rank),
        "strides": _per_axis(strides or kernel, rank),
        "pads": _per_axis(pads, rank) * 2,
        "ceil_mode": int(ceil_mode),
    }


def _batched(x: Operand, rank: int) -> Any:
    return x.value if x.rank == rank + 2 else ops.unsqueeze(x.value, [0])


def _as_given(value: Any, x: Operand, rank: int) -> Any:
    return value if x.rank == rank + 2 else ops.squeeze(value, [0])


def _is_global(x: Operand, rank: int, kernel: Sequence[Size], pads: Sequence[Size]) -> bool:
    """Such a window may have symbolic sizes, which Frit's pools do not take."""
    return tuple(kernel) * (rank // len(kernel)) == x.shape[-rank:] and all(
        pad == 0 for pad in pads
    )


def _max_pool(
    rank: int, b: Builder, x: Operand, kernel: Any, strides: Any, pads: Any, gaps: Any, ceil: bool
) -> Any:
    if _is_global(x, rank, kernel, pads) and not b.is_used(1):
        return [ops.reduce_max(x.value, list(range(-rank, 0)))]
    window = _window(rank, kernel, strides, pads, ceil) | {"dilations": _per_axis(gaps, rank)}
    if not b.is_used(1):
        return [_as_given(ops.max_pool(_batched(x, rank), **window), x, rank)]
    values, positions = ops.max_pool(_batched(x, rank), **window, results=2)
    # Frit counts positions from the start of the batch, and PyTorch from that of the channel.
    positions = positions % b.value(math.prod(x.shape[-rank:]))
    return [_as_given(each, x, rank) for each in (values, positions)]


def _average_pool(
    rank: int,
    b: Builder,
    x: Operand,
    kernel: Any,
    strides: Any,
    pads: Any,
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Any:
    if _is_global(x, rank, kernel, pads) and divisor is None and x.dtype.is_floating_point:
        return ops.reduce_mean(x.value, list(range(-rank, 0)))
    window = _window(rank, kernel, strides, pads, ceil_mode)
    if divisor is not None and ceil_mode:
        raise UnsupportedError("divisor_override with ceil_mode")
    counts_padding = counts_padding or divisor is not None
    result = ops.average_pool(_batched(x, rank), **window, count_include_pad=int(counts_padding))
    if divisor is not None:
        result = b.computed(result) * b.computed(math.prod(window["kernel_shape"]) / divisor)
    return _as_given(result, x, rank)


def _bins(b: Builder, value: Any, axis: int, size: Size, count: Size) -> tuple[Any, Any, Any]:
    """Gathers each bin of an adaptive pool along a new axis, which follows `axis`.

    A short bin repeats its last entry. Also gives whether each entry is the bin's own, and each
    bin's length.
    """
    numbers, whole, bins = ops.unsqueeze(b.arange(count), [1]), b.value(size), b.value(count)
    starts, ends = numbers * whole / bins, ((numbers + 1) * whole + bins - 1) / bins
    positions = starts + ops.range(b.value(0), (whole + bins - 1) / bins + 1, 1)
    gathered = ops.gather(value, ops.min(positions, ends - 1), axis=axis)
    return gathered, positions < ends, ends - starts


def _even_window(sizes: Sequence[Size], counts: Sequence[Size]) -> dict[str, Any] | None:
    """The ordinary pool that an adaptive pool is, if its bins are known to be alike."""
    pairs = list(zip(sizes, counts, strict=True))
    if any(is_formula(size) or is_formula(count) or size % count for size, count in pairs):
        return None
    kernel = [size // count for size, count in pairs]
    return {"kernel_shape": kernel, "strides": kernel}


def _adaptive_average_pool(rank: int, b: Builder, x: Operand, _sizes: Any) -> Any:
    sizes, counts = x.shape[-rank:], b.result.shape[-rank:]
    if 0 in b.result.shape:
        return b.full(b.result.shape, 0, x.dtype)
    if window := _even_window(sizes, counts):
        return _as_given(ops.average_pool(_batched(x, rank), **window), x, rank)
    value = b.computed(x)
    for axis in range(x.rank - rank, x.rank):
        if x.shape[axis] == b.result.shape[axis]:
            continue
        entries, is_own, lengths = _bins(b, value, axis, x.shape[axis], b.result.shape[axis])
        if later := list(range(2, x.rank - axis + 1)):
            is_own, lengths = ops.unsqueeze(is_own, later), ops.unsqueeze(lengths, later)
        totals = ops.reduce_sum(ops.where(is_own, entries, 0), [axis + 1])
        value = ops.squeeze(totals / b.computed(lengths), [axis + 1])
    return value


def _adaptive_max_pool(rank: int, b: Builder, x: Operand, _sizes: Any) -> Any:
    if 0 in b.result.shape:
        return [b.full(b.result.shape, 0, x.dtype), b.full(b.result.shape, 0, torch.int64)]
    value, sizes = x.value, x.shape[-rank:]
    places = ops.expand(b.reshaped(b.arange(math.prod(sizes)), sizes), b.sizes(x.shape))
    # With the last axis first, a tie goes to the earliest place.
    for axis in reversed(range(x.rank - rank, x.rank)):
        bins = axis, x.shape[axis], b.result.shape[axis]
        entries, places = _bins(b, value, *bins)[0], _bins(b, places, *bins)[0]
        value = ops.reduce_max(entries, [axis + 1], keepdims=0)
        places = ops.gather_elements(places, ops.argmax(entries, axis=axis + 1), axis=axis + 1)
        places = ops.squeeze(places, [axis + 1])
    return [value, places]


for _rank in (2, 3):
    maps(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    maps(f"avg_pool{_rank}d")(functools.partial(_average_pool, _rank))
    maps(f"_adaptive_avg_pool{_rank}d")(functools.partial(_adaptive_average_pool, _rank))
    maps(f"adaptive_max_pool{_rank}d")(functools.partial(_adaptive_max_pool, _rank))


@maps("grid_sampler_2d grid_sampler_3d")
def grid_sample(
    b: Builder, x: Operand, grid: Operand, mode: int, padding: int, align_corners: bool
) -> Any:
    return ops.grid_sample(
        b.computed(x),
        b.computed(grid),
        mode=["linear", "nearest", "cubic"][mode],
        padding_mode=["zeros", "border", "reflection"][padding],
        align_corners=int(align_corners),
    )
