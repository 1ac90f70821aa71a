"""The options of a session and of a call."""

import enum
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import frit
from frit import _core
from frit.onnxruntime._process import current_seed
from frit.onnxruntime._providers import OrtEpDevice
from frit.onnxruntime._value import OrtValue

EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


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
    "1", are Frit's `skip_padding` and `flush_subnormals`. The entry
    "session.model_external_initializers_file_folder_path" is Frit's `external_data_dir`. The other
    options do not change how Frit runs a model.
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
    _providers: list[tuple[str, Mapping[str, Any]]] = field(
        default_factory=list, init=False, repr=False
    )
    # Only an installed ONNX Runtime uses the members below, to write `optimized_model_filepath`.
    _sizes_by_name: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _external_initializers: dict[str, OrtValue] = field(
        default_factory=dict, init=False, repr=False
    )

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """A pickle of an earlier release lacks some members."""
        SessionOptions.__init__(self)
        for name, value in state[1].items():
            setattr(self, name, value)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_provider(self, name: str, options: Mapping[str, Any]) -> None:
        """Counts for a session that is given no `providers`."""
        self._providers.append((name, dict(options)))

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, Any]
    ) -> None:
        if not devices:
            raise frit.InputError("add_provider_for_devices needs a device")
        self.add_provider(devices[0].ep_name, {**devices[0].ep_options, **options})

    def has_providers(self) -> bool:
        return bool(self._providers)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The size stays symbolic, since Frit is as fast that way."""
        self._sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """The size stays symbolic, since Frit is as fast that way."""
        self._sizes_by_denotation[denotation] = size

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """Serves ONNX Runtime's tools alone: Frit refuses to run a session that has these."""
        self._external_initializers.update(zip(names, values, strict=True))

    def add_initializer(self, name: str, value: OrtValue) -> None:
        raise frit.UnsupportedError(
            f"Frit cannot replace the initializer {name!r}: make it an input of the graph too,"
            " and pass it in each call"
        )

    def register_custom_ops_library(self, path: str) -> None:
        raise frit.UnsupportedError(
            f"{path!r} has operators for ONNX Runtime; Frit's come from frit.load_plugin"
        )

    def _load_options(self) -> dict[str, Any]:
        """The arguments of `frit.load` that these options stand for."""
        return {
            "threads": max(self.intra_op_num_threads, 0),
            "seed": current_seed(),
            "flush_subnormals": self._entries.get("session.set_denormal_as_zero") == "1",
            "skip_padding": _switch(self._entries, "frit.skip_padding"),
        }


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


@contextmanager
def until_terminated(options: RunOptions) -> Iterator[_core.StopSource]:
    """Gives what stops one call when `terminate` is set."""
    message = "the call was cancelled, as its RunOptions have terminate set"
    stop = _core.StopSource()
    try:
        # Listing the call before reading the flag leaves no moment in which a stop is missed.
        _running_calls[stop] = options
        if options.terminate:
            raise frit.ResourceError(message)
        yield stop
    except frit.ResourceError:
        if not stop.stop_requested():
            raise
        raise frit.ResourceError(message) from None
    finally:
        _running_calls.pop(stop, None)


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no entry {key!r}")
    return entries[key]


def _switch(entries: dict[str, str], key: str) -> bool:
    value = entries.get(key, "0")
    if value not in ("0", "1"):
        raise frit.InputError(f"the configuration entry {key!r} must be '0' or '1', not {value!r}")
    return value == "1"
