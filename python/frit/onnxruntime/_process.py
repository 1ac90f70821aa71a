"""ONNX Runtime's functions that concern the whole process."""

from typing import Any

import frit

VERSION = "1.32.0"

_seed = 0


def set_seed(seed: int) -> None:
    """Sets Frit's `seed` for the sessions that are made from now on."""
    global _seed
    _seed = seed % 2**64


def current_seed() -> int:
    return _seed


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Frit {frit.__version__}, in the place of ONNX Runtime {VERSION}"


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
