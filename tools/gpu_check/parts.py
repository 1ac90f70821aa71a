"""The parts of the check and their commands, with the most informative part first."""

import os
import shutil
import sys
from collections.abc import Callable
from typing import NamedTuple

from gpu_check.processes import Commands

TESTS = "tests/python/cuda"
SMOKE_TESTS = f"{TESTS}/test_cuda_smoke.py"
TORCH_TESTS = f"{TESTS}/test_cuda_torch.py"
# PyTorch is slow to import, and has a part of its own.
TESTS_WITHOUT_TORCH = [TESTS, f"--ignore={TORCH_TESTS}"]
# The other tests start processes, exhaust memory or run for ever on purpose.
SANITIZED_TESTS = [
    SMOKE_TESTS,
    f"{TESTS}/kernels",
    f"{TESTS}/test_cuda_direct_calls.py",
    f"{TESTS}/test_cuda_host_steps.py",
    f"{TESTS}/test_cuda_steady_calls.py",
]
SANITIZER_TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]

# Each worker has a CUDA context of about half a gigabyte, and the contexts take turns on the GPU.
# A worker spends most of its time in LLVM and in the driver's compiler, so it needs a core.
WORKERS = min(12, len(os.sched_getaffinity(0)))
# A test that takes this long has hung. Its process prints where, and ends.
HUNG_SECONDS = 120
# A sample starts tests for this share of its part's time, which leaves the last ones time to end.
SAMPLED_SHARE = 0.55
REHEARSED_SAMPLE_SECONDS = 3


class Run(NamedTuple):
    """The time that a part has, and whether the driver is the emulator."""

    seconds: float
    is_rehearsal: bool


class Part(NamedTuple):
    summary: str
    seconds: float
    commands: Callable[[Run], Commands]


def pytest(*arguments: str, markers: str = "not full", workers: int = WORKERS) -> list[str]:
    line = [sys.executable, "-m", "pytest", "-p", "gpu_check.plugin", "-p", "no:cacheprovider"]
    line += ["-o", f"faulthandler_timeout={HUNG_SECONDS}", "-o", "faulthandler_exit_on_timeout=1"]
    line += ["--disable-warnings"]
    if workers:
        # Tests are handed out one by one, so that they start in the plugin's order.
        line += ["-p", "xdist.plugin", f"--numprocesses={workers}", "--maxschedchunk=1"]
        line += ["--max-worker-restart=100"]
    return [*line, "-m", f"({markers}) and not emulator and not download", *arguments]


def smoke(run: Run) -> Commands:
    describe = [sys.executable, "-m", "gpu_check.machine", *["--rehearse"] * run.is_rehearsal]
    return {
        "machine": describe,
        "kernels": pytest("--verbosity=1", SMOKE_TESTS, workers=min(4, WORKERS)),
    }


def usual_tests(_: Run) -> Commands:
    return {"": pytest(*TESTS_WITHOUT_TORCH, "--durations=5")}


def torch_tests(run: Run) -> Commands:
    device = "cpu" if run.is_rehearsal else "cuda"
    tests = pytest("--verbosity=1", TORCH_TESTS, workers=min(2, WORKERS))
    return {"": ["env", f"FRIT_TEST_TORCH_DEVICE={device}", *tests]}


def under_sanitizer(tool: str) -> list[str]:
    return [
        shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer",
        *["--tool", tool, "--error-exitcode", "9", "--print-limit", "20"],
        # Python imports for many seconds before its first call of the driver.
        *["--launch-timeout", "0"],
        # Frit asks the driver about addresses that the driver may not know.
        *["--report-api-errors", "no"],
    ]


def sanitized_tests(run: Run) -> Commands:
    """compute-sanitizer cannot attach to the emulator, so a rehearsal runs the bare tests."""
    seconds = REHEARSED_SAMPLE_SECONDS if run.is_rehearsal else SAMPLED_SHARE * run.seconds
    tests = pytest("--verbosity=1", f"--sample-seconds={seconds:.0f}", *SANITIZED_TESTS, workers=0)
    return {
        tool: tests if run.is_rehearsal else [*under_sanitizer(tool), *tests]
        for tool in SANITIZER_TOOLS
    }


def full_tests(run: Run) -> Commands:
    sample = f"--sample-seconds={SAMPLED_SHARE * run.seconds:.0f}"
    return {"": pytest(*TESTS_WITHOUT_TORCH, "--verbosity=0", sample, markers="full")}


def races(*cases: str) -> Callable[[Run], Commands]:
    return lambda run: {
        "": [sys.executable, "-m", "gpu", *cases, *["--rehearse"] * run.is_rehearsal]
    }


PARTS = {
    "smoke": Part("the driver, the GPU, the versions, and one kernel of each kind", 150, smoke),
    "tests": Part("the CUDA tests of `make test`", 360, usual_tests),
    "torch": Part("tests with PyTorch's tensors and streams", 180, torch_tests),
    "kernels": Part("races of a product and of the chains", 240, races("product", "chain-*")),
    "minilm": Part("races of MiniLM, and its slowest kernels", 360, races("minilm")),
    "bert-base": Part("races of BERT-base, and its slowest kernels", 480, races("bert-base")),
    "sanitizer": Part("a sample under each tool of compute-sanitizer", 300, sanitized_tests),
    "full": Part("as many CUDA tests of `make test-full` as time allows", 400, full_tests),
}
