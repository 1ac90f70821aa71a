"""External data stays in a model's folder, whatever links lead to it."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper, parser

import frit

DATA = np.float32([1, 2])
OUTSIDE = "not inside the model's folder"


def external(location, name="w", data_type=TensorProto.FLOAT, size=2):
    tensor = TensorProto(name=name, data_type=data_type, dims=[size])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    return tensor


def parsed(nodes, functions=""):
    return parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "local": 1]>
        g () => (float[2] y) {{ {nodes} }} {functions}""")


def in_initializer(location):
    model = parsed("y = Identity(w)")
    model.graph.initializer.append(external(location))
    return model


def in_attribute(location):
    model = parsed("y = Constant<value = float {0}>()")
    model.graph.node[0].attribute[0].t.CopyFrom(external(location))
    return model


def in_sparse_values(location):
    model, indices = parsed("y = Identity(w)"), numpy_helper.from_array(np.int64([0, 1]))
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(external(location), indices, [2])
    )
    return model


def in_body(location):
    model = parsed("""yes = Constant<value = bool {1}>()
        y = If(yes) <then_branch = t () => (float[2] a) { a = Identity(w) },
                     else_branch = e () => (float b) { b = Cast<to = 1>(yes) }>""")
    model.graph.node[1].attribute[0].g.initializer.append(external(location))
    return model


def in_function(location):
    function = "F () => (y) { y = Constant<value = float {0}>() }"
    model = parsed("y = local.F()", f'<domain: "local", opset_import: ["": 21]> {function}')
    model.functions[0].node[0].attribute[0].t.CopyFrom(external(location))
    return model


@pytest.fixture
def folder(tmp_path):
    """An empty folder, whose name is a prefix of the name of the neighbour that has the data."""
    for name in ["model", "model-secrets"]:
        (tmp_path / name).mkdir()
    (tmp_path / "model-secrets" / "data").write_bytes(DATA.tobytes())
    return tmp_path / "model"


def saved(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def assert_loads(path):
    for model in [frit.load(path), frit.compile(frit.load_graph(path))]:
        assert_array_equal(model.run({})["y"], DATA)


@pytest.mark.parametrize(
    "place", [in_initializer, in_attribute, in_sparse_values, in_body, in_function]
)
def test_a_link_may_lead_within_the_folder_but_not_out_of_it(folder, place):
    (folder / "inner").mkdir()
    (folder / "inner" / "data").write_bytes(DATA.tobytes())
    links = {
        "near": "inner/data",
        "near_folder": "inner",
        "round_trip": "../model/inner/data",
        "far": "../model-secrets/data",
        "absolute": folder.with_name("model-secrets") / "data",
        "far_folder": "../model-secrets",
        "chain": "far",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    for location in ["near", "near_folder/data", "round_trip"]:
        assert_loads(saved(place(location), folder))
    for location in ["far", "absolute", "far_folder/data", "chain"]:
        for load in [frit.load, frit.load_graph]:
            with pytest.raises(frit.ModelError, match=OUTSIDE):
                load(saved(place(location), folder))


def test_a_linked_model_may_have_data_beside_the_link_or_its_target(folder, tmp_path):
    blobs = tmp_path / "blobs"
    blobs.mkdir()
    (folder / "model.onnx").symlink_to(saved(in_initializer("data"), blobs))
    (folder / "data").write_bytes(DATA.tobytes())
    assert_loads(folder / "model.onnx")
    (folder / "data").rename(blobs / "moved")
    (folder / "data").symlink_to("../blobs/moved")
    assert_loads(folder / "model.onnx")
    (folder / "data").unlink()
    (folder / "data").symlink_to("../model-secrets/data")
    with pytest.raises(frit.ModelError, match=OUTSIDE):
        frit.load(folder / "model.onnx")


def test_the_folder_may_be_a_link_or_the_working_one(folder, tmp_path, monkeypatch):
    saved(in_initializer("data"), folder)
    (folder / "data").write_bytes(DATA.tobytes())
    (tmp_path / "current").symlink_to(folder)
    assert_loads(tmp_path / "current" / "model.onnx")
    monkeypatch.chdir(tmp_path / "current")
    assert_loads("model.onnx")


def test_a_hard_link_is_a_file_of_the_folder(folder):
    (folder / "data").hardlink_to(folder.with_name("model-secrets") / "data")
    assert_loads(saved(in_initializer("data"), folder))


@pytest.mark.parametrize(("target", "words"), [("data", "cannot be read"), ("nothing", "missing")])
def test_a_link_that_leads_nowhere_is_refused(folder, target, words):
    (folder / "data").symlink_to(target)
    with pytest.raises(frit.ModelError, match=words):
        frit.load(saved(in_initializer("data"), folder))


def test_an_input_file_has_no_external_data(command, tmp_path):
    (tmp_path / "data").write_bytes(DATA.tobytes())
    onnx.save_tensor(external("data"), tmp_path / "x.pb")
    model = parsed("y = Neg(x)")
    model.graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, [2]))
    result = command("run model.onnx -i x=x.pb", model.SerializeToString(), status=1)
    assert "external data" in result.stderr


def test_a_model_in_memory_takes_its_data_from_the_folder_that_is_named(tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ["inner/data", "secret"]:
        DATA.tofile(tmp_path / name)
    (tmp_path / "inner" / "link").symlink_to(tmp_path / "secret")
    model = frit.load(in_initializer("data"), external_data_dir=tmp_path / "inner")
    assert_array_equal(model.run({})["y"], DATA)
    for location in ["../secret", "link"]:
        with pytest.raises(frit.ModelError, match=OUTSIDE):
            frit.load(in_initializer(location), external_data_dir=tmp_path / "inner")
    with pytest.raises(frit.InputError, match="external_data_dir is for bytes"):
        frit.load(tmp_path / "model.onnx", external_data_dir=tmp_path)
