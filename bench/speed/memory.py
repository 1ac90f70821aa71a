"""Peak resident memory: of a whole process against ONNX Runtime's, and of attention by length."""

from collections.abc import Iterator

import models
from engines import FRIT, ONNX_RUNTIME
from report import Table
from speed import cases, probes
from speed.chains import ATTENTION
from speed.contest import Options, against
from speed.ratios import Record

PEAK_CASE = "peak-bert-base-8x512"
GROWTH_CASE = "attention-growth"
# All the scores at once would take 12 MiB at the first length, and 768 MiB at the last.
LENGTHS = [512, 1024, 2048, 4096]
MIB = 1 << 20


def run_memory(names: list[str], options: Options) -> Iterator[Record]:
    for index, name in enumerate(names):
        if index:
            print()
        yield from _peak(options) if name == PEAK_CASE else _growth(options)


def _peak(options: Options) -> Iterator[Record]:
    case = cases.from_zoo(PEAK_CASE, "bert-base", models.minilm_inputs(8, 512))
    table = Table({"case": -20, "threads": 7, "Frit MiB": 8, "ONNX Runtime MiB": 16, "ratio": 5})
    for threads in options.threads:
        with against([ONNX_RUNTIME], case, threads, options) as contest:
            peaks = {name: worker.start.peak_bytes for name, worker in contest.workers.items()}
        ours, peers = peaks[FRIT.name] / MIB, peaks[ONNX_RUNTIME.name] / MIB
        table.row(case.name, threads, f"{ours:.0f}", f"{peers:.0f}", f"{ours / peers:.2f}")
        yield {"case": case.name, "threads": threads, "peak_bytes": peaks}


def _growth(options: Options) -> Iterator[Record]:
    """Each length has a fresh process, since Frit would reuse the previous length's memory."""
    case = cases.from_chain(GROWTH_CASE, ATTENTION)
    table = Table({"case": -16, "threads": 7, "length": 6, "growth MiB": 10, "over the last": 13})
    for threads in options.threads:
        last = 0
        for length in LENGTHS:
            inputs = ATTENTION.inputs(ATTENTION.sizes | {"length": length})
            with against([ONNX_RUNTIME], case, threads, options) as contest:
                growth = contest.workers[FRIT.name].ask(probes.peak_growth, inputs)
            ratio = f"{growth / last:.2f}" if last else ""
            table.row(case.name, threads, length, f"{growth / MIB:.1f}", ratio)
            yield {"case": case.name, "threads": threads, "length": length, "growth_bytes": growth}
            last = growth
