"""A call that asks for some outputs computes only what those outputs need."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy import float32 as f32
from numpy.testing import assert_array_equal

import frit
import frit.onnxruntime as ort
from cached_models import entries
from children import in_child, process_status
from graphs import parse, with_constants

# An index out of range is an error, so a call with `BAD_INDEX` shows whether `picked` was computed.
THREE = parse("""(float[n, 4] x, int64[k] i) => (float[n, 4] negated, picked, total) {
    negated = Neg(x)
    picked = Gather(x, i)
    total = ReduceSum<keepdims = 0>(negated)
}""")
X = np.arange(8, dtype=f32).reshape(2, 4)
INPUTS = {"x": X, "i": np.array([1])}
BAD_INDEX = INPUTS | {"i": np.array([9])}
EXPECTED = {"negated": -X, "picked": X[1:], "total": f32(-28)}


def check(model, names, inputs=INPUTS):
    outputs = model.run(inputs, names)
    assert list(outputs) == list(dict.fromkeys(names))
    for name in names:
        assert_array_equal(outputs[name], EXPECTED[name], strict=True)


def subsets(names):
    return [each for size in range(len(names) + 1) for each in itertools.combinations(names, size)]


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"max_variants": 1}])
def test_any_outputs_in_any_order_are_right(options):
    model = frit.load(THREE, **options)
    for size in range(4):
        for names in itertools.product(EXPECTED, repeat=size):
            check(model, names)


@pytest.mark.parametrize("optimize", [True, False])
def test_another_output_is_not_computed(optimize):
    model = frit.load(THREE, optimize=optimize)
    check(model, ["negated"], BAD_INDEX)
    assert model.stats.launches == 1
    check(model, [], BAD_INDEX)
    assert model.stats.launches == 0
    for names in None, ["picked"]:
        with pytest.raises(frit.InputError, match="out of range"):
            model.run(BAD_INDEX, names)


def test_an_input_that_the_outputs_do_not_need_is_still_checked():
    model = frit.load(THREE)
    with pytest.raises(frit.InputError, match="input 'i' is missing"):
        model.run({"x": X}, ["total"])
    with pytest.raises(frit.InputError, match="input 'i' has dtype"):
        model.run({"x": X, "i": f32([1])}, ["total"])


def test_a_set_compiles_once_and_all_the_outputs_compile_nothing():
    model = frit.load(THREE)
    check(model, ["total", "picked", "negated"])
    assert model.stats.compilations == 1
    model.prepare(INPUTS, ["total", "picked"])
    assert model.stats.compilations == 2
    for names in ["picked", "total"], ["total", "picked", "total"]:
        check(model, names)
    assert model.stats.compilations == 2


def test_a_further_set_runs_as_the_smallest_that_includes_it():
    model = frit.load(THREE, max_variants=1)
    check(model, ["negated", "total"])
    check(model, ["total"], BAD_INDEX)
    check(model, ["picked", "total"])
    assert model.stats.compilations == 2


def test_the_sets_stop_compiling_whatever_threads_ask_for():
    names = [f"y{i}" for i in range(6)]
    nodes = " ".join(f"y{i + 1} = Add(y{i}, x)" for i in range(5))
    source = parse(f"(float[n] x) => ({', '.join(names)}) {{ y0 = Abs(x) {nodes} }}")
    model = frit.load(source, max_variants=3)

    def call(asked):
        outputs = model.run({"x": f32([1])}, asked)
        assert outputs == {name: names.index(name) + 1 for name in asked}

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, 2 * subsets(names)))
    assert model.stats.compilations == 1 + 3


def test_an_invalid_call_takes_no_place():
    model = frit.load(THREE, max_variants=1)
    with pytest.raises(frit.InputError, match="rank"):
        model.run(INPUTS | {"x": X[0]}, ["picked"])
    with pytest.raises(frit.InputError, match="no output 'sum'"):
        model.run(INPUTS, ["sum"])
    check(model, ["total"], BAD_INDEX)


def test_out_takes_one_of_the_outputs():
    model, buffer = frit.load(THREE), np.zeros((), f32)
    assert model.run(INPUTS, ["total", "picked"], out={"total": buffer})["total"] is buffer
    assert buffer == EXPECTED["total"]
    with pytest.raises(frit.InputError, match="not among the outputs that the call asks for"):
        model.run(INPUTS, ["picked"], out={"total": buffer})


def test_explain_and_profile_speak_of_the_call():
    model = frit.load(THREE)
    text = model.explain(["total"])
    assert text.startswith("for calls that ask only for 'total':\n")
    assert "ReduceSum" in text
    assert "Gather" not in text
    assert model.explain().endswith(text)
    assert "Gather" in model.explain()
    (step,) = model.profile(INPUTS, ["picked"])
    assert step.nodes == ("'picked' (Gather)",)
    check(model, ["total"])
    assert model.stats.compilations == 3


@pytest.mark.parametrize("max_variants", [8, 1])
@pytest.mark.parametrize("condition", ["Identity(flag)", "Greater(total, zero)"])
def test_a_branch_computes_only_the_results_that_are_needed(condition, max_variants):
    text = f"""(float[n, 4] x, int64[k] i, bool flag) => (float[] y, float[] z) {{
        total = ReduceSum<keepdims = 0>(x)
        outer = Gather(x, i)
        twice = Add(x, x)
        condition = {condition}
        y, z = If(condition) <
            then_branch = t() => (float[] a, float[] b) {{ a = Neg(outer) b = Add(twice, x) }},
            else_branch = e() => (float[] c, float[] d) {{ c = Gather(twice, i) d = Neg(x) }}
        >
    }}"""
    model = frit.load(with_constants(text, zero=np.zeros((), f32)), max_variants=max_variants)
    for x, flag, y, z in (X, True, -X[1:], 3 * X), (-X, False, -2 * X[1:], X):
        inputs = {"x": x, "flag": flag}
        assert_array_equal(model.run(BAD_INDEX | inputs, ["z"])["z"], z)
        assert_array_equal(model.run(INPUTS | inputs)["y"], y)


def test_random_numbers_do_not_depend_on_the_other_outputs():
    source = parse("""(float[n] x) => (float[n] a, float[n] b) {
        a = RandomUniformLike(x)
        b = RandomUniformLike(x)
    }""")
    first, second = (frit.load(source).run({"x": X[0]}, names)["b"] for names in [None, ["b"]])
    assert_array_equal(first, second)


def three_with_a_default():
    model = onnx.load_from_string(THREE)
    model.graph.initializer.append(onnx.numpy_helper.from_array(10 * X, "x"))
    return model.SerializeToString()


def test_a_call_may_replace_a_default_too():
    model = frit.load(three_with_a_default())
    check(model, ["total"], BAD_INDEX)
    assert model.run({"i": BAD_INDEX["i"]}, ["total"]) == {"total": -280}
    assert "for calls that ask only for 'total' and replace 'x':" in model.explain(["total"])


def test_a_session_computes_only_the_named_outputs():
    assert ort.InferenceSession(THREE).run(["total"], BAD_INDEX) == [-28]


@in_child
def test_the_sets_share_their_weights():
    count, width = 6, 1024
    eye = np.eye(width, dtype=f32)
    names = [f"y{i + 1}" for i in range(count)]
    nodes = " ".join(f"y{i + 1} = MatMul(y{i}, w{i})" for i in range(count))
    weights = {f"w{i}": np.roll(eye, i, axis=1) for i in range(count)}
    text = f"(float[n, {width}] y0) => ({', '.join(names)}) {{ {nodes} }}"
    model = frit.load(with_constants(text, **weights), threads=1)
    x = np.arange(width, dtype=f32)[None]
    model.run({"y0": x}, names[:1])
    before = process_status("VmRSS")
    for i, name in enumerate(names):
        assert_array_equal(model.run({"y0": x}, [name])[name], np.roll(x, sum(range(i + 1))))
    assert process_status("VmRSS") - before < 2 * eye.nbytes


def test_each_command_takes_only(command):
    np.save("i", BAD_INDEX["i"])
    arguments = "model.onnx --dim n=2 -i i=i.npy --only total --only negated"
    result = command(f"run {arguments} --json", THREE)
    assert [each["name"] for each in json.loads(result.stdout)["outputs"]] == ["total", "negated"]
    for name in "bench --runs 1", "profile --runs 1", "verify", "explain --html page.html":
        command(f"{name} {arguments}")
    for name in "explain", "explain --dump imported":
        text = command(f"{name} --only total model.onnx").stdout
        assert "ReduceSum" in text
        assert "Gather" not in text
    result = command("run model.onnx --only sum", status=2)
    assert "no output 'sum'; its outputs are 'negated', 'picked', 'total'" in result.stderr


def test_a_compiled_folder_keeps_the_variants_for_a_set(command):
    np.save("x", X)
    command("compile model.onnx --cache-dir folder --only total", three_with_a_default())
    command("compile model.onnx --cache-dir folder --only total -i x=x.npy")
    before = entries("folder")
    model = frit.load("model.onnx", cache_dir="folder")
    assert model.stats.compilations == 3
    check(model, ["total"], BAD_INDEX)
    assert model.run({"i": BAD_INDEX["i"]}, ["total"]) == {"total": -280}
    assert (model.stats.compilations, entries("folder")) == (3, before)
