"""The emulated CUDA driver, and the programs of NVIDIA's Python packages. No GPU is needed."""

import ctypes
import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

EMULATOR_FOLDER = Path(__file__).resolve().parents[3] / "build" / "cuda-emulator"
EMULATOR = EMULATOR_FOLDER / "libcuda.so.1"
CUDA_HOME = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"
NVCC = CUDA_HOME / "bin" / "nvcc"
PTXAS = CUDA_HOME / "bin" / "ptxas"

# Hides every GPU, emulated or real, from a program that would choose one by itself.
NO_GPU = {"CUDA_EMULATOR_DEVICES": "0", "CUDA_VISIBLE_DEVICES": ""}


def emulated_environment(**variables):
    """The environment of a child process that finds the emulator as its CUDA driver."""
    folders = [str(EMULATOR_FOLDER), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(folders)} | variables


def use_emulator_unless_there_is_a_driver():
    """Lets pytest run without `make test`, which names the emulator in LD_LIBRARY_PATH."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        if EMULATOR.exists():
            ctypes.CDLL(EMULATOR)
            os.environ.update(emulated_environment())


def compile_to_ptx(source, *options):
    """What nvcc makes of CUDA C++ text, for sm_80."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.cu").write_text(source)
        command = [NVCC, "--ptx", "--gpu-architecture=sm_80", *options, "kernels.cu"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return Path(folder, "kernels.ptx").read_text()


def assemble(ptx, architecture="sm_80"):
    """Runs ptxas. The result's stderr has its errors, or each kernel's registers and spills."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.ptx").write_text(ptx)
        command = [PTXAS, "--verbose", f"--gpu-name={architecture}", "kernels.ptx"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)
