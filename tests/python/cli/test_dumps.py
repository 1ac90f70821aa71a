"""`frit explain --dump`: each stage shows its own graph, or says that it changed nothing."""

import platform
import re

import numpy as np
import pytest

from graphs import with_constants
from seeded import RANDOM

STAGES = [
    "imported",
    "select-branches",
    "specialize",
    "use-integers",
    "choose-algorithms",
    "decompose",
    "merge-duplicates",
    "fold-constants",
    "use-tables",
    "grow-caches",
    "choose-layouts",
]


WORK_FOR_EVERY_STAGE = with_constants(
    """(float[1, 32, 28, 28] x, uint8[1, 4, 9] bytes, float[n] past)
        => (float[] y, float[] pooled, uint8[] z, float[] present)
        <bool yes = {1}, float step = {0.5}> {
        real = DequantizeLinear(bytes, step)
        pooled = MaxPool<kernel_shape = [2]>(real)
        curved = Sigmoid(real)
        z = QuantizeLinear(curved, step)
        a = Exp(x)
        b = Exp(x)
        c = If(yes) <then_branch = t() => (float[] sum) { sum = Add(a, b) },
                     else_branch = e() => (float[] power) { power = Pow(a, b) }>
        y = Conv(c, w)
        present = Concat<axis = 0>(past, past)
    }""",
    w=RANDOM.standard_normal((32, 32, 3, 3), np.float32),
)

# The graph that docs/architecture.md follows.
WALKTHROUGH = with_constants(
    """(float[n, 16] x) => (float[n, 32] y) {
        [dense] product = MatMul(x, w)
        [bias] logits = Add(product, b)
        [softmax] y = Softmax(logits)
    }""",
    w=RANDOM.standard_normal((16, 32), np.float32),
    b=RANDOM.standard_normal((32,), np.float32),
)


def test_each_stage_that_has_work_shows_another_graph(command):
    dumps = {
        stage: command(f"explain model.onnx --dump {stage}", WORK_FOR_EVERY_STAGE).stdout
        for stage in STAGES
    }
    assert len(set(dumps.values())) == len(STAGES)
    assert not [stage for stage, text in dumps.items() if "nothing changed" in text]

    def stages_with(text):
        return [stage for stage in STAGES if text in dumps[stage]]

    assert stages_with("Pow(") == ["imported"]
    assert stages_with(" Conv(") == ["imported", "select-branches", "specialize", "use-integers"]
    assert stages_with("frit.LookUp(") == ["use-tables", "grow-caches", "choose-layouts"]
    assert stages_with("frit.WinogradConv(") == ["choose-algorithms"]
    assert stages_with("frit.WinogradFilter(") == ["decompose", "merge-duplicates"]
    assert stages_with("in order") == ["choose-layouts"]


@pytest.mark.parametrize(
    ("stage", "earlier"),
    [
        ("select-branches", "imported"),
        ("choose-algorithms", "specialize"),
        ("choose-layouts", "decompose"),
    ],
)
def test_an_idle_stage_names_the_last_one_that_changed_the_graph(command, stage, earlier):
    output = command(f"explain model.onnx --dump {stage}", WALKTHROUGH).stdout
    assert output == f"{stage}: nothing changed since {earlier}\n"


def test_the_walkthrough_shows_what_the_commands_print(command, pytestconfig):
    """A block of the page is a command after `$ frit`, and then the command's output."""
    page = (pytestconfig.rootpath / "docs" / "architecture.md").read_text()
    blocks = re.findall(r"^\$ frit ([^\n]*)\n(.*?)^(?=```|\$ )", page, re.MULTILINE | re.DOTALL)
    shown = " ".join(line for line, _ in blocks)
    assert [stage for stage in [*STAGES, "kernels"] if f"--dump {stage}" not in shown] == []
    for line, text in blocks:
        if "--cpu x86" in line and platform.machine() != "x86_64":
            continue  # a build generates code for its own architecture alone
        output = command(line, WALKTHROUGH).stdout
        assert text.strip() == output.strip(), f"docs/architecture.md is stale: frit {line}"
