"""Where a call's time goes, and how fast this machine can be."""

from dataclasses import dataclass

from frit import _core


@dataclass(frozen=True)
class ProfiledStep:
    """One launch of a kernel, generated or native.

    Attributes:
        name: Its stages and its results. The text is for people, and its form may change.
        nodes: The nodes of the model that it computes.
        start: In seconds from the start of the call.
        flops: The arithmetic that it does. A multiply-add counts twice.
        bytes: What it reads and writes outside its scratch, with each element counted once.
    """

    name: str
    nodes: tuple[str, ...]
    start: float
    seconds: float
    flops: int
    bytes: int
    threads: int


@dataclass(frozen=True)
class Limits:
    """The most float32 operations in a second, and the most bytes read from main memory."""

    flops: float
    bytes: float


def measure_limits(threads: int = 0) -> Limits:
    """Takes about a tenth of a second. 0 means as many threads as the process may use."""
    return Limits(*_core.measure_limits(threads))
