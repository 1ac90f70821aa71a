"""Products with chosen matrices. The forms that ONNX Runtime's CPU kernels lack are in
test_experts.py."""

from functools import partial

import numpy as np

from operator_case import f32, op, tensor, weights

SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}


def packed(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def grouped_products():
    grouped = partial(op, "GroupedMatMul", opset=29)

    def groups(count, *shape, dtype="int64"):
        return tensor(dtype, *shape).between(0, count - 1)

    yield grouped(f32("b", 20), weights(5, 20, 70), groups(5, "b", 2), weights(5, 70))
    yield grouped(f32("b", 9), weights(40, 19, 9), groups(40, "b", "a", dtype="int32"), transB=1)
    yield grouped(f32("q", "a"), f32(3, "a", "b"), groups(3, "q", 1), f32(3, "b"))
    yield grouped(f32("q", "w"), f32("h", "p", "w"), groups(7, "q", "p"), transB=1)
    yield grouped(f32("q", 6), weights(1, 6, 1), groups(1, "q", 3))
    for dtype in ["float16", "float64"]:
        stack = weights(3, 4, 18, dtype=dtype)
        yield grouped(tensor(dtype, "q", 4).between(-1, 1), stack, groups(3, "q", 2))
    stack = op("DequantizeLinear", packed(4, 32, 20), weights(4, 2, 20) / 32, axis=1, block_size=16)
    yield grouped(f32("q", 32), stack, groups(4, "q", 2))


def mixtures():
    moe = partial(op, "com.microsoft.MoE", f32("q", 12), f32("q", 6))
    first, last = weights(6, 20, 12), weights(6, 12, 20)
    yield moe(first, "", last)
    yield moe(first, weights(6, 20), last, weights(6, 12), k=6, activation_type="gelu")
    yield moe(f32(6, "w", 12), "", f32(6, 12, "w").between(-0.2, 0.2), k=2, activation_type="silu")
    limited = {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.8}
    yield moe(weights(6, 40, 12), weights(6, 40), last, k=3, **SWIGLU, **limited)
    # Many of these scores are equal.
    tied = f32(6, 6).among(0, 1)
    normalized = {"k": 2, "activation_type": "identity", "normalize_routing_weights": 1}
    yield op("com.microsoft.MoE", f32(2, 3, 12), tied, first, "", last, **normalized)


def quantized_mixtures():
    def qmoe(bits, block_size, *rest, has_zero_points=False, **attributes):
        layers, zero_points = [], []
        for columns, depth in [(96 if "swiglu_fusion" in attributes else 48, 32), (32, 48)]:
            shape = (5, columns, depth // block_size) if block_size else (5, columns)
            scales = weights(*shape) / 2 ** (bits - 1)
            layers += [packed(5, columns, depth * bits // 8), scales, weights(5, columns)]
            points = packed(*shape[:-1], -(-shape[-1] * bits // 8))
            zero_points.append(points if has_zero_points else "")
        attributes |= {"block_size": block_size} if block_size else {}
        operands = f32("q", 32), f32("q", 5), *layers, "", "", "", *zero_points, "", *rest
        return op("com.microsoft.QMoE", *operands, k=2, expert_weight_bits=bits, **attributes)

    yield qmoe(4, 16, **SWIGLU, normalize_routing_weights=1)
    yield qmoe(4, 16, has_zero_points=True)
    yield qmoe(4, 0, has_zero_points=True, activation_type="silu")
    yield qmoe(2, 16, has_zero_points=True, **SWIGLU)
    yield qmoe(8, 0, has_zero_points=True, **SWIGLU)
    yield qmoe(8, 0, f32("q", 5).between(0.1, 1))
    yield qmoe(2, 0, f32("q", 5).between(0.1, 1), normalize_routing_weights=1)


CASES = [*grouped_products(), *mixtures(), *quantized_mixtures()]
