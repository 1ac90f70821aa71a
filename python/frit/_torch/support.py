"""Decides which nodes Frit can run, by mapping each node in a graph of its own."""

from collections.abc import Container
from typing import Any

import torch

from frit._errors import ModelError, UnsupportedError
from frit._torch.builder import Builder, arguments_of, used_results
from frit._torch.mappings import MAPPINGS
from frit._torch.metadata import Node, TensorType, is_view, leaves, symbols_in, type_of


def result_types(node: Node) -> list[Any]:
    """The types of the results that are used."""
    described = type_of(node)
    if isinstance(described, tuple):
        return [described[position] for position in used_results(node)]
    return [described]


def needed_symbols(node: Node) -> set[Any]:
    """The symbols that must be known to map the node, and to allocate its results."""
    results = result_types(node)
    strides = [x.strides for x in results if isinstance(x, TensorType) and not is_view(node)]
    return symbols_in([results, strides, [type_of(each) for each in node.all_input_nodes]])


def device_of(node: Node) -> Any:
    tensors = (each for each in leaves(type_of(node)) if isinstance(each, TensorType))
    return next((tensor.device for tensor in tensors), None)


def crosses_devices(node: Node) -> bool:
    """A scalar on the CPU may be an operand on any device."""
    operands = (type_of(each) for each in node.all_input_nodes)
    return any(
        x.device != device_of(node) and (x.shape != () or x.device.type != "cpu")
        for x in operands
        if isinstance(x, TensorType)
    )


class Support:
    """Tries each kind of node once, since a model's layers are mostly alike."""

    def __init__(self) -> None:
        self._refusals: dict[Any, str | None] = {}

    def refusal(self, node: Node, known_symbols: Container[Any]) -> str | None:
        """Why Frit cannot run the node: "" if it lacks the operator, and None if it can."""
        if node.target not in MAPPINGS:
            return ""
        device = device_of(node)
        if device is not None and (device.type not in ("cpu", "cuda") or _is_amd(device)):
            return f"the device {device}"
        if crosses_devices(node):
            return "operands on another device"
        if not all(symbol in known_symbols for symbol in needed_symbols(node)):
            return "a size that depends on data"
        if not is_view(node) and any(_shows_its_storage(node, x) for x in result_types(node)):
            return "a result that does not fill its storage"
        arguments = torch.fx.map_arg(arguments_of(node), type_of)
        key = node.target, arguments, tuple(result_types(node)), _used(node)
        if key not in self._refusals:
            self._refusals[key] = _try_to_map(node)
        return self._refusals[key]


def _is_amd(device: Any) -> bool:
    return device.type == "cuda" and torch.version.hip is not None


def _used(node: Node) -> tuple[int, ...]:
    return tuple(used_results(node)) if isinstance(type_of(node), tuple) else ()


def _shows_its_storage(node: Node, result: Any) -> bool:
    """Frit gives a result its elements and strides, but no offset and nothing in its gaps."""
    if not isinstance(result, TensorType):
        return False
    pairs = zip(result.shape, result.strides, strict=True)
    if 0 not in result.shape and any(size != 1 and stride == 0 for size, stride in pairs):
        return True
    return _is_read_by_strides(node) and not (result.offset == 0 and result.is_dense)


def _is_read_by_strides(node: Node) -> bool:
    return any(
        "as_strided" in str(user.target) or (is_view(user) and _is_read_by_strides(user))
        for user in node.users
    )


def _try_to_map(node: Node) -> str | None:
    """A ModelError says that Frit's operator does not take what PyTorch's does."""
    builder = Builder()
    try:
        for operand in node.all_input_nodes:
            if isinstance(type_of(operand), TensorType):
                builder.add_input(operand.name, operand)
        builder.add_symbols(needed_symbols(node))
        builder.add_call(node)
    except (UnsupportedError, ModelError) as error:
        return str(error)
    return None
