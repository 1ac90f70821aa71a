"""Frit as an execution provider of ONNX Runtime.

frit.provider.register()
session = onnxruntime.InferenceSession(path, providers=["FritExecutionProvider"])
"""

from pathlib import Path

from frit import _core
from frit._errors import UnsupportedError

NAME = "FritExecutionProvider"


def library_path() -> str:
    """The plugin library, for any program that can register one, such as onnxruntime-genai."""
    path = Path(_core.__file__).with_name("libfrit_provider.so")
    if not path.exists():
        raise UnsupportedError(
            "this Frit was built without ONNX Runtime's headers, and so has no execution provider:"
            " install a wheel that `make wheel` has built"
        )
    return str(path)


def register() -> None:
    """Makes the provider known to ONNX Runtime, unless it is known already."""
    import onnxruntime

    if all(device.ep_name != NAME for device in onnxruntime.get_ep_devices()):
        # After `frit.onnxruntime.install()` every session is Frit's, so no library is needed.
        is_stand_in = onnxruntime.__name__ == "frit.onnxruntime"
        onnxruntime.register_execution_provider_library(NAME, "" if is_stand_in else library_path())
