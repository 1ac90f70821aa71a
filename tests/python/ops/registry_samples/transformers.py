"""Samples of attention, of the layers around it, and of ONNX Runtime's fused operators."""

import numpy as np

from registry_samples.references import (
    attended,
    conv2d,
    gelu,
    over_root_mean_square,
    root_mean_square_norm,
    standardised,
)
from registry_samples.sample import IMAGE, X, data, given, sample


def fast_gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def rotated(x, positions, cosines, sines):
    points = (x[..., :2] + 1j * x[..., 2:]) * (cosines + 1j * sines)[positions]
    return np.concatenate([points.real, points.imag], -1)


TOKENS = data(1, 3, 4)
ONE_HEAD = data(1, 1, 3, 4)


def two_taps(x, taps, _, past):
    return np.concatenate([past, x[..., :-1]], -1) * taps[..., 0] + x * taps[..., 1], x[..., -1:]


def best_expert(x, scores, first, last):
    """A mixture of one expert for each token, whose activation changes nothing."""
    chosen = scores.argmax(1)
    return (last[chosen] @ first[chosen] @ x[..., None])[..., 0]


EARLIER = np.tri(3, dtype=bool)

SAMPLES = {
    "Attention": sample(ONE_HEAD, ONE_HEAD, ONE_HEAD, given(EARLIER), numpy=attended),
    "CausalConvWithState": sample(TOKENS, data(3, 1, 2), data(3), data(1, 3, 1), results=2),
    "LinearAttention": sample(
        *[TOKENS] * 3,
        q_num_heads=1,
        kv_num_heads=1,
        update_rule="linear",
        results=2,
    ),
    "RotaryEmbedding": sample(ONE_HEAD, data(5, 2), data(5, 2), given([[4, 0, 2]])),
    "TensorScatter": sample(TOKENS, data(1, 1, 4), given([1])),
    "SimplifiedLayerNormalization": sample(
        X, data(3), epsilon=0.5, numpy=lambda x, scale: root_mean_square_norm(x, scale, 0.5)
    ),
    "com.microsoft.Attention": sample(
        given(np.eye(3)[None]),
        data(3, 12),
        num_heads=1,
        numpy=lambda x, weights: attended(*np.split(x @ weights, 3, -1)),
    ),
    "com.microsoft.BiasGelu": sample(X, data(3), numpy=lambda x, bias: gelu(x + bias)),
    "com.microsoft.CausalConvWithState": sample(
        TOKENS, data(3, 1, 2), None, data(1, 3, 1), numpy=two_taps
    ),
    "com.microsoft.EmbedLayerNormalization": sample(
        given([[1, 0]]),
        given([[0, 0]]),
        *[X] * 3,
        *[data(3)] * 2,
        numpy=lambda ids, segments, words, places, kinds, scale, shift: standardised(
            words[ids] + places + kinds[segments], scale, shift
        ),
    ),
    "com.microsoft.FastGelu": sample(X, data(3), numpy=lambda x, bias: fast_gelu(x + bias)),
    "com.microsoft.FusedConv": sample(
        IMAGE,
        data(3, 2, 2, 2),
        data(3),
        activation="Relu",
        numpy=lambda *operands: conv2d(*operands, None),
    ),
    "com.microsoft.FusedGemm": sample(
        X, data(3, 4), alpha=-1.0, activation="Relu", numpy=lambda a, b: np.maximum(-a @ b, 0)
    ),
    "com.microsoft.FusedMatMul": sample(X, X, transB=1, alpha=0.5, numpy=lambda a, b: a @ b.T / 2),
    "com.microsoft.GatedAdd": sample(X, X, data(2, 1), numpy=lambda x, y, gate: x + y * gate),
    "com.microsoft.GatedRMSNorm": sample(
        X,
        data(3),
        X,
        numpy=lambda x, scale, gate: over_root_mean_square(x) * scale * gate / (1 + np.exp(-gate)),
    ),
    "com.microsoft.Gelu": sample(X, numpy=gelu),
    "com.microsoft.GroupQueryAttention": sample(
        *[TOKENS] * 3,
        *[data(1, 1, 0, 4)] * 2,
        given([2]),
        3,
        num_heads=1,
        kv_num_heads=1,
        numpy=lambda query, key, value, *_: attended(query, key, value, EARLIER),
    ),
    "com.microsoft.LinearAttention": sample(
        *[TOKENS] * 3,
        q_num_heads=1,
        kv_num_heads=1,
        update_rule="linear",
        numpy=lambda q, k, v: ((q @ k.mT * EARLIER) @ v / 2, (k.mT @ v)[None]),
    ),
    "com.microsoft.LinearAttentionGate": sample(
        TOKENS, data(4), data(4), numpy=lambda a, bias, scale: scale * np.log1p(np.exp(a + bias))
    ),
    "com.microsoft.MoE": sample(
        *(X, given([[1, 3], [2, 1]]), data(2, 4, 3), None, data(2, 3, 4)),
        normalize_routing_weights=1,
        numpy=lambda x, scores, first, _, last: best_expert(x, scores, first, last),
    ),
    "com.microsoft.QMoE": sample(
        *(X, given([[1, 3], [2, 1]]), data(2, 4, 3), data(2, 4), None),
        *(data(2, 3, 4), given([[2**-10] * 3] * 2)),
        expert_weight_bits=8,
        activation_type="identity",
        numpy=lambda x, scores, first, s, _, last, t: best_expert(
            x, scores, (first - 128.0) * s[..., None], (last - 128.0) * t[..., None]
        ),
    ),
    "com.microsoft.MRotaryEmbedding": sample(
        *(TOKENS, given([[[4, 0, 2]]] * 3), data(5, 2), data(5, 2)),
        mrope_section=[1, 0, 1],
        num_heads=1,
        numpy=lambda x, positions, *tables: rotated(x, positions[0], *tables),
    ),
    "com.microsoft.MultiHeadAttention": sample(*[TOKENS] * 3, num_heads=1, numpy=attended),
    "com.microsoft.QuickGelu": sample(X, numpy=lambda x: x / (1 + np.exp(-1.702 * x))),
    "com.microsoft.RotaryEmbedding": sample(
        TOKENS, given([[4, 0, 2]]), data(5, 2), data(5, 2), numpy=rotated
    ),
    "com.microsoft.SkipLayerNormalization": sample(
        X, X, data(3), data(3), numpy=lambda x, skip, *rest: standardised(x + skip, *rest)
    ),
    "com.microsoft.SkipSimplifiedLayerNormalization": sample(
        X, X, data(3), numpy=lambda x, skip, scale: root_mean_square_norm(x + skip, scale, 1e-12)
    ),
}
