"""Tells whether the inputs that a graph writes to overlap other inputs as they did in the trace.

PyTorch builds those overlaps into the graph that Frit gets, and does not guard them.
"""

import collections
from collections.abc import Sequence
from typing import Any

import torch
from torch._C import _has_storage, _storage_address
from torch._C._dynamo.guards import compute_overlapping_tensors
from torch._guards import TracingContext


class Overlaps:
    """Is made while PyTorch compiles a graph, from the inputs that Dynamo has traced it with."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        context = TracingContext.try_get()
        traced = context.fw_metadata.input_info if context else []
        self._written = {position for position, each in enumerate(traced) if each.mutates_data}
        # PyTorch merges the inputs that may overlap into one, and views that at the traced places.
        is_merged = bool(self._written) and len(traced) != len(inputs)
        self._places = _shared_places(inputs) if is_merged else None

    def hold_for(self, inputs: Sequence[Any]) -> bool:
        if self._places is not None:
            return _shared_places(inputs) == self._places
        groups = _sharing(inputs) if self._written else []
        return all(self._written.isdisjoint(_overlapping(inputs, group)) for group in groups)


def _sharing(inputs: Sequence[Any]) -> list[list[int]]:
    """For each storage that several inputs view, their positions."""
    by_storage = collections.defaultdict(list)
    for position, x in enumerate(inputs):
        if type(x) in (torch.Tensor, torch.nn.Parameter) and _has_storage(x):
            by_storage[_storage_address(x)].append(position)
    return [group for group in by_storage.values() if len(group) > 1]


def _shared_places(inputs: Sequence[Any]) -> list[Any]:
    return [
        [(each, inputs[each].storage_offset(), inputs[each].stride()) for each in group]
        for group in _sharing(inputs)
    ]


def _overlapping(inputs: Sequence[Any], group: list[int]) -> list[int]:
    """By the rule with which PyTorch merges inputs. That rule counts in elements of one size."""
    views = [inputs[position] for position in group]
    if len({x.itemsize for x in views}) > 1:
        return group
    return [group[each] for each in compute_overlapping_tensors(views, symbolic=False)]
