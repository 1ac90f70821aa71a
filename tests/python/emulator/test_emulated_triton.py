"""Triton's matrix products on the emulator. Triton chooses the layouts of mma.sync and ldmatrix, so
these tests hold the emulator to a reading of the documents that has run on real GPUs."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from scalar_cases import dtype
from seeded import RANDOM

pytestmark = pytest.mark.full

PYTHON = Path(__file__).resolve().parents[3] / "build" / "triton" / "bin" / "python"
SCRIPT = Path(__file__).with_name("triton_kernels") / "compile_matmul.py"
# Triton's types, and the instruction that it uses for them. It has no product of unsigned bytes.
FORMS = {
    "f16": ("fp16", "fp32", "m16n8k16.row.col.f32.f16.f16.f32"),
    "bf16": ("bf16", "fp32", "m16n8k16.row.col.f32.bf16.bf16.f32"),
    "s8": ("i8", "i32", "m16n8k32.row.col.satfinite.s32.s8.s8.s32"),
}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_tritons_product_matches_numpy(cuda, tmp_path, name, transposed):
    operand, result, form = FORMS[name]
    compiled = subprocess.run(
        [PYTHON, SCRIPT, operand, result, str(transposed)],
        env=os.environ | {"TRITON_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert compiled.returncode == 0, compiled.stderr
    kernel = json.loads(compiled.stdout)
    for instruction in (f"mma.sync.aligned.{form}", "ldmatrix", "cp.async"):
        assert instruction in kernel["ptx"]

    # No size is a multiple of the tile. The sums are exact in every type.
    rows, columns, depth = sizes = np.array([100, 80, 304], np.int32)
    a, b = RANDOM.integers(-128, 128, (rows, depth)), RANDOM.integers(-128, 128, (depth, columns))
    operands = a.astype(dtype(name)), (b.T if transposed else b).astype(dtype(name))
    c = cuda.empty((rows, columns), np.int32 if name == "s8" else np.float32)
    function = cuda.function(cuda.load(kernel["ptx"]), "matmul")
    grid = -(-sizes[:2] // kernel["tile"])
    # Triton adds two pointers to scratch memory, which this kernel does not use.
    arguments = *operands, c, *sizes, 0, 0
    cuda.run(function, *arguments, grid=grid, block=kernel["block"], shared=kernel["shared"])
    np.testing.assert_array_equal(cuda.download(c), a @ b)
