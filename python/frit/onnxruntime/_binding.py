"""IOBinding: a session's inputs and outputs, in memory that the program chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import frit
from frit.onnxruntime._devices import OrtDevice, device_name, wait_for
from frit.onnxruntime._dtypes import memory_dtype
from frit.onnxruntime._errors import ValueUseError
from frit.onnxruntime._memory import (
    is_grown,
    lies_in_grown_cache,
    starts_in,
    view_input,
    view_output,
)
from frit.onnxruntime._options import RunOptions
from frit.onnxruntime._value import OrtValue, copy_array

if TYPE_CHECKING:
    from frit.onnxruntime._session import InferenceSession


@dataclass
class _Output:
    value: OrtValue
    #: Where Frit allocates the output, or None if the program has given the memory.
    device: str | None = None
    #: Whether the program has got the value, and so may expect later calls to write there.
    is_held: bool = False


class IOBinding:
    """Inputs are read, and outputs are written, by `InferenceSession.run_with_iobinding`.

    Memory that is bound by its address has to last until then. An output may be bound to an input's
    memory, and a decoder's cache that is bound in that way is updated in place.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, object] = {}
        self._outputs: dict[str, _Output] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has nothing bound, since the memory at a bound address may be gone."""
        return IOBinding, (self._session,)

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        if not isinstance(arr_on_cpu, np.ndarray | np.generic):
            kind = type(arr_on_cpu).__name__
            raise ValueUseError(f"input {name!r} must be a NumPy array, not {kind}")
        # ONNX Runtime copies such an array now, so a program may then use it for something else.
        is_copied = not arr_on_cpu.flags.c_contiguous or self._session._frit_device != "cpu"
        is_cache = is_grown(arr_on_cpu) and lies_in_grown_cache(np.asarray(arr_on_cpu))
        self._bind_input(name, arr_on_cpu.copy() if is_copied and not is_cache else arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str | OrtDevice,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """`element_type` is a NumPy type, or ONNX's number for a type."""
        device = device_name(device_type, device_id)
        array = view_input(buffer_ptr, memory_dtype(element_type), shape, device)
        # ONNX Runtime copies such an input to the GPU now, so a program may free it at once.
        if isinstance(array, np.ndarray) and self._session._frit_device != "cpu":
            array = array.copy()
        self._bind_input(name, array)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_input(name, _checked(name, ortvalue))

    def bind_output(
        self,
        name: str,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, Frit allocates the output on that device."""
        device = device_name(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[name] = _Output(OrtValue._of(None), device)
            return
        if element_type is None or shape is None:
            raise ValueError(
                f"output {name!r} needs an element_type and a shape for its buffer_ptr"
            )
        array = view_output(buffer_ptr, memory_dtype(element_type), shape, device)
        self._outputs[name] = _Output(OrtValue._of(array))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        if _checked(name, ortvalue).is_tensor():
            self._outputs[name] = _Output(ortvalue)
        else:
            self.bind_output(name)

    def synchronize_inputs(self) -> None:
        """Waits for all the work on the session's GPU, which may be writing the inputs."""
        wait_for(self._session._frit_device)

    def synchronize_outputs(self) -> None:
        """A call returns when its outputs are ready."""

    def get_outputs(self) -> list[OrtValue]:
        """The outputs, in the order in which they were first bound."""
        for output in self._outputs.values():
            output.is_held = True
        return [output.value for output in self._outputs.values()]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [_copy_on_host(output.value._contents) for output in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    @property
    def _iobinding(self) -> "SessionIOBinding":
        """ONNX Runtime's IOBinding wraps one of `capi`'s, which programs reach for."""
        return SessionIOBinding(self._session, self)

    def _bind_input(self, name: str, value: object) -> None:
        if name not in self._session._frit_input_names:
            raise ValueUseError(f"the model has no input {name!r}")
        self._inputs[name] = value

    def _run(self, options: RunOptions | None) -> None:
        if not self._outputs:
            raise ValueUseError("no output is bound")
        outputs = self._outputs
        given = {name: each.value._memory() for name, each in outputs.items() if not each.device}
        # ONNX Runtime lets a scalar and a tensor of one element stand for each other.
        out = {name: array for name, array in given.items() if set(array.shape) - {1}}
        for name in given.keys() - out.keys():
            for other in given.keys() - {name}:
                if starts_in(given[name], given[other]):
                    raise ValueUseError(f"the outputs {name!r} and {other!r} share memory")
        try:
            results = self._session._frit_call(list(outputs), self._inputs, options, out)
        except frit.InputError as error:
            raise ValueUseError(str(error)) from None
        for name, output in outputs.items():
            if output.device:
                self._deliver(name, results[name], output.device)
            elif name not in out:
                _store_element(name, OrtValue._of(results[name]), output.value)

    def _deliver(self, name: str, result: Any, device: str) -> None:
        """Keeps the result of an output that Frit allocates.

        ONNX Runtime allocates such an output once, and later calls write to the same memory. Where
        the shape has changed it refuses the call, while this class makes a new value.
        """
        output = self._outputs[name]
        if output.is_held and _can_take(output.value, result):
            copy_array(result, output.value._memory())
            return
        # As in ONNX Runtime, a session on the CPU leaves its outputs on the host.
        place = "cpu" if self._session._frit_device == "cpu" else device
        output.value, output.is_held = self._session._frit_value_on(place, name, result), False


class SessionIOBinding:
    """The class of `capi`, whose methods take an OrtDevice in the place of a type and an id."""

    def __init__(self, session: "InferenceSession", binding: IOBinding | None = None) -> None:
        self._binding = binding or IOBinding(session)

    def __reduce__(self) -> tuple[Any, ...]:
        return SessionIOBinding, (self._binding._session,)

    def bind_input(self, name: str, place: Any, *buffer: Any) -> None:
        if buffer:
            self._binding.bind_input(name, place, 0, *buffer)
        else:
            self._binding.bind_cpu_input(name, place)

    def bind_output(self, name: str, device: OrtDevice, *buffer: Any) -> None:
        self._binding.bind_output(name, device, 0, *buffer)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._binding, name)


def _checked(name: str, value: OrtValue) -> OrtValue:
    if not isinstance(value, OrtValue):
        raise ValueUseError(f"{name!r} must be bound to an OrtValue, not {type(value).__name__}")
    return value


def _store_element(name: str, result: OrtValue, target: OrtValue) -> None:
    if result.data_type() != target.data_type() or set(result.shape()) - {1}:
        raise ValueUseError(f"output {name!r} does not fit a {target.data_type()} of one element")
    target.update_inplace(result)


def _can_take(value: OrtValue, result: object) -> bool:
    if not value.is_tensor() or not isinstance(result, np.ndarray | frit.DeviceArray):
        return False
    return value._tensor().shape == result.shape


def _copy_on_host(contents: Any) -> Any:
    if isinstance(contents, list):
        return [_copy_on_host(entry) for entry in contents]
    if isinstance(contents, frit.DeviceArray):
        return contents.numpy()
    return None if contents is None else contents.copy()
