"""Adds the nodes of an FX graph to a Frit graph, and has the helpers that mappings share."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch.utils.dlpack import to_dlpack

from frit import ops
from frit._errors import InputError, ModelError, UnsupportedError
from frit._graph import Graph, Value
from frit._torch.digest import borrowed
from frit._torch.dtypes import arithmetic_dtype, dtype_of, name_of
from frit._torch.formulas import Formulas
from frit._torch.metadata import (
    Node,
    Opaque,
    Shape,
    Size,
    TensorType,
    attribute_of,
    is_formula,
    is_scalar,
    leaves,
    type_of,
)

#: Takes a builder and all the arguments of the operator's schema, in order. Gives a Value, an
#: Operand, or a list of these, in which a result that Frit does not compute is None or missing. The
#: builder casts each result to the dtype that PyTorch expects.
Mapping = Callable[..., Any]
MAPPINGS: dict[Any, Mapping] = {}

_Function = TypeVar("_Function", bound=Mapping)


def maps(names: str) -> Callable[[_Function], _Function]:
    """Registers a mapping for overloads of ATen, such as "relu add.Tensor".

    An overload that this release of PyTorch lacks is passed over.
    """

    def register(mapping: _Function) -> _Function:
        MAPPINGS.update(dict.fromkeys(overloads(names), mapping))
        return mapping

    return register


def overloads(names: str) -> Iterator[Any]:
    for name in names.split():
        namespace, _, name = name.rpartition("::")
        packet, _, overload = name.partition(".")
        found = getattr(getattr(torch.ops, namespace or "aten"), packet, None)
        if found is not None and (overload or "default") in found.overloads():
            yield getattr(found, overload or "default")


class HostArray:
    """Lends a tensor of the CPU's to Frit, in a twentieth of the time of its own `__dlpack__`."""

    __slots__ = ("_tensor",)

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor

    def __dlpack__(self, **_: object) -> object:
        return to_dlpack(self._tensor)


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor of the FX graph, with the dtype and the shape that PyTorch gives it."""

    value: Any
    dtype: torch.dtype
    shape: Shape
    #: The operand that this one is a reshape of.
    source: "Operand | None" = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, dim: int) -> int:
        """PyTorch lets a scalar have the axes 0 and -1."""
        return dim % max(self.rank, 1)

    def forms(self) -> list["Operand"]:
        """The same elements in each shape that they have had, from the latest back."""
        return [self, *(self.source.forms() if self.source else [])]


class Builder:
    """Raises UnsupportedError for a node that has no mapping, or whose mapping refuses it."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.formulas = Formulas(self.graph)
        #: For each node so far: an Operand, or a list of them.
        self.values: dict[Node, Any] = {}
        #: The node that is being mapped.
        self.node: Node = None

    def add_input(self, name: str, node: Node, order: Sequence[int] | None = None) -> None:
        """Frit's input has the tensor's axes in the given order."""
        tensor = _checked(type_of(node))
        order = range(len(tensor.shape)) if order is None else order
        shape = [tensor.shape[axis] for axis in order]
        sizes = [str(size) if is_formula(size) else size for size in shape]
        value = self.graph.input(name, name_of(tensor.dtype), sizes)
        self.formulas.learn_shape(value, shape)
        value = transposed(value, inverse(order))
        self.values[node] = Operand(value, tensor.dtype, tensor.shape)

    def add_symbols(self, symbols: Iterable[Any]) -> list[Any]:
        """Adds an input for each symbol that no tensor's shape gives, and returns those symbols."""
        unknown = [symbol for symbol in symbols if not self.formulas.knows(symbol)]
        for symbol in unknown:
            value = self.graph.input(str(symbol), "int64" if symbol.is_integer else "float64", [])
            self.formulas.learn_scalar(symbol, value)
        return unknown

    def add_constant(self, node: Node, tensor: torch.Tensor) -> None:
        traced = _checked(type_of(node))
        if (traced.dtype, traced.shape) != (tensor.dtype, tuple(tensor.shape)):
            raise InputError(
                f"a weight is {tensor.dtype} {list(tensor.shape)}, but PyTorch traced it as"
                f" {traced.dtype} {list(traced.shape)}: call torch.compiler.reset()"
            )
        host = tensor.detach().cpu().resolve_neg()
        if torch._C._is_cow_tensor(host):
            place = host.storage_offset(), host.shape, host.stride()
            host = host.new_empty(0).set_(borrowed(host), *place)
        value = self.graph.constant(HostArray(host))
        self.values[node] = Operand(value, tensor.dtype, tuple(tensor.shape))

    def add_call(self, node: Node) -> None:
        if node.target is operator.getitem:
            self.values[node] = self.values[node.args[0]][node.args[1]]
            return
        if node.target not in MAPPINGS:
            raise UnsupportedError("")
        described = type_of(node)
        arguments = torch.fx.map_arg(arguments_of(node), self.argument)
        self.node = node
        results = MAPPINGS[node.target](self, *arguments)
        if not isinstance(described, tuple):
            self.values[node] = self._finish(results, described)
            return
        self.values[node] = finished = [None] * len(described)
        for position in used_results(node):
            if position >= len(results) or results[position] is None:
                raise UnsupportedError(f"its result number {position}")
            finished[position] = self._finish(results[position], described[position])

    def argument(self, node: Node) -> Any:
        """An Operand, a number, a formula or a subgraph."""
        described = type_of(node)
        if isinstance(described, TensorType | Opaque):
            _checked(described)
            return self.values[node]
        return described

    def inline(self, module: Any, operands: Sequence[Any]) -> list[Value]:
        """Adds the nodes of a subgraph, inside a body."""
        *nodes, output = module.graph.nodes
        given = iter(operands)
        with self._in_body():
            for node in nodes:
                described = type_of(node)
                if node.op == "placeholder":
                    self.values[node] = self._finish(next(given), described)
                elif node.op == "get_attr" and isinstance(described, TensorType):
                    self.add_constant(node, attribute_of(node))
                elif node.op == "call_function" and not is_bookkeeping(node):
                    self.add_call(node)
            return [self.value(self.argument(node)) for node in leaves(output.args[0])]

    @property
    def result(self) -> TensorType:
        """The type of the node's first result."""
        return _checked(leaves(type_of(self.node))[0])

    def is_used(self, position: int) -> bool:
        return position in used_results(self.node)

    def value(self, x: Any) -> Any:
        """An operand or a number as a value, with the dtype that it has."""
        if isinstance(x, Operand | Value):
            return x.value if isinstance(x, Operand) else x
        if is_formula(x):
            return self.formulas.scalar(x)
        if isinstance(x, complex) or (isinstance(x, int) and x.bit_length() > 63 and x != -(2**63)):
            raise UnsupportedError(f"the number {x}")
        return self.graph.constant(np.array(x))

    def cast(self, x: Any, dtype: torch.dtype) -> Any:
        """Converts an operand, a value or a number as PyTorch does."""
        value = self.value(x)
        current = x.dtype if isinstance(x, Operand) else dtype_of(value)
        if current == dtype:
            return value
        # Frit saturates, where PyTorch wraps a float that a narrow integer cannot hold.
        if current.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
            value = ops.cast(value, "int64")
        return ops.cast(value, name_of(dtype))

    def computed(self, x: Any, dtype: torch.dtype | None = None) -> Any:
        """An operand, ready for arithmetic in a dtype, which by default is the result's."""
        dtype = dtype or self.result.dtype
        return self.cast(self.cast(x, dtype) if dtype == torch.bool else x, arithmetic_dtype(dtype))

    def sizes(self, sizes: Iterable[Size]) -> Any:
        return self.formulas.vector(sizes)

    def full(self, shape: Iterable[Size], fill: Any, dtype: torch.dtype) -> Any:
        return ops.expand(self.cast(fill, dtype), self.sizes(shape))

    def arange(self, count: Size) -> Any:
        return ops.range(self.value(0), self.value(count), 1)

    def slice(self, value: Value, axis: int, start: Size, end: Size, step: Size = 1) -> Any:
        return ops.slice(value, self.sizes([start]), self.sizes([end]), [axis], self.sizes([step]))

    def reshaped(self, value: Value, shape: Iterable[Size]) -> Any:
        return ops.reshape(value, self.sizes(shape), allowzero=1)

    def reshape(self, x: Operand, shape: Sequence[Size]) -> Operand:
        """Undoes or merges the reshapes that came before."""
        shape, forms = tuple(shape), x.forms()
        for form in forms:
            if form.shape == shape:
                return form
        first = forms[-1]
        # PyTorch and Frit may spell one size differently, so Frit's own sizes are used if possible.
        foreign = [size for size in shape if is_formula(size) and size not in first.shape]
        sizes = []
        for size in shape:
            if is_formula(size) and size in first.shape:
                axis = first.shape.index(size)
                sizes.append(ops.shape(first.value, start=axis, end=axis + 1))
            else:
                sizes.append(-1 if foreign == [size] and 0 not in shape else size)
        return Operand(self.reshaped(first.value, sizes), x.dtype, shape, x)

    def _finish(self, result: Any, described: Any) -> Any:
        if is_scalar(described):
            self.formulas.learn_scalar(described, self.value(result))
        if not isinstance(described, TensorType | Opaque):
            return described
        tensor = _checked(described)
        value = self.cast(result, tensor.dtype)
        if not _may_match(value.shape, tensor.shape):
            raise ModelError(f"Frit's result has the shape {value.shape}, not {tensor.shape}")
        self.formulas.learn_shape(value, tensor.shape)
        if isinstance(result, Operand) and value is result.value and result.shape == tensor.shape:
            return result
        return Operand(value, tensor.dtype, tensor.shape)

    @contextlib.contextmanager
    def _in_body(self) -> Iterator[None]:
        outer = self.formulas, self.node
        self.formulas = self.formulas.copy()
        try:
            yield
        finally:
            self.formulas, self.node = outer


def transposed(value: Value, order: Sequence[int]) -> Any:
    return value if list(order) == sorted(order) else ops.transpose(value, perm=list(order))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def static(what: str, *numbers: Any) -> list[Any]:
    """For what Frit takes as an attribute."""
    if any(map(is_formula, numbers)):
        raise UnsupportedError(f"a symbolic {what}")
    return list(numbers)


def arguments_of(node: Node) -> tuple[Any, ...]:
    """In the order of the operator's schema, with the defaults filled in."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return tuple(node.args)
    rest = node.target._schema.arguments[len(node.args) :]
    return (*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest))


def used_results(node: Node) -> list[int]:
    if all(user.target is operator.getitem for user in node.users):
        return sorted({user.args[1] for user in node.users if user.users})
    return list(range(len(type_of(node))))


SIZE_QUERIES = frozenset(overloads("sym_size.int sym_stride.int sym_numel sym_storage_offset"))
# These state what the traced types say already.
RESTATEMENTS = frozenset(
    overloads("_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size")
)


def is_bookkeeping(node: Node) -> bool:
    """Whether the node only computes with sizes, so that its formula says all there is to say."""
    if node.target in SIZE_QUERIES or node.target in RESTATEMENTS:
        return True
    operands = [type_of(each) for each in node.all_input_nodes]
    is_python = not isinstance(node.target, torch._ops.OperatorBase)
    return is_python and is_scalar(type_of(node)) and all(map(is_scalar, operands))


def _checked(described: Any) -> TensorType:
    if isinstance(described, Opaque):
        raise UnsupportedError(described.description)
    name_of(described.dtype)
    return described  # type: ignore[no-any-return]


def _may_match(inferred: Sequence[Any] | None, traced: Shape) -> bool:
    if inferred is None or len(inferred) != len(traced):
        return inferred is None
    pairs = zip(inferred, traced, strict=True)
    return all(a == b for a, b in pairs if isinstance(a, int) and isinstance(b, int))
