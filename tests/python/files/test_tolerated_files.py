"""Files that are not valid ONNX, but that ONNX Runtime runs or writes."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import frit
from graphs import Graph, parse
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime

IMAGE = np.random.default_rng(0).normal(size=(2, 3, 4, 5)).astype(np.float32)
LEVELS = onnxruntime.GraphOptimizationLevel


def of_an_image(node, opset=8):
    constants = "int64[1] one = {1}, int64[1] last = {-1}, int64[3] again = {0, -4, 0}"
    return parse(f"(float[n, c, h, w] x) => (float[] y) <{constants}> {{ y = {node} }}", opset)


def assert_as_in_onnx_runtime(model, inputs):
    """Frit agrees with ONNX Runtime, and both agree on the file that Frit saves."""
    expected = onnx_runtime(model)(inputs)
    assert_outputs_match(frit.load(model).run(inputs), expected)
    saved = frit.load_graph(model).to_bytes()
    assert_outputs_match(frit.load(saved).run(inputs), expected)
    assert_outputs_match(onnx_runtime(saved)(inputs), expected)


@pytest.mark.parametrize(
    "node",
    [
        "Affine(x)",
        "Affine<alpha = 2.5, beta = -1.0>(x)",
        "Crop<border = [1, 0, 2, 1]>(x)",
        "Crop<border = [3, 2, 2, 2]>(x)",
        "Crop<border = [1, 2, 9, 9], scale = [2, 3]>(x)",
        "DynamicSlice(x, one, last)",
        "DynamicSlice(x, one, last, last)",
        "ImageScaler<scale = 0.5, bias = [1.0, -2.0, 3.0]>(x)",
        "MeanVarianceNormalization(x)",
        "MeanVarianceNormalization<across_channels = 1>(x)",
        "MeanVarianceNormalization<normalize_variance = 0>(x)",
        "MeanVarianceNormalization<across_channels = 1, normalize_variance = 0>(x)",
        "MemcpyFromHost(x)",
        "MemcpyToHost(x)",
        "ParametricSoftplus<alpha = 2.0, beta = -0.5>(x)",
        "Scale<scale = 3.0>(x)",
        "ScaledTanh<alpha = 2.0, beta = 0.5>(x)",
        "ThresholdedRelu<alpha = 0.5>(x)",
    ],
)
def test_an_experimental_operator_runs_and_is_saved_as_standard_ones(node):
    assert_as_in_onnx_runtime(of_an_image(node), {"x": IMAGE})


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Affine<gamma = 1.0>(x)", "unknown attribute 'gamma'"),
        ("Affine(x, x)", "too many inputs"),
        ("Crop<border = [1, 1]>(x)", "four sizes"),
        ("Crop<border = [0, 0, -1, 0]>(x)", "four sizes"),
        ("Crop<border = [3, 0, 3, 0]>(x)", r"\(Crop\)"),
        ("Crop<border = [3, 0, 0, 0], scale = [2, 3]>(x)", r"\(Crop\)"),
        ("ImageScaler<bias = [1.0]>(x)", r"\(ImageScaler\)"),
        ("ScaledTanh<beta = 1.0>(x)", "lacks its attribute 'alpha'"),
    ],
)
def test_an_experimental_operator_that_does_not_fit_is_refused(node, message):
    with pytest.raises((frit.ModelError, frit.InputError), match=message):
        frit.load(of_an_image(node)).run({"x": IMAGE})


@pytest.mark.parametrize(
    ("node", "opset"), [("Squeeze<axes = [0, 0]>(x)", 11), ("Squeeze(x, again)", 13)]
)
def test_squeeze_may_name_an_axis_twice(node, opset):
    assert_as_in_onnx_runtime(of_an_image(node, opset), {"x": IMAGE[:1]})


def test_external_data_with_a_length_of_0_has_the_tensor_s_length(tmp_path):
    model = onnx.load_from_string(of_an_image("Add(x, w)"))
    w = model.graph.initializer.add(
        name="w", data_type=TensorProto.FLOAT, dims=[5], data_location=TensorProto.EXTERNAL
    )
    for key, value in {"location": "data.bin", "offset": "8", "length": "0"}.items():
        w.external_data.add(key=key, value=value)
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    (tmp_path / "data.bin").write_bytes(np.arange(9, dtype=np.float32).tobytes())
    assert_outputs_match(frit.load(path).run({"x": IMAGE}), onnx_runtime(path)({"x": IMAGE}))
    (tmp_path / "data.bin").write_bytes(bytes(20))
    with pytest.raises(frit.ModelError):
        frit.load(path)


def rotary(pairs, sizes):
    graph = Graph(13)
    operands = [graph.input("x", "float32", sizes), np.int64([[1, 4, 2]])]
    operands += list(np.random.default_rng(pairs).normal(size=(2, 5, pairs)).astype(np.float32))
    kind = "com.microsoft.RotaryEmbedding"
    return graph.finish(graph.op(kind, *operands, rotary_embedding_dim=4, num_heads=2))


@pytest.mark.parametrize("shape", [(1, 2, 3, 8), (1, 3, 16)])
@pytest.mark.parametrize("is_symbolic", [False, True])
def test_a_partial_rotation_may_have_tables_for_whole_heads(shape, is_symbolic):
    inputs = {"x": IMAGE.ravel()[:48].reshape(shape)}
    sizes = [None] * len(shape) if is_symbolic else shape
    assert_as_in_onnx_runtime(rotary(4, sizes), inputs)
    for pairs in [1, 3, 5]:
        with pytest.raises((frit.ModelError, frit.InputError), match="a cosine for each pair"):
            frit.load(rotary(pairs, sizes)).run(inputs)


def convolution_with(kind, **attributes):
    graph = Graph(14)
    weights = np.random.default_rng(1).normal(size=(16, 3, 3, 3)).astype(np.float32)
    x = graph.input("x", "float32", IMAGE.shape)
    if kind == "FusedConv":
        return graph.finish(graph.op("com.microsoft.FusedConv", x, weights, **attributes))
    return graph.finish(graph.op(kind, graph.op("Conv", x, weights)))


def saved_by_onnx_runtime(model, level, path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 4
    onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return onnx.load(path)


@pytest.mark.parametrize("attributes", [{}, {"activation_params": [1 / 6, 0.5]}])
def test_a_fused_convolution_may_end_in_hard_swish(attributes):
    model = convolution_with("FusedConv", activation="HardSwish", **attributes)
    assert_as_in_onnx_runtime(model, {"x": IMAGE})


def test_a_file_for_one_cpu_is_refused_with_a_remedy_that_works(tmp_path):
    model, path = convolution_with("HardSwish"), tmp_path / "saved.onnx"
    saved = saved_by_onnx_runtime(model, LEVELS.ORT_ENABLE_ALL, path)
    # On some CPUs ONNX Runtime has no such layout.
    if not any(node.domain == "com.microsoft.nchwc" for node in saved.graph.node):
        saved.graph.node[0].domain = "com.microsoft.nchwc"
        saved.opset_import.append(helper.make_opsetid("com.microsoft.nchwc", 1))
    with pytest.raises(
        frit.UnsupportedError, match=r"\n  ONNX Runtime.*CPU that saved it.*ORT_ENABLE_EXTENDED"
    ):
        frit.load(saved.SerializeToString())
    saved_by_onnx_runtime(model, LEVELS.ORT_ENABLE_EXTENDED, path)
    inputs = {"x": IMAGE}
    assert_outputs_match(frit.load(path).run(inputs), onnx_runtime(model)(inputs), MODEL_TOLERANCE)
