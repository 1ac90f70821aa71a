"""The registry: what each operator takes, and what it supports."""

import os
from dataclasses import dataclass
from typing import Any, Literal

from frit import _core
from frit._errors import InputError


@dataclass(frozen=True)
class OperandInfo:
    """An input or output. The arity "variadic" means one operand or more."""

    name: str
    arity: Literal["required", "optional", "variadic", "any number"]
    #: Whether the operand's elements give sizes or axes.
    gives_sizes: bool


@dataclass(frozen=True)
class AttributeInfo:
    """An attribute. A "number" is an int or a float, of which a new value compiles nothing."""

    name: str
    type: Literal[
        "integer", "real", "number", "text", "dtype", "integers", "tensor", "reals", "texts"
    ]
    is_required: bool
    default: Any


@dataclass(frozen=True)
class OperandForm:
    """What a row allows of one input. An empty layout allows any layout."""

    dtypes: tuple[str, ...]
    layout: str
    layout_for_unknown_sizes: str


@dataclass(frozen=True)
class Row:
    """One supported combination of operands, with an `OperandForm` for each input."""

    inputs: tuple[OperandForm, ...]
    result_layout: str
    result_layout_for_unknown_sizes: str
    target: str


@dataclass(frozen=True)
class OperatorInfo:
    """An operator's definition. `function` is the operator's name in `frit.ops`, or is empty."""

    domain: str
    name: str
    function: str
    summary: str
    way: Literal["decomposition", "lowering", "native", "control flow"]
    #: False if the size of a result depends on data, or if the operator has bodies.
    can_plan: bool
    inputs: tuple[OperandInfo, ...]
    outputs: tuple[OperandInfo, ...]
    attributes: tuple[AttributeInfo, ...]
    rows: tuple[Row, ...]

    @property
    def full_name(self) -> str:
        """The name by which generic calls find the operator, such as "Add" or "frit.Conv2D"."""
        return f"{self.domain}.{self.name}" if self.domain else self.name


def operators() -> list[OperatorInfo]:
    """Every operator that a graph or a call can use, plugins' included, ordered by full name."""
    return [_operator(fields) for fields in _core.operators()]


def find_operator(name: str) -> OperatorInfo:
    """Finds an operator by full name, or else by a short or function name that is unambiguous."""
    return _operator(_core.find_operator(name))


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Adds the operators of a shared library, for the rest of the process.

    Loading the library again does nothing. If the library is refused, for example because it was
    built for another release of Frit, none of its operators is added.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a plugin must be a path, not {type(path).__name__}")
    _core.load_plugin(path)


def _operator(fields: tuple[Any, ...]) -> OperatorInfo:
    domain, name, function, summary, way, can_plan, inputs, outputs, attributes, rows = fields
    return OperatorInfo(
        domain,
        name,
        function,
        summary,
        way,
        can_plan,
        tuple(OperandInfo(*operand) for operand in inputs),
        tuple(OperandInfo(*operand) for operand in outputs),
        tuple(AttributeInfo(*attribute) for attribute in attributes),
        tuple(Row(tuple(OperandForm(*form) for form in forms), *rest) for forms, *rest in rows),
    )
