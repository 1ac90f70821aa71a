"""Taking over the name `onnxruntime`."""

import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

from frit.onnxruntime import _installed, capi


class _MissingToolFinder:
    """Comes last among the import system's finders, to say why a tool was not found."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        package, _, tool = name.removeprefix("frit.").partition(".")
        if package == "onnxruntime" and tool in _installed.TOOLS:
            raise _installed.missing(f"onnxruntime.{tool}")


def install() -> None:
    """Makes `import onnxruntime` give this package, whether or not ONNX Runtime is installed.

    Subpackages such as `onnxruntime.quantization` then come from the installed ONNX Runtime.
    """
    if _installed.is_replaced():
        return
    if sys.modules.get("onnxruntime") is not None:
        message = "onnxruntime is imported already, and the modules that have it keep it"
        warnings.warn(message, stacklevel=2)
    package = sys.modules["frit.onnxruntime"]
    folder = _installed.find()
    if folder is None:
        sys.meta_path.append(_MissingToolFinder())
    else:
        # Other packages look for ONNX Runtime's shared library under the first of these folders.
        # The package's spec has the same list.
        package.__path__.insert(0, str(folder))
        capi.__path__.append(str(folder / "capi"))
    sys.modules.update({"onnxruntime": package, "onnxruntime.capi": capi})
    sys.modules.update({f"onnxruntime.capi.{name}": getattr(capi, name) for name in capi.__all__})
