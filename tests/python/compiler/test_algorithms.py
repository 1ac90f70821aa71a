"""The ways of computing that choose-algorithms picks: Winograd's tiles, and dot products."""

import re

import numpy as np
import pytest

import frit
from graphs import Graph
from image_networks import Network, check_network, image_input
from oracles import OPERATOR_TOLERANCES
from seeded import RANDOM

CLOSE = OPERATOR_TOLERANCES["float32"]


def direct_convolution(x, weights, pads):
    top, left, bottom, right = pads
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (top, bottom), (left, right)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    with np.errstate(invalid="ignore"):
        return np.einsum("nchwij,ocij->nohw", windows, weights.astype(np.float64), optimize=True)


def filters(outputs, channels):
    """Filters that are scaled so that the results are about as large as the inputs."""
    return RANDOM.normal(0, (9 * channels) ** -0.5, (outputs, channels, 3, 3)).astype(np.float32)


def convolution(weights, pads, sizes=("h", "w")):
    graph = Graph()
    x = graph.input("x", "float32", ["n", weights.shape[1], *sizes])
    return graph.finish(graph.op("Conv", x, weights, pads=pads))


def multiplications(model, inputs):
    is_product = re.compile(
        r"(Conv 3x3(, Winograd's products)? -> float|MatMulInteger -> int)32[^[]*\[[^[]*$"
    ).match
    return sum(step.flops for step in model.profile(inputs) if is_product(step.name)) / 2


@pytest.mark.parametrize("pads", [(1, 1, 1, 1), (0, 0, 0, 0), (2, 0, 1, 3)], ids=str)
@pytest.mark.parametrize(("outputs", "channels"), [(64, 32), (37, 50), (520, 400)])
def test_tiles_give_the_direct_sum_at_every_size(outputs, channels, pads):
    weights = filters(outputs, channels)
    model = frit.load(convolution(weights, pads))
    for batch, height, width in [(1, 3, 3), (2, 6, 10), (1, 9, 4), (0, 5, 5), (3, 7, 8)]:
        x = RANDOM.standard_normal((batch, channels, height, width), np.float32)
        (y,) = model.run({"x": x}).values()
        np.testing.assert_allclose(y, direct_convolution(x, weights, pads), **CLOSE)
    assert model.stats.compilations == 1


@pytest.mark.parametrize(("size", "saving"), [(28, 4), (6, 2.25), (1, 1)])
def test_the_tile_suits_a_known_size(size, saving):
    model = convolution(filters(256, 256), (1, 1, 1, 1), (size, size))
    x = {"x": np.ones((1, 256, size, size), np.float32)}
    direct = multiplications(frit.load(model, disable_passes=["choose-algorithms"]), x)
    assert direct == 9 * 256 * 256 * size * size
    assert direct / multiplications(frit.load(model), x) == pytest.approx(saving, rel=0.01)


@pytest.mark.parametrize("pads", [None, [0, 0, 0, 0], [3, 0, 1, 7]], ids=str)
@pytest.mark.parametrize("dilation", [2, 3, 4])
def test_a_dilated_filter_takes_tiles_too(dilation, pads):
    net = Network(64)
    source = net.finish(net.conv(net.x, 64, 3, dilation=dilation, pads=pads))
    model = check_network(source, [(1, 64, 9, 9), (3, 64, 22, 13), (1, 64, 97, 130)])
    assert multiplications(model, image_input(1, 64, 48, 48)) < 9 * 64 * 64 * 48 * 48 / 2
    assert model.stats.compilations == 1


@pytest.mark.parametrize("sizes", [(1, 1), (1, 70), (3, 2)])
def test_an_image_that_is_smaller_than_the_dilation_has_no_empty_phases(sizes):
    net = Network(64)
    shape = (50, 64, *sizes)
    model = check_network(net.finish(net.conv(net.x, 64, 3, dilation=4)), [shape])
    # A tile for each position is the most that an image may take.
    assert multiplications(model, image_input(*shape)) < 37 * 64 * np.prod(shape)


def test_a_call_with_few_positions_takes_the_direct_sum():
    source = convolution(filters(256, 256), (1, 1, 1, 1))
    model = frit.load(source)
    for batch, tiles in [(1, 0), (8, 8)]:
        inputs = {"x": np.ones((batch, 256, 4, 4), np.float32)}
        assert multiplications(model, inputs) == tiles * 36 * 256 * 256
    assert model.stats.compilations == 1


@pytest.mark.parametrize("stored", ["float16", "int8", "transposed"])
def test_a_filter_that_is_computed_from_constants_takes_tiles_too(stored):
    graph, weights = Graph(), filters(64, 64)
    if stored == "float16":
        filter_ = graph.op("Cast", weights.astype(np.float16), to=1)
        weights = weights.astype(np.float16)
    elif stored == "int8":
        scales = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127
        steps = np.round(weights / scales).astype(np.int8)
        filter_ = graph.op("DequantizeLinear", steps, scales.ravel(), axis=0)
        weights = steps * scales
    else:
        filter_ = graph.op("Transpose", np.ascontiguousarray(weights.T))
    x = graph.input("x", "float32", [1, 64, 28, 28])
    model = frit.load(graph.finish(graph.op("Conv", x, filter_, pads=[1] * 4)))
    image = RANDOM.standard_normal((1, 64, 28, 28), np.float32)
    (y,) = model.run({"x": image}).values()
    np.testing.assert_allclose(y, direct_convolution(image, weights, [1] * 4), **CLOSE)
    assert multiplications(model, {"x": image}) == pytest.approx(9 * 64**2 * 28**2 / 4, rel=0.02)


def test_the_transforms_of_int8_filters_are_folded_whatever_the_memory_limit():
    graph = Graph()
    y = graph.input("x", "float32", [1, 256, "h", "w"])
    for _ in range(4):
        steps = RANDOM.integers(-127, 128, (256, 256, 3, 3), np.int8)
        filter_ = graph.op("DequantizeLinear", steps, np.float32(1e-4))
        y = graph.op("Conv", y, filter_, pads=[1] * 4)
    model = frit.load(graph.finish(y), memory_limit=4 << 20)
    # A call could not hold one transformed filter, which takes 9 MiB.
    inputs = {"x": np.ones((1, 256, 8, 8), np.float32)}
    assert multiplications(model, inputs) == pytest.approx(4 * 9 * 256**2 * 8**2 / 4, rel=0.02)


def test_what_follows_the_tiles_stays_inside_the_image():
    graph, weights, bias = Graph(), filters(32, 32), RANDOM.standard_normal(32, np.float32)
    x = graph.input("x", "float32", ["n", 32, "h", "w"])
    inner = graph.op("Relu", graph.op("Conv", x, weights, bias, pads=[1] * 4))
    model = frit.load(
        graph.finish(graph.op("Add", graph.op("Conv", inner, weights, pads=[1] * 4), inner))
    )
    for height, width in [(1, 1), (5, 7), (8, 4)]:
        image = RANDOM.standard_normal((2, 32, height, width), np.float32)
        first = np.maximum(direct_convolution(image, weights, [1] * 4) + bias[:, None, None], 0)
        (y,) = model.run({"x": image}).values()
        np.testing.assert_allclose(y, direct_convolution(first, weights, [1] * 4) + first, **CLOSE)


@pytest.mark.parametrize("odd", [np.inf, -np.inf, np.nan, 3e38])
def test_an_infinity_reaches_only_the_results_whose_window_holds_it(odd):
    weights = filters(32, 32)
    model = frit.load(convolution(weights, (1, 1, 1, 1)))
    x = RANDOM.standard_normal((2, 32, 9, 9), np.float32)
    before = model.run({"x": x})
    spoilt = x.copy()
    spoilt[0, 3, 4, 4] = odd
    (y,) = model.run({"x": spoilt}).values()
    np.testing.assert_allclose(y, direct_convolution(spoilt, weights, (1, 1, 1, 1)), **CLOSE)
    np.testing.assert_equal(model.run({"x": x}), before)
    assert model.stats.compilations == 1


def assert_errors_follow_windows(model, x, weights, pads):
    (y,) = model.run({"x": x}).values()
    top, left, bottom, right = pads
    peaks = np.pad(np.abs(x).max(1).astype(np.float64), [(0, 0), (top, bottom), (left, right)])
    largest = np.lib.stride_tricks.sliding_window_view(peaks, (3, 3), (1, 2)).max((3, 4))
    allowed = 1e-4 * np.abs(weights).sum((1, 2, 3))[:, None, None] * largest[:, None]
    assert np.all(np.abs(y - direct_convolution(x, weights, pads)) <= allowed)


@pytest.mark.parametrize("pads", [(1, 1, 1, 1), (0, 0, 0, 0), (4, 0, 1, 3)], ids=str)
@pytest.mark.parametrize(
    ("outputs", "channels", "sizes"), [(16, 16, "hw"), (37, 50, "hw"), (260, 400, (6, 6))]
)
def test_an_error_follows_its_own_window(outputs, channels, sizes, pads):
    random = np.random.default_rng(0)
    weights = filters(outputs, channels)
    model = frit.load(convolution(weights, pads, sizes))
    shape = (2, channels, *((13, 22) if sizes == "hw" else sizes))
    pixels = (2, 1, *shape[2:])
    clean = random.standard_normal(shape, np.float32)
    for fill in [0, 7.9, 31, -9999, 1e6, 1e20, 9.96921e36]:
        for share in [0.03, 0.9]:
            for background in [clean, np.ones_like(clean)]:
                x = np.where(random.random(pixels) < share, np.float32(fill), background)
                assert_errors_follow_windows(model, x, weights, pads)
    for spread in [1, 4, 30]:
        scales = 10 ** random.uniform(-spread, spread, pixels).astype(np.float32)
        assert_errors_follow_windows(model, clean * scales, weights, pads)
    assert_errors_follow_windows(model, clean * np.float32(1e37), weights, pads)
    assert model.stats.compilations == 1


@pytest.mark.parametrize("channels", [16, 100, 512, 700])
@pytest.mark.parametrize("kind", ["one weight", "one tap", "nine taps"])
def test_the_error_bound_holds_for_a_sum_of_equal_terms(kind, channels):
    """Equal terms round alike. To make the terms equal, the input undoes each signed scale."""
    random = np.random.default_rng(0)
    taps = random.standard_normal((36, 1, 3, 3))
    if kind != "nine taps":
        taps *= np.eye(9)[np.arange(36) % 9].reshape(taps.shape)
    scales = (random.choice([-1, 1], channels) * random.uniform(0.97, 1, channels))[:, None, None]
    weights = (taps * scales).astype(np.float32)
    if kind == "one weight":
        weights[:, 1:] = 0
    model = frit.load(convolution(weights, (0, 0, 0, 0), (30, 30)))
    for contrast in [1, 1.9, 3.9, 7.9]:
        image = random.choice([-contrast, contrast], (30, 30)) * random.uniform(0.9, 1, (30, 30))
        image[np.ix_(np.arange(30) % 7 < 3, np.arange(30) % 7 < 3)] = 1
        x = (image / scales).astype(np.float32)[None]
        assert_errors_follow_windows(model, x, weights, (0, 0, 0, 0))
    if kind != "one weight":
        assert multiplications(model, {"x": x}) < weights.size * 28 * 28 / 2


@pytest.mark.parametrize(("channels", "size"), [(32, 62), (64, 62), (256, 62), (512, 8)])
@pytest.mark.parametrize("others", [0, 0.2, 1])
@pytest.mark.parametrize("later", [1, 1e-3], ids=["even", "one loud channel"])
def test_the_error_bound_holds_for_a_tile_whose_signs_add_up(later, others, channels, size):
    """The transforms magnify most what lies at a tile's corner, in a checkerboard of 2 by 2."""
    random = np.random.default_rng(0)
    taps = np.full((64, 1, 3, 3), float(others))
    taps[:, :, 2, 2] = 1
    scales = random.uniform(1, 2, (64, 1, 1, 1)) * random.choice([-1, 1], (64, 1, 1, 1))
    weights = (taps * scales).repeat(channels, 1).astype(np.float32)
    weights[:, 1:] *= later
    model = frit.load(convolution(weights, (0, 0, 0, 0), (size, size)))
    signs, is_quiet = np.resize([1, 1, -1, -1], size), np.isin(np.arange(size) % 8, [3, 4, 5])
    for contrast in [3.99, 7.99] * 3:
        image = random.uniform(0.95, 1, (size, size)) * contrast
        image[np.ix_(is_quiet, is_quiet)] = 1
        x = (image * np.outer(signs, signs)).astype(np.float32)[None, None].repeat(channels, 1)
        assert_errors_follow_windows(model, x, weights, (0, 0, 0, 0))
    if later == 1:
        assert multiplications(model, {"x": x}) < weights.size * (size - 2) ** 2 / 2


def test_the_error_bound_holds_for_a_deep_direct_sum_whose_terms_all_round_down():
    weights = np.full((16, 2048, 3, 3), 0.99 * 2**-24, np.float32)
    weights[:, 0, 0, 0] = 1
    model = frit.load(convolution(weights, (0, 0, 0, 0)))
    assert_errors_follow_windows(model, np.ones((1, 2048, 8, 8), np.float32), weights, (0, 0, 0, 0))


@pytest.mark.parametrize(("of_filter", "of_image"), [(1e-41, 1e10), (1e6, 1e-43), (1e-20, 1e-19)])
def test_the_error_bound_holds_for_tiny_numbers(of_filter, of_image):
    weights = filters(32, 32) * np.float32(of_filter)
    x = np.random.default_rng(0).normal(0, of_image, (1, 32, 12, 12)).astype(np.float32)
    assert_errors_follow_windows(frit.load(convolution(weights, (1,) * 4)), x, weights, (1,) * 4)


def test_one_image_does_not_change_the_others_of_its_batch():
    model = frit.load(convolution(filters(32, 32), (1, 1, 1, 1)))
    x = RANDOM.standard_normal((2, 32, 9, 9), np.float32)
    (before,) = model.run({"x": x}).values()
    x[0] = np.nan
    (after,) = model.run({"x": x}).values()
    assert np.isnan(after[0]).all()
    np.testing.assert_array_equal(after[1], before[1])


@pytest.mark.parametrize("odd", [np.inf, np.nan, 1e38])
def test_an_odd_weight_gives_what_the_direct_sum_does(odd):
    weights = filters(32, 32)
    weights[5, 3, 0, 1] = odd
    x = RANDOM.uniform(1, 2, (1, 32, 9, 9)).astype(np.float32)
    (y,) = frit.load(convolution(weights, (0, 0, 0, 0))).run({"x": x}).values()
    np.testing.assert_allclose(y, direct_convolution(x, weights, (0, 0, 0, 0)), **CLOSE)


def test_a_constant_image_may_hold_an_infinity():
    graph, weights = Graph(), filters(32, 32)
    image = RANDOM.standard_normal((1, 32, 16, 16), np.float32)
    image[0, 0, 5, 5] = np.inf
    known = graph.op("Conv", image, weights, pads=[1] * 4)
    model = frit.load(graph.finish(graph.op("Add", known, graph.input("x", "float32", []))))
    (y,) = model.run({"x": 0.0}).values()
    np.testing.assert_allclose(y, direct_convolution(image, weights, [1] * 4), **CLOSE)


def extreme_bytes(dtype, shape):
    """Half the bytes are the dtype's limits, on which sums of pairs would overflow 16 bits."""
    limits = np.iinfo(dtype)
    drawn = RANDOM.integers(limits.min, limits.max + 1, shape)
    extremes = RANDOM.choice([limits.min, limits.max], shape)
    return np.where(RANDOM.random(shape) < 0.5, drawn, extremes).astype(dtype)


@pytest.mark.parametrize("depth", [1, 6, 64, 4099])
@pytest.mark.parametrize("right", ["int8", "uint8"])
@pytest.mark.parametrize("left", ["int8", "uint8"])
def test_products_of_bytes_are_exact(left, right, depth):
    b, b_zero = extreme_bytes(right, (depth, 70)), extreme_bytes(right, 70)
    graph = Graph()
    operands = graph.input("a", left, ["n", "m", depth]), b, graph.input("zero", left, []), b_zero
    model = frit.load(graph.finish(graph.op("MatMulInteger", *operands)))
    for rows in [(1, 1), (3, 5), (2, 0)]:
        a, zero = extreme_bytes(left, (*rows, depth)), extreme_bytes(left, ())
        (y,) = model.run({"a": a, "zero": zero}).values()
        np.testing.assert_array_equal(y, (a.astype(int) - zero) @ (b.astype(int) - b_zero))


def test_both_operands_of_bytes_may_have_unknown_sizes():
    graph = Graph()
    operands = graph.input("a", "int8", [2, "m", "k"]), graph.input("b", "uint8", [2, "k", "n"])
    model = frit.load(graph.finish(graph.op("MatMulInteger", *operands)))
    for m, k, n in [(3, 5, 7), (1, 0, 2), (7, 8, 1), (13, 130, 35)]:
        a, b = extreme_bytes("int8", (2, m, k)), extreme_bytes("uint8", (2, k, n))
        (y,) = model.run({"a": a, "b": b}).values()
        np.testing.assert_array_equal(y, a.astype(int) @ b.astype(int))
    assert model.stats.compilations == 1


@pytest.mark.parametrize("kind", ["ones", "signs", "average"])
def test_a_filter_that_counts_or_averages_keeps_its_exact_zeros(kind):
    weights = {
        "ones": np.ones((32, 32, 3, 3)),
        "signs": RANDOM.choice([-1, 1], (32, 32, 3, 3)),
        "average": np.full((32, 32, 3, 3), 1 / 288),
    }[kind].astype(np.float32)
    mask = np.ones((1, 32, 32, 32), np.float32)
    mask[:, :, 5:18, 7:22] = 0
    (y,) = frit.load(convolution(weights, (1, 1, 1, 1))).run({"x": mask}).values()
    np.testing.assert_array_equal(y == 0, direct_convolution(mask, weights, (1, 1, 1, 1)) == 0)


def test_a_profile_counts_each_product_of_bytes():
    graph = Graph()
    x = graph.input("x", "uint8", ["n", 256])
    model = frit.load(graph.finish(graph.op("MatMulInteger", x, np.ones((256, 64), np.int8))))
    assert multiplications(model, {"x": np.ones((10, 256), np.uint8)}) == 10 * 256 * 64
