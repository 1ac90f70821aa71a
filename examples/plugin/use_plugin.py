"""Uses the example plugin, whose path is the one argument, from an ONNX file and on arrays."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

import frit

MODEL = """
<ir_version: 9, opset_import: ["": 20, "com.example": 1]>
block (float[batch, 64] x, float[64] bias) => (float[batch, 64] y) {
    shifted = Add(x, bias)
    activated = com.example.Silu<beta = 1.5>(shifted)
    y = Mul(activated, x)
}
"""


def main(plugin: str) -> None:
    frit.load_plugin(plugin)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "block.onnx")
        onnx.save(onnx.parser.parse_model(MODEL), path)
        model = frit.load(path)

    random = np.random.default_rng(0)
    x = random.standard_normal((5, 64), np.float32)
    bias = random.standard_normal(64, np.float32)
    y = model.run({"x": x, "bias": bias})["y"]
    expected = (x + bias) / (1 + np.exp(-1.5 * (x + bias))) * x
    print(f"Add, Silu and Mul took {model.stats.launches} launch")
    print("They agree with NumPy:", np.allclose(y, expected, rtol=1e-4, atol=1e-5))
    print("Medians:", frit.ops.median(np.array([[3, 1, 2], [7, 9, 8]], np.float32)))


if __name__ == "__main__":
    main(sys.argv[1])
