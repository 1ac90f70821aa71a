"""Every row of every operator, through the builder and as a direct call."""

import functools
import inspect
import pickle

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import frit
import graphs
from oracles import NEWEST_OPSET, OPERATOR_TOLERANCES, assert_outputs_match
from registry_samples import SAMPLES
from registry_samples.bodies import BUILT_WITH_BODIES, LOADED_WITH_BODIES
from registry_samples.sample import Data, as_dtype, empty_for_zero

# Other tests add operators of their own to the process.
BUILT_IN = [info for info in frit.operators() if info.domain in ("", "frit", "com.microsoft")]
WITHOUT_BODIES = [info for info in BUILT_IN if info.way != "control flow"]
OPTIONS = ["name", "results", "out", "threads"]
# In a graph these operators give their first input's dtype. In a direct call, the listed inputs
# have a say too.
PROMOTED_BY_OTHER_INPUTS = {"Clip": [1, 2], "Pad": [2], "Pow": [1]}
READING_BYTES = ["MurmurHash3"]


def combinations(row):
    """Lists of a dtype for each input. Together they have every dtype that the row allows."""
    count = max((len(form.dtypes) for form in row.inputs), default=1)
    return [[form.dtypes[turn % len(form.dtypes)] for form in row.inputs] for turn in range(count)]


def walk(infos):
    """The plainest combination of each operator, and the other combinations marked `full`."""

    def plainness(case):
        return case[1][:1] == ["float32"], sum(x in ("float32", "int64") for x in case[1])

    for info in infos:
        cases = [(row, dtypes) for row in info.rows for dtypes in combinations(row)]
        usual = max(cases, key=plainness)
        for case in cases:
            layouts = [form.layout for form in case[0].inputs if form.layout]
            marks = () if case is usual else pytest.mark.full
            name = "-".join([info.full_name, *case[1], *layouts])
            yield pytest.param(info, *case, marks=marks, id=name)


def arrays_for(info, dtypes):
    arrays = []
    for position, operand in enumerate(SAMPLES[info.full_name].operands):
        dtype = dtypes[min(position, len(dtypes) - 1)]
        if isinstance(operand, Data):
            arrays.append(operand.array(dtype, position))
        else:
            arrays.append(None if operand is None else as_dtype(operand, dtype))
    # Only the integer row of Conv2D has zero points.
    return [*arrays[:3], None] if info.name == "Conv2D" and dtypes[0] != "int8" else arrays


def expected_results(info, arrays):
    sample = SAMPLES[info.full_name]
    widened = [] if info.name in READING_BYTES else graphs.FLOATS
    arrays = [x.astype(float) if x is not None and x.dtype.name in widened else x for x in arrays]
    if sample.numpy:
        return list(as_tuple(sample.numpy(*arrays)))
    # A lone node has no declared types, so it may have dtypes that only Frit allows.
    inputs = {f"x{position}": array for position, array in enumerate(arrays)}
    outputs = [f"y{position}" for position in range(sample.results or 1)]
    node = onnx.helper.make_node(info.name, inputs, outputs, **sample.attributes)
    ports = [list(map(onnx.helper.make_empty_tensor_value_info, x)) for x in (inputs, outputs)]
    graph = onnx.helper.make_graph([node], "lone", *ports)
    evaluator = ReferenceEvaluator(graph, opsets={"": NEWEST_OPSET})
    return [empty_for_zero(np.asarray(y)) for y in evaluator.run(None, inputs)]


def in_layout(array, layout):
    return array.transpose(["NCHW".index(axis) for axis in layout]) if layout else array


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def built_graph(info, arrays, layouts):
    """The graph, its inputs' values, and its results."""
    sample = SAMPLES[info.full_name]
    graph, operands, inputs = frit.Graph(), list(arrays), {}
    for position, array in enumerate(arrays):
        if array is not None and isinstance(sample.operands[position], Data):
            name = f"x{position}"
            inputs[name] = array
            operands[position] = graph.input(name, array.dtype, array.shape, layouts[position])
    attributes = sample.attributes_for(arrays)
    values = graph.call(info.full_name, *operands, results=sample.results, **attributes)
    for position, value in enumerate(as_tuple(values)):
        graph.output(f"y{position}", value)
    return graph, inputs, as_tuple(values)


def built_results(info, arrays, layouts):
    graph, inputs, values = built_graph(info, arrays, layouts)
    results = list(frit.compile(graph).run(inputs).values())
    for value, result in zip(values, results, strict=True):
        assert value.dtype == result.dtype
        assert value.shape == result.shape or not info.can_plan
    return results


def direct_results(info, arrays, layouts):
    sample = SAMPLES[info.full_name]
    # An array has no layout, so attributes say what its axes mean.
    formats = dict(zip(["data_format", "filter_format"], filter(None, layouts), strict=False))
    generic = functools.partial(frit.ops.call, info.full_name)
    function = getattr(frit.ops, info.function) if info.function else generic
    attributes = sample.attributes_for(arrays)
    return as_tuple(function(*arrays, results=sample.results, **attributes, **formats))


def promoted(first, others):
    """PyTorch's dtype for a tensor with axes, beside others that share one dtype."""

    def kind(dtype):
        return 2 if dtype.name in graphs.FLOATS else int(dtype.kind != "b")

    a, b = first.dtype, others[0].dtype
    if {a.name, b.name} - set(graphs.DTYPES):
        return a
    if b == "uint64" or a == b or kind(b) < kind(a):
        return a
    if kind(b) > kind(a):
        return b
    if others[0].ndim == 0:
        return a
    if kind(a) == 2:
        return np.dtype(np.float64 if "float64" in (a.name, b.name) else np.float32)
    return np.promote_types(a, b)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    if tolerance := OPERATOR_TOLERANCES.get(actual.dtype.name):
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), **tolerance)
    else:
        np.testing.assert_array_equal(actual, expected.astype(actual.dtype))


def test_every_operator_has_a_sample():
    sampled = [*SAMPLES, *BUILT_WITH_BODIES, *LOADED_WITH_BODIES]
    assert sorted(sampled) == sorted(info.full_name for info in BUILT_IN)


@pytest.mark.parametrize(("info", "row", "dtypes"), list(walk(WITHOUT_BODIES)))
def test_a_row_runs_in_a_graph_and_alone(info, row, dtypes):
    arrays = arrays_for(info, dtypes)
    expected = expected_results(info, arrays)
    expected[0] = in_layout(expected[0], row.result_layout)
    layouts = [row.inputs[min(i, len(row.inputs) - 1)].layout for i in range(len(arrays))]
    arrays = list(map(in_layout, arrays, layouts))

    built = built_results(info, arrays, layouts)
    for from_graph, wanted in zip(built, expected, strict=True):
        assert_close(from_graph, wanted)

    direct = direct_results(info, arrays, layouts)
    result_dtypes = [result.dtype for result in built]
    if info.name in PROMOTED_BY_OTHER_INPUTS:
        result_dtypes = [
            promoted(arrays[0], [arrays[i] for i in PROMOTED_BY_OTHER_INPUTS[info.name]])
        ]
        expected = expected_results(info, [arrays[0].astype(result_dtypes[0]), *arrays[1:]])
    for from_call, dtype, wanted in zip(direct, result_dtypes, expected, strict=True):
        assert from_call.dtype == dtype
        assert_close(from_call, wanted)


@pytest.mark.parametrize(
    ("info", "row", "dtypes"),
    [case for case in walk(WITHOUT_BODIES) if not case.marks and case.values[0].function],
)
def test_an_operator_is_saved_as_valid_onnx(info, row, dtypes):
    layouts = [form.layout for form in row.inputs]
    arrays = arrays_for(info, dtypes)
    layouts += layouts[-1:] * len(arrays)
    graph, inputs, _ = built_graph(info, list(map(in_layout, arrays, layouts)), layouts)
    saved = graph.to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    assert_outputs_match(frit.load(saved).run(inputs), frit.compile(graph).run(inputs))


def test_a_scale_of_another_dtype_is_saved_in_an_opset_that_allows_it():
    graph = frit.Graph()
    graph.output("y", frit.ops.quantize_linear(graph.input("x", "float32", [3]), np.int32(2)))
    onnx.checker.check_model(graph.to_bytes(), full_check=True)


@pytest.mark.parametrize(
    ("info", "row", "dtypes"), list(walk(x for x in BUILT_IN if x.full_name in BUILT_WITH_BODIES))
)
def test_a_row_with_bodies_runs_in_a_graph(info, row, dtypes):
    graph = frit.Graph()
    graph.output("y", BUILT_WITH_BODIES[info.full_name](graph.input("x", dtypes[0], [])))
    assert as_dtype(frit.compile(graph).run({"x": as_dtype(1, dtypes[0])})["y"], float) == 1


@pytest.mark.parametrize("op", LOADED_WITH_BODIES)
def test_an_operator_that_only_files_have_runs_in_a_graph(op):
    graph = frit.load_graph(graphs.parse(LOADED_WITH_BODIES[op]))
    assert op in [node.op for node in graph.nodes]
    assert frit.compile(graph).run({"x": True})["y"] == 1


def test_every_operator_without_bodies_has_a_documented_function():
    for info in (info for info in WITHOUT_BODIES if info.function):
        function = getattr(frit.ops, info.function)
        assert info.function in dir(frit.ops)
        assert function.__name__ == info.function
        assert function.__doc__.startswith(info.summary)
        assert list(inspect.signature(function).parameters)[-4:] == OPTIONS
        assert pickle.loads(pickle.dumps(function)) is function
    assert not hasattr(frit.ops, "loop")


@pytest.mark.parametrize(
    ("function", "start"),
    [
        ("histc", "(x, bins=100, min=0, max=0, *, "),
        ("clip", "(input, min=None, max=None, *, "),
        ("concat", "(*inputs, axis, "),
    ],
)
def test_a_signature_shows_inputs_and_then_attributes(function, start):
    signature = str(inspect.signature(getattr(frit.ops, function)))
    assert signature == start + "name=None, results=None, out=None, threads=0)"


def test_only_a_full_name_reaches_an_operator_of_onnx_runtime():
    assert frit.find_operator("com.microsoft.FastGelu").function == ""
    assert frit.find_operator("SimplifiedLayerNormalization").function == ""
    assert [frit.find_operator(name).domain for name in ["Gelu", "attention"]] == ["", ""]
    assert not {"", "fast_gelu", "simplified_layer_normalization"} & set(dir(frit.ops))
    for name in ["FastGelu", "fast_gelu", ""]:
        with pytest.raises(frit.UnsupportedError, match="no operator"):
            frit.find_operator(name)


def test_a_user_may_add_to_the_domain_of_onnx_runtime():
    @frit.op(domain="com.microsoft", name="Doubled")
    def doubled(x):
        return x + x

    assert doubled(np.array(2)) == frit.ops.call("com.microsoft.Doubled", np.array(2)) == 4


def test_an_operator_is_found_by_any_of_its_names():
    for name in ["frit.Conv2D", "Conv2D", "conv2d"]:
        assert frit.find_operator(name).full_name == "frit.Conv2D"
    with pytest.raises(frit.UnsupportedError, match="no operator 'Frobnicate'"):
        frit.ops.call("Frobnicate", 1)
