"""Seeded random layers in QDQ form: the integer form against the float form and ONNX Runtime."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from graphs import Graph
from oracles import onnx_runtime

SEEDS = range(24)


class Layer:
    """A graph of one float operator between DequantizeLinear and QuantizeLinear."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.graph = Graph(21)
        self.inputs = {}
        self.dtype = self.choose("uint8", "int8")

    def choose(self, *choices):
        return choices[self.random.integers(len(choices))]

    def integers(self, low, high, count):
        return self.random.integers(low, high + 1, count).tolist()

    def bytes(self, dtype, shape):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)

    def zero_point(self, dtype, shape=()):
        limits = np.iinfo(dtype)
        fixed = self.choose(limits.min, limits.max, limits.min + 128, None)
        return self.bytes(dtype, shape) if fixed is None else np.full(shape, fixed, dtype)

    def scale(self, shape=()):
        return np.asarray(self.random.uniform(0.002, 0.01, shape), np.float32)

    def data(self, shape, open_axes=()):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.bytes(self.dtype, shape)
        declared = [f"size{i}" if i in open_axes else size for i, size in enumerate(shape)]
        self.graph.input(name, self.dtype, declared)
        return self.graph.op("DequantizeLinear", name, self.scale(), self.zero_point(self.dtype))

    def image(self, channels, rank):
        sizes = self.integers(7, {1: 40, 2: 15, 3: 8}[rank], rank)
        return self.data([self.choose(1, 3), channels, *sizes], [0, *range(2, 2 + rank)])

    def weights(self, shape, axis):
        dtype = self.choose("int8", "int8", "uint8")
        each = self.choose((), (shape[axis],))
        parameters = self.scale(each), self.zero_point(dtype, each)
        return self.graph.op("DequantizeLinear", self.bytes(dtype, shape), *parameters, axis=axis)

    def bias(self, count):
        steps = self.random.integers(-5000, 5000, count).astype(np.int32)
        return self.choose("", self.graph.op("DequantizeLinear", steps, self.scale() / 100))

    def window(self, rank):
        return {
            "strides": self.integers(1, 2, rank),
            "dilations": self.integers(1, 2, rank),
            "pads": self.integers(0, 2, 2 * rank),
        }

    def channels(self):
        """The groups, and the input and output channels of each."""
        return self.choose(
            (1, *self.integers(16, 70, 2)),
            (1, 3, 33),
            (self.choose(2, 3), *self.integers(5, 20, 2)),
            (self.choose(16, 37), 1, 1),
            (16, 1, 2),
        )

    def finish(self, y):
        """The output's scale suits the float result, so that few elements saturate."""
        if self.choose(True, False):
            y = self.graph.op("Relu", y)
        (real,) = frit.load(self.graph.finish(y)).run(self.inputs).values()
        scale = np.float32(max(np.abs(real).max(), 1e-3) / 200)
        return self.graph.finish(
            self.graph.op("QuantizeLinear", y, scale, self.zero_point(self.dtype))
        )


def conv(layer):
    rank, (groups, inputs, outputs) = layer.choose(1, 2, 2, 3), layer.channels()
    weights = layer.weights([groups * outputs, inputs, *layer.integers(2, 3, rank)], 0)
    operands = layer.image(groups * inputs, rank), weights, layer.bias(groups * outputs)
    return layer.graph.op("Conv", *operands, group=groups, **layer.window(rank))


def pointwise_conv(layer):
    inputs, outputs = layer.integers(16, 130, 2)
    weights = layer.weights([outputs, inputs, 1, 1], 0)
    return layer.graph.op("Conv", layer.image(inputs, 2), weights, layer.bias(outputs))


def large_depthwise_conv(layer):
    channels, kernel = layer.choose(16, 37, 80), layer.integers(4, 7, 2)
    operands = (
        layer.image(channels, 2),
        layer.weights([channels, 1, *kernel], 0),
        layer.bias(channels),
    )
    window = {"strides": layer.integers(1, 2, 2), "pads": layer.integers(0, 3, 4)}
    return layer.graph.op("Conv", *operands, group=channels, **window)


def conv_of_narrow_groups(layer):
    groups, inputs, outputs = layer.choose(6, 7, 32), layer.choose(2, 4, 8), layer.choose(3, 4, 8)
    weights = layer.weights([groups * outputs, inputs, 3, 3], 0)
    operands = layer.image(groups * inputs, 2), weights, layer.bias(groups * outputs)
    return layer.graph.op("Conv", *operands, group=groups, **layer.window(2))


def conv_transpose(layer):
    rank, (groups, inputs, outputs) = layer.choose(1, 2), layer.channels()
    weights = layer.weights([groups * inputs, outputs, *layer.integers(3, 4, rank)], 1)
    operands = layer.image(groups * inputs, rank), weights, layer.bias(groups * outputs)
    return layer.graph.op("ConvTranspose", *operands, group=groups, **layer.window(rank))


def matmul(layer):
    rows, depth, columns = layer.integers(16, 70, 3)
    a = layer.data([2, rows, depth], [0, 1])
    way = layer.choose("weights", "transposed weights", "data")
    if way == "transposed weights":
        b = layer.graph.op("Transpose", layer.weights([columns, depth], 0))
    else:
        b = layer.data([2, depth, columns]) if way == "data" else layer.weights([depth, columns], 1)
    return layer.graph.op("MatMul", a, b)


def gemm(layer):
    rows, depth, columns = layer.integers(16, 70, 3)
    of_a, of_b = layer.integers(0, 1, 2)
    a = layer.data([depth, rows] if of_a else [rows, depth])
    b = layer.weights([columns, depth], 0) if of_b else layer.weights([depth, columns], 1)
    factors = {"alpha": layer.choose(1.0, -0.5), "beta": layer.choose(1.0, 0.0, 2.0)}
    return layer.graph.op("Gemm", a, b, layer.bias(columns), transA=of_a, transB=of_b, **factors)


def pool(layer):
    window = {"kernel_shape": [3, 3], "strides": layer.integers(1, 2, 2)}
    window |= layer.choose({"pads": layer.integers(0, 1, 4)}, {"ceil_mode": 1})
    return layer.graph.op(layer.choose("MaxPool", "AveragePool"), layer.image(19, 2), **window)


def elementwise(layer):
    operands = [layer.data([2, 19, 5, 7]) for _ in range(2)]
    kind = layer.choose("Add", "Mul", "Concat")
    return layer.graph.op(kind, *operands, **({"axis": 1} if kind == "Concat" else {}))


def activation(layer):
    x = layer.data([2, 19, 5, 7], [0, 3])
    kind = layer.choose("Sigmoid", "Tanh", "Gelu", "SiLU")
    if kind != "SiLU":
        return layer.graph.op(kind, x)
    grid = np.float32(1 / 255), np.uint8(0)
    gate = layer.graph.op("QuantizeLinear", layer.graph.op("Sigmoid", x), *grid)
    return layer.graph.op("Mul", x, layer.graph.op("DequantizeLinear", gate, *grid))


PRODUCTS = [
    conv,
    pointwise_conv,
    large_depthwise_conv,
    conv_of_narrow_groups,
    conv_transpose,
    matmul,
    gemm,
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("build", [*PRODUCTS, pool, elementwise, activation])
def test_a_layer_is_within_one_step_of_its_float_form(build, seed):
    layer = Layer(seed)
    contents = layer.finish(build(layer))
    model = frit.load(contents, threads=1)
    (y,) = model.run(layer.inputs).values()
    assert "not rewritten" not in model.explain()
    for oracle in [
        frit.load(contents, disable_passes=["use-integers", "use-tables"]).run,
        onnx_runtime(contents),
    ]:
        (expected,) = oracle(layer.inputs).values()
        assert (y.dtype, y.shape) == (expected.dtype, expected.shape)
        steps = np.abs(y.astype(int) - expected)
        assert steps.max() <= 1
        assert steps.mean() < 0.01
    assert_array_equal(*frit.load(contents, threads=3).run(layer.inputs).values(), y)


def test_a_residual_block_keeps_only_bytes_in_memory():
    layer = Layer(0)
    graph, layer.dtype = layer.graph, "int8"

    def rounded(y):
        grid = np.float32(0.05), np.int8(3)
        return graph.op("DequantizeLinear", graph.op("QuantizeLinear", y, *grid), *grid)

    def pointwise(x):
        w = graph.op("DequantizeLinear", layer.bytes("int8", (32, 32, 1, 1)), np.float32(0.002))
        return rounded(graph.op("Conv", x, w))

    x = pointwise(layer.image(32, 2))
    for shortcut in [pointwise, lambda same: same]:
        x = rounded(graph.op("Add", pointwise(x), shortcut(x)))
    steps = frit.load(graph.finish(pointwise(x))).profile(layer.inputs)
    # The two convolutions of one input share a kernel.
    results = [step.name.partition(" -> ")[2] for step in steps if step.byte_flops][:-1]
    assert [re.findall(r"(\w+)\[", each) for each in results] in [
        [[stored]] * 3 for stored in ["uint8", "int8"]
    ]
