"""Frit's definitions of ONNX Runtime's operators, against that runtime's schemas and its files."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.capi._pybind_state import get_all_operator_schema

import frit
import tiny_transformer
from graphs import FLOATS_8, NARROW, Graph
from operator_case import weights
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime

SCHEMAS = {f"{x.domain}.{x.name}".lstrip("."): x for x in get_all_operator_schema()}
NAMES = [info.full_name for info in frit.operators() if info.domain == "com.microsoft"]
every_operator = pytest.mark.parametrize("name", [*NAMES, "SimplifiedLayerNormalization"])

ATTRIBUTE_TYPES = {
    "INT": "integer",
    "INTS": "integers",
    "FLOAT": "real",
    "FLOATS": "reals",
    "STRING": "text",
    "STRINGS": "texts",
}
ARITIES = {
    "Single": {"required", "optional"},
    "Optional": {"optional"},
    "Variadic": {"variadic"},
}
DTYPE_NAMES = {"float": "float32", "double": "float64"}
DTYPE_NAMES |= {
    name.replace("_", "").removesuffix(suffix): name
    for name in NARROW
    for suffix in ["", "fnu", "fn"]
}
# The dtypes below are refused as unsupported.
LACKING_FORMS = {
    "com.microsoft.FusedGemm": {"int32", "int64", "uint32", "uint64"},
    "com.microsoft.GroupQueryAttention": {"int8", "uint8", "float8_e4m3fn"},
    # The schema's text forbids zero points for floats, though its types allow them.
    "com.microsoft.GatherBlockQuantized": {*FLOATS_8, "float4_e2m1fn"},
    "com.microsoft.QMoE": {"float8_e4m3fn", "float8_e8m0fnu"},
}


def default_of(attribute):
    proto = onnx.AttributeProto.FromString(attribute._default_value)
    value = onnx.helper.get_attribute_value(proto) if proto.type else None
    return value.decode() if isinstance(value, bytes) else value


@every_operator
def test_the_attributes_are_the_schemas(name):
    ours = {attribute.name: attribute for attribute in frit.find_operator(name).attributes}
    assert set(ours) == set(SCHEMAS[name].attributes)
    for key, theirs in SCHEMAS[name].attributes.items():
        assert ours[key].type == ATTRIBUTE_TYPES[theirs.type.name], key
        assert theirs.required or not ours[key].is_required, key
        if (default := default_of(theirs)) is not None:
            # A file holds a real as a float32.
            held = np.float32 if isinstance(default, float) else type(default)
            assert held(ours[key].default) == default, key


@every_operator
def test_the_inputs_and_outputs_are_the_schemas(name):
    info, schema = frit.find_operator(name), SCHEMAS[name]
    for ours, theirs in [
        *zip(info.inputs, schema.inputs, strict=True),
        *zip(info.outputs, schema.outputs, strict=True),
    ]:
        assert ours.name.lower() == theirs.name.lower()
        assert ours.arity in ARITIES[theirs.option.name], ours.name


@every_operator
def test_an_input_takes_the_schemas_dtypes(name):
    rows = frit.find_operator(name).rows
    for position, port in enumerate(SCHEMAS[name].inputs):
        names = {kind.removeprefix("tensor(").removesuffix(")") for kind in port.types}
        theirs = {DTYPE_NAMES.get(x, x) for x in names}
        ours = {dtype for row in rows for dtype in row.inputs[position].dtypes}
        assert theirs - ours <= LACKING_FORMS.get(name, set()), port.name


@every_operator
def test_inputs_share_a_dtype_only_where_the_schema_says_so(name):
    """A mix that Frit does not expect would be called invalid, and not unsupported."""
    rows = frit.find_operator(name).rows
    varying = {
        port.typeStr
        for position, port in enumerate(SCHEMAS[name].inputs)
        if len({row.inputs[position].dtypes for row in rows}) > 1
    }
    assert len(varying) <= 1


def operators_in(path):
    return {node.op_type for node in onnx.load(path).graph.node if node.domain == "com.microsoft"}


def optimized(source, path):
    """ONNX Runtime writes every attribute that has a default."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    return path


def layers():
    """A small network in which the optimiser and the quantiser find many of their patterns."""
    g = Graph(17)
    x = g.input("x", "float32", ["n", 4, 6, 6])
    left = g.op("LeakyRelu", g.op("Conv", x, weights(4, 4, 3, 3), weights(4), pads=[1] * 4))
    right = g.op("Conv", x, weights(4, 4, 1, 1))
    right = g.op("Mul", right, g.op("Sigmoid", right))
    chosen = g.op("Where", weights(6, 6) > 0, left, right)
    both = g.op("Concat", g.op("Add", left, x), chosen, axis=1)
    pooled = g.op("AveragePool", both, kernel_shape=[2, 2])
    rows = g.op("Flatten", g.op("GlobalAveragePool", pooled))
    hidden = g.op("Tanh", g.op("Gemm", rows, weights(8, 32), weights(32)))
    return g.finish(g.op("Softmax", g.op("MatMul", hidden, weights(32, 5))))


IMAGES = {"x": np.random.default_rng(0).standard_normal((3, 4, 6, 6), np.float32)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([IMAGES])

    def get_next(self):
        return next(self.batches, None)


def test_what_the_optimiser_saves_runs(tmp_path):
    transformer = tiny_transformer.build_model().SerializeToString()
    for source, inputs in [(layers(), IMAGES), (transformer, tiny_transformer.make_inputs(2, 9))]:
        path = optimized(source, tmp_path / "optimized.onnx")
        assert operators_in(path)
        expected = onnx_runtime(source)(inputs)
        assert_outputs_match(frit.load(path.read_bytes()).run(inputs), expected, MODEL_TOLERANCE)


@pytest.mark.parametrize(
    ("form", "operator"),
    [("dynamic", "DynamicQuantizeMatMul"), ("QOperator", "QLinearWhere"), ("QDQ", "QGemm")],
)
def test_what_the_quantiser_saves_runs(form, operator, tmp_path):
    source, saved = tmp_path / "source.onnx", tmp_path / "quantized.onnx"
    source.write_bytes(layers())
    # Unsigned weights, since ONNX Runtime's products of uint8 and int8 saturate on some CPUs.
    unsigned = {"weight_type": quantization.QuantType.QUInt8}
    if form == "dynamic":
        quantization.quantize_dynamic(source, saved, **unsigned)
    else:
        unsigned["activation_type"] = quantization.QuantType.QUInt8
        kind = quantization.QuantFormat[form]
        quantization.quantize_static(
            source,
            saved,
            Calibration(),
            kind,
            extra_options={"ForceQuantizeNoInputCheck": True},
            **unsigned,
        )
    rewritten = optimized(saved, tmp_path / "optimized.onnx")
    assert operator in operators_in(rewritten)
    for path in saved, rewritten:
        # The probabilities come in steps of 1 / 256, and a tie on the way may round either way.
        step = {"rtol": 0, "atol": 1e-5 if form == "dynamic" else 1.01 / 255}
        assert_outputs_match(frit.load(path).run(IMAGES), onnx_runtime(path)(IMAGES), step)


def test_a_decoders_operators_run_with_every_default_written_out(tmp_path):
    g = Graph()
    # ONNX Runtime writes a graph anew only if it has changed something.
    x = g.op("Identity", g.input("x", "float32", [1, "n", 32]))
    packed = np.random.default_rng(0).integers(0, 256, (48, 1, 16), np.uint8)
    qkv = g.op(
        "com.microsoft.MatMulNBits", x, packed, weights(48, 1) / 4, K=32, N=48, block_size=32
    )
    lengths = g.input("last", "int32", [1]), g.input("total", "int32", [])
    heads = {"num_heads": 1, "kv_num_heads": 1}
    source = g.finish(
        *g.node("com.microsoft.GroupQueryAttention", [qkv, *[""] * 4, *lengths], heads, 3)
    )
    path = optimized(source, tmp_path / "optimized.onnx")
    written = {
        attribute.name for node in onnx.load(path).graph.node for attribute in node.attribute
    }
    assert {"weight_prepacked", "causal", "qk_norm_epsilon", "sliding_window_cache"} <= written
    inputs = {"x": weights(1, 3, 32), "last": np.int32([2]), "total": np.array(3, np.int32)}
    assert_outputs_match(frit.load(path).run(inputs), onnx_runtime(source)(inputs))
