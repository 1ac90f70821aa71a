"""The tables that follow the models' rows: means by family, and the kernels that lose most."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

import frit
from report import Table
from speed.ratios import Record
from wide import files
from wide.architectures import HELD_ASIDE

SHOWN_KERNELS = 25


def print_means(records: Sequence[Record], thread_counts: Sequence[int]) -> None:
    groups: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        groups[files.MODELS[record["case"]]].append(record)
    groups["held aside"] = [record for record in records if record["case"] in HELD_ASIDE]
    groups["all"] = list(records)
    print("\nGeometric means of the speed over the faster peer:\n")
    widths = {"family": -18, "threads": 7, "models": 6, "mean": 5, "below 0.95": 10, "lowest": -42}
    table = Table(widths)
    for family, members in groups.items():
        for threads in thread_counts:
            speeds = {r["case"]: r["over_faster_peer"] for r in members if r["threads"] == threads}
            if not speeds:
                continue
            lowest = min(speeds, key=speeds.__getitem__)
            table.row(
                family,
                threads,
                len(speeds),
                f"{statistics.geometric_mean(speeds.values()):.2f}",
                sum(speed < 0.95 for speed in speeds.values()),
                f"{speeds[lowest]:.2f} ({lowest})",
            )


def lost_shares(record: Record, limits: frit.Limits) -> dict[str, float]:
    """For each kind of kernel, the part of the model's time that it takes beyond its limit."""
    total = sum(kernel["seconds"] for kernel in record["kernels"])
    shares: dict[str, float] = defaultdict(float)
    for kernel in record["kernels"]:
        least = max(kernel["flops"] / limits.flops, kernel["bytes"] / limits.bytes)
        shares[kernel["name"].partition(" -> ")[0]] += max(kernel["seconds"] - least, 0) / total
    return shares


def print_losses(records: Sequence[Record], threads: int) -> None:
    limits = frit.measure_limits(threads=threads)
    losses: dict[str, dict[str, float]] = defaultdict(dict)
    chosen = [record for record in records if record["threads"] == threads]
    for record in chosen:
        for kind, share in lost_shares(record, limits).items():
            losses[kind][record["case"]] = share
    print(f"\nThe kernels that lose most time against their limit, on {threads} thread(s):\n")
    table = Table({"kernel": -56, "of all models' time": 19, "most in": -42})
    for kind in sorted(losses, key=lambda kind: -sum(losses[kind].values()))[:SHOWN_KERNELS]:
        shares = losses[kind]
        worst = max(shares, key=shares.__getitem__)
        table.row(
            kind, f"{sum(shares.values()) / len(chosen):.1%}", f"{worst} ({shares[worst]:.0%})"
        )
