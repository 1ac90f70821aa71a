"""Conv2D against ONNX Runtime's Conv, and against NumPy for what that Conv lacks."""

from dataclasses import dataclass

import numpy as np
import pytest
from onnx import TensorProto, helper

import frit
from both_faces import (
    FLOATS,
    any_integers,
    assert_refused,
    assert_same,
    both_faces,
    pick,
    scattered,
    seeds,
)
from oracles import assert_outputs_match, onnx_runtime


def rearranged(array, layout):
    """Rearranges an NCHW array into `layout`."""
    return np.ascontiguousarray(array.transpose(["NCHW".index(axis) for axis in layout]))


@dataclass
class Case:
    """A convolution on NCHW arrays. The strides and dilations are for the height and the width."""

    x: np.ndarray
    weights: np.ndarray
    bias: np.ndarray | None = None
    strides: tuple = (1, 1)
    dilations: tuple = (1, 1)
    pads: tuple = (0, 0, 0, 0)
    groups: int = 1

    def by_onnx_runtime(self):
        """ONNX Runtime's result, in float32 whatever the operands are."""
        arrays = {"x": self.x, "w": self.weights} | ({} if self.bias is None else {"b": self.bias})
        top, bottom, left, right = self.pads
        steps = {"strides": self.strides, "dilations": self.dilations}
        node = helper.make_node(
            "Conv", arrays, ["y"], pads=[top, left, bottom, right], group=self.groups, **steps
        )
        ports = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in [*arrays, "y"]
        ]
        graph = helper.make_graph([node], "conv", ports[:-1], ports[-1:])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        run = onnx_runtime(model.SerializeToString())
        return run({name: array.astype(np.float32) for name, array in arrays.items()})["y"]

    def by_numpy(self, dtype, offset_x=0, offset_w=0):
        x = self.x.astype(dtype) - offset_x
        x = np.pad(x, [(0, 0), (0, 0), self.pads[:2], self.pads[2:]])
        weights = self.weights.astype(dtype) - np.reshape(offset_w, (-1, 1, 1, 1))
        spans = (np.array(weights.shape[2:]) - 1) * self.dilations + 1
        windows = np.lib.stride_tricks.sliding_window_view(x, spans, axis=(2, 3))
        steps = [slice(None, None, step) for step in (*self.strides, *self.dilations)]
        groups = np.split(windows[(..., *steps)], self.groups, 1), np.split(weights, self.groups)
        sums = [np.einsum("nchwij,ocij->nohw", *group) for group in zip(*groups, strict=True)]
        bias = 0 if self.bias is None else self.bias.astype(dtype)[:, None, None]
        return np.concatenate(sums, axis=1) + bias

    def by_frit(self, face, rng, offset_w=None, **attributes):
        """Frit's result, from operands in random layouts and strides. The result is NCHW again."""
        layout, filter_layout = pick(rng, ["NCHW", "NHWC"]), pick(rng, ["NCHW", "HWCN"])
        operands = [rearranged(self.x, layout), rearranged(self.weights, filter_layout)]
        operands = [
            scattered(rng, each) if isinstance(each, np.ndarray) and rng.random() < 0.3 else each
            for each in (*operands, self.bias, offset_w)
        ]
        for name, steps in (("strides", self.strides), ("dilations", self.dilations)):
            by_axis = dict(zip("HW", steps, strict=True))
            attributes[name] = pick(rng, [steps, [by_axis.get(axis, 1) for axis in layout]])
        attributes.update(data_format=layout, filter_format=filter_layout)
        result = face(frit.ops.conv2d, *operands, pads=self.pads, groups=self.groups, **attributes)
        return result.transpose([layout.index(axis) for axis in "NCHW"])


def random_case(rng, make):
    groups = pick(rng, [1, 1, 2, 5])
    inputs, outputs = pick(rng, [1, 3, 8]), pick(rng, [1, 2, 19])
    kernel, strides, dilations = rng.integers(1, 4, (3, 2))
    pads = rng.integers(0, 4, 4) * (rng.random() < 0.8)
    least = np.maximum((kernel - 1) * dilations + 1 - pads[::2] - pads[1::2], 1)
    return Case(
        make((pick(rng, [1, 2]), groups * inputs, *(least + rng.integers(0, 8, 2)))),
        make((groups * outputs, inputs, *kernel)),
        pick(rng, [None, make(groups * outputs)]),
        *(tuple(each.tolist()) for each in (strides, dilations, pads)),
        groups,
    )


@both_faces
@seeds(8, 80)
def test_random_floats(face, seed):
    rng = np.random.default_rng(seed)
    dtype = FLOATS[seed % 4]
    case = random_case(rng, lambda shape: rng.uniform(-1, 1, shape).astype(dtype))
    expected = case.by_numpy(dtype) if dtype == np.float64 else case.by_onnx_runtime().astype(dtype)
    assert_outputs_match({"y": case.by_frit(face, rng)}, {"y": expected})


@both_faces
@seeds(5, 50)
def test_random_int8_is_exact(face, seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng, lambda shape: any_integers(rng, np.int8, shape))
    outputs = len(case.weights)
    if case.bias is not None:
        case.bias = rng.integers(-(2**30), 2**30, outputs, np.int32)
    offset_x = pick(rng, [0, -128, 127, 5])
    offsets = [np.asarray(any_integers(rng, np.int8, shape)) for shape in ((), 1, outputs)]
    offset_w = [None, -128, *offsets][seed % 5]
    expected = case.by_numpy(np.int64, offset_x, 0 if offset_w is None else offset_w)
    assert_same(case.by_frit(face, rng, offset_w, offset_x=offset_x), expected.astype(np.int32))


@both_faces
def test_int8_sums_are_exact_past_the_integers_of_float32(face):
    x, weights = np.full((1, 333, 3, 3), 127, np.int8), np.full((2, 333, 3, 3), -128, np.int8)
    result = face(frit.ops.conv2d, x, weights, None, 127, offset_x=-128)
    assert_same(result, np.full((1, 2, 1, 1), -255 * 255 * 333 * 9, np.int32))


@both_faces
@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("x_shape", "outputs"),
    [((0, 3, 4, 4), 2), ((2, 0, 4, 4), 2), ((2, 3, 4, 4), 0), ((2, 3, 0, 4), 2)],
    ids=["batch", "inputs", "outputs", "height"],
)
def test_empty_tensors(face, dtype, x_shape, outputs):
    bias = np.arange(1, outputs + 1, dtype="int32" if dtype == "int8" else dtype)
    weights = np.ones((outputs, x_shape[1], 2, 2), dtype)
    case = Case(np.ones(x_shape, dtype), weights, bias, pads=(2, 1, 0, 1))
    rng = np.random.default_rng([*x_shape, outputs])
    assert_same(case.by_frit(face, rng), case.by_numpy(bias.dtype).astype(bias.dtype))


def small_case():
    rng = np.random.default_rng(0)
    shapes = (2, 3, 7, 6), (3, 3, 2, 3)
    return Case(*(rng.integers(-3, 4, shape).astype(np.float32) for shape in shapes))


@both_faces
def test_the_defaults(face):
    case = small_case()
    assert_same(face(frit.ops.conv2d, case.x, case.weights), case.by_onnx_runtime())


def test_a_strided_out_of_another_dtype():
    case = small_case()
    out = scattered(np.random.default_rng(0), np.zeros((2, 3, 6, 4)))
    frit.ops.conv2d(case.x, case.weights, out=out)
    assert_same(out, case.by_onnx_runtime().astype(np.float64))


def test_layouts_of_operands_are_the_default_formats_and_pass_to_the_result():
    case = small_case()
    graph = frit.Graph()
    x = graph.input("x", "float32", ["n", "h", "w", 3]).with_layout("NHWC")
    weights = graph.constant(rearranged(case.weights, "HWCN")).with_layout("HWCN")
    y = frit.ops.conv2d(frit.ops.conv2d(x, weights), weights)
    assert y.layout == "NHWC"
    graph.output("y", y)
    expected = Case(case.by_onnx_runtime(), case.weights).by_onnx_runtime()
    result = frit.compile(graph).run({"x": rearranged(case.x, "NHWC")})["y"]
    assert_same(result, rearranged(expected, "NHWC"))


def test_a_stated_format_serves_from_one_convolution_to_the_next():
    x = frit.Graph().input("x", "float32", [1, 9, 9, 3])
    for _ in range(2):
        x = frit.ops.conv2d(x, small_case().weights, data_format="NHWC")
    assert x.shape == (1, 7, 5, 3)


@pytest.mark.parametrize(
    ("layouts", "attributes", "message"),
    [
        (("NHWC", ""), {"data_format": "NCHW"}, "x has the layout NHWC"),
        (("", "NCHW"), {"filter_format": "HWCN"}, "filter has the layout NCHW"),
        (("CHWN", ""), {}, "none of its rows"),
    ],
)
def test_a_layout_that_does_not_suit_is_refused(layouts, attributes, message):
    graph = frit.Graph()
    x, weights = (
        graph.input(name, "float32", [3, 3, 3, 3], layout)
        for name, layout in zip("xw", layouts, strict=True)
    )
    with pytest.raises(frit.Error, match=message):
        frit.ops.conv2d(x, weights, **attributes)


X, FILTER = np.ones((1, 4, 5, 5), np.float32), np.ones((6, 4, 3, 3), np.float32)
INT8 = X.astype(np.int8), FILTER.astype(np.int8)


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        ((X, FILTER), {"data_format": "HWCN"}, "data_format of NCHW or NHWC"),
        ((X, FILTER), {"filter_format": "NHWC"}, "filter_format of NCHW or HWCN"),
        ((X, FILTER), {"strides": [1, 1, 1]}, "2 or 4 strides"),
        ((X, FILTER), {"strides": [1, 0]}, "strides of at least 1"),
        ((X, FILTER), {"strides": [2, 1, 1, 1]}, "strides of 1 for N and C"),
        ((X, FILTER), {"strides": [1, 2, 2, 1]}, "strides of 1 for N and C"),
        ((X, FILTER), {"dilations": [1]}, "2 or 4 dilations"),
        ((X, FILTER), {"dilations": [1, 1, -1, 1]}, "dilations of at least 1"),
        ((X, FILTER), {"dilations": [2**62, 1]}, "dilations of at most"),
        ((X, FILTER), {"dilations": [1, 1, 1, 2], "data_format": "NHWC"}, "1 for N and C"),
        ((X, FILTER), {"pads": [1, 1]}, "4 pads"),
        ((X, FILTER), {"pads": [0, 0, -1, 0]}, "pads of at least 0"),
        ((X, FILTER), {"groups": 0}, "groups of at least 1"),
        ((X, FILTER), {"offset_x": 1}, "only for int8"),
        ((X, FILTER, None, np.zeros(6, np.int8)), {}, "only for int8"),
        (INT8, {"offset_x": 128}, "offset_x of at most 127"),
        (INT8, {"offset_x": -129}, "offset_x of at least -128"),
        ((*INT8, None, np.zeros(4, np.int8)), {}, "offset_w"),
        ((*INT8, None, np.zeros((1, 6), np.int8)), {}, "offset_w"),
        ((X, FILTER, np.zeros(4, np.float32)), {}, "bias for each channel"),
        ((X, FILTER, np.zeros((1, 6), np.float32)), {}, "vector for its input bias"),
        ((X, FILTER), {"groups": 2}, "input channels"),
        ((X, FILTER.transpose(2, 3, 1, 0)), {}, "filter_format NCHW"),
        ((X, FILTER), {"filter_format": "HWCN"}, "filter_format HWCN"),
        ((X, FILTER[:, :1]), {"groups": 4}, "divide into its groups"),
        ((X, FILTER), {"dilations": [3, 1]}, "as large as its window"),
        ((X, FILTER[:, :, :0]), {}, "not empty"),
        ((X[:, :1], FILTER), {"strides": [0, 0]}, "strides"),
    ],
)
def test_wrong_attributes_and_shapes_are_refused(operands, attributes, message):
    out = np.empty((1, 6, 3, 3))
    assert_refused(frit.InputError, message, frit.ops.conv2d, *operands, out=out, **attributes)
    with pytest.raises(frit.Error, match=message):
        frit.Graph().call("frit.Conv2D", *operands, **attributes)


@pytest.mark.parametrize(
    "operands",
    [
        (X, INT8[1]),
        (X.astype(np.uint8), FILTER.astype(np.uint8)),
        (*INT8, np.zeros(6, np.float32)),
        (X, FILTER, np.zeros(6, np.int32)),
        (X[0], FILTER),
    ],
)
def test_operands_that_match_no_row_get_the_list_of_rows(operands):
    message = "x: int8 NHWC, filter: int8 HWCN, bias: int32"
    out = np.empty((1, 6, 3, 3))
    assert_refused(frit.UnsupportedError, message, frit.ops.conv2d, *operands, out=out)


def test_out_must_have_the_layout_of_x():
    out = np.empty((1, 3, 3, 6), np.float32)
    assert_refused(frit.InputError, "shape", frit.ops.conv2d, X, FILTER, out=out)
