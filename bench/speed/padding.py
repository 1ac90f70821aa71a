"""The group of padded batches: Frit against its peers, and against itself with no padding."""

import dataclasses
import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from engines import EXACT_ONNX_RUNTIME, FRIT, ONNX_RUNTIME, Arrays, Engine, FritModel, Setup
from report import Table
from speed import cases, latency, quantized, texts
from speed.cases import Case
from speed.contest import Contest, Options, peer_setup, unchecked
from speed.ratios import RATIO_WIDTH, Record, Timings, paired_ratio
from speed.worker import Worker
from zoo.catalog import CATALOG

UNPADDED, BASELINE = "no padding", "baseline"


class Batch(NamedTuple):
    #: A model of the zoo.
    model: str
    is_padded: bool = True
    skip_padding: bool = False


CASES = {
    "reranker-padded": Batch("reranker"),
    "minilm-skip-padding": Batch("minilm", skip_padding=True),
    "minilm-int8-skip-padding": Batch("minilm-int8", skip_padding=True),
    "reranker-unpadded": Batch("reranker", is_padded=False),
    "minilm-unpadded": Batch("minilm", is_padded=False),
}


def real_rows(inputs: Arrays, answer: Arrays) -> Arrays:
    """Leaves the padded rows out of each output that has a row for each token."""
    is_real = inputs["attention_mask"] == 1
    return {
        name: output[is_real] if output.shape[:2] == is_real.shape else output
        for name, output in answer.items()
    }


def _case(name: str) -> Case:
    # MiniLM has the reranker's vocabulary.
    inputs = texts.padded_pairs(CATALOG["reranker"].path().with_name("tokenizer.json"))
    if not CASES[name].is_padded:
        inputs = texts.without_padding(inputs)
    case = cases.from_zoo(name, CASES[name].model, inputs)
    return case._replace(compared=partial(real_rows, inputs))


def run(names: list[str], options: Options) -> Iterator[Record]:
    chosen = [_case(name) for name in names]
    table = Table(
        latency.columns(names, latency.PEERS)
        | {"over the faster": 15, "real tokens": 17, "against": -10, "time over its": RATIO_WIDTH}
        | {"error ratio": 11}
    )
    for case, threads in itertools.product(chosen, options.threads):
        timings, own, error_ratio = _measure(case, threads, options)
        mask = case.calls[0]["attention_mask"]
        against = next(iter(own), "")
        table.row(
            *latency.cells(timings, latency.PEERS),
            f"{timings.over_faster_peer():.2f}",
            f"{mask.mean():.0%} of {mask.shape[0]} x {mask.shape[1]}",
            against,
            paired_ratio(timings.seconds[FRIT.name], own[against]) if own else "",
            "" if error_ratio is None else f"{error_ratio:.2f}",
        )
        yield timings.record() | {"own_seconds": own, "error_ratio": error_ratio}


def _measure(
    case: Case, threads: int, options: Options
) -> tuple[Timings, dict[str, list[float]], float | None]:
    """The race with the peers, the times of Frit's other entrant if any, and the error ratio."""
    batch = CASES[case.name]
    ours = FRIT._replace(load=partial(FritModel, skip_padding=batch.skip_padding))
    is_quantized = CATALOG[batch.model].original is not None
    peers = quantized.PEERS if is_quantized else latency.PEERS
    entrants = {ours: Setup(case.path, threads)}
    entrants |= dict.fromkeys(peers, peer_setup(case, threads, options))
    with unchecked(case, threads, entrants) as contest:
        error_ratio = None
        if is_quantized:
            error_ratio = _check_quantized(contest)
        else:
            contest.check()
        if batch.is_padded:
            calls = [texts.without_padding(case.calls[0])]
            contest.workers[UNPADDED] = Worker(ours, entrants[ours], calls)
        elif options.baseline:
            earlier = Engine(BASELINE, partial(FritModel, package_folder=options.baseline))
            contest.workers[BASELINE] = Worker(earlier, entrants[ours], case.calls)
        timings = contest.race(options.rounds)
    own = {name: times for name, times in timings.seconds.items() if name in (UNPADDED, BASELINE)}
    others = {name: times for name, times in timings.seconds.items() if name not in own}
    return dataclasses.replace(timings, seconds=others), own, error_ratio


def _check_quantized(contest: Contest) -> float:
    """Gives Frit's error ratio, and leaves the peers that count in the contest."""
    case = contest.case
    original = CATALOG[CASES[case.name].model].original
    assert original is not None
    with Worker(ONNX_RUNTIME, Setup(original(), 1), case.calls) as oracle:
        expected = case.compared(oracle.start.answer)
    errors = quantized.check_errors(contest, dict.fromkeys(contest.workers, expected))
    if quantized.saturates(errors):
        for peer in latency.PEERS:
            contest.drop(peer.name, "saturates")
    else:
        contest.drop(EXACT_ONNX_RUNTIME.name, "not timed")
    return errors[FRIT.name] / errors[EXACT_ONNX_RUNTIME.name]
