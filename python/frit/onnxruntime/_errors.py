"""The error of bindings and OrtValues."""

import frit


class ValueUseError(frit.InputError, RuntimeError):
    """An IOBinding or an OrtValue is misused. ONNX Runtime raises a RuntimeError for that."""
