"""One small kernel of each kind, which is the first thing to run on a new GPU."""

import numpy as np
import pytest

import frit
from cuda_models import LAYERS, WIDTH, through_layers, whole_numbers
from frit import ops


def halves(*shape):
    return whole_numbers(*shape).astype(np.float16)


def attend(q, k, v):
    return ops.softmax(q @ ops.transpose(k) * 0.125) @ v


# Each kind's function and operands. The operands are small whole numbers, so sums are exact.
KINDS = {
    "map": (lambda a, b: a * b + 1, [whole_numbers(3, 1000), whole_numbers(1000)]),
    "transpose": (ops.transpose, [halves(70, 130)]),
    "gather": (ops.gather, [whole_numbers(9, 40), np.int64([8, 0, -2])]),
    "row reduction": (ops.softmax, [whole_numbers(5, 300)]),
    "column reduction": (lambda x: ops.reduce_sum(x, axes=[0]), [whole_numbers(300, 40)]),
    "one-row product": (ops.matmul, [halves(1, 200), halves(200, 40)]),
    "float32 product": (ops.matmul, [whole_numbers(40, 72), whole_numbers(72, 48)]),
    "float16 product": (ops.matmul, [halves(40, 72), halves(72, 48)]),
    "int8 product": (ops.matmul_integer, [np.int8(halves(40, 64)), np.int8(halves(64, 48))]),
    "convolution": (ops.conv, [halves(1, 8, 9, 9), halves(16, 8, 3, 3)]),
    "attention": (attend, [halves(20, 32), halves(70, 32), halves(70, 32)[::-1]]),
    "histogram": (lambda x: ops.histc(x, bins=7, min=-3, max=4), [whole_numbers(1000)]),
    "native operator": (ops.nonzero, [whole_numbers(4, 6)]),
}


def test_a_copy_there_and_back():
    x = whole_numbers(4, 6)
    np.testing.assert_array_equal(frit.to_device(x, "cuda").numpy(), x)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kernel_matches_the_cpu(kind):
    function, arrays = KINDS[kind]
    inputs = {f"x{i}": array for i, array in enumerate(arrays)}
    graph = frit.Graph()
    graph.output("y", function(*(graph.input(n, x.dtype, x.shape) for n, x in inputs.items())))
    actual, expected = (frit.compile(graph, device=d).run(inputs)["y"] for d in ["cuda", "cpu"])
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=4e-3 * (kind == "attention"))


def test_launches_are_replayed_as_a_graph():
    model = frit.load(LAYERS, device="cuda")
    for seed in range(3):
        x = whole_numbers(2, WIDTH, seed=seed)
        np.testing.assert_array_equal(model.run({"x0": x})["x5"], through_layers(x))
