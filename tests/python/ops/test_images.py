"""What the tables of cases cannot show about resizing, sampling, regions and their kin."""

import math
from fractions import Fraction

import numpy as np
import pytest

import frit
from graphs import Graph, parse
from operator_case import f32, ints, op, tensor, weights
from oracles import assert_outputs_match, onnx_reference, onnx_runtime
from seeded import RANDOM


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def reals(*values):
    return np.array(values, np.float32)


def result(case, *inputs):
    (value,) = frit.load(case.model({})).run(dict(zip(case.inputs(), inputs, strict=True))).values()
    return value


@pytest.mark.parametrize(
    ("how", "rounding"),
    [
        ("asymmetric", "floor"),
        ("half_pixel", "round_prefer_floor"),
        ("half_pixel", "round_prefer_ceil"),
        ("half_pixel_symmetric", "floor"),
        ("align_corners", "ceil"),
    ],
)
def test_the_nearest_element_is_onnx_runtimes_at_real_scales(how, rounding):
    attributes = {"coordinate_transformation_mode": how, "nearest_mode": rounding}
    case = op("Resize", f32("w"), "", f32(1), **attributes)
    model, oracle = frit.load(case.model({})), onnx_runtime(case.model({}))
    for before, after in RANDOM.integers(1, 2000, (300, 2)):
        inputs = {"x0": np.arange(before, dtype=np.float32), "x2": reals(after / before)}
        actual, expected = model.run(inputs), oracle(inputs)
        # ONNX Runtime takes a coordinate just beside a half for that half, and ONNX does not.
        if rounding.startswith("round"):
            (ours,), (theirs,) = actual.values(), expected.values()
            for i in np.flatnonzero(ours != theirs):
                scale = Fraction(inputs["x2"].item())
                theirs[i] = ROUNDINGS[rounding](
                    COORDINATES[how](int(i), len(ours), int(before), scale)
                )
        assert_outputs_match(actual, expected, context=f"{before} to {after}")
    assert model.stats.compilations == 1


HALF = Fraction(1, 2)
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
}
# The specification's formulas, from position i of n to m elements. The region is 1/4 to 1.
COORDINATES = {
    "asymmetric": lambda i, n, m, scale: i / scale,
    "half_pixel": lambda i, n, m, scale: (i + HALF) / scale - HALF,
    "pytorch_half_pixel": lambda i, n, m, scale: (i + HALF) / scale - HALF if n > 1 else 0,
    "half_pixel_symmetric": lambda i, n, m, scale: (
        m * HALF * (1 - n / (m * scale)) + (i + HALF) / scale - HALF
    ),
    "tf_half_pixel_for_nn": lambda i, n, m, scale: (i + HALF) / scale if scale != 1 else i,
    "align_corners": lambda i, n, m, scale: Fraction(i * (m - 1), max(n - 1, 1)),
    "tf_crop_and_resize": lambda i, n, m, scale: (
        (m - 1) * (1 + 3 * (Fraction(i, n - 1) if n > 1 else HALF)) / 4
    ),
}


def nearest_positions(how, rounding, before, after, scale):
    exact = [COORDINATES[how](i, after, before, scale) for i in range(after)]
    return np.clip([*map(ROUNDINGS[rounding], exact)], 0, before - 1).astype(int)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("how", COORDINATES)
def test_given_sizes_decide_the_nearest_element_in_whole_numbers(how, rounding):
    attributes = {"coordinate_transformation_mode": how, "nearest_mode": rounding}
    region = reals(0.25, 1) if how == "tf_crop_and_resize" else ""
    case = op("Resize", f32("w"), region, "", tensor("int64", 1), **attributes)
    model = frit.load(case.model({}))
    small = [(before, after) for before in range(1, 30) for after in range(1, 30)]
    for before, after in [*small, (70_001, 3001), (65_534, 4097)]:
        (y,) = model.run({"x0": np.arange(before, dtype=np.float32), "x3": ints(after)}).values()
        expected = nearest_positions(how, rounding, before, after, Fraction(after, before))
        np.testing.assert_array_equal(y, expected, f"{before} to {after}")
    assert model.stats.compilations == 1
    fixed = op("Resize", f32(14), region, "", ints(19), **attributes)
    expected = nearest_positions(how, rounding, 14, 19, Fraction(19, 14))
    np.testing.assert_array_equal(result(fixed, np.arange(14, dtype=np.float32)), expected)


@pytest.mark.parametrize(("policy", "pick"), [("not_larger", min), ("not_smaller", max)])
@pytest.mark.parametrize("how", ["half_pixel", "half_pixel_symmetric"])
def test_a_kept_aspect_ratio_is_a_ratio_of_whole_numbers(how, policy, pick):
    attributes = {"coordinate_transformation_mode": how, "keep_aspect_ratio_policy": policy}
    case = op("Resize", f32("h", "w"), "", "", tensor("int64", 2), **attributes)
    model = frit.load(case.model({}))
    for shape, sizes in np.random.default_rng(0).integers(4, 30, (400, 2, 2)).tolist():
        x, scale = floats(*shape), pick(map(Fraction, sizes, shape))
        rows, columns = (
            nearest_positions(how, "round_prefer_floor", n, math.floor(n * scale + HALF), scale)
            for n in shape
        )
        (y,) = model.run({"x0": x, "x3": ints(*sizes)}).values()
        np.testing.assert_array_equal(y, x[rows][:, columns], f"{shape} to {sizes}")


@pytest.mark.parametrize("opset", [13, 19, 25])
def test_corners_align_with_the_rounded_length(opset):
    aligned = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    case = op("Resize", f32("w"), "", reals(0.5), opset=opset, **aligned)
    np.testing.assert_array_equal(result(case, reals(0, 1, 2, 3, 4)), [0, 4])


@pytest.mark.parametrize("opset", [11, 22])
def test_unpooling_inverts_pooling_at_odd_sizes(opset):
    text = """(float[n, c, h, w] x) => (float[] y) {
        maxima, indices = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        shape = Shape(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(maxima, indices, shape)
    }"""
    x = np.zeros((2, 2, 5, 3), np.float32)
    x[:, :, [0, 3], [1, 0]] = 1 + np.abs(floats(2, 2, 2))
    np.testing.assert_array_equal(frit.load(parse(text, opset)).run({"x": x})["y"], x)


@pytest.mark.parametrize("is_computed", [False, True])
def test_new_scales_compile_nothing(is_computed):
    g = Graph()
    image = g.input("x", "float32", [1, 2, "h", "w"])
    if is_computed:
        scales = g.op("ReduceMax", g.input("scales", "float32", ["n", 4]), ints(0), keepdims=0)
    else:
        scales = g.input("scales", "float32", [4])
    file = g.finish(g.op("Resize", image, "", scales, mode="linear"))
    model, oracle, counts = frit.load(file), onnx_runtime(file), set()
    for size, scale in [(5, 2), (7, 0.6), (9, 1), (4, 3.3)]:
        scales = reals(1, 1, scale, 1.5)
        inputs = {"x": floats(1, 2, size, size + 1)}
        inputs["scales"] = np.tile(scales, (size, 1)) if is_computed else scales
        assert_outputs_match(model.run(inputs), oracle(inputs))
        counts.add(model.stats.compilations)
    assert len(counts) == 1


def test_a_plain_scale_gives_a_size_that_needs_no_guard():
    g = Graph()
    x = g.input("x", "float32", ["n"])
    doubled = g.op("Resize", g.op("Resize", x, "", reals(4), mode="linear"), "", reals(0.5))
    model = frit.load(g.finish(g.op("Add", doubled, g.op("Concat", x, x, axis=0))))
    assert "guards: none" in model.explain()


def test_an_infinity_stays_out_of_elements_that_give_it_no_weight():
    case = op("Resize", f32(2, 3), "", f32(2), mode="linear")
    x = reals([1, 2, 3], [np.inf, 0, -np.inf])
    np.testing.assert_array_equal(result(case, x, reals(1, 1)), x)
    np.testing.assert_array_equal(result(case, x, reals(1, 2))[0], [1, 1.25, 1.75, 2.25, 2.75, 3])


def test_resized_integers_round_and_saturate():
    case = op("Resize", tensor("uint8", 6), "", reals(2), mode="cubic")
    x = np.array([0, 0, 255, 255, 3, 90], np.uint8)
    (expected,) = onnx_reference(case.model({}))({"x0": x}).values()
    np.testing.assert_array_equal(result(case, x), expected)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_an_old_resize_is_saved_in_todays_form(mode, tmp_path):
    file = op("Resize", f32(1, 1, 7, 9), reals(1, 1, 0.6, 1.7), mode=mode, opset=10).model({})
    frit.load_graph(file).save(tmp_path / "saved.onnx")
    inputs = {"x0": floats(1, 1, 7, 9)}
    saved = onnx_runtime((tmp_path / "saved.onnx").read_bytes())
    assert_outputs_match(saved(inputs), onnx_runtime(file)(inputs))


@pytest.mark.parametrize(("padding", "expected"), [("zeros", [0] * 4), ("border", [1, 1, 3, 3])])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_point_may_be_any_distance_from_its_image(mode, padding, expected):
    case = op("GridSample", f32(1, 1, 3), f32(1, 4, 1), mode=mode, padding_mode=padding)
    grid = reals(-np.inf, -1e30, 1e30, np.inf).reshape(1, 4, 1)
    np.testing.assert_array_equal(result(case, reals([[1, 2, 3]]), grid), [[expected]])


def test_a_vast_region_is_sampled_only_near_its_image():
    case = op("RoiAlign", f32(1, 1, 4, 4), f32(3, 4), ints(0, 0, 0))
    regions = reals([0, 0, 1e12, 4], [0, 0, np.inf, 4], [np.nan] * 4)
    pooled = result(case, np.ones((1, 1, 4, 4), np.float32), regions)
    # Of 10^12 samples, an element apart, those at 0 to 4 count.
    np.testing.assert_allclose(pooled.ravel(), [5e-12, 0, 0], rtol=1e-5)


def test_a_maximum_that_is_nan_has_that_nans_index():
    case = op("MaxPool", f32(1, 1, 4), kernel_shape=[2], outputs=2)
    maxima, indices = frit.load(case.model({})).run({"x0": reals([[1, np.nan, 2, 2]])}).values()
    np.testing.assert_array_equal(maxima, [[[np.nan, np.nan, 2]]])
    np.testing.assert_array_equal(indices, [[[1, 1, 2]]])


def test_a_constant_filter_is_not_rearranged_in_each_call():
    def launches(filter_):
        case = op("ConvTranspose", f32(1, 64, "w"), filter_, strides=[8])
        model = frit.load(case.model({}))
        model.run(case.draw({"w": 5}))
        return model.stats.launches

    assert launches(weights(64, 32, 16)) < launches(f32(64, 32, 16))


IMAGE = f32(1, 4, 6, 6)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Resize", f32("h"), "", f32(1).among(-1)), "scales greater than 0"),
        (op("Resize", f32("h"), "", f32(1).among(np.inf)), "a possible size"),
        (op("Resize", f32("a"), "", "", ints(3)), "at least one element to resize"),
        (op("Resize", f32("h"), "", reals(2), mode="area"), "none of nearest, linear, cubic"),
        (op("Resize", f32("h"), "", f32("q")), "has 2 on axis 0, .* to be 1"),
        (op("ConvTranspose", f32(1, "h", 6), weights(4, 2, 3)), "has 7 on axis 1, .* to be 4"),
        (op("ConvTranspose", f32(1, 4, "q"), weights(4, 2, 1), pads=[2, 2]), "crop no more"),
        (op("DepthToSpace", f32(1, "h", 2, 2), blocksize=2), "divide into its blocks"),
        (op("Col2Im", f32(1, 2, "h"), ints(4), ints(2)), "has 7 on axis 2, .* to be 3"),
        (op("GridSample", IMAGE, f32(1, 2, 2, "h")), "has 7 on axis 3, .* to be 2"),
        (
            op("DeformConv", IMAGE, weights(2, 4, 1, 1), f32(1, 2, "h", 6)),
            "has 7 on axis 2, .* to be 6",
        ),
        (op("RoiAlign", IMAGE, f32(1, 4), ints(1)), "a region in image 1, but its batch has 1"),
        (op("MaxRoiPool", IMAGE, f32(1, 5).among(-2), pooled_shape=[1, 1]), "in image -2"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.kind,
)
def test_a_wrong_call_is_refused(case, message):
    with pytest.raises((frit.ModelError, frit.InputError), match=message):
        frit.load(case.model({})).run(case.draw({"a": 0, "h": 7, "q": 2}))
