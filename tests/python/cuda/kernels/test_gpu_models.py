"""Whole models on a GPU against ONNX Runtime, each compiled once for all sizes."""

import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

import frit
import models
import tiny_transformer
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime
from zoo.catalog import CATALOG


def checker(source, tolerance=MODEL_TOLERANCE, original=None):
    """Gives the model, and a function that runs it and compares."""
    model, oracle = frit.load(source, device="cuda"), onnx_runtime(original or source)

    def run(inputs):
        outputs = model.run(inputs)
        assert_outputs_match(outputs, oracle(inputs), tolerance)
        return outputs

    return model, run


def test_tiny_transformer():
    model, run = checker(tiny_transformer.build_model().SerializeToString())
    for batch, length in [(1, 1), (1, 16), (3, 37)]:
        run(tiny_transformer.make_inputs(batch, length))
    assert model.stats.compilations == 1


@pytest.mark.full
def test_resnet50_on_small_images():
    proto = models.random_resnet50()
    for size, name in zip(proto.graph.input[0].type.tensor_type.shape.dim[2:], "hw", strict=True):
        size.dim_param = name
    (pool,) = (node for node in proto.graph.node if node.op_type == "AveragePool")
    pool.CopyFrom(onnx.helper.make_node("GlobalAveragePool", pool.input, pool.output))
    model, run = checker(proto.SerializeToString())
    for size in [(1, 32, 32), (2, 40, 33), (1, 64, 64)]:
        run(models.resnet_inputs(*size))
    assert model.stats.compilations == 1


@pytest.mark.full
@pytest.mark.download
@pytest.mark.parametrize("is_float16", [False, True])
def test_minilm(is_float16):
    path = models.minilm_path()
    if is_float16:
        halves = convert_float_to_float16(onnx.load(path), keep_io_types=True)
        model, run = checker(halves.SerializeToString(), {"rtol": 2e-2, "atol": 2e-2}, path)
    else:
        model, run = checker(path)
    for batch, length in [(1, 1), (1, 16), (3, 37), (1, 130)]:
        run(models.minilm_inputs(batch, length, padded=True))
        assert model.stats.launches <= 60
    assert model.stats.compilations == 1


@pytest.mark.full
@pytest.mark.download
def test_a_decoder_with_its_cache():
    entry = CATALOG["distilgpt2"]
    model, run = checker(entry.path(), {"rtol": 1e-3, "atol": 1e-3})
    for size in [(1, 7), (2, 3)]:
        entry.workload(run, size)
    assert model.stats.compilations == 1
