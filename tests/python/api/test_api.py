"""Loading, running and inspecting a model from Python."""

import gc
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import frit
import tiny_transformer
from graphs import parse
from samples import ANY_RANK, SUM_AND_DIFFERENCE, x_and_y


@pytest.fixture
def model():
    return frit.load(SUM_AND_DIFFERENCE)


def test_run_returns_every_output_in_the_graphs_order(model):
    inputs = x_and_y(2)
    outputs = model.run(MappingProxyType(inputs))
    assert list(outputs) == ["sum", "difference"]
    assert_array_equal(outputs["sum"], inputs["x"] + inputs["y"], strict=True)
    assert_array_equal(outputs["difference"], inputs["x"] - inputs["y"], strict=True)


@pytest.mark.parametrize("names", [[], ["difference"], ("difference", "sum")])
def test_run_returns_the_chosen_outputs_in_the_order_given(model, names):
    assert list(model.run(x_and_y(2), outputs=names)) == list(names)


@pytest.mark.parametrize("spell", [str, lambda path: path], ids=["str", "Path"])
def test_a_file_is_not_needed_after_loading(tmp_path, spell):
    path = tmp_path / "módel.onnx"
    path.write_bytes(SUM_AND_DIFFERENCE)
    model = frit.load(spell(path))
    path.write_bytes(b"")
    assert model.run(x_and_y(1))["sum"].tolist() == [[0, 2, 6]]


def test_outputs_outlive_later_calls_and_the_model():
    model = frit.load(SUM_AND_DIFFERENCE)
    inputs = x_and_y(50_000)
    kept = model.run(inputs)["sum"][1:]
    for _ in range(5):
        model.run({"x": inputs["x"], "y": inputs["x"]})
    del model
    gc.collect()
    assert_array_equal(kept, (inputs["x"] + inputs["y"])[1:])


def test_changing_an_output_changes_nothing_else():
    model = frit.load(
        parse("""(float[2] x) => (float[2] x, float[2] copy, float[2] fixed) {
            copy = Identity(x)
            fixed = Constant<value_floats = [3.0, 4.0]>()
        }""")
    )
    x = np.array([1, 2], np.float32)
    for _ in range(2):
        outputs = model.run({"x": x})
        for name, expected in [("x", [1, 2]), ("copy", [1, 2]), ("fixed", [3, 4])]:
            assert outputs[name].tolist() == expected
            outputs[name][:] = 0


def test_inputs_and_outputs_are_as_the_file_declares():
    model = frit.load(
        parse("""(float[batch, 3, ?] x, int64 n, float[1] bias) => (float[] y, int64 m)
            <float[1] bias = {1}> {
            y = Add(x, bias)
            m = Neg(n)
        }""")
    )
    assert model.inputs == [
        frit.TensorInfo("x", np.dtype("float32"), ("batch", 3, None)),
        frit.TensorInfo("n", np.dtype("int64"), ()),
    ]
    assert model.outputs == [
        frit.TensorInfo("y", np.dtype("float32"), None),
        frit.TensorInfo("m", np.dtype("int64"), ()),
    ]


def test_names_that_are_not_utf8_still_work():
    contents = parse("(float[1] in_x) => (float[1] out_x) { out_x = Neg(in_x) }")
    model = frit.load(contents.replace(b"_x", b"_\xff"))
    outputs = model.run({model.inputs[0].name: np.ones(1, np.float32)})
    assert outputs[model.outputs[0].name].tolist() == [-1]
    with pytest.raises(frit.InputError, match=r"in_\\xff"):
        model.run({})


def test_loading_compiles_the_one_variant_that_all_sizes_use(model):
    assert model.stats == frit.Stats(compilations=1, launches=0)
    for batch in [0, 1, 3, 1000]:
        model.run(x_and_y(batch))
    assert model.stats.compilations == 1
    assert model.stats.launches in (1, 2)


def test_prepare_compiles_ahead_of_the_call():
    model = frit.load(ANY_RANK)
    assert model.stats.compilations == 0
    model.prepare({"x": np.ones((2, 3), np.float32)})
    assert model.stats == frit.Stats(compilations=1, launches=0)
    assert model.run({"x": np.ones((1, 2), np.float32)})["y"].tolist() == [[-1, -1]]
    assert model.stats.compilations == 1


@pytest.mark.parametrize(("max_variants", "compilations"), [(8, 2), (1, 3)])
def test_max_variants_bounds_what_is_kept(max_variants, compilations):
    model = frit.load(ANY_RANK, max_variants=max_variants)
    for shape in [(2,), (2, 2), (2,)]:
        assert_array_equal(model.run({"x": np.ones(shape, np.float32)})["y"], -np.ones(shape))
    assert model.stats.compilations == compilations


def test_sizes_that_share_a_name_may_still_broadcast(model):
    x, y = x_and_y(4)["x"], x_and_y(1)["y"]
    assert_array_equal(model.run({"x": x, "y": y})["sum"], x + y)


def test_explain_names_the_source_nodes(model):
    assert "adder" in model.explain()
    assert "subtracter" in model.explain()


def test_external_data_is_found_beside_the_file(tmp_path):
    proto = tiny_transformer.build_model()
    inputs = tiny_transformer.make_inputs(1, 4)
    expected = frit.load(proto.SerializeToString()).run(inputs)["hidden"]
    path = tmp_path / "model.onnx"
    onnx.save(proto, path, save_as_external_data=True, location="weights.bin")
    assert_array_equal(frit.load(path).run(inputs)["hidden"], expected)
    with pytest.raises(frit.ModelError, match="external"):
        frit.load(path.read_bytes())


def test_concurrent_calls_give_what_serial_calls_give():
    model = frit.load(tiny_transformer.build_model().SerializeToString())
    calls = [tiny_transformer.make_inputs(1 + n % 4, 1 + 3 * n) for n in range(32)]
    serial = [model.run(inputs) for inputs in calls]
    with ThreadPoolExecutor(8) as pool:
        for got, expected in zip(pool.map(model.run, calls * 4), serial * 4, strict=True):
            assert_array_equal(got["hidden"], expected["hidden"])


def test_concurrent_calls_may_compile_and_evict():
    model = frit.load(ANY_RANK, max_variants=2)
    arrays = [np.full((2,) * (n % 4), n, np.float32) for n in range(32)]
    with ThreadPoolExecutor(8) as pool:
        for x, got in zip(arrays, pool.map(lambda x: model.run({"x": x}), arrays), strict=True):
            assert_array_equal(got["y"], -x)
