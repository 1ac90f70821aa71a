"""`SessionOptions.optimized_model_filepath`, by which tools use ONNX Runtime's graph optimiser."""

import os
import warnings
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from frit.onnxruntime import _installed
from frit.onnxruntime._options import SessionOptions

# This optimiser writes operators for one kind of CPU, and Frit refuses a file that has them.
_BLOCKED_LAYOUT_OPTIMIZER = "NchwcTransformer"


def write_optimized_model(
    source: str | os.PathLike[str] | bytes,
    options: SessionOptions,
    providers: Mapping[str, Mapping[str, str]],
    disabled_optimizers: Iterable[str] | None,
) -> bool:
    """After `install()`, has the installed ONNX Runtime write the file. Says whether it did.

    A failure is only a warning, since a program may name the file and never read it.
    """
    if not options.optimized_model_filepath or not _installed.is_replaced():
        return False
    try:
        native = _installed.extension()
        if native is None:
            raise _installed.missing("the graph optimiser")
        is_path = isinstance(source, str | os.PathLike)
        model = os.fspath(source) if is_path else source
        session = native.InferenceSession(_native_options(native, options), model, is_path, False)
        names = [name for name in providers if name in native.get_available_providers()]
        disabled = {*(disabled_optimizers or ()), _BLOCKED_LAYOUT_OPTIMIZER}
        session.initialize_session(names, [dict(providers[name]) for name in names], disabled)
    except Exception as error:  # ONNX Runtime's errors have no other common base.
        path = os.fspath(options.optimized_model_filepath)
        warnings.warn(f"{path!r} is not written: {error}", stacklevel=3)
        return False
    return True


def _native_options(native: Any, options: SessionOptions) -> Any:
    result = native.SessionOptions()
    result.optimized_model_filepath = os.fspath(options.optimized_model_filepath)
    level = int(options.graph_optimization_level)
    result.graph_optimization_level = native.GraphOptimizationLevel(level)
    result.log_severity_level = options.log_severity_level
    for key, text in options._entries.items():
        result.add_session_config_entry(key, text)
    for name, size in options._sizes_by_name.items():
        result.add_free_dimension_override_by_name(name, size)
    for denotation, size in options._sizes_by_denotation.items():
        result.add_free_dimension_override_by_denotation(denotation, size)
    if weights := options._external_initializers:
        # The native values view memory that `options` keeps.
        values = [
            native.OrtValue.ortvalue_from_numpy_with_onnx_type(each.numpy(), each.element_type())
            for each in weights.values()
        ]
        wrapped = [SimpleNamespace(_ortvalue=value) for value in values]
        result.add_external_initializers(list(weights), wrapped)
    return result
