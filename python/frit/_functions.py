"""Makes an operator's function, with its signature and docstring, from its definition."""

import copyreg
import keyword
import re
import sys
from inspect import Parameter, Signature
from typing import Any

from frit import _core
from frit._registry import OperatorInfo, find_operator

# Every function takes these options, with these defaults, after its operator's own parameters.
_OPTIONS = {"name": None, "results": None, "out": None, "threads": 0}

_USAGE = """With a `frit.Value` among its operands it adds a node, called `name`, to their graph.
Otherwise it runs at once, on at most `threads` threads, into `out` if that is given.
`results` says how many results to give. Several come as a tuple."""

_by_full_name: dict[str, _core.Function] = {}


def function_for(op: str) -> _core.Function:
    """Finds the operator as `find_operator` does. Each operator has one function."""
    function = _by_full_name.get(op) if isinstance(op, str) else None
    if function is None:
        info = find_operator(op)
        function = _by_full_name.get(info.full_name) or _make_function(info)
        _by_full_name[info.full_name] = function
    return function


def _make_function(info: OperatorInfo) -> _core.Function:
    names = _parameter_names(info)
    function = _core.make_function(info.full_name, names)
    function.__name__ = function.__qualname__ = info.function or info.name
    function.__module__ = "frit.ops"
    function.__doc__ = f"{info.summary}\n\nThe operator {info.full_name}.\n{_USAGE}"
    function.__signature__ = _signature(info, names)
    return function


def _parameter_names(info: OperatorInfo) -> list[str]:
    """A name that is taken, by Python or by an earlier parameter, gets an underscore."""
    wanted = [operand.name.lower() for operand in info.inputs]
    wanted += [attribute.name for attribute in info.attributes]
    names: list[str] = []
    for name in (re.sub(r"\W|^(?=\d)", "_", each) for each in wanted):
        while keyword.iskeyword(name) or name in names or name in _OPTIONS:
            name += "_"
        names.append(name)
    return [sys.intern(name) for name in [*names, *_OPTIONS]]


def _signature(info: OperatorInfo, names: list[str]) -> Signature:
    defaults: list[Any] = [None if x.arity == "optional" else Parameter.empty for x in info.inputs]
    defaults += [Parameter.empty if x.is_required else x.default for x in info.attributes]
    own = len(defaults)
    is_variadic = bool(info.inputs) and info.inputs[-1].arity in ("variadic", "any number")
    star = len(info.inputs) - 1 if is_variadic else own
    # Python cannot show a positional parameter that needs a value after an optional parameter.
    for position in range(1, star):
        if defaults[position] is Parameter.empty and defaults[position - 1] is not Parameter.empty:
            defaults[position] = None

    parameters = []
    for position, default in enumerate([*defaults, *_OPTIONS.values()]):
        if is_variadic and position == star:
            parameters.append(Parameter(names[position], Parameter.VAR_POSITIONAL))
        else:
            kind = Parameter.POSITIONAL_OR_KEYWORD if position < star else Parameter.KEYWORD_ONLY
            parameters.append(Parameter(names[position], kind, default=default))
    return Signature(parameters)


# A function is pickled by its name, as a function written in Python is.
copyreg.pickle(_core.Function, lambda function: function.__name__)
