"""Finds the interpolations for which PyTorch's decomposition differs from PyTorch's own kernels.

PyTorch decomposes an interpolation before it consults a backend's table of decompositions, so these
cases have to be found in the graph that Dynamo or torch.export gives.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy
import torch
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import guard_or_true
from torch.nn import functional

from frit._errors import UnsupportedError
from frit._torch.metadata import type_of


def _rounds_otherwise(mode: str, dtype: torch.dtype) -> bool:
    """The kernels round integers after each axis, and the decomposition rounds them once."""
    return "nearest" not in mode and not dtype.is_floating_point


def _shortcuts(
    mode: str, shape: Sequence[Any], result: Sequence[Any], scales: Sequence[float] | None
) -> Iterator[tuple[Any, Any, int]]:
    """Some kernels ignore the scale of an axis whose size stays the same, or doubles.

    For each axis with a fractional scale, gives its size, its new size, and each such factor.
    """
    for size, new_size, scale in zip(shape[2:], result[2:], scales or (), strict=False):
        for factor in (1, 2) if "nearest" in mode else (1,):
            if factor < scale < factor + 0.5:
                yield size, new_size, factor


def _run_kernel(
    x: torch.Tensor,
    sizes: Sequence[int],
    scales: Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
) -> torch.Tensor:
    result = functional.interpolate(x, None if scales else sizes, scales, mode, align_corners)
    return result.contiguous(memory_format=suggest_memory_format(x))


def _traced_result(x: torch.Tensor, sizes: Sequence[int], *_: Any) -> torch.Tensor:
    shape, layout = (*x.shape[:2], *sizes), suggest_memory_format(x)
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)


_eager_interpolate = torch.library.custom_op(
    "frit::eager_interpolate", _run_kernel, mutates_args=()
)
_eager_interpolate.register_fake(_traced_result)


def _interpolate(
    input: torch.Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """`functional.interpolate`, as an operator that stays whole where it has to."""
    result = functional.interpolate(
        input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    )
    if antialias or mode == "area" or result.requires_grad:
        return result
    scales = None if recompute_scale_factor else scale_factor
    if scales is not None:
        scales = scales if isinstance(scales, Sequence) else [scales] * (input.ndim - 2)
        scales = [float(scale) for scale in scales]
    if _rounds_otherwise(mode, input.dtype) or any(
        guard_or_true(new == factor * old) and guard_or_true(old > 1)
        for old, new, factor in _shortcuts(mode, input.shape, result.shape, scales)
    ):
        # Autocast may have chosen another dtype.
        x = input.to(result.dtype)
        return _eager_interpolate(x, result.shape[2:], scales, mode, align_corners)
    return result


def keep_interpolations_exact(module: torch.fx.GraphModule) -> None:
    """Changes a graph of Dynamo's, so that those interpolations run in PyTorch."""
    for part in module.modules():
        if isinstance(part, torch.fx.GraphModule):
            for node in part.graph.nodes:
                if node.target in (functional.interpolate, functional.upsample):
                    node.target = _interpolate
                    part.recompile()


def interpolation_conditions(program: Any) -> Iterator[Any]:
    """The formulas that the sizes must satisfy for an exported program's decomposition to hold."""
    parts = (x for x in program.graph_module.modules() if isinstance(x, torch.fx.GraphModule))
    for node in (node for part in parts for node in part.graph.nodes):
        name = str(node.target)
        if node.op != "call_function" or "upsample_" not in name or not name.endswith(".vec"):
            continue
        x, result = type_of(node.args[0]), type_of(node)
        if _rounds_otherwise(name, x.dtype):
            raise UnsupportedError(f"Frit would round {name} of {x.dtype} otherwise than PyTorch")
        for old, new, factor in _shortcuts(name, x.shape, result.shape, node.args[-1]):
            condition = sympy.Ne(new, factor * old) | sympy.Le(old, 1)
            if condition == sympy.false:
                raise UnsupportedError(
                    f"PyTorch may ignore the scale with which {name} takes {old} elements to {new}:"
                    " give the size, or set recompute_scale_factor"
                )
            if condition != sympy.true:
                yield condition
