"""The groups that time one call after another: models, chains and int8."""

from collections.abc import Callable, Iterator, Sequence

from engines import EXACT_ONNX_RUNTIME, FRIT, ONNX_RUNTIME, OPENVINO, Engine, Setup
from report import Table
from speed import cases, limits
from speed.contest import (
    OPEN_SIZES,
    Contest,
    Options,
    WrongAnswerError,
    against,
    distance,
    peer_setup,
    unchecked,
)
from speed.ratios import RATIO_WIDTH, Record, Timings, summarise
from speed.worker import Worker
from zoo.measure import LARGEST_RATIO

PEERS = [ONNX_RUNTIME, OPENVINO]
INT8 = "int8-minilm-1x128"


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
    _print_means(results, options.threads)


def _print_means(results: list[Timings], thread_counts: Sequence[int]) -> None:
    print("\nGeometric means:\n")
    over = {f"over {peer.name}": 17 for peer in PEERS}
    table = Table({"threads": 7} | over | {"over the faster": 15, "lowest": -29})
    for threads in thread_counts:
        summary = summarise(results, threads)
        means = dict.fromkeys((peer.name for peer in PEERS), "")
        for peer, (mean, count) in summary.over_peer.items():
            means[peer] = f"{mean:.2f}" + f" ({count} of {summary.cases})" * (count < summary.cases)
        lowest = f"{summary.lowest.over_faster_peer():.2f} ({summary.lowest.case})"
        table.row(threads, *means.values(), f"{summary.over_faster_peer:.2f}", lowest)


def run_int8(names: list[str], options: Options) -> Iterator[Record]:
    """No two engines round alike, so answers are judged by their error against float32."""
    original = cases.load("minilm-1x128")
    case = cases.from_zoo(INT8, "minilm-int8", original.calls)
    with Worker(ONNX_RUNTIME, Setup(original.path, 1), case.calls) as oracle:
        expected = oracle.start.answer
    peers = [EXACT_ONNX_RUNTIME, ONNX_RUNTIME]
    table = Table(columns(names, peers))
    for threads in options.threads:
        entrants = {FRIT: Setup(case.path, threads)}
        entrants |= dict.fromkeys(peers, peer_setup(case, threads, options))
        with unchecked(case, threads, entrants) as contest:
            errors = {
                name: distance(worker.start.answer, expected, case.tolerance).root_mean_square
                for name, worker in contest.workers.items()
            }
            if not errors[FRIT.name] <= LARGEST_RATIO * errors[EXACT_ONNX_RUNTIME.name]:
                raise WrongAnswerError(f"{INT8}: the errors against float32 are {errors}")
            timings = contest.race(options.rounds)
        table.row(*cells(timings, peers))
        yield timings.record() | {"errors": errors}
