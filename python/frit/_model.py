"""Loading a model and running it."""

import importlib
import os
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from frit import _core
from frit._errors import InputError, ModelError, ResourceError, UnsupportedError
from frit._numbers import input_array
from frit._options import Options
from frit._ports import Container, TensorInfo, described
from frit._profile import ProfiledStep


@dataclass(frozen=True)
class Stats:
    """The variants made so far, and the kernel launches and copies of the last run."""

    compilations: int
    launches: int


class Model:
    """A compiled model, made by `load` or `compile`. Any number of threads may call it at once.

    A copy shares the model's weights and compiled code. Unpickling loads the model again with the
    same options: the pickle holds the path of the model's file, or the whole model if there was no
    file. If that file or its external data has changed or gone, unpickling raises a ModelError. A
    copied or unpickled model counts its own calls, starting from the original's count, so its next
    call draws the same random numbers as the original's next call.
    """

    def __init__(self, core: _core.Model, options: Options, path: Path | None = None) -> None:
        self._core = core
        self._options = options
        self._path = path
        self._input_containers, self._output_containers = (
            {row[0][0]: Container(*row) for row in rows} for rows in core.containers()
        )

    def __copy__(self) -> "Model":
        return self._with_call_count(self._core.call_count())

    def __deepcopy__(self, memo: dict[int, object]) -> "Model":
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        options, calls = self._options._asdict(), self._core.call_count()
        if self._path is None:
            return _load_again, (self._core.to_bytes(), options, calls)
        return _load_again, (self._path, options, calls, self._core.fingerprint())

    @property
    def inputs(self) -> list[TensorInfo]:
        """The inputs that every call must give, and the optionals."""
        return described(self._core.inputs(), self._input_containers)

    @property
    def overridable_initializers(self) -> list[TensorInfo]:
        """The inputs that have a default, which a call may replace."""
        return [TensorInfo(*row) for row in self._core.overridable_initializers()]

    @property
    def outputs(self) -> list[TensorInfo]:
        return described(self._core.outputs(), self._output_containers)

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
    ) -> dict[str, Any]:
        """Runs the model, compiling a variant first if none fits these inputs.

        An input is a NumPy array, a scalar, nested lists or any object with DLPack, and is never
        written to. A sequence is a list, a map is a dict, and an optional may be None or left out.
        Returns the named `outputs` in the order given, or else all outputs in the graph's order.
        The arrays are the caller's to keep and to change, except that a decoder's cache is
        read-only once it has been fed back, since it then grows in place. They are NumPy arrays, or
        DeviceArrays if any input is on the model's GPU.

        The first call that asks for some set of `outputs` compiles the model for that set alone, so
        that the other outputs cost nothing.

        `out` gives arrays for some of the outputs, which are filled and returned. Each array must
        have its output's dtype and shape.

        A call that takes more than `timeout` seconds stops with a ResourceError. A call that has to
        compile stops between two kernels, and the next call goes on compiling from there.
        """
        if out is not None:
            if not isinstance(out, Mapping):
                raise InputError(f"out must be a dict of names, not {type(out).__name__}")
            out = dict(out)
        return self._run(inputs, outputs, out, timeout, None)

    def prepare(self, inputs: Mapping[str, object], outputs: Iterable[str] | None = None) -> None:
        """Compiles whatever a call with such inputs and `outputs` needs.

        Preparing runs the call if the model has loops, branches that its inputs alone do not
        decide, or sizes that depend on data.
        """
        self._core.prepare(self._arrays(inputs), self._parts(outputs))

    def profile(
        self, inputs: Mapping[str, object], outputs: Iterable[str] | None = None
    ) -> list[ProfiledStep]:
        """Runs the model once, and gives its kernels in the order in which they ran."""
        rows = self._core.profile(self._arrays(inputs), self._parts(outputs))
        return [ProfiledStep(*row) for row in rows]

    def explain(self, outputs: Iterable[str] | None = None) -> str:
        """Each variant's guards, hits and cause, its kernels, and what did not fuse and why.

        Given `outputs`, the text covers only the calls that ask for those outputs, and their likely
        variant is compiled first if they have none. The text is for people, and its format may
        change.
        """
        return self._core.explain(self._parts(outputs))

    def _run(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None,
        out: dict[str, object] | None,
        timeout: float | None,
        stop: _core.StopSource | None,
    ) -> dict[str, Any]:
        containers = self._output_containers
        if not containers:
            return self._core.run(self._arrays(inputs), outputs, out, timeout, stop)
        names = self._output_names if outputs is None else _core.names(outputs, "outputs")
        _expect_names("output", out or (), self._output_names)
        if out and (name := next(filter(containers.__contains__, out), None)):
            raise InputError(f"out cannot take {name!r}, which is no plain tensor")
        parts = None if outputs is None else self._parts(names)
        arrays = self._core.run(self._arrays(inputs), parts, out, timeout, stop)
        return {
            name: containers[name].gather(arrays) if name in containers else arrays[name]
            for name in names
        }

    def _parts(self, outputs: Iterable[str] | None) -> list[str] | None:
        if outputs is None:
            return None
        containers = self._output_containers
        names = _core.names(outputs, "outputs")
        if containers:
            _expect_names("output", names, self._output_names)
        return [
            part
            for name in names
            for part in (containers[name].parts if name in containers else [name])
        ]

    @cached_property
    def _output_names(self) -> list[str]:
        return [info.name for info in self.outputs]

    def _with_call_count(self, count: int) -> "Model":
        return Model(self._core.with_call_count(count), self._options, self._path)

    @cached_property
    def _dtypes(self) -> dict[str, np.dtype[Any]]:
        return {info.name: info.dtype for info in self.inputs + self.overridable_initializers}

    def _arrays(self, inputs: Mapping[str, object]) -> dict[str, object]:
        # Asking for dict first saves a good part of a small call's time.
        if not isinstance(inputs, dict) and not isinstance(inputs, Mapping):
            raise InputError(f"inputs must be a dict of names, not {type(inputs).__name__}")
        containers = self._input_containers
        if containers:
            _expect_names("input", inputs, self._dtypes)
        arrays = {
            name: value
            if isinstance(value, np.ndarray)
            else input_array(name, value, self._dtypes.get(name))
            for name, value in inputs.items()
            if name not in containers
        }
        for name, container in containers.items():
            if name not in inputs and not container.info.is_optional:
                raise InputError(f"input {name!r} is missing")
            arrays |= container.spread(inputs.get(name))
        return arrays


def _expect_names(role: str, names: Iterable[object], known: Collection[str]) -> None:
    """The library would speak of the containers' parts, and accept their names."""
    for name in names:
        if name not in known:
            listed = ", ".join(map(repr, known))
            raise InputError(f"the model has no {role} {name!r}; its {role}s are {listed}")


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802 - protobuf names it


class _Program(Protocol):
    """A torch.export.ExportedProgram."""

    def run_decompositions(self) -> Any: ...


class _OnnxProgram(Protocol):
    def save(self, destination: Any, *, external_data: Any) -> None: ...


def load(
    model: str | os.PathLike[str] | bytes | _Message | _Program | _OnnxProgram,
    *,
    threads: int = 0,
    max_variants: int = 8,
    optimize: bool = True,
    disable_passes: Iterable[str] = (),
    seed: int = 0,
    memory_limit: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    require_device: bool = True,
    skip_padding: bool = False,
    flush_subnormals: bool = False,
    external_data_dir: str | os.PathLike[str] | None = None,
) -> Model:
    """Reads a model from a path, bytes or an `onnx.ModelProto`, and compiles it for likely sizes.

    The model may also be what `torch.export.export` or `torch.onnx.export` returns.

    Args:
        threads: The most threads that one call uses. 0 means as many as the process may use.
        max_variants: How many compiled variants each of the model's functions keeps.
        optimize: With False, no optional pass runs and nothing is fused.
        disable_passes: Optional passes to leave out, by name.
        seed: The seed of the random operators. Each call draws fresh numbers, and two models with
            the same seed draw the same numbers in their n-th call.
        memory_limit: The most bytes of tensors that one call may hold, apart from the weights. The
            default is the machine's memory, or the limit of the process's control group.
        cache_dir: The folder of compiled code, such as a folder that `frit compile` wrote, or ""
            for no cache. The default is $FRIT_CACHE_DIR, or else a private folder in the user's
            cache.
        device: Where the model runs: "cpu", "cuda", or "cuda:N" for the N-th GPU.
        require_device: With False, a machine that lacks the device still compiles and explains the
            model, and only a call fails.
        skip_padding: With True, the rows of an output that belong to padding are zeros, and are
            not computed.
        flush_subnormals: With True, arithmetic on the CPU takes subnormal numbers for zeros, and
            gives zeros in their place. Many CPUs are very slow on such numbers.
        external_data_dir: The folder with the external data of a model that is given as bytes or
            as a ModelProto.
    """
    options = Options(
        threads,
        max_variants,
        optimize,
        disable_passes,
        seed,
        memory_limit,
        cache_dir,
        device,
        require_device,
        skip_padding,
        flush_subnormals,
    ).settled()
    if type(model).__name__ == "ModelProto":
        model = _serialized(cast(_Message, model))
    if isinstance(model, bytes):
        return Model(_core.load_bytes(model, options.to_core(), external_data_dir or ""), options)
    if external_data_dir is not None:
        raise InputError(
            "external_data_dir is for bytes or a ModelProto: a file's data lies beside it"
        )
    if _is_of_torch(model, "ExportedProgram"):
        importer = importlib.import_module("frit._torch.exported")
        return cast(Model, importer.load_program(model, options))
    if _is_of_torch(model, "ONNXProgram"):
        return _load_onnx_program(cast(_OnnxProgram, model), options)
    if _is_of_torch(model, "Module"):
        raise InputError(
            "a torch.nn.Module has no graph to load: pass torch.export.export(module, inputs),"
            ' or use torch.compile(module, backend="frit")'
        )
    if isinstance(model, str | os.PathLike):
        if os.fsdecode(model).endswith(".pt2"):
            raise UnsupportedError(
                "Frit does not open a .pt2 file, since reading one may run code from the file:"
                " if you trust the file, pass torch.export.load(path)"
            )
        core = _core.load_file(model, options.to_core())
        return Model(core, options, Path(os.fsdecode(model)).absolute())
    raise InputError(f"a model must be a path, bytes or a ModelProto, not {type(model).__name__}")


def _is_of_torch(model: object, name: str) -> bool:
    """Goes by the names of the classes, so that PyTorch is not imported."""
    classes = type(model).__mro__
    return any(each.__name__ == name and each.__module__.startswith("torch.") for each in classes)


def _load_onnx_program(program: _OnnxProgram, options: Options) -> Model:
    """The weights go through a file, because a ModelProto holds at most 2 GB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        program.save(path, external_data=True)
        return Model(_core.load_file(path, options.to_core()), options)


def _serialized(model: _Message) -> bytes:
    try:
        return model.SerializeToString()
    except Exception as error:  # Each implementation of protobuf raises a class of its own.
        raise ResourceError(
            "the ModelProto cannot be serialised, as none of over 2 GB can:"
            f" save it with external data, and load it by its path ({error})"
        ) from error


class _ModelFileGoneError(ModelError, FileNotFoundError):
    """Unpickling refuses with a ModelError, and a missing file is always a FileNotFoundError."""


def _load_again(
    source: Path | bytes, options: dict[str, Any], calls: int = 0, fingerprint: str | None = None
) -> Model:
    """Pickles name this function, so its name and arguments must not change."""
    if fingerprint is None:
        return load(source, **options)._with_call_count(calls)
    refusal = f"cannot unpickle the model of {os.fsdecode(source)!r}"
    try:
        model = load(source, **options)
    except FileNotFoundError as error:
        raise _ModelFileGoneError(f"{refusal}: the file is gone") from error
    except (ModelError, UnsupportedError) as error:
        raise ModelError(f"{refusal}, which no longer loads: {error}") from error
    if model._core.fingerprint() != fingerprint:
        raise ModelError(
            f"{refusal}: the file or its external data has changed since it was loaded,"
            " or another version of Frit loaded it"
        )
    return model._with_call_count(calls)
