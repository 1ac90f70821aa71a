"""Reductions, and the normalisations that are built on them."""

import numpy as np

from operator_case import f32, ints, op, tensor, weights


def reductions():
    for kind in ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"]:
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
    for kind in ["ReduceSum", "ReduceMax", "ReduceMin"]:
        yield op(kind, f32("a", "b"), ints(1))
    yield op("ReduceSum", f32("p", "q"), ints(0), opset=13)
    yield op("ReduceMean", f32("p", "q"), axes=[1], opset=17)
    yield op("ReduceMean", f32("p", 100_003).between(0, 1), ints(1))
    yield op("ReduceMax", f32("p", "q").between(-9, -1), ints(1))
    yield op("ReduceMin", tensor("uint8", "p", "q").between(1, 255), ints(1))
    yield op("ReduceMax", tensor("bool", "p", "q"), ints(0))
    for kind, reduce in [("ReduceMax", np.max), ("ReduceMin", np.min)]:
        some_nans = f32("p", "q").among(np.nan, *range(20))
        yield op(kind, some_nans, ints(1), keepdims=0, numpy=lambda x, f=reduce: f(x, axis=1))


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


CASES = [*reductions(), *softmaxes(), *normalizations()]
