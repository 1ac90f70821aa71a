"""Where a size's formula, a guess about it, or a long loop could lead the compiler astray."""

import numpy as np
import pytest

import frit
from graphs import Graph, parse
from seeded import RANDOM


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def result(model, **inputs):
    (value,) = model.run(inputs).values()
    return value


@pytest.mark.parametrize("optimize", [True, False])
def test_a_product_of_sizes_broadcasts_when_it_is_one(optimize):
    g = Graph()
    flat = g.op("Reshape", g.input("x", "float32", ["n", "m"]), ints(-1))
    model = frit.load(
        g.finish(g.op("Add", flat, g.input("y", "float32", ["k"]))), optimize=optimize
    )
    for x, y in [
        (floats(1, 1), floats(5000)),
        (floats(2, 3), floats(6)),
        (floats(2, 3), floats(1)),
    ]:
        np.testing.assert_array_equal(result(model, x=x, y=y), x.ravel() + y)


def test_a_batch_of_matrices_broadcasts_when_its_formula_is_one():
    g = Graph()
    stack = g.op("Reshape", g.input("x", "float64", ["n", "m", 2, 3]), ints(-1, 2, 3))
    model = frit.load(g.finish(g.op("MatMul", stack, g.input("y", "float64", ["k", 3, 4]))))
    x, y = RANDOM.standard_normal((1, 1, 2, 3)), RANDOM.standard_normal((7, 3, 4))
    np.testing.assert_allclose(result(model, x=x, y=y), x[0] @ y, atol=1e-12)


def test_a_slice_of_one_element_broadcasts():
    g = Graph()
    x = g.input("x", "float32", ["n"])
    model = frit.load(g.finish(g.op("Mul", x, g.op("Slice", x, *map(ints, (-3, -1, 0, 3))))))
    for n in (9, 3, 2):
        x = floats(n)
        np.testing.assert_array_equal(result(model, x=x), x * x[-3:-1:3])


def test_the_length_of_an_index_tuple_decides_the_rank():
    model = frit.load(parse("(float[2, 3, 4] x, int64[n] i) => (float[] y) { y = GatherND(x, i) }"))
    x = floats(2, 3, 4)
    for index in [(1, 2), (1,), (0, 2, 3), (0, 1)]:
        np.testing.assert_array_equal(result(model, x=x, i=ints(*index)), x[index], strict=True)
    assert model.stats.compilations == 3


def test_a_rank_that_depends_on_a_size_waits_for_the_call():
    text = "(float[n, 3, 4] x) => (float y) { s = Squeeze(x)\n y = Transpose<perm = [1, 0]>(s) }"
    x = floats(1, 3, 4)
    np.testing.assert_array_equal(result(frit.load(parse(text)), x=x), x[0].T)


def test_the_last_n_elements_compile_once():
    g = Graph()
    start = g.op("Neg", g.op("Shape", g.input("y", "float32", ["n"])))
    tail = g.op("Slice", g.input("x", "float32", ["m"]), start, ints(2**63 - 1))
    model = frit.load(g.finish(tail))
    for n in (1, 4, 20):
        x = floats(9)
        np.testing.assert_array_equal(result(model, x=x, y=floats(n)), x[-n:])
    assert model.stats.compilations == 1


def test_a_step_may_be_larger_than_any_size():
    g = Graph()
    bounds = map(ints, (1, 2**63 - 1, 0, 2**63 - 1))
    model = frit.load(g.finish(g.op("Slice", g.input("x", "float32", ["n", 300, 300]), *bounds)))
    x = floats(3, 300, 300)
    np.testing.assert_array_equal(result(model, x=x), x[1:2])


def test_a_size_may_come_from_a_reduction_of_sizes():
    g = Graph()
    total = g.op("ReduceSum", g.op("Shape", g.input("x", "float32", ["n", "m"])))
    model = frit.load(g.finish(g.op("Expand", np.float32(7), total)))
    np.testing.assert_array_equal(result(model, x=floats(2, 3)), [7] * 5)


def test_arithmetic_on_sizes_that_overflows_is_refused():
    g = Graph()
    huge = g.op("Mul", g.op("Shape", g.input("x", "float32", ["n"])), ints(2**62))
    model = frit.load(g.finish(g.op("Less", huge, ints(0))))
    np.testing.assert_array_equal(result(model, x=floats(1)), [False])
    with pytest.raises(frit.ResourceError, match="64 bits"):
        model.run({"x": floats(2)})


def test_a_long_chain_of_shuffles_is_cut_before_its_indices_explode():
    g = Graph()
    value, x = g.input("x", "float32", [6, 35]), floats(6, 35)
    wanted = x
    for shape in [(10, 21), (14, 15), (6, 35)] * 6:
        value = g.op("Reshape", g.op("Transpose", value), ints(*shape))
        wanted = wanted.T.reshape(shape)
    np.testing.assert_array_equal(result(frit.load(g.finish(value)), x=x), wanted)


def test_rolling_many_times_keeps_the_size_simple():
    g = Graph()
    value = g.input("x", "float32", ["n"])
    for _ in range(12):
        rest, first = (g.op("Slice", value, ints(a), ints(b)) for a, b in [(3, 2**63 - 1), (0, 3)])
        value = g.op("Concat", rest, first, axis=0)
    x = floats(50)
    np.testing.assert_array_equal(result(frit.load(g.finish(value)), x=x), np.roll(x, -36))


def test_many_inputs_concatenate():
    g = Graph()
    parts = {f"x{i}": floats(3, 1 + i % 11) for i in range(100)}
    names = [g.input(name, "float32", ["n", part.shape[1]]) for name, part in parts.items()]
    model = frit.load(g.finish(g.op("Concat", *names, axis=1)))
    np.testing.assert_array_equal(result(model, **parts), np.hstack(list(parts.values())))


@pytest.mark.parametrize(
    ("shape", "axes"), [((2**21, 8), [0]), ((2**24,), [0]), ((3, 2, 2**21 + 5), [0, 2])]
)
def test_a_long_sum_does_not_drift(shape, axes):
    g = Graph()
    x = g.input("x", "float32", [f"n{axis}" for axis in range(len(shape))])
    model = frit.load(g.finish(g.op("ReduceMean", x, ints(*axes))))
    np.testing.assert_allclose(result(model, x=np.full(shape, 0.1, np.float32)), 0.1, rtol=1e-4)


def test_outputs_of_an_older_opset_may_be_listed_and_left_out():
    text = """(float[n, 2] x, float[2] s) => (float y) {
        y, "", "", "", "" = BatchNormalization<epsilon = 0.0>(x, s, s, s, s) }"""
    x, s = floats(3, 2), np.float32([4, 16])
    y = result(frit.load(parse(text, opset=9)), x=x, s=s)
    np.testing.assert_allclose(y, (x - s) * np.sqrt(s) + s, rtol=1e-6)


def test_many_parts_of_unknown_size_concatenate_with_short_formulas():
    g = Graph()
    parts = {f"x{i}": floats(i % 4) for i in range(80)}
    names = [g.input(name, "float32", [None]) for name in parts]
    total = g.op("Add", g.op("Concat", *names, axis=0), g.op("Concat", *names, axis=0))
    model = frit.load(g.finish(total))
    np.testing.assert_array_equal(result(model, **parts), 2 * np.hstack(list(parts.values())))
    assert "guards: none" in model.explain()
    assert max(line.count("+") for line in model.explain().splitlines() if " = " in line) < 10
