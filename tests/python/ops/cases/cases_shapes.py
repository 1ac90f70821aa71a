"""Operators that make, measure, view or rearrange a tensor."""

import numpy as np
from onnx.numpy_helper import from_array

from operator_case import f32, ints, op, tensor, weights

END = np.iinfo(np.int64).max
BEFORE_START = np.iinfo(np.int64).min


def shape_of(*shape):
    return op("Shape", f32(*shape))


def size(letter):
    return op("Gather", shape_of(letter), np.int64(0))


def sources():
    yield op("Constant", value=from_array(weights(3, 5)), opset=7)
    yield op("Constant", value=from_array(np.array([True, False])))
    yield op("Constant", value_float=1.5)
    yield op("Constant", value_floats=[1.5, -2.0])
    yield op("Constant", value_int=2**53 + 1)
    yield op("Constant", value_ints=[1, -2, 3])
    yield op("ConstantOfShape", shape_of("a", "b"), opset=9)
    yield op("ConstantOfShape", shape_of("a", 2), value=from_array(ints(7)))
    yield op("ConstantOfShape", ints(2, 0, 3), value=from_array(np.array([True])))
    yield op("ConstantOfShape", ints(), value=from_array(np.array([1.5], np.float16)))
    yield op("Range", np.int64(0), size("b"), np.int64(1), opset=11)
    yield op("Range", size("a"), size("b"), np.int64(3))
    yield op("Range", size("b"), np.int64(0), np.int64(-2))
    yield op("Range", np.int32(10), np.int32(3), np.int32(-3))
    yield op("Range", np.float32(0.5), np.float32(2), np.float32(0.25))


def measures():
    yield op("Shape", f32("a", 3, "b"), opset=7)
    yield op("Shape", f32())
    yield op("Shape", f32("a", 3, "b"), start=1)
    yield op("Shape", f32("a", 3, "b"), start=-9, end=-1)
    yield op("Shape", f32("a", 3, "b"), start=2, end=1)
    yield op("Size", f32("a", 3, "b"), opset=7)
    yield op("Size", f32())
    yield op("Div", op("Sub", size("a"), size("b")), np.int64(4))
    yield op("Mod", op("Sub", size("a"), size("b")), np.int64(4))
    yield op("Mod", size("b"), size("p"))
    yield op("ConstantOfShape", op("Mod", shape_of("a", "b"), ints(4)))
    yield op("ConstantOfShape", op("ReduceProd", shape_of("a", 3, "b")))
    yield op("Mul", f32("a"), op("Cast", size("b"), to=1))
    yield op("Where", op("Equal", shape_of("a", "b"), ints(1)), ints(-1), shape_of("p", "q"))


def reshapes():
    yield op("Reshape", f32("p", 6), ints(-1, 3), opset=7)
    yield op("Reshape", f32("a", "b", 6), ints(0, 0, 2, 3))
    yield op("Reshape", f32("p", "q", 4), ints(0, -1))
    yield op("Reshape", f32("a", "b"), ints(-1), opset=24)
    yield op("Reshape", f32(1, 1), ints())
    yield op("Reshape", f32("a", "b"), shape_of("b", "a"), allowzero=1)
    yield op("Reshape", f32(3, 0), ints(0, 5), allowzero=1)
    yield op("Reshape", f32("p", "q", 2), op("Concat", shape_of("q"), ints(-1), axis=0))
    yield op("Reshape", op("Transpose", f32("p", "q", 2)), shape_of("p", 2, "q"))
    yield op("Flatten", f32("a", "b", 3), opset=7)
    yield from (op("Flatten", f32("a", "b", 3), axis=axis) for axis in [0, 2, 3, -1])
    yield op("Squeeze", f32("a", 1, "b", 1), axes=[1], opset=7)
    yield op("Squeeze", f32("a", 1, "b", 1), axes=[-1, 1], opset=11)
    yield op("Squeeze", f32("a", 1, "b", 1), ints(-1, 1))
    yield op("Squeeze", f32("a", 1, "b"), guarded=True)
    yield op("Unsqueeze", f32("a", "b"), axes=[0, 3], opset=7)
    yield op("Unsqueeze", f32("a", "b"), axes=[-1], opset=11)
    yield op("Unsqueeze", f32("a", "b"), ints(3, -4))
    yield op("Unsqueeze", f32(), ints(0), opset=24)


def views():
    yield op("Transpose", f32("a", "b", 3), opset=7)
    yield op("Transpose", f32("b", "b"))
    yield op("Transpose", f32("a", "b"), perm=[0, 1])
    yield op("Transpose", f32("a", "p", "b", 4), perm=[0, 2, 1, 3])
    for dtype in ["bool", "int16", "bfloat16", "float64"]:
        yield op("Transpose", tensor(dtype, "a", "p", "b"), perm=[1, 2, 0])
    yield op("Expand", f32("a", 1), ints(1, 5), opset=8)
    yield op("Expand", f32("p", 1), shape_of("a", "p", "b"))
    yield op("Expand", tensor("int64", "a", "b"), ints(1))
    yield op("Expand", f32(), ints(2, 3))


def slices():
    yield op("Slice", f32("a", "b"), starts=[1, 0], ends=[END, -1], opset=7)
    yield op("Slice", f32("a", "b"), starts=[-3], ends=[100], axes=[1], opset=9)
    yield op("Slice", f32("a", "b"), ints(1), ints(3), opset=10)
    yield op("Slice", f32("a", "b"), ints(5), ints(2), ints(-1))
    yield op("Slice", f32("a", "b"), ints(1, 0), ints(END, END), ints(1, 0), ints(3, 2))
    yield op("Slice", f32("a", "b"), ints(-1), ints(BEFORE_START), ints(1), ints(-1))
    yield op("Slice", f32("a", "q"), ints(100, 6), ints(0, -100), "", ints(-2, -3))
    yield op("Slice", f32("a", "b"), *np.array([[1], [9], [1], [2]], np.int32))
    yield op("Slice", weights(40, 3), ints(0), shape_of("b"))
    yield op("Slice", shape_of("a", "b", 3), ints(-2), ints(END))
    yield op("Split", f32("a", 6), axis=1, outputs=3, opset=7)
    yield op("Split", f32(6, "b"), split=[1, 5], outputs=2, opset=11)
    yield op("Split", f32("a", 6), ints(2, 0, 4), axis=-1, outputs=3, opset=13)
    yield op("Split", f32("w", 2), num_outputs=2, outputs=2)
    yield op("Split", f32("a", 7), axis=1, num_outputs=3, outputs=3)


def joins():
    yield op("Concat", f32("a", "b"), axis=0)
    yield op("Concat", f32("a", "b"), f32("p", "b"), axis=0, opset=7)
    yield op("Concat", f32("p", "a"), f32("p", 3), f32("p", "b"), axis=-1)
    yield op("Concat", tensor("bool", "a"), np.array([True]), tensor("bool", "b"), axis=0)
    yield op("Concat", weights(2, 0), f32(2, "b"), weights(2, 3), axis=1)
    yield op("Pad", f32("p", "q"), pads=[1, 0, 2, 3], value=1.5, opset=7)
    yield op("Pad", f32("a", "b"), ints(0, 2, 1, 0), opset=11)
    yield op("Pad", f32("h", "w"), ints(-1, 2, 1, -3), np.float32(-7))
    yield op("Pad", f32("a", "q"), ints(1, 2), f32(), ints(-1))
    yield op("Pad", tensor("int64", "p"), shape_of("a", "b"), np.int64(2**53 + 1), opset=24)


def repeats():
    def padded(data, before, after, mode):
        widths = list(zip(before, after, strict=True))
        pads = ints(*before, *after)
        return op("Pad", data, pads, mode=mode, numpy=lambda x: np.pad(x, widths, mode))

    for mode in ["reflect", "edge", "wrap"]:
        yield op("Pad", f32("p", "h", "w"), ints(0, 2, 0, 0, 1, 6), mode=mode)
        yield op("Pad", tensor("uint8", "h", "q"), ints(3, 4), "", ints(0), mode=mode)
        yield op("Pad", f32("h", "w"), ints(-1, 2, 3, -3), mode=mode)
        yield op("Pad", f32("a"), ints(0, 0), mode=mode, numpy=lambda x: x)
        # ONNX Runtime cannot wrap an empty tensor, or reflect further than the data is long.
        yield padded(f32("a", "w"), (0, 2), (0, 3), mode)
        yield padded(f32("p", "q"), (3, 20), (0, 41), mode)
        yield op(
            "Pad",
            f32("p"),
            shape_of("a", "b"),
            mode=mode,
            numpy=lambda x, y, mode=mode: np.pad(x, y.shape, mode),
        )
    yield op("Pad", f32("h", "w"), pads=[1, 0, 2, 3], mode="reflect", opset=7)
    to_multiple_of_8 = op("Mod", op("Neg", shape_of(0, "w")), ints(8))
    yield op("Pad", f32("w"), to_multiple_of_8, mode="edge")
    yield op("Tile", f32("a", "b"), ints(2, 3), opset=7)
    yield op("Tile", f32("p", 1, "q"), ints(1, 4, 1))
    yield op("Tile", f32("p", "q"), ints(0, 1))
    yield op("Tile", tensor("bool", "p", 3), shape_of("a", "b"))
    yield op("Tile", shape_of("a", "b"), ints(2))
    yield op("Tile", f32(), ints(), numpy=lambda x: x)


def triangles():
    yield op("Trilu", f32("a", "b"), opset=14)
    yield op("Trilu", f32("q", "q").among(np.nan, np.inf, 1), upper=0)
    for upper in [0, 1]:
        yield op("Trilu", f32("a", "p", "q"), np.int64(-2), upper=upper)
        yield op("Trilu", tensor("int64", "p", "q"), tensor("int64"), upper=upper)
        yield op("Trilu", tensor("bool", "p", "q"), size("a"), upper=upper)
    yield op("Trilu", f32("p", "q"), np.int64(END), upper=0, numpy=lambda x: x)
    yield op("Trilu", f32("p", "q"), np.int64(BEFORE_START), numpy=lambda x: x)


def gathers():
    rows = tensor("int64", "a", "b").between(-7, 6)
    yield op("Gather", f32("h", "q"), rows.between(0, 6), opset=7)
    yield op("Gather", weights(7, 24), rows)
    yield op("Gather", f32("p", "w"), rows, axis=-1)
    yield op("Gather", f32("a", "h", 3), tensor("int32", "b"), axis=1)
    yield op("Gather", f32("a", "q"), np.int64(-1), axis=1)
    yield op("Gather", f32("h", "b"), ints(2, 0, 2, -1))
    yield op("Gather", tensor("uint8", "w"), tensor("int64"))

    yield op("GatherElements", f32("h", "b"), rows, opset=11)
    yield op("GatherElements", f32("a", "w"), rows, axis=-1)
    yield op("GatherElements", tensor("bool", "h", "w", 5), tensor("int32", 2, "q", 3), axis=1)
    yield op("GatherElements", shape_of("a", "b", 3), ints(-1, 0))

    pairs = tensor("int64", "p", "q", 2).between(-7, 6)
    yield op("GatherND", f32("h", "w"), pairs, opset=11)
    yield op("GatherND", f32("h", "w", "b"), pairs)
    yield op("GatherND", f32("p", "h", "w", 3), pairs, batch_dims=1, opset=12)
    yield op("GatherND", tensor("uint8", "p", "q", "h", "w"), pairs, batch_dims=2)
    yield op("GatherND", weights(7, 24), tensor("int64", "a", 1))
    yield op("GatherND", f32("h", "w"), ints(2, -1))


CASES = [
    *sources(),
    *measures(),
    *reshapes(),
    *views(),
    *slices(),
    *joins(),
    *repeats(),
    *triangles(),
    *gathers(),
]
