"""Quantised operators: exact sums, what is refused, and how numbers reach them."""

import numpy as np
import pytest

import frit
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime
from registry_samples.references import windows
from seeded import RANDOM

BYTES = ["int8", "uint8"]


def extremes(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).choice(np.array([limits.min, limits.max], dtype), shape)


def with_weights(kind, x, *constants, **attributes):
    graph = Graph(23)
    first = graph.input("x", x.dtype, ["n", *x.shape[1:]])
    model = frit.load(graph.finish(graph.op(kind, first, *constants, **attributes)))
    (result,) = model.run({"x": x}).values()
    return result


@pytest.mark.parametrize("right", BYTES)
@pytest.mark.parametrize("left", BYTES)
def test_a_matrix_product_of_extreme_values_is_exact(left, right):
    a, b = extremes(left, 7, 1031), extremes(right, 1031, 37)
    of_a, of_b = np.array(np.iinfo(left).max, left), extremes(right, 37)
    expected = (a.astype(np.int64) - of_a) @ (b.astype(np.int64) - of_b)
    assert np.abs(expected).max() > 2**23
    np.testing.assert_array_equal(with_weights("MatMulInteger", a, b, of_a, of_b), expected)
    np.testing.assert_array_equal(frit.ops.matmul_integer(a, b), a.astype(np.int64) @ b)


@pytest.mark.parametrize("right", BYTES)
@pytest.mark.parametrize("left", BYTES)
def test_a_convolution_of_extreme_values_is_exact_and_pads_with_the_zero_point(left, right):
    x, w = extremes(left, 2, 130, 5, 6), extremes(right, 19, 130, 3, 3)
    of_x, of_w = np.array(np.iinfo(left).max, left), extremes(right, 19)
    padded = np.pad(x.astype(np.int64) - of_x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    filters = w.astype(np.int64) - of_w[:, None, None, None]
    expected = np.einsum("nchwij,ocij->nohw", windows(padded, (3, 3)), filters)
    result = with_weights("ConvInteger", x, w, of_x, of_w, pads=[1] * 4)
    np.testing.assert_array_equal(result, expected)


def test_a_python_number_is_a_float32_scale():
    result = frit.ops.dequantize_linear(np.array([1, 200], np.uint8), 0.1, 3)
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, np.float32([-2, 197]) * np.float32(0.1))


def test_g_idx_picks_the_zero_point_too():
    """ONNX Runtime 1.32 misreads packed zero points beside g_idx."""
    groups = np.arange(32, dtype=np.int32) % 2
    fives, scales, zero_points = np.full(16, 0x55, np.uint8), np.float32([1, 10]), np.uint8([0x21])
    operands = (np.eye(32, dtype=np.float32), fives, scales, zero_points, groups)
    result = with_weights("com.microsoft.MatMulNBits", *operands, K=32, N=1, block_size=16)
    assert result.ravel().tolist() == [5 - 1, (5 - 2) * 10] * 16


def test_an_output_dtype_of_0_is_none():
    result = with_weights("QuantizeLinear", np.float32([[6]]), np.float32(2), output_dtype=0)
    assert (result.dtype, result.tolist()) == (np.uint8, [[3]])


def test_infinities_saturate():
    x = np.float32([[np.inf, -np.inf]])
    assert with_weights("QuantizeLinear", x, np.float32(2), np.int8(5)).tolist() == [[127, -128]]


FLOATS, BYTE_ROWS = np.ones((2, 32), np.float32), np.ones((2, 32), np.uint8)
ONE, THREE = np.float32(1), np.ones(3, np.float32)
PACKED = ("com.microsoft.MatMulNBits", FLOATS, np.ones((3, 1, 16), np.uint8), THREE)
SIZES = {"K": 32, "N": 3, "block_size": 32}


@pytest.mark.parametrize(
    ("call", "attributes", "message"),
    [
        (("QuantizeLinear", FLOATS, THREE), {}, "needs"),
        (("QuantizeLinear", FLOATS, THREE), {"axis": 2}, "names axis 2"),
        (("QuantizeLinear", FLOATS, FLOATS), {}, "needs a block_size"),
        (("QuantizeLinear", FLOATS, FLOATS), {"block_size": 2}, "for each block"),
        (("QuantizeLinear", FLOATS, ONE), {"block_size": -1}, "block_size of -1"),
        (("MatMulInteger", BYTE_ROWS, BYTE_ROWS.T, BYTE_ROWS), {}, "along the inner axis"),
        (PACKED, SIZES | {"N": 4}, r"the shape \[4, 1, 16\] for its input B"),
        (PACKED, SIZES | {"K": 16}, "K elements"),
        (PACKED, SIZES | {"block_size": 24}, "power of 2"),
        ((*PACKED, "", np.ones(32, np.int32)), SIZES, "out of range"),
        (("com.microsoft.QLinearAdd", BYTE_ROWS, ONE), {}, "lacks its input B"),
    ],
)
def test_a_wrong_model_is_refused(call, attributes, message):
    with pytest.raises((frit.ModelError, frit.InputError), match=message):
        with_weights(*call, **attributes)


def test_a_zero_point_has_the_dtype_of_its_values():
    with pytest.raises(frit.Error, match="zero point of int8 for values of uint8"):
        frit.ops.matmul_integer(BYTE_ROWS, BYTE_ROWS.T, None, np.int8(1))


def test_weights_that_straddle_bytes_are_unsupported():
    with pytest.raises(frit.UnsupportedError, match="3 bits"):
        with_weights(*PACKED, bits=3, **SIZES)


def test_weights_that_are_packed_for_a_gpu_are_unsupported():
    with pytest.raises(frit.UnsupportedError, match="packed for a GPU"):
        with_weights(*PACKED, weight_prepacked=1, **SIZES)


@pytest.mark.parametrize("max_variants", [1, 8])
def test_empty_packed_weights_leave_only_the_bias(max_variants):
    graph = Graph()
    x, packed = graph.input("x", "float32", ["m", 32]), graph.input("b", "uint8", ["n", 1, 16])
    operands = x, packed, graph.input("scales", "float32", ["n", 1]), "", "", np.float32([1, 2, 3])
    file = graph.finish(graph.op("com.microsoft.MatMulNBits", *operands, K=32, N=3, block_size=32))
    model, oracle = frit.load(file, max_variants=max_variants), onnx_runtime(file)
    for n in [3, 0, 3]:
        inputs = {
            "x": np.ones((2, 32), np.float32),
            "b": extremes("uint8", n, 1, 16),
            "scales": np.ones((n, 1), np.float32),
        }
        assert_outputs_match(model.run(inputs), oracle(inputs))


def rounded_rows(x):
    """Each row on the 256 steps that cover it and 0."""
    low, high = np.minimum(x.min(-1, keepdims=True), 0), np.maximum(x.max(-1, keepdims=True), 0)
    step = np.where(high > low, (high - low) / 255, 1)
    zero = np.rint(-low / step)
    return (np.clip(np.rint(x / step) + zero, 0, 255) - zero) * step


def lstm_of_rounded_rows(x, w, r):
    h = c = np.zeros((x.shape[1], len(r)))
    for row in x:
        i, o, f, g = np.split(rounded_rows(row) @ w + rounded_rows(h) @ r, 4, axis=1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
        yield h


@pytest.mark.parametrize("per_column", [False, True])
def test_a_quantised_lstm_rounds_each_row_of_its_inputs_and_states(per_column):
    random = np.random.default_rng(0)
    # With more than 7 bits, ONNX Runtime's products saturate on AVX2.
    w, r = (random.integers(-64, 64, (2, rows, 20), np.int8) for rows in (6, 5))
    scales = random.uniform(0.003, 0.008, (2, 2, 20 if per_column else 1)).astype(np.float32)
    given = scales if per_column else scales[..., 0]
    zero, x = np.zeros(given[0].shape, np.int8), random.uniform(-1, 1, (4, 3, 6)).astype(np.float32)

    def layer(kind, *operands):
        graph = Graph()
        first = graph.input("x", "float32", ["steps", "batch", 6])
        attributes = {"hidden_size": 5, "direction": "bidirectional"}
        return graph.finish(*graph.node(kind, [first, *operands], attributes, 3))

    quantised = layer(
        "com.microsoft.DynamicQuantizeLSTM", w, r, *[""] * 5, given[0], zero, given[1], zero
    )
    results = list(frit.load(quantised).run({"x": x}).values())
    for direction, order in enumerate([slice(None), slice(None, None, -1)]):
        matrices = w[direction] * scales[0, direction], r[direction] * scales[1, direction]
        expected = list(lstm_of_rounded_rows(x[order], *matrices))
        np.testing.assert_allclose(results[0][order, direction], expected, atol=1e-5)
    # ONNX Runtime gives all the rows one scale.
    for actual, wanted in zip(results, onnx_runtime(quantised)({"x": x}).values(), strict=True):
        np.testing.assert_allclose(actual, wanted, atol=0.02)


def test_quantised_attention_matches_onnx_runtime():
    random, graph = np.random.default_rng(0), Graph()
    weight = random.integers(-60, 60, (8, 24), np.int8)
    bias, scales = random.uniform(0.005, 0.02, (2, 24)).astype(np.float32)
    operands = [graph.input("x", "uint8", [2, "n", 8]), weight, bias, np.float32(0.01), scales]
    operands += [np.int32([5, 3]), np.uint8(100), np.zeros(24, np.int8)]
    model = graph.finish(graph.op("com.microsoft.QAttention", *operands, num_heads=2))
    inputs = {"x": random.integers(0, 200, (2, 5, 8), np.uint8)}
    assert_outputs_match(frit.load(model).run(inputs), onnx_runtime(model)(inputs))


def random_bytes(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def check_against_onnx_runtime(kind, x, operands, attributes, results=1):
    """`x` is the one input, and takes the place of None among the operands."""
    graph = Graph(21)
    name = graph.input("x", x.dtype, ["n", *x.shape[1:]])
    operands = [name if operand is None else operand for operand in operands]
    contents = graph.finish(*graph.node(f"com.microsoft.{kind}", operands, attributes, results))
    assert_outputs_match(frit.load(contents).run({"x": x}), onnx_runtime(contents)({"x": x}))


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("length", [32, 48, 88])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gathering_decodes_the_rows_of_a_packed_table(bits, length, has_zero_points):
    blocks = -(-length // 16)
    scales = RANDOM.uniform(0.1, 1, (9, blocks)).astype(np.float32)
    operands = [random_bytes(9, length * bits // 8), None, scales]
    operands += [random_bytes(9, -(-blocks * bits // 8))] * has_zero_points
    indices = np.array([[0, 8, -9], [-1, 3, 3]])
    attributes = {"bits": bits, "block_size": 16}
    check_against_onnx_runtime("GatherBlockQuantized", indices, operands, attributes)


def test_gathering_from_a_packed_table_gives_zeros_out_of_range():
    table, scales = np.full((3, 8), 0x99, np.uint8), np.ones((3, 1), np.float32)
    indices = np.array([3, -4, 2])
    rows = frit.ops.call(
        "com.microsoft.GatherBlockQuantized", table, indices, scales, block_size=16
    )
    np.testing.assert_array_equal(rows, np.outer([0, 0, 1], np.ones(16)))


@pytest.mark.parametrize("dtype", ["int4", "float8_e4m3fn"])
@pytest.mark.parametrize("shape", [(2, 2), (9, 2), (8, 1), (8, 3)], ids=str)
def test_gathering_refuses_scales_that_do_not_fit_a_narrow_table(dtype, shape):
    operands = np.ones((8, 32), dtype), np.array([7]), np.ones(shape, np.float32)
    with pytest.raises(frit.InputError, match=r"fit its result|a scale for each block"):
        frit.ops.call("com.microsoft.GatherBlockQuantized", *operands, block_size=16)


def test_gathering_refuses_bits_that_are_not_the_tables():
    operands = np.ones((8, 32), "int4"), np.array([7]), np.ones((8, 2), np.float32)
    with pytest.raises(frit.Error, match="needs 4 bits"):
        frit.ops.call("com.microsoft.GatherBlockQuantized", *operands, block_size=16, bits=8)


@pytest.mark.parametrize("codes", [0, 1])
def test_a_product_with_4_bit_codes(codes):
    attributes = {"K": 37, "N": 21, "block_size": 32, "quant_type": codes}
    scales = RANDOM.uniform(0.1, 1, 25).astype(np.float32)
    x = RANDOM.standard_normal((2, 3, 37), np.float32)
    check_against_onnx_runtime("MatMulBnb4", x, [None, random_bytes(389), scales], attributes)


@pytest.mark.parametrize("has_segments", [False, True])
def test_an_embedding_with_quantised_tables(has_segments):
    ids = RANDOM.integers(0, 2, (2, 5), np.int32)
    tables = [random_bytes(*shape) for shape in [(7, 24), (6, 24), (2, 24), (24,), (24,)]]
    scales, zero_points = list(RANDOM.uniform(0.01, 0.02, 5).astype(np.float32)), [*random_bytes(5)]
    if not has_segments:
        tables[2] = scales[2] = zero_points[2] = ""
    mask = np.int32([[1, 1, 1, 0, 0], [1] * 5])
    operands = [None, None if has_segments else "", *tables, mask, *scales, *zero_points]
    check_against_onnx_runtime("QEmbedLayerNormalization", ids, operands, {}, results=2)


@pytest.mark.parametrize(
    "zero_point", [np.uint8(0), np.uint8(7), np.int8(-128), np.int8(-3), np.int8(126)]
)
def test_quantising_after_a_quantised_operator_rounds_ties_to_even_and_saturates(zero_point):
    graph = Graph(21)
    real = graph.op("DequantizeLinear", graph.input("x", "int8", ["n"]), np.float32(0.5))
    y = graph.op("Mul", real, graph.input("factor", "float32", []))
    model = frit.load(graph.finish(graph.op("QuantizeLinear", y, np.float32(1), zero_point)))
    x, limits = np.arange(-128, 128, dtype=np.int8), np.iinfo(zero_point.dtype)
    for factor in [1, 7, 1e30]:
        expected = np.clip(np.rint(x * 0.5 * factor) + int(zero_point), limits.min, limits.max)
        np.testing.assert_array_equal(*model.run({"x": x, "factor": factor}).values(), expected)
    for nan in np.uint32([0x7FC00000, 0x7FC000C8, 0xFFFFFFFF]).view(np.float32):
        np.testing.assert_array_equal(*model.run({"x": x, "factor": nan}).values(), 0)


@pytest.mark.parametrize(("of_x", "of_w", "value"), [(1e20, 1e20, 0), (1e-22, 2e-23, 100)])
def test_the_product_of_two_scales_neither_overflows_nor_underflows(of_x, of_w, value):
    graph = Graph(21)
    x = graph.op("DequantizeLinear", graph.input("x", "uint8", ["n", 40]), np.float32(of_x))
    w = graph.op("DequantizeLinear", np.full((40, 40), 100, np.int8), np.float32(of_w))
    model = frit.load(graph.finish(graph.op("MatMul", x, w)))
    (y,) = model.run({"x": np.full((2, 40), value, np.uint8)}).values()
    np.testing.assert_allclose(y, 40 * value * of_x * 100 * of_w, rtol=1e-4)


def test_a_pool_of_an_empty_axis_of_bytes_gives_minus_infinity():
    graph = Graph(21)
    x = graph.op("DequantizeLinear", graph.input("x", "uint8", [1, 2, "n"]), np.float32(1))
    y = graph.op("MaxPool", x, kernel_shape=[3], pads=[1, 1], strides=[2], ceil_mode=1)
    (result,) = frit.load(graph.finish(y)).run({"x": np.zeros((1, 2, 0), np.uint8)}).values()
    assert result.tolist() == [[[-np.inf], [-np.inf]]]


@pytest.mark.parametrize("kind", ["Relu", "Concat", "Add"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32"])
def test_requantising_wide_integers_or_bytes_whose_zero_point_is_data(dtype, kind):
    graph = Graph(21)
    x, zero_point = graph.input("x", dtype, ["n", 40]), graph.input("zero", dtype, [])
    real = graph.op("DequantizeLinear", x, np.float32(0.5), zero_point)
    operands = [real, np.float32(3)] if kind == "Add" else [real]
    y = graph.op(kind, *operands, **({"axis": 1} if kind == "Concat" else {}))
    model = frit.load(graph.finish(graph.op("QuantizeLinear", y, np.float32(0.25))))
    values, zero = (
        np.arange(200, dtype=dtype).reshape(5, 40),
        np.array(20 * (dtype != "int32"), dtype),
    )
    expected = np.clip(2 * (values.astype(int) - int(zero)) + 12 * (kind == "Add"), 0, 255)
    np.testing.assert_array_equal(*model.run({"x": values, "zero": zero}).values(), expected)


def test_a_window_with_wide_padding_makes_no_padded_copy():
    graph, x = Graph(21), RANDOM.standard_normal((1, 32, 8, 8), np.float32)
    image, w = (
        graph.input("x", "float32", x.shape),
        RANDOM.standard_normal((32, 1, 5, 5), np.float32),
    )
    y = graph.op("Conv", image, w, group=32, dilations=[300] * 2, pads=[600] * 4)
    (result,) = frit.load(graph.finish(y), memory_limit=1 << 20).run({"x": x}).values()
    np.testing.assert_allclose(result, x * w[:, :, 2:3, 2], rtol=1e-6)
