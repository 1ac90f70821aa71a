"""Small transformer encoders, with their masks, layers and heads spelled in many ways."""

import numpy as np

from graphs import Graph, onnx_type

WIDTH, HEADS, SIZE, VOCABULARY, LONGEST = 32, 4, 8, 50, 160
LOWEST = np.finfo(np.float32).min
F32 = np.float32


def ints(*values):
    return np.array(values, np.int64)


class Encoder:
    """Two layers over the inputs `ids` and `mask`. `mask`, `head` and each of `traits` name a
    spelling."""

    def __init__(self, mask="lowest", head="first", traits=(), shape=("batch", "length")):
        self.g = Graph(opset=23)
        self.rng = np.random.default_rng(1)
        self.spelling, self.traits = mask, traits
        self.ids = self.g.input("ids", np.int64, shape)
        self.mask = self.g.input("mask", np.int64, shape)
        self.length = self.op("Shape", self.ids, start=1)
        count = self.op("Squeeze", self.length)
        self.positions = self.op("Range", np.int64(0), count, np.int64(1))
        x = self.op("Gather", self.weights(VOCABULARY, WIDTH) * F32(7), self.ids)
        x = self.op("Add", x, self.op("Gather", self.weights(LONGEST, WIDTH), self.positions))
        for layer in range(2):
            x = self.layer(x, layer)
        outputs = getattr(self, f"head_{head}")(x)
        self.model = self.g.finish(*([outputs] if isinstance(outputs, str) else outputs))

    def op(self, kind, /, *operands, **attributes):
        return self.g.op(kind, *operands, **attributes)

    def weights(self, *shape):
        return self.rng.standard_normal(shape, F32) / F32(np.sqrt(shape[0]))

    def as_float(self, x):
        return self.op("Cast", x, to=onnx_type(F32))

    def dense(self, x, width=WIDTH, depth=WIDTH):
        weights, bias = self.weights(depth, width), self.weights(width)
        if "bytes" in self.traits:
            rounded, scale, zero = self.g.node("DynamicQuantizeLinear", [x], {}, 3)
            step = np.abs(weights).max() / F32(63)
            sums = self.op("MatMulInteger", rounded, np.round(weights / step).astype(np.int8), zero)
            return self.op(
                "Add", self.op("Mul", self.as_float(sums), self.op("Mul", scale, step)), bias
            )
        if "gemm" not in self.traits:
            return self.op("Add", self.op("MatMul", x, weights), bias)
        rows = self.op("Gemm", self.op("Reshape", x, ints(-1, depth)), weights, bias)
        shape = self.op("Concat", self.op("Shape", x, end=2), ints(width), axis=0)
        return self.op("Reshape", rows, shape, allowzero=1)

    def norm(self, x):
        """Spelled with a division, as old exports are."""
        centred = self.op("Sub", x, self.op("ReduceMean", x, ints(-1)))
        variance = self.op("ReduceMean", self.op("Mul", centred, centred), ints(-1))
        return self.op("Div", centred, self.op("Sqrt", self.op("Add", variance, F32(1e-5))))

    def layer(self, x, number):
        x = self.norm(self.op("Add", x, self.dense(self.attend(x, number))))
        if "convolution" in self.traits and number == 0:
            across = self.op("Transpose", x, perm=[0, 2, 1])
            mixed = self.op("Conv", across, self.weights(WIDTH, WIDTH, 3), pads=[1, 1])
            x = self.op("Transpose", mixed, perm=[0, 2, 1])
        wide = self.op("Tanh", self.dense(x, 2 * WIDTH))
        return self.norm(self.op("Add", x, self.dense(wide, depth=2 * WIDTH)))

    def distances(self):
        return self.op("Sub", self.op("Unsqueeze", self.positions, ints(1)), self.positions)

    def shown(self, layer):
        """A bool that broadcasts to [batch, 1, queries, keys]."""
        shown = self.op("Cast", self.op("Unsqueeze", self.mask, ints(1, 2)), to=onnx_type(bool))
        if "expanded" in self.traits or self.spelling == "attention":
            square = self.op("Concat", ints(1, 1), self.length, self.length, axis=0)
            shown = self.op("Expand", shown, square)
        if "causal" in self.traits:
            shown = self.op("And", shown, self.op("GreaterOrEqual", self.distances(), np.int64(0)))
        if "window" in self.traits and layer == 1:
            near = self.op("Less", self.op("Abs", self.distances()), np.int64(3))
            shown = self.op("And", shown, near)
        return shown

    def masked(self, scores, layer):
        if "position bias" in self.traits:
            buckets = self.op("Add", self.distances(), np.int64(LONGEST))
            table = self.weights(HEADS, 2 * LONGEST)
            scores = self.op("Add", scores, self.op("Gather", table, buckets, axis=1))
        shown = self.shown(layer)
        if self.spelling == "where":
            return self.op("Where", shown, scores, LOWEST)
        if self.spelling == "infinity":
            return self.op("Add", scores, self.op("Where", shown, F32(0), F32(-np.inf)))
        if self.spelling == "old":
            kept = self.as_float(self.op("Unsqueeze", self.mask, ints(1, 2)))
            return self.op("Add", scores, self.op("Mul", self.op("Sub", F32(1), kept), F32(-1e4)))
        value = {"lowest": LOWEST, "billion": F32(-1e9), "weak": F32(-3)}[self.spelling]
        hidden = self.op("Sub", F32(1), self.as_float(shown))
        return self.op("Add", scores, self.op("Mul", hidden, value))

    def heads(self, x, count=HEADS):
        split = self.op("Reshape", self.dense(x, count * SIZE), ints(0, 0, count, SIZE))
        return self.op("Transpose", split, perm=[0, 2, 1, 3])

    def turned(self, x):
        angles = self.op("Gather", self.weights(LONGEST, SIZE) * F32(20), self.positions)
        first, second = self.g.node("Split", [x], {"axis": -1, "num_outputs": 2}, 2)
        swapped = self.op("Concat", self.op("Neg", second), first, axis=-1)
        straight = self.op("Mul", x, self.op("Cos", angles))
        return self.op("Add", straight, self.op("Mul", swapped, self.op("Sin", angles)))

    def attend(self, x, layer):
        if self.spelling == "microsoft":
            mask = self.op("Cast", self.mask, to=onnx_type(np.int32))
            parts = [self.dense(x) for _ in range(3)]
            kind = "com.microsoft.MultiHeadAttention"
            return self.op(kind, *parts, "", mask, num_heads=HEADS, mask_filter_value=float(LOWEST))
        shared = HEADS // 2 if "grouped" in self.traits else HEADS
        q, k, v = self.heads(x), self.heads(x, shared), self.heads(x, shared)
        if "rotary" in self.traits:
            q, k = self.turned(q), self.turned(k)
        if self.spelling == "attention":
            mixed = self.op("Attention", q, k, v, self.shown(layer))
        else:
            scores = self.op("MatMul", q, self.op("Transpose", k, perm=[0, 1, 3, 2]))
            scores = self.masked(self.op("Div", scores, F32(np.sqrt(SIZE))), layer)
            mixed = self.op("MatMul", self.op("Softmax", scores), v)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), ints(0, 0, WIDTH))

    def token_weights(self):
        return self.as_float(self.op("Unsqueeze", self.mask, ints(2)))

    def head_first(self, x):
        return self.op("MatMul", self.op("Gather", x, np.int64(0), axis=1), self.weights(WIDTH, 3))

    def head_last_position(self, x):
        return self.op("Slice", x, ints(-1), ints(2**62), ints(1))

    def head_last_token(self, x):
        last = self.op("ArgMax", self.op("Mul", self.mask, self.positions), axis=1)
        return self.op("GatherND", x, last, batch_dims=1)

    def head_mean(self, x):
        weights = self.op("Expand", self.token_weights(), self.op("Shape", x))
        total = self.op("ReduceSum", self.op("Mul", x, weights), ints(1), keepdims=0)
        count = self.op("ReduceSum", weights, ints(1), keepdims=0)
        return self.op("Div", total, self.op("Max", count, F32(1e-9)))

    def head_max(self, x):
        kept = self.op("Where", self.op("Greater", self.token_weights(), F32(0)), x, F32(-1e9))
        return self.op("ReduceMax", kept, ints(1))

    def head_product(self, x):
        return self.op("MatMul", self.as_float(self.op("Unsqueeze", self.mask, ints(1))), x)

    def head_masked_rows(self, x):
        return self.op("Mul", x, self.token_weights())

    def head_padding_only(self, x):
        """Pools exactly the rows that attention hides."""
        weights = self.op("Sub", F32(1), self.token_weights())
        return self.op("ReduceSum", self.op("Mul", x, weights), ints(1))

    def head_plain_mean(self, x):
        return self.op("ReduceMean", x, ints(1))

    def head_running_sum(self, x):
        return self.head_mean(self.op("CumSum", x, np.int64(1)))

    def head_sorted(self, x):
        return self.g.node("TopK", [x, ints(1)], {"axis": 1}, 2)[0]

    def head_rows(self, x):
        return x

    def head_rows_and_sorted(self, x):
        return [x, self.head_sorted(x)]

    def head_rows_and_first(self, x):
        return [x, self.head_first(x)]


def random_masks(rng, batch, length):
    """Masks of each kind, by name. Each sequence of the first five has a token."""
    positions = np.arange(length)
    lengths = rng.integers(1, length + 1, (batch, 1))
    holes = rng.random((batch, length)) < 0.4
    holes[np.arange(batch), rng.integers(0, length, batch)] = True
    one_empty = positions < lengths
    one_empty[rng.integers(batch)] = False
    masks = {
        "full": np.ones((batch, length)),
        "right": positions < lengths,
        "left": positions >= length - lengths,
        "holes": holes,
        "one token": positions == lengths - 1,
        "one empty": one_empty,
        "all empty": np.zeros((batch, length)),
    }
    return {name: mask.astype(np.int64) for name, mask in masks.items()}


def random_calls(seed, sizes=((1, 1), (1, 7), (3, 20), (9, 70), (2, 150))):
    """Gives the name and the inputs of calls with each kind of mask."""
    rng = np.random.default_rng(seed)
    for batch, length in sizes:
        ids = rng.integers(0, VOCABULARY, (batch, length))
        for name, mask in random_masks(rng, batch, length).items():
            yield f"{name} {batch}x{length}", {"ids": ids, "mask": mask}
