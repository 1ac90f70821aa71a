"""Each mistake gets its own class of error, in the user's names, and leaves the model usable."""

import pickle

import numpy as np
import pytest

import frit
from graphs import parse
from samples import LOOKUP, SUM_AND_DIFFERENCE, UNKNOWN_OPERATORS, x_and_y


def assert_mentions(caught, *words):
    for word in words:
        assert word in str(caught.value)


@pytest.mark.parametrize("kind", ["Model", "Unsupported", "Input", "Resource", "Internal"])
def test_errors_share_a_base_and_cross_processes(kind):
    error = getattr(frit, f"{kind}Error")("message")
    assert isinstance(error, frit.Error)
    assert repr(pickle.loads(pickle.dumps(error))) == repr(error)


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        frit.load(tmp_path / "absent.onnx")


def test_directory_in_place_of_a_file(tmp_path):
    with pytest.raises(frit.ModelError, match=tmp_path.name):
        frit.load(tmp_path)


@pytest.mark.parametrize(
    "contents",
    [b"", b"<html>Not found</html>\n", b"\xff" * 64, SUM_AND_DIFFERENCE[:60]],
    ids=["empty", "text", "noise", "truncated"],
)
def test_file_that_is_not_onnx(tmp_path, contents):
    path = tmp_path / "model.onnx"
    path.write_bytes(contents)
    for source in [path, contents]:
        with pytest.raises(frit.ModelError, match="ONNX"):
            frit.load(source)


def test_unknown_operators_are_all_listed_at_once():
    with pytest.raises(frit.UnsupportedError) as caught:
        frit.load(UNKNOWN_OPERATORS)
    assert_mentions(caught, "Frobnicate", "Defenestrate")


@pytest.mark.parametrize(
    ("body", "culprit"),
    [
        ("z = Add(x, nowhere)", "nowhere"),
        ("[product] z = MatMul(x, x)", "product"),
        ("[mixed] z = Add(x, n)", "mixed"),
        ("[lonely] z = Add(x)", "lonely"),
        ("[far] z = Softmax<axis = 2>(x)", "far"),
        ('p = Constant<value_ints = [0, 0, 0, 0]>()\n z = Pad<mode = "mirror">(x, p)', "mirror"),
        ("r = Constant<value_ints = [2]>()\n z = Tile(x, r)", "each axis"),
        ("z = Trilu(n)", "rank"),
        ("z = GatherElements(x, n)", "rank"),
        ("z = GatherND(x, n)", "tuple"),
        ("z = GatherND<batch_dims = 1>(x, n)", "batch_dims"),
    ],
)
def test_invalid_graph(body, culprit):
    with pytest.raises(frit.ModelError, match=culprit):
        frit.load(parse(f"(float[2, 3] x, int64[3] n) => (float[] z) {{ {body} }}"))


X, Y = x_and_y(2).values()


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        pytest.param({"x": X}, ["'y'"], id="missing"),
        pytest.param({"x": X, "why": Y}, ["why"], id="misspelt"),
        pytest.param({"x": X, "y": Y, "extra": Y}, ["'extra'"], id="extra"),
        pytest.param({"x": X, "y": Y.astype("float64")}, ["'y'", "float64", "float32"], id="dtype"),
        pytest.param({"x": X[0], "y": Y}, ["'x'"], id="rank"),
        pytest.param({"x": X[:, :2], "y": Y}, ["'x'", "axis 1", "2", "3"], id="fixed size"),
        pytest.param({"x": X, "y": x_and_y(5)["y"]}, ["'x'", "'y'", "adder", "5"], id="mismatch"),
        pytest.param({"x": X, 1: Y}, ["str", "int"], id="name"),
        pytest.param([X, Y], ["dict", "list"], id="list"),
    ],
)
def test_wrong_inputs(inputs, words):
    model = frit.load(SUM_AND_DIFFERENCE)
    for call in [model.run, model.prepare]:
        with pytest.raises(frit.InputError) as caught:
            call(inputs)
        assert_mentions(caught, *words)
    assert model.run(x_and_y(1))["sum"].tolist() == [[0, 2, 6]]
    assert model.stats.compilations == 1


@pytest.mark.parametrize(("outputs", "word"), [(["product"], "product"), ("sum", "list of names")])
def test_wrong_outputs(outputs, word):
    with pytest.raises(frit.InputError, match=word):
        frit.load(SUM_AND_DIFFERENCE).run(x_and_y(1), outputs)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"threads": -1}, "threads"),
        ({"max_variants": 0}, "max_variants"),
        ({"disable_passes": ["no-such-pass"]}, "no-such-pass"),
        ({"disable_passes": "fold-constants"}, "list of names"),
    ],
)
def test_wrong_options(options, word):
    with pytest.raises(frit.InputError, match=word):
        frit.load(SUM_AND_DIFFERENCE, **options)


def test_model_that_is_neither_path_nor_bytes():
    with pytest.raises(frit.InputError, match="path, bytes or a ModelProto"):
        frit.load(None)


@pytest.mark.parametrize("index", [2, -3, 2**32, 2**62])
def test_index_out_of_range(index):
    model = frit.load(LOOKUP)
    with pytest.raises(frit.InputError, match="range"):
        model.run({"index": np.array([0, index])})
    assert model.run({"index": np.array([1, -2])})["y"].tolist() == [20, 10]


def test_integer_division_fails_only_for_zero():
    model = frit.load(parse("(int32[n] x, int32[n] y) => (int32[n] z) { z = Div(x, y) }"))
    x = np.array([-(2**31), 7], np.int32)
    with pytest.raises(frit.InputError, match="zero"):
        model.run({"x": x, "y": np.array([1, 0], np.int32)})
    assert model.run({"x": x, "y": np.array([-1, -2], np.int32)})["z"].tolist() == [-(2**31), -3]


@pytest.mark.parametrize(
    ("body", "shape", "indices", "words"),
    [
        ("z = GatherElements(x, i)", (2, 3), [[0, 2]], "out of range"),
        ("z = GatherElements(x, i)", (2, 1), [[0, 0]], "no larger"),
        ("z = GatherND(x, i)", (2, 3), [[1, -4]], "out of range"),
        ("z = GatherND<batch_dims = 1>(x, i)", (2, 3), [[0]], "match 'x' axis 0"),
        ("z = Mod(x, i)", (1, 2), [[1, 0]], "zero"),
        ("z = ArgMax(x)", (0, 3), [[0]], "at least one element"),
        (
            's = Shape(i)\n p = Concat<axis = 0>(s, s)\n z = Pad<mode = "edge">(x, p)',
            (0, 3),
            [[0]],
            "pad with",
        ),
    ],
)
def test_data_that_an_operator_cannot_take(body, shape, indices, words):
    model = frit.load(parse(f"(int64[a, b] x, int64[c, d] i) => (int64[] z) {{ {body} }}"))
    with pytest.raises(frit.InputError, match=words):
        model.run({"x": np.zeros(shape, np.int64), "i": np.array(indices)})


def test_output_too_large_for_any_machine():
    model = frit.load(
        parse("""(float[a, b] x) => (float[] y) {
            sizes = Shape(x)
            cubed = Concat<axis = 0>(sizes, sizes, sizes)
            y = Expand(x, cubed)
        }""")
    )
    with pytest.raises(frit.ResourceError):
        model.run({"x": np.zeros((1000, 1000), np.float32)})
    assert model.run({"x": np.ones((1, 2), np.float32)})["y"].shape == (1, 2) * 3
