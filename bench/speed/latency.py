"""The groups that time one call after another: models and chains."""

from collections.abc import Callable, Iterator, Sequence

from engines import FRIT, ONNX_RUNTIME, OPENVINO, Engine
from report import Table
from speed import cases, limits
from speed.contest import (
    OPEN_SIZES,
    Contest,
    Options,
    against,
)
from speed.ratios import RATIO_WIDTH, Record, Timings, summarise

PEERS = [ONNX_RUNTIME, OPENVINO]


def columns(names: Sequence[str], peers: Sequence[Engine]) -> dict[str, int]:
    """The heading and the width of each column that `cells` fills."""
    widths = {"case": -max(map(len, [*names, "case"])), "threads": 7, "Frit ms": 8}
    widths |= {f"{peer.name} ms": max(len(peer.name) + 3, 12) for peer in peers}
    return widths | {f"over {peer.name}": max(len(peer.name) + 5, RATIO_WIDTH) for peer in peers}


def cells(timings: Timings, peers: Sequence[Engine]) -> list[object]:
    times = [timings.time_cell(engine.name) for engine in [FRIT, *peers]]
    return [timings.case, timings.threads, *times, *(timings.speed_cell(p.name) for p in peers)]


def run_models(names: list[str], options: Options) -> Iterator[Record]:
    return _run(names, options, limits.race_model)


def run_chains(names: list[str], options: Options) -> Iterator[Record]:
    return _run(names, options, limits.race_chain)


def _run(
    names: list[str],
    options: Options,
    race: Callable[[Contest, int], tuple[Timings, limits.Share]],
) -> Iterator[Record]:
    chosen = [cases.load(name) for name in names]  # An export should not break up the table.
    table = Table(columns(names, PEERS) | {"over the faster": 15, "share of limit": 14})
    results = []
    for case in chosen:
        for threads in options.threads:
            with against(PEERS, case, threads, options) as contest:
                timings, share = race(contest, options.rounds)
            table.row(*cells(timings, PEERS), f"{timings.over_faster_peer():.2f}", share)
            results.append(timings)
            yield timings.record() | {"share": share._asdict()}
    if any(OPEN_SIZES in result.notes.values() for result in results):
        print("\n\\* With open sizes, since it fails or is wrong with fixed ones.")
    print_means(results, options.threads, PEERS)


def print_means(
    results: list[Timings], thread_counts: Sequence[int], peers: Sequence[Engine]
) -> None:
    print("\nGeometric means:\n")
    over = {f"over {peer.name}": 17 for peer in peers}
    table = Table({"threads": 7} | over | {"over the faster": 15, "lowest": -29})
    for threads in thread_counts:
        summary = summarise(results, threads)
        means = dict.fromkeys((peer.name for peer in peers), "")
        for peer, (mean, count) in summary.over_peer.items():
            means[peer] = f"{mean:.2f}" + f" ({count} of {summary.cases})" * (count < summary.cases)
        lowest = f"{summary.lowest.over_faster_peer():.2f} ({summary.lowest.case})"
        table.row(
            threads,
            *(means[peer.name] for peer in peers),
            f"{summary.over_faster_peer:.2f}",
            lowest,
        )
