"""How PyTorch is to break up the operators that have no mapping, while it traces."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.nn import functional

from frit._torch.builder import overloads
from frit._torch.mappings import MAPPINGS

# PyTorch has decompositions of these operators too, which core ATen leaves out.
_BEYOND_CORE = """
    _native_batch_norm_legit _native_batch_norm_legit_functional _batch_norm_with_update_functional
    native_batch_norm addmv permute_copy view_copy narrow_copy
"""
_UPSAMPLING = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d
    upsample_trilinear3d upsample_bicubic2d
"""


def _self_attention(
    x: Any, heads: int, weights: tuple[Any, Any, Any, Any], mask: Any, mask_type: int | None
) -> Any:
    """The fast path of nn.MultiheadAttention. Any element of its mask that is not 0 hides a key."""
    projected = functional.linear(x, *weights[:2]).unflatten(-1, (3, heads, -1))
    queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
    scores = queries @ keys.transpose(-1, -2) * queries.shape[-1] ** -0.5
    if mask is not None:
        is_padding = mask_type == 1 and mask.ndim == 2
        scores = scores.masked_fill((mask[:, None, None] if is_padding else mask) != 0, -torch.inf)
    shares = scores.softmax(-1)
    return functional.linear((shares @ values).transpose(1, 2).flatten(2), *weights[2:]), shares


def _multi_head_attention(
    query: Any,
    key: Any,
    value: Any,
    _width: int,
    heads: int,
    in_weight: Any,
    in_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> Any:
    if query is not key or query is not value or query.is_nested:
        return NotImplemented
    weights = in_weight, in_bias, out_weight, out_bias
    result, shares = _self_attention(query, heads, weights, mask, mask_type)
    if not need_weights:
        return result, query.new_empty(0)
    return result, shares.mean(1) if average_attn_weights else shares


def _encoder_layer(x: Any, width: int, heads: int, *arguments: Any) -> Any:
    """The fast path of nn.TransformerEncoderLayer."""
    if x.is_nested:
        return NotImplemented
    weights, (uses_gelu, is_norm_first, epsilon) = arguments[:4], arguments[4:7]
    norms, widening, narrowing = (
        (arguments[7:9], arguments[9:11]),
        arguments[11:13],
        arguments[13:15],
    )
    mask, mask_type = (*arguments[15:], None, None)[:2]

    def attend(y: Any) -> Any:
        return _self_attention(y, heads, weights, mask, mask_type)[0]

    def feed_forward(y: Any) -> Any:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *widening)), *narrowing)

    for block, (weight, bias) in zip([attend, feed_forward], norms, strict=True):
        if is_norm_first:
            x = x + block(functional.layer_norm(x, [width], weight, bias, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], weight, bias, epsilon)
    return x.contiguous()


def _distances(left: Any, right: Any, order: float, _mode: int | None) -> Any:
    if left.shape[-1] == 0:
        return NotImplemented
    differences = left.unsqueeze(-2) - right.unsqueeze(-3)
    # Unlike a norm, PyTorch's count of differences spreads a NaN, and its greatest one ignores it.
    if order == 0:
        return differences.abs().ceil().clamp(max=1).sum(-1).contiguous()
    if order == torch.inf:
        differences = differences.masked_fill(differences.isnan(), 0)
    return torch.linalg.vector_norm(differences, order, dim=-1).contiguous()


_OWN: dict[str, Callable[..., Any]] = {
    "_native_multi_head_attention": _multi_head_attention,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "_cdist_forward": _distances,
}


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """A random operator stays whole, so that it draws the numbers that it draws in eager mode."""
    table = dict(core_aten_decompositions().items())
    table |= get_decompositions(list(overloads(_BEYOND_CORE)))
    table |= get_decompositions([getattr(torch.ops.aten, name) for name in _UPSAMPLING.split()])
    table |= {target: function for name, function in _OWN.items() for target in overloads(name)}
    return {
        target: function
        for target, function in table.items()
        if target not in MAPPINGS and not _draws_numbers(target)
    }


def _draws_numbers(target: Any) -> bool:
    """A composite operator, such as dropout, has only the kernels of its parts."""
    is_composite = torch._C._dispatch_has_kernel_for_dispatch_key(
        target.name(), "CompositeImplicitAutograd"
    )
    return torch.Tag.nondeterministic_seeded in target.tags and not is_composite
