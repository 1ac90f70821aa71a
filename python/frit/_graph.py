"""Building a graph in code."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from frit import _core
from frit._errors import InputError
from frit._functions import function_for
from frit._model import Model
from frit._numbers import constant_array
from frit._options import Options
from frit._ports import TensorInfo


class Value:
    """A value of a graph, made by a `Graph` or by a function of `frit.ops`.

    Python's operators add nodes, with a value, an array or a number on either side. The operators
    have ONNX's meanings: `/` truncates integers, `%` is for integers, and `&`, `|`, `^` and `~` are
    for bools.
    """

    __slots__ = ("_core",)
    # With this set to None, NumPy leaves `array + value` to the value.
    __array_ufunc__ = None

    def __init__(self, core: _core.Value) -> None:
        self._core = core

    @property
    def graph(self) -> Graph:
        return Graph._of(self._core.graph())

    @property
    def node(self) -> Node | None:
        """The node that computes this value. None for an input or a constant."""
        node = self._core.node()
        return None if node is None else Node(node)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """The inferred dtype.

        None only downstream of an input of unknown rank, or of branches whose results differ in
        rank.
        """
        return self._core.dtype()

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """The inferred shape, or None if even the rank is unknown.

        A size is a number or a formula, such as "2*batch".
        """
        return self._core.shape()

    @property
    def layout(self) -> str:
        """What the value's axes mean, a capital letter for each, such as "NHWC". May be empty."""
        return self._core.layout()

    def with_layout(self, layout: str) -> Value:
        """The same value, as an operand that has this layout. No element moves."""
        return Value(self._core.with_layout(layout))

    def __repr__(self) -> str:
        shape = "of unknown rank" if self.shape is None else list(self.shape)
        words = [self.dtype, shape, self.layout or None]
        return f"<frit.Value {' '.join(str(word) for word in words if word is not None)}>"

    def __bool__(self) -> bool:
        raise InputError(
            "a frit.Value has no truth until its graph runs: use frit.cond or frit.while_loop "
            "in place of `if` and `while`, and &, | and ~ in place of `and`, `or` and `not`"
        )

    def __hash__(self) -> int:
        return id(self)

    def __add__(self, other: object) -> Value:
        return _binary("Add", self, other)

    def __radd__(self, other: object) -> Value:
        return _binary("Add", other, self)

    def __sub__(self, other: object) -> Value:
        return _binary("Sub", self, other)

    def __rsub__(self, other: object) -> Value:
        return _binary("Sub", other, self)

    def __mul__(self, other: object) -> Value:
        return _binary("Mul", self, other)

    def __rmul__(self, other: object) -> Value:
        return _binary("Mul", other, self)

    def __truediv__(self, other: object) -> Value:
        return _binary("Div", self, other)

    def __rtruediv__(self, other: object) -> Value:
        return _binary("Div", other, self)

    def __mod__(self, other: object) -> Value:
        return _binary("Mod", self, other)

    def __rmod__(self, other: object) -> Value:
        return _binary("Mod", other, self)

    def __pow__(self, other: object) -> Value:
        return _binary("Pow", self, other)

    def __rpow__(self, other: object) -> Value:
        # Pow's result has the dtype of its base, and `2 ** x` must not truncate.
        if isinstance(other, int | float) and self.dtype is not None and "float" in self.dtype.name:
            other = np.asarray(other, self.dtype)
        return _binary("Pow", other, self)

    def __matmul__(self, other: object) -> Value:
        return _binary("MatMul", self, other)

    def __rmatmul__(self, other: object) -> Value:
        return _binary("MatMul", other, self)

    def __and__(self, other: object) -> Value:
        return _binary("And", self, other)

    def __rand__(self, other: object) -> Value:
        return _binary("And", other, self)

    def __or__(self, other: object) -> Value:
        return _binary("Or", self, other)

    def __ror__(self, other: object) -> Value:
        return _binary("Or", other, self)

    def __xor__(self, other: object) -> Value:
        return _binary("Xor", self, other)

    def __rxor__(self, other: object) -> Value:
        return _binary("Xor", other, self)

    def __lt__(self, other: object) -> Value:
        return _binary("Less", self, other)

    def __le__(self, other: object) -> Value:
        return _binary("LessOrEqual", self, other)

    def __gt__(self, other: object) -> Value:
        return _binary("Greater", self, other)

    def __ge__(self, other: object) -> Value:
        return _binary("GreaterOrEqual", self, other)

    def __eq__(self, other: object) -> Value:  # type: ignore[override]
        return _binary("Equal", self, other)

    def __ne__(self, other: object) -> Value:  # type: ignore[override]
        equal = _binary("Equal", self, other)
        return ~equal if isinstance(equal, Value) else equal

    def __neg__(self) -> Value:
        return _apply("Neg", self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return _apply("Abs", self)

    def __invert__(self) -> Value:
        return _apply("Not", self)


def _apply(op: str, *operands: object) -> Value:
    result: Value = function_for(op)(*operands)
    return result


def _binary(op: str, left: object, right: object) -> Value:
    operands = []
    for side in (left, right):
        is_operand = isinstance(side, Value | int | float | np.generic)
        if not is_operand and not hasattr(side, "__dlpack__"):
            return NotImplemented  # type: ignore[no-any-return]
        # `x / np.sqrt(2)` has a number in mind, although NumPy gives a float64.
        operands.append(float(side) if isinstance(side, float) else side)
    return _apply(op, *operands)


class Node:
    """A node of a graph. Two handles of one node are equal."""

    __slots__ = ("_core",)

    def __init__(self, core: _core.Node) -> None:
        self._core = core

    @property
    def name(self) -> str:
        """The node's name, which is unique in its graph."""
        return self._core.name()

    @property
    def op(self) -> str:
        """The operator's full name."""
        return self._core.op()

    @property
    def attributes(self) -> Mapping[str, Any]:
        return MappingProxyType(self._core.attributes())

    @property
    def operands(self) -> list[Value | None]:
        """Each operand, with the layout that it was passed with, or None if it was left out."""
        return [None if value is None else Value(value) for value in self._core.operands()]

    @property
    def results(self) -> list[Value]:
        return [Value(value) for value in self._core.results()]

    @property
    def tags(self) -> Mapping[str, Any]:
        """The user's own attributes, as `set_tag` has set them. Frit gives them no meaning."""
        return MappingProxyType(self._core.tags())

    def set_tag(self, name: str, value: object) -> None:
        """A tag is an int, a float, a str, a list of one of these, a dtype or an array."""
        self._core.set_tag(name, value)

    @property
    def predecessors(self) -> list[Node]:
        """The nodes that `run_after` has made this node wait for."""
        return [Node(node) for node in self._core.predecessors()]

    def run_after(self, earlier: Node) -> None:
        """Makes this node wait for an earlier node, which then runs whenever this node runs."""
        if not isinstance(earlier, Node):
            raise InputError(f"run_after needs a frit.Node, not {type(earlier).__name__}")
        self._core.run_after(earlier._core)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return NotImplemented
        return self.name == other.name and self.results[0].graph == other.results[0].graph

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<frit.Node {self.name!r} ({self.op})>"


class Graph:
    """A graph under construction. Only one thread may use it at a time.

    Each call checks its arguments and infers its results' types immediately. A call that fails
    leaves the graph as it was.
    """

    __slots__ = ("_core",)

    def __init__(self) -> None:
        self._core = _core.Graph()

    @classmethod
    def _of(cls, core: _core.Graph) -> Graph:
        graph = cls.__new__(cls)
        graph._core = core
        return graph

    def input(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Sequence[int | str | None] | None = None,
        layout: str = "",
    ) -> Value:
        """Adds an input.

        Args:
            dtype: A name such as "float32", or a NumPy dtype.
            shape: A size is a number, a name, or None. Sizes with one name are expected to be
                equal. Without a shape, even the rank is unknown.
            layout: What the input's axes mean, such as "NHWC".
        """
        return Value(self._core.input(name, dtype, shape, layout))

    def constant(self, array: object, dtype: DTypeLike | None = None) -> Value:
        """Copies an array, a number or nested lists of numbers.

        Without a `dtype`, an array keeps its dtype, ints become int64 and floats become float32.
        """
        return Value(self._core.constant(constant_array(array, dtype)))

    def call(self, op: str, /, *operands: object, **attributes: object) -> Any:
        """As `frit.ops.call`, but adds a node to this graph even if no operand is a value."""
        values = (*operands, *attributes.values())
        return _core.call_in(self._core, function_for(op), values, tuple(attributes))

    def output(self, name: str, value: object) -> None:
        """Adds an output: a value, an array or a number."""
        self._core.output(name, value)

    @property
    def inputs(self) -> list[TensorInfo]:
        return [TensorInfo(*row) for row in self._core.inputs()]

    @property
    def outputs(self) -> list[TensorInfo]:
        return [TensorInfo(*row) for row in self._core.outputs()]

    @property
    def nodes(self) -> list[Node]:
        """All the nodes, including the nodes inside bodies, in the order of their addition."""
        return [Node(node) for node in self._core.nodes()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes standard ONNX where ONNX can express the graph, and otherwise "frit" operators."""
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"a graph is saved to a path, not to {type(path).__name__}")
        self._core.save(path)

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return self._core.to_bytes()

    def __eq__(self, other: object) -> bool:
        return self._core.is_same(other._core) if isinstance(other, Graph) else NotImplemented

    def __hash__(self) -> int:
        # Handles of one graph are equal, and all else about a graph may change.
        return 0


def load_graph(model: str | os.PathLike[str] | bytes) -> Graph:
    """Reads an ONNX model as a graph that can be looked at, added to, saved and compiled."""
    if isinstance(model, bytes):
        return Graph._of(_core.load_graph_bytes(model))
    if isinstance(model, str | os.PathLike):
        return Graph._of(_core.load_graph_file(model))
    raise InputError(f"a model must be a path or bytes, not {type(model).__name__}")


def compile(
    graph: Graph,
    *,
    threads: int = 0,
    max_variants: int = 8,
    optimize: bool = True,
    disable_passes: Iterable[str] = (),
    seed: int = 0,
    memory_limit: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    require_device: bool = True,
    skip_padding: bool = False,
    flush_subnormals: bool = False,
) -> Model:
    """Compiles a graph for the likely sizes, with the options of `load`.

    Later changes to the graph do not affect the model.
    """
    if not isinstance(graph, Graph):
        raise InputError(f"compile needs a frit.Graph, not {type(graph).__name__}")
    options = Options(
        threads,
        max_variants,
        optimize,
        disable_passes,
        seed,
        memory_limit,
        cache_dir,
        device,
        require_device,
        skip_padding,
        flush_subnormals,
    ).settled()
    return Model(_core.compile(graph._core, options.to_core()), options)
