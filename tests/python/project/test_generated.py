"""What comes from the registry: `frit ops`, the operator reference and the Python stub."""

import ast
import inspect
import json
import os
import subprocess
import sys

import pytest

import frit

TYPED_CALLS = """
from typing import Any
import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type
import frit

array = np.ones(3)
value = frit.Graph().input("x", "float32", ["n"])
assert_type(frit.ops.axpy(array, array, 0.5, out=array), NDArray[Any])
assert_type(frit.ops.axpy(array, value, alpha=2, name="sum"), frit.Value)
assert_type(frit.ops.histc(value, 64, -3, 4.5), frit.Value)
assert_type(frit.ops.concat([value, array], axis=0), frit.Value)
assert_type(frit.ops.max(array, array, 0), NDArray[Any])
assert_type(frit.ops.top_k(array, [2]), tuple[NDArray[Any], ...])
assert_type(frit.ops.dropout(value, results=2), tuple[frit.Value, ...])

# In strict mode, an `ignore` that is not needed is an error.
frit.ops.histc(array, bins="many")  # type: ignore[call-overload]
frit.ops.relu(value, out=array)  # type: ignore[call-overload]
"""


@pytest.fixture
def build(pytestconfig):
    return pytestconfig.rootpath / "build"


def test_the_reference_is_not_stale(build):
    page = (build.parent / "docs" / "operators.md").read_text()
    assert page == (build / "generated" / "operators.md").read_text(), "run `make operators`"


def test_the_stub_has_each_function_with_its_parameters(build):
    stub = ast.parse((build / "python" / "frit" / "ops.pyi").read_text())
    functions = [node for node in stub.body if isinstance(node, ast.FunctionDef)]
    built_in = {op.function for op in frit.operators() if op.domain in ("", "frit")}
    assert {node.name for node in functions} == (built_in & set(dir(frit.ops))) | {"call"}
    for node in functions:
        real = inspect.signature(getattr(frit.ops, node.name)).parameters
        positional = [
            name for name, each in real.items() if each.kind <= each.POSITIONAL_OR_KEYWORD
        ]
        assert [each.arg for each in node.args.posonlyargs + node.args.args] == positional
        assert {each.arg for each in node.args.kwonlyargs} <= set(real)
        assert ast.get_docstring(node)


def test_the_stub_tells_values_from_arrays(build, tmp_path):
    # The package as it is installed: the sources' own stubs, and the generated stub beside them.
    package = tmp_path / "frit"
    package.mkdir()
    sources = (build.parent / "python" / "frit").glob("*.py*")
    for file in [*sources, build / "python" / "frit" / "ops.pyi"]:
        (package / file.name).write_bytes(file.read_bytes())
    (tmp_path / "calls.py").write_text(TYPED_CALLS)
    line = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", os.devnull, "calls.py"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_ops_lists_each_operator_with_its_way(command):
    ways = dict(line.split()[:2] for line in command("ops").stdout.splitlines())
    assert (ways["Add"], ways["Gelu"], ways["frit.Histc"]) == (
        "lowering",
        "decomposition",
        "native",
    )
    listed = json.loads(command("ops --json").stdout)
    assert [".".join(filter(None, [op["domain"], op["name"]])) for op in listed] == list(ways)
    assert "frit.Permute" not in ways


@pytest.mark.parametrize("name", ["frit.Conv2D", "Conv2D", "conv2d"])
def test_ops_describes_one_operator(command, name):
    lines = command(f"ops {name}").stdout.splitlines()
    assert {"  bias: optional", "  groups: integer, by default 1"} <= set(lines)
    assert any(line.startswith("  x: int8 NHWC, filter: int8 HWCN") for line in lines)


def test_ops_gives_json(command):
    histc = json.loads(command("ops Histc --json").stdout)
    assert (histc["way"], histc["can_plan"]) == ("native", True)
    attributes = [(each["name"], each["type"], each["default"]) for each in histc["attributes"]]
    assert attributes == [("bins", "integer", 100), ("min", "number", 0), ("max", "number", 0)]
    dtypes = {dtype for row in histc["rows"] for dtype in row["inputs"][0]["dtypes"]}
    assert dtypes == {"float64", "float32", "float16", "int64", "int32", "int16", "int8", "uint8"}


def test_ops_refuses_an_unknown_name(command):
    assert "no operator 'Frobnicate'" in command("ops Frobnicate", status=1).stderr
