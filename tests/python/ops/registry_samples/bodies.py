"""Samples of the operators that have bodies."""

import frit


def through_cond(x):
    return frit.cond(x, lambda: 1.0, lambda: 2.0)


def through_case(x):
    return frit.case(x, [lambda: 2.0, lambda: 1.0, lambda: 2.0])


def through_while(x):
    return frit.while_loop(lambda _, n: n < 1, lambda kept, n: (kept, n + 1), (x, 0.0))[1]


# The operators with bodies. Given a scalar 1 of any of its dtypes, each operator gives 1.
BUILT_WITH_BODIES = {
    "frit.Cond": through_cond,
    "frit.Case": through_case,
    "frit.While": through_while,
    "If": through_cond,
}

# These operators come only from a file, so the builder gets them from `load_graph`.
LOADED_WITH_BODIES = {
    "Loop": """(bool x) => (float y) <int64 once = {1}, float zero = {0}> {
        y = Loop(once, x, zero) <body = step (int64 i, bool go, float n) => (bool again, float m) {
            again = Identity(go)
            m = Exp(n)
        }>
    }""",
    "Scan": """(bool x) => (float y) <float zero = {0}, float[1] ones = {1}> {
        y = Scan(zero, ones) <num_scan_inputs = 1, body = step (float n, float one) => (float m) {
            m = Add(n, one)
        }>
    }""",
}
