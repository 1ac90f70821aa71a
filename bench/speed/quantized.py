"""The group of quantised models. No two engines round alike, so an answer is judged by its error
against the float32 model."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import models
from engines import EXACT_ONNX_RUNTIME, FRIT, ONNX_RUNTIME, OPENVINO, Arrays, Setup
from report import Table
from speed import cases, latency, probes
from speed.contest import Contest, Options, WrongAnswerError, distance, peer_setup, unchecked
from speed.ratios import RATIO_WIDTH, Record, Timings
from speed.worker import Worker
from zoo import workloads
from zoo.catalog import CATALOG, QUANTIZED_CNNS
from zoo.files import QUANTIZED_FORMS
from zoo.measure import LARGEST_RATIO

PEERS = [EXACT_ONNX_RUNTIME, ONNX_RUNTIME, OPENVINO]
FLOAT_FRIT = FRIT._replace(name="its float32")

MakeInputs: TypeAlias = Callable[[], Arrays | list[Arrays]]

_SIDES = {"resnet50": 224, "mobilenet-v2": 224, "detector": 320}
_INPUTS: dict[str, MakeInputs] = {
    f"{name}-{form}": partial(models.resnet_inputs, 1, _SIDES[name], _SIDES[name])
    for name, form in itertools.product(QUANTIZED_CNNS, QUANTIZED_FORMS)
}
_INPUTS |= dict.fromkeys(["minilm-int8", "bert-base-int8"], partial(models.minilm_inputs, 1, 128))
# The error of one utterance is mostly chance, so the case has three.
_INPUTS["kokoro-int8"] = lambda: [workloads.kokoro_inputs((count,)) for count in [10, 20, 30]]
_PROMPT = partial(cases.decoder_step, "smollm2-int4", cached=0)

#: For each case: its model in the zoo, and what makes its inputs.
CASES = {name: (name, inputs) for name, inputs in _INPUTS.items()}
CASES |= {f"smollm2-int4-{n}": ("smollm2-int4", partial(_PROMPT, n)) for n in [32, 512]}


def check_errors(contest: Contest, expected: dict[str, Arrays]) -> dict[str, float]:
    """Each engine's error against its `expected` answer. Drops the peers that fail."""
    case = contest.case
    errors = {
        name: distance(answer, expected[name], case.tolerance).root_mean_square
        for name, answer in contest.answers().items()
    }
    if not errors[FRIT.name] <= LARGEST_RATIO * errors[EXACT_ONNX_RUNTIME.name]:
        raise WrongAnswerError(f"{case.name}: the errors against float32 are {errors}")
    for name in contest.workers.keys() - errors.keys():
        contest.drop(name, "fails")
    return errors


def saturates(errors: dict[str, float]) -> bool:
    """Without VNNI the peers' sums saturate by default, and only the exact mode sets the mark."""
    return errors[ONNX_RUNTIME.name] > LARGEST_RATIO * errors[EXACT_ONNX_RUNTIME.name]


def run(names: list[str], options: Options) -> Iterator[Record]:
    chosen = [cases.from_zoo(name, CASES[name][0], CASES[name][1]()) for name in names]
    table = Table(
        latency.columns(names, PEERS)
        | {
            "over the faster": 15,
            "over its float32": RATIO_WIDTH,
            "error ratio": 11,
            "memory ratio": 12,
        }
    )
    results = []
    for case, threads in itertools.product(chosen, options.threads):
        entry = CATALOG[CASES[case.name][0]]
        original = entry.original
        assert original is not None
        with Worker(ONNX_RUNTIME, Setup(original(), 1), case.calls) as oracle:
            expected = entry.compared(oracle.start.answer)
        entrants = {FRIT: Setup(case.path, threads), FLOAT_FRIT: Setup(original(), threads)}
        entrants |= dict.fromkeys(PEERS, peer_setup(case, threads, options))
        with unchecked(case, threads, entrants) as contest:
            wanted = dict.fromkeys(contest.workers, expected)
            if entry.is_ill_conditioned:
                wanted[FRIT.name] = contest.answers()[FLOAT_FRIT.name]
            errors = check_errors(contest, wanted)
            timings = contest.race(options.rounds)
            resident = {
                engine.name: contest.workers[engine.name].ask(probes.present_bytes)
                for engine in [FRIT, ONNX_RUNTIME]
            }
        peers = [EXACT_ONNX_RUNTIME] if saturates(errors) else PEERS
        marks = [engine.name for engine in [FRIT, *peers] if engine.name in errors]
        results.append(Timings(case.name, threads, {name: timings.seconds[name] for name in marks}))
        table.row(
            *latency.cells(timings, PEERS),
            f"{results[-1].over_faster_peer():.2f}",
            timings.speed_cell(FLOAT_FRIT.name),
            f"{errors[FRIT.name] / errors[EXACT_ONNX_RUNTIME.name]:.2f}",
            f"{resident[FRIT.name] / resident[ONNX_RUNTIME.name]:.2f}",
        )
        yield timings.record() | {
            "over_faster_peer": results[-1].over_faster_peer(),
            "errors": errors,
            "resident_bytes": resident,
        }
    latency.print_means(results, options.threads, [])
