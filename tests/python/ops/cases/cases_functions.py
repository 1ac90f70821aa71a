"""Activations, trigonometric functions, and operators on bits."""

import numpy as np

from graphs import onnx_type
from operator_case import f32, op, tensor, weights

INF, NAN = np.inf, np.nan
EXTREMES = (NAN, INF, -INF, 0.0, 1.0, -1.0, 1e-20, 0.9999999, 1.0000001, -2.5, 89.0, -3e38, 3e38)


def exactly(function):
    """The function in float64, without NumPy's warnings about its domain."""

    def run(x):
        with np.errstate(all="ignore"):
            return function(x.astype(np.float64)).astype(x.dtype)

    return run


def activations():
    x = f32("a", "b").between(-8, 8)
    extremes = f32("a", "b").among(*EXTREMES)
    yield op("Elu", extremes, alpha=0.5, opset=7, numpy=exactly(elu))
    yield op("Selu", x, alpha=2.0, gamma=3.0)
    yield op("Celu", x, alpha=2.0, opset=12)
    yield op("HardSigmoid", x, alpha=0.5, beta=0.25, opset=7)
    yield op("HardSwish", tensor("float16", "a", "b").between(-5, 5))
    yield op("Softplus", extremes, numpy=exactly(softplus))
    yield op("Mish", extremes, numpy=exactly(lambda x: x * np.tanh(softplus(x))))
    yield op("Softsign", x)
    yield op("ThresholdedRelu", extremes, alpha=0.5, opset=10)
    yield op("Swish", x, alpha=1.5, opset=24)
    yield op("PRelu", f32("a", 3, "b"), weights(3, 1), opset=7)
    yield op("PRelu", tensor("int64", "a", "b"), tensor("int64", "b"))
    yield op("Shrink", x, bias=1.5, lambd=2.0, opset=9)
    yield op("Shrink", tensor("int8", "a", "b").between(-9, 9), bias=1.5, lambd=2.5)
    large = tensor("int64", "a", "b").between(2**62, 2**62 + 9)
    yield op("Shrink", large, bias=2.0, numpy=lambda x: x - 2)
    yield op("IsInf", extremes, detect_positive=0, opset=10)
    yield op("Mean", f32("a", 1), f32("b"), f32(), opset=8)
    huge = tensor("float16", "a", "b").between(4e4, 6e4)
    yield op("Mean", huge, huge, numpy=lambda x, y: x / 2 + y / 2)
    whole = tensor("int32", "a", "b").among(-9, -1, 0, 2, 9)
    yield op("Erf", whole, opset=9, numpy=lambda x: x // 9 * (abs(x) == 9))


def elu(x):
    return np.where(x < 0, np.expm1(x) / 2, x)


def softplus(x):
    return np.logaddexp(0, x)


# tests/cpu/math_test.cpp measures these functions on float32.
def trigonometry():
    extremes = tensor("float64", "a", "b").among(*EXTREMES, 1e9, 710.0, -1e308)
    for kind in ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]:
        name = "arc" + kind[1:] if kind.startswith("A") else kind.lower()
        yield op(kind, extremes, numpy=exactly(getattr(np, name)))


def any_bits(dtype, *shape):
    return tensor(dtype, *shape).between(np.iinfo(dtype).min, np.iinfo(dtype).max)


def bit_cast(operand, dtype):
    return op("BitCast", operand, to=onnx_type(dtype), opset=26, numpy=lambda x: x.view(dtype))


def bits():
    for kind, dtype in [("BitwiseAnd", "int8"), ("BitwiseOr", "uint64"), ("BitwiseXor", "int32")]:
        yield op(kind, any_bits(dtype, "a", "b"), any_bits(dtype, "b"))
    yield op("BitwiseNot", any_bits("uint16", "a", "b"))
    # NumPy gives 0 for a shift by the width or more, where ONNX Runtime leaves it to the CPU.
    for dtype in ["uint8", "uint64"]:
        operands = any_bits(dtype, "a", "b"), tensor(dtype, "b").among(0, 1, 7, 8, 63, 64, 255)
        yield op("BitShift", *operands, direction="LEFT", numpy=np.left_shift)
        yield op("BitShift", *operands, direction="RIGHT", numpy=np.right_shift)
    yield bit_cast(f32("a", "b"), "int32")
    yield bit_cast(any_bits("int64", "a", "b"), "float64")
    yield bit_cast(tensor("float16", "a", "b"), "bfloat16")
    yield bit_cast(tensor("bfloat16", "a", "b"), "int16")
    yield bit_cast(tensor("bool", "a", "b"), "uint8")


CASES = [*activations(), *trigonometry(), *bits()]
