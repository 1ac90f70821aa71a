"""Branches and loops in a graph.

Each function that is passed runs once, immediately, to add the nodes of a body. The function may
use values from outside the body, but the values that it makes exist only inside the body. If the
function raises, the graph stays as it was.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from frit import _core
from frit._errors import InputError
from frit._graph import Value


class _Body:
    """A user's function, which may return one operand, or a tuple or a list of operands."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = _checked(function)
        self._returned: object = None

    def __call__(self, *values: Value) -> Sequence[object]:
        self._returned = self._function(*values)
        if self._returned is None:
            raise InputError("a body must return a value, or a tuple of values, not None")
        return _several(self._returned)

    def in_its_form(self, results: list[Value]) -> Any:
        if isinstance(self._returned, list):
            return results
        return tuple(results) if isinstance(self._returned, tuple) else results[0]


def cond(condition: Value, then: Callable[[], object], otherwise: Callable[[], object]) -> Any:
    """The results of `then` if the condition is true, and else the results of `otherwise`.

    A scalar of any dtype is true when it is not zero, and any other tensor when it has an element.
    The result is one value, a tuple or a list, to match what `then` returns.
    """
    first = _Body(then)
    return first.in_its_form(_core.cond(_value(condition, "condition"), first, _Body(otherwise)))


def case(index: Value, branches: Iterable[Callable[[], object]]) -> Any:
    """The results of the branch that an integer scalar picks.

    An index that is negative or past the end picks the last branch. The result is one value, a
    tuple or a list, to match what the first branch returns.
    """
    if not isinstance(branches, Iterable):
        raise InputError(f"branches must be a list of functions, not {type(branches).__name__}")
    bodies = tuple(_Body(branch) for branch in branches)
    results = _core.case(_value(index, "index"), bodies)
    return bodies[0].in_its_form(results)


def while_loop(
    condition: Callable[..., object], body: Callable[..., object], values: object
) -> Any:
    """Replaces the values by the body's results while the condition is true, as in `cond`.

    `values` is one operand, or a tuple or a list of operands, of which at least one is a `Value`.
    Both functions get the values as separate arguments. The values keep their dtypes and ranks, but
    their sizes may change. The result is one value, a tuple or a list, to match what the body
    returns.
    """
    step = _Body(body)
    return step.in_its_form(_core.while_loop(_checked(condition), step, _several(values)))


def _several(operands: object) -> tuple[object, ...]:
    return tuple(operands) if isinstance(operands, tuple | list) else (operands,)


def _checked(function: Callable[..., object]) -> Callable[..., object]:
    if not callable(function):
        raise InputError(f"a body must be a function, not {type(function).__name__}")
    return function


def _value(value: Value, role: str) -> _core.Value:
    if not isinstance(value, Value):
        raise InputError(
            f"the {role} must be a frit.Value, not {type(value).__name__}: "
            "Graph.constant makes one from an array or a number"
        )
    return value._core
