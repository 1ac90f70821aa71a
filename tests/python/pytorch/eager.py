"""Compares compiled calls with eager PyTorch's."""

import contextlib
import warnings

import torch
from torch.utils import _pytree as pytree

from frit._torch.segment import Segment

# For results that have been through sums or several operators, where the order of rounding differs.
TOLERANCES = {
    torch.float64: 1e-9,
    torch.float32: 1e-4,
    torch.float16: 4e-3,
    torch.bfloat16: 3e-2,
}


@contextlib.contextmanager
def all_in_frit():
    """Fails if an operator is left to PyTorch. Gives the operators that Frit has run."""
    targets, run = set(), Segment.run

    def run_and_note(segment, *arguments):
        targets.update(node.target for node in segment._nodes)
        return run(segment, *arguments)

    Segment.run = run_and_note
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Frit")
            yield targets
    finally:
        Segment.run = run


def assert_same(actual, expected, *, strides=True):
    """An element near 0 is the difference of larger terms, and gets the tolerance of those."""
    actual, expected = pytree.tree_leaves(actual), pytree.tree_leaves(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        if not isinstance(theirs, torch.Tensor):
            assert (type(ours), ours) == (type(theirs), theirs)
            continue
        tolerance = TOLERANCES.get(theirs.dtype, 0)
        scale = 0
        if tolerance and theirs.numel():
            sizes = theirs.detach().nan_to_num(0, 0, 0).abs().flatten()
            upper_quartile = sizes.kthvalue(1 + 3 * len(sizes) // 4).values.item()
            scale = max(min(sizes.max().item(), 1), upper_quartile)
        torch.testing.assert_close(
            ours, theirs, rtol=tolerance, atol=tolerance * scale, equal_nan=True
        )
        if strides and theirs.numel():
            assert significant_strides(ours) == significant_strides(theirs)


def significant_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def check(function, *calls, strides=True, **options):
    """Compiles once, and compares each call, which is a tuple of arguments."""
    with all_in_frit() as targets:
        compiled = torch.compile(function, backend="frit", **{"fullgraph": True} | options)
        for arguments in calls:
            assert_same(compiled(*arguments), function(*arguments), strides=strides)
    assert targets
    return targets
