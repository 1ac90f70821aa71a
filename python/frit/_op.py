"""Defining an operator from other operators."""

import inspect
import traceback
from collections.abc import Callable
from inspect import Parameter
from typing import Any, overload

from frit import _core
from frit._errors import Error, InputError, ModelError
from frit._functions import function_for
from frit._graph import Value

_Function = Callable[..., Any]

# How many operands an input takes, as `_core.define_operator` numbers it.
_REQUIRED, _OPTIONAL, _ANY_NUMBER = range(3)


@overload
def op(function: _Function, /) -> _Function: ...
@overload
def op(
    *, domain: str = ..., name: str | None = ..., outputs: int = ...
) -> Callable[[_Function], _Function]: ...
def op(
    function: _Function | None = None,
    /,
    *,
    domain: str = "python",
    name: str | None = None,
    outputs: int = 1,
) -> _Function:
    """Makes a function of `frit.Value`s an operator, for the rest of the process.

        @frit.op(domain="com.example")
        def swish(x, *, beta=1.0):
            return x * frit.ops.sigmoid(beta * x)

    Positional parameters are the operator's inputs: a parameter whose default is None is optional,
    and `*rest` takes any number of operands. Keyword-only parameters are the operator's attributes,
    each of the type of its default. The function runs inside the compiler, on any thread and any
    number of times.

    Args:
        domain: With `name`, how an ONNX file refers to the operator.
        name: The operator's name, which by default is the function's name.
        outputs: How many values the function returns. Several values come as a tuple.

    Returns:
        The operator's function in `frit.ops`, which adds a node to a graph or runs at once on
        arrays.
    """
    if function is None:
        return lambda decorated: _define(decorated, domain, name, outputs)
    return _define(function, domain, name, outputs)


def _define(function: _Function, domain: str, name: str | None, outputs: int) -> _Function:
    if not callable(function):
        raise InputError(f"frit.op needs a function, not {function!r}: give options by keyword")
    name = getattr(function, "__name__", "") if name is None else name
    if not isinstance(domain, str) or not isinstance(name, str) or "." in name:
        raise InputError("frit.op needs a str for its domain, and one without a dot for its name")
    if not isinstance(outputs, int) or outputs < 1:
        raise InputError(f"frit.op needs a positive int for its outputs, not {outputs!r}")
    full_name = f"{domain}.{name}"
    inputs, defaults = _read_signature(function, full_name)
    single_inputs = sum(arity != _ANY_NUMBER for arity in inputs.values())

    def decompose(operands: list[Value | None], attributes: dict[str, Any]) -> list[_core.Value]:
        operands += [None] * (single_inputs - len(operands))
        keywords = {key: _like(defaults[key], value) for key, value in attributes.items()}
        return _checked_results(_call(function, operands, keywords), outputs)

    summary = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    results = ["result"] if outputs == 1 else [f"result{i}" for i in range(outputs)]
    _core.define_operator(full_name, summary, inputs, defaults, results, decompose)
    return function_for(full_name)


def _read_signature(function: _Function, name: str) -> tuple[dict[str, int], dict[str, Any]]:
    """The arity of each input, and the default of each attribute."""
    inputs, defaults = {}, {}
    for key, parameter in inspect.signature(function).parameters.items():
        problem = None
        if parameter.kind is Parameter.VAR_KEYWORD:
            problem = f"cannot take **{key}: name each attribute"
        elif parameter.kind is Parameter.KEYWORD_ONLY:
            defaults[key] = parameter.default
            if parameter.default is Parameter.empty or parameter.default is None:
                problem = f"needs a default for its attribute '{key}', which gives its type"
        elif parameter.kind is Parameter.VAR_POSITIONAL:
            inputs[key] = _ANY_NUMBER
        elif parameter.default is Parameter.empty or parameter.default is None:
            inputs[key] = _OPTIONAL if parameter.default is None else _REQUIRED
        else:
            problem = f"has a default for its input '{key}': put a * before an attribute"
        if problem:
            raise ModelError(f"the definition of {name} {problem}")
    if not inputs:
        raise ModelError(f"the definition of {name} needs an input")
    return inputs, defaults


def _like(default: object, value: Any) -> Any:
    """An attribute in the Python type of its default, as ONNX has no bool and no tuple."""
    if isinstance(default, bool):
        return bool(value)
    if isinstance(default, tuple):
        return tuple(value)
    return value


def _call(function: _Function, operands: list[Value | None], keywords: dict[str, Any]) -> object:
    """Only an error's message can cross the compiler, so the message gets the file and line."""
    try:
        return function(*operands, **keywords)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = f" ({frames[1].filename}, line {frames[1].lineno})" if len(frames) > 1 else ""
        if isinstance(error, Error):
            error.args = (f"{error}{where}",)
            raise
        raise ModelError(f"{type(error).__name__}: {error}{where}") from error


def _checked_results(returned: object, outputs: int) -> list[_core.Value]:
    results: list[Any] = list(returned) if isinstance(returned, tuple | list) else [returned]
    if len(results) != outputs:
        raise ModelError(f"it returns {len(results)} values: say so with outputs={len(results)}")
    for result in results:
        if not isinstance(result, Value):
            raise ModelError(f"it returns {type(result).__name__}, not a frit.Value")
    return [result._core for result in results]
