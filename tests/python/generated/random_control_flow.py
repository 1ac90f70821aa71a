"""Seeded random graphs, in which branches, loops, broadcasts and sizes from data nest.

Every value is a small whole number in float32. Arithmetic is therefore exact in any order, and no
rounding can flip a condition or break a tie.

A shape holds numbers and labels. Equal labels are equal sizes, and any of them may be 0 or 1. The
labels in LETTERS are chosen by the call; the others stand for whatever a step happens to give.
"""

import itertools
from random import Random
from typing import NamedTuple

import numpy as np

from nested_graphs import NestedGraph
from random_graphs import Value, broadcasts_to, replaced

LETTERS = ["p", "q"]
DEEPEST = 3
HIGHEST_RANK = 3
HIGHEST = 2**63 - 1


class Input(NamedTuple):
    name: str
    dtype: str
    shape: tuple
    # Whether each letter is 1 in some calls.
    collapses: bool


class RandomControlFlow:
    """Each step takes a value of rank 1 or more, and returns a new value, or None on failure."""

    def __init__(self, seed):
        self._random = Random(seed)
        self._g = NestedGraph()
        self._labels = (f"size{number}" for number in itertools.count())
        self._inputs = []
        self._depth = 0
        self._steps_left = self._random.randint(4, 10)
        x = self._input("float32", self._random.choice([("p",), ("p", "q"), ("q", 3), ("p", "p")]))
        # What the current graph can see: float32 tensors, and int64 scalars.
        self._values, self._integers = [x], []
        while self._steps_left > 0:
            x = self._chain(x, 1)
        outputs = {x.name, self._random.choice(self._values[1:]).name}
        self.model = self._g.finish(*sorted(outputs))

    def draw(self, sizes, seed):
        random = np.random.default_rng([seed, *sizes.values()])

        def array(declared):
            shape = [
                1 if declared.collapses and size in sizes and random.random() < 0.4 else size
                for size in declared.shape
            ]
            low, high = {"bool": (0, 1), "int64": (-1, 4), "float32": (-3, 3)}[declared.dtype]
            numbers = random.integers(low, high + 1, [sizes.get(size, size) for size in shape])
            return np.asarray(numbers, declared.dtype)

        return {declared.name: array(declared) for declared in self._inputs}

    def _chance(self, probability):
        return self._random.random() < probability

    def _axis(self, x):
        return self._random.randrange(len(x.shape))

    def _input(self, dtype, shape, collapses=False):
        name = f"x{len(self._inputs)}"
        self._inputs.append(Input(name, dtype, shape, collapses))
        declared = [None if size in LETTERS else size for size in shape]
        return Value(self._g.input(name, dtype, declared), shape)

    def _scalar_input(self, dtype):
        """A scalar input, often an existing input that another node reads too."""
        known = [x.name for x in self._inputs if (x.dtype, x.shape) == (dtype, ())]
        reuse = known and self._chance(0.5)
        return self._random.choice(known) if reuse else self._input(dtype, ()).name

    def _resized(self, name, x, axis):
        return Value(name, replaced(x.shape, axis, next(self._labels)))

    def _size(self, x, axis):
        return self._g.Gather(self._g.Shape(x.name), axis)

    def _wrap(self, name):
        """Wraps modulo 7, into -3 to 3. The quotient is at least 1/14 from a whole number."""
        g = self._g
        return g.Sub(name, g.Mul(g.Floor(g.Div(g.Add(name, 3.5), 7.0)), 7.0))

    def _sum(self, x):
        return self._wrap(self._g.total(x.name))

    def _never_empty(self, x):
        """Pads x, since ONNX Runtime's TopK and Scan divide by zero on some empty tensors."""
        ends = [int(not isinstance(size, int)) for size in x.shape]
        shape = tuple(size if isinstance(size, int) else next(self._labels) for size in x.shape)
        return Value(self._g.Pad(x.name, [0] * len(ends) + ends, 1.0), shape)

    def _chain(self, x, length):
        while length > 0 and self._steps_left > 0:
            nests = self._depth < DEEPEST and self._chance(0.6 / (1 + self._depth / 2))
            self._steps_left -= 1
            if result := self._random.choice(self.NESTING if nests else self.FLAT)(self, x):
                x = result
                self._values.append(x)
                length -= 1
            else:
                self._steps_left += 1
        return x

    def _inner_chain(self, x, values=(), integers=()):
        """A few steps inside a subgraph, whose values nothing outside it may read."""
        outer = self._values, self._integers
        self._values, self._integers = [*self._values, x, *values], [*self._integers, *integers]
        self._depth += 1
        result = self._chain(x, self._random.randint(0, 2))
        if result == x:
            result = self._random.choice([self.unary, self.binary, lambda same: same])(x)
        self._depth -= 1
        self._values, self._integers = outer
        return result

    def _blend(self, x, y):
        """A value of x's shape that depends on y."""
        other = y.name if broadcasts_to(y.shape, x.shape) else self._g.total(y.name)
        return self._wrap(self._g.Add(x.name, other))

    def _integer(self, x):
        """A small int64 scalar: a constant, a size, an input, data, or an iteration's number."""
        g = self._g
        if self._integers and self._chance(0.4):
            return self._random.choice(self._integers)
        sources = [
            lambda: g.constant(self._random.randint(0, 3)),
            lambda: g.Min(self._size(x, self._axis(x)), 4),
            lambda: self._scalar_input("int64"),
            lambda: g.cast(g.Abs(self._sum(x)), "int64"),
        ]
        return self._random.choice(sources)()

    def _condition(self, x):
        g = self._g
        compare, join = (
            getattr(g, self._random.choice(kinds))
            for kinds in (["Less", "Equal", "Greater"], ["And", "Or", "Xor"])
        )
        sources = [
            lambda: g.constant(self._chance(0.5)),
            lambda: self._scalar_input("bool"),
            lambda: g.cast(self._scalar_input(self._random.choice(["int64", "float32"])), "bool"),
            lambda: compare(self._size(x, self._axis(x)), self._random.randint(1, 3)),
            lambda: compare(self._integer(x), self._integer(x)),
            lambda: g.Greater(self._sum(x), 0.0),
            lambda: join(self._condition(x), g.Not(self._condition(x))),
        ]
        return self._random.choice(sources)()

    def unary(self, x):
        return Value(self._g.op(self._random.choice(["Neg", "Abs", "Relu"]), x.name), x.shape)

    def binary(self, x):
        """Pairs x with an earlier value, a scalar, or an input that broadcasts in some calls."""
        if self._chance(0.4):
            fitting = [value for value in self._values if broadcasts_to(value.shape, x.shape)]
            other = self._random.choice(fitting).name
        elif self._chance(0.3):
            other = self._g.cast(self._integer(x), "float32")
        else:
            shape = tuple(size if size in (*LETTERS, 3) else 1 for size in x.shape)
            other = self._input("float32", shape[self._axis(x) :], collapses=True).name
        kind = self._random.choice(["Add", "Sub", "Mul", "Max"])
        return Value(
            self._wrap(self._g.op(kind, *self._random.sample([x.name, other], 2))), x.shape
        )

    def enlarge(self, x):
        if len(x.shape) == HIGHEST_RANK:
            return None
        letter = self._random.choice(LETTERS)
        column = self._input("float32", (letter, *[1] * len(x.shape)))
        return Value(self._g.Min(x.name, column.name), (letter, *x.shape))

    def transpose(self, x):
        return Value(self._g.Transpose(x.name), x.shape[::-1]) if len(x.shape) > 1 else None

    def reduce(self, x):
        axis = self._axis(x)
        sums = self._g.ReduceSum(x.name, [axis])
        return Value(self._wrap(sums), replaced(x.shape, axis, 1))

    def compress(self, x):
        g, axis = self._g, self._axis(x)
        others = [other for other in range(len(x.shape)) if other != axis]
        sums = g.ReduceSum(x.name, others, keepdims=0) if others else x.name
        keep = g.GreaterOrEqual(sums, 0.0)
        if self._chance(0.5):
            return self._resized(g.Compress(x.name, keep, axis=axis), x, axis)
        return self._resized(g.Gather(x.name, g.Gather(g.NonZero(keep), 0), axis=axis), x, axis)

    def unique(self, x):
        outputs = self._g.Unique(x.name, sorted=self._random.randint(0, 1), outputs=4)
        chosen = self._g.cast(self._random.choice(outputs), "float32")
        return Value(self._wrap(chosen), (next(self._labels),))

    def top_k(self, x):
        g, axis = self._g, self._axis(x)
        k = g.Unsqueeze(g.Min(g.Abs(self._integer(x)), self._size(x, axis)), [0])
        filled = self._never_empty(x)
        outputs = g.TopK(filled.name, k, axis=axis, largest=self._random.randint(0, 1), outputs=2)
        chosen = g.cast(self._random.choice(outputs), "float32")
        return self._resized(self._wrap(chosen), filled, axis)

    def cut_off(self, x):
        axis = self._axis(x)
        bound = self._g.Unsqueeze(self._integer(x), [0])
        bounds = self._random.choice([(bound, [HIGHEST]), ([0], bound)])
        return self._resized(self._g.Slice(x.name, *bounds, [axis]), x, axis)

    def count_up(self, x):
        g = self._g
        numbers = Value(g.cast(g.Range(0, self._integer(x), 1), "float32"), (next(self._labels),))
        return Value(self._blend(numbers, x), numbers.shape)

    def branch(self, x):
        alike = self._chance(0.5)
        shapes = []

        def side():
            y = self._inner_chain(x)
            shapes.append(x.shape if alike else y.shape)
            return self._blend(x, y) if shapes[-1] != y.shape else y.name

        name = self._g.cond(self._condition(x), side, side)
        if len(shapes[0]) != len(shapes[1]):
            return Value(self._g.Reshape(name, [-1]), (next(self._labels),))
        pairs = zip(*shapes, strict=True)
        return Value(name, tuple(a if a == b else next(self._labels) for a, b in pairs))

    def loop(self, x):
        """A loop that carries two values that trade places, and perhaps stacks a third value."""
        g, stops, stacks = self._g, self._chance(0.4), self._chance(0.4)

        def body(i, go, first, second):
            a, b = Value(first, x.shape), Value(second, x.shape)
            y = self._inner_chain(a, [b], [i])
            go = self._condition(y) if stops else go
            return go, second, self._blend(a, y), *([g.Neg(first)] if stacks else [])

        start = self._condition(x) if stops else ""
        first, second, *stacked = g.loop(self._integer(x), start, [x.name, g.Neg(x.name)], body)
        if not stacks:
            return Value(self._wrap(g.Sub(first, g.Add(second, second))), x.shape)
        # After no iteration ONNX Runtime does not know these sizes, so they are restated.
        sizes = g.Concat(g.Shape(stacked[0], end=1), g.Shape(x.name), axis=0)
        restated = g.Reshape(stacked[0], sizes, allowzero=1)
        if len(x.shape) == HIGHEST_RANK:
            return Value(self._wrap(g.Add(g.ReduceSum(restated, [0], keepdims=0), second)), x.shape)
        return Value(g.Max(restated, second), (next(self._labels), *x.shape))

    def grow(self, x):
        """A loop that appends up to two slices to what it carries."""
        g, axis = self._g, self._axis(x)

        def body(i, go, carried):
            v = self._resized(carried, x, axis)
            longer = g.Pad(self._blend(v, self._inner_chain(v, [], [i])), [1, 0], 2.0, [axis])
            return go, g.Concat(carried, g.Slice(longer, [-2], [HIGHEST], [axis]), axis=axis)

        return self._resized(g.loop(self._integer(x), "", [x.name], body), x, axis)

    def scan(self, x):
        if len(x.shape) == 1:
            return None
        g, axis, output_axis = self._g, self._axis(x), self._axis(x)
        x = self._never_empty(x)
        shape = replaced(x.shape, axis)

        def body(state, element):
            v = Value(state, shape)
            return self._blend(v, self._inner_chain(Value(element, shape), [v])), state

        _, stacked = g.scan(
            [g.Gather(x.name, 0, axis=axis)],
            [x.name],
            body,
            ranks=[len(shape)] * 2,
            scan_input_axes=[axis],
            scan_output_axes=[output_axis],
            scan_input_directions=[self._random.randint(0, 1)],
            scan_output_directions=[self._random.randint(0, 1)],
        )
        return Value(stacked, (*shape[:output_axis], x.shape[axis], *shape[output_axis:]))

    FLAT = (
        *(unary, binary, binary, binary, binary, enlarge, enlarge, transpose, reduce),
        *(compress, compress, unique, top_k, cut_off, count_up),
    )
    NESTING = (branch, branch, branch, branch, loop, loop, grow, scan, scan)
