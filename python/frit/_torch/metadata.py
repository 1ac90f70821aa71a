"""What PyTorch's tracing has found out about each node of an FX graph, as plain values."""

import operator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import sympy
import torch

#: An int, or a SymPy formula of the graph's symbols.
Size: TypeAlias = Any
Shape: TypeAlias = tuple[Size, ...]
Node: TypeAlias = Any

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_RESHAPES = (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default)
# Stands in for a size that depends on data, where only the order of strides matters.
_TYPICAL_SIZE = 64


@dataclass(frozen=True)
class TensorType:
    dtype: torch.dtype
    device: torch.device
    shape: Shape
    strides: Shape
    #: None for an input and its views, since PyTorch does not guard an input's offset.
    offset: Size | None
    #: The axes from the outermost in memory to the innermost.
    order: tuple[int, ...]

    @property
    def is_row_major(self) -> bool:
        return self.order == tuple(range(len(self.shape)))

    @property
    def is_dense(self) -> bool:
        """Whether the elements are known to fill their memory, in some order of the axes."""
        expected = 1
        for axis in reversed(self.order):
            if self.shape[axis] != 1 and sympy.expand(self.strides[axis] - expected) != 0:
                return False
            expected *= self.shape[axis]
        return True


@dataclass(frozen=True)
class Opaque:
    """A value that Frit cannot hold, such as a sparse tensor."""

    description: str


def type_of(node: Node) -> Any:
    """A TensorType, a number, a formula, an Opaque, None, or a tuple of these.

    The first answer is kept, because PyTorch may go on to rename symbols after a backend returns.
    """
    if "frit_type" not in node.meta:
        described = _describe(_traced_value(node), _views_an_input(node))
        plainer = node.graph.owning_module.meta.setdefault("frit_plainer_sizes", {})
        if node.target in _RESHAPES and isinstance(described, TensorType):
            plainer |= _stated_sizes(described.shape, node.args[1])
        node.meta["frit_type"] = _respelled(described, plainer) if plainer else described
    return node.meta["frit_type"]


def is_formula(value: object) -> bool:
    return isinstance(value, sympy.Basic)


def is_scalar(value: object) -> bool:
    return isinstance(value, int | float) or is_formula(value)


def is_view(node: Node) -> bool:
    """Whether the node's result shares the memory of its first operand."""
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return isinstance(node.target, torch._ops.OpOverload) and bool(node.target.is_view)


def leaves(described: Any) -> list[Any]:
    if isinstance(described, tuple | list):
        return [leaf for part in described for leaf in leaves(part)]
    return [described]


def symbols_in(described: Any) -> set[Any]:
    """The symbols of formulas, and of tensors' shapes."""
    sizes = [leaf.shape if isinstance(leaf, TensorType) else leaf for leaf in leaves(described)]
    return {symbol for size in leaves(sizes) if is_formula(size) for symbol in size.free_symbols}


def attribute_of(node: Node) -> Any:
    """The tensor or the subgraph that a `get_attr` node names."""
    return operator.attrgetter(node.target)(node.graph.owning_module)


def _stated_sizes(traced: Shape, stated: Any) -> dict[Any, Any]:
    """Where a view splits n into n // 7 and 7, PyTorch spells the second size n // (n // 7).

    Such formulas multiply in each layer, and would hide from Frit that the size is a number.
    """
    return {
        size: sympy.Integer(number)
        for size, number in zip(traced, stated, strict=True)
        if is_formula(size) and not size.is_Symbol and isinstance(number, int) and number > 0
    }


def _respelled(described: Any, plainer: dict[Any, Any]) -> Any:
    if isinstance(described, tuple):
        return tuple(_respelled(part, plainer) for part in described)
    if isinstance(described, TensorType):
        shape, strides = _respelled((described.shape, described.strides), plainer)
        return replace(described, shape=shape, strides=strides)
    if not isinstance(described, sympy.Expr):
        return described
    formula = described.xreplace(plainer)
    if not formula.is_Number:
        return formula
    return int(formula) if described.is_integer else float(formula)


def _traced_value(node: Node) -> Any:
    if node.op == "get_attr":
        return attribute_of(node)
    if node.target is operator.getitem and "val" not in node.meta:
        whole = _traced_value(node.args[0])
        return None if whole is None else whole[node.args[1]]
    return node.meta.get("val")


def _views_an_input(node: Node) -> bool:
    while is_view(node):
        node = node.args[0]
    return node.op in ("placeholder", "get_attr")


def _describe(value: Any, is_of_input: bool) -> Any:
    if isinstance(value, tuple | list):
        return tuple(_describe(part, is_of_input) for part in value)
    if value is None or isinstance(value, (int, float, *_SYMBOLIC)):
        return _formula(value)
    if isinstance(value, torch.fx.GraphModule):
        return value
    if not isinstance(value, torch.Tensor):
        return Opaque(f"a {type(value).__name__}")
    if value.layout != torch.strided or value.is_nested:
        return Opaque("a tensor that is sparse or nested")
    if value.is_neg() or value.is_conj():
        return Opaque("a tensor that is lazily negated or conjugated")
    return TensorType(
        value.dtype,
        value.device,
        tuple(map(_formula, value.shape)),
        tuple(map(_formula, value.stride())),
        None if is_of_input else _formula(value.storage_offset()),
        _memory_order(value),
    )


def _formula(number: Any) -> Any:
    if not isinstance(number, _SYMBOLIC):
        return number
    formula = number.node.expr
    return formula if formula.free_symbols else number.node.pytype(formula)


def _likely(size: Any) -> int:
    if isinstance(size, int):
        return size
    if size.node.hint is not None:
        return int(size.node.hint)
    formula = size.node.expr
    return int(formula.subs(dict.fromkeys(formula.free_symbols, _TYPICAL_SIZE)))


def _memory_order(tensor: Any) -> tuple[int, ...]:
    """An axis of size 1 or with a stride of 0 has no place in memory, and stays where it is."""
    strides = [_likely(stride) for stride in tensor.stride()]
    moving = [
        axis for axis, size in enumerate(tensor.shape) if _formula(size) != 1 and strides[axis] != 0
    ]
    places = dict(zip(moving, sorted(moving, key=lambda axis: -strides[axis]), strict=True))
    return tuple(places.get(axis, axis) for axis in range(tensor.ndim))
