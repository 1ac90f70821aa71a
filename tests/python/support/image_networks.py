"""Convolutional networks for tests, written layer by layer with seeded weights."""

from typing import NamedTuple

import numpy as np

import frit
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime
from seeded import RANDOM

# Each layer keeps its values near 1, and adds a few roundings to them.
NETWORK_TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


class Image(NamedTuple):
    name: str
    channels: int


class Network:
    """A network whose input `x` has a batch axis, channels, and an axis for each of `sizes`."""

    def __init__(self, channels, sizes=("h", "w"), batch="n"):
        self.graph = Graph()
        self.rank = len(sizes)
        self.x = Image(self.graph.input("x", "float32", [batch, channels, *sizes]), channels)

    def op(self, kind, image, *operands, **attributes):
        """An operator that keeps the number of channels."""
        operands = [each.name if isinstance(each, Image) else each for each in operands]
        return image._replace(name=self.graph.op(kind, image.name, *operands, **attributes))

    def conv(self, image, outputs, size=1, *, stride=1, dilation=1, group=1, pads=None):
        """The default padding keeps the image's size at a stride of 1."""
        kernel = self._each_axis(size)
        if pads is None:
            reaches = [(each - 1) * dilation for each in kernel]
            pads = [each // 2 for each in reaches] + [each - each // 2 for each in reaches]
        shape = (outputs, image.channels // group, *kernel)
        weights = RANDOM.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        window = {"strides": self._each_axis(stride), "dilations": self._each_axis(dilation)}
        name = self.graph.op(
            "Conv", image.name, weights, numbers(outputs), group=group, pads=pads, **window
        )
        return Image(name, outputs)

    def depthwise(self, image, size, **window):
        return self.conv(image, image.channels, size, group=image.channels, **window)

    def pool(self, kind, image, size, stride=1, **attributes):
        kernel = self._each_axis(size)
        pads = [each // 2 for each in kernel] * 2
        strides = self._each_axis(stride)
        return self.op(kind, image, kernel_shape=kernel, strides=strides, pads=pads, **attributes)

    def relu(self, image):
        return self.op("Relu", image)

    def batch_norm(self, image):
        scale, bias, mean = (numbers(image.channels) for _ in range(3))
        return self.op("BatchNormalization", image, 1 + scale, bias, mean, 1 + scale**2)

    def concat(self, *images):
        name = self.graph.op("Concat", *(image.name for image in images), axis=1)
        return Image(name, sum(image.channels for image in images))

    def channels(self, image, start, end):
        name = self.graph.op("Slice", image.name, [start], [end], [1])
        return Image(name, end - start)

    def regrouped(self, image, leading, change):
        """Applies `change` to the image in the shape [batch, *leading, positions]."""
        parts = self.graph.op("Reshape", image.name, [0, *leading, -1])
        shape = self.graph.op("Shape", image.name)
        return image._replace(name=self.graph.op("Reshape", change(parts), shape))

    def shuffle(self, image, groups):
        def swap(parts):
            return self.graph.op("Transpose", parts, perm=[0, 2, 1, 3])

        return self.regrouped(image, [groups, image.channels // groups], swap)

    def group_norm(self, image, groups):
        """As exporters spell it."""

        def normalize(parts):
            scale, bias = 1 + numbers(groups), numbers(groups)
            return self.graph.op("InstanceNormalization", parts, scale, bias, epsilon=0.1)

        return self.regrouped(image, [groups], normalize)

    def resize(self, image, scale, mode, **attributes):
        scales = np.float32([1, 1, *self._each_axis(scale)])
        return self.op("Resize", image, "", scales, mode=mode, **attributes)

    def finish(self, *images):
        return self.graph.finish(*(image.name for image in images))

    def _each_axis(self, value):
        return list(value) if isinstance(value, list | tuple) else [value] * self.rank


def numbers(count):
    return RANDOM.normal(0, 0.2, count).astype(np.float32)


def image_input(*shape):
    return {"x": RANDOM.standard_normal(shape, np.float32)}


def check_network(source, shapes, **options):
    """Compares the network with ONNX Runtime at each shape, and returns Frit's model."""
    model, expected = frit.load(source, **options), onnx_runtime(source)
    for shape in shapes:
        inputs = image_input(*shape)
        assert_outputs_match(model.run(inputs), expected(inputs), NETWORK_TOLERANCE, str(shape))
    return model


def step_titles(model, *shape):
    return [step.name.partition(" -> ")[0] for step in model.profile(image_input(*shape))]
