"""Random operators: what they draw from, and when two draws are the same.

Every seed is fixed, and every bound lies five standard errors out.
"""

import math

import numpy as np
import pytest

import frit
from frit import ops
from graphs import FLOATS, parse

COUNT = 200_000
BOUND = 5 / math.sqrt(COUNT)
X = {"x": np.zeros(COUNT, np.float32)}


def compiled(*functions, dtype="float32", **options):
    graph = frit.Graph()
    x = graph.input("x", dtype, ["n"])
    for position, function in enumerate(functions):
        graph.output(f"y{position}", function(x))
    return frit.compile(graph, **options)


def drawn(model, inputs=X):
    return list(model.run(inputs).values())


def normal_mass(z):
    return (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2


def assert_uniform(u, slack=0.0):
    """Kolmogorov's distance passes 2.7 / sqrt(n) once in a million."""
    distance = np.abs(np.sort(u.astype(float)) - (np.arange(u.size) + 0.5) / u.size).max()
    assert distance < 2.7 / math.sqrt(u.size) + slack


def assert_independent(u, v):
    """Checks by a chi-squared test that the pairs of two uniform samples fill a grid evenly."""
    counts, _, _ = np.histogram2d(u, v, 16, [[0, 1], [0, 1]])
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 255 + 5 * math.sqrt(2 * 255)
    assert abs(np.corrcoef(u, v)[0, 1]) < 5 / math.sqrt(u.size)


def test_classes_are_drawn_with_the_softmax_of_their_row():
    chances = np.array([[0.1, 0, 0.6, 0.3], [0, 0.5, 0.5, 0]])
    with np.errstate(divide="ignore"):
        logits = np.float32(np.log(chances) + 500)
    graph = frit.Graph()
    graph.output("y", ops.multinomial(graph.input("x", "float32", ["n", "c"]), sample_size=COUNT))
    (classes,) = drawn(frit.compile(graph), {"x": logits})
    shares = np.array([np.bincount(row, minlength=4) for row in classes]) / COUNT
    np.testing.assert_allclose(shares, chances, atol=BOUND / 2)
    assert not shares[chances == 0].any()


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_numbers_fill_their_range_but_not_its_end(dtype):
    (y,) = drawn(compiled(lambda x: ops.random_uniform_like(x, dtype=dtype, low=-1, high=3)))
    assert y.dtype == dtype
    y = y.astype(float)
    assert y.min() >= -1
    assert y.max() < 3
    assert_uniform((y + 1) / 4, slack=float(np.spacing(np.dtype(dtype).type(1))))


def test_a_range_wider_than_the_largest_float_does_not_overflow():
    (y,) = drawn(compiled(lambda x: ops.random_uniform_like(x, low=-3e38, high=3e38)))
    assert_uniform(y.astype(float) / 6e38 + 0.5)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_normal_numbers_have_the_moments_and_tails_of_their_distribution(dtype):
    (y,) = drawn(compiled(lambda x: ops.random_normal_like(x, dtype=dtype, mean=2, scale=0.5)))
    assert y.dtype == dtype
    z = (y.astype(float) - 2) / 0.5
    for power, moment, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert abs(np.mean(z**power) - moment) < BOUND * math.sqrt(variance)
    assert abs(np.mean(abs(z) > 3) - 0.0027) < BOUND * math.sqrt(0.0027)
    assert_uniform(normal_mass(z))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_neighbours_are_independent(dtype):
    model = compiled(ops.random_uniform_like, ops.random_normal_like, dtype=dtype)
    u, z = drawn(model, {"x": np.zeros(COUNT, dtype)})
    for sample in [u, normal_mass(z)]:
        for lag in [1, 2, 8, 1024]:
            assert_independent(sample[:-lag], sample[lag:])


def test_equal_nodes_calls_and_seeds_are_independent():
    model = compiled(ops.random_uniform_like, ops.random_uniform_like)
    first, twin = drawn(model)
    assert_independent(first, twin)
    assert_independent(first, drawn(model)[0])
    assert_independent(first, drawn(compiled(ops.random_uniform_like, seed=1))[0])
    assert model.stats.compilations == 1


def test_every_use_of_one_node_sees_the_same_numbers():
    graph = frit.Graph()
    noise = ops.random_normal_like(graph.input("x", "float32", ["a", "b"]))
    graph.output("y", ops.transpose(noise) * 2)
    graph.output("z", -noise)
    y, z = drawn(frit.compile(graph), {"x": np.zeros((37, 19), np.float32)})
    np.testing.assert_array_equal(y.T, -2 * z)
    assert np.unique(z).size == z.size


def test_drawing_fuses_with_what_uses_it():
    model = compiled(lambda x: ops.tanh(x + ops.random_normal_like(x) * ops.exp(x)))
    model.run(X)
    assert model.stats.launches == 2  # the key, and one kernel


LOOP = """(float[n] x, bool go) => (float[] steps, float[] chosen, float[] late)
    <int64 three = {3}> {
    steps = Loop(three, "") <body = step (int64 i, bool on) => (bool again, float[] u) {
        again = Identity(on)
        u = RandomUniformLike(x)
    }>
    chosen = If(go) <
        then_branch = yes () => (float[] a) { a = RandomUniform<shape = [5]>() },
        else_branch = no () => (float[] b) { b = RandomNormal<shape = [5]>() }>
    found = NonZero(chosen)
    late = RandomNormalLike<dtype = 1>(found)
}"""


def calls(model):
    return [drawn(model, X | {"go": go}) for go in [True, False, True]]


def test_every_iteration_draws_afresh():
    steps, _, _ = calls(frit.load(parse(LOOP)))[0]
    assert_independent(steps[0], steps[1])
    assert_independent(steps[1], steps[2])


@pytest.mark.parametrize(
    "options", [{"threads": 1}, {"threads": 3}, {"optimize": False}, {"max_variants": 1}], ids=str
)
def test_one_seed_gives_one_sequence_of_calls(options):
    seed = 2**64 - 1
    model = frit.load(parse(LOOP), seed=seed, **options)
    model.prepare(X | {"go": False})
    np.testing.assert_equal(calls(model), calls(frit.load(parse(LOOP), seed=seed)))


def test_a_saved_graph_draws_as_the_built_one(tmp_path):
    graph = frit.Graph()
    graph.output("y", graph.call("RandomNormal", shape=[2, 3], dtype="float64", scale=0.1))
    graph.save(tmp_path / "noise.onnx")
    (y,) = drawn(frit.compile(graph, seed=7), {})
    assert (y.dtype, np.unique(y).size) == ("float64", 6)
    np.testing.assert_array_equal(drawn(frit.load(tmp_path / "noise.onnx", seed=7), {})[0], y)


def test_a_nodes_own_seed_stands_for_the_option_and_its_name():
    def seeded(seed):
        return lambda x: ops.random_uniform_like(x, seed=seed)

    model = compiled(seeded(4), seeded(4), seeded(4.5), seed=1)
    first, twin, other = drawn(model)
    np.testing.assert_array_equal(first, twin)
    np.testing.assert_array_equal(first, drawn(compiled(seeded(4), seed=2))[0])
    assert_independent(first, other)
    assert_independent(first, drawn(model)[0])


def test_single_calls_draw_afresh_and_a_new_range_compiles_nothing():
    # Which numbers the calls get depends on the earlier tests, so no statistic is taken.
    x = np.zeros(64)
    first = ops.random_uniform_like(x)
    before = frit._core.call_compilations()
    assert not np.isin(ops.random_uniform_like(x), first).any()
    assert ops.random_uniform_like(x, low=5, high=6).min() >= 5
    assert frit._core.call_compilations() == before
    assert np.unique([ops.random_normal(shape=[], dtype="float64") for _ in range(3)]).size == 3


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_bernoulli_gives_one_with_each_elements_probability(dtype):
    chances = np.array([0, 0.125, 0.5, 0.875, 1])
    model = compiled(ops.bernoulli, lambda x: ops.bernoulli(x, dtype="bool"), dtype=dtype)
    same, truths = drawn(model, {"x": np.repeat(chances, COUNT).astype(dtype)})
    assert (same.dtype, truths.dtype) == (dtype, bool)
    assert set(np.unique(same)) == {0, 1}
    for y in [same, truths]:
        means = y.reshape(-1, COUNT).mean(1, float)
        assert (abs(means - chances) <= BOUND * np.sqrt(chances * (1 - chances))).all()


DROPOUT = """(float[n] x, float ratio, bool training) => (float[n] y, bool[n] mask) {
    y, mask = Dropout(x, ratio, training)
}"""


def test_dropout_takes_its_mode_and_ratio_as_it_runs():
    model = frit.load(parse(DROPOUT))
    x = np.linspace(1, 2, COUNT, dtype=np.float32)
    for ratio, training, rate in [
        (0.25, True, 0.25),
        (0.75, True, 0.75),
        (0, True, 0),
        (7, False, 0),
    ]:
        y, mask = drawn(model, {"x": x, "ratio": ratio, "training": training})
        assert abs(1 - mask.mean() - rate) <= BOUND * math.sqrt(rate * (1 - rate))
        np.testing.assert_allclose(y, x * mask / (1 - rate), rtol=2e-7 if rate else 0)
    assert model.stats.compilations == 1


@pytest.mark.parametrize("ratio", [-0.5, 1, np.nan])
def test_dropout_in_training_refuses_a_ratio_that_is_no_probability(ratio):
    with pytest.raises(frit.InputError, match=r"ratio outside \[0, 1\)"):
        frit.load(parse(DROPOUT)).run(X | {"ratio": ratio, "training": True})


@pytest.mark.parametrize("mode", [None, False])
def test_dropout_outside_training_costs_nothing(mode):
    model = compiled(lambda x: ops.relu(ops.dropout(x + 1, 0.5, mode)))
    np.testing.assert_array_equal(drawn(model)[0], X["x"] + 1)
    assert model.stats.launches == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.random_normal_like(np.zeros(3, np.int32)), "dtype that is a float"),
        (lambda: ops.random_uniform(shape=[2], dtype="int8"), "dtype that is a float"),
        (lambda: ops.random_uniform(shape=[2], low=2), "low that is at most its high"),
        (lambda: ops.random_normal(shape=[-1]), "impossible size"),
        (lambda: ops.random_normal(), "lacks its attribute 'shape'"),
        (lambda: ops.random_normal(shape=[2], name="noise"), "use Graph.call"),
        (lambda: compiled(ops.relu, seed=-1), "seed must be an int"),
        (lambda: compiled(ops.relu, seed=0.5), "seed must be an int"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(frit.InputError, match=message):
        call()


def test_nodes_of_one_name_in_two_loops_draw_in_an_order_that_optimising_keeps():
    loop = """{y} = Loop(once, "", {x}) <body = b(int64 i, bool go, float[n] v)
        => (bool on, float[n] w) {{ on = Identity(go)  [noise] w = RandomUniformLike(v) }}>"""
    contents = parse(f"""(float[n] x) => (float[n] y, float[n] z) <int64 once = {{1}}> {{
        high = Exp(x)  low = Neg(x)  size = Abs(high)
        {loop.format(y="y", x="size")}  {loop.format(y="z", x="low")}
    }}""")
    y, z = drawn(frit.load(contents))
    assert not np.array_equal(y, z)
    np.testing.assert_array_equal([y, z], drawn(frit.load(contents, optimize=False)))
