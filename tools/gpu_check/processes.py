"""Runs commands side by side until a deadline, and records their output as it comes."""

import contextlib
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

#: Each command by the label that its lines get.
Commands: TypeAlias = dict[str, list[str]]
Process: TypeAlias = "subprocess.Popen[str]"

# After Ctrl-C, pytest gives a stuck worker 10 seconds before it prints its summary.
GRACE_SECONDS = 15


def _signal_all(processes: Iterable[Process], number: signal.Signals) -> None:
    """Each command leads a process group, which has the command's workers too."""
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)


def _all_end_within(processes: Iterable[Process], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    try:
        for process in processes:
            process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return False
    return True


def _forward(process: Process, prefix: str, record: Callable[[str], None]) -> None:
    assert process.stdout
    with process.stdout as lines:
        for line in lines:
            record(prefix + line.rstrip("\n"))


def run_together(
    commands: Commands,
    seconds: float,
    folder: Path,
    variables: Mapping[str, str],
    record: Callable[[str], None],
) -> str | None:
    """Gives what went wrong, if anything did. Ends each command's whole process group."""
    processes: dict[str, Process] = {}
    readers = []
    try:
        for label, line in commands.items():
            prefix = f"[{label}] " if label else ""
            record(f"{prefix}$ {shlex.join(line)}")
            processes[label] = process = subprocess.Popen(
                line,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
            # A descendant that has left the group may hold the pipe open for ever.
            arguments = (process, prefix, record)
            readers.append(threading.Thread(target=_forward, args=arguments, daemon=True))
            readers[-1].start()
        if not _all_end_within(processes.values(), seconds):
            _signal_all(processes.values(), signal.SIGINT)
            _all_end_within(processes.values(), GRACE_SECONDS)
            return "ran out of time"
    except FileNotFoundError as error:
        return f"there is no {error.filename}"
    finally:
        _signal_all(processes.values(), signal.SIGKILL)
        _all_end_within(processes.values(), GRACE_SECONDS)
        for reader in readers:
            reader.join(GRACE_SECONDS)
    failures = [
        f"{label or 'the command'} ended with status {process.returncode}"
        for label, process in processes.items()
        if process.returncode
    ]
    return "; ".join(failures) or None
