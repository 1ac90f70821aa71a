"""A plugin for pytest that makes the most of a short time on a GPU."""

import collections
import ctypes
import os
import sys
import time

import pytest

FIRST_START = pytest.StashKey[float]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample-seconds", type=float, help="starts no test after this time")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Orders the cases so that any beginning of the run is a sample of all the tests."""
    cases = collections.defaultdict(list)
    for item in items:
        cases[item.nodeid.partition("[")[0]].append(item)
    # With its bits reversed, a count visits 0, then the half, then the quarters, and so on.
    spread = [
        sorted(enumerate(group), key=lambda pair: f"{pair[0]:032b}"[::-1])
        for group in cases.values()
    ]
    rounds = max(map(len, spread), default=0)
    items[:] = [group[n][1] for n in range(rounds) for group in spread if n < len(group)]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    """Claims to have run a test that comes too late, so that the log has no line for the test."""
    seconds = item.config.getoption("sample_seconds")
    start = item.config.stash.setdefault(FIRST_START, time.monotonic())
    return True if seconds is not None and time.monotonic() - start > seconds else None


def context_error() -> int:
    """The error that a kernel's fault has left in the first GPU's context for good, or 0."""
    try:
        driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    except OSError:
        return 0
    if driver.cuInit(0):
        return 0
    error: int = (
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxPushCurrent_v2(context)
        or driver.cuCtxSynchronize()
        or driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    )
    return error


@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Prints a failure at once, since the run may not reach its summary.

    After a kernel's fault, all of a worker's later tests would fail too. So the worker ends, and
    xdist starts another."""
    if not report.failed:
        return
    if "PYTEST_XDIST_WORKER" not in os.environ:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)
    elif error := context_error():
        print(f"\n{report.nodeid} left CUDA's error {error} behind.", file=sys.stderr, flush=True)
        os._exit(1)
