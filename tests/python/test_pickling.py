"""Unpickling a model loads it again."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import frit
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


def test_bytes_travel_in_the_pickle():
    model = frit.load(LOOKUP)
    assert again(again(model)).run(INDEX)["y"].tolist() == [20, 10]
    assert again(model).inputs == model.inputs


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
    copy, inputs = again(model), {"x": np.zeros(5, np.float32)}
    np.testing.assert_array_equal(copy.run(inputs)["y"], model.run(inputs)["y"])
    with pytest.raises(frit.ResourceError):
        copy.run({"x": np.zeros(1 << 20, np.float32)})


def test_a_pickle_of_the_first_release_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(LOOKUP)
    pickled = b"cfrit._model\n_load_again\n(Vmodel.onnx\n(dVthreads\nI1\nstR."
    assert pickle.loads(pickled).run(INDEX)["y"].tolist() == [20, 10]


def test_a_nameless_node_draws_the_same_numbers():
    model = frit.load(parse("(float[9] x) => (float[9] y) { y = RandomUniformLike(x) }"))
    inputs = {"x": np.zeros(9, np.float32)}
    np.testing.assert_array_equal(again(model).run(inputs)["y"], model.run(inputs)["y"])


@pytest.mark.parametrize(("opset", "place"), [(21, 3), (22, 4)])
def test_an_operator_keeps_the_meaning_of_its_opset(opset, place):
    text = """(float[1, 1, 1, 1] x) => (float[1, 1, 3, 3] y)
        <int64[1, 1, 1, 1] index = {3}, int64[4] shape = {1, 1, 3, 3}> {
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(x, index, shape)
    }"""
    model = again(frit.load(parse(text, opset)))
    assert model.run({"x": np.ones((1, 1, 1, 1), np.float32)})["y"].argmax() == place
