"""Small models that several test files share."""

import numpy as np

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


def x_and_y(batch):
    x = np.arange(batch * 3, dtype=np.float32).reshape(batch, 3)
    return {"x": x, "y": x * x}
