"""Quantised operators. ONNX Runtime's products of uint8 and int8 saturate on some CPUs, so those
products are checked against NumPy, or on weights of 7 bits."""

import numpy as np
from onnx import TensorProto

from operator_case import Case, f32, op, tensor, weights


def u8(*shape):
    return tensor("uint8", *shape).between(0, 255)


def i8(*shape):
    return tensor("int8", *shape).between(-128, 127)


def scales(*shape):
    return f32(*shape).between(0.01, 0.05)


def stored(*shape, dtype="uint8", bits=8):
    low = 0 if dtype == "uint8" else -(1 << (bits - 1))
    return np.random.default_rng(shape).integers(low, low + (1 << bits), shape).astype(dtype)


def stored_scales(*shape, dtype="float32"):
    return np.random.default_rng(shape).uniform(0.004, 0.012, shape).astype(dtype)


def grid(scale, zero_point, dtype="uint8"):
    """A scale and a zero point."""
    return np.float32(scale), np.array(zero_point, dtype)


def wide(array):
    return array.astype(np.int64)


def contributed(kind, *operands, **attributes):
    return Case("com.microsoft." + kind, operands, attributes)


def packed_product(a, depth, columns, *rest, bits=4, block_size=32):
    blocks = -(-depth // block_size)
    packed = stored(columns, blocks, block_size * bits // 8)
    steps = stored_scales(columns, blocks, dtype=a.dtype)
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block_size}
    return contributed("MatMulNBits", a, packed, steps, *rest, **sizes)


TIES = f32("a", "b").among(-300, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 300, 1e30, -1e30)

CONVERSIONS = [
    op("QuantizeLinear", f32("a", "b"), *grid(0.013, 120), opset=10),
    op("QuantizeLinear", TIES, *grid(1, -3, "int8")),
    op("QuantizeLinear", f32("a", "p", "q"), scales("p"), i8("p"), opset=13),
    op(
        "QuantizeLinear",
        f32("p", "q"),
        scales("q"),
        axis=-1,
        output_dtype=TensorProto.INT8,
        opset=21,
    ),
    op("QuantizeLinear", f32("b"), scales(1), tensor("uint16", 1).between(0, 65535), opset=21),
    op("QuantizeLinear", f32("p", 10), scales("p", 3), u8("p", 3), block_size=4, opset=21),
    op(
        "QuantizeLinear",
        f32("a", "b"),
        *grid(1e-4, 0, "int16"),
        precision=TensorProto.FLOAT16,
        opset=23,
        numpy=lambda x: np.rint(x.astype("float16") / np.float16(1e-4)).astype("int16"),
    ),
    op("DequantizeLinear", u8("a", "b"), *grid(0.013, 120), opset=10),
    op("DequantizeLinear", i8("p", "b", 3), scales("p"), i8("p"), axis=0),
    op("DequantizeLinear", tensor("int32", "a", 5).between(-(2**31), 2**31 - 1), stored_scales(5)),
    op("DequantizeLinear", tensor("int16", "b").between(-32768, 32767), np.float16(0.01), opset=21),
    op("DequantizeLinear", i8(7, "q"), scales(4, "q"), i8(4, "q"), axis=0, block_size=2, opset=21),
    op(
        "DequantizeLinear",
        u8("a", "b"),
        *grid(0.3, 7),
        output_dtype=TensorProto.FLOAT16,
        opset=23,
        numpy=lambda x: ((wide(x) - 7) * 0.3).astype("float16"),
    ),
    op("DynamicQuantizeLinear", f32("a", "b"), outputs=3),
    op("DynamicQuantizeLinear", f32("p", "q").between(-3, -1), outputs=3),
    op("DynamicQuantizeLinear", f32("p").among(0), outputs=3),
]

PRODUCTS = [
    op("MatMulInteger", u8("a", "p", 19), stored(19, 21), u8(), stored(21)),
    op("MatMulInteger", i8("q"), i8("a", "q", "p"), numpy=lambda a, b: a.astype("int32") @ b),
    op(
        "MatMulInteger",
        u8("p", "b"),
        i8("b", "q"),
        u8("p"),
        i8("q"),
        numpy=lambda a, b, of_a, of_b: ((wide(a) - of_a[:, None]) @ (wide(b) - of_b)).astype(
            "int32"
        ),
    ),
    op(
        "MatMulInteger",
        i8(2, "p", "q"),
        u8("q"),
        i8(2, "p", 1),
        u8(),
        numpy=lambda a, b, of_a, of_b: ((wide(a) - of_a) @ (wide(b) - of_b)).astype("int32"),
    ),
    op(
        "QLinearMatMul",
        *(u8("a", "p", 19), *grid(0.021, 130)),
        *(stored(19, 21), stored_scales(21), stored(21)),
        *grid(0.113, 100),
        opset=10,
    ),
    op("ConvInteger", u8("p", 4, "h", "w"), stored(6, 2, 3, 3), u8(), u8(), group=2, pads=[1] * 4),
    op("ConvInteger", u8("p", 3, "w"), u8(5, 3, 2), strides=[2], auto_pad="SAME_UPPER"),
    op(
        "QLinearConv",
        *(u8("p", 3, "h", "w"), *grid(0.021, 130)),
        *(stored(18, 3, 3, 2, dtype="int8", bits=7), stored_scales(18), np.zeros(18, "int8")),
        *grid(0.037, 100),
        stored(18).astype("int32") * 9,
        pads=[1, 0, 2, 1],
        dilations=[1, 2],
    ),
    op(
        "QLinearConv",
        *(i8("p", 4, "h", "w"), *grid(0.021, -5, "int8")),
        *(stored(4, 1, 3, 3, dtype="int8", bits=7), *grid(0.011, 0, "int8")),
        *grid(0.037, 9, "int8"),
        group=4,
        strides=[2, 2],
    ),
]

A = (u8("a", "p", 5), *grid(0.0213, 130))
IMAGE = (u8("p", 3, "h", "w"), *grid(0.0213, 130))
Y = grid(0.03171, 100)

CONTRIBUTED = [
    packed_product(f32("a", "p", 64), 64, 21),
    packed_product(f32("p", 80), 80, 5, stored(5, 2), "", weights(5)),
    packed_product(f32("p", 48), 48, 17, weights(17, 3) + 8, block_size=16),
    packed_product(f32("p", 40), 40, 5, stored(5, 2), bits=8),
    packed_product(f32("p", 160), 160, 5, stored(5, 2), bits=2),
    packed_product(f32("p", 64), 64, 5, "", np.arange(64, dtype="int32") % 2),
    contributed(
        "DynamicQuantizeMatMul",
        f32(2, "p", 19),
        stored(19, 21),
        stored_scales(21),
        stored(21),
        weights(21),
    ),
    contributed(
        "MatMulIntegerToFloat",
        u8("p", 19),
        stored(19, 21),
        scales(1),
        stored_scales(21),
        u8(1),
        stored(21),
    ),
    contributed(
        "QGemm",
        u8("p", 19),
        *grid(0.021, 130),
        stored(21, 19),
        *grid(0.011, 120),
        stored(21).astype("int32"),
        *grid(0.113, 100),
        transB=1,
        alpha=0.5,
    ),
    contributed(
        "QGemm",
        u8(19, "p"),
        *grid(0.021, 130),
        stored(19, 21),
        stored_scales(21),
        stored(21),
        transA=1,
    ),
    contributed("QuantizeLinear", f32("p", "q"), scales("q"), i8("q")),
    contributed("DequantizeLinear", tensor("uint16", "p", "q"), *grid(0.3, 40000, "uint16")),
    contributed("QLinearAdd", *A, u8(5), *grid(0.01173, 7), *Y),
    contributed(
        "QLinearMul",
        i8("p", 5),
        *grid(0.0213, 3, "int8"),
        i8("p", 1),
        *grid(0.0117, 0, "int8"),
        *grid(0.0317, -9, "int8"),
    ),
    contributed("QLinearSigmoid", *A, *grid(1 / 256, 0)),
    contributed("QLinearLeakyRelu", *A, *Y, alpha=0.2),
    contributed(
        "QLinearSoftmax", u8("p", 3, 5), *grid(0.0213, 130), *grid(1 / 256, 0), axis=1, opset=13
    ),
    contributed("QLinearConcat", *Y, *A, u8("a", "p", 2), *grid(0.01173, 7), axis=-1),
    contributed(
        "QLinearWhere",
        tensor("bool", "p", 5),
        u8("p", 5),
        *grid(0.0213, 130),
        u8(5),
        *grid(0.01173, 7),
        *Y,
    ),
    contributed("QLinearGlobalAveragePool", *IMAGE, *Y),
    contributed(
        "QLinearAveragePool",
        u8("p", "h", "w", 3),
        *grid(0.0213, 130),
        *Y,
        kernel_shape=[3, 2],
        pads=[1, 0, 1, 1],
        channels_last=1,
    ),
]

CASES = [*CONVERSIONS, *PRODUCTS, *CONTRIBUTED]
