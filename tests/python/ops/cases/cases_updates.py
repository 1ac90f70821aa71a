"""Scans and scatters, which change a result in place."""

import numpy as np

from operator_case import f32, ints, op, tensor, weights


def positions(*shape, below):
    return tensor("int64", *shape).between(-below, below - 1)


def scans():
    yield op("CumSum", f32("a", "b"), np.int64(0), opset=11)
    yield op("CumSum", f32("a", "b"), np.int32(-1))
    yield op("CumSum", f32("a", "p", "b"), np.int64(1), exclusive=1)
    yield op("CumSum", f32("p", "b"), np.int64(1), exclusive=1, reverse=1)
    yield op("CumSum", tensor("int64", "a", "b"), np.int64(0), reverse=1)
    yield op("CumSum", op("Cast", tensor("bool", "a", "b"), to=6), np.int64(1))
    yield op("Relu", op("CumSum", op("MatMul", f32("p", 8), weights(8, 20)), np.int64(0)))
    yield op("CumSum", op("CumSum", f32("p", "q"), np.int64(0)), np.int64(1))
    yield op("CumSum", op("Shape", f32("a", 3, "b")), np.int64(0))
    yield op("CumSum", weights(100, 3), np.int64(0))
    yield op(
        "CumSum",
        tensor("float16", "p", 300).between(0, 1),
        np.int64(1),
        numpy=lambda x: np.cumsum(x, 1, float).astype(x.dtype),
    )
    yield op("CumProd", f32("a", "b"), np.int64(1), opset=26, numpy=lambda x: np.cumprod(x, 1))
    yield op(
        "CumProd",
        tensor("int32", "p", "b"),
        np.int64(0),
        opset=26,
        exclusive=1,
        numpy=lambda x: np.cumprod(np.insert(x[:-1], 0, 1, 0), 0, x.dtype),
    )


def scattered_elements():
    yield op("Scatter", f32(4, "q"), positions("p", "q", below=4), f32("p", "q"), opset=9)
    for reduction in ["none", "add", "mul", "max", "min"]:
        yield op(
            "ScatterElements",
            f32("p", 5),
            positions("p", "q", below=5),
            f32("p", "q"),
            axis=-1,
            reduction=reduction,
        )
    yield op(
        "ScatterElements", f32(3, "q"), positions("p", "q", below=3), f32("p", "q"), reduction="add"
    )
    yield op(
        "ScatterElements", f32("h", 3, "w"), positions(2, "p", 7, below=3), f32(2, "p", 7), axis=1
    )
    yield op(
        "ScatterElements",
        tensor("bool", 4),
        positions("p", below=4),
        tensor("bool", "p"),
        reduction="add",
    )
    yield op("ScatterElements", op("Shape", f32("a", "b", 2)), ints(2, 0), op("Shape", f32("p", 4)))


def scattered_slices():
    for reduction in ["none", "add", "mul", "max", "min"]:
        yield op(
            "ScatterND", f32(4, "q"), positions("p", 1, below=4), f32("p", "q"), reduction=reduction
        )
    yield op("ScatterND", f32("h", "w"), positions("a", "p", 2, below=7), f32("a", "p"), opset=11)
    yield op("ScatterND", op("Exp", f32(3, 3, "q")), ints(2, 1), op("Neg", f32("q")))
    yield op("ScatterND", weights(9, 30), positions("p", 1, below=9), f32("p", 30))
    yield op("ScatterND", tensor("int8", 5, 2), positions("p", 2, below=2), tensor("int8", "p"))
    yield op(
        "MaxUnpool",
        f32(1, 2, "p"),
        tensor("int64", 1, 2, "p").between(0, 3),
        kernel_shape=[2],
        strides=[2],
    )


CASES = [*scans(), *scattered_elements(), *scattered_slices()]
