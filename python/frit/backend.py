"""Frit as an `onnx.backend`. This module needs the package onnx.

outputs = frit.backend.prepare(onnx.load("model.onnx")).run([x])
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from frit import _core
from frit._errors import InputError, UnsupportedError
from frit._model import Model, load

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

# The newest opset that Frit reads. The package onnx may know later opsets.
_NEWEST_OPSET = 29


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order or by name, or a model's only input by itself.

        The results can be indexed by position or by name. An input that has a default can be given
        only by name.
        """
        outputs = self.model.run(_by_name([info.name for info in self.model.inputs], inputs))
        names = [info.name for info in self.model.outputs]
        return base.namedtupledict("Outputs", names)(*(outputs[name] for name in names))


class Backend(base.Backend):
    """Keyword arguments are the options of `frit.load`. Any other keywords are ignored."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Looks at the device alone: `prepare` says what a model lacks, in an UnsupportedError."""
        return cls.supports_device(device)

    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto | str | os.PathLike[str] | bytes,
        device: str = "CPU",
        **kwargs: Any,
    ) -> BackendRep:
        """A model of more than 2 GB has to be given by its path."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"Frit runs on the device 'CPU', not on {device!r}")
        options = {name: kwargs[name] for name in load.__kwdefaults__ or () if name in kwargs}
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(load(source, **options))

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node at `opset_version`, by default the newest opset that Frit reads."""
        arrays = _by_name([name for name in node.input if name], inputs)
        opsets = {node.domain: 1, "": kwargs.get("opset_version", _NEWEST_OPSET)}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [_value_info(name, array) for name, array in arrays.items()],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        imports = [onnx.helper.make_opsetid(*opset) for opset in opsets.items()]
        model = onnx.helper.make_model(graph, opset_imports=imports)
        return cls.run_model(model, arrays, device, **kwargs)


def _value_info(name: str, given: object) -> onnx.ValueInfoProto:
    is_foreign = hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray)
    array = _core.copy_array(given, f"input {name!r}") if is_foreign else np.asarray(given)
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element_type, array.shape)


def _by_name(names: list[str], inputs: Any) -> Mapping[str, object]:
    if isinstance(inputs, Mapping):
        return inputs
    arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(arrays) != len(names):
        raise InputError(f"the model takes {len(names)} inputs, {names}, but got {len(arrays)}")
    return dict(zip(names, arrays, strict=True))


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
