"""frit.onnxruntime, against the package that it stands in for."""

import base64
import pickle
import queue
import zlib

import numpy as np
import onnx
import onnxruntime as real
import pytest

import frit
import frit.onnxruntime as ours
from children import in_child
from cuda_tools import NO_GPU
from graphs import one_node, parse, with_constants
from samples import LOOKUP, SUM_AND_DIFFERENCE, x_and_y

PORTS = parse("""
    (float[batch, 3] a, double b, int64[?] c, bool[0] d, float16[2] e, uint8[2] f)
        => (float[batch, 3] y, double z) {
        y = Neg(a)
        z = Neg(b)
    }
""")


def both(model):
    return ours.InferenceSession(model), real.InferenceSession(model)


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("names", [None, [], ["difference"], ["difference", "sum", "sum"]])
def test_run_gives_a_list(names):
    found, expected = (session.run(names, x_and_y(2)) for session in both(SUM_AND_DIFFERENCE))
    assert isinstance(found, list)
    np.testing.assert_array_equal(found, expected)


def test_a_list_takes_the_declared_dtype():
    inputs = {"x": [[1, 2, 3]], "y": [[0.5, 0, 0]]}
    found, expected = (session.run(None, inputs) for session in both(SUM_AND_DIFFERENCE))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("method", ["get_inputs", "get_outputs"])
def test_ports_are_described_alike(method):
    found, expected = (
        [(port.name, port.type, port.shape) for port in getattr(session, method)()]
        for session in both(PORTS)
    )
    assert found == expected


def test_metadata_is_the_files(tmp_path):
    model = onnx.load_from_string(LOOKUP)
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    model.doc_string, model.graph.doc_string = "a model", "its graph"
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}", "模": ""})
    onnx.save(model, tmp_path / "model.onnx")
    found, expected = (session.get_modelmeta() for session in both(tmp_path / "model.onnx"))
    assert vars(found) == {name: getattr(expected, name) for name in public_names(expected)}


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums_have_the_same_members(name):
    found, expected = (getattr(package, name).__members__ for package in [ours, real])
    assert {key: int(found[key]) for key in found} == {key: int(expected[key]) for key in expected}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults_and_refuse_a_misspelling(name):
    found, expected = getattr(ours, name)(), getattr(real, name)()
    for field in public_names(found):
        if not callable(value := getattr(expected, field)):
            plain = int(value) if hasattr(value, "name") else value
            assert getattr(found, field) == plain, field
    with pytest.raises(AttributeError):
        found.thread_count = 2


def test_options_and_providers_are_accepted():
    options = ours.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ours.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CoreMLExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="no CoreMLExecutionProvider"):
        session = ours.InferenceSession(LOOKUP, sess_options=options, providers=providers)
    assert session.get_providers() == ["CPUExecutionProvider"]
    again = pickle.loads(pickle.dumps(session))
    assert again.run(None, {"index": [1]}, ours.RunOptions())[0] == 20
    assert again.get_session_options().intra_op_num_threads == 1


@in_child
def check_that_there_is_no_gpu():
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = ours.InferenceSession(LOOKUP, providers=["CUDAExecutionProvider"])
    assert session.get_providers() == ours.get_available_providers() == ["CPUExecutionProvider"]
    assert ours.get_device() == real.get_device()
    assert session.run(None, {"index": [1]})[0] == 20


def test_without_a_gpu_cuda_is_not_available(monkeypatch):
    for name, value in NO_GPU.items():
        monkeypatch.setenv(name, value)
    check_that_there_is_no_gpu()


def test_frits_own_provider_passes_its_options_on():
    providers = [("FritExecutionProvider", {"threads": 1, "optimize": False})]
    session = ours.InferenceSession(LOOKUP, providers=providers)
    assert session.get_providers() == ["FritExecutionProvider", "CPUExecutionProvider"]
    assert (session._frit_model._options.threads, session._frit_model._options.optimize) == (
        1,
        False,
    )
    for options, message in [({"thread": 1}, "no option"), ({"optimize": "no"}, "cannot be 'no'")]:
        with pytest.raises(frit.InputError, match=message):
            session.set_providers(["FritExecutionProvider"], [options])
    session.set_providers(["CPUExecutionProvider"])
    assert session._frit_model._options.optimize
    assert session.run(None, {"index": [1]})[0] == 20


# A session of LOOKUP on one thread, as the stand-in pickled it when it was one module.
OLD_PICKLE = (
    "eNplVE1vEzEQ3bT53DZtSFtobwhxaHvoGSEuLUIVDU0luCEhy1lPEotde7G9UYKEBAeglSxxqLnzR/htMPYmaQR7SHbf"
    "mxmP3zz7c/Xn72oUHtsZKm5OpBBTVQjDM3C281IMQYFI4A1ozaVwt+7oi/vkDm2TyNwgot04sltz+moOhai+D9vlwiiK"
    "sUQUGTFjBZRp16sEAtR/RGT3R4rm41A94x+pL0hSmEDqF7p/7smrFe5VoG5dL/nqXju7BVNIipCUSQY+p/1iAV16BEOj"
    "ELp9FyoVAxU2soy9CtAyeBcEHaRAkrwgGWSEoirUXdvuHPdYTg1uSSDaWUEVFBpWsFzJIU+5GLkbe4AUYYBZGRdcG56Q"
    "RGZ5YQDJB57MUSNdirsUCVdN5QjhCeDEZnN1Lv7gY3c8g/hA6jsKVa0hzpmzkbP7c2mBBYlSgu0A9j5248d2p2wPAoi9"
    "wpBPcfcrriCLCIceAJwuB42OKL65ga2XFZ3dCF5afpFUUkboiHLvoOe6GZ9V46iz95R3a2Hcb/fjGhcMpt3tuN1sdFtx"
    "o1tLJK4YH8Q144VbBFRmj+rn2C3ucTeuzEJCZSXheK+51qmclUkXzSh6eBpFv06DaRsrBtzM6JRMqOJUGASatrnQBQXe"
    "YlyX06Ia5XdHtqoBmFdyE4cqFUqLscb1bSuhyRinyBV+1BlMeIInZx2Ngm5U8KHgys84wNd2U7/nOVZlrHRAZ5gWekx0"
    "MRBSZTTV7qboRd+95Vpkns3cO2fL3TtqG4SZWR40X4C2hmcon+F/oFBiu8afuJtrX+ewt24rz1y/3w8OCT+9yLiBxvnp"
    "hKZUaffD2TaRhUHrEUEzrI5LVma4XAtNbCijhoaz5I9QerlAlrdBG03BigTN6rO9kepMZn7c+NpAP4bLA9XbYKATxcM9"
    "4bm4PO0hy5ZecPZeCf4TupMU2shs2Q/JaO6NNygGJ38BAd3elg=="
)


def test_a_pickle_of_an_earlier_release_loads():
    session = pickle.loads(zlib.decompress(base64.b64decode(OLD_PICKLE)))
    assert session.run(None, {"index": [1]})[0] == 20
    assert (session._model_path, session.get_providers()) == (None, ["CPUExecutionProvider"])
    assert session.get_outputs()[0].shape == ["count"]
    again = ours.InferenceSession(LOOKUP, session.get_session_options())
    assert again._frit_model._options.threads == 1


def test_the_private_members_that_programs_read(tmp_path):
    (tmp_path / "model.onnx").write_bytes(LOOKUP)
    for source in LOOKUP, tmp_path / "model.onnx":
        found, expected = both(source)
        for name in "_model_path", "_providers", "_provider_options":
            assert getattr(found, name) == getattr(expected, name)
        assert (found._model_bytes is None) == (expected._model_bytes is None)
        assert found._inputs_meta[0].name == expected._inputs_meta[0].name


@pytest.mark.parametrize("package", [ours, real])
def test_an_entry_names_the_folder_of_external_data(package, tmp_path):
    for factor in 2, 3:
        text = "(float[400] x) => (float[400] y) { y = Mul(x, w) }"
        model = onnx.load_from_string(with_constants(text, w=np.full(400, factor, np.float32)))
        (tmp_path / str(factor)).mkdir()
        path = tmp_path / str(factor) / "model.onnx"
        onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    for factor in 2, 3:
        options = package.SessionOptions()
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(tmp_path / str(factor)))
        for source in path, path.read_bytes():
            (y,) = package.InferenceSession(source, options).run(None, {"x": [1] * 400})
            assert y.tolist() == [factor] * 400


MATRIX = np.ones((2, 3), np.float32)
UNTYPED = {
    "Shape": one_node("Shape", [MATRIX]),
    "NonZero": one_node("NonZero", [MATRIX]),
    "Less": one_node("Less", [MATRIX, MATRIX]),
    "Cast": one_node("Cast", [MATRIX], to=onnx.TensorProto.STRING),
    "TopK": one_node("TopK", [MATRIX.astype(np.float64), np.int64([1])], 2),
    "sequence": one_node("SequenceConstruct", [MATRIX.astype(np.int32)]),
    "maps": one_node("ai.onnx.ml.ZipMap", [MATRIX], classlabels_strings=["a", "b", "c"]),
}


@pytest.mark.parametrize("name", UNTYPED)
def test_an_untyped_output_has_its_true_type(name):
    found, expected = ([port.type for port in each.get_outputs()] for each in both(UNTYPED[name]))
    assert found == expected


@pytest.mark.parametrize("kind", ["bytes", "file", "changed file"])
def test_outputs_have_the_sizes_that_the_graph_fixes(kind, tmp_path):
    model = parse("""
        (float[n, 3] x) => (float[n, made_up] y, float[?, ?] z, int64[] size, int64[2, count] at) {
            y = Neg(x)
            z = Transpose(x)
            size = Shape(x)
            at = NonZero(x)
        }
    """)
    path = tmp_path / "model.onnx"
    path.write_bytes(model)
    sessions = both(model if kind == "bytes" else path)
    if kind == "changed file":
        path.write_bytes(parse("(float[n, 5] x) => (float[n, 5] y) { y = Neg(x) }"))
    found, expected = ([port.shape for port in each.get_outputs()] for each in sessions)
    assert found == expected == [["n", 3], [3, "n"], [2], [2, "count"]]


@pytest.mark.parametrize("package", [ours, real])
def test_run_async_reports_outputs_or_an_error(package):
    options = package.SessionOptions()
    options.intra_op_num_threads = 2
    session, reports = package.InferenceSession(LOOKUP, options), queue.Queue()
    for index, outputs in (1, [[20]]), (2, []):
        inputs = {"index": np.int64([index])}
        session.run_async(None, inputs, lambda *report: reports.put(report), "mine")
        found, user_data, message = reports.get(timeout=60)
        assert [each.tolist() for each in found] == outputs
        assert (user_data, bool(message)) == ("mine", not outputs)


@in_child
def test_set_seed_decides_the_random_numbers():
    model = parse("(float[8] x) => (float[8] y) { y = RandomUniformLike(x) }")

    def draw(seed):
        ours.set_seed(seed)
        return ours.InferenceSession(model).run(None, {"x": [0] * 8})[0].tolist()

    assert draw(1) == draw(1) != draw(2)


def test_weights_from_the_options_are_refused():
    options, table = ours.SessionOptions(), ours.OrtValue.ortvalue_from_numpy(np.float32([1, 2]))
    with pytest.raises(frit.UnsupportedError, match="initializer 'table'"):
        options.add_initializer("table", table)
    options.add_external_initializers(["table"], [table])
    with pytest.raises(frit.UnsupportedError, match="add_external_initializers"):
        ours.InferenceSession(LOOKUP, options)


def test_wrong_calls_raise():
    for session in both(SUM_AND_DIFFERENCE):
        with pytest.raises(ValueError, match=r"\['y'\]"):
            session.run(None, {"x": x_and_y(1)["x"]})
    with pytest.raises(frit.ResourceError, match="terminate"):
        ours.InferenceSession(LOOKUP).run(None, {"index": [0]}, ours.RunOptions(terminate=True))


def test_a_scalar_may_have_an_axis_and_none_is_no_input():
    model = parse("(float[2] x, float scale) => (float[2] y) { y = Mul(x, scale) }")
    inputs = {"x": np.float32([1, 2]), "scale": np.float32([3]), "unused": None}
    np.testing.assert_array_equal(*(session.run(None, inputs) for session in both(model)))
