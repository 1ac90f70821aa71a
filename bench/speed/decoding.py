"""The group of decoders: reading a prompt, and generating tokens with the cache fed back."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import engines
from engines import Arrays, Engine, Setup
from report import Table
from speed import contexts, decoders, probes
from speed.cases import Case
from speed.contest import Contest, Options, WrongAnswerError, peer_setup, take_turns, unchecked
from speed.ratios import RATIO_WIDTH, Record, Timings, paired_ratio
from speed.worker import Worker
from zoo import files
from zoo.catalog import CATALOG
from zoo.measure import RELATIVE_TOLERANCE

FIXED_BUFFER = decoders.FRIT_IN_BUFFER.name
PEERS = [decoders.ONNX_RUNTIME, decoders.BOUND_ONNX_RUNTIME, decoders.GENAI, decoders.OPENVINO]
FLOAT_PEERS = [decoders.ONNX_RUNTIME, decoders.OPENVINO]
# OpenVINO cannot run the 4-bit file. Only that file has an operator that updates bound buffers.
INT4_PEERS = [decoders.ONNX_RUNTIME, decoders.BOUND_ONNX_RUNTIME, decoders.GENAI]

# One call that reads the prompt takes seconds, which evens out the machine's noise by itself.
READING_ROUNDS = 3
# Engines that round activations to 8 bits differ by a few hundredths of the logits' spread. A step
# that misses the newest keys differs by several tenths.
LARGEST_QUANTIZED_DISTANCE = 0.15


class Task(NamedTuple):
    #: The model of the zoo whose tolerance holds.
    model: str
    path: Callable[[], Path]
    #: Makes the prompt or the context for the model's file.
    inputs: Callable[[Path], Arrays]
    peers: list[Engine]
    ours: Engine = decoders.FRIT
    #: Frit with a fixed buffer as `out`.
    in_place: Engine | None = None
    is_reading: bool = False


def _reading(model: str, length: int) -> Task:
    ours, *peers = (
        engine._replace(load=partial(decoders.reading, engine.load))
        for engine in [engines.FRIT, engines.ONNX_RUNTIME, engines.OPENVINO]
    )
    path = CATALOG[model].path
    return Task(model, path, lambda _: contexts.prompt(model, length), peers, ours, is_reading=True)


def _decoding(model: str, length: int, peers: list[Engine], in_place: Engine) -> Task:
    path = CATALOG[model].path
    return Task(
        model, path, lambda _: contexts.after_prompt(model, length), peers, in_place=in_place
    )


def _whisper(path: Callable[[], Path]) -> Task:
    return Task("whisper-decoder", path, partial(contexts.whisper, length=32), FLOAT_PEERS)


CASES = {
    "smollm2-read-2000": _reading("smollm2", 2000),
    "smollm2-step-2000": _decoding("smollm2", 2000, FLOAT_PEERS, decoders.FRIT_IN_VIEWS),
    **{
        f"smollm2-int4-step-{length}": _decoding(
            "smollm2-int4", length, INT4_PEERS, decoders.FRIT_IN_BUFFER
        )
        for length in [32, 1500, 4000]
    },
    "whisper-step": _whisper(
        lambda: files.exported("whisper-tiny").with_name("decoder_with_past_model.onnx")
    ),
    "whisper-merged-step": _whisper(CATALOG["whisper-decoder"].path),
}


def run(names: list[str], options: Options) -> Iterator[Record]:
    chosen = [_case(name) for name in names]
    columns = [decoders.FRIT.name, FIXED_BUFFER, *(peer.name for peer in PEERS)]
    table = Table(
        {"case": -max(map(len, names)), "threads": 7}
        | {f"{name} ms": max(len(name) + 3, 8) for name in columns}
        | {"over the fastest": RATIO_WIDTH, "with a fixed buffer": RATIO_WIDTH}
    )
    for case, threads in itertools.product(chosen, options.threads):
        timings = _measure(case, threads, options)
        entered = timings.seconds.keys() | timings.notes.keys()
        times = [timings.time_cell(name) if name in entered else "" for name in columns]
        in_place = timings.seconds.pop(FIXED_BUFFER, None)
        fed_back, *peers = timings.seconds.values()
        speeds = [
            min(paired_ratio(peer, ours) for peer in peers) if ours else ""
            for ours in [fed_back, in_place]
        ]
        table.row(case.name, threads, *times, *speeds)
        yield timings.record() | {"fixed_buffer_seconds": in_place}


def _case(name: str) -> Case:
    task = CASES[name]
    return Case(name, task.path(), [task.inputs(task.path())], CATALOG[task.model].tolerance)


def _measure(case: Case, threads: int, options: Options) -> Timings:
    task, setup = CASES[case.name], Setup(case.path, threads)
    # The sizes change with each step, so only a peer that reads a prompt can be told them.
    theirs = peer_setup(case, threads, options) if task.is_reading else setup
    with unchecked(
        case, threads, {task.ours: setup} | dict.fromkeys(task.peers, theirs)
    ) as contest:
        is_quantized = CATALOG[task.model].original is not None
        if not is_quantized:
            contest.check()
        # This entrant comes after the check, in which it could bear out Frit's wrong answer.
        if task.in_place:
            contest.workers[FIXED_BUFFER] = Worker(task.in_place, setup, case.calls)
        _check_logits(contest, LARGEST_QUANTIZED_DISTANCE if is_quantized else RELATIVE_TOLERANCE)
        probe = partial(probes.take_turn, seconds=0) if task.is_reading else probes.generate
        turns = {name: partial(worker.ask, probe) for name, worker in contest.workers.items()}
        rounds = min(options.rounds, READING_ROUNDS) if task.is_reading else options.rounds
        return contest.timings(take_turns(turns, rounds))


def logits_distance(actual: Arrays, expected: Arrays) -> float:
    """The largest deviation of any step's logits, over their spread. A shift does not count, since
    it changes no probability."""
    return float(
        np.max([np.std(actual[key] - each) / np.std(each) for key, each in expected.items()])
    )


def _check_logits(contest: Contest, largest: float) -> None:
    """Holds each entrant against the first peer."""
    answers = {name: worker.start.answer for name, worker in contest.workers.items()}
    peer = list(answers)[1]
    for name, answer in answers.items():
        distance = logits_distance(answer, answers[peer])
        if not distance <= largest:
            raise WrongAnswerError(
                f"{contest.case.name}: the logits of {name} are {distance:.2g} of their spread"
                f" from those of {peer}"
            )
