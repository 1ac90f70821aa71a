"""Resizing, sampling, regions, blocks, transposed and deformable convolution, and rarer pools."""

import numpy as np

from operator_case import f32, ints, op, tensor, weights

IMAGE = f32("p", 3, "h", "w")


def reals(*values):
    return np.array(values, np.float32)


def transposed_convolutions():
    image = f32("a", 4, "p", "q")
    transpose = "ConvTranspose"
    yield op(transpose, image, weights(4, 5, 2, 2), weights(5), strides=[2, 2], opset=7)
    yield op(transpose, image, weights(4, 3, 4, 3), strides=[2, 2], pads=[1, 1, 1, 0], group=2)
    yield op(transpose, image, weights(4, 1, 3, 3), strides=[2, 3], output_padding=[1, 2], group=4)
    yield op(transpose, image, f32(4, 2, 3, 2), f32(2), strides=[1, 2], dilations=[2, 3])
    yield op(transpose, image, weights(4, 2, 3, 5), strides=[2, 2], auto_pad="SAME_UPPER")
    yield op(transpose, image, weights(4, 2, 3, 5), strides=[2, 2], auto_pad="SAME_LOWER")
    yield op(transpose, f32("a", 2, 3), weights(2, 3, 4), strides=[3], output_shape=[7])
    yield op(transpose, f32("a", 9, "p"), weights(9, 17, 16), weights(17), strides=[8], pads=[4, 4])
    yield op(transpose, f32(1, 2, 2, "p", "q"), weights(2, 3, 2, 1, 3), strides=[2, 2, 1])


def resizes():
    def resize(*operands, how="half_pixel", x=IMAGE, **attributes):
        return op("Resize", x, *operands, coordinate_transformation_mode=how, **attributes)

    other_size = op("Shape", f32("p", 3, "q", "p"))
    yield op("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], opset=7)
    yield op("Upsample", IMAGE, reals(1, 1, 2, 3), mode="linear", opset=9)
    yield op("Resize", IMAGE, reals(1, 1, 0.6, 1.7), opset=10)
    yield resize(reals(), reals(1, 1, 2, 3), how="asymmetric", nearest_mode="floor", opset=11)
    yield resize(reals(), reals(), ints(2, 5), how="tf_half_pixel_for_nn", x=f32(2, "q"), opset=11)
    yield resize("", reals(1, 2), x=tensor("uint8", "a", "b"), opset=13)
    yield resize("", reals(0.5, 1.3), axes=[3, 2], nearest_mode="round_prefer_ceil")
    yield resize("", "", other_size, how="align_corners", nearest_mode="ceil")
    yield resize("", "", other_size, how="pytorch_half_pixel", mode="linear")
    yield resize("", reals(1, 1, 1.6, 0.7), how="half_pixel_symmetric", mode="linear")
    yield resize("", reals(1, 1, 0.5, 1.7), how="align_corners", mode="linear")
    yield resize("", reals(1, 1, 2, 0.75), mode="cubic")
    yield resize("", "", other_size, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    yield resize("", reals(1, 1, 0.3, 0.6), mode="linear", antialias=1)
    yield resize("", "", ints(3, 20), axes=[2, 3], mode="cubic", antialias=1, exclude_outside=1)
    for policy in ["not_larger", "not_smaller"]:
        yield resize("", "", ints(11, 5), axes=[2, 3], keep_aspect_ratio_policy=policy)
    yield resize(
        reals(0.2, -0.3, 1.4, 0.9),
        "",
        ints(5, 6),
        axes=[2, 3],
        how="tf_crop_and_resize",
        mode="linear",
        extrapolation_value=7.0,
    )


def blocks():
    yield op("DepthToSpace", f32("a", 8, "p", "q"), blocksize=2, opset=7)
    yield op("DepthToSpace", f32("a", 18, "p", "q"), blocksize=3, mode="CRD")
    yield op("SpaceToDepth", f32("a", "p", 4, 6), blocksize=2)
    yield op("CenterCropPad", f32("p", 3, "q"), ints(4, 6), axes=[-1, 0])
    steps = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    yield op("Col2Im", f32("p", 12, 8), ints(4, 5), ints(3, 2), **steps)


def pools():
    # Few values, so that maxima tie.
    ties = f32("p", 2, "h", "w").among(-3, -2, -1)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    yield op("MaxPool", ties, **window, ceil_mode=1, outputs=2, opset=22)
    yield op("MaxPool", ties, **window, dilations=[1, 2], storage_order=1, outputs=2)
    for kind in ["MaxPool", "AveragePool"]:
        # At some sizes the input is smaller than the window.
        yield op(kind, f32(1, 2, 2, "q"), kernel_shape=[3, 2], strides=[3, 2], guarded=True)
    yield op("LpPool", IMAGE, **window, opset=7)
    yield op("LpPool", IMAGE, **window, p=3)
    yield op("GlobalLpPool", IMAGE, p=1)
    yield op("GlobalMaxPool", f32("a", "p", "q"))


def samplings():
    grid = f32("p", "a", "q", 2)
    yield op("GridSample", IMAGE, grid, opset=16)
    yield op("GridSample", IMAGE, grid, mode="bicubic", padding_mode="reflection", opset=16)
    yield op("GridSample", IMAGE, grid, mode="nearest", padding_mode="reflection", align_corners=1)
    yield op("GridSample", f32(2, "p", 2, "q", 4), f32(2, 3, "p", 2, 3), padding_mode="border")
    yield op("AffineGrid", f32("p", 2, 3), op("Shape", IMAGE))
    yield op("AffineGrid", f32(2, 3, 4), op("Shape", f32(2, 1, 3, "h", "w")), align_corners=1)
    yield op(
        "DeformConv",
        f32("p", 4, "h", "w"),
        weights(6, 2, 3, 1),
        f32("p", 12, "h", "w"),
        weights(6),
        f32("p", 6, "h", "w"),
        pads=[2, 0, 2, 0],
        dilations=[2, 1],
        group=2,
        offset_group=2,
    )


def regions():
    images = f32(2, 35, "h", "w")
    # Some boxes reach past the image, and some are larger than the image.
    corners = [f32("p", 2).between(-4, 6), f32("p", 2).between(6, 30)]
    boxes = op("Concat", *corners, axis=1)
    owners = tensor("int64", "p").between(0, 1)
    bins = {"output_height": 3, "output_width": 2}
    yield op("RoiAlign", images, boxes, owners, **bins, spatial_scale=0.25, opset=10)
    yield op("RoiAlign", images, boxes, owners, **bins)
    yield op("RoiAlign", images, boxes, owners, **bins, mode="max", sampling_ratio=2)
    owned = op("Concat", f32("p", 1).among(0, 1), *corners, axis=1)
    yield op("MaxRoiPool", images, owned, pooled_shape=[3, 2], spatial_scale=0.5)


CASES = [*transposed_convolutions(), *resizes(), *blocks(), *pools(), *samplings(), *regions()]
