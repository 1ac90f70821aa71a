"""Seeded random graphs over every operator, made by wiring cases of the operator tables together.

Each case becomes a model-local function, so that it keeps its own opset. Views bring an earlier
result to the rank and sizes that the next case wants, and a clip to its range. The expected values
come from running each case's own oracle in turn.
"""

from dataclasses import dataclass
from functools import cache
from random import Random

import numpy as np
import onnx
from onnx import helper, numpy_helper

import graphs
from operator_case import SIZES, all_cases, ints

CASES = all_cases()
KINDS = sorted({case.kind for case in CASES})
OPSET = 20
LEAST = {"a": 0, "b": 0, "p": 1, "q": 1, "h": 7, "w": 7}
MOST_ELEMENTS = 20_000


@dataclass(frozen=True)
class Step:
    compute: object
    inputs: list
    outputs: list


@cache
def prepared(position):
    """The case as a function, and its oracle."""
    case = CASES[position]
    model = onnx.load_from_string(case.model({}))
    constants = [
        helper.make_node("Constant", [], [x.name], value=x) for x in model.graph.initializer
    ]
    function = helper.make_function(
        "cases",
        f"Case{position}",
        list(case.inputs()),
        [output.name for output in model.graph.output],
        [*constants, *model.graph.node],
        model.opset_import,
    )
    return function, case.oracle()


def is_wide(dtype):
    """Where a 16-bit float is rounded depends on what fuses, so no such float links two cases."""
    return np.dtype(dtype).name not in ("float16", "bfloat16")


class RandomOperators:
    """`calls` has every value, by name, for each of several calls."""

    def __init__(self, seed):
        self._random = Random(seed)
        self._numbers = np.random.default_rng(seed)
        self._sizes = [SIZES[0], *self._random.sample(SIZES[1:], 2)]
        self._graph = onnx.GraphProto(name="random")
        self._functions = {}
        self._steps = []
        self._results = []
        self.calls = [{} for _ in self._sizes]
        self.cases = []
        count = self._random.randint(2, 4)
        while len(self.cases) < count:
            self._try_case()
        self.model = self._finish()

    def inputs(self, call):
        return {value.name: call[value.name] for value in self._graph.input}

    def expected(self, call):
        return {value.name: call[value.name] for value in self._graph.output}

    def expected_with_noise(self, call, seed):
        """What the outputs would be, had each step been rounded a little differently."""
        random, values = np.random.default_rng(seed), self.inputs(call)
        for step in self._steps:
            results = step.compute(*(values[name] for name in step.inputs))
            for name, result in zip(step.outputs, results, strict=True):
                values[name] = result
                if name in self._results and result.dtype.kind == "f":
                    noise = random.normal(0, 1e-6, result.shape) * (
                        0.3 + np.abs(np.nan_to_num(result))
                    )
                    values[name] = np.asarray(result + noise, result.dtype)
        return self.expected(values)

    def _finish(self):
        read = {name for step in self._steps for name in step.inputs}
        for name in self._results:
            if name not in read or self._random.random() < 0.2:
                self._graph.output.append(helper.make_empty_tensor_value_info(name))
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("cases", 1)]
        functions = self._functions.values()
        return helper.make_model(
            self._graph, opset_imports=opsets, functions=functions
        ).SerializeToString()

    def _shapes(self, name):
        return [call[name].shape for call in self.calls]

    def _new_name(self):
        return f"v{len(self.calls[0])}"

    def _run(self, compute, inputs, count):
        with np.errstate(all="ignore"):
            results = [compute(*(call[name] for name in inputs)) for call in self.calls]
        outputs = []
        for arrays in zip(*results, strict=True):
            outputs.append(name := self._new_name())
            for call, array in zip(self.calls, arrays, strict=True):
                call[name] = array
        assert len(outputs) == count
        self._steps.append(Step(compute, inputs, outputs))
        return outputs

    def _glue(self, kind, x, compute, *constants, **attributes):
        (y,) = self._run(lambda array: [np.asarray(compute(array))], [x], 1)
        names = [f"{y}_{index}" for index in range(len(constants))]
        self._graph.initializer.extend(map(numpy_helper.from_array, constants, names))
        self._graph.node.append(helper.make_node(kind, [x, *names], [y], **attributes))
        return y

    def _with_rank(self, x, rank):
        while (now := self.calls[0][x].ndim) != rank:
            if now < rank:
                axis = self._random.randint(0, now)
                x = self._glue("Unsqueeze", x, lambda a, i=axis: np.expand_dims(a, i), ints(axis))
            elif now > 2 and self._random.random() < 0.5:
                x = self._glue("Flatten", x, lambda a: a.reshape(len(a), np.prod(a.shape[1:])))
            else:
                axis = self._random.randrange(now)
                x = self._at_least(x, axis, 1)
                x = self._glue(
                    "Gather", x, lambda a, i=axis: a.take(-1, i), np.int64(-1), axis=axis
                )
        if rank > 1 and self._random.random() < 0.3:
            order = self._random.sample(range(rank), rank)
            x = self._glue("Transpose", x, lambda a: a.transpose(order), perm=order)
        return x

    def _at_least(self, x, axis, size):
        lacking = size - min(shape[axis] for shape in self._shapes(x))
        if lacking <= 0:
            return x
        pads = np.zeros((self.calls[0][x].ndim, 2), np.int64)
        pads[axis, self._random.randrange(2)] = lacking
        one = np.ones((), self.calls[0][x].dtype)
        return self._glue(
            "Pad", x, lambda a: np.pad(a, pads, constant_values=1), pads.T.ravel(), one
        )

    def _exactly(self, x, axis, size):
        x = self._at_least(x, axis, size)
        if all(shape[axis] == size for shape in self._shapes(x)):
            return x
        return self._glue(
            "Slice", x, lambda a: a.take(range(size), axis), *map(ints, (0, size, axis))
        )

    def _in_range(self, x, operand):
        dtype = np.dtype(operand.dtype)
        if self.calls[0][x].dtype != dtype:
            x = self._glue("Cast", x, lambda a: a.astype(dtype), to=graphs.onnx_type(dtype))
        if dtype.kind == "b":
            return x
        low = np.array(max(operand.low, 0) if dtype.kind == "u" else operand.low, dtype)
        high = np.array(operand.high, dtype)
        if all(((low <= call[x]) & (call[x] <= high)).all() for call in self.calls):
            return x
        return self._glue("Clip", x, lambda a: np.clip(a, low, high), low, high)

    def _can_feed(self, x, operand):
        arrays = [call[x] for call in self.calls]
        if operand.values or not is_wide(operand.dtype) or not is_wide(arrays[0].dtype):
            return False
        if arrays[0].dtype.kind == "f" and np.dtype(operand.dtype).kind != "f":
            return False
        letters = [size for size in operand.shape if size in LEAST]
        return len(set(letters)) == len(letters) and all(
            array.size < MOST_ELEMENTS and array.ndim == arrays[0].ndim and np.isfinite(array).all()
            for array in arrays
        )

    def _feed(self, x, operand, sizes):
        """Makes x fit the operand, and gives the operand's letters x's sizes."""
        x = self._with_rank(self._in_range(x, operand), len(operand.shape))
        for axis, size in enumerate(operand.shape):
            if size not in LEAST:
                x = self._exactly(x, axis, size)
                continue
            x = self._at_least(x, axis, LEAST[size])
            if max(shape[axis] for shape in self._shapes(x)) > 64:
                x = self._exactly(x, axis, self._random.randint(7, 40))
            for letters, shape in zip(sizes, self._shapes(x), strict=True):
                letters[size] = shape[axis]
        return self._in_range(x, operand)

    def _input(self, operand, sizes):
        name = self._new_name()
        for call, letters in zip(self.calls, sizes, strict=True):
            call[name] = operand.draw(self._numbers, letters)
        shape = [None if size in LEAST else size for size in operand.shape]
        self._graph.input.append(
            helper.make_tensor_value_info(name, graphs.onnx_type(operand.dtype), shape)
        )
        return name

    def _operands(self, wanted):
        sizes, names = [dict(letters) for letters in self._sizes], {}
        if self._results:
            x = (
                self._results[-1]
                if self._random.random() < 0.6
                else self._random.choice(self._results)
            )
            if fitting := [key for key, operand in wanted.items() if self._can_feed(x, operand)]:
                key = fitting[0] if self._random.random() < 0.7 else self._random.choice(fitting)
                names[key] = self._feed(x, wanted[key], sizes)
        return [names.get(key) or self._input(operand, sizes) for key, operand in wanted.items()]

    def _try_case(self):
        kind = self._random.choice(KINDS)
        position = self._random.choice([i for i, case in enumerate(CASES) if case.kind == kind])
        function, oracle = prepared(position)
        wanted = CASES[position].inputs()
        inputs = self._operands(wanted)

        def compute(*arrays):
            dense = (np.array(array, order="C") for array in arrays)
            return list(oracle(dict(zip(wanted, dense, strict=True))).values())

        try:
            outputs = self._run(compute, inputs, len(function.output))
        except Exception:  # A case need not be valid at sizes other than the table's.
            return
        self._functions[function.name] = function
        self._graph.node.append(helper.make_node(function.name, inputs, outputs, domain="cases"))
        self._results += outputs
        self.cases.append(CASES[position])
