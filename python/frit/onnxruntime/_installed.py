"""The ONNX Runtime that is installed, if any, whose name the stand-in has taken.

Its tools are Python, and are imported as the stand-in's subpackages. So their sessions are Frit's.
Only what Frit has no counterpart of goes to its native extension, which is opened on first use.
"""

import importlib
import importlib.util
import sys
import threading
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

#: ONNX Runtime's subpackages that work with the stand-in.
TOOLS = ("backend", "datasets", "quantization", "tools", "transformers")

_EXTENSION = "onnxruntime_pybind11_state"

_folder: Path | None = None
_extension: ModuleType | None = None
_extension_lock = threading.Lock()


def is_replaced() -> bool:
    """Whether `import onnxruntime` gives the stand-in."""
    return sys.modules.get("onnxruntime") is sys.modules["frit.onnxruntime"]


def has_tools() -> bool:
    return is_replaced() and _folder is not None


def find() -> Path | None:
    """Looks for the package's folder. This has to come before the stand-in takes the name."""
    global _folder, _extension
    try:
        spec = importlib.util.find_spec("onnxruntime")
    except (ImportError, ValueError):
        return None
    # Any folder of that name is a namespace package, which has no origin.
    if spec is not None and spec.origin is not None and spec.submodule_search_locations:
        _folder = Path(spec.origin).parent
        # The extension can be opened only once in a process.
        _extension = sys.modules.get(f"onnxruntime.capi.{_EXTENSION}")
    return _folder


def import_tool(name: str) -> ModuleType:
    return importlib.import_module(f"onnxruntime.{name}")


def missing(what: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"{what} is a part of ONNX Runtime that Frit does not replace, so it needs ONNX Runtime"
        " to be installed (pip install onnxruntime), and then frit.onnxruntime.install()",
        name=what,
    )


def extension() -> ModuleType | None:
    """ONNX Runtime's native extension, or None without ONNX Runtime or before `install()`."""
    global _extension
    with _extension_lock:
        if _extension is None and _folder is not None:
            name = f"{__name__}.{_EXTENSION}"
            spec = PathFinder.find_spec(name, [str(_folder / "capi")])
            if spec is not None and spec.loader is not None:
                module = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(module)
                _extension = module
        return _extension
