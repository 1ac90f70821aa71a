"""Arrays on a GPU, and the memory that Frit keeps there."""

from typing import Any

from frit import _core


def to_device(array: object, device: str) -> Any:
    """A row-major copy of an array: a DeviceArray on "cuda" or "cuda:N", a NumPy array on "cpu"."""
    return _core.to_device(array, device)


def release_idle_memory(device: str = "cuda") -> None:
    """Gives back to the driver the memory that Frit keeps on a GPU for later calls."""
    _core.release_idle_memory(device)
