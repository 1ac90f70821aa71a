"""A copy is the same model. Unpickling loads the same model again, or refuses."""

import copy
import math
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest

import frit
import frit.onnxruntime as ort
from graphs import parse
from samples import LOOKUP

INDEX = {"index": np.array([1, 0])}


def again(model):
    return pickle.loads(pickle.dumps(model))


def test_a_file_is_read_again_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(LOOKUP)
    pickled = pickle.dumps(frit.load("model.onnx", cache_dir="cache"))
    monkeypatch.chdir(tmp_path.parent)
    assert pickle.loads(pickled).run(INDEX)["y"].tolist() == [20, 10]
    assert not Path("cache").exists()
    (tmp_path / "model.onnx").unlink()
    with pytest.raises(FileNotFoundError):
        pickle.loads(pickled)


def save_scaled(path, factor, is_external=False, label="cat"):
    model = onnx.load_from_string(parse("(float[1] x) => (float[n] y) { y = Mul(x, s) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(5000, factor, "f"), "s"))
    onnx.helper.set_model_props(model, {"label": label})
    path.with_name("data.bin").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=is_external, location="data.bin")
    return path


def factor_of(model):
    return model.run({"x": np.float32([1])})["y"][-1]


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_needs_no_file(tmp_path, clone):
    path = save_scaled(tmp_path / "model.onnx", 2)
    model, session = frit.load(path), ort.InferenceSession(path)
    save_scaled(path, 3)
    assert factor_of(clone(model)) == 2
    path.unlink()
    assert clone(session).run(None, {"x": [1]})[0][0] == 2
    twin = clone(model)
    del model
    assert factor_of(twin) == 2


CHANGES = {
    "a weight": (False, lambda path: save_scaled(path, 3), "has changed"),
    "metadata": (False, lambda path: save_scaled(path, 2, label="dog"), "has changed"),
    "the graph": (False, lambda path: path.write_bytes(LOOKUP), "has changed"),
    "damage": (False, lambda path: path.write_bytes(b"\xff"), "no longer loads"),
    "no file": (False, Path.unlink, "the file is gone"),
    "external data": (True, lambda path: save_scaled(path, 3, True), "external data has changed"),
    "no external data": (True, lambda path: path.with_name("data.bin").unlink(), r"data\.bin"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_pickle_refuses_another_model_at_its_path(tmp_path, change):
    is_external, make_change, message = CHANGES[change]
    path = save_scaled(tmp_path / "model.onnx", 2, is_external)
    model, session = frit.load(path), ort.InferenceSession(path)
    earlier = pickle.dumps(model)
    assert len(earlier) < 1000
    make_change(path)
    for pickled in earlier, pickle.dumps(copy.copy(model)), pickle.dumps(session):
        with pytest.raises(frit.ModelError, match=message):
            pickle.loads(pickled)
    save_scaled(path, 2, is_external)
    assert factor_of(pickle.loads(earlier)) == 2


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, again])
@pytest.mark.parametrize("has_file", [False, True])
def test_a_clone_draws_what_the_model_would_draw_next(tmp_path, clone, has_file):
    source = parse("(float[9] x) => (float[9] y) { y = RandomUniformLike(x) }")
    if has_file:
        (tmp_path / "model.onnx").write_bytes(source)
        source = tmp_path / "model.onnx"

    def draw(model):
        return model.run({"x": np.zeros(9, np.float32)})["y"].tolist()

    model, reference = frit.load(source, seed=3), frit.load(source, seed=3)
    expected = [draw(reference) for _ in range(3)]
    assert draw(model) == expected[0]
    twin = clone(model)
    assert [draw(twin), draw(twin)] == [draw(model), draw(model)] == expected[1:]


def test_bytes_travel_in_the_pickle():
    model = frit.load(LOOKUP)
    assert again(again(model)).run(INDEX)["y"].tolist() == [20, 10]
    assert again(model).inputs == model.inputs


def test_bytes_keep_what_they_declare():
    model = frit.load(parse("(float[n] x) => (float[] y) { y = Neg(x) }"))
    assert [info.shape for info in again(model).outputs] == [None]


def test_a_built_graph_travels_as_it_was_when_it_was_compiled():
    weights = np.random.default_rng(0).standard_normal((80, 80)).astype(np.float32)
    graph = frit.Graph()
    x = graph.input("x", "float32", ["n", 80])
    graph.output("y", x @ weights)
    model = frit.compile(graph)
    graph.output("later", x + 1)
    outputs = again(model).run({"x": np.eye(80, dtype=np.float32)})
    assert list(outputs) == ["y"]
    np.testing.assert_array_equal(outputs["y"], weights)


def test_the_options_stay():
    source = parse("(float[n] x) => (float[n] y) { [draw] y = RandomUniformLike(x) }")
    model = frit.load(source, seed=7, memory_limit=1 << 20, disable_passes=iter(["fold-constants"]))
    twin, inputs = again(model), {"x": np.zeros(5, np.float32)}
    np.testing.assert_array_equal(twin.run(inputs)["y"], model.run(inputs)["y"])
    with pytest.raises(frit.ResourceError):
        twin.run({"x": np.zeros(1 << 20, np.float32)})


def test_a_pickle_of_the_first_release_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(LOOKUP)
    pickled = b"cfrit._model\n_load_again\n(Vmodel.onnx\n(dVthreads\nI1\nstR."
    assert pickle.loads(pickled).run(INDEX)["y"].tolist() == [20, 10]


def test_a_nameless_node_draws_the_same_numbers():
    model = frit.load(parse("(float[9] x) => (float[9] y) { y = RandomUniformLike(x) }"))
    inputs = {"x": np.zeros(9, np.float32)}
    np.testing.assert_array_equal(again(model).run(inputs)["y"], model.run(inputs)["y"])


@pytest.mark.parametrize("condition", [False, True])
def test_nameless_nodes_whose_results_share_a_name_draw_the_same_numbers(condition):
    branch = "() => (float[9] r) { r = RandomUniformLike(x) }"
    text = f"""(float[9] x, bool c) => (float[9] y) {{
        y = If(c) <then_branch = t {branch}, else_branch = e {branch}>
    }}"""
    model = frit.load(parse(text))
    inputs = {"x": np.zeros(9, np.float32), "c": np.array(condition)}
    np.testing.assert_array_equal(again(model).run(inputs)["y"], model.run(inputs)["y"])


def test_a_sequence_keeps_the_dtype_of_what_is_put_in():
    text = """(float[2] x) => (float[?] y) {
        none = SequenceEmpty<dtype = 7>()
        one = SequenceInsert(none, x)
        joined = ConcatFromSequence<axis = 0>(one)
        y = Erf(joined)
    }"""
    y = again(frit.load(parse(text, 12))).run({"x": np.float32([0, 0.5])})["y"]
    np.testing.assert_allclose(y, [0, math.erf(0.5)], rtol=1e-6)


def test_a_resize_may_leave_scales_or_sizes_to_the_call():
    text = """(float[2] x, float[?] roi, float[?] scales, int64[?] sizes) => (float[?] y) {
        y = Resize(x, roi, scales, sizes)
    }"""
    model = again(frit.load(parse(text, 11)))
    for scales, sizes in [([2], []), ([], [4])]:
        inputs = {"roi": np.float32([]), "scales": np.float32(scales), "sizes": np.int64(sizes)}
        assert model.run(inputs | {"x": np.float32([1, 2])})["y"].tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(("opset", "share"), [(12, 0.25), (13, 0.5)])
def test_an_operator_keeps_the_meaning_of_its_opset(opset, share):
    text = "(float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax<axis = 1>(x) }"
    model = again(frit.load(parse(text, opset)))
    assert (model.run({"x": np.ones((1, 2, 2), np.float32)})["y"] == share).all()
