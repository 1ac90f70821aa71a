"""Small models that several test files share."""

import numpy as np
from onnx import TensorProto, helper

from graphs import parse

# The outputs are not in alphabetical order, so that the graph's own order shows.
SUM_AND_DIFFERENCE = parse("""
    (float[batch, 3] x, float[batch, 3] y) => (float[batch, 3] sum, float[batch, 3] difference) {
        [adder] sum = Add(x, y)
        [subtracter] difference = Sub(x, y)
    }
""")

UNKNOWN_OPERATORS = parse("""
    (float[2] x) => (float[2] z) {
        y = example.Frobnicate(x)
        z = example.Defenestrate(y)
    }
""")

ANY_RANK = parse("(float[] x) => (float[] y) { y = Neg(x) }")

LOOKUP = parse("""
    (int64[count] index) => (float[count] y) <float[2] table = {10, 20}> {
        y = Gather(table, index)
    }
""")


# A terminal's commands, a line of its own, a path, quotes, markup, a format and a reversal.
NAME = "\x1b[2J\x07\x00\r\x9b\nforged/../..\"'\\<b>{}%s\u202eé模"
SHOWN = r"""\x1b[2J\x07\x00\x0d\u009b\x0aforged/../.."'\<b>{}%s\u202eé模"""


def named_model(op="Add"):
    def value(role, shape):
        return helper.make_tensor_value_info(NAME + role, TensorProto.FLOAT, shape)

    node = helper.make_node(op, [NAME + "x", NAME + "y"], [NAME + "z"], NAME)
    inputs = [value("x", [NAME, 2]), value("y", [None, 2])]
    graph = helper.make_graph([node], NAME, inputs, [value("z", None)])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString()


def x_and_y(batch):
    x = np.arange(batch * 3, dtype=np.float32).reshape(batch, 3)
    return {"x": x, "y": x * x}
