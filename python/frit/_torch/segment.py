"""A run of a traced graph's nodes as one Frit model, which is called on PyTorch's tensors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from frit._errors import InputError, UnsupportedError
from frit._graph import compile
from frit._model import Model
from frit._torch.builder import Builder, HostArray, transposed
from frit._torch.formulas import python_function
from frit._torch.metadata import Node, TensorType, type_of
from frit._torch.packing import Packings


class Settings(NamedTuple):
    #: Those of `frit.compile`.
    options: Mapping[str, Any]
    packs_weights: bool


class ElementError(InputError, IndexError, RuntimeError):
    """An index out of range, or an integer division by zero. PyTorch raises either class."""


class _Port:
    """Frit sees a tensor with its axes in their order in memory, so that it copies no dense one."""

    def __init__(self, name: str, tensor: TensorType) -> None:
        self.name = name
        self.type = tensor
        self._order = None if tensor.is_row_major else tensor.order

    def lend(self, tensor: torch.Tensor) -> object:
        if self._order is not None:
            tensor = tensor.permute(self._order)
        # On a GPU, the tensor's own __dlpack__ makes Frit wait for PyTorch's current stream.
        return HostArray(tensor) if tensor.is_cpu else tensor.detach()


class _Program(NamedTuple):
    model: Model
    #: The positions of the weights and of the symbols that are inputs of the model.
    weights: list[int]
    symbols: list[int]


class Segment:
    """Compiles at the first call, since only a call tells which module's weights it is for."""

    def __init__(
        self,
        nodes: Sequence[Node],
        weights: Sequence[Node],
        inputs: Sequence[Node],
        symbols: Sequence[Any],
        outputs: Sequence[Node],
        settings: Settings,
    ) -> None:
        self._nodes, self._symbols, self._settings = nodes, symbols, settings
        self._weights = [(node, _Port(node.name, type_of(node))) for node in weights]
        self._inputs = [(node, _Port(node.name, type_of(node))) for node in inputs]
        self._outputs = [(node, _Port(node.name, type_of(node))) for node in outputs]
        self._device = type_of(outputs[0]).device
        layouts = [(port.type.shape, port.type.strides) for _, port in self._outputs]
        self._layouts = python_function(symbols, layouts)
        self._packings: Packings[_Program] = Packings(self._compile, settings.packs_weights)

    def run(
        self, weights: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor], values: Sequence[Any]
    ) -> list[torch.Tensor]:
        """`values` are those of the symbols. PyTorch allocates the results."""
        if self._device.type == "cuda" and torch.cuda.is_current_stream_capturing():
            raise UnsupportedError("a call of Frit's cannot be captured in a CUDA graph")
        threads = self._settings.options.get("threads", torch.get_num_threads())
        program = self._packings.select(weights, threads)
        arrays = {
            port.name: port.lend(x) for (_, port), x in zip(self._inputs, inputs, strict=True)
        }
        for position in program.weights:
            port = self._weights[position][1]
            arrays[port.name] = port.lend(weights[position])
        for position in program.symbols:
            symbol = self._symbols[position]
            arrays[symbol.name] = np.array(values[position], "i8" if symbol.is_integer else "f8")
        results, out = [], {}
        for (_, port), (shape, strides) in zip(self._outputs, self._layouts(*values), strict=True):
            tensor = port.type
            results.append(
                torch.empty_strided(shape, strides, dtype=tensor.dtype, device=tensor.device)
            )
            out[port.name] = port.lend(results[-1])
        try:
            # Model.run would ask for NumPy's name of each dtype, and NumPy has no bfloat16.
            program.model._core.run(arrays, None, out, None, None)
        except InputError as error:
            raise ElementError(str(error)) from None
        return results

    def _compile(self, constants: Mapping[int, torch.Tensor], threads: int) -> _Program:
        builder = Builder()
        for node, port in self._inputs:
            builder.add_input(port.name, node, port.type.order)
        for position, (node, port) in enumerate(self._weights):
            if position in constants:
                builder.add_constant(node, constants[position])
            else:
                builder.add_input(port.name, node, port.type.order)
        symbols = builder.add_symbols(self._symbols)
        for node in self._nodes:
            builder.add_call(node)
        for node, port in self._outputs:
            builder.graph.output(port.name, transposed(builder.values[node].value, port.type.order))

        options: dict[str, Any] = {"device": str(self._device), **self._settings.options}
        options["threads"] = threads
        # A cache that grows in place needs Frit's own arrays, and these results are PyTorch's.
        options["disable_passes"] = [*options.get("disable_passes", ()), "grow-caches"]
        return _Program(
            compile(builder.graph, **options),
            [position for position in range(len(self._weights)) if position not in constants],
            [self._symbols.index(symbol) for symbol in symbols],
        )
