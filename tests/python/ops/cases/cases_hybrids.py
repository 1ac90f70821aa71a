"""ONNX Runtime's operators for decoders that mix attention with recurrent layers."""

from functools import partial

import numpy as np

from operator_case import f32, op, tensor, weights


def microsoft(name, *operands, **attributes):
    return op(f"com.microsoft.{name}", *operands, **attributes)


def convolutions():
    conv = partial(microsoft, "CausalConvWithState", outputs=2)
    yield conv(f32("p", 5, "q"), weights(5, 1, 4), weights(5), f32("p", 5, 3), activation="silu")
    yield conv(f32(2, 5, "q"), weights(5, 1, 3), dilation=3)
    last = partial(conv, f32("p", "q", 2, 3), weights(6, 1, 3), channels_last=1)
    yield last("", f32("p", 4, 2, 3), dilation=2)


def linear_attentions():
    def attention(queries, keys, values, *rest, **attributes):
        widths = [queries * 3, keys * 3, values * 5]
        operands = [f32("p", "q", width).between(-0.5, 0.5) for width in widths]
        attributes |= {"q_num_heads": queries, "kv_num_heads": values}
        return microsoft("LinearAttention", *operands, *rest, outputs=2, guarded=True, **attributes)

    def gate(width, low):
        return f32("p", "q", width).between(low, low + 1)

    yield attention(2, 2, 4, f32("p", 4, 3, 5), gate(4, -1), gate(4, 0), scale=1.0)
    yield attention(4, 1, 2, "", gate(6, -1), update_rule="gated")
    yield attention(2, 3, 6, "", gate(6, -1), gate(1, 0), update_rule="delta")


def gates():
    rows = f32("p", "q", 24)
    yield microsoft("GatedAdd", rows, rows, f32("p", "q", 1))
    yield microsoft("GatedRMSNorm", rows, weights(8), rows, epsilon=0.1)
    yield microsoft("GatedRMSNorm", f32("a", "w"), f32("w"), f32("a", "w"), activation="sigmoid")
    yield microsoft("LinearAttentionGate", rows.between(-30, 30), f32(24), f32(24), rows, outputs=2)
    yield microsoft("LinearAttentionGate", rows, weights(24), weights(24))


def rotations():
    positions = tensor("int64", 3, "p", "q").between(0, 49)

    def rotary(x, **attributes):
        tables = weights(50, 8), weights(50, 8) + 0.5
        return microsoft("MRotaryEmbedding", x, positions, *tables, **attributes)

    partly = {"num_heads": 2, "rotary_embedding_dim": 16}
    yield rotary(f32("p", "q", 32), mrope_section=[2, 3, 3], num_heads=2)
    yield rotary(f32("p", "q", 48), mrope_section=[5, 2, 1], mrope_layout=1, scale=0.5, **partly)
    yield rotary(f32("p", 3, "q", 16), mrope_section=[0, 4, 4], mrope_layout=1, interleaved=1)


def shared_buffers():
    def attention(count, *rest, **attributes):
        new, past = f32(4, count, 12), f32(4, 3, 9, 4)
        operands = new, new, new, weights(36), "", "", past, past, *rest
        return microsoft("MultiHeadAttention", *operands, num_heads=3, outputs=3, **attributes)

    beams = tensor("int32", 2, 2, 9).between(0, 1)
    yield attention(1, np.int32([0]))
    yield attention(3, np.int32([6]), unidirectional=1)
    yield attention(1, np.int32([5]), beams)
    yield attention(2, np.int32([5]), beams)


CASES = [*convolutions(), *linear_attentions(), *gates(), *rotations(), *shared_buffers()]
