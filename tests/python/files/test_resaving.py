"""Loading a file as a graph and saving it again loses nothing, and leaves it as valid as it was."""

import itertools
import math

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper, parser

import frit
from graphs import INTEGERS
from oracles import assert_outputs_match, onnx_reference, onnx_runtime

X = np.arange(-12, 12, dtype=np.float32).reshape(2, 4, 3) / 7


def parsed(opset, text, **constants):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in constants.items())
    return model


def resaved(model):
    saved = frit.load_graph(model.SerializeToString()).to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    return onnx.load_from_string(saved)


def assert_gives(model, inputs, expected):
    for run in [frit.load(model.SerializeToString()).run, onnx_runtime(model.SerializeToString())]:
        assert_outputs_match(run(inputs), expected)


def remark(message, word):
    message.doc_string = f"about {word}: ü %20\n"
    helper.set_metadata_props(message, {"z": word, "frit.mine": "", "a b": "c d"})


def remarks(message):
    return message.doc_string, [(entry.key, entry.value) for entry in message.metadata_props]


def named(messages, name):
    (found,) = (message for message in messages if message.name == name)
    return found


def test_metadata_is_kept_at_every_level():
    model = parsed(
        20,
        """whole (float[n, 4, 3] x, bool c) => (float[n, 4, 3] y) {
            [scale] a = Mul(x, w)
            [choose] y = If(c) <then_branch = yes () => (float[n, 4, 3] p) { [flip] p = Neg(a) },
                                else_branch = no () => (float[n, 4, 3] q) { q = Abs(a) }>
        }""",
        w=np.float32([1, 2, 3]),
        unused=np.int64([7]),
    )
    model.producer_name, model.producer_version = "exporter", "1.2"
    model.domain, model.model_version = "org.example", 1 << 40
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.FLOAT, None))
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    annotation = model.graph.quantization_annotation.add(tensor_name="a")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="w")

    def parts(model):
        graph = model.graph
        body = named(named(graph.node, "choose").attribute, "then_branch").g
        yield from [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
        yield from [*graph.initializer, body, *body.node, *body.output]

    for number, part in enumerate(parts(model)):
        remark(part, str(number))
    saved = resaved(resaved(model))
    assert [remarks(part) for part in parts(saved)] == [remarks(part) for part in parts(model)]
    assert [x.name for x in list(parts(saved))[1:]] == [x.name for x in list(parts(model))[1:]]
    for field in ["producer_name", "producer_version", "domain", "model_version"]:
        assert getattr(saved, field) == getattr(model, field)
    for field in ["input", "output", "initializer", "quantization_annotation"]:
        assert list(getattr(saved.graph, field)) == list(getattr(model.graph, field))
    assert_gives(saved, {"x": X, "c": np.array(True)}, {"y": -X * np.float32([1, 2, 3])})


def test_remarks_move_to_whatever_takes_a_nodes_place():
    model = parsed(
        11,
        """g (float[2, 4, 3] x) => (float[2, 4, 3] y) {
            k = Constant<value = float {2}>()
            [call] a = local.Scale(x, k)
            [old] b = Softmax(a)
            y = Neg(b)
        }
        <domain: "local", opset_import: ["": 11]> Scale (x, k) => (y) { [times] y = Mul(x, k) }""",
    )
    for node in model.graph.node:
        remark(node, node.op_type)
    constant, call, old, _ = model.graph.node
    graph = resaved(model).graph
    assert remarks(named(graph.initializer, "k")) == remarks(constant)
    assert remarks(named(graph.node, "call/times")) == remarks(call)
    assert remarks(named(graph.node, "old")) == remarks(old)
    assert named(graph.node, "old").output == ["b"]


def test_a_loaded_graph_keeps_its_metadata_beside_new_nodes_and_tags():
    model = parsed(21, "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    helper.set_model_props(model, {"names": "cat,dog"})
    helper.set_metadata_props(model.graph.node[0], {"stack": "f()", "frit.tag.n": "integer 1"})
    graph = frit.load_graph(model.SerializeToString())
    graph.nodes[0].set_tag("n", 2)
    graph.output("z", graph.nodes[0].results[0] + 1)
    saved = onnx.load_from_string(graph.to_bytes())
    assert remarks(saved) == ("", [("names", "cat,dog")])
    assert remarks(saved.graph.node[0]) == ("", [("stack", "f()"), ("frit.tag.n", "integer 2")])


def test_a_random_node_with_no_name_draws_the_same_numbers():
    model = parsed(21, "g (float[2, 4, 3] x) => (float[2, 4, 3] y) { y = RandomNormalLike(x) }")
    before, after = (frit.load(x.SerializeToString(), seed=3) for x in [model, resaved(model)])
    assert_array_equal(after.run({"x": X})["y"], before.run({"x": X})["y"])


@pytest.mark.parametrize("length", [2, 4])
@pytest.mark.parametrize(("channels", "declared"), [("4", "{}"), ("c", "{}"), ("c", "k")])
def test_group_normalization_is_saved_with_a_scale_for_each_channel(length, channels, declared):
    size = declared.format(length)
    model = parsed(
        18,
        f"""g (float[2, {channels}, 3] x, float[{size}] s, float[{size}] b)
            => (float[2, {channels}, 3] y) {{ y = GroupNormalization<num_groups = 2>(x, s, b) }}""",
    )
    scale = np.arange(1, 1 + length, dtype=np.float32)
    groups = X.reshape(2, 2, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    column = scale.repeat(4 // length)[:, None]
    expected = normal.reshape(X.shape) * column - column
    assert_gives(resaved(model), {"x": X, "s": scale, "b": -scale}, {"y": expected})


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_erf_of_integers_is_saved_in_operators_that_take_them(dtype):
    model = parsed(9, f"g ({dtype}[n] x) => ({dtype}[n] y) {{ y = Erf(x) }}")
    limits = np.iinfo(dtype)
    x = np.array([limits.min, *range(max(limits.min, -8), 9), limits.max], dtype)
    expected = {"y": np.array([int(math.erf(each)) for each in x], dtype)}
    assert_outputs_match(frit.load(model.SerializeToString()).run({"x": x}), expected)
    assert_gives(resaved(model), {"x": x}, expected)


def test_the_erf_of_integers_from_a_sequence_is_saved_in_such_operators():
    model = parsed(
        11,
        """g (int32[2, 3] x) => (int32[?, ?] y) {
            parts = SplitToSequence(x)
            last = SequenceAt(parts, one)
            more = SequenceInsert(parts, last)
            joined = ConcatFromSequence<axis = 0>(more)
            y = Erf(joined)
        }""",
        one=np.array(1),
    )
    onnx.checker.check_model(model, full_check=True)
    x, y = np.int32([[-7, -5, 0], [1, 6, 9]]), np.int32([[-1, 0, 0], [0, 1, 1], [0, 1, 1]])
    assert_gives(resaved(model), {"x": x}, {"y": y})


FLOAT_NAMES = {"float16": "float16", "float32": "float", "float64": "double"}


@pytest.mark.parametrize(("data", "scale"), list(itertools.permutations(FLOAT_NAMES, 2)))
def test_rms_normalization_of_two_dtypes_is_saved_so_that_it_runs(data, scale):
    model = parsed(
        23,
        f"""g ({FLOAT_NAMES[data]}[2, 4, 3] x) => ({FLOAT_NAMES[scale]}[2, 4, 3] y) {{
            y = RMSNormalization<epsilon = 0.5>(x, s) }}""",
        s=np.array([1, 2, 3], scale),
    )
    x = X.astype(data)
    wide = x.astype(np.float64)
    expected = wide / np.sqrt((wide * wide).mean(2, keepdims=True) + 0.5) * [1, 2, 3]
    assert_gives(resaved(model), {"x": x}, {"y": expected.astype(scale)})


def test_an_empty_scales_beside_sizes_is_left_out():
    model = parsed(
        11,
        """g (float[2, 4, 3] x, bool c) => (float[?, ?, ?] y) {
            y = If(c) <else_branch = e () => (float[?, ?, ?] q) { q = Neg(x) },
                       then_branch = t () => (float[?, ?, ?] p) {
                none = Constant<value = float[0] {}>()
                sizes = Constant<value = int64[3] {2, 4, 6}>()
                p = Resize(x, none, none, sizes) }>
        }""",
    )
    assert_gives(resaved(model), {"x": X, "c": np.array(True)}, {"y": X.repeat(2, 2)})


def test_an_empty_scales_that_a_call_could_replace_is_left_out():
    model = parsed(
        11,
        """g (float[2, 4, 3] x, float[?] roi, float[?] scales) => (float[?, ?, ?] y) {
            y = Resize(x, roi, scales, sizes)
        }""",
        roi=np.float32([]),
        scales=np.float32([]),
        sizes=np.int64([2, 4, 6]),
    )
    assert_gives(resaved(model), {"x": X}, {"y": X.repeat(2, 2)})


def test_a_default_that_the_checker_needs_is_written():
    nodes = "y = MeanVarianceNormalization(x)"
    model = parsed(9, f"g (float[2, 4, 3, 1] x) => (float[2, 4, 3, 1] y) {{ {nodes} }}")
    x = X[..., None]
    expected = (x - x.mean((0, 2, 3), keepdims=True)) / x.std((0, 2, 3), keepdims=True)
    assert_gives(resaved(model), {"x": x}, {"y": expected})


def test_a_dtype_that_needs_the_files_opset_keeps_it():
    model = parsed(
        24,
        "g (bfloat16[4] x) => (bfloat16[2] y, int64[2] i) { y, i = TopK(x, k) }",
        k=np.int64([2]),
    )
    inputs = {"x": np.array([1, 4, 2, 3], "bfloat16")}
    saved = resaved(model).SerializeToString()
    assert_outputs_match(frit.load(saved).run(inputs), onnx_reference(saved)(inputs))


def test_a_pools_old_result_shape_does_not_contradict_the_new_opset():
    """Before opset 22, inference counted a last window that starts in the padding."""
    model = parsed(
        19,
        """g (float[2, 4, 3] x) => (float[2, 4, 2] y) {
            y = MaxPool<kernel_shape = [1], strides = [3], ceil_mode = 1>(x) }""",
    )
    onnx.checker.check_model(model, full_check=True)
    assert_gives(resaved(model), {"x": X}, {"y": X[..., :1]})


# Nothing uses `picked`, and an index out of range fails the call if it is computed all the same.
PICKS = {
    "a tensor": "[earlier] picked = Gather(x, i)",
    "a sequence": "row = Gather(x, i) [earlier] picked = SequenceConstruct(x, row)",
    "an entry": "both = SequenceConstruct(x, x) [earlier] picked = SequenceAt(both, i)",
    "a branch": """[earlier] picked = If(c) <then_branch = t () => (float[] p) { p = Gather(x, i) },
                                            else_branch = e () => (float[] q) { q = Neg(x) }>""",
}
WAITERS = {
    "a tensor": "[later] y = Identity(x)",
    "a sequence": "[later] s = SequenceConstruct(x) y = ConcatFromSequence<axis = 0>(s)",
    "a split": "[later] s = SplitToSequence(x) y = ConcatFromSequence<axis = 0>(s)",
    "an entry": "s = SequenceConstruct(x, x) [later] y = SequenceAt(s, zero)",
    "an optional": "[later] o = Optional(x) y = OptionalGetElement(o)",
    "a branch": """[later] y = If(c) <then_branch = t () => (float[] u) { u = Identity(x) },
                                     else_branch = e () => (float[] v) { v = Neg(x) }>""",
    "a map": """s = SequenceConstruct(x)
        [later] m = SequenceMap(s) <body = b (float[] u) => (float[] v) { v = Identity(u) }>
        y = ConcatFromSequence<axis = 0>(m)""",
}


def assert_waits(model):
    inputs = {"x": X, "c": np.array(True)}
    assert_array_equal(model.run(inputs | {"i": np.array(1)})["y"], X)
    with pytest.raises(frit.InputError):
        model.run(inputs | {"i": np.array(9)})


@pytest.mark.parametrize("later", WAITERS)
@pytest.mark.parametrize("earlier", PICKS)
def test_ordering_edges_hold_among_sequences(earlier, later):
    model = parsed(
        21,
        f"""g (float[2, 4, 3] x, int64 i, bool c) => (float[2, 4, 3] y) {{
            spare = SequenceEmpty() {PICKS[earlier]} {WAITERS[later]} }}""",
        zero=np.array(0),
    )
    graph = frit.load_graph(model.SerializeToString())
    named(graph.nodes, "later").run_after(named(graph.nodes, "earlier"))
    loaded = frit.load_graph(graph.to_bytes())
    assert [node.name for node in named(loaded.nodes, "later").predecessors] == ["earlier"]
    assert_waits(frit.compile(loaded))


def test_an_ordering_edge_of_a_functions_call_holds():
    model = parsed(
        21,
        """g (float[2, 4, 3] x, int64 i, bool c) => (float[2, 4, 3] y) {
            picked = Gather(x, i)
            y = local.Same(x)
        }
        <domain: "local", opset_import: ["": 21]> Same (x) => (y) { n = Neg(x) y = Neg(n) }""",
    )
    helper.set_metadata_props(model.graph.node[1], {"frit.after": "picked"})
    assert_waits(frit.load(resaved(model).SerializeToString()))
