"""Subnormal weights count as zeros, and with `flush_subnormals` all subnormal values do."""

from pathlib import Path

import numpy as np
import pytest

import frit
import frit.onnxruntime as ort
from graphs import Graph, parse, with_constants

TINY = np.float32(1e-40)
# The product of this and TINY is an ordinary number, which shows whether TINY counted.
HUGE = np.float32(1e30)
HALVES = parse("(float[n] x) => (float[n] y) <float half = {0.5}> { y = Mul(x, half) }")


def weights_of(largest):
    """Only the last column has a weight that is not subnormal."""
    weights = np.full((16, 16), TINY)
    weights[0, -1] = largest
    return weights


def first_result(kind, weights, *, also_output=False, **options):
    graph = Graph()
    shape = (1, 16, 1, 1) if kind.startswith("Conv") else (1, 16)
    constant = graph.constant(weights.reshape(16, *shape[1:]))
    outputs = [graph.op(kind, graph.input("x", "float32", shape), constant)]
    outputs += [graph.op("Identity", constant)] * also_output
    results = frit.load(graph.finish(*outputs), **options).run({"x": np.full(shape, HUGE)})
    assert not also_output or np.array_equal(results[outputs[1]], weights)
    return results[outputs[0]].ravel()[1]


@pytest.mark.parametrize("kind", ["MatMul", "Gemm", "Conv", "ConvTranspose"])
def test_subnormal_weights_beside_ordinary_ones_are_zeros(kind):
    assert first_result(kind, weights_of(1)) == 0
    kept = first_result(kind, weights_of(1), disable_passes=["flush-weights"])
    assert kept == pytest.approx(16 * float(HUGE * TINY), rel=1e-5, abs=0)


def test_weights_behind_views_are_flushed_too():
    graph = Graph()
    viewed = graph.op("Flatten", graph.op("Unsqueeze", weights_of(1), [2]))
    viewed = graph.op("Transpose", graph.op("Slice", viewed, [1], [9]))
    source = graph.finish(graph.op("MatMul", graph.input("x", "float32", [1, 16]), viewed))
    (y,) = frit.load(source).run({"x": np.full((1, 16), HUGE)}).values()
    np.testing.assert_array_equal(y, np.zeros((1, 8)))


def test_a_tensor_of_tiny_weights_keeps_them():
    assert first_result("MatMul", weights_of(1e-35)) > 0


def test_weights_that_something_else_reads_are_kept():
    assert first_result("MatMul", weights_of(1), also_output=True) > 0


def test_a_factor_of_an_elementwise_product_is_kept():
    assert first_result("Mul", weights_of(1)) > 0


@pytest.mark.parametrize("threads", [1, 2])
def test_the_option_flushes_operands_and_results_on_every_thread(threads):
    x = np.tile(np.float32([TINY, np.finfo(np.float32).tiny, 3]), 200_000)
    flushing, keeping = (
        frit.load(HALVES, threads=threads, flush_subnormals=on) for on in (True, False)
    )
    np.testing.assert_array_equal(flushing.run({"x": x})["y"], np.where(x == 3, 1.5, 0))
    np.testing.assert_array_equal(keeping.run({"x": x})["y"], x / 2)
    assert TINY / 2 > 0, "the caller has its own mode back"


@pytest.mark.parametrize("options", [{}, {"max_variants": 1}, {"optimize": False}], ids=str)
@pytest.mark.parametrize("flushes", [False, True])
def test_guards_and_folding_agree_with_kernels(flushes, options):
    source = with_constants(
        """(float x) => (bool c, float y, float z) <float zero = {0}> {
            c = Greater(x, zero)
            y = If(c) <then_branch = a() => (float u) { u = Constant<value_float = 1.0>() },
                       else_branch = b() => (float v) { v = Constant<value_float = 2.0>() }>
            z = Mul(tiny, huge)
        }""",
        tiny=TINY,
        huge=HUGE,
    )
    model = frit.load(source, flush_subnormals=flushes, **options)
    for x in [1, TINY, 0, TINY]:
        is_positive = x > (TINY if flushes else 0)
        expected = [is_positive, 1 if is_positive else 2, 0 if flushes else TINY * HUGE]
        assert list(model.run({"x": np.array(x, np.float32)}).values()) == expected


def test_a_compiled_folder_holds_flushed_weights_once(command):
    graph, weights = Graph(), np.ones((512, 512), np.float32)
    weights[3, 4] = TINY
    x = graph.input("x", "float32", ["n", 512])
    source = graph.finish(graph.op("MatMul", x, graph.op("Transpose", weights)))
    command("compile model.onnx --cache-dir compiled", source)
    assert sum(path.stat().st_size for path in Path("compiled").rglob("*")) < 1.5 * weights.nbytes


def test_onnx_runtimes_entry_is_the_option():
    options = ort.SessionOptions()
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    inputs = {"x": np.float32([TINY])}
    assert ort.InferenceSession(HALVES, options).run(None, inputs)[0] == 0
    assert ort.InferenceSession(HALVES).run(None, inputs)[0] == TINY / 2
