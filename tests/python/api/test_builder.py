"""Building a graph in Python, saving it and loading it again."""

import gc
import operator

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import frit
from frit import ops
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime

X = np.float32([[1, 2, 4], [8, 2, 0.5]])
ROW = np.float32([4, 2, 1])


def run(value, **inputs):
    value.graph.output("y", value)
    return frit.compile(value.graph).run(inputs)["y"]


def new_x(dtype="float32", shape=("batch", 3)):
    return frit.Graph().input("x", dtype, shape)


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 0.3, shape).astype(np.float32)


def small_network():
    """A network of standard operators only."""
    graph = frit.Graph()
    x = graph.input("x", np.float32, ["batch", 3, "h", "w"])
    y = ops.relu(ops.conv(x, weights(8, 3, 3, 3), weights(8), pads=[1, 1, 1, 1]))
    y = ops.max_pool(y, kernel_shape=[2, 2], strides=[2, 2])
    y = ops.reshape(ops.global_average_pool(y), [0, -1]) @ weights(8, 5) * 2 + 1
    graph.output("scores", ops.softmax(y))
    graph.output("best", ops.top_k(y, [2])[1])
    return graph, {"x": weights(2, 3, 9, 6)}


def network_with_frits_operators():
    graph = frit.Graph()
    x = graph.input("x", "float32", ["batch", "h", "w", 3])
    y = ops.conv2d(
        x,
        weights(3, 3, 3, 4),
        weights(4),
        strides=[1, 2, 2, 1],
        pads=[1, 1, 1, 1],
        data_format="NHWC",
        filter_format="HWCN",
    )
    y = frit.cond(graph.input("boost", "int32", []), lambda: ops.relu(y * 2 + 1), lambda: y)
    graph.output("y", ops.axpy(y, ops.ones_like(y), alpha=0.1))
    graph.output("counts", ops.histc(y, bins=5))
    return graph, {"x": weights(2, 7, 6, 3), "boost": np.int32(-1)}


def test_a_value_knows_its_type_at_once():
    x = new_x()
    y = ops.concat(x, x, axis=0) > 0
    assert (y.dtype, y.shape, y.layout) == (np.dtype(bool), ("2*batch", 3), "")
    assert repr(y) == "<frit.Value bool ['2*batch', 3]>"
    assert new_x(shape=None).shape is None
    assert x.graph.inputs == [frit.TensorInfo("x", np.dtype("float32"), ("batch", 3))]


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "pow", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_pythons_operators_take_arrays_and_numbers_on_either_side(name):
    function, x = getattr(operator, name), new_x()
    expected = {}
    for index, other in enumerate([ROW, 2, 2.0, np.float32(2), np.float64(2)]):
        x.graph.output(f"left{index}", function(x, other))
        x.graph.output(f"right{index}", function(other, x))
        expected[f"left{index}"] = function(X, np.float32(other))
        expected[f"right{index}"] = function(np.float32(other), X)
    assert_outputs_match(frit.compile(x.graph).run({"x": X}), expected)


@pytest.mark.parametrize(
    ("formula", "x"),
    [
        (lambda x: ROW[:2] @ (x @ X.T), X),
        (lambda x: abs(-x) - +x, X - 3),
        (lambda x: ((x > 1) & (x < 8) | ~(x > 0.5)) ^ (True & (x < ROW)), X),
        (lambda x: x % 3 + 7 % x, np.int32([[-7, 5, 2]])),
    ],
)
def test_a_formula_means_what_it_does_in_numpy(formula, x):
    assert_array_equal(run(formula(new_x(x.dtype)), x=x), formula(x), strict=True)


def test_a_value_has_no_truth():
    x = new_x()
    with pytest.raises(frit.InputError, match=r"use frit\.cond"):
        bool(x > 0)
    assert {x: 1}[x] == 1
    assert (x == "text") is False
    with pytest.raises(TypeError):
        x + "text"


@pytest.mark.parametrize(
    ("contents", "dtype", "expected"),
    [
        (X.T, None, X.T),
        (X.astype(">f4"), None, X),
        (X, "float16", X.astype(np.float16)),
        (np.float64(0.1), None, np.array(0.1)),
        (0.1, None, np.array(0.1, np.float32)),
        (0.1, np.float64, np.array(0.1)),
        ([[1], [2]], None, np.int64([[1], [2]])),
        (True, None, np.array(True)),
    ],
)
def test_a_constant_has_its_own_dtype_or_the_given_one(contents, dtype, expected):
    assert_array_equal(run(frit.Graph().constant(contents, dtype)), expected, strict=True)


def test_an_array_is_copied_when_it_is_used():
    row = ROW.copy()
    y = new_x() + row
    row[:] = 0
    assert_array_equal(run(y, x=X), X + ROW)


def test_a_value_keeps_its_graph_alive():
    y = new_x() * 2
    gc.collect()
    assert_array_equal(run(y, x=X), X * 2)


def test_the_generic_call_needs_no_value():
    graph = frit.Graph()
    low, high = graph.call("Split", ROW, [1, 2], name="cut")
    assert (low.node.name, high.shape) == ("cut", (2,))
    assert_array_equal(run(ops.call("Sub", high, b=low)), ROW[1:] - ROW[0])


def test_nodes_have_unique_names_and_can_be_looked_at():
    x = new_x()
    first = ops.softmax(x, axis=0, name="twin")
    second = ops.clip(first, max=1, name="twin")
    assert x.node is None
    assert len({x.graph, first.graph, frit.Graph()}) == 2
    assert x.graph.nodes == [first.node, second.node]
    assert first.node.name == "twin" != second.node.name
    assert (first.node.op, first.node.attributes["axis"]) == ("Softmax", 0)
    assert second.node.operands[0].node == first.node
    assert second.node.operands[1] is None
    assert first.node != ops.softmax(new_x(), name="twin").node


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x + np.float32([1, 2]), frit.Error, "Add"),
        (lambda x: x + np.int32([1, 2, 3]), frit.Error, "int32"),
        (lambda x: x + new_x(), frit.Error, "graph"),
        (lambda x: ~x, frit.UnsupportedError, "bool"),
        (lambda x: ops.softmax(x, axis=2), frit.Error, "axis"),
        (lambda x: x.graph.call("Relu", x, block=1), frit.InputError, "'block'.* in a tag"),
        (lambda x: ops.concat(x, x), frit.Error, "axis"),
        (lambda x: ops.relu(x, out=X.copy()), frit.InputError, "for arrays"),
        (lambda x: ops.call("If", x), frit.Error, "If"),
        (lambda x: x.graph.call("Frobnicate", x), frit.UnsupportedError, "Frobnicate"),
        (lambda x: x.graph.input("x", "int8", []), frit.Error, "'x'"),
        (lambda x: x.graph.input("z", "float", []), frit.InputError, "input 'z' needs a dtype"),
        (lambda x: x.graph.input("z", complex, []), frit.InputError, "input 'z' needs a dtype"),
        (lambda x: x.graph.input("z", "int8", "n"), frit.InputError, "list of sizes"),
        (lambda x: x.graph.input("z", "int8", [1.5]), frit.InputError, "needs an int"),
        (lambda x: x.graph.input("z", "int8", [1], "NC"), frit.Error, "NC"),
        (lambda x: x.graph.constant(1j), frit.InputError, "cannot be a constant"),
        (lambda x: x.graph.constant(300, "int8"), frit.InputError, "cannot be a constant"),
        (lambda x: x.graph.output("y", x), frit.Error, "'y'"),
        (lambda x: x.graph.output("z", new_x()), frit.Error, "graph"),
        (lambda x: frit.compile(x), frit.InputError, r"needs a frit\.Graph"),
    ],
)
def test_a_failed_call_leaves_the_graph_as_it_was(call, error, message):
    x = new_x()
    x.graph.output("y", -x)
    before = x.graph.to_bytes()
    with pytest.raises(error, match=message):
        call(x)
    assert x.graph.to_bytes() == before


def test_compile_takes_the_options_of_load_and_a_copy_of_the_graph():
    x = new_x()
    x.graph.output("y", ops.exp(x) + 1)
    fused, plain = frit.compile(x.graph), frit.compile(x.graph, optimize=False, threads=1)
    x.graph.output("z", x)
    assert list(fused.run({"x": X})) == list(plain.run({"x": X})) == ["y"]
    assert fused.stats.launches == 1 < plain.stats.launches


@pytest.mark.parametrize("build", [small_network, network_with_frits_operators])
def test_a_saved_graph_gives_the_same_bits(build, tmp_path):
    graph, inputs = build()
    path = tmp_path / "net.onnx"
    graph.save(path)
    assert path.read_bytes() == graph.to_bytes()
    expected = frit.compile(graph).run(inputs)
    for model in [frit.load(path), frit.compile(frit.load_graph(path))]:
        outputs = model.run(inputs)
        assert list(outputs) == list(expected)
        assert [y.tobytes() for y in outputs.values()] == [y.tobytes() for y in expected.values()]


def test_a_graph_of_standard_operators_runs_in_onnx_runtime():
    graph, inputs = small_network()
    onnx.checker.check_model(graph.to_bytes(), full_check=True)
    expected = onnx_runtime(graph.to_bytes())(inputs)
    assert_outputs_match(frit.compile(graph).run(inputs), expected, MODEL_TOLERANCE)


def test_tags_edges_and_layouts_survive_saving():
    def tagged_convolution(x, kernel, **tags):
        y = ops.call("Conv2D", x, x.graph.constant(kernel).with_layout("HWCN"), name="stem")
        for name, value in tags.items():
            y.node.set_tag(name, value)
        return y

    graph = frit.Graph()
    x = graph.input("x", "float32", [1, 5, 5, 2], layout="NHWC")
    earlier = ops.neg(x, name="earlier")
    tags = {"rank": 3, "gain": 0.5, "owner": "me", "sizes": [1, 2], "words": ["a", "b"]}
    y = tagged_convolution(x, weights(3, 3, 2, 4), table=X.T, kind=np.int8, **tags)
    y.node.run_after(earlier.node)
    assert (y.shape, y.layout) == ((1, 3, 3, 4), "NHWC")
    graph.output("y", y)

    (node,) = (node for node in frit.load_graph(graph.to_bytes()).nodes if node.name == "stem")
    assert {name: node.tags[name] for name in tags} == tags
    assert_array_equal(node.tags["table"], X.T, strict=True)
    assert node.tags["kind"] == np.int8
    assert [each.name for each in node.predecessors] == ["earlier"]
    assert [operand.layout for operand in node.operands] == ["NHWC", "HWCN"]


def test_a_missing_file_is_pythons_own_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        frit.load_graph(tmp_path / "missing.onnx")


def test_an_operator_with_channels_first_refuses_another_layout():
    x = frit.Graph().input("x", "float32", [1, 8, 8, 4], layout="NHWC")
    with pytest.raises(frit.ModelError, match="NHWC"):
        frit.ops.max_pool(x, kernel_shape=[2, 2])
    with pytest.raises(frit.ModelError, match="NHWC"):
        frit.ops.global_average_pool(x)


def test_a_scalar_that_gives_a_size_is_saved_as_the_vector_that_onnx_wants():
    g = frit.Graph()
    x = g.input("x", "float32", ["n"])
    g.output("given", frit.ops.top_k(x, g.input("k", "int64", []))[0])
    g.output("fixed", frit.ops.top_k(x, np.int64(2))[0])
    outputs = onnx_runtime(g.to_bytes())({"x": np.float32([1, 5, 3]), "k": np.array(1)})
    assert [y.tolist() for y in outputs.values()] == [[5], [5, 3]]
