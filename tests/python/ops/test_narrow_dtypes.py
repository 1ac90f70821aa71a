"""The 8-bit and smaller dtypes, against ml_dtypes and onnx.reference."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import frit
import graphs
from graphs import FLOATS_8, NARROW, NARROW_FLOATS, NARROW_INTEGERS
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_reference

DEVICES = ["cpu", "cuda"]
SIGNED_FLOATS = [name for name in NARROW_FLOATS if name != "float8_e8m0fnu"]


def info(dtype):
    return (ml_dtypes.iinfo if dtype in NARROW_INTEGERS else ml_dtypes.finfo)(dtype)


def every_value(dtype):
    return np.arange(2 ** info(dtype).bits, dtype=np.uint8).view(dtype)


def cast(x, dtype, device="cpu", **attributes):
    graph = graphs.Graph(28)
    y = graph.op("Cast", graph.input("x", x.dtype, ["n"]), to=graphs.onnx_type(dtype), **attributes)
    return frit.load(graph.finish(y), device=device).run({"x": x})[y]


def hard_numbers(dtype, source):
    """Each value, each tie between two values, their neighbours, and what lies beyond them all."""
    values = np.unique(every_value(dtype).astype(float))
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2, [0, 1e-40, 1e30]])
    with np.errstate(over="ignore"):
        points = points.astype(source)
    near = [points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)]
    points = np.concatenate([*near, np.array([np.inf, np.nan], source)])
    return np.concatenate([points, -points])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", NARROW)
def test_every_code_is_widened_exactly(dtype, device):
    codes = every_value(dtype)
    wide, expected = cast(codes, "float32", device), codes.astype(np.float32)
    np.testing.assert_array_equal(wide, expected)
    np.testing.assert_array_equal(np.signbit(wide[wide == 0]), np.signbit(expected[wide == 0]))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("dtype", SIGNED_FLOATS)
def test_a_float_rounds_to_the_nearest_even_code(dtype, saturate, device):
    x = hard_numbers(dtype, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        expected = numpy_helper.saturate_cast(x, np.dtype(dtype)) if saturate else x.astype(dtype)
    narrow = cast(x, dtype, device, saturate=saturate)
    np.testing.assert_array_equal(narrow.view(np.uint8), expected.view(np.uint8))


def test_a_float64_rounds_only_once():
    """Just above the tie between 1 and 1.125, which is where float32 would put it."""
    assert cast(np.array([1.0625 + 2**-40]), "float8_e4m3fn") == 1.125


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_a_power_of_two_rounds_as_its_mode_says(mode, saturate):
    x = hard_numbers("float8_e8m0fnu", np.float64)
    x = x[np.isfinite(x) & (x >= 2.0**-127)]
    expected = numpy_helper.to_float8e8m0(x, saturate, mode)
    narrow = cast(x, "float8_e8m0fnu", saturate=saturate, round_mode=mode)
    np.testing.assert_array_equal(narrow.view(np.uint8), expected.view(np.uint8))


def test_a_power_of_two_has_the_special_values_of_the_specification():
    x = np.array([0, 1e-44, np.inf, np.nan], np.float32)
    assert cast(x, "float8_e8m0fnu").view(np.uint8).tolist() == [0, 0, 254, 255]
    wild = cast(x, "float8_e8m0fnu", saturate=0, round_mode="nearest")
    assert wild.view(np.uint8).tolist() == [255] * 4


@pytest.mark.parametrize("source", ["int8", "int64", "float32"])
@pytest.mark.parametrize("dtype", NARROW_INTEGERS)
def test_an_integer_wraps_and_a_float_truncates_or_becomes_0(dtype, source):
    x = np.arange(-20, 20, 0.75).astype(source)
    whole = x.astype(np.int64)
    expected = whole.astype(dtype).astype(int)
    if source == "float32":
        expected[expected != whole] = 0
    np.testing.assert_array_equal(cast(x, dtype).astype(int), expected.astype(int))


@pytest.mark.parametrize("dtype", [*SIGNED_FLOATS, *NARROW_INTEGERS])
def test_quantising_saturates(dtype):
    graph = graphs.Graph(28)
    zero = np.full(3, 1 if dtype in NARROW_INTEGERS else 0).astype(dtype)
    scale = np.array([0.5, 0.001, 7], np.float32)
    narrow = graph.op("QuantizeLinear", graph.input("x", "float32", ["n", 3]), scale, zero)
    model = graph.finish(narrow, graph.op("DequantizeLinear", narrow, scale, zero))
    inputs = {"x": np.linspace(-100, 100, 999, dtype=np.float32).reshape(-1, 3)}
    assert_outputs_match(frit.load(model).run(inputs), onnx_reference(model)(inputs))


def product_with_weight(dtype, block_size, depth=256, columns=192, scale_dtype="float32"):
    random = np.random.default_rng(0)
    values = every_value(dtype)
    weight = random.choice(values[np.abs(values.astype(float)) < 100], (depth, columns))
    blocks = (-(-depth // block_size), columns) if block_size else (columns,)
    scales = (2.0 ** random.integers(-9, -5, blocks)).astype(scale_dtype)
    graph = graphs.Graph(28)
    layout = {"axis": 0, "block_size": block_size} if block_size else {}
    wide = graph.op("DequantizeLinear", weight, scales, output_dtype=1, **layout)
    model = graph.finish(graph.op("MatMul", graph.input("x", "float32", ["n", depth]), wide))
    spread = np.repeat(scales, block_size, 0)[:depth] if block_size else scales
    return model, weight.astype(float) * spread.astype(float)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("block_size", [0, 32])
@pytest.mark.parametrize("dtype", [*SIGNED_FLOATS, *NARROW_INTEGERS])
def test_a_product_widens_its_weight_in_registers(dtype, block_size, device):
    file, weight = product_with_weight(dtype, block_size)
    # The call may hold less than the wide weight would take.
    model = frit.load(file, memory_limit=weight.size * 2, device=device, threads=1)
    for rows in [1, 13]:
        x = np.random.default_rng(rows).standard_normal((rows, len(weight)), np.float32)
        (y,) = model.run({"x": x}).values()
        np.testing.assert_allclose(y, x @ weight, **MODEL_TOLERANCE)
    assert model.stats.launches == 1


@pytest.mark.parametrize("depth", [256, 250, 37])
@pytest.mark.parametrize("dtype", ["float4_e2m1fn", "int2", "uint2"])
def test_a_weight_in_blocks_stays_packed(dtype, depth):
    file, weight = product_with_weight(dtype, 32, depth, scale_dtype="float8_e8m0fnu")
    saved = frit.load_graph(file).to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    assert len(saved) < len(file) + 3000
    x = np.random.default_rng(1).standard_normal((3, depth), np.float32)
    for each in [file, saved]:
        (y,) = frit.load(each).run({"x": x}).values()
        np.testing.assert_allclose(y, x @ weight, **MODEL_TOLERANCE)


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize("dtype", NARROW)
def test_an_initializer_is_read_and_saved_bit_for_bit(dtype, is_raw):
    values = every_value(dtype)
    values = np.resize(values[np.isfinite(values.astype(float))], (3, 87))
    tensor = numpy_helper.from_array(values, "y")
    if not is_raw:
        tensor = helper.make_tensor("y", tensor.data_type, values.shape, values)
    model = onnx.load_from_string(graphs.Graph(28).finish("y"))
    model.graph.initializer.append(tensor)
    loaded = frit.load(model)
    (saved,) = onnx.load_from_string(
        frit.load_graph(model.SerializeToString()).to_bytes()
    ).graph.initializer
    for found in [loaded.run({})["y"], numpy_helper.to_array(saved)]:
        assert found.dtype == dtype
        np.testing.assert_array_equal(found.view(np.uint8), values.view(np.uint8))


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_a_guard_reads_a_narrow_condition(dtype):
    graph = frit.Graph()
    x = graph.input("x", "float32", ["n"])
    graph.output("y", frit.cond(graph.input("c", dtype, []), lambda: x + 1, lambda: x - 1))
    model = frit.compile(graph)
    for value in every_value(dtype):
        y = model.run({"c": value, "x": np.zeros(2, np.float32)})["y"]
        assert y[0] == (1 if float(value) != 0 else -1)
        assert model.stats.launches == 1
    assert model.stats.compilations <= 2


@pytest.mark.parametrize("dtype", FLOATS_8)
def test_special_values_are_recognised(dtype):
    codes = every_value(dtype)
    np.testing.assert_array_equal(frit.ops.call("IsNaN", codes), np.isnan(codes.astype(float)))
    np.testing.assert_array_equal(frit.ops.call("IsInf", codes), np.isinf(codes.astype(float)))


def test_arithmetic_on_codes_is_refused():
    codes = every_value("float8_e4m3fn")
    for op in ["Add", "Equal", "Max"]:
        with pytest.raises(frit.UnsupportedError, match="float8_e4m3fn"):
            frit.ops.call(op, codes, codes)
    with pytest.raises(frit.UnsupportedError, match="int4 for its dtype"):
        frit.ops.eye_like(np.zeros((2, 2)), dtype="int4")
    with pytest.raises(frit.InputError, match="mixes"):
        frit.ops.where(True, codes, 1.0)
    with pytest.raises(frit.InputError, match="cannot hold"):
        frit.ops.where(True, frit.Graph().input("x", codes.dtype, [1]), 1.0)


def test_an_8_bit_float_passes_by_dlpack():
    codes = every_value("float8_e5m2")

    class Producer:
        array = frit.to_device(codes, "cuda")
        __dlpack__ = array.__dlpack__
        __dlpack_device__ = array.__dlpack_device__

    wide = frit.ops.cast(Producer(), to="float32").numpy()
    np.testing.assert_array_equal(wide, codes.astype(np.float32))
    with pytest.raises(BufferError, match="under 8 bits"):
        frit.to_device(every_value("int4"), "cuda").__dlpack__()
