"""Native operators that share their work among threads give the bits of one thread."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from graphs import Graph
from oracles import assert_outputs_match, onnx_reference, onnx_runtime
from seeded import RANDOM

REGIONS = np.sort(RANDOM.uniform(0, 30, (101, 2, 2)), axis=1).reshape(-1, 4).astype(np.float32)

CALLS = {
    "TopK": ((37, 900, 3), [[5]], {"axis": 1}),
    "Det": ((203, 6, 6), [], {}),
    "DFT": ((7, 96, 5, 2), [], {"axis": 1}),
    "RoiAlign": ((2, 40, 30, 30), [REGIONS, np.arange(101) % 2], {"output_height": 5}),
    "MaxRoiPool": (
        (1, 40, 30, 30),
        [np.insert(REGIONS, 0, 0, axis=1)],
        {"pooled_shape": [3, 4]},
    ),
}


@pytest.mark.parametrize("op", CALLS)
def test_any_number_of_threads_gives_the_same_bits(op):
    shape, operands, attributes = CALLS[op]
    graph = Graph(17)
    x = graph.input("x", "float32", shape)
    contents = graph.finish(*graph.node(op, [x, *operands], attributes, 2 if op == "TopK" else 1))
    inputs = {"x": RANDOM.uniform(-0.25, 0.25, shape).astype(np.float32)}
    serial = frit.load(contents, threads=1).run(inputs)
    # At this length, the float32 DFT of ONNX Runtime is off by 1e-4.
    oracle = onnx_reference if op == "DFT" else onnx_runtime
    assert_outputs_match(serial, oracle(contents)(inputs))
    for threads in [2, 5, 64]:
        for name, result in frit.load(contents, threads=threads).run(inputs).items():
            assert_array_equal(result, serial[name])
