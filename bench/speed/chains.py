"""Chains of elementwise operators and reductions, in primitives, as exporters spell them."""

import dataclasses

import numpy as np
import onnx
from onnx import numpy_helper

from engines import Arrays

HEADER = '<ir_version: 9, opset_import: ["": 17]> graph'


@dataclasses.dataclass(frozen=True)
class Chain:
    #: The graph, in ONNX's text syntax.
    graph: str
    #: The open sizes, at which the largest tensor has about 3 million elements.
    sizes: dict[str, int]
    #: The lengths of the constant vectors that the graph uses.
    vectors: dict[str, int] = dataclasses.field(default_factory=dict)

    def weights(self) -> Arrays:
        random = np.random.default_rng(0)
        return {name: random.standard_normal(n, np.float32) for name, n in self.vectors.items()}

    def model(self) -> onnx.ModelProto:
        model = onnx.parser.parse_model(f"{HEADER} {self.graph}")
        for name, array in self.weights().items():
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model

    def inputs(self, sizes: dict[str, int] | None = None) -> Arrays:
        """Normal floats. An integer input is a mask that pads up to half of each row."""
        sizes = sizes or self.sizes
        random = np.random.default_rng(1)
        arrays: Arrays = {}
        for value in self.model().graph.input:
            tensor = value.type.tensor_type
            shape = [axis.dim_value or sizes[axis.dim_param] for axis in tensor.shape.dim]
            if tensor.elem_type == onnx.TensorProto.FLOAT:
                arrays[value.name] = random.standard_normal(shape, np.float32)
            else:
                rows, length = shape
                lengths = random.integers((length + 1) // 2, length + 1, (rows, 1))
                arrays[value.name] = (np.arange(length) < lengths).astype(np.int64)
        return arrays


# Turns `mask` into `penalty`, which is added to attention's scores.
_PENALTY = """
    middle = Constant<value = int64[2] {1, 2}>()
    one = Constant<value = float {1}>()
    lowest = Constant<value = float {-10000}>()
    spread = Unsqueeze(mask, middle)
    kept = Cast<to = 1>(spread)
    padding = Sub(one, kept)
    penalty = Mul(padding, lowest)
"""

CHAINS = {
    "bias-gelu": Chain(
        """(float[batch, length, 3072] x) => (float[batch, length, 3072] y)
        <float half = {0.5}, float one = {1}, float three = {3}, float cubic = {0.044715},
         float slope = {0.7978845608}> {
            biased = Add(x, bias)
            halved = Mul(biased, half)
            cube = Pow(biased, three)
            bend = Mul(cube, cubic)
            bent = Add(biased, bend)
            angle = Mul(bent, slope)
            tangent = Tanh(angle)
            gate = Add(tangent, one)
            y = Mul(halved, gate)
        }""",
        {"batch": 8, "length": 128},
        {"bias": 3072},
    ),
    "swiglu": Chain(
        """(float[batch, length, 1536] gate, float[batch, length, 1536] up)
        => (float[batch, length, 1536] y) {
            sigmoid = Sigmoid(gate)
            silu = Mul(gate, sigmoid)
            y = Mul(silu, up)
        }""",
        {"batch": 4, "length": 512},
    ),
    "residual-rms-norm": Chain(
        """(float[batch, length, 2048] x, float[batch, length, 2048] residual)
        => (float[batch, length, 2048] y) <float two = {2}, float epsilon = {0.000001}> {
            sum = Add(x, residual)
            square = Pow(sum, two)
            mean = ReduceMean<axes = [-1]>(square)
            padded = Add(mean, epsilon)
            root = Sqrt(padded)
            normal = Div(sum, root)
            y = Mul(normal, scale)
        }""",
        {"batch": 3, "length": 512},
        {"scale": 2048},
    ),
    "layer-norm": Chain(
        """(float[batch, length, 768] x) => (float[batch, length, 768] y)
        <float two = {2}, float epsilon = {0.00001}> {
            mean = ReduceMean<axes = [-1]>(x)
            centred = Sub(x, mean)
            square = Pow(centred, two)
            variance = ReduceMean<axes = [-1]>(square)
            padded = Add(variance, epsilon)
            deviation = Sqrt(padded)
            normal = Div(centred, deviation)
            scaled = Mul(normal, scale)
            y = Add(scaled, bias)
        }""",
        {"batch": 8, "length": 512},
        {"scale": 768, "bias": 768},
    ),
    "masked-softmax": Chain(
        f"""(float[batch, 12, length, length] scores, int64[batch, length] mask)
        => (float[batch, 12, length, length] y) <float scale = {{0.125}}, int64[1] last = {{-1}}> {{
            {_PENALTY}
            scaled = Mul(scores, scale)
            masked = Add(scaled, penalty)
            largest = ReduceMax<axes = [-1]>(masked)
            shifted = Sub(masked, largest)
            power = Exp(shifted)
            total = ReduceSum(power, last)
            y = Div(power, total)
        }}""",
        {"batch": 4, "length": 256},
    ),
    "rotary": Chain(
        """(float[batch, 32, length, 128] x, float[length, 128] cos, float[length, 128] sin)
        => (float[batch, 32, length, 128] y)
        <int64[1] start = {0}, int64[1] half = {64}, int64[1] end = {128}, int64[1] last = {-1}> {
            low = Slice(x, start, half, last)
            high = Slice(x, half, end, last)
            negated = Neg(high)
            turned = Concat<axis = -1>(negated, low)
            along = Mul(x, cos)
            across = Mul(turned, sin)
            y = Add(along, across)
        }""",
        {"batch": 2, "length": 384},
    ),
    "mean-pooling": Chain(
        """(float[batch, length, 384] x, int64[batch, length] mask) => (float[batch, 384] y)
        <int64[1] tokens = {1}, int64[1] last = {-1}, float tiny = {0.000000001}> {
            column = Unsqueeze(mask, last)
            kept = Cast<to = 1>(column)
            masked = Mul(x, kept)
            total = ReduceSum<keepdims = 0>(masked, tokens)
            count = ReduceSum<keepdims = 0>(kept, tokens)
            divisor = Max(count, tiny)
            mean = Div(total, divisor)
            square = Mul(mean, mean)
            squares = ReduceSum(square, last)
            root = Sqrt(squares)
            norm = Max(root, tiny)
            y = Div(mean, norm)
        }""",
        {"batch": 64, "length": 128},
    ),
    "transposed-add": Chain(
        """(float[rows, columns] a, float[columns, rows] b) => (float[rows, columns] y) {
            transposed = Transpose<perm = [1, 0]>(b)
            y = Add(a, transposed)
        }""",
        {"rows": 1536, "columns": 2048},
    ),
    "column-mean": Chain(
        """(float[rows, 768] x) => (float[768] y) {
            y = ReduceMean<axes = [0], keepdims = 0>(x)
        }""",
        {"rows": 4096},
    ),
}

# This chain is not timed. The memory group runs it at growing lengths.
ATTENTION = Chain(
    f"""(float[batch, 12, length, 64] queries, float[batch, 12, length, 64] keys,
         float[batch, 12, length, 64] values, int64[batch, length] mask)
    => (float[batch, 12, length, 64] y) <float scale = {{0.125}}> {{
        {_PENALTY}
        transposed = Transpose<perm = [0, 1, 3, 2]>(keys)
        scores = MatMul(queries, transposed)
        scaled = Mul(scores, scale)
        masked = Add(scaled, penalty)
        weights = Softmax<axis = -1>(masked)
        y = MatMul(weights, values)
    }}""",
    {"batch": 1, "length": 16},
)
