"""What the benchmark reads from a model's file: its open sizes, and how much of it a call reads."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import onnx

from engines import Arrays, Sizes


class _Facts(NamedTuple):
    #: For each input, the name of each axis, or "".
    size_names: dict[str, list[str]]
    table_bytes: int


@functools.cache
def _facts(path: Path) -> _Facts:
    graph = onnx.load(path).graph
    size_names = {
        value.name: [size.dim_param for size in value.type.tensor_type.shape.dim]
        for value in graph.input
    }
    uses = defaultdict(set)
    for node in graph.node:
        for index, name in enumerate(node.input):
            uses[name].add((node.op_type, index))
    tables = [tensor for tensor in graph.initializer if uses[tensor.name] == {("Gather", 0)}]
    return _Facts(size_names, sum(tensor.ByteSize() for tensor in tables))


def input_names(path: Path) -> list[str]:
    return list(_facts(path).size_names)


def weight_bytes(path: Path) -> int:
    """The file's size without its embedding tables, of which a call reads only a few rows."""
    return path.stat().st_size - _facts(path).table_bytes


def sizes_of(path: Path, inputs: Arrays) -> Sizes:
    """A name that the file gives to axes of different sizes is left open."""
    found = defaultdict(set)
    for name, array in inputs.items():
        for size_name, size in zip(_facts(path).size_names[name], array.shape, strict=False):
            found[size_name].add(size)
    named = {name: sizes.pop() for name, sizes in found.items() if name and len(sizes) == 1}
    return Sizes({name: array.shape for name, array in inputs.items()}, named)


def save_with_fixed_sizes(path: Path, inputs: Arrays, destination: Path) -> None:
    model = onnx.load(path)
    for value in model.graph.input:
        if value.name in inputs:
            declared = value.type.tensor_type.shape.dim
            for axis, size in zip(declared, inputs[value.name].shape, strict=True):
                axis.dim_value = size
    onnx.save(model, destination)
