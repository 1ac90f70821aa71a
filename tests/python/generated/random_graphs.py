"""Seeded random graphs, in which views, broadcasts, reductions and products meet in every order.

Every step is continuous and keeps its values moderate, so that rounding cannot be mistaken for a
bug. A shape holds numbers and letters; each letter is a size of at least 1.
"""

from random import Random
from typing import NamedTuple

import numpy as np

from graphs import Graph

LETTERS = ["p", "q", "r"]
SIZES = [*LETTERS, *LETTERS, 1, 2, 4, 6, 17]
HIGHEST_RANK = 4


class Value(NamedTuple):
    name: str
    shape: tuple


def ints(*values):
    return np.array(values, np.int64)


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def broadcasts_to(shape, target):
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, other) for size, other in pairs)


class RandomGraph:
    """Each step takes a value of rank 1 or more, and returns a new value, or None on failure."""

    def __init__(self, seed):
        self._random = Random(seed)
        self._graph = Graph()
        self._op = self._graph.op
        self._inputs = []
        self._values = []
        first = self._input(tuple(self._random.choices(SIZES, k=self._random.randint(2, 3))))
        made = [first]
        count = self._random.randint(4, 14)
        while len(made) <= count:
            # Mostly a chain, but now and then a branch from an older value.
            x = made[-1] if self._chance(0.7) else self._random.choice(made)
            if result := self._random.choice(self.STEPS)(self, x):
                made.append(result)
                self._values.append(result)
        outputs = {made[-1], *self._random.sample(made[1:], self._random.randint(0, 2))}
        self.model = self._graph.finish(*sorted(value.name for value in outputs))

    def draw(self, sizes):
        random = np.random.default_rng(list(sizes.values()))
        return {
            name: random.uniform(-1, 1, [sizes.get(size, size) for size in shape]).astype("float32")
            for name, shape in self._inputs
        }

    def _chance(self, probability):
        return self._random.random() < probability

    def _axis(self, x):
        return self._random.randrange(len(x.shape))

    def _input(self, shape):
        value = Value(self._graph.input(f"x{len(self._inputs)}", "float32", shape), shape)
        self._inputs.append(value)
        self._values.append(value)
        return value

    def _fresh(self, shape):
        """A new input or, if the shape has no letters, perhaps a constant."""
        if any(size in LETTERS for size in shape) or self._chance(0.3):
            return self._input(shape).name
        numbers = np.random.default_rng(self._random.getrandbits(32))
        return self._graph.constant(numbers.uniform(-1, 1, shape).astype("float32"))

    def _partner(self, x):
        """A value that broadcasts to x's shape."""
        if self._chance(0.6):
            fitting = [value for value in self._values if broadcasts_to(value.shape, x.shape)]
            return self._random.choice(fitting).name
        shape = x.shape[self._random.randint(0, len(x.shape)) :]
        return self._fresh(tuple(1 if self._chance(0.3) else size for size in shape))

    def _size(self, x, axis):
        return self._op("Shape", x.name, start=axis, end=axis + 1)

    def unary(self, x):
        kinds = ["Neg", "Abs", "Relu", "LeakyRelu", "Tanh", "Sigmoid", "Erf", "Gelu", "Identity"]
        return Value(self._op(self._random.choice(kinds), x.name), x.shape)

    def binary(self, x):
        kind = self._random.choice(["Add", "Sub", "Mul", "Min", "Max"])
        return Value(self._op(kind, *self._random.sample([x.name, self._partner(x)], 2)), x.shape)

    def divide(self, x):
        divisor = self._op("Exp", self._op("Tanh", self._partner(x)))
        return Value(self._op("Div", x.name, divisor), x.shape)

    def select(self, x):
        # The condition is on fresh data, which no rounding has touched.
        condition = self._op("Less", self._fresh(x.shape[self._axis(x) :]), np.float32(0))
        return Value(self._op("Where", condition, x.name, self._partner(x)), x.shape)

    def enlarge(self, x):
        if 1 in x.shape:
            shape = replaced(x.shape, x.shape.index(1), self._random.choice(SIZES))
        elif len(x.shape) < HIGHEST_RANK:
            shape = (self._random.choice([2, *LETTERS]), *x.shape)
        else:
            return None
        if self._chance(0.5):
            return Value(self._op("Add", x.name, self._fresh(shape)), shape)
        return Value(self._op("Expand", x.name, self._op("Shape", self._fresh(shape))), shape)

    def transpose(self, x):
        order = self._random.sample(range(len(x.shape)), len(x.shape))
        return Value(self._op("Transpose", x.name, perm=order), tuple(x.shape[i] for i in order))

    def unsqueeze(self, x):
        if len(x.shape) == HIGHEST_RANK:
            return None
        axis = self._random.randint(0, len(x.shape))
        shape = (*x.shape[:axis], 1, *x.shape[axis:])
        return Value(self._op("Unsqueeze", x.name, ints(axis)), shape)

    def reshape(self, x):
        """The same sizes in another order, which scrambles the indices."""
        order = self._random.sample(range(len(x.shape)), len(x.shape))
        sizes = [self._size(x, axis) for axis in order]
        if self._chance(0.5):
            sizes[self._axis(x)] = ints(-1)
        target = self._op("Concat", *sizes, axis=0)
        return Value(self._op("Reshape", x.name, target), tuple(x.shape[i] for i in order))

    def reverse(self, x):
        bounds = ints(-1), ints(-(2**62)), ints(self._axis(x)), ints(-1)
        return Value(self._op("Slice", x.name, *bounds), x.shape)

    def shift(self, x):
        """Lengthens an axis by padding or concatenation, and cuts it back at the other end."""
        axis = self._axis(x)
        if self._chance(0.5):
            longer = self._op("Pad", x.name, ints(2, 0), np.float32(0.5), ints(axis))
        else:
            front = self._fresh(replaced(x.shape, axis, self._random.choice(SIZES)))
            longer = self._op("Concat", front, x.name, axis=axis)
        return Value(self._op("Slice", longer, ints(0), self._size(x, axis), ints(axis)), x.shape)

    def gate(self, x):
        axis = self._axis(x)
        if x.shape[axis] not in (2, 4, 6):
            return None
        halves = self._graph.node("Split", [x.name], {"axis": axis, "num_outputs": 2}, 2)
        gated = self._op("Mul", halves[0], self._op("Sigmoid", halves[1]))
        return Value(gated, replaced(x.shape, axis, x.shape[axis] // 2))

    def gather(self, x):
        axis = self._axis(x)
        indices = ints(*self._random.choices([0, -1], k=4))
        return Value(self._op("Gather", x.name, indices, axis=axis), replaced(x.shape, axis, 4))

    def reduce(self, x):
        axes = self._random.sample(
            range(len(x.shape)), 2 if len(x.shape) > 2 and self._chance(0.3) else 1
        )
        keep = len(x.shape) == len(axes) or self._chance(0.6)
        kind = self._random.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"])
        result = self._op(kind, x.name, ints(*axes), keepdims=int(keep))
        shape = [
            1 if i in axes else size for i, size in enumerate(x.shape) if keep or i not in axes
        ]
        return Value(self._op("Tanh", result) if kind == "ReduceSum" else result, tuple(shape))

    def softmax(self, x):
        kind = self._random.choice(["Softmax", "LogSoftmax"])
        return Value(self._op(kind, x.name, axis=self._axis(x)), x.shape)

    def normalize(self, x):
        scale, bias = self._fresh(x.shape[-1:]), self._fresh(x.shape[-1:])
        return Value(self._op("LayerNormalization", x.name, scale, bias, epsilon=0.5), x.shape)

    def project(self, x):
        columns = self._random.choice(SIZES)
        batch = x.shape[:-2] if self._chance(0.3) else ()
        product = self._op("MatMul", x.name, self._fresh((*batch, x.shape[-1], columns)))
        return Value(self._op("Mul", product, np.float32(0.25)), (*x.shape[:-1], columns))

    def attend(self, x):
        rank = len(x.shape)
        if rank < 2:
            return None
        keys, values = self._random.choices([v for v in self._values if v.shape == x.shape], k=2)
        turned = self._op("Transpose", keys.name, perm=[*range(rank - 2), rank - 1, rank - 2])
        scores = self._op("Mul", self._op("MatMul", x.name, turned), np.float32(0.125))
        return Value(self._op("MatMul", self._op("Softmax", scores), values.name), x.shape)

    STEPS = (
        *(unary, binary, binary, divide, select, enlarge),
        *(transpose, unsqueeze, reshape, reverse, shift, gate, gather),
        *(reduce, reduce, softmax, normalize, project, project, attend),
    )
