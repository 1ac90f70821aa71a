"""Small models for the tests of the CUDA runtime."""

import numpy as np

from graphs import parse, with_constants

NEGATE = parse("(float[n, m] x) => (float[n, m] y) { y = Neg(x) }")
SUM_AND_PRODUCT = parse("(float[n] a, float[n] b) => (s, p) { s = Add(a, b) p = Mul(a, b) }")
LOOKUP = with_constants(
    "(int64[n] i) => (float[n] y) { y = Gather(table, i) }", table=np.float32([10, 20, 30])
)

WIDTH = 8
WEIGHTS = np.random.default_rng(0).integers(-2, 3, (5, WIDTH, WIDTH)).astype(np.float32)
# Five launches, which is enough for a graph. Whole numbers make the results exact.
LAYERS = with_constants(
    f"(float[n, {WIDTH}] x0) => (float[n, {WIDTH}] x5) {{ "
    + " ".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Abs(p{i})" for i in range(5))
    + " }",
    **{f"w{i}": weight for i, weight in enumerate(WEIGHTS)},
)


def through_layers(x):
    for weight in WEIGHTS:
        x = np.abs(x @ weight)
    return x


def whole_numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(np.float32)
