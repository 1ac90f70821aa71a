"""torch.cond and torch.while_loop."""

from collections.abc import Sequence
from typing import Any

import torch

from frit._control_flow import cond, while_loop
from frit._errors import UnsupportedError
from frit._torch.builder import MAPPINGS, Builder, Operand


def branch(b: Builder, condition: Any, then: Any, otherwise: Any, operands: Sequence[Any]) -> Any:
    flag = b.reshaped(b.cast(condition, torch.bool), [])
    return cond(flag, lambda: b.inline(then, operands), lambda: b.inline(otherwise, operands))


def loop(b: Builder, test: Any, body: Any, carried: Sequence[Any], others: Sequence[Any]) -> Any:
    if not all(isinstance(each, Operand) for each in carried):
        raise UnsupportedError("a carried value that is no tensor")
    return while_loop(
        lambda *values: b.reshaped(b.inline(test, [*values, *others])[0], []),
        lambda *values: b.inline(body, [*values, *others]),
        [each.value for each in carried],
    )


MAPPINGS[torch.ops.higher_order.cond] = branch
MAPPINGS[torch.ops.higher_order.while_loop] = loop
