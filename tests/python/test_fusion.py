"""What becomes one kernel, however an exporter spelled it."""

import numpy as np
import pytest

import frit
from graphs import parse
from oracles import assert_outputs_match, onnx_runtime

ONE_KERNEL = {
    "softmax": """
        highest = ReduceMax<axes = [-1]>(x)
        shifted = Sub(x, highest)
        powers = Exp(shifted)
        last = Constant<value_ints = [-1]>()
        total = ReduceSum(powers, last)
        y = Div(powers, total)
    """,
    "layer norm": """
        two = Constant<value_float = 2.0>()
        epsilon = Constant<value_float = 1e-5>()
        mean = ReduceMean<axes = [-1]>(x)
        centered = Sub(x, mean)
        squares = Pow(centered, two)
        variance = ReduceMean<axes = [-1]>(squares)
        padded = Add(variance, epsilon)
        deviation = Sqrt(padded)
        normal = Div(centered, deviation)
        scaled = Mul(normal, weight)
        y = Add(scaled, weight)
    """,
    "rms norm": """
        epsilon = Constant<value_float = 1e-5>()
        squares = Mul(x, x)
        mean = ReduceMean<axes = [-1]>(squares)
        padded = Add(mean, epsilon)
        root = Sqrt(padded)
        inverse = Reciprocal(root)
        normal = Mul(x, inverse)
        y = Mul(weight, normal)
    """,
    "softmax operator": "y = Softmax(x)",
    "layer norm operator": "y = LayerNormalization(x, weight, weight)",
    "shape arithmetic and a view": """
        first = Shape<end = 1>(x)
        second = Shape<start = 1, end = 2>(x)
        rows = Mul(first, second)
        rest = Constant<value_ints = [-1]>()
        target = Concat<axis = 0>(rows, rest)
        matrix = Reshape(x, target)
        scaled = Mul(matrix, weight)
        original = Shape(x)
        y = Reshape(scaled, original)
    """,
}


def model_of(body):
    return parse(f"(float[a, b, n] x, float[n] weight) => (float[a, b, n] y) {{ {body} }}", 17)


def inputs_of(*shape):
    random = np.random.default_rng(shape)
    return {
        "x": random.standard_normal(shape, np.float32),
        "weight": random.standard_normal(shape[-1], np.float32),
    }


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_is_one_launch_at_any_size(name):
    contents = model_of(ONE_KERNEL[name])
    model, oracle = frit.load(contents), onnx_runtime(contents)
    for shape in [(2, 3, 37), (1, 1, 1), (4, 65, 384)]:
        inputs = inputs_of(*shape)
        assert_outputs_match(model.run(inputs), oracle(inputs))
        assert model.stats == frit.Stats(compilations=1, launches=1)


def test_nothing_is_fused_without_optimize():
    model = frit.load(model_of(ONE_KERNEL["softmax"]), optimize=False)
    model.run(inputs_of(2, 3, 37))
    assert model.stats.launches >= 5


def test_explain_gives_scratch_as_an_expression_of_the_sizes():
    model = frit.load(parse("(float[rows, width] x) => (float[rows, width] y) { y = Softmax(x) }"))
    (scratch,) = [line for line in model.explain().splitlines() if "scratch:" in line]
    assert "width" in scratch
