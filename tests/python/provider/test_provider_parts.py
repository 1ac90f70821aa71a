"""Which parts of a graph the provider claims, and what passes between them and ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import tiny_transformer
from graphs import Graph, parse, to_text, with_constants
from operator_case import SIZES, all_cases
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime
from providers import left_to_onnx_runtime, open_session, parts_of, run

pytestmark = pytest.mark.provider

X = np.array([[2, 1], [-1, 3]], np.float32)
# Frit lacks this operator.
LACKED = "com.microsoft.Inverse"
SHARES = 8


def with_microsoft(model):
    proto = onnx.load_from_string(model)
    proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return proto.SerializeToString()


def checked_session(model, *calls, **options):
    session, oracle = open_session(model, optimize=False, **options), onnx_runtime(model)
    for inputs in calls:
        assert_outputs_match(run(session, inputs), oracle(inputs))
    return session


def onnx_runtime_loads(case):
    """ONNX Runtime checks a file against its own schemas, and has no bfloat16 in Python."""
    if "bfloat16" in to_text(case.model({})):
        return False
    try:
        onnx_runtime(case.model({}))
    except errors.NotImplemented:
        return True
    except (errors.Fail, errors.InvalidGraph):
        return False
    return True


@pytest.mark.parametrize("share", range(SHARES))
def test_the_operator_tables_run_in_frit(share):
    cases = list(filter(onnx_runtime_loads, all_cases()[share::SHARES]))
    assert len(cases) > 100
    for case in cases:
        session, oracle = open_session(case.model({}), threads=1), case.oracle()
        assert left_to_onnx_runtime(session) == [], str(case)
        for sizes in SIZES[:3]:
            inputs = case.draw(sizes)
            assert_outputs_match(run(session, inputs), oracle(inputs), context=f"{case} at {sizes}")


def test_a_transformer_is_one_part_for_every_size():
    model = tiny_transformer.build_model().SerializeToString()
    session, oracle = open_session(model), onnx_runtime(model)
    assert (len(parts_of(session)), left_to_onnx_runtime(session)) == (1, [])
    for batch, length in [(1, 1), (3, 37), (2, 128)]:
        inputs = tiny_transformer.make_inputs(batch, length)
        assert_outputs_match(run(session, inputs), oracle(inputs), MODEL_TOLERANCE)


def test_onnx_runtime_runs_an_operator_that_frit_lacks():
    model = parse(f"""(float[n, n] x) => (float[n, n] y, float[n, n] a) {{
        a = Exp(x)
        b = {LACKED}(a)
        c = Neg(a)
        d = {LACKED}(c)
        e = Add(b, c)
        y = Mul(e, d)
    }}""")
    session = checked_session(with_microsoft(model), {"x": X}, {"x": X[:1, :1]})
    assert parts_of(session) == [["Add", "Mul"], ["Exp", "Neg"]]
    assert left_to_onnx_runtime(session) == ["Inverse", "Inverse"]


def test_a_weight_is_decoded_in_the_part_that_reads_it():
    text = f"""(float[2, 2] x) => (float[2, 2] y) {{
        w = DequantizeLinear(codes, scale)
        a = Exp(x)
        b = {LACKED}(a)
        y = MatMul(b, w)
    }}"""
    model = with_constants(text, codes=X.astype(np.int8), scale=np.float32(0.5))
    session = checked_session(with_microsoft(model), {"x": X})
    assert parts_of(session) == [["DequantizeLinear", "MatMul"], ["Exp"]]


@pytest.mark.parametrize("shape", ["[1, 2, 2]", "[]"], ids=["known rank", "unknown rank"])
def test_onnx_runtime_runs_a_form_that_frit_lacks(shape):
    text = f"""(float{shape} x) => (float[] y) {{
        a = Abs(x)
        y = com.microsoft.RotaryEmbedding<is_packed_batching = 1>(a, positions, angles, angles)
    }}"""
    model = with_constants(text, positions=[[0, 1]], angles=X[:, :1])
    session = checked_session(with_microsoft(model), {"x": X[None]})
    assert (parts_of(session), left_to_onnx_runtime(session)) == ([["Abs"]], ["RotaryEmbedding"])


BRANCHES = """(bool[1] c, float[2, 2] x) => (float[2, 2] y) <float[1] k = {{3}}> {{
    a = Exp(x)
    y = If(c) <
        then_branch = first () => (float[2, 2] t) <float[1] j = {{2}}> {{
            u = Mul(a, k)
            v = {}(u)
            t = Add(v, j)
        }},
        else_branch = second () => (float[2, 2] e) {{ e = Neg(a) }}
    >
}}"""
BOTH_WAYS = [{"c": np.array([c]), "x": X} for c in [True, False]]


def test_a_node_is_claimed_with_its_bodies():
    session = checked_session(parse(BRANCHES.format("Sin")), *BOTH_WAYS)
    assert parts_of(session) == [["Exp", "If"]]


def test_the_bodies_of_a_node_that_frit_cannot_run_have_parts_of_their_own():
    session = checked_session(with_microsoft(parse(BRANCHES.format(LACKED))), *BOTH_WAYS)
    assert parts_of(session) == [["Add"], ["Exp"], ["Mul"], ["Neg"]]


def test_a_loop_decides_its_results_shape():
    model = parse("""(int64 n, float[2, 2] x) => (float[2, 2] y, float[?, 2, 2] all) {
        y, all = Loop(n, , x) <body = step (int64 i, bool go, float[2, 2] v)
                                        => (bool on, float[2, 2] w, float[2, 2] each) {
            on = Identity(go)
            w = Add(v, x)
            each = Neg(w)
        }>
    }""")
    session = checked_session(model, *({"n": np.array(n), "x": X} for n in [3, 1]))
    assert parts_of(session) == [["Loop"]]


def test_a_sequence_inside_a_part_is_claimed_and_one_that_leaves_is_not():
    model = parse("""(float[2, 2] x) => (float[2, 2] y, seq(float[2, 2]) s) <int64 i = {1}> {
        a = Exp(x)
        inner = SequenceConstruct(x, a)
        y = SequenceAt(inner, i)
        start = SequenceConstruct(y)
        s = SequenceInsert(start, a)
    }""")
    session = checked_session(model, {"x": X})
    assert parts_of(session) == [["Exp", "SequenceAt", "SequenceConstruct"]]
    assert left_to_onnx_runtime(session) == ["SequenceConstruct", "SequenceInsert"]


def test_strings_pass_in_and_out():
    model = parse("""(string[n] x) => (string[n] y) <string[1] mark = {"é!"}> {
        y = StringConcat(x, mark)
    }""")
    calls = [{"x": np.array(texts, object)} for texts in [["a", "", "日本"], []]]
    assert parts_of(checked_session(model, *calls)) == [["StringConcat"]]


def test_a_weight_of_four_bits_is_read_packed():
    graph = Graph(21)
    codes = np.arange(-8, 7).reshape(3, 5).astype("int4")
    weight = graph.op("DequantizeLinear", codes, np.float32(0.25))
    model = graph.finish(graph.op("MatMul", graph.input("x", "float32", ["n", 3]), weight))
    session = checked_session(model, {"x": np.eye(3, dtype=np.float32)})
    assert parts_of(session) == [["DequantizeLinear", "MatMul"]]


def test_a_wrong_shape_that_the_file_declares_for_an_inner_value_is_ignored():
    model = parse(f"""(float[n, n] x) => (float[] y) <float[1, 1] a> {{
        a = {LACKED}(x)
        y = Neg(a)
    }}""")
    assert parts_of(checked_session(with_microsoft(model), {"x": X})) == [["Neg"]]


def test_an_initializer_that_is_an_input_may_be_replaced():
    model = parse(
        "(float[2, 2] x, float[1] k) => (float[2, 2] y) <float[1] k = {3}> { y = Mul(x, k) }"
    )
    session = checked_session(model, {"x": X}, {"x": X, "k": np.float32([5])}, {"x": X})
    assert parts_of(session) == [["Mul"]]


def test_a_local_function_is_claimed_once_it_is_inlined():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 20, "local": 1]>
        graph (float[2, 2] x) => (float[2, 2] y) { a = local.Twice(x) y = Exp(a) }
        <domain: "local", opset_import: ["": 20]> Twice (v) => (w) { w = Add(v, v) }
    """)
    session = checked_session(model.SerializeToString(), {"x": X})
    assert parts_of(session) == [["Add", "Exp"]]


def test_weights_may_lie_in_another_file(tmp_path):
    weight = np.random.default_rng(0).normal(size=(2, 5000)).astype(np.float32)
    model = with_constants("(float[2, 2] x) => (float[] y) { y = MatMul(x, w) }", w=weight)
    onnx.save(onnx.load_from_string(model), tmp_path / "m.onnx", save_as_external_data=True)
    session = open_session(tmp_path / "m.onnx")
    assert parts_of(session) == [["MatMul"]]
    assert_outputs_match(run(session, {"x": X}), {"y": X @ weight})
