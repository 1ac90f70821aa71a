"""The measurements that are made inside an engine's process."""

import functools
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from engines import Arrays, FritModel, Run
from speed.decoders import Decoder

# The first steps after a rewind wake the threads, and may copy the cache that they go back to. The
# timed steps are few enough to leave the context's length much as it is.
UNTIMED_STEPS, TIMED_STEPS = 3, 12


class Loaded(NamedTuple):
    run: Run
    #: The inputs of the calls that are timed as a whole.
    calls: list[Arrays]


def repeat(work: Callable[[], object], seconds: float) -> list[float]:
    """The time of each repetition that starts within `seconds`. At least one repetition runs."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not times:
        work()
        times.append(time.perf_counter() - start)
    return times


def typical_seconds(work: Callable[[], object], seconds: float) -> float:
    """The median time of a repetition over one turn.

    The first repetition wakes the threads and takes the caches back from the last engine. So the
    first counts only if it fills the turn, in which case those costs are negligible.
    """
    times = repeat(work, seconds)
    return statistics.median(times[1:] or times)


def call_all(loaded: Loaded) -> None:
    for inputs in loaded.calls:
        loaded.run(inputs)


def take_turn(loaded: Loaded, seconds: float) -> float:
    return typical_seconds(functools.partial(call_all, loaded), seconds)


def generate(loaded: Loaded) -> float:
    """The median time of a step of greedy decoding, right after the decoder's context."""
    assert isinstance(loaded.run, Decoder)
    loaded.run.rewind()
    times = [repeat(loaded.run.generate, 0)[0] for _ in range(UNTIMED_STEPS + TIMED_STEPS)]
    return statistics.median(times[UNTIMED_STEPS:])


def call_together(loaded: Loaded, callers: int, seconds: float) -> tuple[float, list[float]]:
    """Calls from several threads. Gives the elapsed time per call, and each call's latency."""
    work = functools.partial(call_all, loaded)
    with ThreadPoolExecutor(callers) as pool:
        start = time.perf_counter()
        turns = [pool.submit(repeat, work, seconds) for _ in range(callers)]
        latencies = [latency for turn in turns for latency in turn.result()]
        return (time.perf_counter() - start) / len(latencies), latencies


def call_twice(loaded: Loaded, calls: list[Arrays]) -> tuple[float, float]:
    """The mean time of a first call with each of these inputs, and of a second right after it."""
    call_all(loaded)  # Wakes the threads.
    first, second = 0.0, 0.0
    for inputs in calls:
        work = functools.partial(loaded.run, inputs)
        first += repeat(work, 0)[0]
        second += repeat(work, 0)[0]
    return first / len(calls), second / len(calls)


def count_flops(loaded: Loaded) -> float:
    assert isinstance(loaded.run, FritModel)
    model = loaded.run.model
    return float(sum(step.flops for inputs in loaded.calls for step in model.profile(inputs)))


def profile_kernels(loaded: Loaded, seconds: float) -> list[dict[str, Any]]:
    """Each launch of the first call, with its median time over some calls."""
    assert isinstance(loaded.run, FritModel)
    model, calls = loaded.run.model, []
    repeat(lambda: calls.append(model.profile(loaded.calls[0])), seconds)
    return [
        {
            "name": steps[0].name,
            "seconds": statistics.median(step.seconds for step in steps),
            "flops": steps[0].flops,
            "bytes": steps[0].bytes,
        }
        for steps in zip(*calls, strict=True)
    ]


def measure_limits(_: Loaded, threads: int) -> tuple[float, float]:
    """The most FLOP, and the most bytes of main memory, in a second."""
    import frit

    limits = frit.measure_limits(threads=threads)
    return limits.flops, limits.bytes


def resident_bytes(field: str) -> int:
    """VmRSS is the present figure and VmHWM its peak. `getrusage` would give the parent's peak."""
    match = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match, f"this kernel does not report {field}"
    return int(match[1]) * 1024


def present_bytes(_: Loaded) -> int:
    return resident_bytes("VmRSS")


def peak_growth(loaded: Loaded, inputs: Arrays) -> int:
    """How many bytes more the process holds at the peak of a call than before it."""
    Path("/proc/self/clear_refs").write_text("5")  # Makes the kernel forget the peak so far.
    before = resident_bytes("VmRSS")
    outputs = loaded.run(inputs)
    growth = resident_bytes("VmHWM") - before
    del outputs
    return growth
