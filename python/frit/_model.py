"""Loading a model and running it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frit import _core
from frit._errors import InputError
from frit._numbers import number_to_array
from frit._options import Options
from frit._profile import ProfiledStep


@dataclass(frozen=True)
class TensorInfo:
    """An input or output as the file declares it.

    A size is a number, the file's name for it, or None if it has neither. The whole shape is None
    if even the rank is unknown.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class Stats:
    """The variants made so far, and the kernel launches and copies of the last run."""

    compilations: int
    launches: int


class Model:
    """A compiled model, made by `load` or `compile`. Any number of threads may call it at once.

    Unpickling one loads it again with the same options. The pickle holds its file's path, or the
    whole model if it had no file.
    """

    def __init__(self, core: _core.Model, options: Options, path: Path | None = None) -> None:
        self._core = core
        self._options = options
        self._path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_again, (self._path or self._core.to_bytes(), self._options._asdict())

    @property
    def inputs(self) -> list[TensorInfo]:
        return [TensorInfo(*row) for row in self._core.inputs()]

    @property
    def outputs(self) -> list[TensorInfo]:
        return [TensorInfo(*row) for row in self._core.outputs()]

    @property
    def stats(self) -> Stats:
        return Stats(*self._core.stats())

    def run(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, object] | None = None,
        timeout: float | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Runs the model, compiling a variant first if none fits these inputs.

        An input is a NumPy array, a scalar or any object with DLPack, and is never written to.
        Returns the named `outputs` in the order given, or else all in the graph's order. The
        arrays are the caller's to keep and to change.

        `out` gives arrays for some of the outputs, which are filled and returned. Each must have
        its output's dtype and shape.

        A call that takes more than `timeout` seconds stops with a ResourceError.
        """
        if out is not None:
            if not isinstance(out, Mapping):
                raise InputError(f"out must be a dict of names, not {type(out).__name__}")
            out = dict(out)
        return self._core.run(self._arrays(inputs), outputs, out, timeout)

    def prepare(self, inputs: Mapping[str, object]) -> None:
        """Compiles whatever a call with such inputs needs.

        That means running the call if the model has loops, branches that its inputs alone do not
        decide, or sizes that depend on data.
        """
        self._core.prepare(self._arrays(inputs))

    def profile(self, inputs: Mapping[str, object]) -> list[ProfiledStep]:
        """Runs the model once, and gives its kernels in the order in which they ran."""
        return [ProfiledStep(*row) for row in self._core.profile(self._arrays(inputs))]

    def explain(self) -> str:
        """Each variant's guards, hits and cause, its kernels, and what did not fuse and why.

        The text is for people, and its form may change.
        """
        return self._core.explain()

    @cached_property
    def _dtypes(self) -> dict[str, np.dtype[Any]]:
        return {info.name: info.dtype for info in self.inputs}

    def _arrays(self, inputs: Mapping[str, object]) -> dict[str, object]:
        # Asking for dict first saves a good part of a small call's time.
        if not isinstance(inputs, dict) and not isinstance(inputs, Mapping):
            raise InputError(f"inputs must be a dict of names, not {type(inputs).__name__}")
        return {
            name: value if isinstance(value, np.ndarray) else self._array(name, value)
            for name, value in inputs.items()
        }

    def _array(self, name: str, value: object) -> object:
        if isinstance(value, np.generic):
            return np.asarray(value)
        if isinstance(value, int | float):
            declared = self._dtypes.get(name)
            return np.asarray(value) if declared is None else number_to_array(name, value, declared)
        return value


def load(
    model: str | os.PathLike[str] | bytes,
    *,
    threads: int = 0,
    max_variants: int = 8,
    optimize: bool = True,
    disable_passes: Iterable[str] = (),
    seed: int = 0,
    memory_limit: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
) -> Model:
    """Reads an ONNX model from a path or from bytes, and compiles it for the likely sizes.

    Args:
        threads: The most threads that one call uses. 0 means as many as the process may use.
        max_variants: How many compiled variants each of the model's functions keeps.
        optimize: With False, no optional pass runs and nothing is fused.
        disable_passes: Optional passes to leave out, by name.
        seed: Where random operators start. Each call draws fresh numbers, and the n-th call of
            two models with one seed draws the same.
        memory_limit: The most bytes of tensors that one call may hold, apart from the weights. By
            default it is the machine's memory, or its control group's.
        cache_dir: The folder of compiled code, such as one that `frit compile` wrote, or "" for
            none. By default it is $FRIT_CACHE_DIR, or else a private one in the user's cache.
    """
    options = Options(
        threads, max_variants, optimize, disable_passes, seed, memory_limit, cache_dir
    ).settled()
    if isinstance(model, bytes):
        return Model(_core.load_bytes(model, options.to_core()), options)
    if isinstance(model, str | os.PathLike):
        core = _core.load_file(model, options.to_core())
        return Model(core, options, Path(os.fsdecode(model)).absolute())
    raise InputError(f"a model must be a path or bytes, not {type(model).__name__}")


def _load_again(model: Path | bytes, options: dict[str, Any]) -> Model:
    """Pickles name this function, so its name and arguments stay."""
    return load(model, **options)
