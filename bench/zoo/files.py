"""Makes the models that nobody publishes as ONNX, once, in the cache folder."""

import contextlib
import filecmp
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16

import models

HERE = Path(__file__).parent
PYTHON_VARIABLE = "FRIT_EXPORT_PYTHON"


def exported(name: str) -> Path:
    """Runs a recipe of export.py on first use."""
    folder = models.CACHE / name
    if not folder.exists():
        python = export_python()
        print(f"Exporting {name} to {folder}", file=sys.stderr)
        with _making(folder) as unfinished:
            _run_quietly(python, HERE / "export.py", name, unfinished)
    return folder / "model.onnx"


def export_python() -> Path:
    """A Python that has PyTorch and the exporters."""
    return Path(os.environ.get(PYTHON_VARIABLE) or _own_environment())


def minilm_float16() -> Path:
    """MiniLM, converted with ONNX Runtime's tool. The inputs and outputs keep their dtypes."""
    folder = models.CACHE / "minilm-float16"
    if not folder.exists():
        model = convert_float_to_float16(onnx.load(models.minilm_path()), keep_io_types=True)
        with _making(folder) as unfinished:
            onnx.save(model, unfinished / "model.onnx")
    return folder / "model.onnx"


@contextlib.contextmanager
def _making(folder: Path) -> Iterator[Path]:
    """The folder gets its name only once it is complete."""
    unfinished = folder.with_name(f"{folder.name}.unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    yield unfinished
    unfinished.rename(folder)


def _own_environment() -> Path:
    folder = models.CACHE / "environment"
    python = folder / "bin" / "python"
    wanted, installed = HERE / "requirements.txt", folder / "requirements.txt"
    if not (installed.exists() and filecmp.cmp(wanted, installed, shallow=False)):
        print(f"Installing the Python packages of {wanted} into {folder}", file=sys.stderr)
        _run_quietly(sys.executable, "-m", "venv", "--clear", folder)
        _run_quietly(python, "-m", "pip", "install", "--requirement", wanted)
        shutil.copy(wanted, installed)
    return python


def _run_quietly(*command: str | Path) -> None:
    """Exporters print pages of warnings, which are shown only after a failure."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\nThis failed: {' '.join(map(str, command))}")
