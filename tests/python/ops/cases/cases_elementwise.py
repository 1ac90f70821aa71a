"""Operators that work on one element at a time."""

import math

import numpy as np

from graphs import DTYPES, FLOATS, INTEGERS, onnx_type
from operator_case import f32, op, tensor, weights

INF, NAN = math.inf, math.nan
SPECIAL = f32("a", "b").among(NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 100.0, -100.0)
NOT_NAN = f32("a", "b").among(INF, -INF, 0.0, -0.0, 1.0, -2.5)
COMPARISONS = ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]
# These values reach the bounds of every integer type.
EDGES = (0, 1, 2, -1, 127, -128, 255, 2**15, -(2**15), 2**31 - 1, -(2**31), 2**53 + 1, -(2**63))


def edges(dtype, *shape):
    return tensor(dtype, *shape).among(*np.array(EDGES).astype(dtype))


def arithmetic():
    for kind in ["Add", "Sub", "Mul"]:
        for dtype in FLOATS:
            yield op(kind, tensor(dtype, "a", "b"), tensor(dtype, "b"))
        for dtype in INTEGERS:
            yield op(kind, edges(dtype, "a", "b"), edges(dtype, "b"))
    for dtype in FLOATS:
        yield op("Div", tensor(dtype, "a", "b"), tensor(dtype, "b").between(0.5, 3))
    for dtype in INTEGERS:
        divisors = (1, 2, 7) if dtype.startswith("u") else (1, -1, 2, -2, 7, -7)
        dividend = tensor(dtype, "a", "b").between(-100, 100)
        yield op("Div", dividend, tensor(dtype, "b").among(*divisors))
    for kind in ["Add", "Sub", "Mul", "Div"]:
        yield op(kind, SPECIAL, SPECIAL, opset=7)
    yield op("Mul", SPECIAL, np.float32(0))
    yield op("Div", np.float32(1), SPECIAL)
    yield op("Div", tensor("int64", "a", "b").between(-100, 100), np.int64(-4))

    yield op("Pow", f32("a", "b").between(0.1, 3), f32("b"), opset=7)
    yield op("Pow", f32("a", "b"), f32("b").among(-2, -1, 0, 1, 2, 3))
    yield op("Pow", f32("a", "b"), tensor("int64", "b"))
    yield op("Pow", tensor("int64", "a", "b"), tensor("int64", "b").between(0, 9))
    yield op("Pow", tensor("float64", "a", "b").between(0.1, 3), tensor("float64", "b"))
    for exponent in [0, 0.5, 1, 2, 3, -1]:
        yield op("Pow", f32("a", "b"), np.float32(exponent))


def remainders():
    for dtype in INTEGERS:
        divisors = (1, 2, 7, 255) if dtype.startswith("u") else (1, -1, 2, -2, 7, -7, -128)
        operands = edges(dtype, "a", "b"), tensor(dtype, "b").among(*divisors)
        # ONNX Runtime traps on the least integer over -1, and takes fmod through float64.
        yield op("Mod", *operands, numpy=np.mod)
        yield op("Mod", *operands, fmod=1, numpy=np.fmod)
    yield op("Mod", tensor("int32", "a", "b").between(-100, 100), np.int32(-8), opset=10)
    for dtype in FLOATS:
        yield op("Mod", tensor(dtype, "a", "b").between(-99, 99), tensor(dtype, "b"), fmod=1)
    yield op("Mod", SPECIAL, SPECIAL, fmod=1, opset=10)
    yield op("Mod", f32("a", "b").between(-1e30, 1e30), np.float32(0.7), fmod=1)


def broadcasts():
    yield op("Add", f32(), f32())
    yield op("Add", f32(), f32("a", "b"))
    yield op("Sub", f32("a", 1), f32(1, "b"))
    yield op("Sub", f32("b"), f32("a", "p", 1))
    yield op("Mul", f32("a", 1, "p", 1), f32("b", 1, 3))
    yield op("Add", f32("a", 5), weights(5))
    yield op("Add", f32("a"), weights(1, 1, 1))


def unary():
    for dtype in FLOATS:
        for kind in ["Neg", "Abs", "Exp", "Tanh", "Floor", "Ceil", "Sigmoid", "Relu"]:
            yield op(kind, tensor(dtype, "a", "b"))
        for kind in ["Sqrt", "Reciprocal", "Log"]:
            yield op(kind, tensor(dtype, "a", "b").between(0.01, 50))
    for kind in ["Neg", "Abs", "Sqrt", "Reciprocal", "Exp", "Log", "Tanh", "Floor", "Ceil"]:
        yield op(kind, SPECIAL, opset=7)
    yield op("Sigmoid", SPECIAL, opset=7)
    yield op("IsNaN", SPECIAL, opset=9)
    # ONNX Runtime gives 1 for erf(NaN).
    yield op("Erf", SPECIAL, opset=9, numpy=np.vectorize(math.erf, otypes="f"))
    for kind in ["Exp", "Tanh", "Erf", "Sigmoid", "Gelu"]:
        yield op(kind, f32("p", "q").between(-30, 30))
    for dtype in ["int8", "int32", "int64"]:
        yield from (op(kind, tensor(dtype, "a", "b")) for kind in ["Neg", "Abs", "Relu"])
    yield op("Abs", edges("uint8", "a", "b"))
    yield op("Relu", NOT_NAN, opset=7)
    yield op("Erf", f32("a", "b"))
    yield op("Erf", tensor("float16", "a", "b"))
    yield op("Erf", tensor("float64", "a", "b"), numpy=np.vectorize(math.erf, otypes="d"))
    yield op("IsNaN", tensor("float16", "a", "b").among(NAN, INF, 1))
    yield op("LeakyRelu", f32("a", "b"), opset=7)
    yield op("LeakyRelu", f32("a", "b"), alpha=1.5)
    yield op("Gelu", f32("a", "b"))
    yield op("Gelu", f32("a", "b"), approximate="tanh", opset=24)


def steps_and_waves():
    for dtype in FLOATS:
        for kind in ["Sign", "Round", "Sin", "Cos"]:
            yield op(kind, tensor(dtype, "a", "b").between(-9, 9), opset=22)
    for dtype in INTEGERS:
        yield op("Sign", edges(dtype, "a", "b"))
    yield op("Sign", SPECIAL, opset=9, numpy=np.sign)
    yield op("Round", SPECIAL, opset=11)
    yield op("Round", f32("a", "b").among(-1.5, -0.5, 0.49999997, 1.5, 2.5, 2**22 + 0.5, 2**23 + 1))
    for kind, function in [("Sin", np.sin), ("Cos", np.cos)]:
        yield op(kind, SPECIAL, opset=7)
        yield op(kind, f32("p", "q").between(-3e7, 3e7), numpy=function)
        yield op(kind, f32("p", "q").between(-1e38, 1e38), numpy=function)
        yield op("Add", f32("a", "b"), op(kind, f32().among(1e9)))


def bounds():
    yield op("Clip", f32("a", "b"), min=-0.5, max=1.0, opset=7)
    yield op("Clip", f32("a", "b"), max=1.0, opset=10)
    yield op("Clip", f32("a", "b"))
    yield op("Clip", f32("a", "b"), np.float32(0), opset=11)
    yield op("Clip", f32("a", "b"), "", np.float32(0.5))
    yield op("Clip", f32("a", "b"), np.float32(1), np.float32(-1))
    yield op("Clip", f32("a", "b"), f32().between(-1, 0), f32().between(0, 1))
    yield op("Clip", tensor("int64", "a", "b"), np.int64(-1), np.int64(2))
    for kind in ["Min", "Max", "Sum"]:
        yield op(kind, f32("a", "b"))
        yield op(kind, f32("a", "b"), f32("a", "b"), opset=7)
        yield op(kind, f32("a", 1), f32("b"), f32(), opset=8)
        yield op(kind, SPECIAL, SPECIAL)
    for dtype in ["int8", "int64", "uint8", "uint64"]:
        yield op("Min", edges(dtype, "a", "b"), edges(dtype, "b"), numpy=np.minimum)
        yield op("Max", edges(dtype, "a", "b"), edges(dtype, "b"), numpy=np.maximum)


def logic():
    mask = tensor("bool", "a", "b")
    for kind in COMPARISONS:
        yield op(kind, SPECIAL, SPECIAL)
        for dtype in ["int8", "int64", "uint8", "uint64"]:
            yield op(kind, edges(dtype, "a", "b"), edges(dtype, "b"))
    yield op("Equal", mask, mask, opset=7)
    yield op("Less", f32("a", 1), f32("b"), opset=7)
    yield op("Greater", tensor("float16", "a", "b"), np.float16(0.5), opset=9)
    yield from (op(kind, mask, tensor("bool", "b"), opset=7) for kind in ["And", "Or", "Xor"])
    yield op("Not", mask)
    for dtype in ["bool", "uint8", "int64", "float16", "float32", "float64"]:
        yield op("Where", mask, tensor(dtype, "b"), tensor(dtype, "a", 1))
    yield op("Where", tensor("bool", "p", 1, 1), SPECIAL, np.float32(-INF), opset=9)


def casts():
    def cast(operand, dtype):
        # NumPy rounds and wraps as ONNX specifies, and has every pair of types.
        return op("Cast", operand, to=onnx_type(dtype), numpy=lambda x: x.astype(dtype))

    for dtype in DTYPES:
        yield cast(f32("a", "b").between(0 if dtype.startswith("u") else -100, 100), dtype)
        yield cast(tensor(dtype, "a", "b").between(-100, 100), "float32")
    for dtype in ["bool", *INTEGERS, "float32", "float64"]:
        yield cast(edges("int64", "a", "b"), dtype)
    for dtype in INTEGERS:
        yield cast(edges(dtype, "a", "b"), "int64")
    yield cast(edges("uint64", "a", "b"), "float64")
    yield from (cast(SPECIAL, dtype) for dtype in ["bool", "float16", "bfloat16", "float64"])
    yield op("Cast", f32("a", "b"), to=onnx_type("int32"), opset=7)
    yield op("CastLike", f32("a", "b"), tensor("int64", "p"), opset=15)
    yield op("CastLike", tensor("int32", "a", "b"), np.float16(0), saturate=1, opset=24)
    yield op("CastLike", f32("a", "b"), f32())
    # A chain of casts loses what its narrowest link loses.
    for link in ["bool", "int32", "float16", "bfloat16"]:
        yield op(
            "Cast",
            cast(f32("a", "b").between(-100, 100), link),
            to=onnx_type("float32"),
            numpy=lambda x, link=link: x.astype(link).astype("float32"),
        )


def copies():
    yield op("Identity", f32("a", "b"), opset=7)
    yield op("Identity", tensor("bool"), opset=24)
    yield op("Dropout", f32("a", "b"), ratio=0.5, opset=7)
    yield op("Dropout", f32("a", "b"), np.float32(0.5), np.bool_(False))
    yield op("Dropout", f32("a", "b"), outputs=2, opset=22)


CASES = [
    *arithmetic(),
    *remainders(),
    *broadcasts(),
    *unary(),
    *steps_and_waves(),
    *bounds(),
    *logic(),
    *casts(),
    *copies(),
]
