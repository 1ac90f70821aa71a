"""Frit compiles an ONNX model into fused machine code, once, and runs it at any size.

model = frit.load("model.onnx")
outputs = model.run({"input_ids": ids})
"""

import importlib as _importlib
from types import ModuleType as _ModuleType

from frit import _core, ops
from frit._control_flow import case, cond, while_loop
from frit._core import DeviceArray
from frit._devices import release_idle_memory, to_device
from frit._errors import (
    Error,
    InputError,
    InternalError,
    ModelError,
    ResourceError,
    UnsupportedError,
)
from frit._graph import Graph, Node, Value, compile, load_graph
from frit._model import Model, Stats, load
from frit._op import op
from frit._ports import ContainerInfo, TensorInfo
from frit._profile import Limits, ProfiledStep, measure_limits
from frit._registry import OperatorInfo, find_operator, load_plugin, operators

__version__ = _core.version

__all__ = [
    "ContainerInfo",
    "DeviceArray",
    "Error",
    "Graph",
    "InputError",
    "InternalError",
    "Limits",
    "Model",
    "ModelError",
    "Node",
    "OperatorInfo",
    "ProfiledStep",
    "ResourceError",
    "Stats",
    "TensorInfo",
    "UnsupportedError",
    "Value",
    "case",
    "compile",
    "cond",
    "find_operator",
    "load",
    "load_graph",
    "load_plugin",
    "measure_limits",
    "op",
    "operators",
    "ops",
    "release_idle_memory",
    "to_device",
    "while_loop",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    if _name != "ops":
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """Imports the optional submodules on first use, since `frit.backend` needs onnx."""
    if name in ("backend", "onnxruntime", "provider"):
        return _importlib.import_module(f"frit.{name}")
    raise AttributeError(f"module 'frit' has no attribute {name!r}")
