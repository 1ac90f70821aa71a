"""One attention layer with a cache, in each of the ways that exporters write it.

Each model takes `q`, `k` and `v` for the new tokens and the pasts `keys` and `values`. Its outputs
are the result and the two presents. There are 4 query heads of size 16 on 2 heads of keys.
"""

import numpy as np

from graphs import Graph, onnx_type
from seeded import RANDOM

PASTS = ["keys", "values"]


def declare(dtype, opset=23):
    graph = Graph(opset)
    widths = {"q": 64, "k": 32, "v": 32}
    tokens = [graph.input(name, dtype, ["batch", "new", size]) for name, size in widths.items()]
    return graph, tokens, [graph.input(name, dtype, ["batch", 2, "past", 16]) for name in PASTS]


def split_heads(graph, x):
    return graph.op("Transpose", graph.op("Reshape", x, [0, 0, -1, 16]), perm=[0, 2, 1, 3])


def repeat_heads(graph, x):
    """Each head twice, as `repeat_kv` of Hugging Face's models exports."""
    repeated = graph.op("Expand", graph.op("Unsqueeze", x, [2]), [1, 1, 2, 1, 1])
    shape = graph.op("Mul", graph.op("Shape", x), [1, 2, 1, 1])
    return graph.op("Reshape", repeated, shape)


def with_concat(dtype="float32"):
    graph, tokens, pasts = declare(dtype)
    queries, *entries = (split_heads(graph, x) for x in tokens)
    presents = [graph.op("Concat", *pair, axis=-2) for pair in zip(pasts, entries, strict=True)]
    keys, values = (repeat_heads(graph, x) for x in presents)
    half = np.array(0.5, dtype)
    keys = graph.op("Mul", graph.op("Transpose", keys, perm=[0, 1, 3, 2]), half)
    weights = graph.op("Softmax", graph.op("MatMul", graph.op("Mul", queries, half), keys))
    return graph.finish(graph.op("MatMul", weights, values), *presents)


def with_attention(dtype="float32"):
    graph, tokens, pasts = declare(dtype)
    attributes = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1}
    return graph.finish(*graph.node("Attention", [*tokens, "", *pasts], attributes, 3))


def with_multi_head(dtype="float32"):
    """MultiHeadAttention has no shared heads, so it gets the first half of the queries."""
    graph, (queries, *entries), pasts = declare(dtype)
    operands = [graph.op("Slice", queries, [0], [32], [2]), *entries, "", "", "", *pasts]
    attributes = {"num_heads": 2, "unidirectional": 1}
    return graph.finish(*graph.node("com.microsoft.MultiHeadAttention", operands, attributes, 3))


def with_group_query(dtype="float32"):
    """As GenAI writes it: one more input, `mask`, gives each item's length and the total."""
    graph, tokens, pasts = declare(dtype)
    mask, to = graph.input("mask", "int64", ["batch", "total"]), onnx_type("int32")
    last = graph.op("Cast", graph.op("Sub", graph.op("ReduceSum", mask, [1]), [1]), to=to)
    total = graph.op("Cast", graph.op("Gather", graph.op("Shape", mask), 1), to=to)
    operands, attributes = [*tokens, *pasts, last, total], {"num_heads": 4, "kv_num_heads": 2}
    return graph.finish(*graph.node("com.microsoft.GroupQueryAttention", operands, attributes, 3))


SPELLINGS = {
    "Concat": with_concat,
    "Attention": with_attention,
    "MultiHeadAttention": with_multi_head,
    "GroupQueryAttention": with_group_query,
}


def normal(*shape, dtype="float32"):
    return RANDOM.standard_normal(shape).astype(dtype)


def no_past(batch=1, dtype="float32"):
    return [np.zeros((batch, 2, 0, 16), dtype) for _ in PASTS]


def next_inputs(model, pasts, count=1, lengths=None):
    """Inputs with `count` new tokens. `lengths` count them too, and default to a full past."""
    batch, _, past, _ = pasts[0].shape
    inputs = {
        name: normal(batch, count, width, dtype=pasts[0].dtype)
        for name, width in [("q", 64), ("k", 32), ("v", 32)]
    }
    if any(info.name == "mask" for info in model.inputs):
        lengths = np.array([past + count] * batch if lengths is None else lengths)
        inputs["mask"] = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
    return inputs | dict(zip(PASTS, pasts, strict=True))


def address(array):
    return array.__array_interface__["data"][0]
