"""Samples of the quantised operators."""

import ml_dtypes
import numpy as np

from registry_samples.references import attended, conv2d, standardised, windows
from registry_samples.sample import IMAGE, Typed, X, data, given, sample


def quantized(x, scale, zero_point):
    steps, zero = x / scale.astype(float), zero_point.astype(float)
    if "float" in zero_point.dtype.name:
        return (steps + zero).astype(zero_point.dtype)
    limits = ml_dtypes.iinfo(zero_point.dtype)
    return np.clip(np.rint(steps) + zero, limits.min, limits.max)


def first_lstm_step(gates):
    i, o = (1 / (1 + np.exp(-gates[..., k : k + 1])) for k in (0, 1))
    return (o * np.tanh(i * np.tanh(gates[..., 3:])))[None]


def real(values, scale, zero_point):
    return (values.astype(float) - zero_point) * scale


def integer_conv(x, w, of_x, of_w):
    return conv2d(real(x, 1, of_x), real(w, 1, of_w), np.zeros(len(w)), None)


def qlinear_conv(x, x_scale, of_x, w, w_scale, of_w, y_scale, of_y, bias):
    sums = integer_conv(x, w, of_x, of_w) + bias[:, None, None]
    return quantized(sums * x_scale * w_scale, y_scale, of_y)


def qlinear_matmul(*operands):
    return quantized(real(*operands[:3]) @ real(*operands[3:6]), *operands[6:])


def packed_matmul(a, packed, scales, zero_points, groups, bias):
    values = np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1)
    return a @ real(values, scales[:, groups], zero_points[:, groups]).T + bias


def dynamic_matmul(a, b, scale, zero_point, bias):
    """DynamicQuantizeMatMul, for an A with no negative element."""
    step = a.max() / 255
    return np.rint(a / step) * step @ real(b, scale, zero_point) + bias


def qgemm(*operands):
    """QGemm, for scales of 1."""
    return quantized(real(*operands[:3]) @ real(*operands[3:6]) + operands[6], *operands[7:])


def qlinear(function, *operands, **attributes):
    """Each operand is a tensor, a scale and a zero point, and `function` works on real values."""

    def expected(*arrays):
        values = [real(*arrays[i : i + 3]) for i in range(0, len(arrays) - 2, 3)]
        return quantized(function(*values), *arrays[-2:])

    flat = [part for operand in operands for part in operand]
    return sample(*flat, *FINE_GRID, numpy=expected, **attributes)


# A scale and a zero point.
GRID = (given(1), given(1))
FINE_GRID = (given(0.0713), given(2))
QUANTIZED = (X, given(0.3), given(1))
QUANTIZED_IMAGE = (IMAGE, given(0.3), given(1))

SAMPLES = {
    "QuantizeLinear": sample(X, given(2), given(1), numpy=quantized),
    "DequantizeLinear": sample(X, data(3), data(3), numpy=real),
    "DynamicQuantizeLinear": sample(given([-1, 0.25, 1.75]), results=3),
    "MatMulInteger": sample(X, data(3, 4), given(2), data(4)),
    "ConvInteger": sample(IMAGE, data(3, 2, 2, 2), given(2), given(1), numpy=integer_conv),
    "QLinearMatMul": sample(
        X, *GRID, data(3, 4), *GRID, given(0.5), given(3), numpy=qlinear_matmul
    ),
    "QLinearConv": sample(
        IMAGE, *GRID, data(3, 2, 2, 2), *GRID, *FINE_GRID, data(3), numpy=qlinear_conv
    ),
    "com.microsoft.QLinearConv": sample(
        IMAGE, *GRID, data(3, 2, 2, 2), *GRID, *FINE_GRID, data(3), numpy=qlinear_conv
    ),
    "com.microsoft.NhwcMaxPool": sample(
        data(1, 2, 2, 3), kernel_shape=[2, 2], numpy=lambda x: x.max((1, 2), keepdims=True)
    ),
    "com.microsoft.QuantizeLinear": sample(X, given(2), given(1), numpy=quantized),
    "com.microsoft.DequantizeLinear": sample(X, data(3), data(3), numpy=real),
    "com.microsoft.DynamicQuantizeMatMul": sample(
        X, data(3, 4), data(4), data(4), data(4), numpy=dynamic_matmul
    ),
    "com.microsoft.DynamicQuantizeLSTM": sample(
        *(
            data(1, 1, 3),
            data(1, 3, 4),
            data(1, 1, 4),
            *[None] * 5,
            *[given([0.125]), given([1])] * 2,
        ),
        results=1,
        numpy=lambda x, w, *_: first_lstm_step(x @ real(w, 0.125, 1)),
    ),
    "com.microsoft.QAttention": sample(
        *(given(np.eye(3)[None]), data(3, 12), data(12), given(1), given(0.5)),
        num_heads=1,
        numpy=lambda x, w, bias, *_: attended(*np.split(x @ (w * 0.5) + bias, 3, -1)),
    ),
    "com.microsoft.MatMulIntegerToFloat": sample(
        *(X, data(3, 4), given(2), data(4), given(1), data(4), data(4)),
        numpy=lambda a, b, s, t, of_a, of_b, bias: real(a, s, of_a) @ real(b, t, of_b) + bias,
    ),
    "com.microsoft.MatMulNBits": sample(
        *(data(2, 16), data(3, 1, 8), data(3, 1), data(3, 1), given([0] * 16), data(3)),
        K=16,
        N=3,
        block_size=16,
        numpy=packed_matmul,
    ),
    "com.microsoft.GatherBlockQuantized": sample(
        *(data(3, 16), given([2, 0]), data(3, 1)),
        bits=lambda dtype: 8 if dtype == np.uint8 else 4,
        block_size=16,
        numpy=lambda table, rows, scales: real(
            table, scales, np.array(128 * (table.dtype == np.uint8))
        )[rows],
    ),
    # In FP4, the codes 3 and 5 stand for 1 and 0.5.
    "com.microsoft.MatMulBnb4": sample(
        *(data(2, 16), given([0x35] * 24), data(3)),
        K=16,
        N=3,
        block_size=16,
        quant_type=0,
        numpy=lambda a, _, scales: a @ np.outer([1, 0.5] * 8, scales),
    ),
    "com.microsoft.QEmbedLayerNormalization": sample(
        *(given([[1, 0]]), given([[0, 0]]), *[X] * 3, *[data(3)] * 2, given([[1, 1]])),
        *[given(0.5)] * 5,
        *[given(0)] * 5,
        numpy=lambda ids, segments, words, places, kinds, scale, shift, *_: standardised(
            (words[ids] + places + kinds[segments]) / 2, scale / 2, shift / 2
        ),
    ),
    "com.microsoft.QGemm": sample(X, *GRID, data(3, 4), *GRID, data(4), *FINE_GRID, numpy=qgemm),
    "com.microsoft.QLinearAdd": qlinear(np.add, QUANTIZED, (data(3), *GRID)),
    "com.microsoft.QLinearMul": qlinear(np.multiply, QUANTIZED, (data(3), *GRID)),
    "com.microsoft.QLinearSigmoid": qlinear(lambda x: 1 / (1 + np.exp(-x)), QUANTIZED),
    "com.microsoft.QLinearLeakyRelu": qlinear(lambda x: np.maximum(x, x / 100), QUANTIZED),
    "com.microsoft.QLinearSoftmax": qlinear(
        lambda x: np.exp(x) / np.exp(x).sum(), QUANTIZED, opset=11, axis=0
    ),
    "com.microsoft.QLinearGlobalAveragePool": qlinear(
        lambda x: x.mean((2, 3), keepdims=True), QUANTIZED_IMAGE
    ),
    "com.microsoft.QLinearAveragePool": qlinear(
        lambda x: windows(x, [2, 2]).mean((4, 5)), QUANTIZED_IMAGE, kernel_shape=[2, 2]
    ),
    "com.microsoft.QLinearWhere": sample(
        *(data(2, 3), *QUANTIZED, data(3), *GRID, *FINE_GRID),
        numpy=lambda condition, *x: quantized(
            np.where(condition, real(*x[:3]), real(*x[3:6])), *x[6:]
        ),
    ),
    "com.microsoft.QLinearConcat": sample(
        *FINE_GRID,
        *(Typed((2, 3), dtype="uint8"), Typed((), (0.3,), "float32"), Typed((), (1,), "uint8")),
        axis=0,
        numpy=lambda scale, zero_point, *part: quantized(real(*part), scale, zero_point),
    ),
}
