"""Names from a model stay text wherever Frit writes them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import frit
from samples import NAME, SHOWN, named_model


def ones(rows):
    return np.ones((rows, 2), np.float32)


def assert_is_text(text):
    assert all(line.isprintable() for line in text.split("\n"))
    assert "\nforged" not in text


def test_the_interface_keeps_the_names_as_they_are():
    model = frit.load(named_model())
    assert model.inputs[0].shape == (NAME, 2)
    assert list(model.run({NAME + "x": ones(1), NAME + "y": ones(1)})) == [NAME + "z"]


def test_explanations_and_errors_escape_them():
    model = frit.load(named_model())
    model.run({NAME + "x": ones(1), NAME + "y": ones(3)})
    texts = [model.explain()]
    for call in [
        lambda: model.run({NAME + "x": ones(2), NAME + "y": ones(3)}),
        lambda: model.run({NAME + "x": ones(2), NAME + "y": "text"}),
        lambda: model.run({}),
        lambda: frit.load(named_model(NAME)),
        lambda: frit.load(named_model("Neg")),
    ]:
        with pytest.raises(frit.Error) as caught:
            call()
        texts.append(str(caught.value))
    for text in texts:
        assert_is_text(text)
        assert SHOWN in text


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("run", 0),
        ("run --json", 0),
        ("run --dim absent=1", 2),
        ("verify", 0),
        ("profile --runs 1", 0),
        ("explain --dump imported", 0),
        ("explain --dump specialize", 0),
    ],
)
def test_the_command_escapes_them(command, line, status):
    result = command(f"{line} model.onnx", named_model(), status)
    assert_is_text(result.stdout + result.stderr)
    assert "forged" in result.stdout + result.stderr


def test_json_and_file_names(command):
    result = command("run model.onnx --json -o results", named_model())
    assert json.loads(result.stdout)["outputs"][0]["name"] == NAME + "z"
    (file,) = Path().rglob("*.npy")
    assert file.parent == Path("results")
    assert re.fullmatch(r"[\w.]+", file.name, re.ASCII)


def test_generated_code_holds_no_name(command):
    for stage in ["llvm", "asm"]:
        code = command(f"explain model.onnx --dump {stage}", named_model()).stdout
        assert "frit_" in code
        assert "forged" not in code
