"""A model that is right only for some sizes. Unpickling one needs no PyTorch."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from frit import _core
from frit._errors import InputError
from frit._model import Model


class ConstrainedModel(Model):
    """Checks each call against the conditions under which its graph was traced.

    A condition is a Python expression, in which `shape` has each input's shape by its name, and
    `value` has the inputs themselves.
    """

    def __init__(self, model: Model, conditions: Sequence[str]) -> None:
        super().__init__(model._core, model._options)
        self._conditions = tuple(conditions)
        self._tests = [compile(each, "<condition>", "eval") for each in conditions]

    def __reduce__(self) -> tuple[Any, ...]:
        return ConstrainedModel, (Model(self._core, self._options), self._conditions)

    def _with_call_count(self, count: int) -> Model:
        return ConstrainedModel(super()._with_call_count(count), self._conditions)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {info.name: len(info.shape or ()) for info in self.inputs}

    def _arrays(self, inputs: Mapping[str, object]) -> dict[str, object]:
        arrays = super()._arrays(inputs)
        shapes = {name: _shape_of(name, array) for name, array in arrays.items()}
        # The call itself reports an input that is missing, unknown or of the wrong rank.
        if {name: len(shape) for name, shape in shapes.items()} != self._ranks:
            return arrays
        names = {"shape": shapes, "value": arrays, "math": math}
        for condition, test in zip(self._conditions, self._tests, strict=True):
            if not eval(test, names):
                given = ", ".join(f"{name!r} is {list(shape)}" for name, shape in shapes.items())
                raise InputError(f"the program was exported for {condition}, but {given}")
        return arrays


def _shape_of(name: str, array: Any) -> tuple[int, ...]:
    """DLPack does not ask an array to have a `shape`."""
    if not hasattr(array, "shape"):
        array = _core.copy_array(array, f"input {name!r}")
    return tuple(array.shape)
