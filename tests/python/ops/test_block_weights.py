"""Weights that are quantised in blocks: MatMulNBits in integers, and initializers of 4 bits."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import frit
from graphs import Graph, parse
from oracles import assert_outputs_match, onnx_runtime
from seeded import RANDOM

NIBBLES = {"int4": (ml_dtypes.int4, -8), "uint4": (ml_dtypes.uint4, 0)}


def packed(fields, bits):
    """The last axis, with its first field lowest in each byte."""
    count = 8 // bits
    whole = np.pad(fields, [(0, 0)] * (fields.ndim - 1) + [(0, -fields.shape[-1] % count)])
    grouped = whole.reshape(*fields.shape[:-1], -1, count)
    return (grouped << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


class PackedLayer:
    def __init__(self, depth, columns, bits=4, size=32, zero_points=None):
        self.depth, self.size = depth, size
        blocks = -(-depth // size)
        fields = RANDOM.integers(0, 2**bits, (columns, blocks, size))
        zero = RANDOM.integers(0, 2**bits, (columns, blocks)) if zero_points else 2 ** (bits - 1)
        scales = RANDOM.uniform(-1, 1, (columns, blocks)).astype(np.float32) / 2**bits
        decoded = (fields - np.expand_dims(zero, -1)) * scales[..., None]
        self.weights = decoded.reshape(columns, -1)[:, :depth]
        self.operands = [packed(fields, bits), scales]
        if zero_points:
            self.operands += [packed(zero, bits) if zero_points == "packed" else np.float32(zero)]
        self.attributes = {"K": depth, "N": columns, "bits": bits, "block_size": size}

    def contents(self, level):
        graph = Graph(21)
        x = graph.input("x", "float32", ["batch", "n", self.depth])
        attributes = self.attributes | {"accuracy_level": level}
        return graph.finish(graph.op("com.microsoft.MatMulNBits", x, *self.operands, **attributes))

    def rows(self, count):
        """Whole numbers times a power of 2 for each block, so rounding to int8 changes nothing."""
        shape = (1, count, -(-self.depth // self.size), self.size)
        steps = RANDOM.integers(-127, 128, shape)
        steps[..., 0] = RANDOM.choice([-127, 127], shape[:-1])
        exact = steps * 2.0 ** RANDOM.integers(-9, -5, (*shape[:-1], 1))
        return np.float32(exact).reshape(1, count, -1)[..., : self.depth]


@pytest.mark.parametrize("zero_points", [None, "packed", "float"])
@pytest.mark.parametrize(("depth", "size"), [(16, 16), (75, 32), (1100, 128), (1024, 512)])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_level_4_rounds_each_block_of_a_row_to_int8(bits, depth, size, zero_points):
    layer = PackedLayer(depth, 83, bits, size, zero_points)
    model = frit.load(layer.contents(4))
    for count in [1, 5, 40]:
        x = layer.rows(count)
        # The noise is below half a step, and spares the largest element of each block.
        noise = np.float32(2**-11) * (np.arange(depth) % size > 0) * -np.sign(x)
        (y,) = model.run({"x": np.float32(x + noise)}).values()
        assert_allclose(y, x @ layer.weights.T, atol=2e-4, rtol=1e-5)


@pytest.mark.parametrize("level", [0, 4])
def test_a_row_has_the_same_bits_alone_among_many_and_on_any_threads(level):
    contents = PackedLayer(700, 150).contents(level)
    x = RANDOM.standard_normal((1, 200, 700), np.float32)
    model = frit.load(contents, threads=1)
    (whole,) = model.run({"x": x}).values()
    assert_array_equal(*frit.load(contents, threads=3).run({"x": x}).values(), whole)
    for count in [0, 1, 5, 6, 7]:
        assert_array_equal(*model.run({"x": x[:, :count]}).values(), whole[:, :count])


def test_level_4_is_as_accurate_as_in_onnx_runtime():
    layer, x = PackedLayer(576, 96), RANDOM.standard_normal((2, 33, 576), np.float32)
    ours, peers = (
        np.std(next(iter(run({"x": x}).values())) - x @ layer.weights.T)
        for run in [frit.load(layer.contents(4)).run, onnx_runtime(layer.contents(4))]
    )
    assert ours <= 1.05 * peers


def test_at_level_4_an_odd_block_spoils_only_its_own_row():
    layer = PackedLayer(64, 20)
    x = layer.rows(5)
    x[0, 0], x[0, 1], x[0, 2, 40], x[0, 3, 3] = 0, 1e-44, np.nan, np.inf
    (y,) = frit.load(layer.contents(4)).run({"x": x}).values()
    assert not np.isfinite(y[0, 2:4]).any()
    assert_allclose(y[0, [0, 1, 4]], x[0, [0, 1, 4]] @ layer.weights.T, atol=1e-4)


def stored_weight_bytes(contents, command):
    command("compile model.onnx --cache-dir compiled", contents)
    sizes = [path.stat().st_size for path in Path("compiled").rglob("*") if path.is_file()]
    return sum(size for size in sizes if size > 500_000)


@pytest.mark.parametrize("level", [0, 4])
def test_an_embedding_that_the_output_layer_shares_is_stored_once(level, command):
    layer, graph = PackedLayer(96, 20011), Graph(21)
    table, scales = map(graph.constant, layer.operands)
    rows = graph.op("Reshape", table, np.array([20011, 48]))
    ids = graph.input("ids", "int64", ["n"])
    x = graph.op("com.microsoft.GatherBlockQuantized", rows, ids, scales, block_size=32)
    attributes = layer.attributes | {"accuracy_level": level}
    contents = graph.finish(
        x, graph.op("com.microsoft.MatMulNBits", x, table, scales, **attributes)
    )
    chosen = np.array([0, 20010, 63, 64, -7])
    embedded, logits = frit.load(contents).run({"ids": chosen}).values()
    assert_allclose(embedded, layer.weights[chosen], rtol=1e-6)
    assert_allclose(logits, embedded @ layer.weights.T, atol=0.05)
    assert 1 <= stored_weight_bytes(contents, command) / layer.operands[0].nbytes < 1.1


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(
    ("kind", "shape", "filter_shape"),
    [
        ("MatMulInteger", ["n", 1024], (1024, 640)),
        ("ConvInteger", [1, 256, 5, "n"], (256, 256, 3, 3)),
    ],
)
def test_weights_that_are_read_as_words_are_stored_once(kind, shape, filter_shape, dtype, command):
    graph, weights = Graph(21), RANDOM.integers(0, 256, filter_shape).astype(dtype)
    contents = graph.finish(graph.op(kind, graph.input("x", "uint8", shape), weights))
    assert 1 <= stored_weight_bytes(contents, command) / weights.nbytes < 1.1


def nibbles(name, *shape):
    dtype, lowest = NIBBLES[name]
    return RANDOM.integers(lowest, lowest + 16, shape).astype(dtype)


def blocked_operands(name, shape, axis, size, has_zero_points):
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // size)
    scales = RANDOM.uniform(0.01, 0.1, blocks).astype(np.float32)
    return [nibbles(name, *shape), scales] + [nibbles(name, *blocks)] * has_zero_points


def decoded(operands, axis, size):
    values, scales, zero_points = (x.astype(np.float32) for x in [*operands, 0 * operands[1]][:3])
    block = np.arange(values.shape[axis]) // size
    return (values - zero_points.take(block, axis)) * scales.take(block, axis)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("depth", "axis"), [(128, 0), (128, 1), (131, 0), (7, 0)])
@pytest.mark.parametrize("name", NIBBLES)
def test_a_product_with_an_initializer_of_4_bits(name, depth, axis, has_zero_points):
    graph, shape = Graph(21), (149, depth) if axis else (depth, 149)
    operands = blocked_operands(name, shape, axis, 32, has_zero_points)
    w = graph.op("DequantizeLinear", *operands, axis=axis, block_size=32)
    contents = graph.finish(
        graph.op("Gemm", graph.input("x", "float32", ["n", depth]), w, transB=axis)
    )
    model, weights = frit.load(contents), decoded(operands, axis, 32)
    for count in [1, 20]:
        x = RANDOM.standard_normal((count, depth), np.float32)
        expected = x @ (weights.T if axis else weights)
        assert_allclose(*model.run({"x": x}).values(), expected, atol=1e-4)
    assert depth % 32 != 0 or model.stats.launches == 1


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("name", NIBBLES)
def test_4_bits_in_blocks_along_any_axis_survive_saving(name, axis, tmp_path):
    graph, operands = Graph(21), blocked_operands(name, (5, 7, 9), axis, 4, True)
    w = graph.op("DequantizeLinear", *operands, axis=axis, block_size=4)
    file = tmp_path / "model.onnx"
    file.write_bytes(graph.finish(graph.op("Mul", w, graph.input("x", "float32", []))))
    frit.load_graph(file).save(tmp_path / "saved.onnx")
    onnx.save(
        onnx.load(file), tmp_path / "apart.onnx", save_as_external_data=True, size_threshold=0
    )
    for path in tmp_path.glob("*.onnx"):
        assert_array_equal(*frit.load(path).run({"x": 1.0}).values(), decoded(operands, axis, 4))


@pytest.mark.parametrize("name", NIBBLES)
def test_a_filter_of_4_bits_with_a_scale_for_each_channel_runs_in_integers(name):
    graph, scales = Graph(21), RANDOM.uniform(0.01, 0.1, 19).astype(np.float32)
    x = graph.op("DequantizeLinear", graph.input("x", "uint8", [1, 5, 6, "n"]), np.float32(0.01))
    w = graph.op("DequantizeLinear", nibbles(name, 19, 5, 3, 3), scales, nibbles(name, 19), axis=0)
    contents = graph.finish(graph.op("Conv", x, w))
    inputs = {"x": RANDOM.integers(0, 256, (1, 5, 6, 7), np.uint8)}
    model = frit.load(contents)
    assert_outputs_match(model.run(inputs), onnx_runtime(contents)(inputs))
    assert sum(step.byte_flops for step in model.profile(inputs)) >= 2 * 19 * 5 * 9 * 4 * 5


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (1, 0), (0, 0)])
@pytest.mark.parametrize("name", NIBBLES)
def test_gathering_from_a_table_of_4_bits(name, gather_axis, quantize_axis, has_zero_points):
    graph = Graph(21)
    table, *rest = blocked_operands(name, (37, 40), quantize_axis, 16, has_zero_points)
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    ids = graph.input("ids", "int32", ["n"])
    contents = graph.finish(
        graph.op("com.microsoft.GatherBlockQuantized", table, ids, *rest, block_size=16, **axes)
    )
    inputs = {"ids": np.int32([36, 0, -5, 17, 40, -41])}
    assert_outputs_match(frit.load(contents).run(inputs), onnx_runtime(contents)(inputs))


@pytest.mark.parametrize(
    ("block_size", "scales"), [(16, (6, 3)), (16, (1, 3)), (0, (6, 1)), (0, (1, 1))]
)
@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn"])
def test_gathering_from_a_table_of_narrow_floats(dtype, block_size, scales):
    graph = Graph(23)
    table = RANDOM.uniform(-6, 6, (6, 40)).astype(dtype)
    operands = table, graph.input("ids", "int64", [2, "n"]), RANDOM.random(scales, np.float32)
    contents = graph.finish(
        graph.op("com.microsoft.GatherBlockQuantized", *operands, block_size=block_size)
    )
    inputs = {"ids": np.array([[5, 0], [-2, 6]])}
    assert_outputs_match(frit.load(contents).run(inputs), onnx_runtime(contents)(inputs))


def test_an_initializer_of_4_bits_with_too_little_data_is_refused():
    graph = Graph(21)
    y = graph.op("DequantizeLinear", nibbles("int4", 4, 4), np.float32(1))
    model = onnx.load_from_string(graph.finish(y))
    model.graph.initializer[0].raw_data = bytes(7)
    with pytest.raises(frit.ModelError, match="7 bytes of data"):
        frit.load(model.SerializeToString())


def test_a_quantised_layer_after_a_cut_runs_in_integers():
    graph, weights = Graph(21), RANDOM.integers(-128, 128, (40, 40), np.int8)
    rows = graph.op(
        "Compress", graph.input("x", "uint8", ["n", 40]), graph.input("keep", "bool", ["n"]), axis=0
    )
    operands = [graph.op("DequantizeLinear", each, np.float32(0.5)) for each in [rows, weights]]
    model = frit.load(graph.finish(graph.op("MatMul", *operands)))
    inputs = {"x": RANDOM.integers(0, 256, (9, 40), np.uint8), "keep": np.arange(9) % 3 > 0}
    expected = inputs["x"][inputs["keep"]].astype(int) @ weights / 4
    assert_array_equal(*model.run(inputs).values(), expected)
    assert sum(step.byte_flops for step in model.profile(inputs)) == 2 * 6 * 40 * 40


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("depth", [1024, 1000, 1001])
def test_a_product_never_holds_its_4_bit_weights_decoded(depth, is_cut):
    graph, operands = Graph(21), blocked_operands("int4", (depth, 1024), 0, 32, True)
    rows = graph.input("x", "float32", ["n", depth])
    if is_cut:
        rows = graph.op(
            "Compress",
            rows,
            graph.op("ReduceMax", graph.op("Cast", rows, to=9), np.array([1]), keepdims=0),
            axis=0,
        )
    w = graph.op("DequantizeLinear", *operands, axis=0, block_size=32)
    model = frit.load(graph.finish(graph.op("MatMul", rows, w)), memory_limit=256 << 10)
    x = RANDOM.standard_normal((2, depth), np.float32)
    assert_allclose(*model.run({"x": x}).values(), x @ decoded(operands, 0, 32), atol=1e-3)


@pytest.mark.parametrize("names", [("int4", "int8"), ("uint8", "uint4")])
def test_4_bits_in_only_the_data_or_the_zero_point_are_refused(names):
    data, zero_point = (nibbles(name, 1) if name in NIBBLES else np.ones(1, name) for name in names)
    graph = Graph(21)
    y = graph.op("com.microsoft.DequantizeLinear", data, np.float32(1), zero_point)
    with pytest.raises(frit.ModelError, match=r"zero point of int4|mixes uint8 and uint4"):
        frit.load(graph.finish(y))


def test_two_branches_may_give_one_name_to_4_bits_and_to_floats():
    model = onnx.load_from_string(
        parse(
            """(bool c) => (float[2] y) {
                y = If(c) <
                    then_branch = a () => (float[2] p) <float s = {0.5}> {
                        p = DequantizeLinear(w, s)
                    },
                    else_branch = b () => (float[2] q) <float[2] w = {1, 2}> { q = Neg(w) }>
            }""",
            opset=21,
        )
    )
    tensor = onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [2], [-8, 7])
    model.graph.node[0].attribute[0].g.initializer.append(tensor)
    loaded = frit.load(model.SerializeToString())
    assert [loaded.run({"c": c})["y"].tolist() for c in [True, False]] == [[-4, 3.5], [-1, -2]]
