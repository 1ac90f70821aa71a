"""Execution providers, which choose a session's device."""

import enum
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import frit
from frit.onnxruntime._devices import usable_gpus
from frit.provider import NAME as FRIT

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[str, Any]]

_registered: set[str] = set()


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType
    device_id: int = 0
    vendor: str = ""
    vendor_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    """A provider, and a device that the provider runs on."""

    ep_name: str
    device: OrtHardwareDevice
    ep_options: dict[str, str] = field(default_factory=dict)
    ep_vendor: str = "Frit"
    ep_metadata: dict[str, str] = field(default_factory=dict)


def get_available_providers() -> list[str]:
    """The most capable provider comes first. CUDA's is listed only if Frit can use a GPU."""
    return [*([CUDA] if usable_gpus() else []), *_registered, CPU]


def get_all_providers() -> list[str]:
    return [CUDA, FRIT, CPU]


def get_device() -> str:
    return "GPU" if usable_gpus() else "CPU"


def get_ep_devices() -> list[OrtEpDevice]:
    host = OrtHardwareDevice(OrtHardwareDeviceType.CPU)
    return [OrtEpDevice(name, host) for name in [CPU, *_registered]] + [
        OrtEpDevice(CUDA, OrtHardwareDevice(OrtHardwareDeviceType.GPU, i), {"device_id": str(i)})
        for i in usable_gpus()
    ]


def register_execution_provider_library(name: str, path: str) -> None:
    """Lists Frit's own provider as available. The stand-in needs no library for that provider."""
    if name != FRIT:
        raise frit.UnsupportedError(
            f"{path!r} is a provider for ONNX Runtime, which Frit cannot load as {name!r}"
        )
    _registered.add(name)


def unregister_execution_provider_library(name: str) -> None:
    _registered.discard(name)


def choose(
    providers: Providers | None,
    provider_options: ProviderOptions | None,
    *,
    may_fall_back: bool = False,
) -> dict[str, dict[str, str]]:
    """The first provider that Frit has, and then the CPU's, each with its options.

    Warns of each provider that is lacking, as ONNX Runtime does. With `may_fall_back`, malformed
    arguments choose the CPU, unless that would drop options of Frit's own provider.
    """
    listed = [providers] if isinstance(providers, str) else list(providers or [])
    try:
        pairs = _pairs(listed, provider_options)
    except ValueError as error:
        if not may_fall_back or FRIT in str(listed):
            raise
        warnings.warn(f"{error}, so the session runs on the CPU", stacklevel=3)
        pairs = []
    present = []
    for name, options in pairs:
        if name in (CPU, FRIT) or (name == CUDA and usable_gpus()):
            present.append((name, {str(key): str(value) for key, value in options.items()}))
        else:
            warnings.warn(f"Frit has no {name} on this machine, and skips it", stacklevel=3)
    if not present or present[0][0] == CPU:
        return {CPU: {}}
    name, texts = present[0]
    return {name: {"device_id": "0"} | texts if name == CUDA else texts, CPU: {}}


def load_options(chosen: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    """The arguments of `frit.load` that the result of `choose` stands for."""
    if CUDA in chosen:
        return {"device": f"cuda:{chosen[CUDA]['device_id']}"}
    return {name: _read_option(name, text) for name, text in chosen.get(FRIT, {}).items()}


def _pairs(
    providers: Providers, provider_options: ProviderOptions | None
) -> list[tuple[str, Mapping[str, Any]]]:
    listed = provider_options or [{}] * len(providers)
    if providers and (isinstance(listed, Mapping) or len(listed) != len(providers)):
        raise ValueError("provider_options must be a list with one dict for each of the providers")
    return list(map(_pair, providers, listed))


def _pair(provider: object, options: object) -> tuple[str, Mapping[str, Any]]:
    entry = (provider, {}) if isinstance(provider, str) else provider
    match entry, options or {}:
        case (str(name), Mapping() as own), Mapping() as given:
            return name, {**own, **given}
    raise ValueError(f"{provider!r} with {options!r} is not a provider's name and a dict")


def _flag(text: str) -> bool:
    return ["0", "false", "1", "true"].index(text.lower()) > 1


# The options of Frit's provider for ONNX Runtime.
_OPTION_READERS: dict[str, Callable[[str], object]] = {
    "threads": int,
    "max_variants": int,
    "optimize": _flag,
    "disable_passes": lambda text: text.split(",") if text else [],
    "seed": int,
    "memory_limit": int,
    "cache_dir": str,
    "device": str,
    "skip_padding": _flag,
    "flush_subnormals": _flag,
}


def _read_option(name: str, text: str) -> object:
    if name not in _OPTION_READERS:
        known = ", ".join(_OPTION_READERS)
        raise frit.InputError(f"{FRIT} has no option {name!r} here; its options are {known}")
    try:
        return _OPTION_READERS[name](text)
    except ValueError:
        raise frit.InputError(f"the option {name!r} of {FRIT} cannot be {text!r}") from None
