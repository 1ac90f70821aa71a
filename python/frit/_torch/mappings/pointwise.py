"""Elementwise operators, with PyTorch's promotion of dtypes."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from frit import ops
from frit._torch.builder import Builder, Operand, maps, overloads, static
from frit._torch.dtypes import dtype_of
from frit._torch.metadata import Node, TensorType, is_formula, type_of

_ROUNDINGS = frozenset(overloads("floor ceil round trunc"))
_CASTS = frozenset(overloads("_to_copy prims::convert_element_type"))
# A logarithm is scaled and shifted by a few operators before it is rounded to a bucket's number.
_STEPS_TO_ROUNDING = 6


def _is_real(x: Any) -> bool:
    return bool(dtype_of(x).is_floating_point)


def _sign_bit(x: Any) -> Any:
    if not _is_real(x):
        return x < 0
    return ops.bit_cast(x, "int64" if dtype_of(x) == torch.float64 else "int32") < 0


def _copy_sign(x: Any, sign: Any) -> Any:
    return ops.where(_sign_bit(sign), -abs(x), abs(x))


def _sign(x: Any) -> Any:
    """The sign of NaN is 0."""
    return ops.cast_like(x > 0, x) - ops.cast_like(x < 0, x)


def _truncate(x: Any) -> Any:
    return ops.where(x < 0, ops.ceil(x), ops.floor(x))


def _rounding(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: function(x) if _is_real(x) else x


def _logarithm(base: float, x: Any) -> Any:
    """The logarithm of a power of the base is exact."""
    wide = ops.cast(x, "float64")
    result = ops.log(wide) / math.log(base)
    whole = ops.round(result)
    return ops.where(base**whole == wide, whole, result)


def _atan2(y: Any, x: Any) -> Any:
    # Equal magnitudes include two infinities, whose quotient is NaN.
    slope = ops.where(abs(x) == abs(y), ops.cast_like(y != 0, y), abs(y / x))
    angle = ops.atan(slope)
    return _copy_sign(ops.where(_sign_bit(x), math.pi - angle, angle), y)


def _needs_carry(rest: Any, divisor: Any) -> Any:
    return (rest != 0) & ((rest < 0) ^ (divisor < 0))


def _remainder(a: Any, b: Any) -> Any:
    if not _is_real(a):
        return a % b
    rest = ops.mod(a, b, fmod=1)
    return ops.where(_needs_carry(rest, b), rest + b, rest)


def _floor_divide(a: Any, b: Any) -> Any:
    """Python's `//`, which for floats is not the floor of the rounded quotient."""
    rest = ops.mod(a, b, fmod=1)
    carry = ops.cast_like(_needs_carry(rest, b), a)
    if not _is_real(a):
        return a / b - carry
    quotient = (a - rest) / b - carry
    floor = ops.floor(quotient)
    floor = ops.where(quotient - floor > 0.5, floor + 1, floor)
    return ops.where(b == 0, a / b, ops.where(quotient == 0, _copy_sign(quotient, a / b), floor))


def _power(base: Any, exponent: Any) -> Any:
    if _is_real(base):
        return base**exponent
    return ops.cast(base, "int64") ** ops.cast(exponent, "int64")


def _ignoring_nan(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: ops.where(a != a, b, ops.where(b != b, a, function(a, b)))


def _clamp(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else ops.max(x, low)
    return x if high is None else ops.min(x, high)


def _leaky_relu(x: Any, slope: Any) -> Any:
    return ops.where(x > 0, x, x * slope)


def _softplus(x: Any, beta: Any, threshold: Any) -> Any:
    return ops.where(x * beta > threshold, x, ops.softplus(x * beta) / beta)


def _elu(x: Any, alpha: Any, scale: Any, input_scale: Any) -> Any:
    return ops.where(x > 0, x * scale, ops.expm1(x * input_scale) * (alpha * scale))


_shift_left = functools.partial(ops.bit_shift, direction="LEFT")
_shift_right = functools.partial(ops.bit_shift, direction="RIGHT")

# Each function gets its operands in the dtype that the result is computed in.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "neg": lambda x: 0 - x if dtype_of(x) == torch.uint8 else -x,
    "sign sgn": _sign,
    "ceil": _rounding(ops.ceil),
    "floor": _rounding(ops.floor),
    "round": _rounding(ops.round),
    "trunc": _rounding(_truncate),
    "sqrt": ops.sqrt,
    "rsqrt": lambda x: ops.reciprocal(ops.sqrt(x)),
    "reciprocal": ops.reciprocal,
    "exp2": lambda x: 2.0**x,
    "log2": functools.partial(_logarithm, 2.0),
    "log10": functools.partial(_logarithm, 10.0),
    "atan2": _atan2,
    "copysign.Tensor copysign.Scalar": _copy_sign,
    "mul.Tensor mul.Scalar": operator.mul,
    "div.Tensor div.Scalar true_divide.Tensor": operator.truediv,
    "floor_divide floor_divide.Scalar": _floor_divide,
    "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": _remainder,
    "fmod.Tensor fmod.Scalar": functools.partial(ops.mod, fmod=1),
    "pow.Tensor_Tensor pow.Scalar": _power,
    "maximum": ops.max,
    "minimum": ops.min,
    "fmax": _ignoring_nan(ops.max),
    "fmin": _ignoring_nan(ops.min),
    "clamp clamp.Tensor hardtanh": _clamp,
    "clamp_min clamp_min.Tensor": ops.max,
    "clamp_max clamp_max.Tensor": ops.min,
    "bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor": ops.bitwise_and,
    "bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor": ops.bitwise_or,
    "bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor": ops.bitwise_xor,
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar": _shift_left,
    "bitwise_left_shift.Scalar_Tensor __lshift__.Tensor __lshift__.Scalar": _shift_left,
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar": _shift_right,
    "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar": _shift_right,
    "relu": lambda x: x if dtype_of(x) == torch.uint8 else ops.relu(x),
    "sigmoid": ops.sigmoid,
    "silu": ops.swish,
    "mish": ops.mish,
    "hardsigmoid": lambda x: ops.hard_sigmoid(x, alpha=1 / 6, beta=0.5),
    "hardswish": ops.hard_swish,
    "softplus": _softplus,
    "elu": _elu,
    "leaky_relu _prelu_kernel": _leaky_relu,
}
# Frit's float32 forms of these functions may be off in the last place.
_APPROXIMATED = (
    "exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf"
)
_COMPARISONS = "eq ne lt le gt ge"
_LOGIC = {"logical_and": operator.and_, "logical_or": operator.or_, "logical_xor": operator.xor}
_ON_BOOLS = {ops.bitwise_and: operator.and_, ops.bitwise_or: operator.or_}
# PyTorch takes the same short cuts, which differ from pow at -0.0 and at -infinity.
_POWERS: dict[float, Callable[[Any], Any]] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: ops.sqrt,
    -0.5: lambda x: ops.reciprocal(ops.sqrt(x)),
    -1: ops.reciprocal,
    -2: lambda x: ops.reciprocal(x * x),
}


# These take a scalar after their first operand in float32, even if the result has 16 bits.
_WITH_WIDE_SCALARS = {operator.mul, operator.truediv, _floor_divide, _softplus, _elu, _leaky_relu}


def _promoted(b: Builder, x: Any, keeps_scalar: bool = False) -> Any:
    """PyTorch rounds an operand to the result's dtype, and then computes in a wider one."""
    is_scalar = not isinstance(x, Operand) or x.rank == 0
    return b.computed(x if keeps_scalar and is_scalar else b.cast(x, b.result.dtype))


def _arithmetic(function: Callable[..., Any], b: Builder, *operands: Any) -> Any:
    if b.result.dtype == torch.bool and function in _ON_BOOLS:
        return _logic(_ON_BOOLS[function], b, *operands)
    is_wide = function in _WITH_WIDE_SCALARS
    first, *rest = operands
    return function(
        _promoted(b, first, is_wide and b.result.device.type != "cpu"),
        *(None if x is None else _promoted(b, x, is_wide) for x in rest),
    )


def _is_rounded_soon(node: Node, steps: int = _STEPS_TO_ROUNDING) -> bool:
    for user in node.users:
        result = type_of(user)
        if not isinstance(result, TensorType):
            continue
        is_cast = user.target in _CASTS
        if user.target in _ROUNDINGS or (is_cast and not result.dtype.is_floating_point):
            return True
        is_pointwise = is_cast or torch.Tag.pointwise in getattr(user.target, "tags", ())
        if is_pointwise and steps > 1 and _is_rounded_soon(user, steps - 1):
            return True
    return False


def _approximated(function: Callable[[Any], Any], b: Builder, x: Operand) -> Any:
    """An error in the last place would move floor(log(x) / log(2)) by a whole step."""
    return function(b.cast(x, torch.float64) if _is_rounded_soon(b.node) else b.computed(x))


def _common_dtype(*operands: Any) -> torch.dtype:
    def stand_in(x: Any) -> Any:
        if isinstance(x, Operand):
            return torch.empty([0] * min(x.rank, 1), dtype=x.dtype, device="meta")
        if is_formula(x):
            return True if x.is_Boolean and not x.is_Symbol else 1 if x.is_integer else 1.0
        return x

    return torch.result_type(*map(stand_in, operands))


def _compare(function: Callable[[Any, Any], Any], b: Builder, left: Any, right: Any) -> Any:
    dtype = _common_dtype(left, right)
    dtype_to_order = torch.uint8 if dtype == torch.bool else dtype
    return function(*(b.cast(b.cast(x, dtype), dtype_to_order) for x in (left, right)))


def _logic(function: Callable[..., Any], b: Builder, *operands: Any) -> Any:
    return function(*(b.cast(x, torch.bool) for x in operands))


for _names, _function in _ARITHMETIC.items():
    maps(_names)(functools.partial(_arithmetic, _function))
for _name in _APPROXIMATED.split():
    maps(_name)(functools.partial(_approximated, getattr(ops, _name)))
for _name in _COMPARISONS.split():
    maps(f"{_name}.Tensor {_name}.Scalar")(functools.partial(_compare, getattr(operator, _name)))
for _name, _function in (_LOGIC | {"logical_not": operator.invert}).items():
    maps(_name)(functools.partial(_logic, _function))


def _term(b: Builder, x: Any, alpha: Any = 1) -> Any:
    """Only CUDA's kernels add a scalar without rounding it first."""
    value = _promoted(b, x, b.result.device.type != "cpu")
    return value if alpha == 1 else value * b.computed(alpha)


@maps("add.Tensor add.Scalar")
def add(b: Builder, x: Any, other: Any, alpha: Any) -> Any:
    return _term(b, x) + _term(b, other, alpha)


@maps("sub.Tensor sub.Scalar")
def subtract(b: Builder, x: Any, other: Any, alpha: Any) -> Any:
    return _term(b, x) - _term(b, other, alpha)


@maps("rsub.Tensor rsub.Scalar")
def subtract_from(b: Builder, x: Any, other: Any, alpha: Any) -> Any:
    return subtract(b, other, x, alpha)


@maps("div.Tensor_mode div.Scalar_mode")
def divide(b: Builder, x: Any, other: Any, mode: str | None) -> Any:
    dividend, divisor = _promoted(b, x), _promoted(b, other, keeps_scalar=True)
    if mode == "floor":
        return _floor_divide(dividend, divisor)
    quotient = dividend / divisor
    if mode != "trunc":
        return quotient
    # PyTorch rounds a quotient of 16-bit tensors before it truncates.
    if isinstance(other, Operand) and math.prod(other.shape) != 1:
        quotient = b.computed(b.cast(quotient, b.result.dtype))
    return _rounding(_truncate)(quotient)


@maps("pow.Tensor_Scalar")
def power(b: Builder, x: Operand, exponent: Any) -> Any:
    if not is_formula(exponent) and exponent in _POWERS:
        return _POWERS[exponent](b.computed(x))
    return _power(b.computed(x), _promoted(b, exponent))


@maps("round.decimals")
def round_to_decimals(b: Builder, x: Operand, decimals: int) -> Any:
    value, scale = b.computed(x), b.computed(10.0 ** abs(*static("precision", decimals)))
    return ops.round(value * scale) / scale if decimals >= 0 else ops.round(value / scale) * scale


@maps("gelu")
def gelu(b: Builder, x: Operand, approximate: str) -> Any:
    return ops.gelu(b.computed(x), approximate=approximate)


@maps("bitwise_not")
def bitwise_not(b: Builder, x: Operand) -> Any:
    return ~x.value if x.dtype == torch.bool else ops.bitwise_not(x.value)


@maps("isnan")
def is_nan(b: Builder, x: Operand) -> Any:
    return ops.is_nan(x.value) if x.dtype.is_floating_point else b.full(x.shape, False, torch.bool)


@maps("isinf")
def is_inf(b: Builder, x: Operand) -> Any:
    return ops.is_inf(x.value) if x.dtype.is_floating_point else b.full(x.shape, False, torch.bool)


@maps("signbit")
def sign_bit(b: Builder, x: Operand) -> Any:
    return _sign_bit(b.computed(x, x.dtype))


@maps("where.self")
def where(b: Builder, condition: Operand, x: Any, other: Any) -> Any:
    dtype = b.result.dtype
    return ops.where(b.cast(condition, torch.bool), b.cast(x, dtype), b.cast(other, dtype))


@maps("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(b: Builder, x: Operand, mask: Operand, fill: Any) -> Any:
    return where(b, mask, fill, x)
