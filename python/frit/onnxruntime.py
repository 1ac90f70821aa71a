"""The part of ONNX Runtime's Python interface that programs use, served by Frit.

    import frit.onnxruntime as ort

    session = ort.InferenceSession("model.onnx")
    outputs = session.run(None, {"x": x})

For a program that is not yours to change, call `install()` before it imports `onnxruntime`.
"""

import enum
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

import numpy as np

import frit
from frit import _core

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

#: The release of ONNX Runtime whose interface this is.
__version__ = "1.32.0"

_CPU = "CPUExecutionProvider"
_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "object": "string",
    "float8_e8m0fnu": "float8e8m0",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
    "float4_e2m1fn": "float4e2m1",
}

# What programs catch, by its name in ONNX Runtime.
_ERRORS: dict[str, type[Exception]] = {
    "EPFail": frit.InternalError,
    "Fail": frit.Error,
    "InvalidArgument": frit.InputError,
    "InvalidGraph": frit.ModelError,
    "InvalidProtobuf": frit.ModelError,
    "NoSuchFile": FileNotFoundError,
    "NotImplemented": frit.UnsupportedError,
    "RuntimeException": frit.Error,
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, eq=False)
class SessionOptions:
    """`intra_op_num_threads` is Frit's `threads`.

    The configuration entries "frit.skip_padding" and "session.set_denormal_as_zero", each "0" or
    "1", are Frit's `skip_padding` and `flush_subnormals`. The other options have no effect.
    """

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The size stays symbolic, since Frit is as fast that way."""

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """The size stays symbolic, since Frit is as fast that way."""

    def register_custom_ops_library(self, path: str) -> None:
        raise frit.UnsupportedError(
            f"{path!r} has operators for ONNX Runtime; Frit's come from frit.load_plugin"
        )


@dataclass(slots=True, eq=False)
class RunOptions:
    """Setting `terminate` stops each call that has these options. Other fields do nothing.

    Any thread may set `terminate`. Later calls are refused until `terminate` is cleared.
    """

    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        if name == "terminate" and value:
            for stop, options in _running_calls.copy().items():
                if options is self:
                    stop.request_stop()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)


# The calls in progress that have options. The options do not hold their calls, and so stay plain
# data that can be copied and pickled.
_running_calls: dict[_core.StopSource, RunOptions] = {}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. `type` is a string such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


_Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class InferenceSession:
    """A model, loaded with `frit.load`. Other keyword arguments are accepted, and mean nothing."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        threads = max(self._options.intra_op_num_threads, 0)
        self._model = frit.load(
            path_or_bytes,
            threads=threads,
            flush_subnormals=_switch(self._options._entries, "session.set_denormal_as_zero"),
            skip_padding=_switch(self._options._entries, "frit.skip_padding"),
        )
        self._required = [
            info.name
            for info in self._model.inputs
            if not (isinstance(info, frit.ContainerInfo) and info.is_optional)
        ]
        accepted = self._model.inputs + self._model.overridable_initializers
        self._dtypes = {
            info.name: info.dtype
            for info in accepted
            if not isinstance(info, frit.ContainerInfo) or info.kind == "tensor"
        }
        self._scalars = {info.name for info in accepted if info.shape == ()}
        self._output_names = [info.name for info in self._model.outputs]
        self._metadata = ModelMetadata(*self._model._core.metadata())

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all the outputs. An input may also be a nested list."""
        if missing := [name for name in self._required if name not in input_feed]:
            raise ValueError(f"the inputs {missing} are missing; the call has {list(input_feed)}")
        inputs = {
            name: self._fit(name, value) for name, value in input_feed.items() if value is not None
        }
        names = output_names or self._output_names
        if run_options is None:
            outputs = self._model.run(inputs, names)
        else:
            outputs = self._run_until_terminated(inputs, names, run_options)
        return [outputs[name] for name in names]

    def _run_until_terminated(
        self, inputs: Mapping[str, object], names: Sequence[str], options: RunOptions
    ) -> dict[str, Any]:
        stop = _core.StopSource()
        try:
            # Listing the call before reading the flag leaves no moment in which a stop is missed.
            _running_calls[stop] = options
            if not options.terminate:
                return self._model._run(inputs, names, None, None, stop)
        except frit.ResourceError:
            if not stop.stop_requested():
                raise
        finally:
            _running_calls.pop(stop, None)
        raise frit.ResourceError("the call was cancelled, as its RunOptions have terminate set")

    def _fit(self, name: str, value: Any) -> Any:
        if isinstance(value, list) and name in self._dtypes:
            value = np.array(value, self._dtypes[name])
        # ONNX Runtime takes any object for its text, such as the NaN of a missing category.
        if isinstance(value, np.ndarray) and value.dtype.kind == "O":
            texts = [each if isinstance(each, str | bytes) else str(each) for each in value.flat]
            value = np.array(texts, object).reshape(value.shape)
        # ONNX Runtime does not check a scalar's rank, and programs pass, say, `np.array([3])`.
        if name in self._scalars and isinstance(value, np.ndarray) and value.size == 1:
            return value.reshape(())
        return value

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_describe(info) for info in self._model.overridable_initializers]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Warns of any provider but the CPU's, as ONNX Runtime warns of a provider it lacks."""
        for provider in [providers] if isinstance(providers, str) else providers or []:
            name = provider if isinstance(provider, str) else provider[0]
            if name != _CPU:
                warnings.warn(f"Frit has no {name}, so it uses the CPU", stacklevel=2)

    def end_profiling(self) -> str:
        """No profile is written, so there is no file name. See `frit profile`."""
        return ""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back on."""


def get_available_providers() -> list[str]:
    return [_CPU]


def get_all_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def preload_dlls(*args: Any, **kwargs: Any) -> None:
    """Frit needs no libraries for a GPU."""


def set_default_logger_severity(severity: int) -> None:
    """Frit keeps no log."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Frit keeps no log."""


def disable_telemetry_events() -> None:
    """Frit has no telemetry."""


def enable_telemetry_events() -> None:
    """Frit has no telemetry."""


def install() -> None:
    """Makes `import onnxruntime` give this module, whether or not ONNX Runtime is installed."""
    this = sys.modules[__name__]
    if sys.modules.get("onnxruntime") is this:
        return
    if "onnxruntime" in sys.modules:
        message = "onnxruntime is imported already, and the modules that have it keep it"
        warnings.warn(message, stacklevel=2)
    capi = module_from_spec(ModuleSpec("onnxruntime.capi", None, is_package=True))
    errors = module_from_spec(ModuleSpec("onnxruntime.capi.onnxruntime_pybind11_state", None))
    vars(errors).update(_ERRORS)
    vars(capi).update(onnxruntime_pybind11_state=errors)
    vars(this).update(capi=capi)
    sys.modules.update({"onnxruntime": this, capi.__name__: capi, errors.__name__: errors})


def _type_name(dtype: np.dtype[Any]) -> str:
    return _TYPE_NAMES.get(dtype.name, dtype.name.replace("_", ""))


def _describe(info: frit.TensorInfo) -> NodeArg:
    text, shape = f"tensor({_type_name(info.dtype)})", list(info.shape or ())
    if not isinstance(info, frit.ContainerInfo):
        return NodeArg(info.name, text, shape)
    if info.key_dtype is not None:
        text = f"map({_type_name(info.key_dtype)},{text})"
    if info.kind.startswith("sequence"):
        text = f"seq({text})"
    return NodeArg(info.name, f"optional({text})" if info.is_optional else text, [])


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no entry {key!r}")
    return entries[key]


def _switch(entries: dict[str, str], key: str) -> bool:
    value = entries.get(key, "0")
    if value not in ("0", "1"):
        raise frit.InputError(f"the configuration entry {key!r} must be '0' or '1', not {value!r}")
    return value == "1"
