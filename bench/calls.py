"""Times direct calls of frit.ops against NumPy, PyTorch and a plain copy, on one thread.

Frit and its peer take turns, after their answers have been compared. A round is one turn of each,
and gives one ratio, so that a machine whose speed drifts affects both alike.
"""

import ctypes
import timeit
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import frit
from report import SPEED, Round, Table, argument_parser, describe_machine, timing_cells

LARGE = 1 << 24
BINS = 100
# A turn repeats its statement for about this long.
TURN_SECONDS = 0.1


class Case(NamedTuple):
    """Two statements, and the names that they use."""

    name: str
    frit: str
    peer_name: str
    peer: str
    names: dict[str, Any]
    #: The bytes that Frit's statement moves for each byte that the peer's statement moves.
    work: float = 1


def histc_cases() -> Iterator[Case]:
    x = np.random.default_rng(0).random(LARGE, np.float32)
    counts = frit.ops.histc(x, BINS, 0, 1)
    # Both peers compute the bin in float32, so they differ at the edges.
    exact = np.bincount((x.astype(np.float64) * BINS).astype(np.int64))
    np.testing.assert_array_equal(counts, exact)
    ours = f"frit.ops.histc(x, {BINS}, 0, 1, threads=1)"
    yield Case("histc", ours, "numpy.histogram", f"np.histogram(x, {BINS}, (0, 1))", {"x": x})
    try:
        import torch
    except ImportError:
        return
    torch.set_num_threads(1)
    names = {"x": x, "torch": torch, "tensor": torch.from_numpy(x)}
    yield Case("histc", ours, "torch.histc", f"torch.histc(tensor, {BINS}, 0, 1)", names)


def axpy_cases() -> Iterator[Case]:
    a, b, c = (np.random.default_rng(seed).random(LARGE, np.float32) for seed in range(3))
    np.testing.assert_array_equal(frit.ops.axpy(a, b, alpha=0.5), a + 0.5 * b)
    names = {"a": a, "b": b, "c": c, "memmove": ctypes.memmove}
    copy = "memmove(c.ctypes.data, a.ctypes.data, a.nbytes)"
    # Axpy reads two arrays and writes one. The copy reads one and writes one.
    for name, out in [("axpy, out", "c"), ("axpy", "None")]:
        ours = f"frit.ops.axpy(a, b, alpha=0.5, out={out}, threads=1)"
        yield Case(name, ours, "memcpy", copy, names, work=3 / 2)


def small_cases() -> Iterator[Case]:
    a = np.linspace(-1, 1, 16, dtype=np.float32)
    names = {"a": a, "b": a * a}
    np.testing.assert_array_equal(frit.ops.add(a, a * a), a + a * a)
    yield Case("add 16", "frit.ops.add(a, b)", "numpy.add", "np.add(a, b)", names)
    yield Case("axpy 16", "frit.ops.axpy(a, b, alpha=0.5)", "numpy.add", "np.add(a, b)", names)


CASES = {"histc": histc_cases, "axpy": axpy_cases, "small": small_cases}


def turn_taker(statement: str, names: dict[str, Any]) -> Callable[[], float]:
    """A function that takes a turn, and returns the seconds for one statement."""
    timer = timeit.Timer(statement, globals={"frit": frit, "np": np, **names})
    timer.timeit(1)  # This may compile, and faults the pages in.
    count = 1 + int(TURN_SECONDS / min(timer.repeat(3, 1)))
    return lambda: timer.timeit(count) / count


def measure(case: Case, count: int) -> list[Round]:
    ours, peers = turn_taker(case.frit, case.names), turn_taker(case.peer, case.names)
    return [(ours(), peers()) for _ in range(count)]


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    print(f"{describe_machine()}; NumPy {np.__version__}. Medians of {arguments.rounds} rounds.")
    print("Speed is the peer's time over Frit's; against memcpy, the ratio of bytes a second.\n")
    table = Table({"case": -9, "peer": -15, "Frit µs": 9, "peer µs": 9} | SPEED)
    for name in arguments.cases:
        for case in CASES[name]():
            rounds = measure(case, arguments.rounds)
            table.row(case.name, case.peer_name, *timing_cells(rounds, 1e6, case.work))


if __name__ == "__main__":
    main()
