"""Measures one model on one number of threads, or reads what an equal run has measured."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

import frit
from engines import FRIT, Arrays
from speed import probes
from speed.cases import Case
from speed.contest import Options, WrongAnswerError, against, take_turns
from speed.latency import PEERS
from speed.ratios import Record
from wide import files

# A model takes milliseconds, and there are a hundred models.
TURN_SECONDS = 0.08
# An answer may be off by this part of its largest element. Random weights magnify rounding errors
# more than trained weights do.
TOLERANCE = 1e-3


@functools.cache
def _library_digest() -> str:
    maps = Path("/proc/self/maps").read_text().split()
    libraries = sorted({word for word in maps if "libfrit" in word} | {frit._core.__file__})
    return hashlib.sha256(b"".join(Path(path).read_bytes() for path in libraries)).hexdigest()


def _in_own_units(answer: Arrays) -> Arrays:
    """Divides each output by its largest magnitude, which is then compared as its logarithm."""
    scales = {name: np.abs(array).max(initial=1e-30) for name, array in answer.items()}
    return {name: array / scales[name] for name, array in answer.items()} | {
        f"{name} scale": np.log(scale) for name, scale in scales.items()
    }


def case_of(name: str) -> Case:
    """Fetches a trained model on first use. An architecture has to be exported already."""
    files.fetch_trained(name)
    return Case(name, files.path_of(name), [files.inputs_of(name)], TOLERANCE, _in_own_units)


def _measure(name: str, threads: int, rounds: int) -> Record:
    with against(PEERS, case_of(name), threads, Options([threads], rounds)) as contest:
        timings = contest.timings(take_turns(contest.turns(TURN_SECONDS), rounds))
        kernels = contest.workers[FRIT.name].ask(probes.profile_kernels, TURN_SECONDS)
    return timings.record() | {"kernels": kernels}


def measure(name: str, threads: int, rounds: int, setting: str) -> Record:
    """A record is kept beside its model, until Frit's code, `rounds` or `setting` changes.

    `setting` describes the machine and the peers. A record has "failure" in place of its times if
    Frit fails or is wrong, and such a record is not kept.
    """
    key = [_library_digest(), setting, rounds]
    path = files.path_of(name).with_name(f"{threads}-threads.json")
    kept: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}
    if kept.get("key") == key:
        return dict(kept["record"])
    try:
        record = _measure(name, threads, rounds)
    except (WrongAnswerError, frit.Error) as error:
        return {"case": name, "threads": threads, "failure": str(error)}
    unfinished = path.with_suffix(".unfinished")
    unfinished.write_text(json.dumps({"key": key, "record": record}))
    unfinished.replace(path)
    return record
