"""The mappings from ATen's operators to Frit's, by family. Importing a module registers its own."""

from frit._torch.builder import MAPPINGS
from frit._torch.mappings import (
    attention,
    control_flow,
    creation,
    indexing,
    norms,
    pointwise,
    products,
    recurrent,
    reductions,
    shapes,
    windows,
)

__all__ = [
    "MAPPINGS",
    "attention",
    "control_flow",
    "creation",
    "indexing",
    "norms",
    "pointwise",
    "products",
    "recurrent",
    "reductions",
    "shapes",
    "windows",
]
