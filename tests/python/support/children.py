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


def in_child(test):
    """The test's arguments must be picklable."""

    @functools.wraps(test)
    def parent(**arguments):
        child = subprocess.run(
            [sys.executable, __file__, test.__module__, test.__name__],
            input=pickle.dumps(arguments),
            # NumPy's own threads would count as the test's.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            timeout=MOST_SECONDS,
        )
        assert child.returncode == 0, child.stderr.decode(errors="replace")

    return parent


def process_status(field):
    """A number from /proc/self/status, such as Threads. Sizes are in bytes."""
    for line in Path("/proc/self/status").read_text().splitlines():
        name, number, *unit = [*line.split(), ""]
        if name == f"{field}:":
            return int(number) * (1024 if "kB" in unit else 1)
    raise KeyError(field)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    module, name = sys.argv[1:]
    getattr(importlib.import_module(module), name).__wrapped__(**pickle.load(sys.stdin.buffer))
