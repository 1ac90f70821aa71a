"""A detector in the style of YOLO, with random weights. It has SiLU, pools, Resize and Concat."""

import math
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import models

# Four sides of a box, and 80 classes.
PREDICTIONS = 84


class _Builder:
    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="detector")
        self.channels = {models.RESNET_INPUT: 3}
        self._random = np.random.default_rng(0)

    def node(self, op: str, inputs: list[str], channels: int = 0, **attributes: Any) -> str:
        """By default the result has the channels of the first input."""
        name = f"{op.lower()}{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def constant(self, array: NDArray[Any]) -> str:
        name = f"weight{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def conv(self, x: str, channels: int, side: int = 1, stride: int = 1) -> str:
        """With larger weights the activations would grow from layer to layer."""
        shape = (channels, self.channels[x], side, side)
        weights = self._random.normal(0, 1.38 * math.prod(shape[1:]) ** -0.5, shape)
        bias = self._random.normal(0, 0.2, channels)
        inputs = [x, *(self.constant(array.astype(np.float32)) for array in [weights, bias])]
        return self.node("Conv", inputs, channels, pads=[side // 2] * 4, strides=[stride] * 2)

    def layer(self, x: str, channels: int, side: int = 1, stride: int = 1) -> str:
        y = self.conv(x, channels, side, stride)
        return self.node("Mul", [y, self.node("Sigmoid", [y])])

    def concat(self, parts: list[str]) -> str:
        return self.node("Concat", parts, sum(self.channels[part] for part in parts), axis=1)

    def block(self, x: str, channels: int, depth: int = 1) -> str:
        """Half of the channels pass through residual layers, and the other half go around them."""
        half = channels // 2
        around, y = self.layer(x, half), self.layer(x, half)
        for _ in range(depth):
            y = self.node("Add", [y, self.layer(self.layer(y, half), half, 3)])
        return self.layer(self.concat([y, around]), channels)

    def pyramid(self, x: str) -> str:
        levels = [self.layer(x, self.channels[x] // 2)]
        for _ in range(3):
            levels.append(self.node("MaxPool", [levels[-1]], kernel_shape=[5, 5], pads=[2] * 4))
        return self.layer(self.concat(levels), self.channels[x])

    def doubled(self, x: str) -> str:
        scales = self.constant(np.array([1, 1, 2, 2], np.float32))
        return self.node("Resize", [x, "", scales], mode="nearest")


def detector() -> onnx.ModelProto:
    """Takes images whose sides are multiples of 32, and gives predictions at three scales."""
    b = _Builder()
    x = b.layer(models.RESNET_INPUT, 32, 3, 2)
    features = []
    for channels, depth in [(64, 1), (128, 2), (256, 3), (512, 1)]:
        x = b.block(b.layer(x, channels, 3, 2), channels, depth)
        features.append(x)
    coarse = b.layer(b.pyramid(x), 256)
    middle = b.layer(b.block(b.concat([b.doubled(coarse), features[2]]), 256), 128)
    heads = [b.block(b.concat([b.doubled(middle), features[1]]), 128)]
    for beside in [middle, coarse]:
        halved = b.layer(heads[-1], b.channels[beside], 3, 2)
        heads.append(b.block(b.concat([halved, beside]), 2 * b.channels[beside]))

    float32 = onnx.TensorProto.FLOAT
    image: list[str | int] = ["batch", 3, "height", "width"]
    b.graph.input.append(helper.make_tensor_value_info(models.RESNET_INPUT, float32, image))
    for level, head in enumerate(heads):
        shape: list[str | int] = ["batch", PREDICTIONS, f"rows{level}", f"columns{level}"]
        b.graph.output.append(
            helper.make_tensor_value_info(b.conv(head, PREDICTIONS), float32, shape)
        )
    return helper.make_model(b.graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
