"""Checks and times Frit on this machine's GPU. Installs nothing outside a temporary folder."""

import argparse
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from gpu_check.parts import PARTS, Run
from gpu_check.processes import GRACE_SECONDS, run_together

BUNDLE = Path(__file__).resolve().parents[2]
# With less time than this, a part would hardly get past its imports.
LEAST_SECONDS = 20


def install(scratch: Path) -> dict[str, str]:
    """Installs the bundle's wheel, and gives the environment variables of the parts."""
    (wheel,) = BUNDLE.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--quiet"]
    options = ["--no-index", "--no-deps", "--root-user-action=ignore", f"--target={scratch}/site"]
    subprocess.run([*pip, *options, wheel], check=True)
    folders = [scratch / "site", BUNDLE / "bench", BUNDLE / "tools", os.environ.get("PYTHONPATH")]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(str(folder) for folder in folders if folder),
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        # The machine's other plugins for pytest would slow each worker's start, or change the run.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "HF_HUB_OFFLINE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        # Frit's cache and the driver's start empty, so that a first load is timed as such.
        "FRIT_CACHE_DIR": str(scratch / "frit-cache"),
        "CUDA_CACHE_PATH": str(scratch / "driver-cache"),
    }


def run_part(name: str, run: Run, variables: dict[str, str], results: Path) -> str | None:
    """Gives what went wrong, if anything did. The log is written line by line."""
    lock = threading.Lock()
    with (results / f"{name}.log").open("w", encoding="utf-8") as log:

        def record(line: str) -> None:
            with lock:
                print(line, file=log, flush=True)
                print(line, flush=True)

        record(f"== {name}: {PARTS[name].summary}")
        if run.is_rehearsal:
            record("This is a rehearsal on the emulated driver. Its figures mean nothing.")
        failure = run_together(PARTS[name].commands(run), run.seconds, BUNDLE, variables, record)
        record(f"== {name}: {failure or 'passed'}")
    return failure


def parse_arguments() -> argparse.Namespace:
    rows = [f"  {name:10} {part.seconds:4} s  {part.summary}" for name, part in PARTS.items()]
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["The parts, with their deadlines:", *rows]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("results", type=Path, help="the folder that gets one log for each part")
    parser.add_argument("parts", nargs="+", choices=[*PARTS, "all"], metavar="part", help="or all")
    parser.add_argument("--seconds", type=float, default=math.inf, help="bounds the whole run")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="for the emulated driver: tiny sizes, PyTorch on the CPU, and no compute-sanitizer",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    deadline = time.monotonic() + arguments.seconds - GRACE_SECONDS
    # Unwinding ends the parts' processes, which are in groups of their own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments.results.mkdir(parents=True, exist_ok=True)
    summary, has_failed = [], False
    with tempfile.TemporaryDirectory(prefix="frit-gpu-check-") as scratch:
        variables = install(Path(scratch))
        for name in PARTS if "all" in arguments.parts else arguments.parts:
            start = time.monotonic()
            run = Run(min(PARTS[name].seconds, deadline - start), arguments.rehearse)
            failure: str | None = "not run, for want of time"
            if run.seconds >= LEAST_SECONDS:
                failure = run_part(name, run, variables, arguments.results)
            has_failed |= failure is not None
            summary.append(f"{name:10} {time.monotonic() - start:4.0f} s  {failure or 'passed'}")
    print("", *summary, sep="\n")
    sys.exit(has_failed)
