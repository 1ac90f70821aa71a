"""A file that is wrong, damaged or too large is refused for what it is, and never does harm."""

import gzip
import io
import json
import os
import pickle
import random
import struct
import zipfile

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper

import frit
import tiny_transformer
from children import in_child, process_status
from graphs import Graph, parse
from samples import SUM_AND_DIFFERENCE


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, pickle.dumps({}))
    return buffer.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


MISTAKES = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 90\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "safetensors": safetensors(),
    "zip archive.*PyTorch": zipped("archive/data.pkl"),
    "a PyTorch file": pickle.dumps({"weight": 1}, protocol=2),
    "gzip": gzip.compress(SUM_AND_DIFFERENCE, mtime=0),
    "JSON": b'\xef\xbb\xbf{"error": "Entry not found"}',
    "empty": b"",
}


@pytest.mark.parametrize("words", MISTAKES)
def test_an_ordinary_mistake_is_named(tmp_path, words):
    path = tmp_path / "model.onnx"
    path.write_bytes(MISTAKES[words])
    for source in [path, MISTAKES[words]]:
        with pytest.raises(frit.ModelError, match=f"it is .*{words}"):
            frit.load(source)


@in_child
def test_a_file_that_ends_anywhere_is_refused():
    for length in range(len(SUM_AND_DIFFERENCE)):
        try:
            frit.load(SUM_AND_DIFFERENCE[:length])
        except frit.ModelError:
            continue
        # What is left may be a whole model, less the import of a domain that it does not use.
        onnx.checker.check_model(SUM_AND_DIFFERENCE[:length])


@in_child
def test_a_file_with_changed_bytes_runs_or_is_refused():
    proto = tiny_transformer.build_model()
    contents = proto.SerializeToString()
    structure = sum(node.ByteSize() for node in proto.graph.node)
    inputs = tiny_transformer.make_inputs(1, 3)
    chance = random.Random(0)
    refusals = 0
    for _ in range(100):
        damaged = bytearray(contents)
        for _ in range(3):
            damaged[chance.randrange(structure)] = chance.randrange(256)
        try:
            frit.load(bytes(damaged)).run(inputs)
        except (frit.ModelError, frit.UnsupportedError, frit.InputError, frit.ResourceError):
            refusals += 1
    assert refusals > 50


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = Neg(y)\n y = Neg(a)", "cycle"),
        ("y = Add(x, y)", "cycle"),
        ("y = Neg(x)\n y = Abs(x)", "twice"),
        ("z = Neg(x)", "nothing defines"),
    ],
)
def test_a_graph_that_is_not_one(body, words):
    with pytest.raises(frit.ModelError, match=words):
        frit.load(parse(f"(float[2] x) => (float[2] y) {{ {body} }}"))


def negating(*tensors, inputs=(), sparse=()):
    """A model that gives the negative of `w`."""
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    nodes = [helper.make_node("Neg", ["w"], ["y"])]
    graph = helper.make_graph(nodes, "g", inputs, [output], tensors, sparse_initializer=sparse)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString()


def tensor(dims, name="w", **fields):
    return TensorProto(name=name, data_type=TensorProto.FLOAT, dims=dims, **fields)


def external(location, dims=(2,), name="w", **entries):
    proto = tensor(dims, name, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        proto.external_data.add(key=key, value=str(value))
    return proto


def sparse(dims, name="w"):
    indices = TensorProto(data_type=TensorProto.INT64, dims=[0])
    return helper.make_sparse_tensor(tensor([0], name), indices, dims)


@in_child
def test_sizes_that_the_data_does_not_bear_out(tmp_path):
    (tmp_path / "data").write_bytes(bytes(8))
    path = tmp_path / "model.onnx"
    models = [negating(tensor([3], float_data=[1, 2])), negating(external("data", offset=4))]
    for dims in [3], [-2], [2**40], [2**62, 4], [2**32, 2**32], [0, 2**62, 2**62]:
        models += [negating(tensor(dims, raw_data=bytes(8))), negating(external("data", dims))]
    declared = helper.make_tensor_value_info("w", TensorProto.FLOAT, [2**40, "n", 2**40])
    models += [negating(inputs=[declared]), negating(sparse=[sparse([2**62, 4])])]
    for model in models:
        path.write_bytes(model)
        with pytest.raises(frit.ModelError, match="'w'"):
            frit.load(path)


def test_external_data_stays_in_the_models_folder(tmp_path):
    (tmp_path / "outside").write_bytes(bytes(8))
    path = tmp_path / "model" / "model.onnx"
    (path.parent / "inner").mkdir(parents=True)
    for location in [tmp_path / "outside", "../outside", "inner/../../outside", ""]:
        path.write_bytes(negating(external(location)))
        with pytest.raises(frit.ModelError, match="not inside the model's folder"):
            frit.load(path)


@in_child
def test_external_data_that_is_no_file(tmp_path):
    (tmp_path / "inner").mkdir()
    os.mkfifo(tmp_path / "pipe")
    path = tmp_path / "model.onnx"
    for location, words in [("absent", "missing"), ("inner", "folder"), ("pipe", "regular file")]:
        path.write_bytes(negating(external(location)))
        with pytest.raises(frit.ModelError, match=f"{location}.*{words}"):
            frit.load(path)


@pytest.mark.parametrize("words", ["Git LFS pointer", "HTML page"])
def test_external_data_that_was_never_fetched(tmp_path, words):
    (tmp_path / "data").write_bytes(MISTAKES[words])
    (tmp_path / "model.onnx").write_bytes(negating(external("data")))
    with pytest.raises(frit.ModelError, match=words):
        frit.load(tmp_path / "model.onnx")


def test_a_hugging_face_cache_with_any_script_in_its_path(tmp_path):
    blobs = tmp_path / "модели 模型" / "blobs"
    snapshot = blobs.parent / "snapshots" / "main copy"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    (blobs / "1a").write_bytes(negating(external("poids à part.bin")))
    (blobs / "2b").write_bytes(np.float32([1, 2]).tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/1a")
    (snapshot / "poids à part.bin").symlink_to("../../blobs/2b")
    assert_array_equal(frit.load(snapshot / "model.onnx").run({})["y"], [-1, -2])


@in_child
def test_files_may_be_cut_short_after_loading(tmp_path):
    # With no rank for its input, the model compiles only at the call.
    graph = Graph()
    weights = np.arange(1 << 16, dtype=np.float32)
    proto = onnx.load_from_string(
        graph.finish(graph.op("Add", graph.input("x", "float32", None), weights))
    )
    onnx.save(proto, tmp_path / "whole.onnx")
    onnx.save(proto, tmp_path / "split.onnx", save_as_external_data=True, location="data")
    models = [frit.load(tmp_path / name) for name in ["whole.onnx", "split.onnx"]]
    for path in tmp_path.iterdir():
        os.truncate(path, 0)
    for model in models:
        assert_array_equal(*model.run({"x": np.float32([1])}).values(), weights + 1)


@in_child
def test_a_small_file_cannot_stand_for_all_memory(tmp_path):
    with (tmp_path / "data").open("wb") as data:
        data.truncate(2**30)
    shared = [external("data", [2**28], f"w{i or ''}") for i in range(50_000)]
    zeros = [sparse([2**28], f"w{i or ''}") for i in range(3)]
    for model, words in [(negating(*shared), "memory"), (negating(sparse=zeros), "2 GB")]:
        (tmp_path / "model.onnx").write_bytes(model)
        with pytest.raises(frit.ResourceError, match=f"tensors take more than.*{words}"):
            frit.load(tmp_path / "model.onnx")


@in_child
def test_too_many_nodes():
    # Protocol buffers merge when they are joined.
    node = onnx.ModelProto(graph=onnx.GraphProto(node=[helper.make_node("Neg", ["x"], [""])]))
    with pytest.raises(frit.ResourceError, match="500000 nodes"):
        frit.load(SUM_AND_DIFFERENCE + node.SerializeToString() * 500_000)


@in_child
def test_the_rank_may_reach_its_limit_and_no_more():
    def reshaping(rank):
        graph = Graph()
        x = graph.input("x", "float32", ["n"])
        return graph.finish(graph.op("Neg", graph.op("Reshape", x, [-1] + [1] * (rank - 1))))

    (y,) = frit.load(reshaping(64)).run({"x": np.float32([1, 2])}).values()
    assert_array_equal(y, np.float32([-1, -2]).reshape([2] + [1] * 63))
    declared = helper.make_tensor_value_info("w", TensorProto.FLOAT, ["n"] * 65)
    for model in [
        reshaping(65),
        reshaping(100_000),
        negating(inputs=[declared]),
        negating(tensor([1] * 65, float_data=[1])),
    ]:
        with pytest.raises(frit.ResourceError, match="the limit is 64"):
            frit.load(model)


@in_child
def test_vast_constants_are_left_to_the_call():
    def loading(body):
        constants = "<int64[2] vast = {1000000, 1000000}, float one = {1}>"
        return frit.load(parse(f"(float x) => (float[] y) {constants} {{ {body} }}"))

    with pytest.raises(frit.ResourceError, match="memory"):
        loading("c = ConstantOfShape(vast)\n y = Add(c, x)").run({"x": 1})
    summing = loading("c = Expand(one, vast)\n s = ReduceSum(c)\n y = Add(s, x)")
    with pytest.raises(frit.ResourceError, match="timeout"):
        summing.run({"x": 1}, timeout=0.05)


@in_child
def test_constants_are_not_folded_past_the_memory_limit():
    text = """(float x) => (float[] y)
        <int64[1] large = {50000000}, int64 axis = {0}, float one = {1}> {
        ones = Expand(one, large)
        sums = CumSum(ones, axis)
        last = ReduceMax(sums)
        y = Add(last, x)
    }"""
    before = process_status("VmHWM")
    model = frit.load(parse(text), memory_limit=1 << 20)
    with pytest.raises(frit.ResourceError, match="memory_limit"):
        model.run({"x": 1})
    assert process_status("VmHWM") < before + (100 << 20)
