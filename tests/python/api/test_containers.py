"""Sequences, optionals and maps as inputs and outputs, and the other forms that inputs may have."""

import pickle

import numpy as np
import onnx
import pytest

import frit
import frit.onnxruntime
import graphs
from oracles import assert_outputs_match, onnx_runtime

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]> graph'
DEVICES = ["cpu", "cuda"]
ENTRIES = [np.ones((2, 3), np.float32), np.array(5, np.float32), np.zeros((0, 4), np.float32)]

SEQUENCE = """(seq(float[]) s, float[n] x)
    => (seq(float[]) longer, int64 length, seq(float[]) same) {
    longer = SequenceInsert(s, x)
    length = SequenceLength(s)
    same = Identity(s)
}"""
OPTIONAL = """(optional(float[n]) o, float[n] x) => (float[n] y, optional(float[n]) same) {
    has = OptionalHasElement(o)
    y = If(has) <
        then_branch = add () => (float[n] sum) { v = OptionalGetElement(o) sum = Add(x, v) },
        else_branch = keep () => (float[n] kept) { kept = Identity(x) }>
    same = Identity(o)
}"""
ZIP = """(float[n, 2] x) => (seq(map(string, float)) maps, float[n, 2] y) {
    maps = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "é"]>(x)
    y = Neg(x)
}"""
VECTORIZE = """(map(string, float) m) => (float[1, 4] y) {
    y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "é", "b", "a"]>(m)
}"""


def parse(text):
    return onnx.parser.parse_model(f"{HEADER} {text}").SerializeToString()


def assert_as_in_onnx_runtime(text, calls, **options):
    file = parse(text)
    model = frit.load(file, **options)
    for each in [model, pickle.loads(pickle.dumps(model))]:
        for inputs in calls:
            assert_outputs_match(each.run(inputs), onnx_runtime(file)(inputs))
    return model


@pytest.mark.parametrize("device", DEVICES)
def test_a_sequence_is_a_list(device):
    x = np.arange(3, dtype=np.float32)
    calls = [{"s": ENTRIES[:count], "x": x} for count in [3, 1, 0]]
    assert_as_in_onnx_runtime(SEQUENCE, calls, device=device)


def test_a_sequence_may_hold_strings():
    model = frit.load(parse(SEQUENCE.replace("float", "string")))
    longer = model.run({"s": [["é"], np.array([["a", "b"]])], "x": ["c"]})["longer"]
    assert [entry.tolist() for entry in longer] == [["é"], [["a", "b"]], ["c"]]


@pytest.mark.parametrize("device", DEVICES)
def test_an_optional_may_be_none_or_left_out(device):
    x = np.arange(3, dtype=np.float32)
    calls = [{"o": x * 2, "x": x}, {"o": None, "x": x}, {"x": x}]
    assert_as_in_onnx_runtime(OPTIONAL, calls, device=device)


def test_reading_an_empty_optional_fails_the_call():
    model = frit.load(parse("(optional(float[2]) o) => (float[2] y) { y = OptionalGetElement(o) }"))
    with pytest.raises(frit.InputError, match="an optional that has an element"):
        model.run({})


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "labels", ['classlabels_strings = ["b", "é"]', "classlabels_int64s = [7, 3]"]
)
def test_zip_map_gives_a_list_of_dicts(labels, device):
    text = ZIP.replace('classlabels_strings = ["b", "é"]', labels)
    text = text.replace("map(string", "map(int64") if "int64s" in labels else text
    calls = [{"x": np.arange(2 * rows, dtype=np.float32).reshape(-1, 2)} for rows in [3, 1]]
    model = assert_as_in_onnx_runtime(text, calls, device=device)
    assert model.run({"x": np.zeros((0, 2), np.float32)}, ["maps"]) == {"maps": []}


@pytest.mark.parametrize("device", DEVICES)
def test_a_map_is_a_dict(device):
    calls = [{"m": {"é": 1.5, "other": 2.0, "a": 3.0}}, {"m": {"b": 1.0}}]
    model = assert_as_in_onnx_runtime(VECTORIZE, calls, device=device)
    assert model.run({"m": {}})["y"].tolist() == [[0] * 4]


@pytest.mark.parametrize("form", ['map_form = "DENSE"', 'map_form = "SPARSE", max_map = 6'])
@pytest.mark.parametrize(("wanted", "dtype"), [("TO_FLOAT", "float"), ("TO_INT64", "int64")])
def test_cast_map_orders_the_values_by_key(form, wanted, dtype):
    text = f"""(map(int64, float) m) => ({dtype}[1, n] y) {{
        y = ai.onnx.ml.CastMap<cast_to = "{wanted}", {form}>(m)
    }}"""
    values = {key: key + 1.0 for key in [4, 0, 9, 2]}
    expected = assert_as_in_onnx_runtime(text, [{"m": values}]).run({"m": values})
    # ONNX Runtime's Python interface takes no map of strings.
    of_strings = frit.load(parse(text.replace("int64, float", "int64, string")))
    assert_outputs_match(of_strings.run({"m": {k: str(x) for k, x in values.items()}}), expected)


def test_a_map_passes_through():
    model = frit.load(parse("(map(int64, string) m) => (map(int64, string) y) { y = Identity(m) }"))
    assert model.run({"m": {5: "é", 1: ""}}) == {"y": {5: "é", 1: ""}}


@pytest.mark.parametrize("text", [SEQUENCE, OPTIONAL, ZIP, VECTORIZE])
def test_a_session_describes_its_ports_as_onnx_runtime_does(text):
    import onnxruntime

    def types(module):
        session = module.InferenceSession(parse(text))
        return [(port.name, port.type) for port in session.get_inputs() + session.get_outputs()]

    assert types(frit.onnxruntime) == types(onnxruntime)


def test_a_container_is_described():
    (info,) = frit.load(parse(VECTORIZE)).inputs
    assert isinstance(info, frit.ContainerInfo)
    assert (info.name, info.kind, info.key_dtype, info.dtype) == ("m", "map", object, np.float32)


def test_a_model_with_containers_may_have_defaults():
    model = onnx.load_from_string(parse(SEQUENCE))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1, np.float32), "x"))
    loaded = frit.load(model)
    assert loaded.run({"s": []})["longer"] == [1]
    assert loaded.run({"s": [], "x": [2]})["longer"] == [2]


@pytest.mark.parametrize(
    ("text", "inputs", "problem"),
    [
        (SEQUENCE, {"x": [1]}, "'s' is missing"),
        (SEQUENCE, {"s": ENTRIES[0], "x": [1]}, "must be a list"),
        (SEQUENCE, {"s": [np.ones(1)], "x": [1]}, "holds float64, but the model needs float32"),
        (VECTORIZE, {"m": 3}, "needs a dict"),
        (VECTORIZE, {"m": {3: 1.0}}, "int among its strings"),
        (SEQUENCE, {"s": [None], "x": [1]}, "holds None"),
        (
            SEQUENCE,
            {"s": [], "s:shapes": [], "x": [1]},
            "no input 's:shapes'; its inputs are 's', 'x'",
        ),
        (VECTORIZE, {"m": {"a": "b"}}, "cannot hold 'b'"),
    ],
)
def test_a_wrong_container_is_refused(text, inputs, problem):
    with pytest.raises(frit.InputError, match=problem):
        frit.load(parse(text)).run(inputs)


def test_a_part_is_no_output():
    with pytest.raises(frit.InputError, match="its outputs are 'maps', 'y'"):
        frit.load(parse(ZIP)).run({"x": [[1, 2]]}, ["maps:keys"])


def test_an_optional_output_needs_no_declared_type():
    model = onnx.load_from_string(parse(OPTIONAL))
    model.graph.output[1].ClearField("type")
    assert frit.load(model).run({"x": [1]})["same"] is None


def test_a_container_cannot_be_written_into_out():
    with pytest.raises(frit.InputError, match="no plain tensor"):
        frit.load(parse(ZIP)).run({"x": [[1, 2]]}, out={"maps": np.zeros(1)})
    with pytest.raises(frit.InputError, match="no output 'maps:values'"):
        frit.load(parse(ZIP)).run({"x": [[1, 2]]}, out={"maps:values": np.zeros((1, 2), "f")})


@pytest.mark.parametrize(
    ("dtype", "lists"),
    [
        ("float16", [[1, 2.5], (3, True)]),
        ("uint64", [[0, 2**64 - 1]]),
        ("int8", [np.array([-128, 127])]),
        ("int4", [[-8, 7]]),
        ("bool", [[True, False]]),
        ("bool", [[0, 1]]),
        ("int32", [[]]),
    ],
)
def test_nested_lists_take_the_inputs_dtype(dtype, lists):
    model = graphs.one_node("Identity", [np.zeros((1, 1), dtype)])
    assert_outputs_match(frit.load(model).run({"x0": lists}), {"y0": np.array(lists, dtype)})


@pytest.mark.parametrize(
    ("dtype", "lists", "problem"),
    [
        ("int64", [[1, 2.5]], "cannot hold 2.5"),
        ("int8", [[1, 128]], "cannot hold 128"),
        ("uint4", [[-1]], "cannot hold -1"),
        ("bool", [[0, 2]], "cannot hold 2"),
        ("float32", [["1"]], "cannot hold '1'"),
        ("float32", [[None]], "cannot hold None"),
        ("float32", [[1], [2, 3]], "different lengths"),
    ],
)
def test_nested_lists_that_do_not_fit_are_refused(dtype, lists, problem):
    with pytest.raises(frit.InputError, match=problem):
        frit.load(graphs.one_node("Identity", [np.zeros((1, 1), dtype)])).run({"x0": lists})
