"""The chains of the CPU's benchmark in float16, and what PyTorch makes of each in float32."""

from collections.abc import Callable

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch.nn import functional

from speed.chains import Chain

FLOAT, FLOAT16 = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16

#: Each function takes its chain's inputs and constant vectors by name.
REFERENCES: dict[str, Callable[..., torch.Tensor]] = {
    "bias-gelu": lambda x, bias: functional.gelu(x + bias, approximate="tanh"),
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "residual-rms-norm": lambda x, residual, scale: functional.rms_norm(
        x + residual, scale.shape, scale, 1e-6
    ),
    "layer-norm": lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
    "masked-softmax": lambda scores, mask: torch.softmax(
        scores / 8 - 10000 * (1 - mask[:, None, None]), -1
    ),
    "rotary": lambda x, cos, sin: x * cos + torch.cat([-x[..., 64:], x[..., :64]], -1) * sin,
    "mean-pooling": lambda x, mask: functional.normalize((x * mask[..., None]).sum(1)),
    "transposed-add": lambda a, b: a + b.T,
    "column-mean": lambda x: x.mean(0),
}


def in_float16(chain: Chain) -> onnx.ModelProto:
    model = chain.model()
    graph = model.graph
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == FLOAT:
            value.type.tensor_type.elem_type = FLOAT16
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == FLOAT:
            attribute.i = FLOAT16
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == FLOAT:
            halves = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halves, tensor.name))
    return model
