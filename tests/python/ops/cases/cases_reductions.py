"""Reductions, and the normalisations that are built on them."""

import numpy as np

from operator_case import f32, ints, op, tensor, weights


def reductions():
    for kind in ["ReduceSum", "ReduceProd", "ReduceMean", "ReduceMax", "ReduceMin"]:
        yield op(kind, f32("p", "q"), opset=7)
        yield op(kind, f32("p", "q", 3), axes=[0, 2], keepdims=0, opset=7)
        yield op(kind, f32("p", "q"), axes=[-1], opset=11)
        yield op(kind, f32("a", "q"), ints(1), keepdims=0)
        yield op(kind, f32("q", "b"), ints(0))
        yield op(kind, f32("p", 4, "q"), ints(-2), keepdims=0)
        yield op(kind, f32("q", "q"), keepdims=0)
        yield op(kind, f32("p", "q"), ints(), noop_with_empty_axes=1)
        for dtype in ["int32", "int64", "float16", "float64"]:
            yield op(kind, tensor(dtype, "p", "q"), ints(1))
    for kind in ["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"]:
        yield op(kind, f32("a", "b"), ints(1))
    yield op("ReduceSum", f32("p", "q"), ints(0), opset=13)
    yield op("ReduceMean", f32("p", "q"), axes=[1], opset=17)
    yield op("ReduceProd", f32("p", "q"), axes=[1], opset=17)
    yield op("ReduceProd", tensor("int32", "p", 100_003).among(-1, 1), ints(1))
    yield op("ReduceMean", f32("p", 100_003).between(0, 1), ints(1))
    yield op("ReduceMax", f32("p", "q").between(-9, -1), ints(1))
    yield op("ReduceMin", tensor("uint8", "p", "q").between(1, 255), ints(1))
    yield op("ReduceMax", tensor("bool", "p", "q"), ints(0))
    for kind, reduce in [("ReduceMax", np.max), ("ReduceMin", np.min)]:
        some_nans = f32("p", "q").among(np.nan, *range(20))
        yield op(kind, some_nans, ints(1), keepdims=0, numpy=lambda x, f=reduce: f(x, axis=1))


def searches():
    ties = f32("p", "q", 3).among(-np.inf, -1, 0, 2, np.inf)
    for kind, search in [("ArgMax", np.argmax), ("ArgMin", np.argmin)]:
        yield op(kind, f32("p", "q"), opset=7)
        yield op(kind, f32("p", "q"), axis=-1, keepdims=0, opset=11)
        yield op(kind, f32("a", "q"), axis=1)
        yield op(kind, f32("q"), keepdims=0)
        yield op(kind, f32("p", 50_003), axis=1)
        yield op(kind, ties, axis=1)
        yield op(kind, ties, axis=1, select_last_index=1, opset=12)
        for dtype in ["int8", "uint8", "int32", "float16", "bfloat16", "float64"]:
            yield op(kind, tensor(dtype, "p", "q"), axis=1)
        halves = tensor("float16", "p", "q").among(0.5, 1, 3)
        yield op(kind, op("Div", halves, np.float16(7)), axis=1)
        close = tensor("int64", "p", "q").between(2**62, 2**62 + 9)
        for data in [close, f32("p", "q").among(np.nan, *range(20))]:
            yield op(kind, data, axis=1, keepdims=0, numpy=lambda x, f=search: f(x, axis=1))


def softmaxes():
    for kind in ["Softmax", "LogSoftmax"]:
        # Before opset 13, all the axes from `axis` on count as one.
        yield op(kind, f32("a", "p", 3), opset=7)
        yield op(kind, f32("p", "q", 3), axis=-2, opset=11)
        yield op(kind, f32("a", "b"), opset=13)
        yield op(kind, f32("p", "q", 3), axis=1)
        yield op(kind, f32("p", "q"), axis=0)
        yield op(kind, f32("p", "q").between(-1e4, 1e4))
        yield op(kind, tensor("float16", "p", "q"))
        yield op(kind, tensor("float64", "p", "q"))


def normalizations():
    yield op("LayerNormalization", f32("a", 24), weights(24), weights(24), opset=17)
    yield op("LayerNormalization", f32("a", "p", "w"), f32("w"), epsilon=0.1)
    yield op("LayerNormalization", f32("p", 3, "w"), f32(3, "w"), f32(3, "w"), axis=1)
    yield op("LayerNormalization", f32("p", "w"), f32("w"), f32("w"), outputs=3)
    yield op("LayerNormalization", tensor("float16", "p", 24), weights(24, dtype="float16"))

    statistics = [weights(5) + 1, weights(5), -weights(5), np.abs(weights(5)) + 0.5]
    for opset in [7, 9, 14, 15]:
        yield op("BatchNormalization", f32("a", 5, "p", "q"), *statistics, opset=opset)
    yield op("BatchNormalization", f32("a", 5), *statistics, epsilon=0.25)
    channels = f32("p").between(0.5, 2)
    yield op("BatchNormalization", f32("a", "p", "q"), channels, channels, channels, channels)


CASES = [*reductions(), *searches(), *softmaxes(), *normalizations()]
