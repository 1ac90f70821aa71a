"""DequantizePacked in every format, alone and as the weight of a product."""

import re

import numpy as np
import pytest
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import frit
from graphs import FLOATS, onnx_type
from operator_case import f32, op, tensor
from oracles import assert_outputs_match

every_format = pytest.mark.parametrize("name", GGUF_FORMATS)


def dequantized(payload, name, shape, **attributes):
    return op("DequantizePacked", payload, format=name, shape=shape, opset=29, **attributes)


def decoded(payload, name):
    """Each block's elements, according to onnx.reference."""
    size, block_bytes = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    case = dequantized(payload.ravel(), name, [payload.size // block_bytes, size])
    (result,) = case.oracle()({}).values()
    return result


def random_blocks(name, count):
    _, block_bytes = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    return np.random.default_rng(count).integers(0, 256, (count, block_bytes), np.uint8)


def weight(name, rows, depth):
    """The bytes and the elements of a matrix, made of random blocks with small scales."""
    blocks = random_blocks(name, 200)
    elements = decoded(blocks, name)
    smallest = np.argsort(np.abs(elements).max(1))[:40]
    picks = np.random.default_rng(0).choice(smallest, rows * depth // elements.shape[1])
    return blocks[picks].ravel(), elements[picks].reshape(rows, depth)


@every_format
@pytest.mark.parametrize("optimize", [True, False])
def test_any_bytes_give_exactly_the_reference_s_numbers(name, optimize):
    blocks = random_blocks(name, 300)
    blocks[:256, 0] = np.arange(256)  # every scale, in the formats whose scale is one byte
    expected = decoded(blocks, name)
    case = dequantized(tensor("uint8", "a"), name, list(expected.shape))
    (actual,) = frit.load(case.model({}), optimize=optimize).run({"x0": blocks.ravel()}).values()
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_result_is_rounded_once_to_its_dtype(dtype):
    payload, elements = weight("gguf:q6_k", 2, 512)
    case = dequantized(payload, "gguf:q6_k", [2, 1, 512], output_dtype=onnx_type(dtype))
    (actual,) = frit.load(case.model({})).run({}).values()
    np.testing.assert_array_equal(actual, elements[:, None].astype(dtype), strict=True)


def product(payload, name, shape):
    weights = dequantized(payload, name, shape)
    return op("Gemm", f32("b", shape[1]), weights, transB=1, opset=29).model({})


def check_product_in_one_launch(name, **options):
    payload, elements = weight(name, 149, 512)
    model = frit.load(product(payload, name, elements.shape), **options)
    for rows in [1, 50]:
        x = np.random.default_rng(rows).normal(size=(rows, 512)).astype(np.float32)
        (actual,) = model.run({"x0": x}).values()
        error = np.abs(actual - x.astype(float) @ elements.T)
        assert (error <= 1e-5 * (np.abs(x) @ np.abs(elements).T)).all()
        assert model.stats.launches == 1


@every_format
def test_a_product_decodes_the_weight_as_it_reads(name):
    check_product_in_one_launch(name)


@pytest.mark.parametrize(
    ("name", "bits"),
    [("q1_0", 1.125), ("q4_0", 4.5), ("q4_k", 6), ("q6_k", 10), ("iq2_xs", 6), ("mxfp4", 5)],
)
def test_a_product_s_weight_stays_narrow(name, bits, command):
    payload, elements = weight(f"gguf:{name}", 256, 512)
    model = product(payload, f"gguf:{name}", elements.shape)
    kernels = command("explain model.onnx --dump kernels", model).stdout
    inputs = re.findall(r"input (\w+)\[(\d+)\]", kernels)
    stored = sum(np.dtype(dtype).itemsize * int(size) for dtype, size in inputs)
    assert 8 * stored / elements.size == bits


def test_other_readers_get_the_same_weight():
    payload, _ = weight("gguf:q4_k", 100, 256)
    table = dequantized(payload, "gguf:q4_k", [100, 256])
    for case in [
        op("Gather", table, tensor("int64", "b"), opset=29),
        op("MatMul", f32("b", 100), table, opset=29),
        op("MatMul", f32("a", "b", 256), op("Transpose", table), opset=29),
    ]:
        inputs = case.draw({"a": 2, "b": 3})
        assert_outputs_match(frit.load(case.model({})).run(inputs), case.oracle()(inputs))


@pytest.mark.parametrize("shape", [[0, 32], [3, 0]])
def test_a_weight_may_be_empty(shape):
    empty = dequantized(np.zeros(0, np.uint8), "gguf:q4_0", shape)
    case = op("Gemm", f32(2, shape[1]), empty, transB=1, opset=29)
    (actual,) = frit.load(case.model({})).run(case.draw({})).values()
    np.testing.assert_array_equal(actual, np.zeros((2, shape[0]), np.float32), strict=True)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"format": "gguf:Q4_0"}, "unknown format 'gguf:Q4_0'"),
        ({"shape": [2, 16]}, "multiple of 32, not 16"),
        ({"shape": [-1, 32]}, "has -1 in its shape"),
        ({"shape": [2, 32]}, "36"),
        ({"output_dtype": "int32"}, "float output_dtype"),
    ],
)
def test_attributes_that_do_not_fit_are_refused(attributes, message):
    given = {"format": "gguf:q4_0", "shape": [32]} | attributes
    with pytest.raises(frit.Error, match=message):
        frit.ops.dequantize_packed(np.zeros(18, np.uint8), **given)
