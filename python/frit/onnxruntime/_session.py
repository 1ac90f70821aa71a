"""InferenceSession."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import frit
from frit.onnxruntime import _providers
from frit.onnxruntime._binding import IOBinding
from frit.onnxruntime._devices import wait_for
from frit.onnxruntime._memory import device_of, note_grown_caches
from frit.onnxruntime._optimized_file import write_optimized_model
from frit.onnxruntime._options import (
    EXTERNAL_DATA_FOLDER,
    RunOptions,
    SessionOptions,
    until_terminated,
)
from frit.onnxruntime._ports import (
    FileStamp,
    ModelMetadata,
    NodeArg,
    describe,
    outputs_with_inferred_sizes,
    stamp_of,
    type_text,
)
from frit.onnxruntime._providers import ProviderOptions, Providers
from frit.onnxruntime._value import OrtValue


class InferenceSession:
    """A model, loaded with `frit.load` on the device of the first provider that Frit has.

    Other keyword arguments are accepted, and do not change how Frit runs the model.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        self._frit_options = options = sess_options or SessionOptions()
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(path_or_bytes) if is_path else None
        self._frit_loaded_file: FileStamp | None = None
        may_fall_back = int(kwargs.get("enable_fallback", 1)) == 1
        providers = providers or options._providers
        self._frit_use(_providers.choose(providers, provider_options, may_fall_back=may_fall_back))
        self._frit_load_options = options._load_options()
        is_written = write_optimized_model(
            path_or_bytes, options, self._provider_options, kwargs.get("disabled_optimizers")
        )
        try:
            self._frit_model = self._frit_load(path_or_bytes)
        except (frit.UnsupportedError, frit.ModelError) as error:
            # A tool makes a session only to get the file, so a refusal waits for the first use.
            if not is_written:
                raise
            self._frit_refusal = error

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of an earlier release has only the options and the model."""
        vars(self).update(state)
        if "_frit_options" not in state:
            self._frit_options, self._frit_model = state["_options"], state["_model"]
            path = self._frit_model._path
            self._model_path, self._frit_loaded_file = None if path is None else str(path), None
            self._frit_load_options = self._frit_options._load_options()
            self._frit_use({_providers.CPU: {}})

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all the outputs. An input may be a nested list or an OrtValue."""
        self._frit_expect_inputs(input_feed)
        names = self._frit_asked_for(output_names)
        results = self._frit_call(names, input_feed, run_options)
        outputs = [results[name] for name in names]
        if self._frit_device != "cpu":
            return [x.numpy() if isinstance(x, frit.DeviceArray) else x for x in outputs]
        note_grown_caches(outputs)
        return outputs

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """The outputs are on the host. An IOBinding keeps outputs on a GPU."""
        self._frit_expect_inputs(input_dict_ort_values)
        names = self._frit_asked_for(output_names)
        results = self._frit_call(names, input_dict_ort_values, run_options)
        return [self._frit_value_on("cpu", name, results[name]) for name in names]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which calls `callback(outputs, user_data, error_message)`."""
        self._frit_expect_inputs(input_feed)
        names, inputs = self._frit_asked_for(output_names), dict(input_feed)

        def run_and_report() -> None:
            try:
                outputs, message = InferenceSession.run(self, names, inputs, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        threading.Thread(target=run_and_report).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def create_ortvalue_from_shape_and_type(self, *arguments: Any, **keywords: Any) -> OrtValue:
        """All sessions share one allocator."""
        return OrtValue.ortvalue_from_shape_and_type(*arguments, **keywords)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Computes the bound outputs alone."""
        if iobinding._session is not self:
            raise ValueError("the IOBinding belongs to another session")
        iobinding._run(run_options)

    def get_inputs(self) -> list[NodeArg]:
        return [describe(info) for info in self._frit_model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [describe(info) for info in self._frit_output_infos]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [describe(info) for info in self._frit_model.overridable_initializers]

    def get_modelmeta(self) -> ModelMetadata:
        return self._frit_metadata

    def get_session_options(self) -> SessionOptions:
        return self._frit_options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(options) for name, options in self._provider_options.items()}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Loads the model again if the providers choose another device or other options."""
        chosen = _providers.choose(providers, provider_options)
        options = _providers.load_options(chosen)
        if options != _providers.load_options(self._provider_options):
            source = self._frit_model._path or self._frit_model._core.to_bytes()
            self._frit_model = frit.load(source, **self._frit_load_options | options)
        self._frit_use(chosen)

    def end_profiling(self) -> str:
        """No profile is written, so there is no file name. See `frit profile`."""
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0

    def disable_fallback(self) -> None:
        """Frit never falls back to another provider."""

    def enable_fallback(self) -> None:
        """Frit never falls back to another provider."""

    # Programs read these members of ONNX Runtime's class, as they do `_model_path`, `_providers`
    # and `_provider_options`.

    @cached_property
    def _model_bytes(self) -> bytes | None:
        return self._frit_model._core.to_bytes() if self._model_path is None else None

    @cached_property
    def _sess_options(self) -> SessionOptions:
        return self._frit_options

    @cached_property
    def _inputs_meta(self) -> list[NodeArg]:
        return self.get_inputs()

    @cached_property
    def _outputs_meta(self) -> list[NodeArg]:
        return self.get_outputs()

    # Programs subclass sessions, so every other private name has a prefix.

    def _frit_use(self, chosen: dict[str, dict[str, str]]) -> None:
        self._providers, self._provider_options = list(chosen), chosen
        self._frit_device: str = _providers.load_options(chosen).get("device", "cpu")
        stream = chosen.get(_providers.CUDA, {}).get("user_compute_stream", "0")
        self._frit_follows_own_stream = stream != "0"

    def _frit_load(self, source: str | os.PathLike[str] | bytes) -> frit.Model:
        if self._frit_options._external_initializers:
            raise frit.UnsupportedError(
                "Frit cannot run a session that has add_external_initializers: save the weights as"
                f" external data, and name their folder in the entry {EXTERNAL_DATA_FOLDER!r}"
            )
        options = self._frit_load_options | _providers.load_options(self._provider_options)
        folder = self._frit_options._entries.get(EXTERNAL_DATA_FOLDER) or None
        if isinstance(source, str | os.PathLike):
            self._frit_loaded_file = stamp_of(path := Path(os.fsdecode(source)))
            # The folder counts for a file too, although Frit looks beside a file.
            if folder and Path(folder).resolve() != path.parent.resolve():
                source = path.read_bytes()
            else:
                folder = None
        return frit.load(source, external_data_dir=folder, **options)

    @cached_property
    def _frit_model(self) -> frit.Model:
        """Every session has this member, except one whose model Frit has refused."""
        raise self._frit_refusal

    @cached_property
    def _frit_accepted(self) -> list[frit.TensorInfo]:
        return self._frit_model.inputs + self._frit_model.overridable_initializers

    @cached_property
    def _frit_input_names(self) -> set[str]:
        return {info.name for info in self._frit_accepted}

    @cached_property
    def _frit_required(self) -> list[str]:
        return [
            info.name
            for info in self._frit_model.inputs
            if not (isinstance(info, frit.ContainerInfo) and info.is_optional)
        ]

    @cached_property
    def _frit_dtypes(self) -> dict[str, np.dtype[Any]]:
        return {
            info.name: info.dtype
            for info in self._frit_accepted
            if not isinstance(info, frit.ContainerInfo) or info.kind == "tensor"
        }

    @cached_property
    def _frit_scalars(self) -> set[str]:
        return {info.name for info in self._frit_accepted if info.shape == ()}

    @cached_property
    def _frit_output_infos(self) -> list[frit.TensorInfo]:
        return outputs_with_inferred_sizes(self._frit_model, self._frit_loaded_file)

    @cached_property
    def _frit_output_names(self) -> list[str]:
        return [info.name for info in self._frit_model.outputs]

    @cached_property
    def _frit_container_types(self) -> dict[str, str]:
        outputs = self._frit_model.outputs
        return {x.name: type_text(x) for x in outputs if isinstance(x, frit.ContainerInfo)}

    @cached_property
    def _frit_metadata(self) -> ModelMetadata:
        return ModelMetadata(*self._frit_model._core.metadata())

    def _frit_asked_for(self, names: Sequence[str] | None) -> Sequence[str]:
        """Programs pass iterators too. A lone string is left for the model to refuse."""
        return (names if isinstance(names, str) else list(names or ())) or self._frit_output_names

    def _frit_expect_inputs(self, feed: Mapping[str, Any]) -> None:
        if missing := [name for name in self._frit_required if name not in feed]:
            raise ValueError(f"the inputs {missing} are missing; the call has {list(feed)}")

    def _frit_call(
        self,
        names: Sequence[str],
        feed: Mapping[str, Any],
        options: RunOptions | None,
        out: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        inputs = {
            name: fitted
            for name, value in feed.items()
            if (fitted := self._frit_fit(name, value)) is not None
        }
        # ONNX Runtime would run on that stream, after whatever the program has put there.
        if self._frit_follows_own_stream:
            wait_for(self._frit_device)
        if options is None:
            return self._frit_model._run(inputs, names, out, None, None)
        with until_terminated(options) as stop:
            return self._frit_model._run(inputs, names, out, None, stop)

    def _frit_fit(self, name: str, value: Any) -> Any:
        # Settling the usual input first saves a good part of a small call's time.
        if (
            type(value) is np.ndarray
            and not value.dtype.hasobject
            and name not in self._frit_scalars
        ):
            return value
        if isinstance(value, OrtValue):
            value = value._contents
        elif isinstance(value, list):
            value = [each._contents if isinstance(each, OrtValue) else each for each in value]
            if name in self._frit_dtypes:
                value = np.array(value, self._frit_dtypes[name])
        # ONNX Runtime takes any object for its text, such as the NaN of a missing category.
        if isinstance(value, np.ndarray) and value.dtype.kind == "O":
            texts = [each if isinstance(each, str | bytes) else str(each) for each in value.flat]
            value = np.array(texts, object).reshape(value.shape)
        # ONNX Runtime does not check a scalar's rank, and programs pass, say, `np.array([3])`.
        is_scalar = name in self._frit_scalars and isinstance(value, np.ndarray | frit.DeviceArray)
        if is_scalar and set(value.shape) == {1}:
            return np.asarray(value).reshape(())
        return value

    def _frit_value_on(self, device: str, name: str, result: Any) -> OrtValue:
        """An output as an OrtValue. Strings and containers stay on the host."""
        is_tensor = isinstance(result, np.ndarray | frit.DeviceArray)
        if is_tensor and not result.dtype.hasobject and device_of(result) != device:
            result = frit.to_device(result, device)
        return OrtValue._of_output(result, self._frit_container_types.get(name, ""))
