"""Races torch.compile with Frit's backend against eager PyTorch and Inductor, on the CPU."""

import argparse
import contextlib
import statistics
import sys

import numpy as np
import torch

from pytorch.networks import NETWORKS
from pytorch.workers import EAGER, FRIT, INDUCTOR, Setup, Start, Worker
from report import Table, describe_machine, matching, positive
from speed.contest import WrongAnswerError, take_turns
from speed.ratios import RATIO_WIDTH, Timings, summarise

ENGINES = [FRIT, EAGER, INDUCTOR]
# Of the largest magnitude in eager PyTorch's answer.
ERROR_LIMIT = 1e-4


def race(setup: Setup, rounds: int) -> tuple[Timings, dict[str, Start]]:
    with contextlib.ExitStack() as stack:
        workers = {
            engine: stack.enter_context(contextlib.closing(Worker(engine, setup)))
            for engine in ENGINES
        }
        starts = {engine: worker.start for engine, worker in workers.items()}
        if not starts[INDUCTOR].instructions:
            sys.exit("Inductor generates no vector code here, so the race would not be fair.")
        expected = starts[EAGER].answer
        for engine, start in starts.items():
            error = np.abs(start.answer - expected).max() / np.abs(expected).max()
            if not error <= ERROR_LIMIT:
                raise WrongAnswerError(f"{setup.network}: the error of {engine} is {error:.1e}")
        seconds = take_turns({name: worker.take_turn for name, worker in workers.items()}, rounds)
    return Timings(setup.network, setup.threads, seconds), starts


def race_all(setups: list[Setup], rounds: int) -> None:
    times = {f"{engine} ms": 11 for engine in ENGINES}
    speeds = {f"over {peer}": RATIO_WIDTH for peer in (EAGER, INDUCTOR)}
    firsts = {f"first, {engine} s": 17 for engine in (FRIT, INDUCTOR)}
    print(f"\nOn {setups[0].threads} thread(s):\n")
    table, results, sooner = Table({"network": -15} | times | speeds | firsts), [], []
    for setup in setups:
        timings, starts = race(setup, rounds)
        table.row(
            setup.network,
            *(timings.time_cell(engine) for engine in ENGINES),
            *(timings.speed_cell(peer) for peer in (EAGER, INDUCTOR)),
            *(f"{starts[engine].seconds:.1f}" for engine in (FRIT, INDUCTOR)),
        )
        results.append(timings)
        sooner.append(starts[INDUCTOR].seconds / starts[FRIT].seconds)
    means = summarise(results, setups[0].threads).over_peer
    print(f"\nInductor's vector instructions: {starts[INDUCTOR].instructions}.")
    print(
        f"Geometric means: {means[EAGER][0]:.2f} times eager's speed and {means[INDUCTOR][0]:.2f}"
        f" times Inductor's, whose first answer takes {statistics.geometric_mean(sooner):.1f} times"
        " as long."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="pytorch", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"glob patterns for {', '.join(NETWORKS)}")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--no-freezing", action="store_true", help="Inductor's default setting")
    parser.add_argument("--dynamic", action="store_true", help="compile for any size")
    arguments = parser.parse_args()
    try:
        names = matching(arguments.names or ["*"], NETWORKS)
    except ValueError as error:
        parser.error(str(error))

    freezes, is_dynamic = not arguments.no_freezing, arguments.dynamic
    print(f"{describe_machine()}; PyTorch {torch.__version__}.")
    print(f"Inductor's freezing is {'on' if freezes else 'off'}, and dynamic is {is_dynamic}.")
    print(f"Medians of {arguments.rounds} rounds, with quartiles. First answers have empty caches.")
    try:
        for threads in arguments.threads:
            race_all(
                [Setup(name, threads, freezes, is_dynamic) for name in names], arguments.rounds
            )
    except WrongAnswerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
