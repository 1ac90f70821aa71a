"""A model's inputs and outputs. Sequences, maps and optionals pass to the library as tensors."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from frit import _core
from frit._errors import InputError
from frit._numbers import input_array

_Kind: TypeAlias = Literal["tensor", "sequence", "map", "sequence of maps"]
# In the order of frit::ContainerInfo::Kind.
_KINDS: tuple[_Kind, ...] = ("tensor", "sequence", "map", "sequence of maps")


@dataclass(frozen=True)
class TensorInfo:
    """An input or output as the file declares it.

    A size is a number, the file's name for the size, or None if the file gives neither. The whole
    shape is None if even the rank is unknown. Strings have the dtype `object`. An output that the
    file gives no type has the dtype that its values have.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class ContainerInfo(TensorInfo):
    """An input or output that is a sequence, a map or an optional.

    `dtype` and `shape` are those of its tensors, or of a map's values. A sequence is a list, a map
    is a dict, and an optional is None or its element.
    """

    kind: _Kind
    is_optional: bool
    key_dtype: np.dtype[Any] | None


class Container:
    """Converts one container to and from its parts, which frit/model.h describes."""

    def __init__(
        self,
        element: tuple[str, np.dtype[Any], tuple[int | str | None, ...] | None],
        kind: int,
        is_optional: bool,
        key_dtype: np.dtype[Any],
        parts: list[str],
    ) -> None:
        keys = key_dtype if "map" in _KINDS[kind] else None
        self.info = ContainerInfo(*element, _KINDS[kind], is_optional, keys)
        self.parts = parts

    def spread(self, value: object) -> dict[str, object]:
        info = self.info
        is_absent = value is None and info.is_optional
        arrays = self._stand_in() if is_absent else self._arrays_of(value)
        flag = [np.asarray(not is_absent)] if info.is_optional else []
        return dict(zip(self.parts, arrays + flag, strict=True))

    def gather(self, outputs: Mapping[str, Any]) -> Any:
        arrays = [outputs[part] for part in self.parts]
        if self.info.is_optional and not arrays[-1]:
            return None
        if self.info.kind == "tensor":
            return arrays[0]
        first, second = (np.asarray(_on_host(array)) for array in arrays[:2])
        if self.info.kind == "sequence":
            return _unpacked(first, second)
        keys, values = first.tolist(), second.tolist()
        if self.info.kind == "map":
            return dict(zip(keys, values, strict=True))
        return [dict(zip(keys, row, strict=False)) for row in values]

    def _stand_in(self) -> list[object]:
        if self.info.kind != "tensor":
            return self._arrays_of({} if self.info.kind == "map" else [])
        shape = [size if isinstance(size, int) else 1 for size in self.info.shape or ()]
        dtype = self.info.dtype
        return [np.full(shape, "", dtype) if dtype.kind == "O" else np.zeros(shape, dtype)]

    def _arrays_of(self, value: object) -> list[object]:
        info = self.info
        if info.kind == "tensor":
            return [input_array(info.name, value, info.dtype)]
        if info.kind == "map":
            keys, values = self._columns([value])
            return [keys, values[0]]
        if not isinstance(value, list | tuple):
            raise InputError(f"input {info.name!r} must be a list, not {type(value).__name__}")
        return list(self._packed(value) if info.kind == "sequence" else self._columns(value))

    def _columns(self, maps: Sequence[object]) -> tuple[Any, Any]:
        name = self.info.name
        keys = list(maps[0]) if maps and isinstance(maps[0], Mapping) else []
        rows = []
        for each in maps:
            if not isinstance(each, Mapping):
                raise InputError(f"input {name!r} needs a dict, not {type(each).__name__}")
            if each.keys() != set(keys):
                raise InputError(f"input {name!r} needs dicts that all have the same keys")
            rows.append([each[key] for key in keys])
        values = (
            input_array(name, rows, self.info.dtype) if rows else np.zeros((0, 0), self.info.dtype)
        )
        return input_array(name, keys, self.info.key_dtype), values

    def _packed(self, entries: Sequence[object]) -> tuple[Any, Any]:
        name, dtype = self.info.name, self.info.dtype
        arrays = [_on_host(input_array(name, entry, dtype), f"input {name!r}") for entry in entries]
        shapes = np.zeros((len(arrays), 1 + max((x.ndim for x in arrays), default=0)), np.int64)
        for row, array in zip(shapes, arrays, strict=True):
            native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
            if _core.dtype(native) != dtype:
                raise InputError(f"input {name!r} holds {array.dtype}, but the model needs {dtype}")
            row[: 1 + array.ndim] = array.ndim, *array.shape
        flat = [np.zeros(0, dtype), *(array.ravel().astype(dtype, copy=False) for array in arrays)]
        return np.concatenate(flat), shapes


def described(
    rows: Iterable[tuple[Any, ...]], containers: Mapping[str, Container]
) -> list[TensorInfo]:
    """The ports, with each container in the place of its parts."""
    owners = {part: each for each in containers.values() for part in each.parts}
    return [
        owners[row[0]].info if row[0] in owners else TensorInfo(*row)
        for row in rows
        if row[0] not in owners or row[0] == owners[row[0]].parts[0]
    ]


def _on_host(array: object, role: str = "an output") -> NDArray[Any]:
    if isinstance(array, _core.DeviceArray):
        return array.numpy()
    if isinstance(array, np.ndarray):
        return array
    if array is None:
        raise InputError(f"{role} holds None, which is no tensor")
    return _core.copy_array(array, role)


def _unpacked(elements: NDArray[Any], shapes: NDArray[Any]) -> list[NDArray[Any]]:
    entries = []
    start = 0
    for rank, *sizes in shapes.tolist():
        end = start + math.prod(sizes[:rank])
        entries.append(elements[start:end].reshape(sizes[:rank]))
        start = end
    return entries
