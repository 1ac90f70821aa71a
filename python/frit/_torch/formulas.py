"""PyTorch's symbolic numbers, which are SymPy formulas, as values of a graph or as Python code."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter

from frit import ops
from frit._errors import UnsupportedError
from frit._graph import Graph, Value
from frit._torch.metadata import Size, is_formula


def _real(x: Value) -> Value:
    return x if x.dtype == np.float64 else ops.cast(x, "float64")


def _whole(x: Value) -> Value:
    return ops.cast(x, "int64")  # type: ignore[no-any-return]


def _floor_divide(a: Value, b: Value) -> Value:
    return (a - a % b) / b


def _folded(op: str) -> Callable[..., Value]:
    return lambda *operands: functools.reduce(functools.partial(ops.call, op), operands)


# By the name of SymPy's class. The operands are all int64, all float64 or all bool.
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _folded(name) for name in ["Add", "Mul", "Max", "Min", "And", "Or"]},
    "Not": lambda x: ~x,
    "Abs": abs,
    "Identity": lambda x: x,
    "FloorDiv": _floor_divide,
    "CleanDiv": lambda a, b: a / b,
    "CeilDiv": lambda a, b: -_floor_divide(-a, b),
    "Mod": lambda a, b: a % b,
    "PythonMod": lambda a, b: a % b,
    "PowByNatural": lambda a, b: a**b,
    "FloatPow": lambda a, b: _real(a) ** _real(b),
    "IntTrueDiv": lambda a, b: _real(a) / _real(b),
    "FloatTrueDiv": lambda a, b: _real(a) / _real(b),
    "ToFloat": _real,
    "TruncToInt": _whole,
    "FloorToInt": lambda x: _whole(ops.floor(_real(x))),
    "CeilToInt": lambda x: _whole(ops.ceil(_real(x))),
    "RoundToInt": lambda x: _whole(ops.round(_real(x))),
    "OpaqueUnaryFn_sqrt": lambda x: ops.sqrt(_real(x)),
    "Equality": lambda a, b: a == b,
    "Unequality": lambda a, b: a != b,
    "LessThan": lambda a, b: a <= b,
    "StrictLessThan": lambda a, b: a < b,
    "GreaterThan": lambda a, b: a >= b,
    "StrictGreaterThan": lambda a, b: a > b,
}


class Formulas:
    """Builds each formula once in a graph, as a vector of one element."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._values: dict[Any, Value] = {}
        #: The tensor and the axis that first had each symbolic size.
        self._axes: dict[Any, tuple[Value, int]] = {}

    def copy(self) -> "Formulas":
        """For a body, whose values must not be used outside it."""
        other = Formulas(self._graph)
        other._values, other._axes = dict(self._values), dict(self._axes)
        return other

    def knows(self, symbol: Any) -> bool:
        return symbol in self._values or symbol in self._axes

    def learn_shape(self, tensor: Value, shape: Sequence[Size]) -> None:
        for axis, size in enumerate(shape):
            if is_formula(size):
                self._axes.setdefault(size, (tensor, axis))

    def learn_scalar(self, formula: Any, scalar: Value) -> None:
        if is_formula(formula) and not self.knows(formula):
            self._values[formula] = ops.reshape(scalar, [1])

    def vector(self, sizes: Iterable[Size | Value]) -> Value:
        sizes = list(sizes)
        if all(isinstance(size, int) for size in sizes):
            return self._graph.constant(np.array(sizes, np.int64))
        parts = [size if isinstance(size, Value) else self._element(size) for size in sizes]
        return parts[0] if len(parts) == 1 else ops.concat(parts, axis=0)

    def scalar(self, formula: Any) -> Value:
        return ops.squeeze(self._element(formula), [0])  # type: ignore[no-any-return]

    def _element(self, formula: Any) -> Value:
        formula = sympy.sympify(formula)
        if formula not in self._values:
            self._values[formula] = self._build(formula)
        return self._values[formula]

    def _build(self, formula: Any) -> Value:
        if formula.is_Integer:
            return self._graph.constant(np.array([int(formula)], np.int64))
        if formula.is_Number:
            return self._graph.constant(np.array([float(formula)]))
        if formula in (sympy.true, sympy.false):
            return self._graph.constant(np.array([bool(formula)]))
        # A formula of known symbols is spelled out, so that Frit sees how the sizes are related.
        is_known = all(map(self.knows, formula.free_symbols))
        if formula in self._axes and (formula.is_Symbol or not is_known):
            tensor, axis = self._axes[formula]
            return ops.shape(tensor, start=axis, end=axis + 1)  # type: ignore[no-any-return]
        if formula.is_Symbol:
            return self._solve(formula)
        return self._apply(formula)

    def _apply(self, formula: Any) -> Value:
        name = type(formula).__name__
        if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
            return _FUNCTIONS["Mul"](*[self._element(formula.base)] * int(formula.exp))
        if name == "FloorDiv" and all(operand.is_nonnegative for operand in formula.args):
            name = "CleanDiv"
        if name not in _FUNCTIONS:
            raise UnsupportedError(f"the formula {formula}")
        operands = [self._element(operand) for operand in formula.args]
        if any(operand.dtype == np.float64 for operand in operands):
            if name in ("FloorDiv", "CleanDiv", "CeilDiv"):
                raise UnsupportedError(f"the formula {formula}")
            operands = [_real(operand) for operand in operands]
        return _FUNCTIONS[name](*operands)

    def _solve(self, symbol: Any) -> Value:
        """An exported program's inputs may have only sizes such as 2 * symbol + 1."""
        for size, (tensor, axis) in self._axes.items():
            if line := as_line(size, symbol):
                value: Value = ops.shape(tensor, start=axis, end=axis + 1)
                return (value - line[1]) / line[0]
        raise UnsupportedError(f"the size {symbol}, which no input gives")


def as_line(size: Any, symbol: Any) -> tuple[int, int] | None:
    """The whole numbers a and b for which the size is a * symbol + b, if there are any."""
    offset, term = size.as_coeff_Add()
    factor, rest = term.as_coeff_Mul()
    is_line = rest == symbol and factor.is_Integer and offset.is_Integer
    return (int(factor), int(offset)) if is_line else None


def python_source(described: Any) -> str:
    """The expression for a number, a formula, or nested tuples of these."""
    if isinstance(described, tuple | list):
        return f"({''.join(f'{python_source(part)}, ' for part in described)})"
    return str(PythonPrinter().doprint(described)) if is_formula(described) else repr(described)


def python_function(symbols: Sequence[Any], described: Any) -> Callable[..., Any]:
    """A function from the symbols' values. SymPy's own substitution takes milliseconds."""
    source = f"lambda {', '.join(map(str, symbols))}: {python_source(described)}"
    function: Callable[..., Any] = eval(source, {"math": math, "torch": torch})
    function.__name__, function.__module__ = "formula", __name__
    return function
