"""ONNX's attention operators. Their caches and their fusion are in test_attention.py."""

from functools import partial

import numpy as np

from operator_case import f32, ints, op, tensor, weights


def attend(queries, keys, values, hidden=0.0):
    """Attention as specified, for sizes and masks that ONNX Runtime does not take."""
    group = queries.shape[1] // keys.shape[1]
    keys, values = (np.repeat(x.astype(np.float64), group, axis=1) for x in (keys, values))
    scores = np.exp(queries @ keys.swapaxes(2, 3) / queries.shape[3] ** 0.5 + hidden)
    return (scores / scores.sum(-1, keepdims=True) @ values).astype(queries.dtype)


def attend_causally(queries, keys, values):
    later = np.triu(np.full((queries.shape[2], keys.shape[2]), -np.inf), 1)
    return attend(queries, keys, values, later)


def attend_to_first_keys(queries, keys, values, mask):
    return attend(queries, keys[:, :, :3], values[:, :, :3], mask)


def attentions():
    attention = partial(op, "Attention", opset=24)
    apart = f32(2, 6, "p", 8), f32(2, 2, "q", 8), f32(2, 2, "q", 5)
    merged = f32("p", "q", 24), f32("p", "w", 12), f32("p", "w", 10)
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    pasts = f32(2, 2, "h", 8), f32(2, 2, "h", 5)
    empty = f32("a", 4, "b", 8), f32("a", 1, "p", 8), f32("a", 1, "p", 3)

    yield attention(*empty, numpy=attend, opset=23)
    yield attention(*empty, numpy=attend_causally, is_causal=1)
    yield attention(f32(2, 2, "p", "q"), f32(2, 2, "b", "q"), f32(2, 2, "b", "a"), numpy=attend)
    yield attention(f32(1, "p", 3, 4), f32(1, "p", "q", 4), f32(1, "p", "q", 4))
    yield attention(f32(1, "p", 3, 4), f32(1, 1, "q", 4), f32(1, 1, "q", 1), f32("p", 3, "q"))
    yield attention(*merged, **heads, scale=0.3, softcap=1.5)
    yield attention(*merged, tensor("bool", "p", 1, "q", "w"), **heads)
    yield attention(*merged, "", "", "", tensor("int64", "p").between(0, 7), **heads)
    yield attention(*apart, f32("p", "q"), opset=23)
    yield attention(*apart, f32(2, 6, "p", "q"), softmax_precision=11)
    yield attention(*apart, "", *pasts, outputs=4, qk_matmul_output_mode=3)
    yield attention(*apart, "", *pasts, outputs=4, qk_matmul_output_mode=0)
    yield attention(*merged, f32("q", "w"), **heads, outputs=4, qk_matmul_output_mode=2)
    own = f32(2, 6, "p", 8), f32(2, 2, "p", 8), f32(2, 2, "p", 5)
    yield attention(*own, "", *pasts, outputs=3, is_causal=1)
    long = f32(2, 6, "p", 8), f32(2, 2, "w", 8), f32(2, 2, "w", 5)
    yield attention(*long, f32("p", 3), numpy=attend_to_first_keys)
    yield attention(*long, f32("p", 1), numpy=attend)
    lengths = tensor("int64", 2).between(0, 7)
    yield attention(*long, "", "", "", lengths, is_causal=1)
    windowed = partial(op, "Attention", opset=25)
    yield windowed(*apart, left_window_size=2, right_window_size=1)
    yield windowed(*own, "", *pasts, outputs=3, is_causal=1, left_window_size=3)
    yield windowed(*long, "", "", "", lengths, left_window_size=1, right_window_size=2)
    yield attention(*apart, f32("p", "q").among(0, 1, -np.inf, -np.inf))
    for dtypes in [["float16"] * 3, ["float64", "float64", "bfloat16"]]:
        yield attention(*(tensor(x, 2, 2, "p", 8) for x in dtypes), numpy=attend)


def rotations():
    rotary = partial(op, "RotaryEmbedding", opset=23)
    positions = tensor("int64", "p", "q").between(0, 39)
    tables = weights(40, 4), weights(40, 4) + 0.5
    yield rotary(f32("p", 3, "q", 8), *tables, positions)
    yield rotary(f32("p", "q", 24), *tables, positions, num_heads=3, interleaved=1)
    yield rotary(f32("p", "q", 24), *tables, positions, num_heads=2, rotary_embedding_dim=8)
    angles = f32("p", "q", 2), f32("p", "q", 2)
    yield rotary(f32("p", 2, "q", "w"), *angles, rotary_embedding_dim=4, interleaved=1)


def cache_updates():
    scatter = partial(op, "TensorScatter", opset=24)
    starts = tensor("int64", "p")
    yield scatter(f32("p", 2, "w", "q"), f32("p", 2, 3, "q"), starts.between(0, 4))
    yield scatter(f32("p", 40, 3), f32("p", "b", 3), starts.between(0, 99), mode="circular")
    yield scatter(tensor("int8", "p", "w"), tensor("int8", "p", 7), axis=1)
    yield scatter(tensor("bool", 2, 3, "w"), tensor("bool", 2, 3, 1), ints(6, 0), axis=-1)


def recurrences():
    conv = partial(op, "CausalConvWithState", opset=27, outputs=2)
    yield conv(f32(2, 5, "q"), weights(5, 1, 4), weights(5), f32(2, 5, 3), activation="silu")
    yield conv(f32(1, "p", "q"), f32("p", 1, "h"))
    yield conv(f32(2, 5, "b"), weights(5, 1, 3), "", f32(2, 5, 6), dilation=3, opset=29)

    linear = partial(op, "LinearAttention", opset=27, outputs=2, q_num_heads=4, kv_num_heads=2)

    def tokens(count):
        key = f32("a", count, 6).between(-0.5, 0.5)
        return f32("a", count, 12), key, f32("a", count, 10), f32("a", 2, 3, 5)

    def gate(count, width, low):
        return f32("a", count, width).between(low, low + 1)

    yield linear(*tokens("b")[:3], update_rule="linear", scale=0.1, guarded=True)
    yield linear(*tokens("b"), gate("b", 6, -1), gate("b", 1, 0), guarded=True)
    yield linear(*tokens(1), gate(1, 2, -1), gate(1, 2, 0))
    newest = partial(linear, opset=29, outputs=3, guarded=True)
    yield newest(*tokens("b"), gate("b", 2, -1), gate("b", 2, 0))
    keys, state = f32("p", "b", 6).between(-0.5, 0.5), f32("p", 6, 3, 2)
    operands = keys, keys, f32("p", "b", 12), state, f32("p", "b", 18).between(-1, 0)
    yield newest(*operands, q_num_heads=2, v_num_heads=6, update_rule="gated")


CASES = [*attentions(), *rotations(), *cache_updates(), *recurrences()]
