"""A function for each operator that has no body, including operators from plugins and `frit.op`.

    y = frit.ops.relu(x)                                # adds a node, if x is a frit.Value
    frit.ops.axpy(a, b, alpha=0.5, out=c[:, ::2])       # runs at once, on arrays

Inputs go by position or by their names in lower case, and None leaves an input out. A variadic
input takes a list or several arguments. A list of ints serves as an int64 vector. Attributes follow
the inputs. On arrays, dtypes are promoted and results are cast to `out` as PyTorch does it.

ONNX Runtime's own operators, such as "com.microsoft.FastGelu", have no function: use `call`.
"""

# Operators are called `max`, `range` and so on, so this module's own code must need no such name.
from typing import Any as _Any

from frit import _core, _errors, _functions


def call(op: str, /, *operands: _Any, **attributes: _Any) -> _Any:
    """Calls an operator by its name, such as "Add" or "com.example.Swish"."""
    return _functions.function_for(op)(*operands, **attributes)


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return __dir__()
    op = _core.function_names().get(name)
    if op is None:
        raise AttributeError(f"module 'frit.ops' has no attribute '{name}'")
    try:
        function = _functions.function_for(op)
    except _errors.UnsupportedError as error:
        raise AttributeError(f"{error}, to frit.ops.call") from None
    globals()[name] = function
    return function


def __dir__() -> list[str]:
    return sorted({"call", *_core.function_names()})
