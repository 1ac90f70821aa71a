"""Builds a small transformer encoder, compiles it once, and runs it at several sizes."""

import statistics
import time

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

import frit

VOCABULARY = 1000
LONGEST = 512
WIDTH = 128
HEADS = 4
LAYERS = 2


class Encoder:
    """Writes the ONNX nodes of a BERT-like encoder with random weights, as an exporter would."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._random = np.random.default_rng(0)

    def op(self, kind: str, *inputs: str, **attributes: int | list[int]) -> str:
        name = f"{kind.lower()}_{len(self.nodes)}"
        node = helper.make_node(kind, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return name

    def constant(self, values: ArrayLike) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def weight(self, *shape: int, mean: float = 0.0, spread: float = 0.1) -> str:
        return self.constant(self._random.normal(mean, spread, shape).astype(np.float32))

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        product = self.op("MatMul", x, self.weight(inputs, outputs, spread=inputs**-0.5))
        return self.op("Add", product, self.weight(outputs))

    def normalize(self, x: str) -> str:
        return self.op("LayerNormalization", x, self.weight(WIDTH, mean=1.0), self.weight(WIDTH))

    def embed(self, tokens: str) -> str:
        length = self.op("Shape", tokens, start=1)
        positions = self.op("Slice", self.weight(LONGEST, WIDTH), self.constant([0]), length)
        words = self.op("Gather", self.weight(VOCABULARY, WIDTH), tokens)
        return self.normalize(self.op("Add", words, positions))

    def mask_bias(self, mask: str) -> str:
        """What to add to the scores: 0 for a token, and a large negative number for padding."""
        kept = self.op("Cast", mask, to=TensorProto.FLOAT)
        padding = self.op("Sub", self.constant(np.float32(1)), kept)
        bias = self.op("Mul", padding, self.constant(np.float32(-1e9)))
        return self.op("Unsqueeze", bias, self.constant([1, 2]))

    def attend(self, x: str, bias: str) -> str:
        def heads(order: list[int]) -> str:
            sizes = self.constant([0, 0, HEADS, WIDTH // HEADS])
            split = self.op("Reshape", self.linear(x, WIDTH, WIDTH), sizes)
            return self.op("Transpose", split, perm=order)

        queries, keys, values = heads([0, 2, 1, 3]), heads([0, 2, 3, 1]), heads([0, 2, 1, 3])
        scale = self.constant(np.float32((WIDTH // HEADS) ** -0.5))
        scores = self.op("Mul", self.op("MatMul", queries, keys), scale)
        weights = self.op("Softmax", self.op("Add", scores, bias))
        mixed = self.op("Transpose", self.op("MatMul", weights, values), perm=[0, 2, 1, 3])
        return self.linear(self.op("Reshape", mixed, self.constant([0, 0, WIDTH])), WIDTH, WIDTH)

    def layer(self, x: str, bias: str) -> str:
        x = self.normalize(self.op("Add", x, self.attend(x, bias)))
        hidden = self.op("Gelu", self.linear(x, WIDTH, 4 * WIDTH))
        return self.normalize(self.op("Add", x, self.linear(hidden, 4 * WIDTH, WIDTH)))


def build_model() -> onnx.ModelProto:
    encoder = Encoder()
    x, bias = encoder.embed("tokens"), encoder.mask_bias("mask")
    for _ in range(LAYERS):
        x = encoder.layer(x, bias)
    encoder.nodes[-1].output[0] = "hidden"

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
        for name in ("tokens", "mask")
    ]
    output = helper.make_tensor_value_info("hidden", TensorProto.FLOAT, ["batch", "length", WIDTH])
    graph = helper.make_graph(encoder.nodes, "encoder", inputs, [output], encoder.constants)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])


def make_inputs(batch: int, length: int) -> dict[str, NDArray[np.int64]]:
    """Sentences of random lengths, padded to `length`."""
    random = np.random.default_rng(0)
    lengths = random.integers(1, length + 1, (batch, 1))
    mask = (np.arange(length) < lengths).astype(np.int64)
    return {"tokens": random.integers(0, VOCABULARY, (batch, length)) * mask, "mask": mask}


def median_milliseconds(model: frit.Model, inputs: dict[str, NDArray[np.int64]]) -> float:
    times = []
    for _ in range(21):
        start = time.perf_counter()
        model.run(inputs)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    proto = build_model()
    contents = proto.SerializeToString()
    start = time.perf_counter()
    model = frit.load(contents)
    load_milliseconds = 1000 * (time.perf_counter() - start)

    print(model.explain())
    print(f"A transformer of {LAYERS} layers and {len(proto.graph.node)} ONNX nodes", end=" ")
    print(f"became the kernels above in {load_milliseconds:.0f} ms.\n")
    print("batch  length  median ms  launches  compilations so far")
    for batch, length in [(1, 1), (1, 16), (3, 37), (8, 128), (1, LONGEST)]:
        milliseconds = median_milliseconds(model, make_inputs(batch, length))
        stats = model.stats
        print(f"{batch:5}{length:8}{milliseconds:11.3f}{stats.launches:10}{stats.compilations:21}")


if __name__ == "__main__":
    main()
