"""Where a model's time on the GPU goes."""

import collections
import re
from collections.abc import Mapping, Sequence

import frit
from report import Table

SHOWN = 8


def kind_of(step: frit.ProfiledStep) -> str:
    """The operators of a kernel. Each layer has a kernel of the same kind."""
    return " ".join(dict.fromkeys(re.findall(r"\((\w+)\)$", "\n".join(step.nodes), re.MULTILINE)))


def print_slowest_kernels(model: frit.Model, calls: Sequence[Mapping[str, object]]) -> None:
    """The launches and times are those of the mean call."""
    kinds = collections.defaultdict(list)
    first_flops: dict[tuple[str, ...], int] = {}
    for inputs in calls:
        for step in model.profile(inputs):
            # Products of different sizes may have the same operators, but not the same work.
            kinds[kind_of(step), first_flops.setdefault(step.nodes, step.flops)].append(step)
    seconds = {kind: sum(step.seconds for step in steps) for kind, steps in kinds.items()}
    total = sum(seconds.values())
    print(
        f"Timed one by one, the kernels of the mean call take {1e6 * total / len(calls):.0f} µs.\n"
    )
    rates = {"TFLOP/s": 7, "GB/s": 6}
    table = Table({"share": 5, "launches": 8, "µs each": 8} | rates | {"operators": -52})
    for kind in sorted(seconds, key=seconds.__getitem__, reverse=True)[:SHOWN]:
        alike, spent = kinds[kind], seconds[kind]
        table.row(
            f"{spent / total:.0%}",
            len(alike) // len(calls),
            f"{1e6 * spent / len(alike):.1f}",
            f"{sum(step.flops for step in alike) / spent / 1e12:.1f}",
            f"{sum(step.bytes for step in alike) / spent / 1e9:.0f}",
            kind[0],
        )
