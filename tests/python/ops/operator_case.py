"""The language of the operator tables: one operator, its operands, and the sizes to run it at.

In a shape, a letter is a size that changes from call to call:

    a, b   anything, 0 and 1 included
    p, q   at least 1
    h, w   at least 7, so that any window fits
"""

import importlib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as onnxruntime_errors
from packaging.version import Version

from graphs import Graph
from oracles import onnx_reference, onnx_runtime

# ONNX Runtime runs the later operators through their functions, which refuse an empty sequence.
NEWEST_OPSET_OF_ONNX_RUNTIME = 26
# The oldest releases that know every case.
PEERS = {onnx: "1.24", onnxruntime: "1.32"}

SIZES = [
    {"a": 3, "b": 17, "p": 5, "q": 9, "h": 9, "w": 12},
    {"a": 1, "b": 1, "p": 1, "q": 1, "h": 7, "w": 7},
    {"a": 0, "b": 2, "p": 2, "q": 8, "h": 8, "w": 8},
    {"a": 2, "b": 0, "p": 16, "q": 1, "h": 7, "w": 19},
    {"a": 7, "b": 33, "p": 13, "q": 35, "h": 16, "w": 11},
]


@dataclass(frozen=True)
class Input:
    """A graph input. Its elements are drawn from `values` if given, else from [low, high]."""

    dtype: str
    shape: tuple
    low: float = -3
    high: float = 3
    values: tuple = ()

    def between(self, low, high):
        return replace(self, low=low, high=high)

    def among(self, *values):
        return replace(self, values=values)

    def sized(self, sizes):
        return [sizes.get(size, size) for size in self.shape]

    def draw(self, random, sizes):
        shape, kind = self.sized(sizes), np.dtype(self.dtype).kind
        if self.values:
            array = random.choice(np.array(self.values, self.dtype), shape)
        elif kind == "b":
            array = random.integers(0, 2, shape)
        elif kind in "iu":
            low = max(self.low, np.iinfo(self.dtype).min)
            array = random.integers(low, self.high, shape, self.dtype, endpoint=True)
        else:
            array = random.uniform(self.low, self.high, shape)
        return np.asarray(array).astype(self.dtype)

    def __str__(self):
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


def tensor(dtype, *shape):
    return Input(dtype, shape)


def f32(*shape):
    return Input("float32", shape).between(-2, 2)


def weights(*shape, dtype="float32"):
    """A constant, scaled so that long sums of products stay near 1."""
    return np.random.default_rng(shape).normal(0, 0.25, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


@dataclass(frozen=True)
class Case:
    """An operand is an Input, a constant array, "" if left out, or another Case."""

    kind: str
    operands: tuple
    attributes: dict = field(default_factory=dict)
    opset: int = 20
    output_count: int = 1
    # Whether the case may compile more than once: its meaning depends on a size, or it has a body.
    guarded: bool = False
    # Gives the expected output from the inputs, where neither ONNX implementation will do.
    numpy: object = None

    def model(self, sizes):
        """The model's bytes, with the letters in `sizes` fixed and the others symbolic."""
        graph = Graph(self.opset)
        for name, operand in self.inputs().items():
            graph.input(name, operand.dtype, operand.sized(sizes))
        return graph.finish(*self._add_to(graph, "x"))

    def inputs(self, prefix="x"):
        found = {}
        for index, operand in enumerate(self.operands):
            if isinstance(operand, Input):
                found[f"{prefix}{index}"] = operand
            elif isinstance(operand, Case):
                found |= operand.inputs(f"{prefix}{index}")
        return found

    def draw(self, sizes):
        random = np.random.default_rng(list(sizes.values()))
        return {name: operand.draw(random, sizes) for name, operand in self.inputs().items()}

    def oracle(self):
        model = self.model({})
        if self.numpy:
            (output,) = onnx.load_from_string(model).graph.output
            return lambda inputs: {output.name: np.asarray(self.numpy(*inputs.values()))}
        if any(operand.dtype == "bfloat16" for operand in self.inputs().values()):
            return onnx_reference(model)
        if self.opset > NEWEST_OPSET_OF_ONNX_RUNTIME:
            return onnx_reference(model)
        try:
            return onnx_runtime(model)
        except onnxruntime_errors.NotImplemented:
            return onnx_reference(model)

    def _add_to(self, graph, prefix):
        operands = list(self.operands)
        for index, operand in enumerate(operands):
            if isinstance(operand, Input):
                operands[index] = f"{prefix}{index}"
            elif isinstance(operand, Case):
                (operands[index],) = operand._add_to(graph, f"{prefix}{index}")
        return graph.node(self.kind, operands, self.attributes, self.output_count)

    def __str__(self):
        words = [_describe(operand) for operand in self.operands]
        words += [f"{name}={_describe(value)}" for name, value in self.attributes.items()]
        return f"{self.kind}({','.join(words)})".replace(" ", "")


def _describe(value):
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if isinstance(value, np.ndarray | np.generic):
        short = value.ndim == 0 or (value.size <= 8 and value.dtype.kind != "f")
        return str(value.tolist()) if short else f"constant{list(value.shape)}"
    return str(value)


def op(kind, *operands, opset=20, outputs=1, guarded=False, numpy=None, **attributes):
    return Case(kind, operands, attributes, opset, outputs, guarded, numpy)


def _suits_older_peers(case):
    # ONNX Runtime 1.30 gives other results for a past that has a `past_sequence_length`.
    if case.kind == "com.microsoft.MultiHeadAttention" and len(case.operands) > 8:
        return False
    try:
        case.oracle()
    except Exception:
        return False
    return True


@cache
def all_cases():
    """The cases of every table. A table is a file in the folder cases/.

    The bundle of `make gpu-check` may meet older peers than those of requirements-dev.txt, and then
    has only the cases that those peers know.
    """
    tables = sorted(path.stem for path in Path(__file__).with_name("cases").glob("*.py"))
    cases = [case for table in tables for case in importlib.import_module(table).CASES]
    is_older = any(Version(peer.__version__) < Version(pin) for peer, pin in PEERS.items())
    return list(filter(_suits_older_peers, cases)) if is_older else cases
