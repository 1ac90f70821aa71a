"""Where a call's time goes, and how fast this machine can be."""

from dataclasses import dataclass

from frit import _core


@dataclass(frozen=True)
class ProfiledStep:
    """One launch of a kernel, generated or native.

    Attributes:
        name: The kernel's operators and results. The text is for people, and its format may change.
        nodes: The nodes of the model that the kernel computes.
        start: When the launch began, in seconds from the start of the call.
        flops: The arithmetic operations that the kernel does. A multiply-add counts twice.
        bytes: What the kernel reads and writes outside its scratch, with each element counted once.
        byte_flops: The part of `flops` that the kernel does in dot products of bytes.
    """

    name: str
    nodes: tuple[str, ...]
    start: float
    seconds: float
    flops: int
    bytes: int
    threads: int
    byte_flops: int = 0


@dataclass(frozen=True)
class Limits:
    """The most work in a second.

    Attributes:
        flops: Operations on float32.
        bytes: Bytes read from main memory.
        byte_flops: Operations in exact dot products of bytes.
    """

    flops: float
    bytes: float
    byte_flops: float = 0


def measure_limits(threads: int = 0) -> Limits:
    """Measures this machine's limits, which takes about a tenth of a second.

    A `threads` of 0 means as many threads as the process may use.
    """
    return Limits(*_core.measure_limits(threads))
