"""Runs a test in a process of its own, where a crash, a hang or a flood of memory is a failure."""

import functools
import importlib
import os
import pickle
import resource
import subprocess
import sys
from pathlib import Path

# Neither bound is a measurement: both are far above what any test needs, and stop a test that runs
# away.
MOST_SECONDS = 300
MOST_BYTES = 4 << 30


def in_child(test, most_bytes=MOST_BYTES):
    """The test's arguments must be picklable. A `most_bytes` of 0 sets no bound."""

    @functools.wraps(test)
    def parent(**arguments):
        child = subprocess.run(
            [sys.executable, __file__, test.__module__, test.__name__, str(most_bytes)],
            input=pickle.dumps(arguments),
            # NumPy's own threads would count as the test's.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            timeout=MOST_SECONDS,
        )
        assert child.returncode == 0, child.stderr.decode(errors="replace")

    return parent


def in_cuda_child(test):
    """Sets no bound on memory, since NVIDIA's driver may map more than any test needs."""
    return in_child(test, most_bytes=0)


def process_status(field):
    """A number from /proc/self/status, such as Threads. Sizes are in bytes."""
    for line in Path("/proc/self/status").read_text().splitlines():
        name, number, *unit = [*line.split(), ""]
        if name == f"{field}:":
            return int(number) * (1024 if "kB" in unit else 1)
    raise KeyError(field)


if __name__ == "__main__":
    module, name, bound = sys.argv[1:]
    if most_bytes := int(bound):
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    getattr(importlib.import_module(module), name).__wrapped__(**pickle.load(sys.stdin.buffer))
