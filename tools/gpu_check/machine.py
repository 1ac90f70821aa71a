"""Prints the driver, the GPU and the packages' versions. Fails if the driver is not as expected."""

import argparse
import ctypes
import importlib.metadata
import platform
import sys
from pathlib import Path

from report import describe_machine

PACKAGES = ["frit", "numpy", "onnx", "onnxruntime", "onnxscript", "torch", "transformers", "pytest"]
# Values of CUdevice_attribute, from cuda.h.
MULTIPROCESSOR_COUNT, L2_CACHE_SIZE, CAPABILITY_MAJOR, CAPABILITY_MINOR = 16, 38, 75, 76


def version_of(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {package}"


def describe_gpu(driver: ctypes.CDLL) -> str:
    def call(name: str, *arguments: object) -> None:
        if status := driver[name](*arguments):
            sys.exit(f"{name} fails with CUDA's error {status}.")

    def number(name: str, *arguments: int) -> int:
        result = ctypes.c_int()
        call(name, ctypes.byref(result), *arguments)
        return result.value

    call("cuInit", 0)
    device, version = number("cuDeviceGet", 0), number("cuDriverGetVersion")
    name = ctypes.create_string_buffer(256)
    call("cuDeviceGetName", name, len(name), device)
    count, cache, major, minor = (
        number("cuDeviceGetAttribute", attribute, device)
        for attribute in [MULTIPROCESSOR_COUNT, L2_CACHE_SIZE, CAPABILITY_MAJOR, CAPABILITY_MINOR]
    )
    return (
        f"{name.value.decode()}: sm_{major}{minor}, {count} multiprocessors, {cache >> 20} MiB of"
        f" L2; a driver for CUDA {version // 1000}.{version % 1000 // 10}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="expects the emulated driver")
    expects_emulator = parser.parse_args().rehearse
    print(f"{describe_machine()}; Python {platform.python_version()}")
    print(", ".join(map(version_of, PACKAGES)))
    if (kernel_module := Path("/proc/driver/nvidia/version")).exists():
        print(kernel_module.read_text().partition("\n")[0])
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        sys.exit(f"There is no CUDA driver: {error}")
    print(describe_gpu(driver))
    if hasattr(driver, "cuEmulatorCounter") != expects_emulator:
        sys.exit("--rehearse is for the emulated driver, and the emulated driver needs --rehearse.")


if __name__ == "__main__":
    main()
