"""frit verify."""

import json

import numpy as np
import pytest

from graphs import parse

# Folding stores the sum as a float16, which loses its fraction.
CANCELLATION = parse("""(float16[n, 99] x) => (float16[n, 99] same, float16[n, 99] y)
        <float large = {2048}, float fraction = {0.75}, int64[1] shape = {99}> {
    large16 = CastLike(large, x)
    fraction16 = CastLike(fraction, x)
    row = Expand(large16, shape)
    sum = Add(row, fraction16)
    y = Sub(sum, x)
    same = Neg(x)
}""")
# This model's output is float32, but has the rounding of float16 in it.
HALF_INSIDE = parse("""(float[n] x) => (float[n] y) {
    half = Cast<to = 10>(x)
    power = Exp(half)
    square = Mul(power, power)
    y = Cast<to = 1>(square)
}""")
LOGARITHM = parse("(float[n] x) => (float[n] y) { y = Log(x) }")


def test_nan_equals_nan(command):
    np.save("x", np.float32([-1, 0, 1, np.inf]))
    result = command("verify model.onnx -i x=x.npy --rtol 0", LOGARITHM)
    assert result.stdout == "y: float32 [4] is identical\n"


def test_a_difference_names_its_cause_the_output_and_the_worst_element(command):
    x = np.zeros((2, 99), np.float16)
    x[0, 1], x[1, 2] = 2047, 2048
    np.save("x", x)
    result = command("verify model.onnx -i x=x.npy --atol 0.125", CANCELLATION, status=1)
    assert result.stdout.splitlines() == [
        "same: float16 [2, 99] is identical",
        "y: float16 [2, 99] differs in 2 of 198 elements at rtol 0.01, atol 0.125",
        "  worst at [1, 2]: 0 against 0.75 unoptimised, an error of 0.75 (0.133 allowed)",
        "first changed by: fold-constants",
    ]

    report = json.loads(command("verify model.onnx -i x=x.npy --rtol 0 --json", status=1).stdout)
    assert (report["agrees"], report["pass"], report["failure"]) == (False, "fold-constants", None)
    assert [output["differing"] for output in report["outputs"]] == [0, 2]
    worst = {"index": [0, 1], "optimized": 1, "unoptimized": 1.75, "error": 0.75, "allowed": 0}
    assert report["outputs"][1]["worst"] == worst

    report = json.loads(command("verify model.onnx -i x=x.npy --atol 0.75 --json").stdout)
    assert (report["agrees"], report["pass"]) == (True, None)


def test_the_default_tolerance_follows_the_coarsest_dtype_inside(command):
    (output,) = json.loads(command("verify model.onnx --json", HALF_INSIDE).stdout)["outputs"]
    assert (output["dtype"], output["rtol"]) == ("float32", 0.01)


def test_only_a_model_that_quantises_gets_its_tolerance(command):
    def tolerance(last):
        model = parse(f"(int8[n] x) => (y) <float step = {{0.5}}> {{ {last} }}")
        (output,) = json.loads(command("verify model.onnx --json", model).stdout)["outputs"]
        return output["rtol"], output["atol"]

    assert tolerance("y = Neg(x)") == (0, 0)
    assert tolerance("y = DequantizeLinear(x, step)") == (1e-3, 2e-3)
    requantized = "real = DequantizeLinear(x, step) q = QuantizeLinear(real, step)"
    assert tolerance(requantized + " y = Identity(q)") == (0, 4)
    assert tolerance(requantized + " y = DequantizeLinear(q, step)") == (0.25, 0.5)


@pytest.mark.parametrize(
    "options", ["--rtol -1", "--atol nan", "--no-optimize", "--disable-pass none", "--dim n=1..9"]
)
def test_wrong_usage(command, options):
    assert command(f"verify model.onnx {options}", LOGARITHM, status=2).stdout == ""


def test_a_model_that_cannot_run_is_a_failure(command):
    assert "missing.onnx" in command("verify missing.onnx", status=1).stderr
