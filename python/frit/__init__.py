"""Frit compiles an ONNX model into fused machine code, once, and runs it at any size.

model = frit.load("model.onnx")
outputs = model.run({"input_ids": ids})
"""

from frit import _core
from frit._errors import (
    Error,
    InputError,
    InternalError,
    ModelError,
    ResourceError,
    UnsupportedError,
)
from frit._model import Model, Stats, TensorInfo, load

__version__ = _core.version

__all__ = [
    "Error",
    "InputError",
    "InternalError",
    "Model",
    "ModelError",
    "ResourceError",
    "Stats",
    "TensorInfo",
    "UnsupportedError",
    "load",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
