"""Normalisations, each as one of Frit's operators. They compute in float32 at the least."""

from collections.abc import Sequence
from typing import Any

import torch

from frit import ops
from frit._errors import UnsupportedError
from frit._torch.builder import Builder, Operand, maps, static
from frit._torch.dtypes import arithmetic_dtype
from frit._torch.metadata import Size, type_of


def _or_filled(b: Builder, x: Operand | None, shape: Sequence[Size], fill: int) -> Any:
    return b.full(shape, fill, arithmetic_dtype(b.result.dtype)) if x is None else b.computed(x)


def _moments(x: Any, axes: list[int], epsilon: float, keepdims: int) -> list[Any]:
    """The mean, and the reciprocal of the deviation."""
    if 0 in x.shape:
        raise UnsupportedError("the moments of no elements")
    deviations = x - ops.reduce_mean(x, axes)
    variance = ops.reduce_mean(deviations * deviations, axes, keepdims=keepdims)
    mean = ops.reduce_mean(x, axes, keepdims=keepdims)
    return [mean, ops.reciprocal(ops.sqrt(variance + epsilon))]


@maps("native_layer_norm")
def layer_norm(
    b: Builder, x: Operand, shape: Sequence[Size], weight: Any, bias: Any, epsilon: float
) -> Any:
    value, axis = b.computed(x), x.rank - len(shape)
    scale, shift = _or_filled(b, weight, shape, 1), bias and b.computed(bias)
    (epsilon,) = static("epsilon", epsilon)
    result = ops.layer_normalization(value, scale, shift, axis=axis, epsilon=epsilon)
    if not b.is_used(1) and not b.is_used(2):
        return [result]
    return [result, *_moments(value, list(range(axis, x.rank)), epsilon, 1)]


@maps("rms_norm")
def rms_norm(
    b: Builder, x: Operand, shape: Sequence[Size], weight: Any, epsilon: float | None
) -> Any:
    if epsilon is None:
        epsilon = torch.finfo(arithmetic_dtype(x.dtype)).eps
    scale = _or_filled(b, weight, shape, 1)
    (epsilon,) = static("epsilon", epsilon)
    return ops.rms_normalization(b.computed(x), scale, axis=-len(shape), epsilon=epsilon)


maps("_fused_rms_norm")(lambda *arguments: [rms_norm(*arguments)])


@maps("native_group_norm")
def group_norm(
    b: Builder,
    x: Operand,
    weight: Any,
    bias: Any,
    batch: Size,
    channels: Size,
    area: Size,
    groups: int,
    epsilon: float,
) -> Any:
    scale, shift = _or_filled(b, weight, [channels], 1), _or_filled(b, bias, [channels], 0)
    groups, epsilon = static("number of groups or epsilon", groups, epsilon)
    value = b.computed(x)
    result = ops.group_normalization(value, scale, shift, num_groups=groups, epsilon=epsilon)
    if not b.is_used(1) and not b.is_used(2):
        return [result]
    return [
        result,
        *_moments(b.reshaped(value, [batch, groups, channels // groups * area]), [2], epsilon, 0),
    ]


@maps("_native_batch_norm_legit_no_training _batch_norm_no_update")
def batch_norm(
    b: Builder,
    x: Operand,
    weight: Any,
    bias: Any,
    mean: Operand | None,
    variance: Operand | None,
    _momentum: float,
    epsilon: float,
) -> Any:
    if mean is None or variance is None:
        raise UnsupportedError("no running statistics")
    scale, shift = _or_filled(b, weight, mean.shape, 1), _or_filled(b, bias, mean.shape, 0)
    statistics = b.computed(mean), b.computed(variance)
    (epsilon,) = static("epsilon", epsilon)
    result = ops.batch_normalization(b.computed(x), scale, shift, *statistics, epsilon=epsilon)
    # On the CPU, what would be saved for the gradients is empty.
    saved = type_of(b.node)[1:]
    return [result, *(b.full([0], 0, each.dtype) if each.shape == (0,) else None for each in saved)]


@maps("_native_batch_norm_legit.no_stats")
def batch_norm_by_own_statistics(
    b: Builder, x: Operand, weight: Any, bias: Any, _training: bool, _momentum: float, eps: float
) -> Any:
    """PyTorch spells an instance norm as this norm of a batch of one."""
    value, channels = b.computed(x), [x.shape[1]]
    scale, shift = _or_filled(b, weight, channels, 1), _or_filled(b, bias, channels, 0)
    (eps,) = static("epsilon", eps)
    axes = [0, *range(2, x.rank)]
    mean, factor = _moments(value, axes, eps, 0)
    if x.shape[0] == 1 and x.rank > 2:
        return [ops.instance_normalization(value, scale, shift, epsilon=eps), mean, factor]
    centre, slope, shift = (ops.unsqueeze(each, axes) for each in (mean, factor * scale, shift))
    return [(value - centre) * slope + shift, mean, factor]
