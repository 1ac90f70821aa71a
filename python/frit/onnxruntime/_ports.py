"""What a session says of its model's inputs, outputs and metadata."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import frit
from frit import _core
from frit.onnxruntime._dtypes import onnx_name

_Shape: TypeAlias = tuple[int | str | None, ...]

#: Tells one state of a file from another.
FileStamp: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. `type` is a string such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


def type_text(info: frit.TensorInfo) -> str:
    """The type of a value that is present, such as "seq(tensor(float))"."""
    text = f"tensor({onnx_name(info.dtype)})"
    if not isinstance(info, frit.ContainerInfo):
        return text
    if info.key_dtype is not None:
        text = f"map({onnx_name(info.key_dtype)},{text})"
    return f"seq({text})" if info.kind.startswith("sequence") else text


def describe(info: frit.TensorInfo) -> NodeArg:
    text = type_text(info)
    if not isinstance(info, frit.ContainerInfo):
        return NodeArg(info.name, text, list(info.shape or ()))
    return NodeArg(info.name, f"optional({text})" if info.is_optional else text, [])


def stamp_of(path: Path) -> FileStamp | None:
    with contextlib.suppress(OSError, ValueError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def outputs_with_inferred_sizes(
    model: frit.Model, loaded_file: FileStamp | None
) -> list[frit.TensorInfo]:
    """The model's outputs, with what the graph tells of the sizes that the file leaves open.

    Exporters make up names such as "Gemmlogits_dim_1" for sizes that are in fact fixed. ONNX
    Runtime reports the numbers, and programs allocate their output buffers by them.
    """
    names = {size for info in model.inputs for size in info.shape or () if isinstance(size, str)}
    outputs = model.outputs
    if not any(_is_open(info, names) for info in outputs):
        return outputs
    inferred = _inferred_shapes(model, loaded_file)
    return [
        replace(info, shape=_merged(info.shape, inferred.get(info.name), names)) for info in outputs
    ]


def _is_open(info: frit.TensorInfo, input_sizes: Collection[str]) -> bool:
    """A size such as "past_length + 1" depends on an input's size, so inference adds nothing."""
    if isinstance(info, frit.ContainerInfo):
        return False
    return info.shape is None or any(
        size is None or (isinstance(size, str) and not any(x in input_sizes for x in size.split()))
        for size in info.shape
        if size not in input_sizes
    )


def _inferred_shapes(model: frit.Model, loaded_file: FileStamp | None) -> dict[str, _Shape | None]:
    # A model keeps no types of its graph. Reading the file again is cheaper than serialising the
    # model, which copies the weights.
    try:
        if model._path is not None and loaded_file and stamp_of(model._path) == loaded_file:
            rows = _core.infer_file_outputs(model._path)
        else:
            rows = _core.infer_bytes_outputs(model._core.to_bytes())
    except (frit.Error, OSError):
        return {}
    return {name: shape for name, _, shape in rows}


def _merged(
    declared: _Shape | None, inferred: _Shape | None, input_sizes: Collection[str]
) -> _Shape | None:
    """A declared number counts most, then an inferred number, and then a declared name."""
    if inferred is None or (declared is not None and len(declared) != len(inferred)):
        return declared
    sizes = []
    for said, found in zip(declared or [None] * len(inferred), inferred, strict=True):
        is_number = isinstance(found, int) and not isinstance(said, int)
        sizes.append(found if is_number or (said is None and found in input_sizes) else said)
    return tuple(sizes)
