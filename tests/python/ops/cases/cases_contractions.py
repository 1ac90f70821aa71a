"""Matrix products, convolutions and pools."""

import numpy as np

from operator_case import f32, op, tensor, weights


def matmuls():
    def matmul(left, right):
        # ONNX defines the operator as numpy.matmul, empty operands included.
        return op("MatMul", left, right, numpy=np.matmul)

    yield op("MatMul", f32("p", "q"), f32("q", "w"), opset=7)
    yield op("MatMul", f32("a", 24), weights(24, 37))
    yield op("MatMul", f32("a", "p", 600).between(-0.5, 0.5), weights(600, 70))
    yield op("MatMul", f32("p", 5), weights(5, 1))
    yield op("MatMul", weights(13, 24), f32("p", 24, "q"))
    yield op("MatMul", f32("p", 5), weights(2, 5, 19))
    yield op("MatMul", op("Transpose", f32("q", "p")), op("Transpose", f32("w", "q")))
    yield matmul(f32("a", "b"), f32("b", "p"))
    yield matmul(f32("p", "a"), f32("a", "b"))
    yield matmul(f32("b"), f32("b"))
    yield matmul(f32("q"), f32("a", "q", "b"))
    yield matmul(f32("a", "b", "q"), f32("q"))
    yield matmul(f32("a", 2, "p", "q"), f32("a", 2, "q", "b"))
    yield matmul(f32("a", 1, "p", "q"), f32(3, "q", "b"))
    for dtype in ["int32", "int64", "uint32", "float16", "float64"]:
        yield op("MatMul", tensor(dtype, "p", "q"), tensor(dtype, "q", "w"))


def gemms():
    yield op("Gemm", f32("a", 24), weights(19, 24), weights(19), transB=1, opset=7)
    yield op("Gemm", f32("p", "q"), f32("q", "w"), opset=11)
    yield op("Gemm", f32("q", "p"), f32("w", "q"), f32("p", "w"), transA=1, transB=1)
    yield op("Gemm", f32("p", "q"), f32("q", "w"), f32("p", 1), alpha=0.5, beta=-2.0)
    yield op("Gemm", f32(24, "p"), weights(24, 19), f32(), transA=1, alpha=-1.0)
    yield op("Gemm", *(tensor("float64", "q", "q"),) * 3, beta=0.25)


def convolutions():
    image = f32("a", 4, "h", "w")
    yield op("Conv", image, weights(6, 4, 3, 3), opset=7)
    yield op("Conv", image, weights(19, 4, 3, 3), weights(19), pads=[1, 1, 1, 1], opset=22)
    yield op("Conv", image, weights(6, 4, 3, 2), pads=[0, 2, 1, 0], strides=[2, 3])
    yield op("Conv", image, weights(6, 4, 3, 3), dilations=[2, 3], pads=[2, 1, 2, 1])
    yield op("Conv", image, weights(6, 4, 1, 1), pads=[1, 1, 1, 1], kernel_shape=[1, 1])
    yield op("Conv", image, weights(6, 2, 3, 3), weights(6), group=2)
    yield op("Conv", image, weights(4, 1, 3, 3), weights(4), group=4, pads=[1, 1, 1, 1])
    yield op("Conv", image, weights(8, 1, 3, 3), group=4, strides=[2, 2])
    yield op("Conv", image, f32(5, 4, 2, 2), f32(5))
    # This convolution is small enough to be worked out while the graph is built.
    yield op("Conv", weights(1, 1, 5), weights(3, 1, 2))
    for auto_pad in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        yield op("Conv", image, weights(3, 4, 2, 3), auto_pad=auto_pad)
        yield op("Conv", image, weights(3, 4, 2, 3), auto_pad=auto_pad, strides=[2, 2])
    yield op("Conv", f32("p", 3, "h", "w"), weights(16, 3, 7, 7), pads=[3] * 4, strides=[2, 2])
    yield op("Conv", f32(1, 32, "p", "q"), weights(48, 32, 1, 1), weights(48))
    yield op("Conv", f32(2, 32, "p", "q"), weights(48, 32, 1, 1), strides=[2, 2])
    yield op("Conv", f32(2, 32, "p", "q").between(-1, 1), weights(32, 32, 3, 3), pads=[1] * 4)
    yield op("Conv", f32("a", 3, "w"), weights(5, 3, 3), weights(5), pads=[2, 1], strides=[2])
    yield op("Conv", f32("a", 4, "w"), weights(4, 2, 3), group=2, dilations=[3])
    yield op("Conv", f32("a", 2, 4, "h", "w"), weights(3, 2, 2, 3, 2), pads=[1, 0, 1, 0, 1, 1])
    yield op("Conv", tensor("float16", "p", 4, "h", "w"), weights(6, 4, 3, 3, dtype="float16"))


def pools():
    # The image is all negative, so that padding with zeros would show in a maximum.
    image = f32("a", 3, "h", "w").between(-3, -1)
    for kind in ["MaxPool", "AveragePool"]:
        yield op(kind, image, kernel_shape=[2, 3], opset=7)
        yield op(kind, image, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
        yield op(kind, image, kernel_shape=[3, 2], pads=[2, 0, 0, 1])
        yield op(kind, image, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, opset=10)
        yield op(kind, image, kernel_shape=[2, 2], dilations=[2, 3])
        # With an odd size, the last window would start in the padding, and is left out.
        yield op(
            kind, image, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1, opset=22
        )
        for auto_pad in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
            yield op(kind, image, kernel_shape=[2, 3], strides=[2, 2], auto_pad=auto_pad)
        yield op(kind, f32("p", "q", "w"), kernel_shape=[3], strides=[2])
        yield op(kind, f32("p", 2, 4, "h", "w"), kernel_shape=[2, 2, 2], strides=[2, 1, 2])
    yield op("MaxPool", tensor("int8", "p", 3, "h", "w"), kernel_shape=[2, 2], pads=[1] * 4)
    padded = {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}
    yield op("AveragePool", image, **padded)
    yield op("AveragePool", image, **padded, strides=[2, 2], ceil_mode=1)
    yield op("GlobalAveragePool", image, opset=7)
    yield op("GlobalAveragePool", f32("a", "p", "q"), opset=22)
    yield op("GlobalAveragePool", f32(2, 17, "p", 2, "q"))


CASES = [*matmuls(), *gemms(), *convolutions(), *pools()]
