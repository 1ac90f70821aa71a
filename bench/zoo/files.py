"""Makes the models that nobody publishes as ONNX, once, in the cache folder."""

import contextlib
import fcntl
import filecmp
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
from huggingface_hub import snapshot_download
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static
from onnxruntime.transformers.float16 import convert_float_to_float16

import models
from engines import Arrays
from zoo.detector import detector

HERE = Path(__file__).parent
PYTHON_VARIABLE = "FRIT_EXPORT_PYTHON"
GENAI_PACKAGES = models.CACHE / "genai-packages"
GENAI_BUILDER = GENAI_PACKAGES / "onnxruntime_genai" / "models" / "builder.py"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
#: For each form, the operators that the file has and the dtype of its activations.
QUANTIZED_FORMS = {
    "qdq-uint8": (QuantFormat.QDQ, QuantType.QUInt8),
    "qdq-int8": (QuantFormat.QDQ, QuantType.QInt8),
    "qoperator": (QuantFormat.QOperator, QuantType.QUInt8),
}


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


def random_detector() -> Path:
    folder = models.CACHE / "detector"
    if not folder.exists():
        with _making(folder) as unfinished:
            onnx.save(detector(), unfinished / "model.onnx")
    return folder / "model.onnx"


class _Calibration:
    """The images from which ONNX Runtime's quantiser takes the range of each activation."""

    def __init__(self) -> None:
        self._batches = (models.resnet_inputs(batch) for batch in [1, 2])

    def get_next(self) -> Arrays | None:
        return next(self._batches, None)


def quantized(name: str, original: Callable[[], Path], form: str) -> Path:
    """An image model in one of `QUANTIZED_FORMS`, with int8 weights scaled per channel."""
    folder = models.CACHE / f"{name}-{form}"
    if not folder.exists():
        file_format, activations = QUANTIZED_FORMS[form]
        with _making(folder) as unfinished:
            quantize_static(
                original(),
                unfinished / "model.onnx",
                _Calibration(),
                file_format,
                per_channel=True,
                activation_type=activations,
            )
    return folder / "model.onnx"


def dynamic_int8(name: str) -> Path:
    """An exported model whose activations are quantised as it runs."""
    folder = models.CACHE / f"{name}-int8"
    if not folder.exists():
        with _making(folder) as unfinished:
            quantize_dynamic(exported(name), unfinished / "model.onnx")
    return folder / "model.onnx"


def from_genai(precision: str) -> Path:
    """SmolLM2 from ONNX Runtime GenAI's builder, with its defaults for a CPU."""
    folder = models.CACHE / f"smollm2-genai-{precision}"
    if not folder.exists():
        source = snapshot_download(SMOLLM2, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        with _making(folder) as unfinished:
            paths: list[str | Path] = ["-i", source, "-o", unfinished, "-c", unfinished / "cache"]
            _run_with_genai(GENAI_BUILDER, *paths, "-p", precision, "-e", "cpu")
    return folder / "model.onnx"


def tiny_decoder(family: str, form: str) -> Path:
    """One of the models of tiny_decoders.py, which are made again when their recipe changes."""
    script = HERE / "tiny_decoders.py"
    recipe = script.read_bytes() + (HERE / "genai-requirements.txt").read_bytes()
    folder = models.CACHE / f"tiny-decoders-{hashlib.sha256(recipe).hexdigest()[:8]}"
    with one_at_a_time():
        if not folder.exists():
            with _making(folder) as unfinished:
                _run_with_genai(script, GENAI_BUILDER, unfinished)
    return folder / f"{family}-{form}" / "model.onnx"


@contextlib.contextmanager
def one_at_a_time() -> Iterator[None]:
    """The processes of one test run ask for files at once, and must make them in turn."""
    models.CACHE.mkdir(parents=True, exist_ok=True)
    with (models.CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _run_with_genai(*arguments: str | Path) -> None:
    """Runs a script with the packages of genai-requirements.txt, installed on first use."""
    python = export_python()
    if not GENAI_PACKAGES.exists():
        with _making(GENAI_PACKAGES) as unfinished:
            wanted = HERE / "genai-requirements.txt"
            _run_quietly(python, "-m", "pip", "install", "--target", unfinished, "-r", wanted)
    variables = [f"PYTHONPATH={GENAI_PACKAGES}", "ORT_DISABLE_TELEMETRY=1"]
    _run_quietly("env", *variables, python, *arguments)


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
