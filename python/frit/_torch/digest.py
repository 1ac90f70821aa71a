"""A hash of a storage's bytes, which Frit computes on the storage's device at memory speed."""

import functools
from typing import Any

import numpy as np
import torch

from frit import ops
from frit._graph import Graph, compile
from frit._model import Model

# The constants of SplitMix64. Its mixing is a bijection, so a change to one word always changes the
# hash, and any other change does so except for about one in 2^64.
_POSITION_STEP = 0x9E3779B97F4A7C15
_ROUNDS = [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]
_LAST_SHIFT = 31
_WORD_BYTES = 8


def _folded(x: Any, shift: int) -> Any:
    return ops.bitwise_xor(x, ops.bit_shift(x, shift, direction="RIGHT"))


@functools.cache
def _hasher(device: str, threads: int) -> Model:
    graph = Graph()
    words = graph.input("words", "int64", ["count"])
    positions = ops.cast(ops.range(graph.constant(0), ops.size(words), 1), "uint64")
    mixed = ops.bit_cast(words, "uint64") + positions * np.uint64(_POSITION_STEP)
    for shift, factor in _ROUNDS:
        mixed = _folded(mixed, shift) * np.uint64(factor)
    graph.output("hash", ops.reduce_sum(_folded(mixed, _LAST_SHIFT), keepdims=0))
    return compile(graph, device=device, threads=threads)


def borrowed(tensor: torch.Tensor) -> Any:
    """A storage that shows the tensor's memory without owning it.

    DLPack asks for a pointer that can write, which would remove the tensor's copy-on-write mark.
    """
    address, size = torch._C._data_address(tensor), tensor.untyped_storage().nbytes()
    return torch._C._construct_storage_from_data_pointer(address, tensor.device, size)


def digest(storage: Any, threads: int) -> tuple[int, ...]:
    """The size, the hash of the whole words, and the bytes after them."""
    size = storage.nbytes()
    contents = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    whole = size - size % _WORD_BYTES
    words = contents[:whole].view(torch.int64)
    result = _hasher(str(storage.device), threads).run({"words": words})["hash"]
    return size, int(result), *contents[whole:].tolist()
