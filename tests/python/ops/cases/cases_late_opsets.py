"""The operators and forms that opsets 28 and 29 added."""

import math
from functools import partial

import numpy as np

import operator_case
from graphs import FLOATS
from operator_case import f32, tensor, weights

op = partial(operator_case.op, opset=29)

INF, NAN = math.inf, math.nan
SPECIAL = f32("a", "b").among(NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-8, 80.0)
erf = np.vectorize(math.erf, otypes=[float])


def in_float64(function):
    """The function, worked out in float64 and rounded once."""

    def rounded(*arrays):
        with np.errstate(all="ignore"):
            return function(*(x.astype(float) for x in arrays)).astype(arrays[0].dtype)

    return rounded


def elementwise():
    for dtype in FLOATS:
        x = tensor(dtype, "a", "b")
        yield op("Expm1", x, numpy=in_float64(np.expm1))
        yield op("Log1p", x.between(-0.9, 3), numpy=in_float64(np.log1p))
        yield op("Mod", x, tensor(dtype, "b").among(0.75, -0.75, 2, -2), numpy=in_float64(np.mod))
        swiglu = in_float64(lambda a, b: a / (1 + np.exp(-0.5 * a)) * b)
        yield op("SwiGLU", x, x, alpha=0.5, opset=28, numpy=swiglu)
        yield op("GeGLU", x, x, numpy=in_float64(lambda a, b: a * (1 + erf(a / 2**0.5)) / 2 * b))
    yield op("Expm1", SPECIAL)
    yield op("Log1p", SPECIAL)
    yield op("Mod", SPECIAL, SPECIAL, opset=28)
    yield op("GeGLU", f32("p", "q"), f32("p", "q"), approximate="tanh")
    for dtype in ["int8", "int16", "int32", "int64"]:
        limits = np.iinfo(dtype)
        x = tensor(dtype, "a", "b").among(limits.min, limits.max, -100, -1, 0, 1, 77)
        counts = tensor(dtype, "b").among(limits.min, -1, 0, 1, 5, limits.bits - 1, limits.bits)
        for direction in ["LEFT", "RIGHT"]:
            yield op("BitShift", x, counts, direction=direction, opset=28)
    negative_size = op("Neg", op("Size", f32("a", "b")))
    yield op("BitShift", negative_size, np.int64(2), direction="RIGHT", guarded=True)


def running_log_sum_exps():
    def case(x, axis):
        expected = in_float64(lambda x: np.logaddexp.accumulate(x, axis))
        return op("LogCumSumExp", x, axis=axis, numpy=expected)

    for dtype in FLOATS:
        yield case(tensor(dtype, "a", "b", 3), -2)
    yield case(f32("a", "b").between(-1000, 1000), 0)
    yield case(SPECIAL, 0)
    yield case(f32("a", "b").among(-INF, -INF, -INF, 1.0), 1)


def shapes_and_products():
    yield op("SpaceToDepth", f32("p", "q", 4, 6), blocksize=2, mode="CRD", opset=28)
    yield op("Gemm", f32("a", "b", 24), weights(19, 24), weights(19), transB=1)
    yield op("Gemm", f32(2, "q", "p"), f32("q", "w"), f32(2, 1, "w"), transA=1, alpha=0.5)
    yield op("Gemm", f32("q"), f32("q", "w"), f32("w"), transA=1, beta=-2.0)
    yield op("GatherND", f32(4, 5, "b"), tensor("int32", "a", 2).between(-4, 3))
    yield op("MeanVarianceNormalization", f32("p", "w"), axes=[-1], epsilon=0.5)
    yield op("HammingWindow", op("Size", f32("w")))
    yield op("HammingWindow", np.int64(9), periodic=0, alpha=0.75)


def scatters():
    def updates(x):
        along, tuples = tensor("int64", "a", "b"), tensor("int32", "a", 1)
        for kind, indices in [("ScatterElements", along), ("ScatterND", tuples)]:
            yield op(kind, x((3, "b")), indices.between(-3, 2), x(("a", "b")), reduction="mean")

    for dtype in ["float16", "float32", "float64"]:
        yield from updates(lambda shape, dtype=dtype: tensor(dtype, *shape))
    # These sums overflow, and the means do not.
    for dtype in ["int8", "int32", "uint32", "int64", "uint64"]:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = (low, low + 1, high, high - 2, 0, 5)
        yield from updates(lambda shape, d=dtype, v=values: tensor(d, *shape).among(*v))
    for dtype in ["float32", "float64"]:
        large = np.finfo(dtype).max / 1.5
        values = (large, large, large / 2, -INF, NAN)
        yield from updates(lambda shape, d=dtype, v=values: tensor(d, *shape).among(*v))
    yield op("ScatterND", f32(3, "b"), tensor("int32", 1, 1).between(-3, 2), f32(1, "b"))
    yield op("ScatterND", f32("a", 2), tensor("int64", "b", 0), f32("b", "a", 2), reduction="add")


def packings():
    spellings = [{"bits": bits} for bits in (1, 3, 4, 7, 8)]
    spellings += [{"radix": r, "group_size": g} for r, g in [(3, 5), (5, 1), (6, 12), (3, 39)]]
    for spelling in spellings:
        radix = spelling.get("radix") or 2 ** spelling["bits"]
        codes = tensor("uint8", "a", "b").between(0, radix - 1)
        yield op("Pack", codes, **spelling)
        yield op("Pack", codes, axis=-2, output_type=12, **spelling)
        for word in (2, 12):
            rows = tensor("uint8", "b", 3).between(0, radix - 1)
            words = op("Pack", rows, axis=0, output_type=word, **spelling)
            yield op("Unpack", words, op("Size", f32("b")), axis=0, **spelling)
    yield op("Unpack", tensor("uint8", "a", 3).between(0, 255), np.int64(7), bits=3)
    # These bytes keep every float16 small.
    for name, size, block_bytes in [("q4_0", 32, 18), ("q4_k", 256, 144), ("iq2_xs", 256, 74)]:
        blocks = tensor("uint8", 6 * block_bytes).between(0, 40)
        yield op("DequantizePacked", blocks, format=f"gguf:{name}", shape=[3, 2 * size])


CASES = [*elementwise(), *running_log_sum_exps(), *shapes_and_products(), *scatters(), *packings()]
