"""Splits a traced graph into segments for Frit, and the nodes that stay in PyTorch.

A view, or arithmetic on sizes, belongs to neither side: each side that reads it computes it for
itself. So an output that is a view shares its base's memory, as it does in eager mode.
"""

import operator
from collections.abc import Collection
from typing import Any

import torch

from frit._torch.builder import RESTATEMENTS, SIZE_QUERIES, is_bookkeeping, overloads
from frit._torch.formulas import python_function
from frit._torch.metadata import (
    Node,
    TensorType,
    is_formula,
    is_view,
    symbols_in,
    type_of,
)
from frit._torch.segment import Segment, Settings
from frit._torch.support import Support, crosses_devices, device_of, needed_symbols

# Reading a number and checking a condition are PyTorch's work by nature, and need no warning.
_HOST_WORK = frozenset(
    overloads("_local_scalar_dense _assert_scalar _assert_async _assert_async.msg")
)
_TRANSFERS = frozenset(overloads("_to_copy copy"))


class Partition:
    """`module` computes what the traced module does. `weights` are positions among the inputs."""

    def __init__(self, traced: Any, weights: Collection[int], settings: Settings) -> None:
        #: The operators that run in PyTorch, each with the reason if Frit has the operator.
        self.left: dict[str, str] = {}
        self._settings = settings
        self._support = Support()
        self._outer = torch.fx.Graph()
        #: The traced nodes whose values PyTorch has, and the outer graph's node for each.
        self._placed: dict[Node, Node] = {}
        #: The views and sizes, which are computed where they are read.
        self._shared: set[Node] = set()
        #: The nodes of the segment so far.
        self._pending: dict[Node, None] = {}
        #: For each symbol, the node that has its value, and an axis if that node is a tensor.
        self._symbols: dict[Any, tuple[Node, int | None]] = {}
        self._positions = {node: position for position, node in enumerate(traced.graph.nodes)}

        inputs = traced.graph.find_nodes(op="placeholder")
        self._weights = {inputs[position] for position in weights}
        for node in traced.graph.nodes:
            self._visit(node)
        self.module = torch.fx.GraphModule(traced, self._outer)

    def _visit(self, node: Node) -> None:
        type_of(node)  # Fixes the type while the symbols have their present names.
        is_settled = node in self._pending or node in self._placed or node in self._shared
        if is_settled or node.target in RESTATEMENTS:
            return
        is_part = node.target is operator.getitem
        if node.op == "get_attr":
            self._weights.add(node)
        if node.op != "call_function":
            self._run_in_pytorch(node)
        elif is_bookkeeping(node) or (is_part and node.args[0] in self._shared):
            self._shared.add(node)
        elif is_part or node.target in _HOST_WORK:
            self._run_in_pytorch(node)
        elif (refusal := self._support.refusal(node, self._symbols)) is not None:
            if node.target not in _TRANSFERS or not crosses_devices(node):
                self.left.setdefault(_operator_name(node), refusal)
            self._run_in_pytorch(node)
        elif is_view(node):
            self._shared.add(node)
        else:
            self._run_in_frit(node)

    def _run_in_frit(self, node: Node) -> None:
        if self._pending and device_of(next(iter(self._pending))) != device_of(node):
            self._end_segment()
        self._pending[node] = None
        if isinstance(type_of(node), tuple):
            self._pending |= dict.fromkeys(user for user in node.users if user.users)
            self._shared |= {user for user in node.users if not user.users}

    def _run_in_pytorch(self, node: Node) -> None:
        """PyTorch's nodes keep their order, and go before the segment if they do not need it."""
        self._placed[node] = self._outer.node_copy(node, self._in_pytorch)
        self._placed[node].meta = {}
        described = type_of(node)
        if isinstance(described, TensorType):
            for axis, size in enumerate(described.shape):
                if is_formula(size) and size.is_Symbol:
                    self._symbols.setdefault(size, (node, axis))
        elif is_formula(described) and described.is_Symbol:
            self._symbols[described] = node, None

    def _in_pytorch(self, node: Node) -> Node:
        if node in self._pending:
            self._end_segment()
        elif node in self._placed:
            pass
        elif node.target in SIZE_QUERIES and self._is_known(type_of(node)):
            symbols = sorted(symbols_in(type_of(node)), key=str)
            formula = python_function(symbols, type_of(node))
            self._placed[node] = self._outer.call_function(formula, self._values_of(symbols))
        else:
            self._run_in_pytorch(node)
        return self._placed[node]

    def _is_known(self, size: Any) -> bool:
        return all(symbol in self._symbols for symbol in symbols_in(size))

    def _values_of(self, symbols: list[Any]) -> tuple[Node, ...]:
        return tuple(
            self._placed[node]
            if axis is None
            else self._outer.call_method("size", (self._placed[node], axis))
            for node, axis in map(self._symbols.__getitem__, symbols)
        )

    def _is_read_outside(self, node: Node) -> bool:
        for user in node.users:
            if user in self._pending or user.target in RESTATEMENTS:
                continue
            if user.target in SIZE_QUERIES and self._is_known(type_of(user)):
                continue
            # A view that is yet to be visited may turn out to run in PyTorch.
            if user not in self._shared or self._is_read_outside(user):
                return True
        return False

    def _end_segment(self) -> None:
        nodes, inputs = set(self._pending), set()
        unvisited = list(nodes)
        while unvisited:
            for operand in unvisited.pop().all_input_nodes:
                if operand in nodes or not isinstance(type_of(operand), TensorType | tuple):
                    continue
                if operand in self._shared:
                    nodes.add(operand)
                    unvisited.append(operand)
                else:
                    inputs.add(operand)
        tensors = [node for node in self._pending if isinstance(type_of(node), TensorType)]
        outputs = [node for node in tensors if self._is_read_outside(node)]
        self._pending = {}
        if outputs:
            in_order = self._positions.__getitem__
            self._call_segment(sorted(nodes, key=in_order), sorted(inputs, key=in_order), outputs)

    def _call_segment(self, nodes: list[Node], inputs: list[Node], outputs: list[Node]) -> None:
        calls = [node for node in nodes if node.target is not operator.getitem]
        symbols = sorted(set().union(*map(needed_symbols, calls)), key=str)
        weights = [x for x in inputs if x in self._weights and not symbols_in(type_of(x))]
        others = [x for x in inputs if x not in weights]
        segment = Segment(nodes, weights, others, symbols, outputs, self._settings)
        tensors = ([self._placed[node] for node in group] for group in (weights, others))
        call = self._outer.call_function(segment.run, (*tensors, self._values_of(symbols)))
        for position, node in enumerate(outputs):
            self._placed[node] = self._outer.call_function(operator.getitem, (call, position))


def _operator_name(node: Node) -> str:
    """PyTorch wraps an operator that mutates or has effects, and passes it as an argument."""
    wrapped = (each for each in node.args if isinstance(each, torch._ops.OpOverload))
    return str(next(wrapped, node.target))
