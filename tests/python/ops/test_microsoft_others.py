"""Distances, hashes and images with their channels last, against ONNX Runtime."""

import numpy as np
import pytest

import frit
from graphs import numbered, one_node
from oracles import assert_outputs_match, onnx_runtime

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.integers(0, 256, (2, 7, 6, 4), np.uint8)


def check(op, inputs, **attributes):
    file = one_node(f"com.microsoft.{op}", inputs, **attributes)
    assert_outputs_match(
        frit.load(file).run(numbered(inputs)), onnx_runtime(file)(numbered(inputs))
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_distances(metric, dtype):
    check("CDist", [RANDOM.normal(size=(n, 9)).astype(dtype) for n in [5, 21]], metric=metric)


@pytest.mark.parametrize("attributes", [{}, {"positive": 0, "seed": 42}])
@pytest.mark.parametrize(
    "dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64", object]
)
def test_hashes(dtype, attributes):
    words = [("éa" * 5)[:length] for length in range(10)]
    check("MurmurHash3", [np.array(words if dtype is object else range(10), dtype)], **attributes)


def test_a_pool_with_the_channels_last():
    check("NhwcMaxPool", [IMAGE], kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0])


@pytest.mark.parametrize("channels_last", [0, 1])
def test_a_convolution_with_the_channels_at_either_end(channels_last):
    image = IMAGE if channels_last else IMAGE.transpose(0, 3, 1, 2).copy()
    filters = RANDOM.integers(0, 256, (6, 2, 3, 3), np.uint8)
    grid = [np.array(1, np.float32), np.array(128, np.uint8)]
    result = [np.array(1021, np.float32), grid[1]]
    operands = [image, *grid, filters, *grid, *result, np.arange(6, dtype=np.int32)]
    check("QLinearConv", operands, group=2, pads=[1, 0, 1, 1], channels_last=channels_last)
