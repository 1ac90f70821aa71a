"""Scaled dot-product attention, in each form that PyTorch picks for the CPU or for CUDA."""

import math
from typing import Any

from frit import ops
from frit._errors import UnsupportedError
from frit._torch.builder import Builder, Operand, maps, static
from frit._torch.metadata import Shape


def _as_heads(b: Builder, x: Operand, batch: Shape) -> Any:
    """Frit's attention has exactly one axis before the heads."""
    x = b.reshape(x, (1,) * (len(batch) + 3 - x.rank) + x.shape)
    if x.shape[:-3] != batch:
        shape = batch + x.shape[-3:]
        x = Operand(ops.expand(x.value, b.sizes((*batch, 1, 1, 1))), x.dtype, shape)
    return b.reshape(x, (math.prod(batch), *x.shape[-3:])).value


@maps("scaled_dot_product_attention")
def attention(
    b: Builder,
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    *_: Any,
) -> Any:
    """A query that sees no key gives zeros, in PyTorch as in Frit."""
    if dropout != 0:
        raise UnsupportedError("dropout")
    shape = (1,) * (4 - len(b.result.shape)) + b.result.shape
    batch, heads = shape[:-3], shape[-3]
    queries, keys, values = (_as_heads(b, x, batch) for x in (query, key, value))
    if query.shape[-3:-2] != (heads,):
        queries = ops.expand(queries, b.sizes([heads, 1, 1]))
    bias = mask and (mask.value if len(batch) == 1 else _as_heads(b, mask, batch))
    (scale,) = static("scale", scale)
    result = ops.attention(queries, keys, values, bias, is_causal=int(is_causal), scale=scale)
    result = Operand(result, query.dtype, (math.prod(batch), *shape[-3:]))
    return b.reshape(result, b.result.shape)


@maps("_scaled_dot_product_flash_attention_for_cpu")
def flash_for_cpu(
    b: Builder, q: Any, k: Any, v: Any, dropout: float, is_causal: bool, mask: Any, scale: Any
) -> Any:
    return [attention(b, q, k, v, mask, dropout, is_causal, scale)]


@maps("_scaled_dot_product_flash_attention")
def flash(
    b: Builder, q: Any, k: Any, v: Any, dropout: float, is_causal: bool, _debug: bool, scale: Any
) -> Any:
    # This kernel alone lines the last query up with the last key.
    if is_causal and q.shape[-2] != k.shape[-2]:
        raise UnsupportedError("causal attention of two lengths")
    return [attention(b, q, k, v, None, dropout, is_causal, scale)]


@maps("_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention")
def with_bias(
    b: Builder,
    q: Any,
    k: Any,
    v: Any,
    bias: Any,
    _log_sums: bool,
    dropout: float,
    is_causal: bool,
    *rest: Any,
) -> Any:
    return [attention(b, q, k, v, bias, dropout, is_causal, scale=rest[-1])]
