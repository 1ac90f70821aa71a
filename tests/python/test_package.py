"""What a user gets from `pip install .`."""

import os
import subprocess
import venv

import pytest

import frit
from samples import LOOKUP

SCRIPT = """
import frit, numpy
print(frit.load("model.onnx").run({"index": numpy.array([1, 0])})["y"].tolist())
"""


@pytest.mark.full
def test_pip_install_gives_a_package_and_a_command(pytestconfig, tmp_path):
    prefix = tmp_path / "environment"
    venv.create(prefix, with_pip=True)
    (tmp_path / "model.onnx").write_bytes(LOOKUP)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments):
        line = [prefix / "bin" / program, *arguments]
        return subprocess.check_output(line, cwd=tmp_path, env=variables, text=True)

    run("pip", "install", pytestconfig.rootpath)
    assert run("python", "-c", SCRIPT) == "[20.0, 10.0]\n"
    assert run("frit", "--version") == f"frit {frit.__version__}\n"
    assert "y: float32 [3]" in run("frit", "run", "model.onnx", "--dim", "count=3")

    (package,) = prefix.glob("lib/python*/site-packages/frit")
    files = {path.name for path in package.iterdir()}
    assert {"py.typed", "_core.pyi", "ops.pyi", "libfrit.so"} <= files
    sections = subprocess.check_output(["readelf", "--sections", package / "libfrit.so"], text=True)
    assert ".symtab" not in sections
