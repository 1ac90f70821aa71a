"""What becomes one kernel, however an exporter spelled it."""

import numpy as np
import pytest

import frit
from graphs import Graph, parse
from launches import assert_one_kernel_besides_key_ranges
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


@pytest.mark.parametrize("outputs_the_weights", [False, True])
def test_attention_with_batch_and_heads_in_one_axis_is_one_launch(outputs_the_weights):
    graph = Graph()
    q, k, v = (graph.input(name, "float32", ["batch", 3, "length", 8]) for name in "qkv")
    batch, length = (graph.op("Shape", q, start=axis, end=axis + 1) for axis in [0, 2])
    merged = graph.op("Concat", graph.op("Mul", batch, [3]), length, [-1], axis=0)
    parted = graph.op("Concat", batch, [3], length, [-1], axis=0)
    q, k, v = (graph.op("Reshape", x, merged) for x in [q, k, v])
    scores = graph.op("MatMul", q, graph.op("Transpose", k, perm=[0, 2, 1]))
    mask = graph.input("mask", "float32", ["batch", 1, 1, "length"])
    masked = graph.op("Add", graph.op("Reshape", scores, parted), mask)
    weights = graph.op("Softmax", graph.op("Reshape", masked, merged))
    shown = [graph.op("Reshape", weights, parted)] if outputs_the_weights else []
    weights = graph.op("Reshape", *shown, merged) if shown else weights
    contents = graph.finish(graph.op("Reshape", graph.op("MatMul", weights, v), parted), *shown)

    model, oracle = frit.load(contents), onnx_runtime(contents)
    random = np.random.default_rng(0)
    for sizes in [{"batch": 2, "length": 37}, {"batch": 1, "length": 1}, {"batch": 5, "length": 3}]:
        inputs = {
            x.name: random.standard_normal([sizes.get(size, size) for size in x.shape], np.float32)
            for x in model.inputs
        }
        assert_outputs_match(model.run(inputs), oracle(inputs))
        assert model.stats.compilations == 1
        assert_one_kernel_besides_key_ranges(model, inputs)


def test_float16_is_not_rounded_on_its_way_from_one_kernel_to_the_next():
    random = np.random.default_rng(0)
    x, first, second = random.integers(-50, 50, (3, 24, 24)).astype(np.float16)
    second /= 1024
    graph = Graph()
    hidden = graph.op("MatMul", graph.input("x", "float16", ["rows", 24]), first)
    model = frit.load(graph.finish(graph.op("MatMul", hidden, second)))
    (y,) = model.run({"x": x}).values()
    # Every sum is exact in float32, and few of the hidden sums are exact in float16.
    np.testing.assert_array_equal(y, (x.astype(np.float64) @ first @ second).astype(np.float16))
    assert model.stats.launches == 2


@pytest.mark.parametrize("is_constant", [False, True])
def test_both_operands_of_a_product_may_read_the_same_elements(is_constant):
    row = np.arange(5, dtype=np.float32)[None]
    graph = Graph()
    rows = graph.op(
        "Expand", row if is_constant else graph.input("x", "float32", [1, 5]), np.array([3, 5])
    )
    model = graph.finish(graph.op("MatMul", rows, graph.op("Transpose", rows)))
    loaded = frit.load(model, disable_passes=["fold-constants"])
    (y,) = loaded.run({} if is_constant else {"x": row}).values()
    np.testing.assert_array_equal(y, np.full((3, 3), 30))
