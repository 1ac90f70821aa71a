"""What a graph saves is ONNX for everyone, and any ONNX file can be loaded as a graph."""

import contextlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import parser

import frit
from frit import ops
from oracles import assert_outputs_match, onnx_runtime
from random_control_flow import RandomControlFlow

X = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4) / 7


def check_everywhere(saved, inputs, expected):
    onnx.checker.check_model(saved, full_check=True)
    assert [opset.domain for opset in onnx.load_from_string(saved).opset_import] == [""]
    assert_outputs_match(onnx_runtime(saved)(inputs), expected)
    assert_outputs_match(frit.load(saved).run(inputs), expected)


def parsed(opset, text):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {text}')


@pytest.mark.parametrize("count", [1, 2, 3, 100])
def test_a_case_is_saved_as_ifs(count):
    graph = frit.Graph()
    x, index = graph.input("x", "float32", ["n", 3, 4]), graph.input("index", "int16", [])
    y = frit.case(index, [lambda i=i: x + i for i in range(count)])
    y.node.set_tag("kind", "choice")
    graph.output("y", y)
    saved = graph.to_bytes()
    for i in {-1, 0, count // 2, count - 1, count}:
        expected = X + (i if 0 <= i < count else count - 1)
        check_everywhere(saved, {"x": X, "index": np.array(i, np.int16)}, {"y": expected})
    tagged = [node for node in frit.load_graph(saved).nodes if node.tags]
    assert [(node.name, dict(node.tags)) for node in tagged] == [("Case", {"kind": "choice"})]


@pytest.mark.parametrize("times", [0, 1, 3])
def test_a_while_is_saved_as_a_loop(times):
    graph = frit.Graph()
    x, n = graph.input("x", "float32", ["n", 3, 4]), graph.input("times", "int64", [])
    _, grown, same, outer = frit.while_loop(
        lambda left, *_: left,
        lambda left, grown, same, _: (left - 1, ops.concat([grown, x], axis=0), same, x),
        (n, x, x, -x),
    )
    for name, value in {"grown": grown, "same": same, "outer": outer}.items():
        graph.output(name, value)
    expected = {"grown": np.tile(X, (times + 1, 1, 1)), "same": X, "outer": X if times else -X}
    check_everywhere(graph.to_bytes(), {"x": X, "times": np.array(times)}, expected)


@pytest.mark.parametrize(
    ("name", "count", "opsets"),
    [("Attention", 3, {"": 24}), ("com.microsoft.FastGelu", 1, {"": 21, "com.microsoft": 1})],
)
def test_an_operator_is_saved_with_an_opset_that_has_it(name, count, opsets):
    graph, inputs = frit.Graph(), {"x": X[None]}
    graph.output("y", ops.call(name, *[graph.input("x", "float32", [1, 2, "n", 4])] * count))
    saved = graph.to_bytes()
    assert {x.domain: x.version for x in onnx.load_from_string(saved).opset_import} == opsets
    assert_outputs_match(frit.load(saved).run(inputs), onnx_runtime(saved)(inputs))


def test_a_loop_on_a_condition_of_unknown_rank_is_saved_in_frits_domain():
    graph = frit.Graph()
    x = graph.input("x", "int64")
    _, count = frit.while_loop(lambda x, _: x, lambda x, count: (x - 1, count + 1), (x, 0))
    graph.output("count", count)
    saved = graph.to_bytes()
    assert [node.domain for node in onnx.load_from_string(saved).graph.node] == ["frit"]
    model = frit.load(saved)
    assert model.run({"x": np.array(3)})["count"] == 3
    assert model.run({"x": np.ones([0, 2], np.int64)})["count"] == 0


def test_a_loop_that_someone_has_edited_stays_a_loop():
    graph = frit.Graph()
    graph.output("y", frit.while_loop(lambda y: y < 9, lambda y: y + 1, graph.input("x", int, [])))
    model = onnx.load_from_string(graph.to_bytes())
    assert frit.load_graph(graph.to_bytes()).nodes[-1].op == "frit.While"
    model.graph.node[0].input[0] = "limit"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(2), "limit"))
    edited = frit.load_graph(model.SerializeToString())
    assert edited.nodes[-1].op == "Loop"
    assert frit.compile(edited).run({"x": np.array(0)})["y"] == 2


def test_an_edited_attribute_wins_over_its_exact_value():
    graph = frit.Graph()
    x = graph.input("x", "float64", [1, 1])
    graph.output("y", ops.gemm(x, x, alpha=0.1))
    model = onnx.load_from_string(graph.to_bytes())
    assert [attribute.name for attribute in model.graph.node[0].attribute] == ["alpha"]
    assert frit.load_graph(graph.to_bytes()).nodes[0].attributes["alpha"] == 0.1
    model.graph.node[0].attribute[0].f = 0.5
    assert frit.load_graph(model.SerializeToString()).nodes[0].attributes["alpha"] == 0.5


LINEAR = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"}


@pytest.mark.parametrize(
    ("name", "count", "attributes", "opset"),
    [
        ("CausalConvWithState", 2, {"dilation": 1}, 27),
        ("CausalConvWithState", 2, {"dilation": 2}, 29),
        ("LinearAttention", 3, LINEAR, 27),
        ("LinearAttention", 3, LINEAR | {"v_num_heads": 2}, 29),
        ("LinearAttention", 3, LINEAR | {"results": 3}, 29),
    ],
)
def test_an_operator_with_a_state_is_saved_in_its_later_form_only_if_needed(
    name, count, attributes, opset
):
    graph = frit.Graph()
    x = graph.input("x", "float32", [1, 1, 4])
    graph.output("y", graph.call(name, *[x] * count, **attributes)[-1])
    onnx.checker.check_model(graph.to_bytes(), full_check=True)
    assert onnx.load_from_string(graph.to_bytes()).opset_import[0].version == opset


@pytest.mark.parametrize(
    ("dtype", "attributes", "opset"),
    [("float32", {}, 21), ("bfloat16", {}, 22), ("float32", {"round_mode": "down"}, 24)],
)
def test_the_opset_is_the_least_that_the_nodes_need(dtype, attributes, opset):
    graph = frit.Graph()
    graph.output("y", ops.cast(ops.sin(graph.input("x", dtype, [2])), to="float64", **attributes))
    onnx.checker.check_model(graph.to_bytes(), full_check=True)
    assert onnx.load_from_string(graph.to_bytes()).opset_import[0].version == opset


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (11, "y = Softmax(x)"),
        (11, "y = LogSoftmax<axis = 2>(x)"),
        (11, "a, b = Split<axis = 2>(x) y = Sub(a, b)"),
        (11, "y = ReduceSum<axes = [1]>(x)"),
        (9, "y = Slice<starts = [1], ends = [3], axes = [2]>(x)"),
        (
            9,
            "a = Cast<to = 11>(x) b = Pad<pads = [0, 1, 0, 0, 0, 2], value = 1.5>(a) "
            "y = Cast<to = 1>(b)",
        ),
        (
            11,
            "y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1], "
            "body = step (float[?, ?] row) => (float[?, ?] p) { p = Softmax<axis = 0>(row) }>(x)",
        ),
    ],
)
def test_an_older_file_is_saved_in_todays_operators(opset, nodes):
    old = parsed(opset, f"old (float[n, 3, 4] x) => (float[?, ?, ?] y) {{ {nodes} }}")
    expected = onnx_runtime(old.SerializeToString())({"x": X})
    graph = frit.load_graph(old.SerializeToString())
    assert len(graph.nodes[-1].results[0].shape) == 3
    assert_outputs_match(frit.compile(graph).run({"x": X}), expected)
    check_everywhere(graph.to_bytes(), {"x": X}, expected)


def test_a_pool_that_rounds_up_is_saved_in_the_opset_that_drops_empty_windows():
    graph = frit.Graph()
    x = graph.input("x", "float32", [2, 3, 4])
    graph.output("y", ops.max_pool(x, kernel_shape=[1], strides=[2], ceil_mode=1))
    check_everywhere(graph.to_bytes(), {"x": X}, {"y": X[..., ::2]})


@pytest.mark.parametrize("seed", range(25))
def test_random_control_flow_is_typed_soundly_and_saved_whole(seed):
    random = RandomControlFlow(seed)
    graph = frit.load_graph(random.model)
    inner = {}
    for node in graph.nodes:
        name = f"result of {node.name}"
        # Values inside a body cannot be outputs.
        with contextlib.suppress(frit.InputError):
            graph.output(name, node.results[0])
            inner[name] = node.results[0]
    assert inner
    oracle, saved = onnx_runtime(random.model), onnx_runtime(graph.to_bytes())
    for draw, (p, q) in enumerate([(3, 5), (1, 1), (4, 4), (2, 1)]):
        inputs = random.draw({"p": p, "q": q}, draw)
        expected, results = oracle(inputs), saved(inputs)
        assert_outputs_match({name: results[name] for name in expected}, expected)
        sizes = {}
        for name, value in inner.items():
            assert results[name].dtype == value.dtype
            if value.shape is None:
                continue
            for said, real in zip(value.shape, results[name].shape, strict=True):
                assert real == (said if isinstance(said, int) else sizes.setdefault(said, real))


def test_an_invalid_node_of_a_file_is_reported_by_compile():
    model = parsed(21, "bad (float[2] a, float[3] b) => (float[2] y) { y = Add(a, b) }")
    graph = frit.load_graph(model.SerializeToString())
    assert graph.nodes[0].results[0].shape is None
    with pytest.raises(frit.ModelError, match=r"'Add'.*broadcast"):
        frit.compile(graph)


def test_the_first_versions_file_is_well_formed_onnx():
    model = onnx.load(Path(__file__).parents[2] / "data" / "graph_v1.onnx")
    assert {opset.domain: opset.version for opset in model.opset_import} == {"": 21, "frit": 1}
    # The checker wants a rank for every input and output, which this graph leaves open on purpose.
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.SetInParent()
    onnx.checker.check_model(model)


@pytest.mark.full
def test_more_than_two_gigabytes_are_refused(tmp_path):
    graph = frit.Graph()
    graph.output("y", np.zeros(2**28, np.float64))
    with pytest.raises(frit.ResourceError, match="2 GB"):
        graph.save(tmp_path / "large.onnx")
    assert not list(tmp_path.iterdir())
