"""PyTorch's dtypes beside Frit's."""

import torch

from frit._errors import UnsupportedError
from frit._graph import Value

_PLAIN = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
_BY_NAME = {name: getattr(torch, name) for name in _PLAIN.split()}
_NAMES = {dtype: name for name, dtype in _BY_NAME.items()}


def name_of(dtype: torch.dtype) -> str:
    if dtype not in _NAMES:
        raise UnsupportedError(f"the dtype {dtype}")
    return _NAMES[dtype]


def dtype_of(value: Value) -> torch.dtype:
    try:
        return _BY_NAME[str(value.dtype)]
    except UnsupportedError:
        # Without ml_dtypes, this is the one dtype here that NumPy cannot name.
        return torch.bfloat16


def arithmetic_dtype(dtype: torch.dtype) -> torch.dtype:
    """PyTorch computes on 16-bit floats in float32, and on bools as on numbers."""
    if dtype in (torch.float16, torch.bfloat16):
        return torch.float32
    return torch.uint8 if dtype == torch.bool else dtype


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    """Frit sums no narrow integers. Their sums wrap to the same bits from int64."""
    return arithmetic_dtype(dtype) if dtype.is_floating_point else torch.int64
