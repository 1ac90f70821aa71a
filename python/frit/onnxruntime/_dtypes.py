"""ONNX's numbers and names for dtypes."""

import operator
from typing import Any

import numpy as np

import frit
from frit import _core

# The values of TensorProto.DataType, and the names that go in a type such as "tensor(float)".
_ONNX_TYPES = {
    "float32": (1, "float"),
    "uint8": (2, "uint8"),
    "int8": (3, "int8"),
    "uint16": (4, "uint16"),
    "int16": (5, "int16"),
    "int32": (6, "int32"),
    "int64": (7, "int64"),
    "object": (8, "string"),
    "bool": (9, "bool"),
    "float16": (10, "float16"),
    "float64": (11, "double"),
    "uint32": (12, "uint32"),
    "uint64": (13, "uint64"),
    "bfloat16": (16, "bfloat16"),
    "float8_e4m3fn": (17, "float8e4m3fn"),
    "float8_e4m3fnuz": (18, "float8e4m3fnuz"),
    "float8_e5m2": (19, "float8e5m2"),
    "float8_e5m2fnuz": (20, "float8e5m2fnuz"),
    "uint4": (21, "uint4"),
    "int4": (22, "int4"),
    "float4_e2m1fn": (23, "float4e2m1"),
    "float8_e8m0fnu": (24, "float8e8m0"),
    "uint2": (25, "uint2"),
    "int2": (26, "int2"),
    "float6_e2m3fn": (27, "float6e2m3"),
    "float6_e3m2fn": (28, "float6e3m2"),
}
_NAMES = {number: name for name, (number, _) in _ONNX_TYPES.items()}
# ONNX Runtime packs these elements, while Frit gives each a byte.
_PACKED = {"uint4", "int4", "float4_e2m1fn", "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"}

# NumPy takes microseconds to make a dtype's name, and a decoder binds dozens of tensors a step.
_known_memory_dtypes: dict[object, np.dtype[Any]] = {}


def onnx_number(dtype: np.dtype[Any]) -> int:
    return _ONNX_TYPES[dtype.name][0]


def onnx_name(dtype: np.dtype[Any]) -> str:
    return _ONNX_TYPES[dtype.name][1]


def memory_dtype(element_type: Any) -> np.dtype[Any]:
    """The dtype of memory whose layout a program knows, from a NumPy type or ONNX's number."""
    if element_type not in _known_memory_dtypes:
        name = _name_of(element_type)
        if name == "object" or name in _PACKED:
            raise frit.UnsupportedError(
                f"Frit lays out {_ONNX_TYPES[name][1]} in memory otherwise than ONNX Runtime does:"
                " pass and take such a tensor as a NumPy array"
            )
        _known_memory_dtypes[element_type] = _core.dtype(name)
    return _known_memory_dtypes[element_type]


def _name_of(element_type: Any) -> str:
    name = None
    if isinstance(element_type, int | np.integer):
        name = _NAMES.get(operator.index(element_type))
    elif element_type is not None:
        try:
            dtype = np.dtype(element_type)
            name = dtype.name if dtype.isnative else None
        except TypeError:
            pass
    if name is None or name not in _ONNX_TYPES:
        raise frit.InputError(f"no tensor can have the element type {element_type!r}")
    return name
