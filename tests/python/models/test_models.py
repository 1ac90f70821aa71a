"""Whole models against ONNX Runtime, each compiled once for all sizes."""

import numpy as np
import onnx
import onnxruntime
import pytest

import frit
import models
import tiny_transformer
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime


@pytest.fixture(scope="module")
def transformer():
    return tiny_transformer.build_model().SerializeToString()


@pytest.mark.parametrize("optimize", [True, False], ids=["optimized", "plain"])
def test_tiny_transformer(transformer, optimize):
    model, oracle = frit.load(transformer, optimize=optimize), onnx_runtime(transformer)
    for batch, length in [(1, 1), (1, 16), (4, 4), (3, 37), (8, 128), (1, 512)]:
        inputs = tiny_transformer.make_inputs(batch, length)
        assert_outputs_match(model.run(inputs), oracle(inputs), MODEL_TOLERANCE)
    assert model.stats.compilations == 1


def test_any_thread_count_gives_the_same_bits(transformer):
    inputs = tiny_transformer.make_inputs(5, 99)
    one, *others = (frit.load(transformer, threads=n).run(inputs)["hidden"] for n in [1, 2, 3])
    for other in others:
        np.testing.assert_array_equal(other, one)


def test_the_example_reports_one_compilation_for_all_its_sizes(capsys):
    tiny_transformer.main()
    rows = capsys.readouterr().out.split("compilations so far\n")[1].splitlines()
    assert [row.split()[-1] for row in rows] == ["1"] * 5


def test_resnet50():
    contents = models.random_resnet50().SerializeToString()
    model, oracle = frit.load(contents), onnx_runtime(contents)
    for batch in [1, 2, 5]:
        inputs = models.resnet_inputs(batch)
        expected = oracle(inputs)
        assert 0.3 < expected["logits"].std() < 10, "the tolerance needs logits of a usual size"
        assert_outputs_match(model.run(inputs), expected, MODEL_TOLERANCE)
    assert model.stats.compilations == 1


@pytest.mark.full
def test_minilm():
    path = models.minilm_path()
    model, oracle = frit.load(path), onnx_runtime(path)
    sizes = [(batch, length) for batch in range(1, 9) for length in [1, 2, 7, 16, 33]]
    sizes += [(1, 127), (8, 128), (3, 129), (2, 255), (1, 384), (2, 511), (1, 512), (8, 512)]
    for batch, length in sizes:
        for padded in [False, True]:
            inputs = models.minilm_inputs(batch, length, padded=padded)
            context = f"at {batch}x{length}, {padded=}"
            assert_outputs_match(model.run(inputs), oracle(inputs), MODEL_TOLERANCE, context)
            assert model.stats.launches <= 60, context
    assert model.stats.compilations == 1


@pytest.mark.full
def test_minilm_as_onnx_runtime_rewrites_it(tmp_path):
    path = tmp_path / "rewritten.onnx"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(models.minilm_path(), options, ["CPUExecutionProvider"])
    assert any(node.domain == "com.microsoft" for node in onnx.load(path).graph.node)

    model, oracle = frit.load(path), onnx_runtime(path)
    for batch, length in [(1, 1), (1, 16), (3, 37), (8, 128)]:
        inputs = models.minilm_inputs(batch, length, padded=True)
        assert_outputs_match(model.run(inputs), oracle(inputs), MODEL_TOLERANCE)
        assert model.stats.launches <= 60
    assert model.stats.compilations == 1
