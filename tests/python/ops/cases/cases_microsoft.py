"""ONNX Runtime's own operators. GroupQueryAttention is in test_attention.py."""

from functools import partial

import numpy as np

from operator_case import f32, op, tensor, weights


def microsoft(name, *operands, **attributes):
    return op(f"com.microsoft.{name}", *operands, **attributes)


def int32(low, high, *shape):
    return tensor("int32", *shape).between(low, high)


def activations():
    yield microsoft("Gelu", f32("a", "b"))
    yield microsoft("BiasGelu", f32("a", "p", "q"), f32("q"))
    yield microsoft("FastGelu", f32("a", 19), weights(19))
    yield microsoft("QuickGelu", f32("a", "b"), alpha=1.0)


def norms():
    rows, gamma, beta = f32("p", "q", 24), weights(24), weights(24) + 1
    yield op("SimplifiedLayerNormalization", f32("a", "p", "w"), f32("w"), outputs=2, opset=14)
    yield op("SimplifiedLayerNormalization", rows, f32("q", 24), axis=1, epsilon=0.1)
    yield op("LayerNormalization", rows, gamma, beta, opset=12)
    yield microsoft("SkipLayerNormalization", rows, rows, gamma, beta, f32(24))
    yield microsoft("SkipLayerNormalization", rows, f32(1, "q", 24), gamma, epsilon=0.1)
    yield microsoft("SkipSimplifiedLayerNormalization", f32("p", 24), f32("p", 24), gamma, beta)

    embed = partial(microsoft, "EmbedLayerNormalization", int32(0, 29, "p", "q"), outputs=3)
    words, places, bits = weights(30, 24), weights(40, 24), int32(0, 1, "p", "q")
    yield embed(bits, words, places, weights(2, 24), gamma, beta, bits)
    yield embed("", words, places, "", gamma, beta, "", int32(0, 39, 1, "q"))


def products():
    matmul = partial(microsoft, "FusedMatMul")
    yield matmul(f32(2, "q", "p"), f32("w", "q"), transA=1, transB=1, alpha=0.25)
    yield matmul(f32("p", 2, 3, "q"), f32("w", 2, 3, "q"), transBatchA=1, transBatchB=1, transB=1)
    gemm = partial(microsoft, "FusedGemm", f32("a", 9), weights(19, 9), weights(19), transB=1)
    yield gemm(activation="LeakyRelu", activation_alpha=0.2)
    yield gemm(activation="Relu", activation_alpha=0.2)
    for activation in ["Celu", "ScaledTanh", "ParametricSoftplus"]:
        yield gemm(activation=activation, activation_alpha=1.5, activation_beta=0.7)
    conv = partial(microsoft, "FusedConv", f32("p", 3, "h", "w"), weights(4, 3, 3, 3), pads=[1] * 4)
    yield conv(weights(4), f32("p", 4, "h", "w"), activation="Relu")
    yield conv(activation="Clip", activation_params=[-0.5, 1.0], strides=[2, 2])
    yield conv(activation="HardSwish")
    yield conv(activation="HardSigmoid", activation_params=[0.3, 0.4])


def rotations():
    rotary = partial(microsoft, "RotaryEmbedding")
    tables = weights(50, 4), weights(50, 4) + 0.5
    positions = tensor("int64", "p", "q").between(0, 49)
    yield rotary(f32("p", "q", 24), positions, *tables)
    yield rotary(f32("p", 3, "q", 8), np.array([7]), *tables, interleaved=1)
    yield rotary(f32("p", "q", 24), positions, *tables, num_heads=2, rotary_embedding_dim=8)


def projecting_attentions():
    def attention(*operands, rows=("p", "w"), **attributes):
        projection = f32(*rows, 10), weights(10, 36), weights(36)
        return microsoft("Attention", *projection, *operands, num_heads=3, **attributes)

    # Each mask leaves some key. Beside mask_filter_value, float32 keeps little of a score.
    yield attention(int32(1, 9, "p"))
    yield attention(np.array([6, 7, 2, 0], np.int32), rows=(2, "w"), scale=0.3)
    yield attention(int32(0, 1, "p", "w"), "", f32(1, 3, "w", "w"), mask_filter_value=-3.0)
    yield attention(int32(0, 1, "p", "w", "w"), unidirectional=1, mask_filter_value=-9.0, outputs=2)
    yield attention(qkv_hidden_sizes=[9, 9, 18])
    yield attention("", f32(2, "p", 3, "h", 4), rows=("p", "q"), unidirectional=1, outputs=2)


def multi_head_attentions():
    attention = partial(microsoft, "MultiHeadAttention", num_heads=3)
    query, bias = f32("p", "q", 12), weights(36)
    cross, cache = f32("p", "w", 12), f32("p", 3, "h", 4)
    yield attention(query, cross, f32("p", "w", 6), weights(30), int32(1, 7, "p"))
    yield attention(query, cross, cross, "", int32(0, 1, "p", "w"), mask_filter_value=-3.0)
    yield attention(query, cross, cross, "", "", f32("p", 1, "q", "w"), scale=0.3)
    yield attention(f32("p", 3, 12), cross, cross, unidirectional=1)
    yield attention(query, cache, cache, bias)
    yield attention(query, query, query, bias, "", "", cache, cache, unidirectional=1, outputs=3)


CASES = [
    *activations(),
    *norms(),
    *products(),
    *rotations(),
    *projecting_attentions(),
    *multi_head_attentions(),
]
