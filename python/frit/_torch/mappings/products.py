"""Matrix products.

PyTorch flattens the leading axes of a product's operands, and restores them afterwards. These
mappings multiply the operands as they were before, so that the reshapes cancel, and Frit still
sees the batch, the tokens and the heads as separate axes.
"""

import math
from typing import Any

import torch

from frit._torch.builder import Builder, Operand, maps


def _unflattened(left: Operand, right: Operand) -> tuple[Operand, Operand]:
    if right.rank == 2:
        return next(
            (form for form in left.forms() if form.rank > 2 and form.shape[-1] == left.shape[-1]),
            left,
        ), right
    for a in left.forms():
        for b in right.forms():
            are_matrices = a.shape[-2:] == left.shape[1:] and b.shape[-2:] == right.shape[1:]
            if a.rank > 3 and are_matrices and a.shape[:-2] == b.shape[:-2]:
                return a, b
    return left, right


def _product(b: Builder, left: Operand, right: Operand) -> Operand:
    dtype = b.result.dtype if b.result.dtype.is_floating_point else torch.int64
    value = b.cast(left, dtype) @ b.cast(right, dtype)
    return Operand(value, dtype, (*left.shape[:-1], right.shape[-1]))


def _flattened(b: Builder, value: Any, product: Operand) -> Operand:
    dtype = b.result.dtype
    return b.reshape(Operand(b.cast(value, dtype), dtype, product.shape), b.result.shape)


@maps("mm bmm _int_mm")
def multiply(b: Builder, left: Operand, right: Operand) -> Any:
    if math.prod(b.result.shape) != 0:
        left, right = _unflattened(left, right)
    product = _product(b, left, right)
    return _flattened(b, product.value, product)


@maps("addmm baddbmm")
def multiply_and_add(
    b: Builder, bias: Operand, left: Operand, right: Operand, beta: Any, alpha: Any
) -> Any:
    if bias.rank <= 1 and math.prod(b.result.shape) != 0:
        left, right = _unflattened(left, right)
    product = _product(b, left, right)
    if alpha == 1 and beta == 1:
        return _flattened(b, product.value + b.cast(bias, product.dtype), product)
    value = b.computed(product) * b.computed(alpha)
    # With a beta of 0, a NaN in the bias does not spread.
    if beta != 0:
        value = value + b.computed(bias) * b.computed(beta)
    return _flattened(b, value, product)
